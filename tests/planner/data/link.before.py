@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def scale(x: T.Buffer(("n",)), w: T.Buffer((n,)), y: T.Buffer((n,))):
        with T.sblock("root"):
            T.sblock_attr({"note": 1})
            product = T.sblock_alloc_buffer((n,))
            for i in range(n):
                product[i] = x[i] * w[i]
            for i in range(n):
                y[i] = product[n - 1 - i]

    @T.prim_func(s_tir=True)
    def accumulate(step: T.Buffer((3,)), total: T.Buffer((3,))):
        for i in range(3):
            total[i] = total[i] + step[i]

    @T.prim_func(s_tir=True)
    def repeat(w: T.Buffer(("m",)), m: T.int64, y: T.Buffer((3,))):
        for i in range(3):
            y[i] = w[i % m]

    @R.function(pure=False)
    def main(x: R.Tensor((3,), "float32")):
        named = R.const([2, 3, 4], "float32")
        first = R.call_tir(Module.scale, (x, named), R.Tensor((3,), "float32"))
        same = R.call_tir(Module.scale, (first, R.const([2, 3, 4], "float32")), R.Tensor((3,), "float32"))
        other = R.call_tir(Module.scale, (R.const([1, 0, -1], "float32"), same), R.Tensor((3,), "float32"))
        sum = R.call_tir_inplace(Module.accumulate, (R.const([2, 3, 4], "float32"), other), 1, R.Tensor((3,), "float32"))
        written = R.const([10, 20, 30], "float32")
        Module.accumulate(sum, written)
        checked = R.call_tir(Module.repeat, (R.const([5, 6], "float32"), 2), R.Tensor((3,), "float32"))
        Module.accumulate(written, checked)
        return checked

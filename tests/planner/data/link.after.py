@I.ir_module
class Module:
    @T.prim_func(private=True, s_tir=True)
    def scale_1(x: T.Buffer((T.int64(3),)), y: T.Buffer((T.int64(3),))):
        with T.sblock("root"):
            T.sblock_attr({"note": 1})
            w_data = T.allocate_const([2, 3, 4], "float32", [T.int64(3)])
            w = T.decl_buffer((T.int64(3),), data=w_data)
            product = T.sblock_alloc_buffer((T.int64(3),))
            for i in range(T.int64(3)):
                product[i] = x[i] * w[i]
            for i in range(T.int64(3)):
                y[i] = product[T.int64(2) - i]

    @T.prim_func(private=True, s_tir=True)
    def scale_2(w: T.Buffer((T.int64(3),)), y: T.Buffer((T.int64(3),))):
        with T.sblock("root"):
            T.sblock_attr({"note": 1})
            x_data = T.allocate_const([1, 0, -1], "float32", [T.int64(3)])
            x = T.decl_buffer((T.int64(3),), data=x_data)
            product = T.sblock_alloc_buffer((T.int64(3),))
            for i in range(T.int64(3)):
                product[i] = x[i] * w[i]
            for i in range(T.int64(3)):
                y[i] = product[T.int64(2) - i]

    @T.prim_func(s_tir=True)
    def accumulate(step: T.Buffer((3,)), total: T.Buffer((3,))):
        for i in range(3):
            total[i] = total[i] + step[i]

    @T.prim_func(private=True, s_tir=True)
    def accumulate_1(total: T.Buffer((3,))):
        step_data = T.allocate_const([2, 3, 4], "float32", [3])
        step = T.decl_buffer((3,), data=step_data)
        for i in range(3):
            total[i] = total[i] + step[i]

    @T.prim_func(s_tir=True)
    def repeat(w: T.Buffer(("m",)), m: T.int64, y: T.Buffer((3,))):
        for i in range(3):
            y[i] = w[i % m]

    @R.function(pure=False)
    def main(x: R.Tensor((3,), "float32")):
        first = R.call_tir(Module.scale_1, (x,), R.Tensor((3,), "float32"))
        same = R.call_tir(Module.scale_1, (first,), R.Tensor((3,), "float32"))
        other = R.call_tir(Module.scale_2, (same,), R.Tensor((3,), "float32"))
        sum = R.call_tir_inplace(Module.accumulate_1, (other,), 0, R.Tensor((3,), "float32"))
        written = R.const([10, 20, 30], "float32")
        Module.accumulate(sum, written)
        checked = R.call_tir(Module.repeat, (R.const([5, 6], "float32"), 2), R.Tensor((3,), "float32"))
        Module.accumulate(written, checked)
        return checked

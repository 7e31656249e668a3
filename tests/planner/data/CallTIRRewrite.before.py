@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def negate(a: T.Buffer(("n",)), out: T.Buffer((n,))):
        for i in range(n):
            out[i] = -a[i]

    @R.function
    def main(x: R.Tensor((4,), "float32")):
        y = R.call_tir(Module.negate, (x,), R.Tensor((4,), "float32"))
        z = R.call_tir_inplace(Module.negate, (x, y), [1], R.Tensor((4,), "float32"))
        return z

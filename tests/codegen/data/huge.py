# Each function has a tensor that no machine can hold, once `n` is large.
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def mark(a: T.Buffer(("p", "q")), out: T.Buffer(("r", "s"))):
        out[0, 0] = a[0, 0]

    @R.function
    def result(x: R.Tensor((1, 1), "float32"), size: R.Shape(["n"])):
        n = T.int64()
        y = R.call_tir(Module.mark, (x,), R.Tensor((n, n), "float32"))
        return y

    @R.function
    def temporary(x: R.Tensor((1, 1), "float32"), size: R.Shape(["n"])):
        n = T.int64()
        row = R.call_tir(Module.mark, (x,), R.Tensor((1, n), "float32"))
        square = R.call_tir(Module.mark, (row,), R.Tensor((n, n), "float32"))
        return R.call_tir(Module.mark, (square,), R.Tensor((1, 1), "float32"))

    @R.function
    def constant(x: R.Tensor((1, 1), "float32"), size: R.Shape(["n"])):
        y = R.call_tir(Module.mark, (x,), R.Tensor((1 << 24, 1 << 24), "float32"))
        return R.call_tir(Module.mark, (y,), R.Tensor((1, 1), "float32"))

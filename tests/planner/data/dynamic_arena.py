# No symbol has a bound.
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def sums(a: T.Buffer(("k",)), out: T.Buffer(("l",))):
        out[0] = a[0] + a[k - 1]
        for i in range(l - 1):
            out[i + 1] = out[i]

    @R.function
    def chain(x: R.Tensor(("n",), "float32"), sizes: R.Shape(["m"])):
        n, m = T.int64(), T.int64()
        a = R.call_tir(Module.sums, (x,), R.Tensor((n * 16,), "float32"))
        b = R.call_tir(Module.sums, (a,), R.Tensor((m,), "float32"))
        c = R.call_tir(Module.sums, (b,), R.Tensor((n * 16,), "float32"))
        d = R.call_tir(Module.sums, (c,), R.Tensor((m,), "float32"))
        return R.call_tir(Module.sums, (d,), R.Tensor((1,), "float32"))

    @R.function
    def guarded(x: R.Tensor((1,), "float32"), sizes: R.Shape(["n"])):
        n = T.int64()
        if n < 100:
            a = R.call_tir(Module.sums, (x,), R.Tensor((n * n * n,), "float32"))
            b = R.call_tir(Module.sums, (a,), R.Tensor((n * n * n,), "float32"))
            y = R.call_tir(Module.sums, (b,), R.Tensor((1,), "float32"))
        else:
            y = x
        return y

    @R.function
    def late(x: R.Tensor(("n",), "float32"), y: R.Tensor(ndim=1, dtype="float32")):
        n, m = T.int64(), T.int64()
        a = R.call_tir(Module.sums, (x,), R.Tensor((n,), "float32"))
        b = R.call_tir(Module.sums, (a,), R.Tensor((n,), "float32"))
        _ = R.match_cast(y, R.Tensor((m,), "float32"))
        c = R.call_tir(Module.sums, (b,), R.Tensor((m,), "float32"))
        d = R.call_tir(Module.sums, (c,), R.Tensor((n,), "float32"))
        return R.call_tir(Module.sums, (d,), R.Tensor((1,), "float32"))

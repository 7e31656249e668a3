@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def bump(a: T.Buffer((2,))):
        for i in range(2):
            a[i] = a[i] + T.float32(1)

    @T.prim_func(s_tir=True)
    def twice(a: T.Buffer((2,)), out: T.Buffer((2,))):
        for i in range(2):
            out[i] = a[i] * T.float32(2)

    @T.prim_func(s_tir=True)
    def subtract(a: T.Buffer((2,)), b: T.Buffer((2,)), out: T.Buffer((2,))):
        for i in range(2):
            out[i] = a[i] - b[i]

    @R.function
    def through_host(x: R.Tensor((2,), "float32")):
        y = R.call_tir(Module.twice, (x,), R.Tensor((2,), "float32"))
        z = R.call_dps_packed("host.exchange", (y,), R.Tensor((2,), "float32"))
        return R.call_tir(Module.subtract, (z, x), R.Tensor((2,), "float32"))

    # The first two kernels are independent, unless `a` is `b`.
    @R.function(pure=False)
    def forked(a: R.Tensor((2,), "float32"), b: R.Tensor((2,), "float32")):
        Module.bump(a)
        y = R.call_tir(Module.twice, (b,), R.Tensor((2,), "float32"))
        return R.call_tir(Module.subtract, (y, a), R.Tensor((2,), "float32"))

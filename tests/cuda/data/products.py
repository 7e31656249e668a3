@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def relu(a: T.Buffer(("n", 16)), out: T.Buffer(("n", 16))):
        for i, j in T.grid(n, 16):
            out[i, j] = T.max(a[i, j], T.float32(0))

    @R.function
    def layer(x: R.Tensor(("n", 16), "float32"), w: R.Tensor((16, 16), "float32"), bias: R.Tensor((16,), "float32")):
        n = T.int64()
        sums = R.add(R.add(R.matmul(x, w), bias), x)
        return R.call_tir(Module.relu, (sums,), R.Tensor((n, 16), "float32"))

    @R.function
    def rectified(x: R.Tensor((16, 16), "float32"), w: R.Tensor((16, 16), "float32")):
        return R.nn.relu(R.matmul(x, w))

    @R.function
    def halves(x: R.Tensor((16, 16), "float16"), w: R.Tensor((16, 16), "float16")):
        return R.matmul(x, w)

    @R.function
    def large(x: R.Tensor(("n", 512), "float32"), w: R.Tensor((512, 512), "float32")):
        return R.matmul(x, w)

# Enough kernels for temporaries, scratch and a bind step.
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def transpose(a: T.Buffer((4, 4)), out: T.Buffer((4, 4))):
        for i, j in T.grid(4, 4):
            out[i, j] = a[j, i]

    @T.prim_func(s_tir=True)
    def matmul(a: T.Buffer(("n", 4)), b: T.Buffer((4, 4)), out: T.Buffer(("n", 4))):
        for i, j, k in T.grid(n, 4, 4):
            with T.sblock("matmul"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                with T.init():
                    out[vi, vj] = T.float32(0)
                out[vi, vj] = out[vi, vj] + a[vi, vk] * b[vk, vj]

    @T.prim_func(s_tir=True)
    def running_sum(a: T.Buffer(("n", 4)), out: T.Buffer(("n", 4))):
        sums = T.sblock_alloc_buffer((n, 5))
        for i in range(n):
            sums[i, 0] = T.float32(0)
            for j in range(4):
                sums[i, j + 1] = sums[i, j] + a[i, j]
        for i, j in T.grid(n, 4):
            out[i, j] = sums[i, j + 1]

    @R.function
    def bounded(x: R.Tensor(("n", 4), "float32"), w: R.Tensor((4, 4), "float32")):
        n = T.int64()
        R.func_attr({"num_input": 1, "tir_var_upper_bound": {"n": 100000}})
        turned = R.call_tir(Module.transpose, (w,), R.Tensor((4, 4), "float32"))
        first = R.call_tir(Module.matmul, (x, turned), R.Tensor((n, 4), "float32"))
        summed = R.call_tir(Module.running_sum, (first,), R.Tensor((n, 4), "float32"))
        return R.call_tir(Module.matmul, (summed, w), R.Tensor((n, 4), "float32"))

    @R.function
    def unbounded(x: R.Tensor(("n", 4), "float32"), w: R.Tensor((4, 4), "float32")):
        n = T.int64()
        R.func_attr({"num_input": 1})
        first = R.call_tir(Module.matmul, (x, w), R.Tensor((n, 4), "float32"))
        return R.call_tir(Module.running_sum, (first,), R.Tensor((n, 4), "float32"))

    @R.function
    def passes_through(x: R.Tensor((2,), "float32"), w: R.Tensor((2,), "float32")):
        R.func_attr({"num_input": 1, "params": [R.const([7, 8], "float32")]})
        return x, w, R.const([5, 6], "float32")

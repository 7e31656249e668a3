# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.script import relax as R

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def scale(var_x: T.handle, w: T.Buffer((2,), "float32"), var_y: T.handle):
        n = T.int64()
        x = T.match_buffer(var_x, (n, 2), "float32")
        y = T.match_buffer(var_y, (n, 2), "float32")
        for i, j in T.grid(n, 2):
            y[i, j] = x[i, j] * w[j] + T.float32(1.0)

    @R.function
    def main(x: R.Tensor(("n", 2), dtype="float32"), w: R.Tensor((2,), dtype="float32")) -> R.Tensor(("n", 2), dtype="float32"):
        n = T.int64()
        R.func_attr({"num_input": 1, "tir_var_upper_bound": {"n": 8}})
        cls = Module
        y = R.call_tir(cls.scale, (x, w), out_ty=R.Tensor((n, 2), dtype="float32"))
        z = R.call_tir(cls.scale, (y, w), out_ty=R.Tensor((n, 2), dtype="float32"))
        return z

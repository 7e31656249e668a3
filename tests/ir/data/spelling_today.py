# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.script import relax as R

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def look_up(x: T.Buffer((32,), "float32"), y: T.Buffer((32,), "int32")):
        values = T.allocate_const([3, -1, 4], "int32", [3])
        table = T.decl_buffer((3,), "int32", data=values)
        with T.launch_thread("threadIdx.x", 32) as t:
            slot: T.let[T.int32] = T.Cast("int32", x[t]) % 3
            y[t] = T.if_then_else(0 < t and t < 31, table[slot], 2147483647)

    @T.prim_func(s_tir=True)
    def row_sums(x: T.Buffer(("m", 8), "float32"), bias: T.int64, y: T.Buffer((m,), "float32")):
        m = T.int64()
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        squares = T.sblock_alloc_buffer((m, 8))
        for i0, i1 in T.grid(m, 8):
            with T.sblock("squares"):
                v0, v1 = T.axis.remap("SS", [i0, i1])
                T.reads(x[v0, v1])
                T.writes(squares[v0, v1])
                T.sblock_attr({"note": 1})
                squares[v0, v1] = T.pow(x[v0, v1], T.float32(2.0))
        for i0, k in T.grid(m, 8):
            with T.sblock("sums"):
                v0, v_k = T.axis.remap("SR", [i0, k])
                T.reads(squares[v0, v_k])
                T.writes(y[v0])
                with T.init():
                    y[v0] = T.Cast("float32", bias)
                y[v0] = y[v0] + squares[v0, v_k] * T.float32(0.125)

    @R.function
    def main(x: R.Tensor((4, 8), dtype="float32"), state: R.Any) -> R.Tuple(R.Tensor((), dtype="float32"), R.Tensor((32,), dtype="int32")):
        cls = Module
        with R.dataflow():
            lv = R.call_tir(cls.row_sums, (x, 7), out_ty=R.Tensor((4,), dtype="float32"))
            lv1: R.Tensor((32,), dtype="float32") = R.reshape(x, R.shape([32]))
            R.output(lv, lv1)
        alloc: R.Tensor((32,), dtype="int32") = R.builtin.alloc_tensor(R.shape([32]), R.dtype("int32"), R.prim_value(0), R.str("global"))
        cls.look_up(lv1, alloc)
        gv: R.Any = R.call_packed("log", state, ty_args=(R.Any,))
        gv1 = R.call_dps_packed("mean", (lv,), out_ty=R.Tensor((), dtype="float32"))
        return (gv1, alloc)

# Each kind of TIR statement.
from tvm.script import ir as I, tirx as T


@I.ir_module
class Module:
    @T.prim_func
    def control(A: T.Buffer(("n", 16), "float32", align=32), limit: T.int32):
        n = T.int32()
        assert limit > 0, ("RuntimeError", ["the limit ", "is positive"])
        total = T.alloc_local((1,))
        flat = T.decl_buffer((n * 16,), data=A.data)
        for i in T.serial(1, n, annotations={"pragma_unroll_explicit": 1}):
            steps = 0
            while steps < limit:
                steps += 2
            for j in range(14, 1, -3):
                if j > steps:
                    break
                elif j & 1 == 0 or not A[i, j] < 1.0:
                    continue
                total[0] -= flat[i << 4 | j ^ 1] * T.Cast("float32", ~j >> 1)

    @T.prim_func(private=True)
    def vectors(A: T.Buffer((4, 16), "float16"), B: T.Buffer((4, 16), "uint16"), end: T.int32):
        for i in T.parallel(4):
            B[i, 0:4] = T.reinterpret("uint16x4", A[i, T.Ramp(0, 2, 4)] * T.float16("-inf"))
            mask: T.let["boolx8"] = T.Ramp(0, 1, 8) < T.Broadcast(end, 8)
            B.vstore([i, T.Ramp(8, 1, 8)], B.vload([i, T.Ramp(0, 1, 8)], predicate=mask), predicate=mask)

    @T.prim_func
    def blocks(A: T.Buffer((4, 16), "float64")):
        for i in T.thread_binding(5, "blockIdx.x"):
            with T.sblock("row"):
                v = T.axis.opaque((1, 5), i + 1)
                T.where(i < 4)
                staged = T.sblock_alloc_buffer((12,), "float64", scope="shared")
                T.writes(staged[0:12], A[v - 1, 4:16])
                T.sblock_attr({"layout_free_placeholders": [staged]})
                stride = T.int32()
                row = T.match_buffer(A[v - 1, 4:16], (12,), "float64", strides=(stride,), offset_factor=1)
                T.attr(0, "pragma_scope", 1)
                T.tvm_storage_sync("shared")
                row[0] = T.call_extern("load", row.data, row.elem_offset, dtype="float64")
                staged[0] = T.Select(i == 1, T.float64(1e-310), T.float64(-0.0))

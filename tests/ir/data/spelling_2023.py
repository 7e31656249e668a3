"""The module of spelling_today.py, as it was typed in 2023."""

import numpy as np
import tvm
from tvm.script import relax as R, tir as T

ROWS, COLUMNS = 4, 8
DTYPE = "float32"
Matrix = R.Tensor((ROWS, COLUMNS), DTYPE)


@tvm.script.ir_module
class Network:
    @T.prim_func
    def row_sums(a: T.handle, b: T.handle, bias: T.int64) -> None:
        T.func_attr({"global_symbol": "row_sums", "tir.noalias": True})
        n = T.var("int64")
        A = T.match_buffer(a, [n, COLUMNS], dtype=DTYPE)
        B = T.match_buffer(b, n)
        squares = T.alloc_buffer(A.shape, A.dtype)
        for i, j in T.grid(n, COLUMNS):
            with T.block("square"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.block_attr({"note": 1})
                squares[vi, vj] = T.power(A[vi, vj], 2, dtype="float32")
        for i in T.serial(0, n):
            for j in T.serial(COLUMNS):
                with T.block():
                    vi = T.axis.S(n, i)
                    vj = T.axis.R(COLUMNS, j)
                    T.reads([squares[vi, vj]])
                    T.writes([B[vi]])
                    with T.init():
                        B[vi] = bias.astype("float32")
                    B[vi] += squares[vi, vj] * (1 / COLUMNS)

    @T.prim_func
    def look_up(A: T.Buffer[(32,), "float32"], B: T.Buffer(32, "int32")):
        table_data = T.allocate_const([3, -1, 4], "int32", [3])
        table = T.Buffer(3, "int32", data=table_data)
        thread = T.env_thread("threadIdx.x")
        T.launch_thread(thread, 32)
        slot: T.int32 = T.floormod(T.cast(A[thread], "int32"), 3)
        B[thread] = table[slot] if 0 < thread < 31 else T.max_value("int32")

    @R.function
    def main(x: Matrix, state: R.Object):
        R.func_attr({"global_symbol": "main"})
        with R.dataflow():
            sums = R.call_tir(row_sums, x, R.Tensor((ROWS,), DTYPE), tir_vars=R.shape([7]))
            flat = R.reshape(x, (-1,))
            R.output(sums, flat)
        found = R.builtin.alloc_tensor(R.shape([32]), dtype="int32", runtime_device_index=0)
        _ = look_up(flat, found)
        _ = R.call_packed("log", state, sinfo_args=R.Object)
        mean = R.call_tir("mean", (sums,), out_sinfo=R.Tensor((), DTYPE))
        return mean, found


if __name__ == "__main__":
    ROWS = len(np.zeros(3)[::2])
    print(f"{Network!r:>{ROWS}}", [i for i in range(3) if i is not None])

# Each kernel squares a matrix of 32 x 32 with TVM's wmma calls, in the way of mma.py. SUM stands
# for the accumulators' dtype, and ROWS and COLUMNS for their shape.
@I.ir_module
class Module:
    @T.prim_func
    def convert(x: T.Buffer((32, 32), "float32"), y: T.Buffer((32, 32), "DTYPE")):
        for i, j in T.grid(32, 32):
            y[i, j] = T.Cast("DTYPE", x[i, j])

    @T.prim_func
    def widen(x: T.Buffer((32, 32), "SUM"), y: T.Buffer((32, 32), "float32")):
        for i, j in T.grid(32, 32):
            y[i, j] = T.Cast("float32", x[i, j])

    # As a schedule leaves it: buffers of the whole problem, and regions of them. The second factor
    # lies by columns.
    @T.prim_func(s_tir=True)
    def matched(x: T.Buffer((32, 32), "DTYPE"), y: T.Buffer((32, 32), "SUM")):
        sa = T.sblock_alloc_buffer((32, 32), "DTYPE", scope="shared.dyn")
        sb = T.sblock_alloc_buffer((32, 32), "DTYPE", scope="shared.dyn")
        sc = T.sblock_alloc_buffer((32, 32), "SUM", scope="shared.dyn")
        a = T.sblock_alloc_buffer((32, 32), "DTYPE", scope="wmma.matrix_a")
        b = T.sblock_alloc_buffer((32, 32), "DTYPE", scope="wmma.matrix_b")
        c = T.sblock_alloc_buffer((32, 32), "SUM", scope="wmma.accumulator")
        for i in T.thread_binding(32 // ROWS, thread="blockIdx.x"):
            for j in T.thread_binding(32 // COLUMNS, thread="threadIdx.y"):
                with T.sblock("start"):
                    C = T.match_buffer(c[i * ROWS:i * ROWS + ROWS, j * COLUMNS:j * COLUMNS + COLUMNS], (ROWS, COLUMNS), "SUM", scope="wmma.accumulator")
                    T.tvm_fill_fragment(C.data, ROWS, COLUMNS, 16, C.elem_offset // 256, T.float32(0.0))
                for k in T.serial(2, annotations={"software_pipeline_stage": [0, 1]}):
                    for e in range(16):
                        for w in T.thread_binding(1, thread="threadIdx.y"):
                            for t in T.thread_binding(32, thread="threadIdx.x"):
                                sa[t, k * 16 + e] = x[t, k * 16 + e]
                                sb[t, k * 16 + e] = x[k * 16 + e, t]
                    with T.sblock("step"):
                        P = T.match_buffer(sa[i * ROWS:i * ROWS + ROWS, k * 16:k * 16 + 16], (ROWS, 16), "DTYPE", strides=("p1", "p0"), scope="shared.dyn")
                        Q = T.match_buffer(sb[j * COLUMNS:j * COLUMNS + COLUMNS, k * 16:k * 16 + 16], (COLUMNS, 16), "DTYPE", strides=("q1", "q0"), scope="shared.dyn")
                        A = T.match_buffer(a[i * ROWS:i * ROWS + ROWS, k * 16:k * 16 + 16], (ROWS, 16), "DTYPE", scope="wmma.matrix_a")
                        B = T.match_buffer(b[j * COLUMNS:j * COLUMNS + COLUMNS, k * 16:k * 16 + 16], (COLUMNS, 16), "DTYPE", scope="wmma.matrix_b")
                        C = T.match_buffer(c[i * ROWS:i * ROWS + ROWS, j * COLUMNS:j * COLUMNS + COLUMNS], (ROWS, COLUMNS), "SUM", scope="wmma.accumulator")
                        T.tvm_load_matrix_sync(A.data, ROWS, COLUMNS, 16, A.elem_offset // (ROWS * 16), T.tvm_access_ptr(T.type_annotation("DTYPE"), P.data, P.elem_offset, P.strides[0] * ROWS, 1), P.strides[0], "row_major")
                        T.tvm_load_matrix_sync(B.data, ROWS, COLUMNS, 16, B.elem_offset // (COLUMNS * 16), T.tvm_access_ptr(T.type_annotation("DTYPE"), Q.data, Q.elem_offset, Q.strides[0] * COLUMNS, 1), Q.strides[0], "col_major")
                        T.tvm_mma_sync(C.data, C.elem_offset // 256, A.data, A.elem_offset // (ROWS * 16), B.data, B.elem_offset // (COLUMNS * 16), C.data, C.elem_offset // 256)
                with T.sblock("end"):
                    C = T.match_buffer(c[i * ROWS:i * ROWS + ROWS, j * COLUMNS:j * COLUMNS + COLUMNS], (ROWS, COLUMNS), "SUM", scope="wmma.accumulator")
                    S = T.match_buffer(sc[i * ROWS:i * ROWS + ROWS, j * COLUMNS:j * COLUMNS + COLUMNS], (ROWS, COLUMNS), "SUM", strides=("s1", "s0"), scope="shared.dyn")
                    T.tvm_store_matrix_sync(C.data, ROWS, COLUMNS, 16, C.elem_offset // 256, T.tvm_access_ptr(T.type_annotation("SUM"), S.data, S.elem_offset, S.strides[0] * ROWS, 2), S.strides[0], "row_major")
                for e in range(8):
                    for t in T.thread_binding(32, thread="threadIdx.x"):
                        y[i * ROWS + (e * 32 + t) // COLUMNS, j * COLUMNS + t % COLUMNS] = sc[i * ROWS + (e * 32 + t) // COLUMNS, j * COLUMNS + t % COLUMNS]

    # As TVM's lowering leaves it: flat buffers, and fragments by number. The sums pass through
    # global memory between the steps.
    @T.prim_func
    def numbered(x: T.Buffer((32, 32), "DTYPE"), y: T.Buffer((32, 32), "SUM")):
        s = T.alloc_shared((1536,), "DTYPE")
        a = T.alloc_buffer((ROWS * 32,), "DTYPE", scope="wmma.matrix_a")
        b = T.alloc_buffer((COLUMNS * 16,), "DTYPE", scope="wmma.matrix_b")
        c = T.alloc_buffer((256,), "SUM", scope="wmma.accumulator")
        t = T.launch_thread("threadIdx.x", 32)
        for e in range(32):
            s[e * 48 + t] = x[e, t]
        for i, j, k in T.grid(32 // ROWS, 32 // COLUMNS, 2):
            if k == 0:
                T.tvm_fill_fragment(c.data, ROWS, COLUMNS, 16, 0, T.float32(0.0))
            else:
                T.tvm_load_matrix_sync(c.data, ROWS, COLUMNS, 16, 0, T.address_of(y[i * ROWS, j * COLUMNS]), 32, "row_major")
            T.tvm_load_matrix_sync(a.data, ROWS, COLUMNS, 16, k, T.tvm_access_ptr(T.type_annotation("DTYPE"), s.data, i * ROWS * 48 + k * 16, 768, 1), 48, "row_major")
            T.tvm_load_matrix_sync(b.data, ROWS, COLUMNS, 16, 0, x.access_ptr("r", offset=k * 512 + j * COLUMNS), 32, "row_major")
            T.tvm_mma_sync(c.data, 0, a.data, k, b.data, 0, c.data, 0)
            T.tvm_store_matrix_sync(c.data, ROWS, COLUMNS, 16, 0, T.address_of(y[i * ROWS, j * COLUMNS]), 32, "row_major")

    @R.function
    def direct(x: R.Tensor((32, 32), "DTYPE")):
        square = R.call_tir(Module.KERNEL, x, R.Tensor((32, 32), "SUM"))
        return R.call_tir(Module.widen, square, R.Tensor((32, 32), "float32"))

    @R.function
    def main(x: R.Tensor((32, 32), "float32")):
        factor = R.call_tir(Module.convert, x, R.Tensor((32, 32), "DTYPE"))
        square = R.call_tir(Module.KERNEL, factor, R.Tensor((32, 32), "SUM"))
        return R.call_tir(Module.widen, square, R.Tensor((32, 32), "float32"))

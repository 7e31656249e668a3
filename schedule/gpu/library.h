/* Large products are first offered to cuBLASLt, which may be absent or decline when the call runs.
 * So the plan has our own kernels as its other variant. */
#pragma once

#include "runtime/cuda/abi.h"
#include "schedule/gpu/gemm.h"

/* An element of a flat buffer, as a matrix in a batch. */
typedef struct rxj_strided {
    rxj_expr *first; /* NULL if there is no such matrix */
    rxj_expr *strides[3];
} rxj_strided;

typedef struct rxj_library_matmul {
    rxj_vars batch, rows, columns, depth; /* each runs through every matrix with one stride */
    rxj_strided matrices[RXJ_MATMUL_MATRICES];
    bool has_relu;
    rxj_buffer *workspace;
    int64_t least_work;             /* in multiply-adds */
    const rxj_flat_stage *epilogue; /* a map that must follow, or NULL */
} rxj_library_matmul;

/* `gemm` and `f` are from rxj_read_gemm. NULL unless the library could take the product. */
const rxj_library_matmul *rxj_plan_library_matmul(rxj_scheduler *s, const rxj_gemm *gemm,
                                                  const rxj_flat_stage *f);

/* The call that offers it, and gives whether it was taken. */
rxj_expr *rxj_library_call(rxj_context *c, const rxj_machine *machine, const rxj_library_matmul *m);

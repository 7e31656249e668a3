/* The part of cuBLASLt that is used, declared here so that building needs no toolkit. A test
 * compares all of it with NVIDIA's header. */
#pragma once

#include "runtime/cuda/cudart.h"

typedef struct cublasLtContext *rxj_lt_handle;
typedef struct rxj_lt_layout rxj_lt_layout;
typedef struct rxj_lt_operation rxj_lt_operation;
typedef struct rxj_lt_preference rxj_lt_preference;

/* cublasLtMatmulAlgo_t */
typedef struct rxj_lt_algorithm {
    uint64_t data[8];
} rxj_lt_algorithm;

/* cublasLtMatmulHeuristicResult_t */
typedef struct rxj_lt_choice {
    rxj_lt_algorithm algorithm;
    size_t workspace_bytes;
    unsigned state;
    float waves;
    int reserved[4];
} rxj_lt_choice;

/* Our name, the header's, and the value of each constant. */
#define RXJ_LT_CONSTANTS(X)                                                                        \
    X(RXJ_LT_NO_MEMORY, CUBLAS_STATUS_ALLOC_FAILED, 3)                                             \
    X(RXJ_LT_NOT_SUPPORTED, CUBLAS_STATUS_NOT_SUPPORTED, 15)                                       \
    X(RXJ_LT_FLOAT32, CUDA_R_32F, 0)                                                               \
    X(RXJ_LT_FLOAT16, CUDA_R_16F, 2)                                                               \
    X(RXJ_LT_BFLOAT16, CUDA_R_16BF, 14)                                                            \
    X(RXJ_LT_COMPUTE_FLOAT32, CUBLAS_COMPUTE_32F, 68)                                              \
    X(RXJ_LT_COMPUTE_TF32, CUBLAS_COMPUTE_32F_FAST_TF32, 77)                                       \
    X(RXJ_LT_AS_IT_IS, CUBLAS_OP_N, 0)                                                             \
    X(RXJ_LT_TRANSPOSED, CUBLAS_OP_T, 1)                                                           \
    X(RXJ_LT_BATCH_COUNT, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)                                   \
    X(RXJ_LT_BATCH_STRIDE, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)                         \
    X(RXJ_LT_TRANSPOSE_A, CUBLASLT_MATMUL_DESC_TRANSA, 3)                                          \
    X(RXJ_LT_TRANSPOSE_B, CUBLASLT_MATMUL_DESC_TRANSB, 4)                                          \
    X(RXJ_LT_EPILOGUE, CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                                           \
    X(RXJ_LT_BIAS_POINTER, CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)                                   \
    X(RXJ_LT_PLAIN, CUBLASLT_EPILOGUE_DEFAULT, 1)                                                  \
    X(RXJ_LT_RELU, CUBLASLT_EPILOGUE_RELU, 2)                                                      \
    X(RXJ_LT_BIAS, CUBLASLT_EPILOGUE_BIAS, 4)                                                      \
    X(RXJ_LT_BIAS_AND_RELU, CUBLASLT_EPILOGUE_RELU_BIAS, 6)                                        \
    X(RXJ_LT_MOST_WORKSPACE, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)                          \
    X(RXJ_LT_REDUCTIONS, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3)                            \
    X(RXJ_LT_ALIGNMENT_A, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)                           \
    X(RXJ_LT_ALIGNMENT_B, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)                           \
    X(RXJ_LT_ALIGNMENT_C, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)                           \
    X(RXJ_LT_ALIGNMENT_D, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)                           \
    X(RXJ_LT_REDUCE_AS_COMPUTED, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)

#define RXJ_CONSTANT(ours, theirs, value) ours = (value),
enum { RXJ_LT_CONSTANTS(RXJ_CONSTANT) };
#undef RXJ_CONSTANT

/* Name and parameters of each function that returns a cublasStatus_t. */
#define RXJ_LT_FUNCTIONS(X)                                                                        \
    X(cublasLtCreate, rxj_lt_handle *)                                                             \
    X(cublasLtDestroy, rxj_lt_handle)                                                              \
    X(cublasLtMatrixLayoutCreate, rxj_lt_layout **, unsigned, uint64_t, uint64_t, int64_t)         \
    X(cublasLtMatrixLayoutSetAttribute, rxj_lt_layout *, unsigned, const void *, size_t)           \
    X(cublasLtMatrixLayoutDestroy, rxj_lt_layout *)                                                \
    X(cublasLtMatmulDescCreate, rxj_lt_operation **, unsigned, unsigned)                           \
    X(cublasLtMatmulDescSetAttribute, rxj_lt_operation *, unsigned, const void *, size_t)          \
    X(cublasLtMatmulDescDestroy, rxj_lt_operation *)                                               \
    X(cublasLtMatmulPreferenceCreate, rxj_lt_preference **)                                        \
    X(cublasLtMatmulPreferenceSetAttribute, rxj_lt_preference *, unsigned, const void *, size_t)   \
    X(cublasLtMatmulPreferenceDestroy, rxj_lt_preference *)                                        \
    X(cublasLtMatmulAlgoGetHeuristic, rxj_lt_handle, rxj_lt_operation *, rxj_lt_layout *,          \
      rxj_lt_layout *, rxj_lt_layout *, rxj_lt_layout *, rxj_lt_preference *, int,                 \
      rxj_lt_choice *, int *)                                                                      \
    X(cublasLtMatmul, rxj_lt_handle, rxj_lt_operation *, const void *, const void *,               \
      rxj_lt_layout *, const void *, rxj_lt_layout *, const void *, const void *, rxj_lt_layout *, \
      void *, rxj_lt_layout *, const rxj_lt_algorithm *, void *, size_t, rxj_cuda_stream)

/* The library is never unloaded. */
typedef struct rxj_cublaslt {
#define RXJ_MEMBER(name, ...) unsigned (*name)(__VA_ARGS__); /* NOLINT(*-macro-parentheses) */
    RXJ_LT_FUNCTIONS(RXJ_MEMBER)
#undef RXJ_MEMBER
    const char *(*cublasLtGetStatusName)(unsigned);
} rxj_cublaslt;

/* The one of the same major version as `cuda`. Leaves `*out` zeroed if there is none. */
void rxj_load_cublaslt(const rxj_cudart *cuda, rxj_cublaslt *out);

/* NULL if `code` is success. */
rxj_status rxj_lt_status(const rxj_cublaslt *lt, unsigned code, const char *call);

#define RXJ_LT(lt, name, ...) rxj_lt_status(lt, (lt)->name(__VA_ARGS__), #name)

/* cuBLASLt's matmul, by the rules of its header and its manual. An algorithm takes all that it was
 * allowed: the alignments, the workspace, and sums in the output's type. */
#if __has_include(<cublasLt.h>)
#include "tests/standin/runtime/runtime.h"

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

/* Within this file a cublasStatus_t is carried as a cudaError_t. */
/* NOLINTBEGIN(*EnumCastOutOfRange) */
#define LT_CALL(action)                                                                            \
    (cublasStatus_t) end_library_call(begin_call(__func__, NEEDS_DEVICE) ? (action) : cudaSuccess)
#define LT_RELEASE(handle, kind)                                                                   \
    (cublasStatus_t) end_library_call((begin_call(__func__, NEEDS_DEVICE), release(handle, kind)))
#define INVALID ((cudaError_t)CUBLAS_STATUS_INVALID_VALUE)
#define UNSUPPORTED ((cudaError_t)CUBLAS_STATUS_NOT_SUPPORTED)

enum { WORKSPACE_ALIGNMENT = 256, MATRICES = 4 };

typedef struct operation {
    cublasComputeType_t compute_type;
    int32_t transposes_a, transposes_b;
    uint32_t epilogue;
    const void *bias;
} operation;

typedef struct search_limits {
    uint64_t workspace_bytes;
    uint32_t reductions, alignments[MATRICES];
} search_limits;

typedef struct algorithm {
    search_limits needs;
    uint64_t problem; /* a hash of what it was chosen for */
    uint32_t bias_alignment;
} algorithm;

/* ---- Descriptors ---- */

static cudaError_t create(void *out, handle_kind kind, const void *initial, size_t size) {
    REQUIRE(out, INVALID, "a pointer is null");
    void *handle = new_handle(kind, duplicate(initial, size), free);
    memcpy(out, (void *)&handle, sizeof handle);
    return cudaSuccess;
}

static cudaError_t release(const void *handle, handle_kind kind) {
    if (!find_object(handle, kind))
        return INVALID;
    retire_handle(handle);
    return cudaSuccess;
}

#define MEMBER(type, member) offsetof(type, member), sizeof((type){0}.member)

static const struct {
    handle_kind kind;
    unsigned attribute;
    size_t offset, size;
} attributes[] = {
    {LT_LAYOUT, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, MEMBER(matrix, batch)},
    {LT_LAYOUT, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, MEMBER(matrix, batch_stride)},
    {LT_OPERATION, CUBLASLT_MATMUL_DESC_TRANSA, MEMBER(operation, transposes_a)},
    {LT_OPERATION, CUBLASLT_MATMUL_DESC_TRANSB, MEMBER(operation, transposes_b)},
    {LT_OPERATION, CUBLASLT_MATMUL_DESC_EPILOGUE, MEMBER(operation, epilogue)},
    {LT_OPERATION, CUBLASLT_MATMUL_DESC_BIAS_POINTER, MEMBER(operation, bias)},
    {LT_PREFERENCE, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
     MEMBER(search_limits, workspace_bytes)},
    {LT_PREFERENCE, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, MEMBER(search_limits, reductions)},
    {LT_PREFERENCE, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
     MEMBER(search_limits, alignments[0])},
    {LT_PREFERENCE, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
     MEMBER(search_limits, alignments[1])},
    {LT_PREFERENCE, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
     MEMBER(search_limits, alignments[2])},
    {LT_PREFERENCE, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
     MEMBER(search_limits, alignments[3])},
};

static cudaError_t set(const void *handle, handle_kind kind, unsigned attribute, const void *value,
                       size_t size) {
    char *object = find_object(handle, kind);
    if (!object)
        return INVALID;
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        if (attributes[i].kind != kind || attributes[i].attribute != attribute)
            continue;
        REQUIRE(value && size == attributes[i].size, INVALID, "attribute %u has %zu bytes, not %zu",
                attribute, attributes[i].size, size);
        memcpy(object + attributes[i].offset, value, size);
        return cudaSuccess;
    }
    return refuse(UNSUPPORTED, "the stand-in lacks attribute %u", attribute);
}

/* ---- A product ---- */

static cudaError_t check_types(const matmul_work *w, const operation *o) {
    cudaDataType factor = w->a.type;
    REQUIRE(o->compute_type == CUBLAS_COMPUTE_32F || (w->rounds_to_tf32 && factor == CUDA_R_32F),
            UNSUPPORTED, "compute type %d does not go with these factors", o->compute_type);
    REQUIRE((factor == CUDA_R_32F || factor == CUDA_R_16F || factor == CUDA_R_16BF) &&
                w->b.type == factor && w->c.type == w->d.type &&
                (w->d.type == factor || w->d.type == CUDA_R_32F),
            UNSUPPORTED, "no product has the types %d, %d, %d and %d", factor, w->b.type, w->c.type,
            w->d.type);
    REQUIRE(o->epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
                (o->epilogue && !(o->epilogue & ~(unsigned)CUBLASLT_EPILOGUE_RELU_BIAS)),
            UNSUPPORTED, "the stand-in lacks epilogue %u", o->epilogue);
    return cudaSuccess;
}

static cudaError_t check_shapes(const matmul_work *w) {
    const matrix *all[] = {&w->a, &w->b, &w->c, &w->d}, *a = &w->a, *b = &w->b, *d = &w->d;
    for (size_t i = 0; i < MATRICES; i++) {
        REQUIRE(all[i]->rows > 0 && all[i]->columns > 0 && all[i]->leading >= all[i]->rows, INVALID,
                "%c is empty, or its columns overlap", "ABCD"[i]);
        REQUIRE(all[i]->batch > 0 && all[i]->batch == d->batch, INVALID, "the batch counts differ");
    }
    REQUIRE((w->transposes_a ? a->columns : a->rows) == d->rows &&
                (w->transposes_b ? b->rows : b->columns) == d->columns &&
                (w->transposes_a ? a->rows : a->columns) ==
                    (w->transposes_b ? b->columns : b->rows) &&
                w->c.rows == d->rows && w->c.columns == d->columns,
            INVALID, "the shapes do not make a product");
    return cudaSuccess;
}

static cudaError_t read_product(const void *handle, const void *described,
                                const cublasLtMatrixLayout_t layouts[MATRICES], matmul_work *w) {
    const operation *o = find_object(described, LT_OPERATION);
    if (!find_object(handle, LT_HANDLE) || !o)
        return INVALID;
    *w = (matmul_work){.transposes_a = o->transposes_a == CUBLAS_OP_T,
                       .transposes_b = o->transposes_b == CUBLAS_OP_T,
                       .rounds_to_tf32 = o->compute_type == CUBLAS_COMPUTE_32F_FAST_TF32,
                       .has_relu = o->epilogue & CUBLASLT_EPILOGUE_RELU,
                       .bias = o->epilogue & CUBLASLT_EPILOGUE_BIAS ? o->bias : NULL};
    matrix *all[] = {&w->a, &w->b, &w->c, &w->d};
    for (size_t i = 0; i < MATRICES; i++) {
        const matrix *layout = find_object(layouts[i], LT_LAYOUT);
        if (!layout)
            return INVALID;
        *all[i] = *layout;
    }
    REQUIRE(w->bias || !(o->epilogue & CUBLASLT_EPILOGUE_BIAS), INVALID, "the bias is null");
    TRY(check_types(w, o));
    return check_shapes(w);
}

static uint64_t hash_of(const matmul_work *w) {
    const matrix *all[] = {&w->a, &w->b, &w->c, &w->d};
    uint64_t hash = w->transposes_a + 2U * w->transposes_b + 4U * w->has_relu + 8U * !w->bias;
    for (size_t i = 0; i < MATRICES; i++) {
        const int64_t facts[] = {all[i]->type, all[i]->rows, all[i]->columns, all[i]->leading,
                                 all[i]->batch};
        for (size_t j = 0; j < COUNT_OF(facts); j++)
            hash = hash * 1000003 + (uint64_t)facts[j];
    }
    return hash;
}

static uint32_t alignment_of(const void *pointer, uint32_t most) {
    uintptr_t bits = (uintptr_t)pointer | most;
    return (uint32_t)(bits & -bits);
}

static cudaError_t choose(matmul_work w, const void *preferred, int wanted,
                          cublasLtMatmulHeuristicResult_t *results, int *count) {
    const search_limits *p = find_object(preferred, LT_PREFERENCE);
    REQUIRE(p && wanted > 0 && results && count, INVALID, "there is no room for a result");
    algorithm chosen = {*p, hash_of(&w), alignment_of(w.bias, 16)};
    _Static_assert(sizeof chosen <= sizeof results->algo, "an algorithm fits");
    *results = (cublasLtMatmulHeuristicResult_t){.workspaceSize = p->workspace_bytes};
    memcpy(&results->algo, &chosen, sizeof chosen);
    *count = 1;
    return cudaSuccess;
}

static cudaError_t check_algorithm(const matmul_work *w, const algorithm *chosen) {
    const matrix *all[] = {&w->a, &w->b, &w->c, &w->d};
    REQUIRE(chosen->problem == hash_of(w), UNSUPPORTED, "the algorithm is another product's");
    for (size_t i = 0; i < MATRICES; i++) {
        size_t bytes = chosen->needs.alignments[i],
               step = (size_t)all[i]->batch_stride * element_bytes(all[i]);
        REQUIRE(all[i]->data && (uintptr_t)all[i]->data % bytes == 0 &&
                    (all[i]->batch == 1 || step % bytes == 0),
                UNSUPPORTED, "%c is not aligned to the %zu bytes that the algorithm needs",
                "ABCD"[i], bytes);
    }
    REQUIRE((uintptr_t)w->bias % chosen->bias_alignment == 0, UNSUPPORTED,
            "the bias is less aligned than when the algorithm was chosen");
    REQUIRE(w->workspace_bytes >= chosen->needs.workspace_bytes &&
                (uintptr_t)w->workspace % WORKSPACE_ALIGNMENT == 0,
            INVALID, "the workspace needs %zu bytes, aligned to %d",
            (size_t)chosen->needs.workspace_bytes, WORKSPACE_ALIGNMENT);
    REQUIRE(w->c.data != w->d.data ||
                (w->c.leading == w->d.leading && w->c.batch_stride == w->d.batch_stride),
            INVALID, "C is D, but has another layout");
    return cudaSuccess;
}

static cudaError_t enqueue_product(matmul_work w, const cublasLtMatmulAlgo_t *given,
                                   cudaStream_t handle) {
    algorithm chosen;
    cuda_stream *stream;
    REQUIRE(given, UNSUPPORTED, "the stand-in needs an algorithm");
    memcpy(&chosen, given, sizeof chosen);
    TRY(check_algorithm(&w, &chosen));
    w.splits_in_output_type = chosen.needs.reductions & (CUBLASLT_REDUCTION_SCHEME_INPLACE |
                                                         CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE);
    if (find_stream(handle, &stream) || submit(stream, (work_item){MATMUL, .matmul = w}))
        return (cudaError_t)CUBLAS_STATUS_EXECUTION_FAILED;
    return cudaSuccess;
}

/* ---- What is exported ---- */

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
    return LT_CALL(create((void *)lightHandle, LT_HANDLE, &current_device, sizeof current_device));
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle) {
    return LT_RELEASE(lightHandle, LT_HANDLE);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
    matrix initial = {NULL, type, (int64_t)rows, (int64_t)cols, ld, 1};
    return LT_CALL(create((void *)matLayout, LT_LAYOUT, &initial, sizeof initial));
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void *buf, size_t sizeInBytes) {
    return LT_CALL(set(matLayout, LT_LAYOUT, attr, buf, sizeInBytes));
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
    return LT_RELEASE(matLayout, LT_LAYOUT);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
    operation initial = {computeType, .epilogue = CUBLASLT_EPILOGUE_DEFAULT};
    return LT_CALL(scaleType == CUDA_R_32F
                       ? create((void *)matmulDesc, LT_OPERATION, &initial, sizeof initial)
                       : refuse(UNSUPPORTED, "the scale type must be CUDA_R_32F"));
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes) {
    return LT_CALL(set(matmulDesc, LT_OPERATION, attr, buf, sizeInBytes));
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
    return LT_RELEASE(matmulDesc, LT_OPERATION);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
    search_limits initial = {0, CUBLASLT_REDUCTION_SCHEME_MASK, {256, 256, 256, 256}};
    return LT_CALL(create((void *)pref, LT_PREFERENCE, &initial, sizeof initial));
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes) {
    return LT_CALL(set(pref, LT_PREFERENCE, attr, buf, sizeInBytes));
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
    return LT_RELEASE(pref, LT_PREFERENCE);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
    const cublasLtMatrixLayout_t layouts[] = {Adesc, Bdesc, Cdesc, Ddesc};
    matmul_work w = {0};
    cudaError_t error = begin_call(__func__, NEEDS_DEVICE)
                            ? read_product(lightHandle, operationDesc, layouts, &w)
                            : INVALID;
    return (cublasStatus_t)end_library_call(
        error ? error
              : choose(w, preference, requestedAlgoCount, heuristicResultsArray, returnAlgoCount));
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
    const cublasLtMatrixLayout_t layouts[] = {Adesc, Bdesc, Cdesc, Ddesc};
    matmul_work w = {0};
    cudaError_t error = begin_call(__func__, NEEDS_DEVICE)
                            ? read_product(lightHandle, computeDesc, layouts, &w)
                            : INVALID;
    w.a.data = A, w.b.data = B, w.c.data = C, w.d.data = D;
    w.alpha = *(const float *)alpha, w.beta = *(const float *)beta;
    w.workspace = workspace, w.workspace_bytes = workspaceSizeInBytes;
    return (cublasStatus_t)end_library_call(error ? error : enqueue_product(w, algo, stream));
}

const char *cublasLtGetStatusName(cublasStatus_t status) {
    switch (status) {
    case CUBLAS_STATUS_ALLOC_FAILED: return "CUBLAS_STATUS_ALLOC_FAILED";
    case CUBLAS_STATUS_INVALID_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
    case CUBLAS_STATUS_EXECUTION_FAILED: return "CUBLAS_STATUS_EXECUTION_FAILED";
    case CUBLAS_STATUS_NOT_SUPPORTED: return "CUBLAS_STATUS_NOT_SUPPORTED";
    default: return "<unknown>";
    }
}
/* NOLINTEND(*EnumCastOutOfRange) */
#endif

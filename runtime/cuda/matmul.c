/* cuBLASLt's matrices lie by columns, so it sees each of ours transposed, and works out
 *
 *   D = A B + C   as   result' = right' left' + addend'
 *
 * Its bias runs along D's rows, which are the result's columns. */
#include "runtime/cuda/gpu.h"

#include <stdlib.h>
#include <string.h>

enum {
    WORKSPACE_ALIGNMENT = 256,
    BEST_ALIGNMENT = 16, /* more selects no other kernel */
    MOST_BATCHES = 65535,
    FEWEST_LINES = 16, /* of a product that is large */
    REMEMBERED = 256,
};

enum { A, B, C, D, MATRICES };

/* A product in the library's terms, and without its addresses: all that an algorithm depends on. */
typedef struct problem {
    struct layout {
        int64_t type, rows, columns, leading, batch_stride, is_transposed, alignment;
    } layouts[MATRICES];
    int64_t batch, compute_type, epilogue, bias_alignment, workspace_bytes, has_addend;
} problem;

typedef struct rxj_matmuls {
    rxj_lt_handle handle;
    size_t asked; /* so far; the oldest answers are written over */
    struct answer {
        problem problem;
        rxj_lt_algorithm algorithm;
        bool is_supported;
    } answers[REMEMBERED];
} matmuls;

/* ---- Reading a product ---- */

static int64_t element_bytes(const rxj_matrix *m) {
    return m->dtype_bits / 8;
}

/* How far a matrix of so many rows and columns reaches, or -1 if that is beyond its tensor. */
static int64_t reach_of(const rxj_matrix *m, int64_t batch, int64_t rows, int64_t columns) {
    const int64_t sizes[] = {batch, rows, columns};
    int64_t last = 0, step = 0;
    for (size_t i = 0; i < RXJ_COUNT(sizes); i++)
        if (m->strides[i] < 0 || __builtin_mul_overflow(sizes[i] - 1, m->strides[i], &step) ||
            __builtin_add_overflow(last, step, &last))
            return -1;
    return last < m->room ? (last + 1) * element_bytes(m) : -1;
}

static int64_t alignment_of(const rxj_matrix *m) {
    uintptr_t bits = (uintptr_t)m->data | (uintptr_t)m->strides[0] * (uintptr_t)element_bytes(m) |
                     BEST_ALIGNMENT;
    return (int64_t)(bits & -bits);
}

/* Fails unless its rows or its columns are runs that lie apart. */
static bool read_layout(const rxj_matrix *m, int64_t rows, int64_t columns, struct layout *out) {
    bool by_rows = m->strides[2] == 1 && m->strides[1] >= columns;
    *out = (struct layout){.type = m->dtype_bits == 32         ? RXJ_LT_FLOAT32
                                   : m->dtype_code == kDLFloat ? RXJ_LT_FLOAT16
                                                               : RXJ_LT_BFLOAT16,
                           .rows = by_rows ? columns : rows,
                           .columns = by_rows ? rows : columns,
                           .leading = m->strides[by_rows ? 1 : 2],
                           .batch_stride = m->strides[0],
                           .is_transposed = !by_rows,
                           .alignment = alignment_of(m)};
    return by_rows || (m->strides[1] == 1 && m->strides[2] >= rows);
}

static char *workspace_of(const rxj_matmul *p) {
    return p->workspace + -(uintptr_t)p->workspace % WORKSPACE_ALIGNMENT;
}

static const rxj_matrix *addend_or_result(const rxj_matmul *p) {
    return &p->matrices[p->matrices[RXJ_MATMUL_ADDEND].data ? RXJ_MATMUL_ADDEND
                                                            : RXJ_MATMUL_RESULT];
}

static bool read_problem(const rxj_matmul *p, problem *out) {
    static const int64_t epilogues[2][2] = {{RXJ_LT_PLAIN, RXJ_LT_RELU},
                                            {RXJ_LT_BIAS, RXJ_LT_BIAS_AND_RELU}};
    const rxj_matrix *m = p->matrices, *bias = &m[RXJ_MATMUL_BIAS];
    bool rounds = p->allows_tf32 && m[RXJ_MATMUL_LEFT].dtype_bits == 32;
    *out = (problem){.batch = p->batch,
                     .compute_type = rounds ? RXJ_LT_COMPUTE_TF32 : RXJ_LT_COMPUTE_FLOAT32,
                     .epilogue = epilogues[bias->data != NULL][p->has_relu != 0],
                     .bias_alignment = alignment_of(bias),
                     .workspace_bytes = rxj_max(p->workspace_bytes - WORKSPACE_ALIGNMENT, 0),
                     .has_addend = m[RXJ_MATMUL_ADDEND].data != NULL};
    struct layout *layouts = out->layouts;
    return read_layout(&m[RXJ_MATMUL_RIGHT], p->depth, p->columns, &layouts[A]) &&
           read_layout(&m[RXJ_MATMUL_LEFT], p->rows, p->depth, &layouts[B]) &&
           read_layout(addend_or_result(p), p->rows, p->columns, &layouts[C]) &&
           read_layout(&m[RXJ_MATMUL_RESULT], p->rows, p->columns, &layouts[D]) &&
           !layouts[C].is_transposed && !layouts[D].is_transposed &&
           (!bias->data || (!bias->strides[0] && !bias->strides[1] && bias->strides[2] == 1));
}

static bool has_suitable_sizes(const rxj_matmul *p) {
    int64_t lines = rxj_min(p->rows, p->columns);
    double work = (double)p->batch * (double)p->rows * (double)p->columns * (double)p->depth;
    return rxj_min(lines, rxj_min(p->batch, p->depth)) > 0 && p->batch <= MOST_BATCHES &&
           rxj_max(rxj_max(p->rows, p->columns), p->depth) <= INT32_MAX &&
           (!p->least_work || (lines >= FEWEST_LINES && work >= (double)p->least_work));
}

/* Fails if a matrix strays, which our own kernels can then report. */
static bool list_accesses(const rxj_matmul *p,
                          rxj_device_access accesses[RXJ_MATMUL_MATRICES + 1]) {
    accesses[RXJ_MATMUL_MATRICES] = (rxj_device_access){p->workspace, p->workspace_bytes, true};
    for (size_t i = 0; i < RXJ_MATMUL_MATRICES; i++) {
        const rxj_matrix *m = &p->matrices[i];
        int64_t rows = i == RXJ_MATMUL_RIGHT ? p->depth : p->rows,
                columns = i == RXJ_MATMUL_LEFT ? p->depth : p->columns;
        accesses[i] = (rxj_device_access){
            m->data, m->data ? reach_of(m, p->batch, rows, columns) : 0, i == RXJ_MATMUL_RESULT};
        if (accesses[i].bytes < 0)
            return false;
    }
    return true;
}

/* ---- The library's descriptors ---- */

typedef struct descriptors {
    const rxj_cublaslt *lt;
    rxj_lt_operation *operation;
    rxj_lt_layout *layouts[MATRICES];
    rxj_lt_preference *preference;
} descriptors;

#define SET(lt, kind, object, attribute, type, value)                                              \
    RXJ_LT(lt, cublasLt##kind##SetAttribute, object, attribute,                                    \
           (const void *)&(type){(type)(value)}, sizeof(type))

static rxj_status describe_layout(const rxj_cublaslt *lt, const struct layout *l, int64_t batch,
                                  rxj_lt_layout **out) {
    RXJ_TRY(RXJ_LT(lt, cublasLtMatrixLayoutCreate, out, (unsigned)l->type, (uint64_t)l->rows,
                   (uint64_t)l->columns, l->leading));
    RXJ_TRY(SET(lt, MatrixLayout, *out, RXJ_LT_BATCH_COUNT, int32_t, batch));
    return SET(lt, MatrixLayout, *out, RXJ_LT_BATCH_STRIDE, int64_t, l->batch_stride);
}

static rxj_status describe(descriptors *d, const problem *p, const void *bias) {
    const rxj_cublaslt *lt = d->lt;
    RXJ_TRY(RXJ_LT(lt, cublasLtMatmulDescCreate, &d->operation, (unsigned)p->compute_type,
                   RXJ_LT_FLOAT32));
    for (size_t i = A; i <= B; i++)
        RXJ_TRY(SET(lt, MatmulDesc, d->operation, i == A ? RXJ_LT_TRANSPOSE_A : RXJ_LT_TRANSPOSE_B,
                    int32_t, p->layouts[i].is_transposed ? RXJ_LT_TRANSPOSED : RXJ_LT_AS_IT_IS));
    RXJ_TRY(SET(lt, MatmulDesc, d->operation, RXJ_LT_EPILOGUE, uint32_t, p->epilogue));
    if (bias)
        RXJ_TRY(SET(lt, MatmulDesc, d->operation, RXJ_LT_BIAS_POINTER, const void *, bias));
    for (size_t i = 0; i < MATRICES; i++)
        RXJ_TRY(describe_layout(lt, &p->layouts[i], p->batch, &d->layouts[i]));
    return NULL;
}

/* A sum that is split must stay in float32, whatever the result's dtype. */
static rxj_status prefer(descriptors *d, const problem *p) {
    static const unsigned alignments[] = {RXJ_LT_ALIGNMENT_A, RXJ_LT_ALIGNMENT_B,
                                          RXJ_LT_ALIGNMENT_C, RXJ_LT_ALIGNMENT_D};
    const rxj_cublaslt *lt = d->lt;
    RXJ_TRY(RXJ_LT(lt, cublasLtMatmulPreferenceCreate, &d->preference));
    for (size_t i = 0; i < MATRICES; i++)
        RXJ_TRY(SET(lt, MatmulPreference, d->preference, alignments[i], uint32_t,
                    p->layouts[i].alignment));
    RXJ_TRY(SET(lt, MatmulPreference, d->preference, RXJ_LT_REDUCTIONS, uint32_t,
                RXJ_LT_REDUCE_AS_COMPUTED));
    return SET(lt, MatmulPreference, d->preference, RXJ_LT_MOST_WORKSPACE, uint64_t,
               p->workspace_bytes);
}

static rxj_status release(const descriptors *d, rxj_status status) {
    const rxj_cublaslt *lt = d->lt;
    for (size_t i = 0; i < MATRICES && d->layouts[i]; i++)
        status = rxj_first_error(status, RXJ_LT(lt, cublasLtMatrixLayoutDestroy, d->layouts[i]));
    if (d->operation)
        status = rxj_first_error(status, RXJ_LT(lt, cublasLtMatmulDescDestroy, d->operation));
    if (d->preference)
        status =
            rxj_first_error(status, RXJ_LT(lt, cublasLtMatmulPreferenceDestroy, d->preference));
    return status;
}

/* ---- Algorithms ---- */

static rxj_status ask(descriptors *d, rxj_lt_handle handle, const void *bias, struct answer *out) {
    rxj_lt_choice choice = {0};
    int count = 0;
    RXJ_TRY(describe(d, &out->problem, bias));
    RXJ_TRY(prefer(d, &out->problem));
    unsigned code = d->lt->cublasLtMatmulAlgoGetHeuristic(
        handle, d->operation, d->layouts[A], d->layouts[B], d->layouts[C], d->layouts[D],
        d->preference, 1, &choice, &count);
    out->algorithm = choice.algorithm;
    out->is_supported = !code && count && !choice.state;
    return rxj_lt_status(d->lt, code == RXJ_LT_NOT_SUPPORTED ? 0 : code,
                         "cublasLtMatmulAlgoGetHeuristic");
}

/* Gives NULL if the library cannot take it. */
static rxj_status find_algorithm(rxj_gpu *gpu, const rxj_matmul *product,
                                 const struct answer **out) {
    matmuls *all = gpu->matmuls;
    struct answer answer = {0};
    *out = NULL;
    if (!read_problem(product, &answer.problem))
        return NULL;
    size_t i = 0, known = all->asked < REMEMBERED ? all->asked : REMEMBERED;
    while (i < known && memcmp(&all->answers[i].problem, &answer.problem, sizeof(problem)) != 0)
        i++;
    if (i == known) {
        descriptors d = {&gpu->code->cublaslt};
        RXJ_TRY(
            release(&d, ask(&d, all->handle, product->matrices[RXJ_MATMUL_BIAS].data, &answer)));
        i = all->asked++ % REMEMBERED;
        all->answers[i] = answer;
    }
    *out = all->answers[i].is_supported ? &all->answers[i] : NULL;
    return NULL;
}

static rxj_status multiply(descriptors *d, rxj_lt_handle handle, const struct answer *answer,
                           const rxj_matmul *p, rxj_cuda_stream stream) {
    const rxj_matrix *m = p->matrices;
    const float alpha = 1, beta = answer->problem.has_addend ? 1 : 0;
    size_t workspace_bytes = (size_t)answer->problem.workspace_bytes;
    RXJ_TRY(describe(d, &answer->problem, m[RXJ_MATMUL_BIAS].data));
    return RXJ_LT(d->lt, cublasLtMatmul, handle, d->operation, &alpha, m[RXJ_MATMUL_RIGHT].data,
                  d->layouts[A], m[RXJ_MATMUL_LEFT].data, d->layouts[B], &beta,
                  addend_or_result(p)->data, d->layouts[C], m[RXJ_MATMUL_RESULT].data,
                  d->layouts[D], &answer->algorithm, workspace_bytes ? workspace_of(p) : NULL,
                  workspace_bytes, stream);
}

rxj_status rxj_enqueue_matmul(rxj_gpu *gpu, const rxj_matmul *product, rxj_cuda_stream stream) {
    const struct answer *answer = NULL;
    descriptors d = {&gpu->code->cublaslt};
    RXJ_TRY(find_algorithm(gpu, product, &answer));
    if (!answer)
        return rxj_error(RXJ_ERROR_DEVICE, "cuBLASLt no longer takes a product that it took");
    return release(&d, multiply(&d, gpu->matmuls->handle, answer, product, stream));
}

rxj_status rxj_offer_matmul(rxj_gpu *gpu, const rxj_matmul *product, bool *is_taken) {
    const struct answer *answer = NULL;
    rxj_device_access accesses[RXJ_MATMUL_MATRICES + 1];
    if (gpu->matmuls && has_suitable_sizes(product) && list_accesses(product, accesses))
        RXJ_TRY(find_algorithm(gpu, product, &answer));
    *is_taken = answer != NULL;
    if (!answer)
        return NULL;
    rxj_command head = {RXJ_MATMUL_COMMAND, RXJ_COUNT(accesses), sizeof *product};
    return gpu->env->is_recording ? rxj_push_command(&gpu->queue, &head, accesses, product)
                                  : rxj_enqueue_matmul(gpu, product, gpu->env->stream);
}

rxj_status rxj_open_matmuls(rxj_gpu *gpu) {
    const rxj_cublaslt *lt = &gpu->code->cublaslt;
    if (!lt->cublasLtCreate)
        return NULL;
    gpu->matmuls = calloc(1, sizeof *gpu->matmuls);
    return gpu->matmuls ? RXJ_LT(lt, cublasLtCreate, &gpu->matmuls->handle) : rxj_out_of_memory();
}

void rxj_close_matmuls(rxj_gpu *gpu) {
    if (gpu->matmuls && gpu->matmuls->handle)
        rxj_status_release(RXJ_LT(&gpu->code->cublaslt, cublasLtDestroy, gpu->matmuls->handle));
    free(gpu->matmuls);
}

/* Runs one of cuBLASLt's products. */
#include "tests/standin/ptx/formats.h"
#include "tests/standin/runtime/runtime.h"

/* NOLINTBEGIN(*ArrayBound): the shapes were checked when the product was enqueued */

static const ptx_type_info *format_of(const matrix *m) {
    return &ptx_types[m->type == CUDA_R_32F ? PTX_F32 : m->type == CUDA_R_16F ? PTX_F16 : PTX_BF16];
}

size_t element_bytes(const matrix *m) {
    return m->type == CUDA_R_32F ? 4 : 2;
}

static size_t offset_of(const matrix *m, int64_t batch, int64_t row, int64_t column) {
    return (size_t)(batch * m->batch_stride + column * m->leading + row) * element_bytes(m);
}

static cudaError_t find_bytes(const char *name, const void *data, size_t size, uint8_t **bytes,
                              uint8_t **written) {
    uintptr_t address = (uintptr_t)data;
    const ptx_region *region = ptx_find_region(&memory, address);
    REQUIRE(region && !region->is_freed && !region->is_pinned &&
                ptx_region_holds(region, address, size),
            cudaErrorIllegalAddress,
            "cublasLtMatmul's %s, of %zu bytes, is not within device memory", name, size);
    *bytes = region->data + (address - region->address);
    *written = region->written + (address - region->address);
    return cudaSuccess;
}

static cudaError_t find_matrix(const char *name, const matrix *m, uint8_t **bytes,
                               uint8_t **written) {
    size_t size = offset_of(m, m->batch - 1, m->rows - 1, m->columns - 1) + element_bytes(m);
    return find_bytes(name, m->data, size, bytes, written);
}

/* Into `out`, by batch, then by column if it `is_by_columns` and else by row. */
static cudaError_t read_matrix(const char *name, const matrix *m, bool is_by_columns, double *out) {
    uint8_t *bytes, *written;
    int64_t area = m->rows * m->columns;
    TRY(find_matrix(name, m, &bytes, &written));
    for (int64_t i = 0; i < m->batch * area; i++) {
        int64_t at = i % area, row = is_by_columns ? at % m->rows : at / m->columns,
                column = is_by_columns ? at / m->rows : at % m->columns;
        size_t offset = offset_of(m, i / area, row, column);
        uint64_t bits = 0;
        REQUIRE(!memchr(written + offset, 0, element_bytes(m)), cudaErrorLaunchFailure,
                "cublasLtMatmul reads an unwritten element of %s", name);
        memcpy(&bits, bytes + offset, element_bytes(m));
        out[i] = ptx_decode(bits, format_of(m));
    }
    return cudaSuccess;
}

static size_t count_of(const matrix *m) {
    return (size_t)(m->batch * m->rows * m->columns);
}

static void round_to_tf32(double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i]))
            values[i] = ptx_as_float((ptx_float_bits((float)values[i]) + 0x1000) & 0xffffe000);
}

static double sum_products(const matmul_work *w, const double *a, const double *b, int64_t depth) {
    const ptx_type_info *format = format_of(&w->d);
    double sum = 0;
    for (int64_t k = 0; k < depth; k++) {
        if (w->splits_in_output_type && k == depth / 2)
            sum = ptx_decode(ptx_encode(sum, format, PTX_NEAREST), format);
        sum += a[k] * b[k];
    }
    return sum;
}

/* Both factors are read with the depth last. */
static cudaError_t multiply(const matmul_work *w, double *a, double *b, double *c, double *bias) {
    const matrix *d = &w->d;
    int64_t depth = w->transposes_a ? w->a.rows : w->a.columns, area = d->rows * d->columns;
    uint8_t *bytes, *written;
    TRY(read_matrix("A", &w->a, w->transposes_a, a));
    TRY(read_matrix("B", &w->b, !w->transposes_b, b));
    TRY(w->beta != 0 ? read_matrix("C", &w->c, true, c) : cudaSuccess);
    TRY(w->bias
            ? read_matrix("bias", &(matrix){w->bias, d->type, d->rows, 1, d->rows, 1}, true, bias)
            : cudaSuccess);
    TRY(find_matrix("D", d, &bytes, &written));
    if (w->rounds_to_tf32) {
        round_to_tf32(a, count_of(&w->a));
        round_to_tf32(b, count_of(&w->b));
    }
    for (int64_t i = 0; i < d->batch * area; i++) {
        int64_t batch = i / area, row = i % d->rows, column = i % area / d->rows;
        double sum = sum_products(w, a + (batch * d->rows + row) * depth,
                                  b + (batch * d->columns + column) * depth, depth);
        double value = w->alpha * sum + w->beta * c[i] + bias[row];
        uint64_t bits = ptx_encode(w->has_relu ? fmax(value, 0) : value, format_of(d), PTX_NEAREST);
        size_t offset = offset_of(d, batch, row, column);
        memcpy(bytes + offset, &bits, element_bytes(d));
        memset(written + offset, PTX_WRITTEN, element_bytes(d));
    }
    return cudaSuccess;
}

/* What was in the workspace is lost, before anything is read. */
cudaError_t run_matmul(const matmul_work *w) {
    uint8_t *bytes, *written;
    if (w->workspace_bytes) {
        TRY(find_bytes("workspace", w->workspace, w->workspace_bytes, &bytes, &written));
        memset(written, 0, w->workspace_bytes);
    }
    size_t a = count_of(&w->a), b = count_of(&w->b), c = count_of(&w->d);
    double *all = zeroed((a + b + c + (size_t)w->d.rows) * sizeof *all);
    cudaError_t error = multiply(w, all, all + a, all + a + b, all + a + b + c);
    free(all);
    return error;
}
/* NOLINTEND(*ArrayBound) */

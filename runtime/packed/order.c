/* Sorting along an axis, and finding what is not zero. Both work on the host.
 *
 * Sorts are stable, in either direction. A NaN is larger than any number, and -0 equals 0. */
#include "runtime/packed/packed.h"
#include "runtime/transfer.h"

#include <inttypes.h>
#include <string.h>

#define ZERO_KEY (UINT64_C(1) << 63)

/* Keys order as their elements do. */
static uint64_t key_at(const DLTensor *tensor, int64_t index) {
    DLDataType dtype = tensor->dtype;
    uint64_t bits = 0, sign = UINT64_C(1) << (dtype.bits - 1);
    memcpy(&bits, rxj_tensor_data(tensor) + index * (dtype.bits / 8), dtype.bits / 8U);
    if (dtype.code == kDLInt)
        return ZERO_KEY + (bits ^ sign) - sign;
    if (dtype.code != kDLFloat && dtype.code != kDLBfloat)
        return bits;
    int exponent_bits = dtype.bits == 64 ? 11 : dtype.bits == 32 || dtype.code == kDLBfloat ? 8 : 5;
    uint64_t magnitude = bits & (sign - 1), infinity = sign - (sign >> exponent_bits);
    return magnitude > infinity ? UINT64_MAX
           : bits & sign        ? ZERO_KEY - magnitude
                                : ZERO_KEY + magnitude;
}

typedef struct entry {
    uint64_t key;
    int64_t position;
} entry;

static bool is_before(entry a, entry b) {
    return a.key != b.key ? a.key < b.key : a.position < b.position;
}

/* Puts `item` at `at` or below it, in a heap whose top is its last entry in order. */
static void sink(entry *heap, int64_t size, int64_t at, entry item) {
    for (int64_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && is_before(heap[child], heap[child + 1]);
        if (!is_before(item, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

typedef struct sort {
    const DLTensor *data, *values, *indices; /* either output may be NULL */
    int64_t axis, k;                         /* all, if k is below 1 */
    bool is_ascending;

    int64_t length, stride; /* of the axis */
    entry *best;
} sort;

/* Leaves in `best` the first k of the line that starts at element `start`. */
static void select_line(const sort *s, int64_t start) {
    for (int64_t i = 0; i < s->length; i++) {
        uint64_t key = key_at(s->data, start + i * s->stride);
        entry item = {s->is_ascending ? key : ~key, i};
        if (i < s->k)
            s->best[i] = item;
        else if (is_before(item, s->best[0]))
            sink(s->best, s->k, 0, item);
        for (int64_t at = i + 1 == s->k ? s->k / 2 : 0; at-- > 0;)
            sink(s->best, s->k, at, s->best[at]);
    }
    for (int64_t size = s->k - 1; size > 0; size--) {
        entry item = s->best[size];
        s->best[size] = s->best[0];
        sink(s->best, size, 0, item);
    }
}

static void store_index(const DLTensor *indices, int64_t at, int64_t index) {
    void *data = rxj_tensor_data(indices);
    if (indices->dtype.code == kDLFloat && indices->dtype.bits == 32)
        ((float *)data)[at] = (float)index;
    else if (indices->dtype.code == kDLFloat)
        ((double *)data)[at] = (double)index;
    else if (indices->dtype.bits == 32)
        ((int32_t *)data)[at] = (int32_t)index;
    else
        ((int64_t *)data)[at] = index;
}

static void sort_lines(const sort *s) {
    int64_t width = rxj_dtype_bytes(s->data->dtype), count = rxj_tensor_bytes(s->data) / width;
    for (int64_t line = 0; line * s->length < count; line++) {
        int64_t outer = line / s->stride * s->stride, inner = line % s->stride;
        select_line(s, outer * s->length + inner);
        for (int64_t i = 0; i < s->k; i++) {
            int64_t from = outer * s->length + s->best[i].position * s->stride + inner,
                    to = outer * s->k + i * s->stride + inner;
            if (s->values)
                memcpy(rxj_tensor_data(s->values) + to * width,
                       rxj_tensor_data(s->data) + from * width, (size_t)width);
            if (s->indices)
                store_index(s->indices, to, s->best[i].position);
        }
    }
}

static rxj_status check_output(const sort *s, const DLTensor *output) {
    bool fits = output->ndim == s->data->ndim;
    for (int d = 0; fits && d < output->ndim; d++)
        fits = output->shape[d] == (d == s->axis ? s->k : s->data->shape[d]);
    DLDataType dtype = output->dtype;
    bool holds_it = output == s->values ? rxj_dtype_equal(dtype, s->data->dtype)
                                        : dtype.bits >= 32 && dtype.code != kDLBfloat;
    return fits && holds_it
               ? NULL
               : rxj_error(RXJ_ERROR_ARGUMENT, "the %s have the wrong %s",
                           output == s->values ? "values" : "indices", fits ? "dtype" : "shape");
}

static rxj_status measure(sort *s) {
    int rank = s->data->ndim;
    if (s->axis < -rank || s->axis >= rank)
        return rxj_error(RXJ_ERROR_ARGUMENT, "a tensor of rank %d has no axis %" PRId64, rank,
                         s->axis);
    s->axis += s->axis < 0 ? rank : 0;
    s->length = s->data->shape[s->axis];
    s->k = s->k < 1 ? s->length : s->k;
    if (s->k > s->length)
        return rxj_error(RXJ_ERROR_ARGUMENT, "k is %" PRId64 ", but the axis has only %" PRId64,
                         s->k, s->length);
    s->stride = 1;
    for (int64_t d = s->axis + 1; d < rank; d++)
        s->stride *= s->data->shape[d];
    RXJ_TRY(s->values ? check_output(s, s->values) : NULL);
    return s->indices ? check_output(s, s->indices) : NULL;
}

/* Room on the host for each of a function's few tensors, so that none overlaps another. */
typedef struct workspace {
    rxj_instance *instance;
    rxj_value storages[4];
    DLTensor tensors[4];
    size_t count;
} workspace;

static rxj_status reserve(workspace *w, int64_t bytes, void **out) {
    RXJ_TRY(rxj_storage_create(w->instance, RXJ_CPU, bytes, &w->storages[w->count]));
    *out = w->storages[w->count++].tensor.data;
    return NULL;
}

/* Points `*tensor` at one like it in the workspace. */
static rxj_status stage(workspace *w, const DLTensor **tensor) {

    DLTensor *like = &w->tensors[w->count];
    *like = (DLTensor){NULL, RXJ_CPU, (*tensor)->ndim, (*tensor)->dtype, (*tensor)->shape};
    *tensor = like;
    return reserve(w, rxj_tensor_bytes(like), &like->data);
}

static rxj_status fetch(workspace *w, const DLTensor **tensor) {
    const DLTensor *given = *tensor;
    if (rxj_is_on(given, RXJ_CPU))
        return NULL;
    RXJ_TRY(stage(w, tensor));
    RXJ_TRY(rxj_copy_data(w->instance, (*tensor)->data, RXJ_CPU, given));
    return rxj_wait(w->instance);
}

static rxj_status deliver(const workspace *w, const DLTensor *to, const DLTensor *staged) {
    return to ? rxj_copy_data(w->instance, rxj_tensor_data(to), w->instance->env.device, staged)
              : NULL;
}

static rxj_status finish(workspace *w, rxj_status status) {
    rxj_rt_release(w->storages, (int64_t)w->count);
    return status;
}

static rxj_status sort_in(workspace *w, sort given) {
    RXJ_TRY(measure(&given));
    if (!rxj_tensor_bytes(given.data))
        return NULL;
    sort s = given;
    RXJ_TRY(fetch(w, &s.data));
    RXJ_TRY(s.values ? stage(w, &s.values) : NULL);
    RXJ_TRY(s.indices ? stage(w, &s.indices) : NULL);
    RXJ_TRY(reserve(w, s.k * (int64_t)sizeof *s.best, (void **)&s.best));
    sort_lines(&s);
    RXJ_TRY(deliver(w, given.values, s.values));
    return deliver(w, given.indices, s.indices);
}

static rxj_status run_sort(rxj_instance *instance, sort s) {
    workspace w = {instance};
    return finish(&w, sort_in(&w, s));
}

/* The data, the output, the axis, and whether it ascends. */
rxj_status rxj_sort(void *unused, rxj_instance *instance, const rxj_value *args, size_t count) {
    (void)unused;
    (void)count;
    return run_sort(instance, (sort){&args[0].tensor, &args[1].tensor, NULL, args[2].integer, 0,
                                     args[3].integer});
}

rxj_status rxj_argsort(void *unused, rxj_instance *instance, const rxj_value *args, size_t count) {
    (void)unused;
    (void)count;
    return run_sort(instance, (sort){&args[0].tensor, NULL, &args[1].tensor, args[2].integer, 0,
                                     args[3].integer});
}

/* The data, one or two outputs, k, the axis, which outputs those are, and whether it ascends. */
rxj_status rxj_topk(void *unused, rxj_instance *instance, const rxj_value *args, size_t count) {
    (void)unused;
    bool has_both = count == strlen("TTTIIXI");
    RXJ_TRY(rxj_expect_arguments(instance, args, count, has_both ? "TTTIIXI" : "TTIIXI"));
    const rxj_value *last = &args[has_both ? 2 : 1];
    bool only_values = strcmp(last[3].text, "values") == 0;
    if (has_both ? strcmp(last[3].text, "both") != 0
                 : !only_values && strcmp(last[3].text, "indices") != 0)
        return rxj_error(RXJ_ERROR_ARGUMENT, "'%s' does not name these outputs", last[3].text);
    return run_sort(instance,
                    (sort){&args[0].tensor, has_both || only_values ? &args[1].tensor : NULL,
                           only_values ? NULL : &last->tensor, last[2].integer, last[1].integer,
                           last[4].integer});
}

static bool is_zero(const DLTensor *tensor, int64_t index) {
    bool is_unsigned = tensor->dtype.code == kDLUInt || tensor->dtype.code == RXJ_DL_BOOL;
    return key_at(tensor, index) == (is_unsigned ? 0 : ZERO_KEY);
}

static rxj_status find_nonzero(workspace *w, const DLTensor *data) {
    RXJ_TRY(fetch(w, &data));
    int64_t count = rxj_tensor_bytes(data) / rxj_dtype_bytes(data->dtype);
    int64_t shape[2] = {rxj_max(data->ndim, 1), 0};
    for (int64_t i = 0; i < count; i++)
        shape[1] += !is_zero(data, i);
    rxj_value *result = w->instance->returned;
    RXJ_TRY(rxj_tensor_create(w->instance, (DLDataType){kDLInt, 64, 1}, shape, 2, result));
    const DLTensor *found = &result->tensor;
    RXJ_TRY(stage(w, &found));
    for (int64_t i = 0, column = 0; i < count; i++) {
        if (is_zero(data, i))
            continue;
        for (int64_t d = shape[0] - 1, rest = i; d >= 0; rest /= d ? data->shape[d] : 1, d--)
            store_index(found, d * shape[1] + column, d ? rest % data->shape[d] : rest);
        column++;
    }
    return deliver(w, &result->tensor, found);
}

/* A column of indices for each element that is not zero, in row-major order. */
rxj_status rxj_nonzero(void *unused, rxj_instance *instance, const rxj_value *args, size_t count) {
    (void)unused;
    (void)count;
    workspace w = {instance};
    return finish(&w, find_nonzero(&w, &args[0].tensor));
}

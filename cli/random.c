#include "random.h"

#include "elements.h"
#include "sizes.h"

#include <math.h>
#include <stdlib.h>

/* As tensors from files have it, so that timings compare. */
enum { ALIGNMENT = 64 };

typedef struct generator {
    unsigned short state[3];
} generator;

/* Seeds with FNV-1a. */
static generator seeded_by(const char *name) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001b3;
    return (generator){{(uint16_t)hash, (uint16_t)(hash >> 16), (uint16_t)(hash >> 32)}};
}

/* A matrix or filter gets a variance of one over its fan-in, so that activations neither overflow
 * nor sink into slow subnormals. A vector is positive, since it may be a variance or a divisor. */
static void fill_reals(const DLTensor *array, generator *random) {
    size_t count = element_count(array);
    double low = 0.5, high = 1;
    if (array->ndim > 1 && count > 0) {
        high = sqrt(3 * (double)array->shape[0] / (double)count);
        low = -high;
    }
    for (size_t i = 0; i < count; i++)
        store_real(array, i, low + (high - low) * erand48(random->state));
}

/* 0 and 1 are valid as indices, as masks and as bools. */
static void fill_integers(const DLTensor *array, generator *random) {
    size_t count = element_count(array);
    for (size_t i = 0; i < count; i++)
        store_integer(array, i, erand48(random->state) < 0.5);
}

static bool allocate_data(DLTensor *array) {
    size_t bytes = array->dtype.bits / 8U;
    for (int i = 0; i < array->ndim; i++)
        if (__builtin_mul_overflow(bytes, array->shape[i], &bytes))
            return false;
    return posix_memalign(&array->data, ALIGNMENT, bytes ? bytes : 1) == 0;
}

static bool is_described(const rxj_parameter *parameter) {
    switch (parameter->kind) {
    case RXJ_INTEGER:
    case RXJ_REAL: return true;
    case RXJ_SHAPE: return parameter->count >= 0;
    case RXJ_TENSOR: return parameter->count >= 0 && parameter->dtype.bits;
    default: return false;
    }
}

static DLTensor empty_array(DLDataType dtype, int rank) {
    int64_t *shape = allocate((size_t)rank, sizeof *shape);
    return (DLTensor){.device = {kDLCPU, 0}, .ndim = rank, .dtype = dtype, .shape = shape};
}

static bool choose_sizes(const signature *opened, const options *asked,
                         const rxj_parameter *parameter, int64_t *sizes) {
    for (int axis = 0; axis < parameter->count; axis++)
        if (!choose_size(opened, asked, parameter, axis, &sizes[axis]))
            return false;
    return true;
}

bool make_up(const signature *opened, const options *asked, const rxj_parameter *parameter,
             DLTensor *out) {
    const char *function = opened->function->name;
    if (!is_described(parameter))
        return fail("%s: the module says too little of %s to make it up; give it in --inputs",
                    function, parameter->name);
    DLDataType wide = {parameter->kind == RXJ_REAL ? kDLFloat : kDLInt, 64, 1};
    if (parameter->kind == RXJ_SHAPE) {
        *out = empty_array(wide, 1);
        out->shape[0] = parameter->count;
        out->data = allocate((size_t)parameter->count, sizeof(int64_t));
        return choose_sizes(opened, asked, parameter, out->data);
    }
    bool is_tensor = parameter->kind == RXJ_TENSOR;
    *out = is_tensor ? empty_array(parameter->dtype, parameter->count) : empty_array(wide, 0);
    if (is_tensor && !choose_sizes(opened, asked, parameter, out->shape))
        return false;
    if (!allocate_data(out))
        return fail("%s: %s is too large to make up", function, parameter->name);
    generator random = seeded_by(parameter->name);
    (is_real(out->dtype) ? fill_reals : fill_integers)(out, &random);
    return true;
}

void release_made_up(DLTensor *array) {
    free(array->shape);
    free(array->data);
}

/* Runs a module's `main` on a GPU and on the CPU, on the same random tensors. */
#pragma once

#include "tests/cuda/gpu.h"
#include "tests/support/explain.h"
#include "tests/support/numbers.h"

#include <stdlib.h>

#define T(name, dims, dtype) name ": R.Tensor((" dims "), '" dtype "'), "
#define X(dims) T("x", dims, "float32")
#define MAIN(params, body) "@R.function\ndef main(" params "):\n    " body "\n"

enum { MOST_TENSORS = 24, MOST_DIMS = 6 };

typedef struct comparison {
    runner gpu, cpu;
    rxj_value args[MOST_TENSORS];
    int64_t shapes[MOST_TENSORS][MOST_DIMS];
    size_t count;
    standin_counters counters; /* of the last call */
} comparison;

static inline bool is_planned(const char *script, const char *words) {
    rxj_module *module = parse_module(script);
    bool has = plan_has(module, config_with("relaxjit.target", "cuda"), words);
    rxj_module_release(module);
    return has;
}

/* With `key` set for the GPU, unless it is NULL. */
static inline void start_comparison_with(comparison *both, const char *script, const char *key,
                                         const char *value) {
    rxj_config *config = config_with(key, value);
    EXPECT_OK(rxj_config_set(config, "relaxjit.target", "cuda"));
    *both = (comparison){start(parse_module(script), config),
                         start(parse_module(script), config_with("relaxjit.target", "cpu"))};
}

static inline void start_comparison(comparison *both, const char *script) {
    start_comparison_with(both, script, NULL, NULL);
}

static inline void drop_arguments(comparison *both) {
    for (; both->count; both->count--)
        free(both->args[both->count - 1].tensor.data);
}

/* Each symbolic size is `n`. Floats are between -1 and 1, and integers have any bits. */
static inline void draw_arguments(comparison *both, int64_t n) {
    const rxj_function *function = function_named(&both->cpu, "main");
    uint64_t seed = (uint64_t)n + 1;
    drop_arguments(both);
    for (; both->count < function->input_count + function->weight_count; both->count++) {
        const rxj_parameter *p = function->parameters[both->count];
        int64_t *shape = both->shapes[both->count];
        for (int32_t d = 0; d < p->count; d++)
            shape[d] = p->dims[d].size < 0 ? n : p->dims[d].size;
        DLTensor tensor = {NULL, {kDLCPU, 0}, p->count, p->dtype, shape};
        tensor.data = malloc(element_count(&tensor) * p->dtype.bits / 8 + 1);
        for (size_t i = 0; i < element_count(&tensor); i++) {
            int64_t bits = random_below(&seed, INT64_C(1) << 32);
            write_number(p->dtype, tensor.data, i,
                         rxj_is_float(p->dtype) ? (number){.real = (double)(bits % 255 - 127) / 128}
                                                : (number){.integer = bits});
        }
        both->args[both->count] = (rxj_value){.kind = RXJ_TENSOR, .tensor = tensor};
    }
}

static inline void set_element(comparison *both, size_t arg, size_t index, number value) {
    write_number(both->args[arg].tensor.dtype, both->args[arg].tensor.data, index, value);
}

/* To within `tolerance` of the largest finite element. The others must be alike. */
static inline void expect_alike(const rxj_value *found, const rxj_value *expected,
                                double tolerance) {
    for (size_t i = 0; expected->kind == RXJ_TUPLE && i < expected->tuple.count; i++)
        expect_alike(&found->tuple.fields[i], &expected->tuple.fields[i], tolerance);
    if (expected->kind != RXJ_TENSOR)
        return;
    const DLTensor *a = &found->tensor, *b = &expected->tensor;
    double largest = 0;
    ck_assert_uint_eq(element_count(a), element_count(b));
    for (size_t i = 0; i < element_count(b); i++) {
        double y = read_number(b->dtype, b->data, i).real;
        largest = isfinite(y) ? fmax(largest, fabs(y)) : largest;
    }
    for (size_t i = 0; i < element_count(b); i++) {
        double x = read_number(a->dtype, a->data, i).real,
               y = read_number(b->dtype, b->data, i).real;
        if (x != y && !(isnan(x) && isnan(y)) && !(fabs(x - y) <= tolerance * largest))
            ck_abort_msg("element %zu is %g, not %g", i, x, y);
    }
}

static inline void compare(comparison *both, double tolerance) {
    clear_counts();
    const rxj_value *found = call(&both->gpu, "main", both->args, both->count);
    if (standin_is_present())
        both->counters = standin_get_counters(NULL);
    expect_alike(found, call(&both->cpu, "main", both->args, both->count), tolerance);
}

#define EXPECT_COUNT(found, expected)                                                              \
    ck_assert_msg(!standin_is_present() || (found) == (expected), #found " is %ld, not %ld",       \
                  (long)(found), (long)(expected))

static inline void stop_comparison(comparison *both) {
    drop_arguments(both);
    stop(&both->cpu);
    stop_on_gpu(&both->gpu);
}

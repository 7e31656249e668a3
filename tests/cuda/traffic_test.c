/* Attention, scans and tuple reducers give on a GPU what they give on the CPU, on each
 * architecture, and waste little of the memory that they ask for. */
#include "tests/cuda/gpu.h"
#include "tests/support/numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define KEYS "R.permute_dims(y)"
#define ATTEND(keys) "R.matmul(R.nn.softmax(R.matmul(x, " keys ")), y)"

/* `x` is the first `rows` of `y`, which is `length` by `width`. Over 64 rows are symbolic, with a
 * bound that gets them the largest tiles. */
static const struct example {
    const char *formula, *dtype;
    int rows, length, width;
    int capability;
    long launches;
    bool has_tensor_cores, allows_tf32;
    long conflicts; /* a row of exponentials that is stored at once spans two slots */
} examples[] = {
    {ATTEND(KEYS), "float32", 72, 96, 128, 90, 1},
    {ATTEND(KEYS), "float32", 72, 72, 64, 75, 1},
    {ATTEND(KEYS), "float32", 72, 96, 96, 80, 1, true, true},
    {ATTEND(KEYS), "float16", 80, 128, 128, 80, 1, true},
    {ATTEND(KEYS), "float16", 80, 80, 64, 75, 1, true},
    {ATTEND(KEYS), "bfloat16", 80, 128, 32, 90, 1, true},
    {ATTEND(KEYS), "float16", 4, 512, 128, 90, 2, true},
    {ATTEND(KEYS), "float32", 1, 256, 64, 80, 2},
    {ATTEND("R.reshape(y, (64, 128))"), "float16", 80, 128, 64, 80, 1, true},
    {ATTEND("R.reshape(y, (32, 96))"), "float32", 72, 96, 32, 80, 1, .conflicts = 128 * 96 / 32},
    {"R.cumsum(y, axis=1)", "float32", 1, 16, 256, 80, 1},
    {"R.cumsum(y, axis=1, exclusive=True)", "int32", 1, 8, 16, 80, 1},
    {"R.cumsum(y, axis=0)", "float32", 1, 256, 64, 80, 2},
    {"R.argmax(y, axis=1)", "float32", 1, 16, 1024, 80, 1},
    {"R.argmin(y, axis=0)", "float16", 1, 256, 64, 80, 1},
};

static runner start_example(const struct example *e, const char *target) {
    char script[600], rows[16];
    snprintf(rows, sizeof rows, "%d", e->rows);
    snprintf(script, sizeof script,
             "@R.function\ndef main(x: R.Tensor((%s, %d), '%s'), y: R.Tensor((%d, %d), '%s')):\n"
             "    return R.astype(%s, 'float32')\n",
             e->rows > 64 ? "'n'" : rows, e->width, e->dtype, e->length, e->width, e->dtype,
             e->formula);
    rxj_config *config = config_with("relaxjit.tf32", e->allows_tf32 ? "true" : "false");
    EXPECT_OK(rxj_config_set(config, "relaxjit.target", target));
    if (e->rows > 64)
        EXPECT_OK(rxj_config_set(config, "relaxjit.bound.n", "16384"));
    return start(parse_module(script), config);
}

/* Floats are sixteenths from -1/2 to 1/2, whose products sum exactly. */
static void *numbers_for(DLDataType dtype, size_t count) {
    char *bytes = calloc(count, dtype.bits / 8);
    uint64_t seed = count;
    for (size_t i = 0; i < count; i++) {
        int64_t whole = random_below(&seed, 17) - 8;
        write_number(dtype, bytes, i,
                     rxj_is_float(dtype) ? (number){.real = (double)whole / 16}
                                         : (number){.integer = whole});
    }
    return bytes;
}

static void expect_counts(const struct example *e) {
    standin_counters n = standin_get_counters(NULL);
    standin_traffic loads = n.global_loads;
    ck_assert_int_eq(n.launches, e->launches);
    ck_assert_int_eq(n.matrix_products > 0, e->has_tensor_cores);
    ck_assert_int_eq(n.local_requests, 0);
    ck_assert_int_eq(n.shared_loads.conflicts + n.shared_stores.conflicts, e->conflicts);
    ck_assert_int_ge(10 * loads.used_bytes, 9 * loads.sectors * STANDIN_SECTOR_BYTES);
}

START_TEST(it_is_right_and_wastes_no_traffic) {
    const struct example *e = &examples[_i];
    if (standin_is_present()) {
        standin_machine machine = standin_get_machine();
        machine.compute_capability = e->capability;
        standin_set_machine(machine);
    }
    DLDataType dtype = F32;
    rxj_dtype_parse(e->dtype, &dtype);
    void *y = numbers_for(dtype, (size_t)e->length * (size_t)e->width);
    runner both[] = {start_example(e, "cuda"), start_example(e, "cpu")};
    const DLTensor *results[2];
    clear_counts();
    for (size_t i = 0; i < 2; i++)
        results[i] =
            &call(&both[i], "main",
                  ARGS(TENSOR(dtype, y, e->rows, e->width), TENSOR(dtype, y, e->length, e->width)))
                 ->tensor;
    const float *found = results[0]->data, *expected = results[1]->data;
    float slack = dtype.code == kDLBfloat ? 4e-3F : e->has_tensor_cores ? 5e-4F : 2e-6F;
    for (size_t i = 0; i < element_count(results[1]); i++)
        if (!(fabsf(found[i] - expected[i]) <= slack))
            ck_abort_msg("element %zu is %g, not %g", i, found[i], expected[i]);
    if (standin_is_present())
        expect_counts(e);
    free(y);
    stop(&both[1]);
    stop_on_gpu(&both[0]);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, it_is_right_and_wastes_no_traffic, 0, RXJ_COUNT(examples));
}

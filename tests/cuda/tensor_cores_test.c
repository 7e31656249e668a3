/* Kernels that use tensor cores square a matrix of small whole numbers, which is exact in every
 * dtype and order. */
#include "tests/support/run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 32, COUNT = SIDE * SIDE };

typedef struct variant {
    const char *file, *kernel, *dtype, *arch, *sum, *rows, *columns;
} variant;

static const variant variants[] = {
    {"mma", "pipelined", "float16", "sm_80"},
    {"mma", "pipelined", "bfloat16", "sm_90"},
    {"mma", "shallow", "float16", "sm_75"},
    {"mma", "shallow", "bfloat16", "sm_80"},
    {"mma", "rounded", "float32", "sm_80"},
    {"wmma", "matched", "float16", "sm_75", "float16", "16", "16"},
    {"wmma", "matched", "float16", "sm_75", "float32", "32", "8"},
    {"wmma", "matched", "float16", "sm_90", "float32", "8", "32"},
    {"wmma", "matched", "bfloat16", "sm_80", "float32", "32", "8"},
    {"wmma", "matched", "int8", "sm_75", "int32", "16", "16"},
    {"wmma", "matched", "int8", "sm_80", "int32", "8", "32"},
    {"wmma", "matched", "uint8", "sm_75", "int32", "32", "8"},
    {"wmma", "numbered", "float16", "sm_75", "float32", "16", "16"},
    {"wmma", "numbered", "bfloat16", "sm_80", "float32", "8", "32"},
};

/* Copies the placeholder's value if `text` starts with one, or else one byte. Returns the rest. */
static const char *fill_in(const char *text, const variant *v, FILE *to) {
    const char *const words[][2] = {{"KERNEL", v->kernel},
                                    {"DTYPE", v->dtype},
                                    {"SUM", v->sum},
                                    {"ROWS", v->rows},
                                    {"COLUMNS", v->columns}};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strncmp(text, words[i][0], strlen(words[i][0])) == 0) {
            fputs(words[i][1], to);
            return text + strlen(words[i][0]);
        }
    }
    fputc(*text, to);
    return text + 1;
}

static rxj_module *module_of(const variant *v) {
    char path[100], line[500], *text = NULL;
    size_t size = 0;
    snprintf(path, sizeof path, "tests/cuda/data/kernels/%s.py", v->file);
    FILE *source = fopen(path, "r"), *whole = open_memstream(&text, &size);
    ck_assert(source && whole);
    while (fgets(line, sizeof line, source))
        for (const char *rest = line; *rest;)
            rest = fill_in(rest, v, whole);
    fclose(source);
    fclose(whole);
    rxj_module *module = parse_module(text);
    free(text);
    return module;
}

static rxj_config *config_for(const char *arch) {
    rxj_config *config = config_with("relaxjit.target", "cuda");
    EXPECT_OK(rxj_config_set(config, "relaxjit.arch", arch));
    return config;
}

static rxj_status emit(const variant *v, const char *format, rxj_text *text) {
    rxj_module *module = module_of(v);
    rxj_config *config = config_for(v->arch);
    rxj_status status = rxj_module_emit(module, format, config, text);
    rxj_config_release(config);
    rxj_module_release(module);
    return status;
}

static void make_square(float x[COUNT], float square[COUNT], int least) {
    uint64_t seed = 1;
    for (int i = 0; i < COUNT; i++)
        x[i] = (float)(random_below(&seed, 9) + least);
    for (int i = 0; i < COUNT; i++) {
        square[i] = 0;
        for (int k = 0; k < SIDE; k++)
            square[i] += x[i / SIDE * SIDE + k] * x[k * SIDE + i % SIDE];
    }
}

static void expect_square(int index, rxj_module *module) {
    float x[COUNT], square[COUNT];
    make_square(x, square, *variants[index].dtype == 'u' ? 124 : -4);
    runner r = start(module, config_for(variants[index].arch));
    expect_floats(call(&r, "main", ARGS(TENSOR(F32, x, SIDE, SIDE))), square, COUNT, index);
    stop(&r);
}

START_TEST(a_kernel_squares_a_matrix) {
    expect_square(_i, module_of(&variants[_i]));
}
END_TEST

START_TEST(so_does_its_lowered_form) {
    rxj_text text = {0};
    EXPECT_OK(emit(&variants[_i], "tir", &text));
    expect_square(_i, parse_module(text.data));
    rxj_text_release(&text);
}
END_TEST

START_TEST(fragments_stay_in_registers) {
    rxj_text text = {0};
    EXPECT_OK(emit(&variants[_i], "ptx", &text));
    ck_assert_ptr_nonnull(strstr(text.data, "mma.sync"));
    ck_assert_ptr_null(strstr(text.data, ".local"));
    rxj_text_release(&text);
}
END_TEST

static const variant too_new[] = {
    {"mma", "pipelined", "float16", "sm_75"},
    {"mma", "shallow", "bfloat16", "sm_75"},
    {"mma", "rounded", "float32", "sm_75"},
    {"wmma", "matched", "bfloat16", "sm_75", "float32", "16", "16"},
};

START_TEST(what_an_architecture_lacks_is_refused) {
    EXPECT_ERROR(emit(&too_new[_i], "ptx", &(rxj_text){0}), "needs sm_80 or later, not sm_75");
}
END_TEST

START_TEST(a_copy_may_be_from_a_tensor_that_is_not_aligned) {
    float x[COUNT], square[COUNT];
    uint16_t halves[COUNT + 1] = {0};
    make_square(x, square, -4);
    for (int i = 0; i < COUNT; i++) /* a bfloat16 is a float's upper half */
        memcpy(&halves[i + 1], (char *)&x[i] + sizeof *halves, sizeof *halves);
    runner r = start(module_of(&variants[1]), config_for("sm_80"));
    rxj_value on_device = {0}, made = {0};
    EXPECT_OK(rxj_copy_in(r.instance, &TENSOR(((DLDataType){kDLBfloat, 16, 1}), halves, COUNT + 1),
                          &on_device));
    rxj_value shifted = {.kind = RXJ_TENSOR, .tensor = on_device.tensor};
    shifted.tensor.data = (uint16_t *)shifted.tensor.data + 1;
    shifted.tensor.ndim = 2;
    shifted.tensor.shape = (int64_t[]){SIDE, SIDE};
    shifted.tensor.strides = NULL;
    EXPECT_OK(rxj_call(r.instance, function_named(&r, "direct"), ARGS(shifted), &made));
    EXPECT_OK(rxj_copy_out(r.instance, &made, &r.result));
    expect_floats(&r.result, square, COUNT, __LINE__);
    rxj_value_release(&made);
    rxj_value_release(&on_device);
    stop(&r);
}
END_TEST

/* The stand-in would end a misaligned wmma with a sticky error. */
START_TEST(a_tile_that_is_aligned_to_only_16_bytes_is_a_fault) {
    static uint16_t zeros[COUNT + 16];
    variant numbered = {"wmma", "numbered", "float16", "sm_75", "float32", "16", "16"};
    runner r = start(module_of(&numbered), config_for("sm_75"));
    rxj_value on_device = {0};
    EXPECT_OK(rxj_copy_in(r.instance, &TENSOR(((DLDataType){kDLFloat, 16, 1}), zeros, COUNT + 16),
                          &on_device));
    rxj_value shifted = TENSOR(on_device.tensor.dtype, on_device.tensor.data, SIDE, SIDE);
    shifted.tensor.device = on_device.tensor.device;
    shifted.tensor.byte_offset = 16;
    EXPECT_ERROR(rxj_call(r.instance, function_named(&r, "direct"), ARGS(shifted), &r.result),
                 "a tile of x is not aligned to 32 bytes");
    shifted.tensor.byte_offset = 32;
    EXPECT_OK(rxj_call(r.instance, function_named(&r, "direct"), ARGS(shifted), &r.result));
    rxj_value_release(&on_device);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    int count = sizeof variants / sizeof *variants;
    tcase_add_loop_test(tests, a_kernel_squares_a_matrix, 0, count);
    tcase_add_loop_test(tests, so_does_its_lowered_form, 0, count);
    tcase_add_loop_test(tests, fragments_stay_in_registers, 0, count);
    tcase_add_loop_test(tests, what_an_architecture_lacks_is_refused, 0,
                        sizeof too_new / sizeof *too_new);
    tcase_add_test(tests, a_copy_may_be_from_a_tensor_that_is_not_aligned);
    tcase_add_test(tests, a_tile_that_is_aligned_to_only_16_bytes_is_a_fault);
}

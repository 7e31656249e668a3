/* Each extension is used where the CPU has it and nowhere else, and gives exact results. */
#include "ir/containers.h"
#include "tests/support/numbers.h"
#include "tests/support/run.h"

#include <regex.h>
#include <stdlib.h>

enum { ROWS = 13, DEPTH = 64, COLUMNS = 37 };

#define PRODUCT(dtype, out_dtype)                                                                  \
    "@R.function\ndef main(x: R.Tensor((13, 64), '" dtype "'), w: R.Tensor((64, 37), '" dtype      \
    "')):\n R.func_attr({'num_input': 1})\n return R.matmul(x, w, out_dtype='" out_dtype "')\n"

/* An operator's sums are float32, so only a kernel that is written in float16 computes in it. */
static const char half_product[] =
    "@I.ir_module\nclass Module:\n @T.prim_func(private=True, s_tir=True)\n"
    " def scale(x: T.Buffer((13, 64), 'float16'), y: T.Buffer((13, 64), 'float16')):\n"
    "  for i, k in T.grid(13, 64):\n   y[i, k] = x[i, k] * x[i, k] * x[i, k]\n"
    " @R.function\n"
    " def main(x: R.Tensor((13, 64), 'float16'), w: R.Tensor((64, 37), 'float16')):\n"
    "  R.func_attr({'num_input': 1})\n"
    "  cubes = R.call_tir(Module.scale, (x,), R.Tensor((13, 64), 'float16'))\n"
    "  return R.matmul(cubes, w)\n";

static const struct extension {
    const char *instruction /* a pattern */, *script;
    const char *cpu, *emulated; /* one that has it, by our name and by qemu's */
    const char *older, *older_emulated,
        *refusal; /* qemu's a64fx has float16, and no dot products */
    DLDataType dtype;
    int64_t peak; /* of the elements, so that every sum is exact */
} extensions[] = {
    {"\tsdot\tv",
     PRODUCT("int8", "int32"),
     "neoverse-n1",
     "neoverse-n1",
     "cortex-a72",
     "a64fx",
     "a CPU with dotprod",
     {kDLInt, 8, 1},
     127},
    {"\tfmul\tv[0-9]*[.][48]h",
     half_product,
     "cortex-a76",
     "cortex-a76",
     "cortex-a53",
     "cortex-a53",
     "a CPU with fullfp16",
     {kDLFloat, 16, 1},
     1},
    {"\tbfdot\tv",
     PRODUCT("bfloat16", "float32"),
     "neoverse-v1",
     "max",
     "neoverse-n1",
     "neoverse-n1",
     "a CPU with bf16",
     {kDLBfloat, 16, 1},
     100},
};

static bool has_instruction(const struct extension *e, const char *cpu) {
    rxj_module *module = parse_module(e->script);
    rxj_config *config = config_with("relaxjit.triple", "aarch64-linux-gnu");
    rxj_text code = {0};
    regex_t pattern;
    EXPECT_OK(rxj_config_set(config, "relaxjit.cpu", cpu));
    EXPECT_OK(rxj_module_emit(module, "asm", config, &code));
    ck_assert_int_eq(regcomp(&pattern, e->instruction, REG_NOSUB), 0);
    bool found = regexec(&pattern, code.data, 0, NULL, 0) == 0;
    regfree(&pattern);
    rxj_text_release(&code);
    rxj_config_release(config);
    rxj_module_release(module);
    return found;
}

START_TEST(only_a_cpu_that_has_it_gets_the_instruction) {
    ck_assert(has_instruction(&extensions[_i], extensions[_i].cpu));
    ck_assert(!has_instruction(&extensions[_i], extensions[_i].older));
}
END_TEST

static void choose_cpus(const char *built_for, const char *run_on) {
    setenv("RELAXJIT_ARM_CPU", built_for, true);
    setenv("QEMU_CPU", run_on, true);
}

static double value_at(DLDataType dtype, const void *data, int index) {
    number x = read_number(dtype, data, index);
    return rxj_is_float(dtype) ? x.real : (double)x.integer;
}

static void draw(const struct extension *e, void *data, int count, uint64_t *seed) {
    for (int i = 0; i < count; i++) {
        int64_t x = random_below(seed, 2 * e->peak + 1) - e->peak;
        write_number(e->dtype, data, i,
                     rxj_is_float(e->dtype) ? (number){.real = (double)x} : (number){.integer = x});
    }
}

/* Every other turn is that of the older CPU. */
START_TEST(results_are_exact_with_it_and_without) {
    const struct extension *e = &extensions[_i / 2];
    uint16_t x[ROWS * DEPTH], w[DEPTH * COLUMNS];
    uint64_t seed = 1;
    draw(e, x, ROWS * DEPTH, &seed);
    draw(e, w, DEPTH * COLUMNS, &seed);
    choose_cpus(_i % 2 ? e->older : e->cpu, _i % 2 ? e->older_emulated : e->emulated);
    runner r = start(parse_module(e->script), NULL);
    const DLTensor *y =
        &call(&r, "main",
              ARGS(TENSOR(e->dtype, x, ROWS, DEPTH), TENSOR(e->dtype, w, DEPTH, COLUMNS)))
             ->tensor;
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        double sum = 0;
        for (int k = 0; k < DEPTH; k++)
            sum += value_at(e->dtype, x, i / COLUMNS * DEPTH + k) *
                   value_at(e->dtype, w, k * COLUMNS + i % COLUMNS);
        ck_assert_double_eq(value_at(y->dtype, y->data, i), sum);
    }
    stop(&r);
}
END_TEST

START_TEST(an_older_cpu_refuses_the_library) {
    const struct extension *e = &extensions[_i];
    choose_cpus(e->cpu, e->older_emulated);
    EXPECT_ERROR(try_compile(parse_module(e->script)), e->refusal);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, only_a_cpu_that_has_it_gets_the_instruction, 0,
                        RXJ_COUNT(extensions));
    tcase_add_loop_test(tests, results_are_exact_with_it_and_without, 0, 2 * RXJ_COUNT(extensions));
    tcase_add_loop_test(tests, an_older_cpu_refuses_the_library, 0, RXJ_COUNT(extensions));
}

/* Which plans the targets make, and what they decline, as `explain` shows it. */
#include "schedule/kernel_maker.h"
#include "tests/support/explain.h"

#include <stdio.h>

#define X(shape) "x: R.Tensor((" shape "), 'float32')"
#define XW(x, w, dtype) "x: R.Tensor((" x "), '" dtype "'), w: R.Tensor((" w "), '" dtype "')"
#define WEIGHTS "R.func_attr({'num_input': 1})\n    "
#define MATMUL WEIGHTS "return R.matmul(x, w)"

#define QK(queries, keys, dtype) XW("8, " queries ", 64", "8, " keys ", 64", dtype)
#define ATTENTION "return R.matmul(R.nn.softmax(R.matmul(x, R.permute_dims(w, [0, 2, 1]))), w)"

typedef struct example {
    const char *params, *body;
    const char *says;  /* pieces between bars, which must come in this order */
    const char *lacks; /* or NULL */
    const char *key, *value;
} example;

static const example on_cpu[] = {
    {XW("'n', 256", "256, 256", "float32"), MATMUL,
     "if n <= 1:|tile: 1 x |else:|tile: |; rows i0 < n"},
    {XW("64, 256", "256, 256", "float32"), MATMUL, "; rows i0 < 64", "else:"},
    {XW("'n', 256", "256, 256", "float32"), MATMUL, "tile: 1 x ", "else:", "relaxjit.bound.n", "1"},
    {XW("'n', 256", "256, 256", "float32"), MATMUL, "else:|; rows i0 < n", NULL, "relaxjit.bound.n",
     "4096"},
    {QK("'n'", "'m'", "float32"), ATTENTION,
     "if n <= |lanes along the head|else:|lanes along the queries"},
    {X("4000000,"), "return R.sum(x)",
     "threads: tasks part < |reduce one part:|combine the parts:"},
    {X("1000000,"), "return R.argmax(x)", "reduce one part:|combine the parts:"},
    {X("100,"), "return R.sum(x)", "threads: one", "part"},
    {X("64, 4096"), "return R.argmax(x, axis=1)", "= argmaximum of |threads: tasks i0 < 64|dot: "},
    {X("512, 512"), "return R.cumsum(x, axis=0)", "= running sum of |vector: "},
    {X("512, 512"), "return R.cumsum(x, axis=1)", "= running sum of |threads: tasks "},
};

static const example on_gpu[] = {
    {X("64, 256"), "return R.exp(x)",
     "launch: 16 blocks of 256 threads|threads: one for each vector|vector: 4 lanes"},
    {X("3, 5"), "return R.exp(x)", "launch: 1 block of 15 threads|one for each element"},
    {X("64, 96"), "return R.permute_dims(x)",
     "launch: 6 blocks of 256 threads|transpose: squares of 32"},
    {X("4, 96"), "return R.permute_dims(x)",
     "one for each element|a side of the matrix is shorter"},

    {X("4096, 512"), "return R.sum(x, axis=[1])",
     "teams: 32 adjacent threads for each row|vector: 4"},
    {X("64, 4096"), "return R.sum(x, axis=[0])", "interleaved threads for each row|vector: 4"},
    {X("4000000,"), "return R.sum(x)",
     "reduce each part:|parts|combine the parts:|launch: 1 block"},
    {X("64, 1000"), "return R.nn.softmax(x)", "teams: ", "each part"},
    {X("64, 4096"), "return R.argmax(x, axis=1)", "= argmaximum of |teams: 512 adjacent threads"},
    {X("64, 4096"), "return R.variance(x, axis=[1])", "teams: ", "in order"},
    {X("'n', 262144"), "return R.argmax(x, axis=1)",
     "if n == 1:|reduce each part:|else:|for each row", NULL, "relaxjit.bound.n", "4096"},
    {X("1, 8, 32, 32"), "return R.nn.max_pool2d(x, pool_size=[3, 3])",
     "one for each result, in order|windows overlap"},

    {X("512, 512"), "return R.cumsum(x, axis=1)", "scan: 32 adjacent threads for each row"},
    {X("32, 4096"), "return R.cumsum(x, axis=0)", "threads: one for each row, in order"},
    {X("4096, 32"), "return R.cumsum(x, axis=0)", "reduce each part:|scan: 1 interleaved thread"},
    {X("512, 512"), "return R.cumsum(x, axis=1, exclusive=True)", "scan: 32 adjacent threads"},
    {X("32768,"), "return R.cumsum(x)",
     "reduce each part:|scan: 32 adjacent threads for each of a row's 128 parts"},

    {XW("4096, 4096", "4096, 4096", "float32"), MATMUL,
     "tile: 128 x 128, 16 deep; 3 slots|multiply-adds on float32, 8 x 8|4 at a time along the "
     "depth, by cp.async|"
     "4 at a time across the depth|store: 4|tensor cores: |relaxjit.tf32"},
    {XW("64, 64", "64, 64", "float32"), MATMUL, "multiply: T.mma_m16n8k8 on float32",
     "tensor cores:", "relaxjit.tf32", "true"},
    {XW("64, 64", "64, 64", "float16"), MATMUL, "multiply: T.mma_m16n8k16 on float16"},
    {XW("64, 64", "64, 64", "float16"), MATMUL,
     "2 slots|T.mma_m16n8k8 on float16|cp.async needs sm_80", NULL, "relaxjit.arch", "sm_75"},
    {XW("64, 64", "64, 64", "bfloat16"), MATMUL, "multiply-adds|bfloat16 needs sm_80", NULL,
     "relaxjit.arch", "sm_75"},
    {XW("16, 4096", "4096, 32", "float32"), MATMUL, "sum each part:|split: |combine the parts:"},
    {XW("16, 'n'", "'n', 32", "float32"), MATMUL, "a size is symbolic",
     "split: ", "relaxjit.bound.n", "4096"},
    {XW("'n', 256", "256, 256", "float32"), MATMUL, "if n == 1:|teams: |else:|rows: i0 < n"},
    {XW("'n', 256", "256, 256", "float32"), MATMUL, "teams: |fewer than 8 rows",
     "tile: ", "relaxjit.bound.n", "1"},
    {XW("4, 256", "256, 256", "float32"), MATMUL, "reuse: a team takes all of i0 < 4"},

    {QK("2048", "2048", "float32"), ATTENTION,
     "attention: 64 queries against 32 keys|multiply-adds", "split: "},
    {QK("2048", "2048", "float16"), ATTENTION,
     "queries times keys: T.mma_m16n8k16|exponentials times values: T.mma_m16n8k16"},
    {QK("1", "4096", "float32"), ATTENTION,
     "attention: 4 queries|split: 54 parts of the keys|combine the parts:"},
    {QK("'n'", "'m'", "float16"), ATTENTION, "if n == 1:|parts of the keys|else:|attention: "},
    {QK("'n'", "'n'", "float16"), ATTENTION, "attention: ", "else:"},
};

static rxj_module *module_of(const char *params, const char *body) {
    char script[1000];
    snprintf(script, sizeof script, "@R.function\ndef main(%s):\n    %s\n", params, body);
    return parse_module(script);
}

static rxj_config *config_for(const char *target, const char *key, const char *value) {
    rxj_config *config = config_with("relaxjit.target", target);
    if (rxj_is(target, "cuda"))
        EXPECT_OK(rxj_config_set(config, "relaxjit.arch", "sm_80"));
    if (key)
        EXPECT_OK(rxj_config_set(config, key, value));
    return config;
}

static void check(const example *e, const char *target) {
    rxj_module *module = module_of(e->params, e->body);
    rxj_config *config = config_for(target, e->key, e->value);
    rxj_text text = {0};
    EXPECT_OK(rxj_module_explain(module, "text", config, &text));
    const char *rest = text.data;
    for (const char *piece = e->says; *piece; piece += *piece == '|') {
        size_t size = strcspn(piece, "|");
        rest = memmem(rest, strlen(rest), piece, size);
        ck_assert_msg(rest, "no \"%.*s\" in its place in:\n%.2000s", (int)size, piece, text.data);
        piece += size;
    }
    ck_assert_msg(!e->lacks || !strstr(text.data, e->lacks), "\"%s\" in:\n%.2000s", e->lacks,
                  text.data);
    rxj_text_release(&text);
    rxj_config_release(config);
    rxj_module_release(module);
}

START_TEST(a_cpu_plans_so) {
    check(&on_cpu[_i], "cpu");
}
END_TEST

START_TEST(a_gpu_plans_so) {
    check(&on_gpu[_i], "cuda");
}
END_TEST

/* ---- Equal layers are scheduled once, since they have one key ---- */

/* out[i] = x[i] * factor, where i < n <= bound. All its names start with `name`. */
static const char *key_of(rxj_context *c, const char *name, int64_t bound, int64_t factor) {
    struct rxj_var *n = rxj_new_var(c, rxj_format(c, "%s_n", name), RXJ_INT64);
    n->bound = bound;
    rxj_exprs shape = rxj_copy_exprs(c, RXJ_EXPRS(rxj_use(c, n)));
    rxj_stage stage = rxj_new_stage(c, name, rxj_new_buffer(c, name, RXJ_FLOAT32, shape));
    rxj_buffer *x = rxj_new_buffer(c, rxj_format(c, "%s_x", name), RXJ_FLOAT32, shape);
    stage.value =
        rxj_mul(c, rxj_load(c, x, rxj_uses(c, stage.axes)), rxj_number(c, RXJ_FLOAT32, factor));
    return rxj_schedule_key(c, &(rxj_machine){0}, &stage, NULL);
}

START_TEST(a_key_has_all_of_a_stage_but_its_names) {
    rxj_context c = {0};
    const char *key = key_of(&c, "first", 64, 2);
    ck_assert_str_eq(key, key_of(&c, "second", 64, 2));
    ck_assert_str_ne(key, key_of(&c, "first", 4096, 2));
    ck_assert_str_ne(key, key_of(&c, "first", 64, 3));
    rxj_context_clear(&c);
}
END_TEST

START_TEST(equal_layers_share_a_kernel) {
    rxj_module *module = module_of(
        X("64, 64"),
        "a = R.cumsum(x, axis=1)\n    b = R.cumsum(a, axis=1)\n    return R.cumsum(b, axis=1)");
    json_t *kernels = explained(module, config_for(_i ? "cuda" : "cpu", NULL, NULL));
    ck_assert_uint_eq(json_array_size(kernels), 1);
    ck_assert_int_eq(json_integer_value(json_object_get(json_array_get(kernels, 0), "calls")), 3);
    json_decref(kernels);
    rxj_module_release(module);
}
END_TEST

/* ---- Exclusive scans ---- */

START_TEST(a_total_that_was_named_before_the_update_is_the_earlier_one) {
    rxj_module *module =
        vector_module("float32", "float32",
                      "for once in range(1):\n"
                      "            total = T.alloc_buffer((1,), 'float32', scope='local')\n"
                      "            total[0] = 10\n"
                      "            for i in range(n):\n"
                      "                earlier = total[0]\n"
                      "                total[0] = total[0] + a[i]\n"
                      "                out[i] = earlier");
    runner r = start(module, NULL);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2, 3), VECTOR(0, 0, 0))), 10, 11, 13);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_total_that_was_named_before_the_update_is_the_earlier_one);
    tcase_add_loop_test(tests, a_cpu_plans_so, 0, RXJ_COUNT(on_cpu));
    tcase_add_loop_test(tests, a_gpu_plans_so, 0, RXJ_COUNT(on_gpu));
    tcase_add_test(tests, a_key_has_all_of_a_stage_but_its_names);
    tcase_add_loop_test(tests, equal_layers_share_a_kernel, 0, 2);
}

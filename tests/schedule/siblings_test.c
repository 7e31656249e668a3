/* Products that share their input become one. Every sum here is exact. */
#include "ir/containers.h"
#include "tests/support/explain.h"

enum { DEPTH = 32, WIDE = 43, NARROW = 13, MOST_ROWS = 21 };

static float x[MOST_ROWS][DEPTH], u[WIDE][DEPTH], v[NARROW][DEPTH], p[WIDE], q[NARROW];

/* Each body defines `a` of `u`, and `b` of `v`. */
static const struct example {
    const char *body;
    bool merges, has_bias[2];
    float factor; /* of `a` */
} examples[] = {
    {"a = R.linear(x, u); b = R.linear(x, v)", true, {false, false}, 1},
    {"a = R.linear(x, u, p); b = R.linear(x, v, q)", true, {true, true}, 1},
    {"a = R.linear(x, u, p); b = R.linear(x, v)", true, {true, false}, 1},
    {"s = R.linear(x, u); a = R.add(s, s); b = R.linear(x, v, q)", true, {false, true}, 2},
    {"s = R.linear(x, u); a = R.match_cast(s, R.Tensor(('m', 43), 'float32')); b = R.linear(x, v)",
     true,
     {false, false},
     1},
    /* The second weight does not exist yet where the first product is needed. */
    {"s = R.linear(x, u); a = R.match_cast(s, R.Tensor(('m', 43), 'float32'));"
     " w = R.nn.softmax(R.expand_dims(v, 2)); b = R.linear(x, R.multiply(R.squeeze(w, 2), v))",
     false,
     {false, false},
     1},
    {"a = R.linear(R.add(x, x), u); b = R.linear(x, v)", false, {false, false}, 2},
};

static rxj_module *module_of(const char *body, const char *rows) {
    rxj_context c = {0};
    rxj_module *module = parse_module(rxj_format(
        &c,
        "@I.ir_module\nclass Module:\n  @R.function\n"
        "  def main(x: R.Tensor((%s, 32), 'float32'), u: R.Tensor((43, 32), 'float32'),\n"
        "           v: R.Tensor((13, 32), 'float32'), p: R.Tensor((43,), 'float32'),\n"
        "           q: R.Tensor((13,), 'float32')):\n"
        "    R.func_attr({'num_input': 1})\n"
        "    %s\n"
        "    return (a, b)\n",
        rows, body));
    rxj_context_clear(&c);
    return module;
}

static void fill(float *data, size_t bytes, uint64_t *seed) {
    for (size_t i = 0; i < bytes / sizeof *data; i++)
        data[i] = (float)random_below(seed, 9) - 4;
}

static void expect_product(const rxj_value *found, int rows, int columns, float (*w)[DEPTH],
                           const float *bias, float factor) {
    float expected[MOST_ROWS * WIDE];
    for (int at = 0; at < rows * columns; at++) {
        expected[at] = bias ? bias[at % columns] : 0;
        for (int k = 0; k < DEPTH; k++)
            expected[at] += factor * x[at / columns][k] * w[at % columns][k];
    }
    expect_floats(found, expected, (size_t)rows * (size_t)columns, __LINE__);
}

START_TEST(each_sibling_gets_its_own_columns) {
    const struct example *e = &examples[_i];
    uint64_t seed = 1;
    fill((float *)x, sizeof x, &seed);
    fill((float *)u, sizeof u, &seed);
    fill((float *)v, sizeof v, &seed);
    fill(p, sizeof p, &seed);
    fill(q, sizeof q, &seed);
    rxj_module *module = module_of(e->body, "'n'");
    ck_assert(schedule_has(module, "_joined") == e->merges);
    runner r = start(module, NULL);
    EXPECT_OK(rxj_bind(r.instance, function_named(&r, "main"),
                       ARGS(TENSOR(F32, u, WIDE, DEPTH), TENSOR(F32, v, NARROW, DEPTH),
                            TENSOR(F32, p, WIDE), TENSOR(F32, q, NARROW))));
    for (int rows = 1; rows <= MOST_ROWS; rows += 5) {
        const rxj_value *y = call(&r, "main", ARGS(TENSOR(F32, x, rows, DEPTH)))->tuple.fields;
        expect_product(&y[0], rows, WIDE, u, e->has_bias[0] ? p : NULL, e->factor);
        expect_product(&y[1], rows, NARROW, v, e->has_bias[1] ? q : NULL, 1);
    }
    stop(&r);
}
END_TEST

START_TEST(many_rows_keep_their_products_apart) {
    rxj_module *module = module_of(examples[0].body, "128");
    ck_assert(!schedule_has(module, "_joined"));
    rxj_module_release(module);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, each_sibling_gets_its_own_columns, 0, RXJ_COUNT(examples));
    tcase_add_test(tests, many_rows_keep_their_products_apart);
}

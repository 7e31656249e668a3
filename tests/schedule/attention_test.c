/* Attention, however it is written, is one kernel that gives what its operators give one by one. */
#include "ir/containers.h"
#include "tests/planner/report.h"
#include "tests/support/explain.h"

#include <math.h>
#include <stdio.h>

static const char causal[] = "R.less_equal(column, row)",
                  window[] = "R.logical_and(R.less_equal(column, row), R.greater(R.add(column, "
                             "R.const(20, \"int64\")), row))";

/* Formulas of `s`, the product, and of `p`, the softmax of what they give. `SEES` is the mask. */
static const char scaled[] = "R.multiply(s, C(0.25))",
                  masked[] = "R.where(SEES, R.multiply(s, C(0.25)), C(float(\"-inf\")))",
                  dimmed[] = "R.where(SEES, R.divide(s, C(4.0)), C(-10000.0))",
                  added[] = "R.add(s, R.where(SEES, C(0.0), C(-60000.0)))",
                  biased[] = "R.add(R.multiply(s, C(0.25)), bias)",
                  capped[] = "R.where(SEES, R.multiply(R.tanh(R.divide(s, C(9.0))), C(9.0)), "
                             "C(float(\"-inf\")))",
                  no_nans[] = "R.where(R.isnan(p), C(0.0), p)",
                  no_empty_rows[] = "R.where(R.min(R.equal(t, C(float(\"-inf\"))), axis=[3], "
                                    "keepdims=True), C(0.0), p)";

typedef struct layer {
    int64_t heads, group, queries, keys, depth, width; /* a negative length is symbolic */
    const char *score, *sees, *weights, *dtype;
    int64_t joined; /* keys that are joined to a cache */
} layer;

static const layer layers[] = {
    {2, 1, 50, 150, 16, 16, scaled},
    {1, 3, 70, 70, 24, 10, masked, causal},
    {2, 2, 45, 300, 7, 33, masked, window, no_nans},
    {2, 1, -1, -1, 16, 16, dimmed, causal},
    {1, 2, -1, -1, 8, 8, added, window},
    {2, 1, 33, 140, 16, 8, biased, .weights = no_empty_rows},
    {1, 1, 40, 40, 32, 32, capped, causal, .dtype = "float64"},
    {2, 2, 30, 30, 16, 16, masked, causal, .dtype = "float16"},
    {2, 3, 1, 1100, 40, 40, biased},
    {2, 2, 1, -1, 16, 16, scaled, .joined = 1},
    {1, 16, 1, 1030, 8, 8, scaled, .dtype = "bfloat16"},
    {1, 1, 3, 90, 5, 1, biased, .weights = no_nans},
    {1, 1, 20, 70, 512, 512, scaled},
};

static const char *replaced(rxj_context *c, const char *text, const char *from, const char *to) {
    rxj_string out = {0};
    for (const char *at; (at = strstr(text, from)); text = at + strlen(from))
        rxj_appendf(c, &out, "%.*s%s", (int)(at - text), text, to);
    rxj_append(c, &out, text);
    return out.at;
}

/* C(x) is a constant of the layer's dtype. */
static const char *with_constants(rxj_context *c, const char *formula, const char *dtype) {
    rxj_string out = {0};
    for (const char *at; (at = strstr(formula, " C("));) {
        size_t size = strcspn(at, ")") + (at[3] == 'f');
        rxj_appendf(c, &out, "%.*s R.const(%.*s, \"%s\")", (int)(at - formula), formula,
                    (int)size - 3, at + 3, dtype);
        formula = at + size + 1;
    }
    rxj_append(c, &out, formula);
    return out.at;
}

static const char *length_text(rxj_context *c, int64_t length, const char *symbol) {
    return length < 0 ? symbol : rxj_format(c, "%ld", length);
}

static const char *script_of(rxj_context *c, const layer *l) {
    const char *dtype = l->dtype ? l->dtype : "float32", *n = length_text(c, l->queries, "\"n\""),
               *m = length_text(c, l->keys, "\"m\"");
    rxj_string s = {0};
    rxj_appendf(
        c, &s,
        "@R.function\ndef main(q: R.Tensor((1, %ld, %s, %ld), \"float32\"), "
        "k: R.Tensor((1, %ld, %s, %ld), \"float32\"), "
        "v: R.Tensor((1, %ld, %s, %ld), \"float32\"), b: R.Tensor((%s, %s), \"float32\")):\n"
        "    n = T.int64()\n    m = T.int64()\n",
        l->heads * l->group, n, l->depth, l->heads, m, l->depth, l->heads, m, l->width, n, m);
    n = length_text(c, l->queries, "n");
    m = length_text(c, l->keys, "m");
    rxj_appendf(c, &s, "    bias = R.astype(b, \"%s\")\n", dtype);
    for (const char *name = "kv"; *name; name++) {
        const char *all = rxj_format(c, "%c", *name);
        if (l->joined)
            all = rxj_format(c, "R.concat((%c, R.strided_slice(q, [1], [0], [%ld])), axis=2)",
                             *name, l->heads);
        rxj_appendf(c, &s, "    %cs = R.repeat(R.astype(%s, \"%s\"), %ld, axis=1)\n", *name, all,
                    dtype, l->group);
    }
    rxj_appendf(c, &s,
                "    row = R.expand_dims(R.arange(0, %s, 1, \"int64\"), [1])\n"
                "    column = R.arange(0, %s, 1, \"int64\")\n"
                "    s = R.matmul(R.astype(q, \"%s\"), R.permute_dims(ks, [0, 1, 3, 2]))\n"
                "    t = %s\n    p = R.nn.softmax(t)\n    w = %s\n"
                "    return R.astype(R.matmul(w, vs), \"float32\")\n",
                n, m, dtype,
                with_constants(c, replaced(c, l->score, "SEES", l->sees ? l->sees : ""), dtype),
                with_constants(c, l->weights ? l->weights : "p", dtype));
    return s.at;
}

static bool is_fused(const rxj_module *module) {
    return plan_has(module, config_with(NULL, NULL), "attention");
}

/* ---- Calls ---- */

static runner start_unfused_on_cpu(const char *script) {
    return start(parse_module(script), unfused_with("relaxjit.target", "cpu"));
}

typedef enum flaw {
    NO_FLAW,
    MASKED_ROWS,
    PADDED_KEYS,
    NAN_QUERY,
    NAN_KEY,
    INFINITE_VALUE,
    HUGE_KEY,
    FLAWS
} flaw;

static float *noise(rxj_context *c, int64_t count, uint64_t *seed) {
    float *x = rxj_alloc(c, (size_t)count + 1, sizeof *x);
    for (int64_t i = 0; i < count; i++)
        x[i] = (float)(random_below(seed, 33) - 16) / 16;
    return x;
}

/* The last key is the one that a causal mask hides most. */
static void compare_calls(rxj_context *c, const layer *l, runner *both, int64_t n, int64_t m,
                          flaw which) {
    uint64_t seed = (uint64_t)(n * 1000 + m) * FLAWS + which;
    int64_t heads = l->heads * l->group;
    float *q = noise(c, heads * n * l->depth, &seed), *k = noise(c, l->heads * m * l->depth, &seed),
          *v = noise(c, l->heads * m * l->width, &seed), *bias = noise(c, n * m, &seed);
    for (int64_t i = 0; i < n * m; i++)
        if ((which == MASKED_ROWS && i / m % 17 == 0) ||
            (which == PADDED_KEYS && (i % m < m / 3 || i % m > m / 2)))
            bias[i] = -INFINITY;
    int64_t last = rxj_max(m - 1, 0);
    q[0] = which == NAN_QUERY ? NAN : q[0];
    k[last * l->depth] = which == NAN_KEY ? NAN : which == HUGE_KEY ? 0x1p17F : k[last * l->depth];
    v[last * l->width] = which == INFINITE_VALUE ? INFINITY : v[last * l->width];
    const float *y[2];
    for (size_t i = 0; i < 2; i++)
        y[i] = call(&both[i], "main",
                    ARGS(TENSOR(F32, q, 1, heads, n, l->depth),
                         TENSOR(F32, k, 1, l->heads, m, l->depth),
                         TENSOR(F32, v, 1, l->heads, m, l->width), TENSOR(F32, bias, n, m)))
                   ->tensor.data;
    float slack = l->dtype && strstr(l->dtype, "16") ? 0.02F : 2e-5F;
    for (int64_t i = 0; i < heads * n * l->width; i++)
        if (!(y[0][i] == y[1][i] || fabsf(y[0][i] - y[1][i]) <= slack ||
              (isnan(y[0][i]) && isnan(y[1][i]))))
            ck_abort_msg("%ld by %ld with flaw %d: element %ld is %g, not %g", n, m, which, i,
                         y[0][i], y[1][i]);
}

enum { MOST_HEAD_ON_GPU = 384 };

static void check_layer(rxj_context *c, void *data) {
    static const int64_t lengths[][2] = {{1, 1},    {1, 700}, {8, 65}, {9, 9}, {61, 61},
                                         {40, 290}, {5, 0},   {0, 5},  {20, 0}};
    const layer *l = data;
    const char *script = script_of(c, l);
    rxj_module *module = parse_module(script);
    bool is_on_gpu = rxj_is(default_target, "cuda");
    if (is_on_gpu && l->depth + l->width > MOST_HEAD_ON_GPU) {
        ck_assert(!is_fused(module));
        rxj_module_release(module);
        return;
    }
    ck_assert_msg(is_fused(module), "not fused:\n%s", script);
    runner both[] = {start(module, config_with("relaxjit.poison", "true")),
                     start_unfused_on_cpu(script)};
    for (size_t i = 0; i < (l->keys < 0 ? RXJ_COUNT(lengths) : 1); i++)
        for (int which = 0; which < FLAWS; which++)
            if (!is_on_gpu || l->keys >= 0 ||
                (size_t)which == (i + (size_t)(l - layers)) % FLAWS) /* it is slow */
                compare_calls(c, l, both, l->queries < 0 ? lengths[i][0] : l->queries,
                              l->keys < 0 ? lengths[i][1] : l->keys, (flaw)which);
    stop(&both[0]);
    stop(&both[1]);
}

START_TEST(fused_attention_gives_what_its_operators_do) {
    rxj_context c = {0};
    EXPECT_OK(rxj_protect(&c, check_layer, (void *)&layers[_i]));
    rxj_context_clear(&c);
}
END_TEST

/* ---- What is not attention ---- */

static const char *const lookalikes[] = {
    "    p = R.nn.softmax(s)\n    return (R.matmul(p, x), p)\n",
    "    return R.matmul(R.nn.softmax(s, axis=0), x)\n",
    "    return R.matmul(R.multiply(R.nn.softmax(s), x), x)\n",
    "    e = R.exp(R.subtract(s, R.max(x, axis=[1], keepdims=True)))\n"
    "    return R.matmul(R.divide(e, R.sum(e, axis=[1], keepdims=True)), x)\n",
    "    e = R.exp(R.subtract(s, R.max(s, axis=[1], keepdims=True)))\n"
    "    return R.matmul(R.divide(e, R.sum(R.abs(s), axis=[1], keepdims=True)), x)\n",
};

static const char *const spellings[] = {
    "    e = R.exp(R.subtract(s, R.max(s, axis=[1], keepdims=True)))\n"
    "    return R.divide(R.matmul(e, x), R.sum(e, axis=[1], keepdims=True))\n",
    "    t = R.permute_dims(R.nn.softmax(s, axis=0))\n    return R.matmul(t, x)\n",
    "    return R.matmul(x, R.nn.softmax(s, axis=0))\n",
    "    e = R.exp(R.subtract(s, R.max(s, axis=[1], keepdims=True)))\n"
    "    return R.matmul(R.divide(e, R.sum(e, axis=[1], keepdims=True)), x)\n",
};

static void check_spelling(const char *ending, bool is_attention) {
    enum { SIDE = 20 };
    char script[600];
    snprintf(script, sizeof script,
             "@R.function\ndef main(x: R.Tensor((20, 20), \"float32\")):\n"
             "    s = R.matmul(x, x)\n%s",
             ending);
    rxj_module *module = parse_module(script);
    ck_assert_msg(is_fused(module) == is_attention, "%s", script);
    runner both[] = {start(module, NULL), start_unfused_on_cpu(script)};
    float x[SIDE * SIDE];
    const float *y[2];
    uint64_t seed = 5;
    for (size_t i = 0; i < RXJ_COUNT(x); i++)
        x[i] = (float)(random_below(&seed, 17) - 8) / 16;
    for (size_t i = 0; i < 2; i++) {
        const rxj_value *result = call(&both[i], "main", ARGS(TENSOR(F32, x, SIDE, SIDE)));
        y[i] = (result->kind == RXJ_TUPLE ? result->tuple.fields : result)->tensor.data;
    }
    for (size_t i = 0; i < RXJ_COUNT(x); i++)
        ck_assert_float_eq_tol(y[0][i], y[1][i], 1e-5);
    stop(&both[0]);
    stop(&both[1]);
}

START_TEST(what_only_looks_like_it_stays_as_written) {
    check_spelling(lookalikes[_i], false);
}
END_TEST

START_TEST(it_is_found_however_it_is_spelled) {
    check_spelling(spellings[_i], true);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, fused_attention_gives_what_its_operators_do, 0, RXJ_COUNT(layers));
    tcase_add_loop_test(tests, what_only_looks_like_it_stays_as_written, 0, RXJ_COUNT(lookalikes));
    tcase_add_loop_test(tests, it_is_found_however_it_is_spelled, 0, RXJ_COUNT(spellings));
}

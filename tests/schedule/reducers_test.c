/* Each row of the table of reducers keeps the laws that plans rely on, and gives in any plan what
 * it gives in the written order. A new reducer needs one row of `examples`. */
#include "schedule/stage/print.h"
#include "tests/support/explain.h"

#include <math.h>

enum { MAX_MEMBERS = 3 };

typedef struct member {
    const char *dtype, *start;
    const char
        *term; /* of `x`, which is a whole number from -30 to 30 or a NaN, and of its index `k` */
} member;

#define NUMBER "T.Select(x == x, x, T.float32(0))"
#define LOWEST {"float32", "T.float32(\"-inf\")", "x"}
#define HIGHEST {"float32", "T.float32(\"inf\")", "x"}
#define FIRST {"int64", "1000000", "k"}
#define LAST {"int64", "-1", "k"}

static const struct example {
    const char *name;
    member members[MAX_MEMBERS];
    float slack; /* such a reducer is never written, but made by a rewrite, whose tests run it */
} examples[] = {
    {"sum", {{"float32", "0", "x"}}},
    {"product", {{"int32", "1", "T.Cast(\"int32\", " NUMBER ") * 2 + 1"}}},
    {"min", {HIGHEST}},
    {"max", {LOWEST}},
    {"all", {{"bool", "True", "x != 7"}}},
    {"any", {{"bool", "False", "x == 7"}}},
    {"bitwise_or", {{"int32", "0", "T.Cast(\"int32\", " NUMBER ") + 30"}}},
    {"bitwise_xor", {{"int32", "0", "T.Cast(\"int32\", " NUMBER ") + 30"}}},
    {"minimum", {HIGHEST}},
    {"maximum", {LOWEST}},
    {"argmin", {FIRST, HIGHEST}},
    {"argmax", {FIRST, LOWEST}},
    {"last_argmin", {LAST, HIGHEST}},
    {"last_argmax", {LAST, LOWEST}},
    {"argminimum", {FIRST, HIGHEST}},
    {"argmaximum", {FIRST, LOWEST}},
    {"last_argminimum", {LAST, HIGHEST}},
    {"last_argmaximum", {LAST, LOWEST}},
    {"softmax_sum",
     {{"float32", "-3e38", NUMBER " / 8"}, {"float32", "0", "1"}, {"float32", "0", "k + 1"}},
     1e-5F},
};

START_TEST(every_reducer_has_an_example) {
    for (size_t i = 0; i < RXJ_COUNT(examples); i++)
        ck_assert_str_eq(rxj_reducer_at(i)->name, examples[i].name);
    ck_assert_ptr_null(rxj_reducer_at(RXJ_COUNT(examples)));
}
END_TEST

/* ---- Writing kernels. A partial result `a` is the variables a0, a1 and so on. ---- */

typedef struct writer {
    rxj_context *c;
    const struct example *example;
    rxj_reducer *reducer;
    rxj_string text;
    int indent;
} writer;

#define LINE(w, format, ...)                                                                       \
    rxj_appendf((w)->c, &(w)->text, "%*s" format "\n", 4 * (w)->indent,                            \
                "" __VA_OPT__(, ) __VA_ARGS__)

static rxj_exprs variables(const writer *w, char name) {
    rxj_exprs all = {0};
    for (size_t i = 0; i < w->reducer->members; i++) {
        DLDataType dtype = RXJ_VOID;
        rxj_dtype_parse(w->example->members[i].dtype, &dtype);
        RXJ_PUSH(w->c, all,
                 rxj_use(w->c, rxj_new_var(w->c, rxj_format(w->c, "%c%zu", name, i), dtype)));
    }
    return all;
}

static void combine(writer *w, char result, char a, char b) {
    rxj_stage_printer p = rxj_new_stage_printer(w->c, false);
    rxj_exprs left = variables(w, a);
    rxj_exprs combined = rxj_combine(w->c, w->reducer, left, variables(w, b));
    for (size_t i = 0; i < w->reducer->members; i++)
        LINE(w, "%c%zu = %s", result, i, rxj_formula_text(&p, combined.at[i]));
}

static void define_term(writer *w, char name, const char *x, const char *k) {
    LINE(w, "x = %s", x);
    LINE(w, "k = T.Cast(\"int64\", %s)", k);
    for (size_t i = 0; i < w->reducer->members; i++)
        LINE(w, "%c%zu = T.Cast(\"%s\", %s)", name, i, w->example->members[i].dtype,
             w->example->members[i].term);
}

static const char *start_of(const writer *w, size_t i) {
    return rxj_format(w->c, "T.Cast(\"%s\", %s)", w->example->members[i].dtype,
                      w->example->members[i].start);
}

static runner start_text(const writer *w, const char *target) {
    return start(parse_module(w->text.at), config_with("relaxjit.target", target));
}

static bool are_equal(const writer *w, float a, float b) {
    return a == b || fabsf(a - b) <= w->example->slack * fabsf(b) || (isnan(a) && isnan(b));
}

/* ---- Laws ---- */

/* With a, b and c for terms and s for the start, each pair must be equal. */
static const struct {
    const char *name, *steps, *equal;
} laws[] = {
    {"the start is an identity", "dsa", "da"},
    {"it is commutative", "eab fba", "ef"},
    {"it is associative", "gec hbc iah", "gi"},
};

enum { SAMPLES = 200 };

static void write_laws(writer *w) {
    LINE(w, "@I.ir_module\nclass Module:\n    @T.prim_func(s_tir=True)");
    LINE(w, "    def laws(xs: T.Buffer((%d, 3)), out: T.Buffer((%d, 3, %zu, 2))):", SAMPLES,
         SAMPLES, w->reducer->members);
    LINE(w, "        for n in range(%d):", SAMPLES);
    w->indent = 3;
    for (int i = 0; i < 3; i++)
        define_term(w, (char)('a' + i), rxj_format(w->c, "xs[n, %d]", i),
                    rxj_format(w->c, "(n + %d * (n // 3 %% 2 + 1)) %% 3", i));
    for (size_t i = 0; i < w->reducer->members; i++)
        LINE(w, "s%zu = %s", i, start_of(w, i));
    for (size_t law = 0; law < RXJ_COUNT(laws); law++) {
        for (const char *step = laws[law].steps; *step; step += step[3] ? 4 : 3)
            combine(w, step[0], step[1], step[2]);
        for (size_t i = 0; i < 2 * w->reducer->members; i++)
            LINE(w, "out[n, %zu, %zu, %zu] = T.Cast(\"float32\", %c%zu)", law, i / 2, i % 2,
                 laws[law].equal[i % 2], i / 2);
    }
    w->indent = 1;
    LINE(w, "@R.function\n    def main(xs: R.Tensor((%d, 3), \"float32\")):", SAMPLES);
    LINE(w, "    return R.call_tir(Module.laws, xs, R.Tensor((%d, 3, %zu, 2), \"float32\"))",
         SAMPLES, w->reducer->members);
}

static void check_laws(writer *w) {
    static const float values[] = {-3, 0, 7, 7, 12, NAN};
    size_t choices = RXJ_COUNT(values) - ((w->reducer->traits & RXJ_NANS_ORDER) != 0);
    float xs[SAMPLES * 3];
    uint64_t seed = 1;
    for (size_t i = 0; i < RXJ_COUNT(xs); i++)
        xs[i] = values[random_below(&seed, (int64_t)choices)];
    write_laws(w);
    runner r = start_text(w, "cpu");
    const DLTensor *out = &call(&r, "main", ARGS(TENSOR(F32, xs, SAMPLES, 3)))->tensor;
    const float *pairs = out->data;
    for (size_t i = 0; i < element_count(out) / 2; i++)
        ck_assert_msg(are_equal(w, pairs[2 * i], pairs[2 * i + 1]), "for %s, not %s: %g and %g",
                      w->reducer->name, laws[i / w->reducer->members % 3].name, pairs[2 * i],
                      pairs[2 * i + 1]);
    stop(&r);
}

/* ---- Plans ---- */

typedef struct matrix {
    int64_t rows, length;
    bool is_turned; /* its rows lie side by side */
    bool is_symbolic;
} matrix;

static const char *rows_of(const writer *w, matrix m) {
    return m.is_symbolic ? "m" : rxj_format(w->c, "%d", (int)m.rows);
}

static const char *length_of(const writer *w, matrix m) {
    return m.is_symbolic ? "n" : rxj_format(w->c, "%d", (int)m.length);
}

static const char *pair(const writer *w, matrix m, const char *row, const char *step) {
    return rxj_format(w->c, "%s, %s", m.is_turned ? step : row, m.is_turned ? row : step);
}

/* One float32 that tells all the members of `name`. */
static const char *summary(const writer *w, const char *name, const char *index) {
    const char *first = rxj_format(w->c, "T.Cast(\"float32\", %s0%s)", name, index);
    if (w->reducer->members == 1)
        return first;
    return rxj_format(w->c, "%s * 64 + T.Select(T.isnan(%s1%s), T.float32(0.5), %s1%s)", first,
                      name, index, name, index);
}

static void write_step(writer *w, matrix m, const char *row, const char *step, const char *index) {
    define_term(w, 'b', rxj_format(w->c, "xs[%s]", pair(w, m, row, step)), step);
    for (size_t i = 0; i < w->reducer->members; i++)
        LINE(w, "a%zu = t%zu%s", i, i, index);
    combine(w, 'c', 'a', 'b');
    for (size_t i = 0; i < w->reducer->members; i++)
        LINE(w, "t%zu%s = c%zu", i, index, i);
}

static void write_reduction(writer *w, matrix m) {
    for (size_t i = 0; i < w->reducer->members; i++)
        LINE(w, "t%zu = T.sblock_alloc_buffer((%s,), \"%s\")", i, rows_of(w, m),
             w->example->members[i].dtype);
    LINE(w, "for i, j in T.grid(%s, %s):", rows_of(w, m), length_of(w, m));
    LINE(w, "    with T.sblock():");
    w->indent += 2;
    LINE(w, "vi, vj = T.axis.remap(\"SR\", [i, j])");
    LINE(w, "with T.init():");
    for (size_t i = 0; i < w->reducer->members; i++)
        LINE(w, "    t%zu[vi] = %s", i, start_of(w, i));
    write_step(w, m, "vi", "vj", "[vi]");
    w->indent -= 2;
    LINE(w, "for i in range(%s):", rows_of(w, m));
    LINE(w, "    out[i] = %s", summary(w, "t", "[i]"));
}

/* No stage is read from a `while`. */
static void write_scan(writer *w, matrix m, bool is_in_order, bool stores_all) {
    LINE(w, "for i in range(%s):", rows_of(w, m));
    w->indent++;
    for (size_t i = 0; i < w->reducer->members; i++) {
        LINE(w, "t%zu = T.alloc_buffer((1,), \"%s\", scope=\"local\")", i,
             w->example->members[i].dtype);
        LINE(w, "t%zu[0] = %s", i, start_of(w, i));
    }
    if (is_in_order) {
        LINE(w, "j = T.alloc_buffer((1,), \"int64\", scope=\"local\")");
        LINE(w, "j[0] = 0");
    }
    const char *step = is_in_order ? "j[0]" : "j";
    LINE(w, "%s %s:", is_in_order ? "while j[0] <" : "for j in",
         is_in_order ? length_of(w, m) : rxj_format(w->c, "range(%s)", length_of(w, m)));
    w->indent++;
    write_step(w, m, "i", step, "[0]");
    if (stores_all)
        LINE(w, "out[%s] = %s", pair(w, m, "i", step), summary(w, "t", "[0]"));
    if (is_in_order)
        LINE(w, "j[0] = j[0] + 1");
    w->indent--;
    if (!stores_all)
        LINE(w, "out[i] = %s", summary(w, "t", "[0]"));
}

static void write_module(writer *w, matrix m, bool is_in_order) {
    const char *rows = m.is_symbolic ? "\"m\"" : rows_of(w, m),
               *length = m.is_symbolic ? "\"n\"" : length_of(w, m),
               *shape = pair(w, m, rows, length);
    w->text.count = 0;
    w->indent = 0;
    LINE(w, "@I.ir_module\nclass Module:");
    for (int is_scan = 0; is_scan < 2; is_scan++) {
        w->indent = 1;
        LINE(w, "@T.prim_func(s_tir=True)");
        LINE(w, "def kernel%d(xs: T.Buffer((%s)), out: T.Buffer((%s,))):", is_scan, shape,
             is_scan ? shape : rows);
        w->indent = 2;

        if (is_scan || is_in_order)
            write_scan(w, m, is_in_order, is_scan);
        else
            write_reduction(w, m);
    }
    w->indent = 1;
    LINE(w, "@R.function\n    def main(xs: R.Tensor((%s), \"float32\")):", shape);
    LINE(w, "    totals = R.call_tir(Module.kernel0, xs, R.Tensor((%s,), \"float32\"))", rows);
    LINE(w, "    return (totals, R.call_tir(Module.kernel1, xs, R.Tensor((%s), \"float32\")))",
         shape);
}

/* The first row has NaNs, unless it is the only one. */
static void compare_calls(const writer *w, runner *both, matrix m) {
    int64_t count = m.rows * m.length, shape[] = {m.rows, m.length};
    float *xs = rxj_alloc(w->c, (size_t)count + 1, sizeof *xs);
    uint64_t seed = (uint64_t)count;
    for (int64_t i = 0; i < count; i++)
        xs[i] = (float)(random_below(&seed, 61) - 30);
    for (int64_t i = m.length / 3; m.rows > 1 && i < m.length; i += (m.length / 2) + 1)
        xs[m.is_turned ? i * m.rows : i] = NAN;
    const rxj_value *results[2];
    for (size_t i = 0; i < 2; i++)
        results[i] =
            call(&both[i], "main", ARGS(TENSOR(F32, xs, shape[m.is_turned], shape[!m.is_turned])))
                ->tuple.fields;
    for (size_t is_scan = 0; is_scan < 2; is_scan++) {
        const float *found = results[0][is_scan].tensor.data,
                    *expected = results[1][is_scan].tensor.data;
        for (int64_t i = 0; i < (is_scan ? count : m.rows); i++)
            if (!are_equal(w, found[i], expected[i]))
                ck_abort_msg("%s%s of %d by %d: element %d is %g, not %g",
                             is_scan ? "running " : "", w->reducer->name, (int)m.rows,
                             (int)m.length, (int)i, found[i], expected[i]);
    }
}

static void expect_stages(const writer *w) {
    rxj_module *module = parse_module(w->text.at);
    rxj_config *config = config_with(NULL, NULL);
    rxj_text text = {0};
    EXPECT_OK(rxj_module_explain(module, "text", config, &text));
    ck_assert_msg(strstr(text.data, rxj_format(w->c, "= %s of", w->reducer->name)) &&
                      strstr(text.data, rxj_format(w->c, "= running %s of", w->reducer->name)),
                  "%.3000s", text.data);
    rxj_text_release(&text);
    rxj_config_release(config);
    rxj_module_release(module);
}

static void check_matrix(writer *w, matrix m) {
    static const int64_t sizes[][2] = {{1, 70}, {3, 1}, {2, 0}, {0, 5}};
    runner both[2];
    write_module(w, m, false);
    expect_stages(w);
    both[0] = start_text(w, default_target);
    write_module(w, m, true);
    both[1] = start_text(w, "cpu");
    compare_calls(w, both, m);
    for (size_t i = 0; m.is_symbolic && i < RXJ_COUNT(sizes); i++)
        compare_calls(w, both, (matrix){sizes[i][0], sizes[i][1], m.is_turned});
    stop(&both[0]);
    stop(&both[1]);
}

/* On a GPU the first two are split into parts. Each reducer takes one, and neighbours the others.
 */
static void check_plans(writer *w) {
    static const matrix matrices[] = {{9, 2101, true}, {2, 2101}, {5, 24}, {5, 37, false, true}};
    size_t position = (size_t)(w->example - examples);
    check_matrix(w, matrices[position % 2]);
    check_matrix(w, matrices[2 + (position / 2 % 2)]);
    if (rxj_is(default_target, "cpu")) /* where it takes this much to be split */
        check_matrix(w, (matrix){1, 100003});
}

static void run(rxj_context *c, void *data) {
    const struct example *example = data;
    writer w = {c, example, rxj_find_reducer(example->name)};
    if (rxj_is(default_target, "cpu"))
        check_laws(&w);
    if (example->slack == 0)
        check_plans(&w);
}

START_TEST(a_reducer_keeps_its_laws_and_its_results) {
    rxj_context c = {0};
    EXPECT_OK(rxj_protect(&c, run, (void *)&examples[_i]));
    rxj_context_clear(&c);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, every_reducer_has_an_example);
    tcase_add_loop_test(tests, a_reducer_keeps_its_laws_and_its_results, 0, RXJ_COUNT(examples));
}

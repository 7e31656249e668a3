/* Long chains of views, and joins of many tensors, compile in step with their size. */
#include "tests/support/run.h"
#include "tests/support/source.h"

#include "ir/containers.h"

#include <sys/resource.h>

enum { STEPS = 48, ELEMENTS = 840 };

static const int shapes[3][3] = {{6, 10, 14}, {15, 7, 8}, {4, 21, 10}};

/* Step `i` reshapes to `shapes[i % 3]`, and then moves the last dimension to the front. */
static const char *shuffles(rxj_context *c) {
    rxj_string text = {0};
    for (int i = 0; i < 3; i++) {
        const int *s = shapes[i], *from = shapes[(i + 2) % 3];
        const char *flat = rxj_format(c, "((i * %d + j) * %d + k)", s[1], s[2]);
        rxj_appendf(c, &text,
                    "@T.prim_func\ndef f%d(a: T.Buffer((%d, %d, %d)), b: T.Buffer((%d, %d, %d))):\n"
                    " for k, i, j in T.grid(%d, %d, %d):\n"
                    "  b[k, i, j] = a[%s // %d, %s // %d %% %d, %s %% %d]\n",
                    i, from[2], from[0], from[1], s[2], s[0], s[1], s[2], s[0], s[1], flat,
                    from[0] * from[1], flat, from[1], from[0], flat, from[1]);
    }
    rxj_append(c, &text, "@R.function\ndef main(t0: R.Tensor((10, 4, 21), 'float32')):\n");
    for (int i = 0; i < STEPS; i++)
        rxj_appendf(c, &text, " t%d = R.call_tir(f%d, (t%d,), R.Tensor((%d, %d, %d), 'float32'))\n",
                    i + 1, i % 3, i, shapes[i % 3][2], shapes[i % 3][0], shapes[i % 3][1]);
    rxj_appendf(c, &text, " return t%d\n", STEPS);
    return text.at;
}

static long peak_mib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

START_TEST(reshapes_and_transposes_are_inlined_within_a_budget) {
    rxj_context c = {0};
    float x[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++)
        x[i] = (float)i;
    long before = peak_mib();
    runner r = start(parse_module(shuffles(&c)), NULL);
    if (!HAS_ADDRESS_SANITIZER) /* which holds on to what is freed */
        ck_assert_int_lt(peak_mib() - before, 200);
    const float *y = call(&r, "main", ARGS(TENSOR(F32, x, 10, 4, 21)))->tensor.data;
    for (int i = 0; i < ELEMENTS; i++) {
        int at = i;
        for (int step = 0; step < STEPS; step++) {
            int last = shapes[step % 3][2];
            at = at % last * (ELEMENTS / last) + at / last;
        }
        ck_assert_float_eq(y[at], x[i]);
    }
    stop(&r);
    rxj_context_clear(&c);
}
END_TEST

START_TEST(the_size_of_many_slices_is_one_clamp) {
    char *text =
        repeated_source("@R.function\ndef main(t0: R.Tensor(('n',), 'float32')):\n",
                        " t$ = R.strided_slice(t#, [0], [1], [-1])\n", STEPS, " return t$\n");
    float x[2 * STEPS + 2] = {[STEPS] = 5, 6};
    rxj_module *module = parse_module(text);
    ck_assert(schedule_has(module, "T.max(n - 96, 0)") && !schedule_has(module, "checked_index"));
    runner r = start(module, NULL);
    EXPECT_FLOATS(call(&r, "main", ARGS(TENSOR(F32, x, RXJ_COUNT(x)))), 5, 6);
    ck_assert_uint_eq(element_count(&call(&r, "main", ARGS(TENSOR(F32, x, 9)))->tensor), 0);
    stop(&r);
    free(text);
}
END_TEST

/* The first two are formats, of a part's number. */
static const struct join {
    const char *condition, *index, *width;
    int parts;
    bool descends, is_split;
} joins[] = {
    {"%d * 2 <= i", "i - %d * 2", "2", 100, true, true},
    {"%d * 2 <= i", "i - %d * 2", "2", 700, true, true},
    {"%d * n <= i", "i - %d * n", "n", 300, true, true},
    {"i == %d", "0 * %d", "1", 700, true, true},
    {"i == %d", "0 * %d", "1", 300, false, true},
    {"i // 2 == %d", "i - %d * 2", "2", 300, false, false},
};

/* As TVM writes one. Part p is a[p]. */
static const char *join_text(rxj_context *c, const struct join *j) {
    rxj_string text = {0};
    const char *length = rxj_format(c, "%d * %s", j->parts, j->width);
    rxj_appendf(c, &text,
                "@T.prim_func\ndef join(a: T.Buffer((%d, 'n')), y: T.Buffer((%s,))):\n"
                " T.func_attr({'tirx.noalias': True})\n for i in range(%s):\n  y[i] = ",
                j->parts, length, length);
    for (int link = 1; link < j->parts; link++) {
        int part = j->descends ? j->parts - link : link;
        rxj_appendf(c, &text, "T.if_then_else(%s, a[%d, %s], ", rxj_format(c, j->condition, part),
                    part, rxj_format(c, j->index, part));
    }
    rxj_append(c, &text, "a[0, i]");
    for (int link = 1; link < j->parts; link++)
        rxj_append(c, &text, ")");
    rxj_appendf(c, &text,
                "\n@R.function\ndef main(a: R.Tensor((%d, %s), 'float32')):\n"
                " return R.call_tir(join, (a,), R.Tensor((%s,), 'float32'))\n",
                j->parts, *j->width == 'n' ? "'n'" : j->width, length);
    return text.at;
}

static void *run_join(void *data) {
    const struct join *j = data;
    rxj_context c = {0};
    int width = *j->width == '1' ? 1 : 2, count = j->parts * width;
    float *a = rxj_alloc(&c, count, sizeof *a);
    for (int i = 0; i < count; i++)
        a[i] = (float)i;
    rxj_module *module = parse_module(join_text(&c, j));
    bool chooses = schedule_has(module, "T.Select") || schedule_has(module, "T.if_then_else");
    ck_assert(chooses != j->is_split);
    runner r = start(module, NULL);
    expect_floats(call(&r, "main", ARGS(TENSOR(F32, a, j->parts, width))), a, count, __LINE__);
    stop(&r);
    rxj_context_clear(&c);
    return NULL;
}

START_TEST(a_wide_join_is_read_and_copies_each_part) {
    on_a_small_stack(run_join, &joins[_i]);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, reshapes_and_transposes_are_inlined_within_a_budget);
    tcase_add_test(tests, the_size_of_many_slices_is_one_clamp);
    tcase_add_loop_test(tests, a_wide_join_is_read_and_copies_each_part, 0, RXJ_COUNT(joins));
}

/* Checks ir/arith.h against an evaluator, on random index expressions at random points. */
#include "ir/arith.h"
#include "ir/script/script.h"
#include "ir/walk.h"
#include "tests/support/test.h"

enum { SEEDS = 4, ROUNDS = 500, POINTS = 24, DEPTH = 3 };

/* Two sizes that extents use, a size that may be 0, an integer of either sign, and four axes. */
enum { SIZES = 2, MAYBE_EMPTY = 2, SIGNED = 3, FIRST_AXIS = 4, VARS = 8, MAX_SIZE = 9 };

typedef struct world {
    rxj_context *c;
    uint64_t state;
    rxj_var *vars[VARS];
    int64_t points[POINTS][VARS];
} world;

static int64_t random_below(world *w, int64_t limit) {
    w->state = w->state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int64_t)(w->state >> 33) % limit;
}

/* ---- The evaluator ---- */

static int64_t floor_divide(int64_t a, int64_t b) {
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static int64_t apply(rxj_expr_kind kind, int64_t a, int64_t b) {
    if (b == 0 &&
        (kind == RXJ_DIV || kind == RXJ_MOD || kind == RXJ_FLOOR_DIV || kind == RXJ_FLOOR_MOD))
        ck_abort_msg("a division by zero has appeared");
    switch (kind) {
    case RXJ_ADD: return a + b;
    case RXJ_SUB: return a - b;
    case RXJ_MUL: return a * b;
    case RXJ_DIV: return a / b;
    case RXJ_MOD: return a % b;
    case RXJ_FLOOR_DIV: return floor_divide(a, b);
    case RXJ_FLOOR_MOD: return a - floor_divide(a, b) * b;
    case RXJ_MIN: return a < b ? a : b;
    case RXJ_MAX: return a > b ? a : b;
    case RXJ_EQ: return a == b;
    case RXJ_NE: return a != b;
    case RXJ_LT: return a < b;
    case RXJ_LE: return a <= b;
    case RXJ_GT: return a > b;
    case RXJ_GE: return a >= b;
    default: ck_abort_msg("the evaluator has no operation %d", kind); return 0;
    }
}

static int64_t evaluate(rxj_expr *e, const int64_t *point) {
    rxj_expr *const *args = e->args.at;
    switch (e->kind) {
    case RXJ_INT: return e->integer;
    case RXJ_VAR: return point[e->var->id];
    case RXJ_SELECT: return evaluate(args[evaluate(args[0], point) ? 1 : 2], point);
    case RXJ_CAST:
        return e->dtype.bits == 8 ? (uint8_t)evaluate(args[0], point) : evaluate(args[0], point);
    default: return apply(e->kind, evaluate(args[0], point), evaluate(args[1], point));
    }
}

/* ---- Random expressions ---- */

static rxj_expr *random_var(world *w, int64_t first, int64_t end) {
    return rxj_use(w->c, w->vars[first + random_below(w, end - first)]);
}

/* At least 1. Constants share factors, so that divisions have something to cancel. */
static rxj_expr *random_extent(world *w) {
    static const int64_t constants[] = {1, 2, 3, 4, 6, 8, 12, 16};
    rxj_expr *constant = rxj_int(w->c, constants[random_below(w, RXJ_COUNT(constants))]);
    switch (random_below(w, 6)) {
    case 0: return random_var(w, 0, SIZES);
    case 1: return rxj_mul(w->c, random_var(w, 0, SIZES), constant);
    case 2: return rxj_add(w->c, random_var(w, 0, SIZES), constant);
    default: return constant;
    }
}

static rxj_expr *random_index(world *w, int depth);

static rxj_expr *random_comparison(world *w, int depth) {
    static const rxj_expr_kind kinds[] = {RXJ_EQ, RXJ_NE, RXJ_LT, RXJ_LE, RXJ_GT, RXJ_GE};
    rxj_expr *a = random_index(w, depth), *b = random_index(w, depth - 1);
    return rxj_binary(w->c, kinds[random_below(w, RXJ_COUNT(kinds))], a, b);
}

static rxj_expr *random_division(world *w, rxj_expr *a) {
    static const rxj_expr_kind kinds[] = {RXJ_DIV, RXJ_MOD, RXJ_FLOOR_DIV, RXJ_FLOOR_MOD};
    rxj_expr *divisor = random_extent(w);
    if (random_below(w, 8) == 0)
        divisor = rxj_sub(w->c, rxj_int(w->c, 0), divisor);
    return rxj_binary(w->c, kinds[random_below(w, RXJ_COUNT(kinds))], a, divisor);
}

/* As splitting and fusing loops write it, and perhaps slightly off. */
static rxj_expr *random_digits(world *w, rxj_expr *a) {
    rxj_expr *base = random_extent(w), *weight = random_below(w, 3) ? base : random_extent(w);
    return rxj_add(w->c, rxj_mul(w->c, rxj_binary(w->c, RXJ_FLOOR_DIV, a, base), weight),
                   rxj_binary(w->c, RXJ_FLOOR_MOD, a, base));
}

static rxj_expr *random_index(world *w, int depth) {
    static const rxj_expr_kind plain[] = {RXJ_ADD, RXJ_ADD, RXJ_SUB, RXJ_MUL, RXJ_MIN, RXJ_MAX};
    rxj_context *c = w->c;
    if (depth <= 0)
        return random_below(w, 4) ? random_var(w, 0, VARS) : rxj_int(c, random_below(w, 17) - 8);
    rxj_expr *a = random_index(w, depth - 1), *b = random_index(w, (int)random_below(w, depth));
    rxj_expr *axis = random_var(w, FIRST_AXIS, VARS);
    switch (random_below(w, 12)) {
    case 0:
    case 1:
    case 2: return random_division(w, a);
    case 3:
    case 4: return rxj_add(c, rxj_mul(c, a, axis->var->extent), axis);
    case 5: return random_digits(w, a);
    case 6: return rxj_choose(c, RXJ_SELECT, random_comparison(w, depth - 2), a, b);
    case 7: return rxj_cast(c, RXJ_INT64, rxj_cast(c, RXJ_UINT8, a));
    default: return rxj_binary(c, plain[random_below(w, RXJ_COUNT(plain))], a, b);
    }
}

/* An axis is often at one of its ends, which is where a wrong bound shows. */
static void choose_point(world *w, int64_t *point) {
    for (int v = 0; v < SIZES; v++)
        point[v] = 1 + random_below(w, MAX_SIZE);
    point[MAYBE_EMPTY] = random_below(w, 3);
    point[SIGNED] = random_below(w, 41) - 20;
    for (int v = FIRST_AXIS; v < VARS; v++) {
        int64_t extent = evaluate(w->vars[v]->extent, point);
        point[v] = random_below(w, 2) ? random_below(w, extent) : random_below(w, 2) * (extent - 1);
    }
}

static void populate(world *w) {
    static const char *const names[VARS] = {"n", "m", "e", "s", "i", "j", "k", "l"};
    for (int v = 0; v < FIRST_AXIS; v++) {
        struct rxj_var *symbol = rxj_new_var(w->c, names[v], RXJ_INT64);
        symbol->is_size = v != SIGNED;
        w->vars[v] = symbol;
    }
    for (int v = FIRST_AXIS; v < VARS; v++) {
        rxj_expr *extent = random_extent(w);
        if (v == VARS - 1 && random_below(w, 2)) /* a triangular loop */
            extent = rxj_add(w->c, random_var(w, FIRST_AXIS, v), rxj_int(w->c, 1));
        w->vars[v] = rxj_new_axis(w->c, names[v], extent);
    }
    for (int p = 0; p < POINTS; p++)
        choose_point(w, w->points[p]);
}

/* ---- Properties. Each returns whether the library made a claim that could be checked. ---- */

static void expect_always(world *w, rxj_expr *a, rxj_expr_kind relation, rxj_expr *b) {
    for (int p = 0; p < POINTS; p++) {
        int64_t x = evaluate(a, w->points[p]), y = evaluate(b, w->points[p]);
        if (!apply(relation, x, y))
            ck_abort_msg("%.1500s is false: its sides are %lld and %lld",
                         rxj_expr_text(w->c, rxj_node(w->c, relation, RXJ_BOOL, RXJ_EXPRS(a, b))),
                         (long long)x, (long long)y);
    }
}

static bool simplifying_keeps_the_value(world *w) {
    rxj_expr *index = random_index(w, DEPTH + 1), *test = random_comparison(w, DEPTH);
    rxj_expr *simpler = rxj_simplify_index(w->c, index);
    expect_always(w, index, RXJ_EQ, simpler);
    expect_always(w, test, RXJ_EQ, rxj_simplify(w->c, test));
    return rxj_node_count(simpler) < rxj_node_count(index);
}

static bool bounds_contain_the_value(world *w) {
    rxj_map limits = {0};
    rxj_put(w->c, &limits, w->vars[0], rxj_int(w->c, MAX_SIZE));
    rxj_expr *e = random_index(w, DEPTH);
    rxj_interval range = rxj_bounds(e, &limits);
    expect_always(w, e, RXJ_GE, rxj_int(w->c, range.low));
    expect_always(w, e, RXJ_LE, rxj_int(w->c, range.high));
    return range.high < INT64_MAX;
}

static bool proofs_are_true(world *w) {
    rxj_expr *a = random_index(w, DEPTH - 1), *b = random_index(w, (int)random_below(w, DEPTH));
    bool at_most = rxj_prove_at_most(w->c, a, b);
    if (at_most)
        expect_always(w, a, RXJ_LE, b);
    if (rxj_prove_equal(w->c, a, b))
        expect_always(w, a, RXJ_EQ, b);
    if (rxj_prove_unequal(w->c, a, b))
        expect_always(w, a, RXJ_NE, b);
    if (rxj_prove_within(w->c, a, b)) {
        expect_always(w, a, RXJ_GE, rxj_int(w->c, 0));
        expect_always(w, a, RXJ_LT, b);
    }
    return at_most;
}

static bool a_stride_gives_each_step(world *w) {
    rxj_context *c = w->c;
    rxj_expr *e = random_index(w, DEPTH), *axis = random_var(w, VARS - 1, VARS);
    rxj_expr *stride = rxj_stride_of(c, e, axis->var);
    if (!stride || !rxj_mentions(e, axis->var))
        return false;
    ck_assert(!rxj_mentions(stride, axis->var));
    rxj_expr *first = rxj_replace(c, e, axis->var, rxj_int(c, 0));
    expect_always(w, e, RXJ_EQ, rxj_add(c, first, rxj_mul(c, stride, axis)));
    return true;
}

static bool delinearizing_undoes_linearizing(world *w) {
    rxj_context *c = w->c;
    rxj_exprs indices = {0}, shape = {0};
    rxj_expr *position = rxj_int(c, 0);
    for (int64_t d = random_below(w, 4); d < 4; d++) {
        RXJ_PUSH(c, indices, random_var(w, FIRST_AXIS, VARS));
        RXJ_PUSH(c, shape, RXJ_LAST(indices)->var->extent);
        position = rxj_add(c, rxj_mul(c, position, RXJ_LAST(shape)), RXJ_LAST(indices));
    }
    rxj_expr *flat = rxj_linearize(c, indices, shape);
    expect_always(w, flat, RXJ_EQ, position);
    rxj_exprs back = rxj_delinearize(c, flat, shape);
    bool is_exact = true;
    for (size_t d = 0; d < shape.count; d++) {
        expect_always(w, back.at[d], RXJ_EQ, indices.at[d]);
        is_exact &= rxj_compare(back.at[d], indices.at[d]) == 0;
    }
    rxj_expr *any = random_index(w, 1);
    expect_always(w, rxj_linearize(c, rxj_delinearize(c, any, shape), shape), RXJ_EQ, any);
    return is_exact;
}

static bool (*const properties[])(world *) = {
    simplifying_keeps_the_value, bounds_contain_the_value,         proofs_are_true,
    a_stride_gives_each_step,    delinearizing_undoes_linearizing,
};

START_TEST(holds_on_random_expressions) {
    world w = {.state = (uint64_t)_i};
    int claims = 0;
    for (int round = 0; round < ROUNDS; round++) {
        rxj_context c = {0};
        w.c = &c;
        populate(&w);
        claims += properties[_i / SEEDS](&w);
        rxj_context_clear(&c);
    }
    ck_assert_int_gt(claims, ROUNDS / 20); /* giving up on everything would also be sound */
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, holds_on_random_expressions, 0, SEEDS * RXJ_COUNT(properties));
}

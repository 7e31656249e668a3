/* SplitJoins: gives each of the many tensors that a map chooses between a nest of its own.
 *
 *   for i in range(600): y[i] = T.if_then_else(599 <= i, z[i - 599], T.if_then_else(598 <= i, ...
 * becomes
 *   for i in range(1): y[i + 599] = z[i]
 *   ...
 *
 * As one map, each vector of elements would go through all of the choices. */
#include "ir/arith.h"
#include "ir/nest.h"
#include "ir/walk.h"
#include "schedule/schedule.h"

/* A narrower join stays a stage, and so has its part in fusion and in the choice of layouts. */
enum { WIDE_JOIN = 64 };

/* start <= axis < end */
typedef struct span {
    rxj_expr *start, *end;
} span;

typedef struct splitter {
    rxj_context *c;
    rxj_nest nest;
    size_t position; /* of the axis that chooses */
    size_t budget;   /* of nests */
    rxj_stmts nests;
} splitter;

static bool is_choice(rxj_expr *e) {
    return e->kind == RXJ_IF_THEN_ELSE || e->kind == RXJ_SELECT;
}

static size_t count_arms(rxj_expr *e) {
    return is_choice(e) ? count_arms(e->args.at[1]) + count_arms(e->args.at[2]) : 1;
}

static bool is_fixed(const splitter *s, rxj_expr *e) {
    RXJ_EACH (axis, s->nest.axes)
        if (rxj_mentions(e, axis))
            return false;
    return !rxj_contains(e, RXJ_LOAD) && !rxj_contains(e, RXJ_INTRINSIC);
}

static rxj_expr *pick(rxj_context *c, rxj_expr_kind kind, rxj_expr *a, rxj_expr *b) {
    return rxj_simplify_index(c, rxj_binary(c, kind, a, b));
}

/* Narrows `*within` to where `test` holds, or returns false if that is no span. */
static bool narrow(const splitter *s, rxj_expr *test, span *within) {
    rxj_context *c = s->c;
    if (test->kind == RXJ_AND)
        return narrow(s, test->args.at[0], within) && narrow(s, test->args.at[1], within);
    if (!rxj_is_comparison(test->kind) || test->kind == RXJ_NE)
        return false;
    rxj_var *axis = s->nest.axes.at[s->position];
    size_t side = test->args.at[1]->kind == RXJ_VAR && test->args.at[1]->var == axis;
    rxj_expr *tested = test->args.at[side], *limit = test->args.at[!side];
    if (tested->kind != RXJ_VAR || tested->var != axis || !is_fixed(s, limit))
        return false;
    bool is_strict = test->kind == RXJ_LT || test->kind == RXJ_GT;
    bool is_below = (test->kind == RXJ_LT || test->kind == RXJ_LE) != side;
    if (test->kind == RXJ_EQ || !is_below)
        within->start = pick(c, RXJ_MAX, within->start, rxj_add(c, limit, rxj_int(c, is_strict)));
    if (test->kind == RXJ_EQ || is_below)
        within->end = pick(c, RXJ_MIN, within->end, rxj_add(c, limit, rxj_int(c, !is_strict)));
    return true;
}

static void add_nest(splitter *s, rxj_expr *value, span within) {
    rxj_context *c = s->c;
    rxj_vars axes = {0};
    rxj_map values = {0};
    for (size_t i = 0; i < s->nest.axes.count; i++) {
        rxj_var *old = s->nest.axes.at[i];
        span own = i == s->position ? within : (span){rxj_int(c, 0), old->extent};
        RXJ_PUSH(c, axes, rxj_new_axis(c, old->name, pick(c, RXJ_SUB, own.end, own.start)));
        rxj_put(c, &values, old, rxj_add(c, rxj_use(c, RXJ_LAST(axes)), own.start));
    }
    rxj_expr *target = rxj_substitute(c, s->nest.stores.at[0]->target, &values);
    rxj_stmt *store = rxj_store(c, target, rxj_simplify(c, rxj_substitute(c, value, &values)));
    rxj_push_all(c, &s->nests, rxj_serial_nest(c, axes, rxj_one_stmt(c, store)));
}

static void split(splitter *s, rxj_expr *value, span within) {
    rxj_context *c = s->c;
    span chosen = within;
    if (s->nests.count > s->budget || rxj_prove_at_most(c, within.end, within.start))
        return;
    if (!is_choice(value) || !narrow(s, value->args.at[0], &chosen)) {
        add_nest(s, value, within);
        return;
    }
    chosen.start = pick(c, RXJ_MIN, chosen.start, within.end);
    chosen.end = pick(c, RXJ_MAX, chosen.end, chosen.start);
    if (rxj_prove_equal(c, chosen.start, chosen.end)) {
        split(s, value->args.at[2], within);
        return;
    }
    split(s, value->args.at[2], (span){within.start, chosen.start});
    split(s, value->args.at[1], chosen);
    split(s, value->args.at[2], (span){chosen.end, within.end});
}

/* The order of the stores does not matter, if each has an element to itself and reads no other. */
static bool is_map(rxj_context *c, const rxj_nest *nest) {
    if (nest->inits.count || nest->stores.count != 1)
        return false;
    rxj_stmt *store = nest->stores.at[0];
    rxj_exprs loads = rxj_loads_in(c, store->value);
    RXJ_EACH (load, loads)
        if (load->buffer->data == store->target->buffer->data)
            return false;
    RXJ_EACH (axis, nest->axes) {
        bool is_index = false;
        RXJ_EACH (index, store->target->args)
            is_index |= index->kind == RXJ_VAR && index->var == axis;
        if (!is_index)
            return false;
    }
    return !store->target->buffer->strides.count;
}

static bool is_wide(rxj_stmt *stmt) {
    return stmt->kind == RXJ_STORE && count_arms(stmt->value) > WIDE_JOIN;
}

static void split_stmt(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *unused) {
    rxj_nest nest;
    (void)unused;
    bool is_join = rxj_any_stmt((rxj_stmts){&stmt, 1, 0}, is_wide) &&
                   rxj_read_nest(c, stmt, &(rxj_map){0}, &nest) && is_map(c, &nest);
    for (size_t i = 0; is_join && i < nest.axes.count; i++) {
        rxj_expr *value = nest.stores.at[0]->value;
        splitter s = {c, nest, i, 2 * count_arms(value)};
        split(&s, value, (span){rxj_int(c, 0), nest.axes.at[i]->extent});
        if (s.nests.count > WIDE_JOIN && s.nests.count <= s.budget) {
            rxj_push_all(c, out, s.nests);
            return;
        }
    }
    RXJ_PUSH(c, *out, stmt);
}

const rxj_program *rxj_split_joins(rxj_pass_context *p, const rxj_program *program) {
    rxj_context *c = p->c;
    rxj_program *made = rxj_new_program(c, program);
    RXJ_EACH (kernel, program->kernels) {
        struct rxj_kernel *copy = rxj_copy(c, kernel, sizeof *kernel);
        if (rxj_attr_is_true(kernel->attrs, "tirx.noalias"))
            copy->body = rxj_rewrite_stmts(c, kernel->body, split_stmt, NULL);
        rxj_add_kernel(c, made, copy);
    }
    RXJ_EACH (func, program->funcs)
        rxj_add_func(c, made, func);
    return made;
}

/* for s, h, d:                                     for s, d: cosines[s, d] = cos(angle(s, d))
 *     if h < 4: q[s, h, d] = f(cos(angle(s, d)))   for s, h, d: q[s, h, d] = f(cosines[s, d])
 *     else: k[s, h - 4, d] = f(cos(angle(s, d)))   for s, h, d: k[s, h, d] = f(cosines[s, d])
 */
#include "ir/arith.h"
#include "ir/nest.h"
#include "ir/walk.h"
#include "schedule/paged/written.h"
#include "schedule/stage/axes.h"
#include "schedule/stage/formula.h"

typedef struct splitter {
    rxj_context *c;
    rxj_stmts declarations;
    bool has_changed;

    /* The current nest. */
    rxj_map values, written;
    rxj_vars axes;
    rxj_var *chosen;         /* the axis that picks the store */
    rxj_exprs calls, tables; /* an element of a table for each call */
    rxj_stmts nests;
} splitter;

/* Its loops get variables of their own. `chosen` runs from `begin` to `end`. */
static void add_nest(splitter *s, rxj_vars axes, rxj_stmt *store, int64_t begin, int64_t end) {
    rxj_context *c = s->c;
    rxj_map values = {0};
    rxj_vars loops = {0};
    RXJ_EACH (axis, axes) {
        bool is_chosen = axis == s->chosen;
        RXJ_PUSH(c, loops,
                 rxj_new_axis(c, axis->name, is_chosen ? rxj_int(c, end - begin) : axis->extent));
        rxj_put(c, &values, axis,
                rxj_add(c, rxj_use(c, RXJ_LAST(loops)), rxj_int(c, is_chosen ? begin : 0)));
    }
    store = rxj_store(c, rxj_simplify(c, rxj_substitute(c, store->target, &values)),
                      rxj_simplify(c, rxj_substitute(c, store->value, &values)));
    rxj_push_all(c, &s->nests, rxj_serial_nest(c, loops, rxj_one_stmt(c, store)));
}

/* A table is filled whatever guards the call, so that must not matter. */
static bool can_tabulate(const splitter *s, rxj_expr *call) {
    rxj_exprs loads = rxj_loads_in(s->c, call);
    RXJ_EACH (load, loads)
        for (size_t d = 0; d < load->buffer->shape.count; d++)
            if (!rxj_prove_within(s->c, load->args.at[d], load->buffer->shape.at[d]))
                return false;
    return !rxj_mentions(call, s->chosen);
}

static rxj_expr *tabulate(rxj_context *c, rxj_expr *e, void *data) {
    splitter *s = data;
    if (!rxj_is_intrinsic(e, RXJ_MATH) || !can_tabulate(s, e))
        return rxj_rewrite_args(c, e, tabulate, s);
    for (size_t i = 0; i < s->calls.count; i++)
        if (rxj_compare(s->calls.at[i], e) == 0)
            return s->tables.at[i];
    rxj_vars axes = rxj_axes_in(c, s->axes, e, true);
    rxj_expr *value = rxj_rewrite_args(c, e, tabulate, s);
    rxj_buffer *table = rxj_new_buffer(c, rxj_format(c, "%s_table", e->intrinsic->c_name), e->dtype,
                                       rxj_extents(c, axes));
    RXJ_PUSH(c, s->declarations, rxj_declare(c, RXJ_BLOCK_ALLOC, table));
    RXJ_PUSH(c, s->calls, e);
    RXJ_PUSH(c, s->tables, rxj_load(c, table, rxj_uses(c, axes)));
    add_nest(s, axes, rxj_store(c, RXJ_LAST(s->tables), value), 0, 0);
    return RXJ_LAST(s->tables);
}

/* The stores may change their order, since each has a buffer of its own and none reads one. */
static bool split_store(splitter *s, rxj_stmt *store, int64_t begin, int64_t end) {
    rxj_context *c = s->c;
    rxj_expr *target = rxj_simplify(c, rxj_substitute(c, store->target, &s->values)),
             *value = rxj_simplify(c, rxj_substitute(c, store->value, &s->values));
    rxj_exprs loads = rxj_loads_in(c, rxj_tuple(c, RXJ_EXPRS(value, rxj_tuple(c, target->args))));
    RXJ_EACH (load, loads)
        if (rxj_get(&s->written, load->buffer->data))
            return false;
    if (rxj_get(&s->written, target->buffer->data) == s ||
        rxj_calls_with(value, RXJ_IMPURE | RXJ_DEVICE))
        return false;
    rxj_put(c, &s->written, target->buffer->data, s);
    add_nest(s, s->axes, rxj_store(c, target, tabulate(c, value, s)), begin, end);
    return true;
}

/* `axis < constant`, or NULL. */
static rxj_expr *range_test(const splitter *s, rxj_stmts body) {
    if (body.count != 1 || body.at[0]->kind != RXJ_IF || body.at[0]->value->kind != RXJ_LT)
        return NULL;
    rxj_context *c = s->c;
    rxj_exprs sides = rxj_substitute_all(c, body.at[0]->value->args, &s->values);
    rxj_expr *axis = rxj_simplify_index(c, sides.at[0]);
    bool is_test = axis->kind == RXJ_VAR && rxj_has_axis(s->axes, axis->var) &&
                   axis->var->extent->kind == RXJ_INT && sides.at[1]->kind == RXJ_INT;
    return is_test ? rxj_tuple(c, RXJ_EXPRS(axis, sides.at[1])) : NULL;
}

static bool split_range(splitter *s, rxj_stmts body, int64_t begin, int64_t end) {
    if (body.count == 1 && body.at[0]->kind == RXJ_STORE)
        return split_store(s, body.at[0], begin, end);
    rxj_expr *test = range_test(s, body);
    int64_t middle = test && test->args.at[0]->var == s->chosen ? test->args.at[1]->integer : begin;
    return begin < middle && middle < end && split_range(s, body.at[0]->body, begin, middle) &&
           split_range(s, body.at[0]->other, middle, end);
}

static void split_nests(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    splitter *all = data, s = {c, .written = rxj_written_data(c, rxj_one_stmt(c, stmt))};
    rxj_stmts body = rxj_enter_loops(c, rxj_one_stmt(c, stmt), &s.values, &s.axes);
    rxj_expr *test = range_test(&s, body);
    s.chosen = test ? test->args.at[0]->var : NULL;
    if (!test || !split_range(&s, body, 0, s.chosen->extent->integer)) {
        RXJ_PUSH(c, *out,
                 stmt->kind == RXJ_IF ? rxj_rewrite_bodies(c, stmt, split_nests, all) : stmt);
        return;
    }
    rxj_push_all(c, &all->declarations, s.declarations);
    rxj_push_all(c, out, s.nests);
    all->has_changed = true;
}

struct rxj_kernel *rxj_split_by_ranges(rxj_context *c, rxj_kernel *kernel) {
    splitter all = {c};
    rxj_stmts body = rxj_rewrite_stmts(c, kernel->body, split_nests, &all);
    struct rxj_kernel *split = rxj_copy(c, kernel, sizeof *kernel);
    split->body = all.declarations;
    rxj_push_all(c, &split->body, body);
    return all.has_changed ? split : NULL;
}

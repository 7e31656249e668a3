#include "schedule/paged/summary.h"

#include "ir/arith.h"
#include "ir/nest.h"
#include "schedule/paged/formulas.h"
#include "schedule/stage/axes.h"
#include "schedule/stage/formula.h"

enum { MAX_RANK = 4, MAX_NODES = 1 << 15, MAX_STATEMENTS = 1 << 10 };

/* One of the kernel's own. Where a loop takes a slice of it at each step, `at` has that loop's axis
 * and `value` describes just the slice. The other dimensions have a placeholder. */
typedef struct array {
    rxj_buffer *buffer;
    rxj_expr *shape[MAX_RANK], *at[MAX_RANK], *value;
} array;

typedef RXJ_VEC(array) arrays;

typedef struct runner {
    rxj_context *c;
    rxj_summary summary;
    rxj_map values;
    rxj_expr_rewriter *known;
    void *data;
    rxj_expr *placeholders[MAX_RANK];
    arrays arrays;
    rxj_vars axes;
    rxj_map stored; /* the data of the parameters that have been stored to */
    bool is_conditional;
    size_t statements;
} runner;

static void give_up(runner *r, const char *obstacle) {
    r->summary.obstacle = r->summary.obstacle ? r->summary.obstacle : obstacle;
}

static arrays copy_arrays(const runner *r) {
    arrays copy = {0};
    RXJ_EACH (a, r->arrays)
        RXJ_PUSH(r->c, copy, a);
    return copy;
}

static array *find_array(const runner *r, rxj_buffer *buffer) {
    for (size_t i = 0; i < r->arrays.count; i++)
        if (r->arrays.at[i].buffer == buffer)
            return &r->arrays.at[i];
    return NULL;
}

/* A value of which nothing is known, for each step of the loops around and each element. */
static rxj_expr *new_unknown(const runner *r, const array *a) {
    rxj_exprs indices = rxj_uses(r->c, r->axes);
    for (size_t d = 0; d < a->buffer->shape.count; d++)
        if (a->at[d] == r->placeholders[d])
            RXJ_PUSH(r->c, indices, a->at[d]);
    return rxj_load(r->c, rxj_new_buffer(r->c, a->buffer->name, a->buffer->dtype, indices),
                    indices);
}

/* Formulas share their operands, so one can double with each statement. */
static rxj_expr *if_small(runner *r, rxj_expr *e) {
    if (rxj_node_count(e) <= MAX_NODES)
        return e;
    give_up(r, "its formulas are too long");
    return rxj_number(r->c, e->dtype, 0);
}

/* ---- Expressions ---- */

static bool is_own_index(runner *r, const array *a, size_t d, rxj_expr *index) {
    return a->at[d] != r->placeholders[d] && rxj_prove_equal(r->c, index, a->at[d]) &&
           rxj_prove_within(r->c, index, a->shape[d]);
}

static rxj_expr *read_array(runner *r, const array *a, rxj_exprs indices) {
    rxj_map values = {0};
    for (size_t d = 0; d < indices.count; d++) {
        if (a->at[d] == r->placeholders[d] && rxj_prove_within(r->c, indices.at[d], a->shape[d]))
            rxj_put(r->c, &values, a->at[d]->var, indices.at[d]);
        else if (!is_own_index(r, a, d, indices.at[d]))
            give_up(r, rxj_format(r->c, "it is not clear which element of %s it reads",
                                  a->buffer->name));
    }
    return values.count ? rxj_decide(r->c, rxj_substitute(r->c, a->value, &values)) : a->value;
}

static rxj_expr *evaluate(rxj_context *c, rxj_expr *e, void *data) {
    runner *r = data;
    if (r->summary.obstacle)
        return e;
    if (e->dtype.lanes > 1 || (e->kind == RXJ_LOAD && rxj_mask_of(e)) ||
        (e->kind == RXJ_INTRINSIC && !rxj_is_intrinsic_with(e, RXJ_LANEWISE))) {
        give_up(r, "it has vectors, or calls that are not arithmetic");
        return e;
    }
    if (e->kind == RXJ_VAR)
        return rxj_substitute(c, e, &r->values);
    e = if_small(r, rxj_rewrite_args(c, e, evaluate, r));
    if (e->kind != RXJ_LOAD || r->summary.obstacle)
        return e;
    const array *a = find_array(r, e->buffer);
    if (rxj_get(&r->stored, e->buffer->data))
        give_up(r, rxj_format(c, "it reads %s after it has written there", e->buffer->name));
    return a ? read_array(r, a, e->args) : r->known(c, e, r->data);
}

static rxj_expr *evaluate_size(runner *r, rxj_expr *e) {
    return rxj_simplify_index(r->c, rxj_decide(r->c, evaluate(r->c, e, r)));
}

/* ---- Statements ---- */

static void run_all(runner *r, rxj_stmts stmts);

static void declare(runner *r, rxj_stmt *stmt) {
    array a = {stmt->buffer};
    bool is_memory =
        stmt->flavor == RXJ_BLOCK_ALLOC || stmt->flavor == RXJ_ALLOC || stmt->flavor == RXJ_SCALAR;
    if (!is_memory || a.buffer->shape.count > MAX_RANK || a.buffer->strides.count) {
        give_up(r, rxj_format(r->c, "%s is not a plain array", a.buffer->name));
        return;
    }
    for (size_t d = 0; d < a.buffer->shape.count; d++) {
        a.shape[d] = evaluate_size(r, a.buffer->shape.at[d]);
        a.at[d] = rxj_is_int(a.shape[d], 1) ? rxj_int(r->c, 0) : r->placeholders[d];
    }
    a.value = stmt->value ? rxj_cast(r->c, a.buffer->dtype, evaluate(r->c, stmt->value, r))
                          : new_unknown(r, &a);
    RXJ_PUSH(r->c, r->arrays, a);
}

static void store(runner *r, rxj_stmt *stmt) {
    rxj_context *c = r->c;
    rxj_expr *value = rxj_cast(c, stmt->target->dtype, evaluate(c, stmt->value, r)),
             *target = rxj_rewrite_args(c, stmt->target, evaluate, r);
    array *a = find_array(r, target->buffer);
    bool is_plain = !rxj_mask_of(target) && (a || !r->is_conditional);
    for (size_t d = 0; is_plain && a && d < target->args.count; d++)
        is_plain = is_own_index(r, a, d, target->args.at[d]);
    if (!is_plain)
        give_up(r, rxj_format(c, "it is not clear which elements of %s it writes",
                              target->buffer->name));
    if (a) {
        a->value = value;
        return;
    }
    rxj_put(c, &r->stored, target->buffer->data, target);
    RXJ_PUSH(c, r->summary.results, {target, value, rxj_concat_axes(c, r->axes, (rxj_vars){0})});
}

static void branch(runner *r, rxj_stmt *stmt) {
    rxj_expr *condition = rxj_decide(r->c, evaluate(r->c, stmt->value, r));
    if (condition->kind == RXJ_INT) {
        run_all(r, condition->integer ? stmt->body : stmt->other);
        return;
    }
    bool was_conditional = r->is_conditional;
    arrays before = copy_arrays(r);
    r->is_conditional = true;
    run_all(r, stmt->body);
    arrays then = r->arrays;
    r->arrays = before;
    run_all(r, stmt->other);
    r->is_conditional = was_conditional;
    for (size_t i = 0; i < r->arrays.count; i++) {
        rxj_expr **value = &r->arrays.at[i].value;
        if (*value != then.at[i].value)
            *value = if_small(r, rxj_choose(r->c, RXJ_SELECT, condition, then.at[i].value, *value));
    }
}

/* ---- Loops ---- */

typedef struct loop {
    rxj_var *var, *axis;
    rxj_stmts body;
    rxj_map written;
    arrays start, before;
    rxj_exprs nexts, totals; /* of its sums and maxima */
} loop;

/* A body that is only `if var < limit` ends the loop there. */
static loop read_loop(runner *r, rxj_stmt *stmt) {
    rxj_context *c = r->c;
    loop l = {stmt->var, .body = stmt->body, rxj_written_data(c, stmt->body), copy_arrays(r)};
    rxj_expr *extent = stmt->extent;
    rxj_stmt *guard = l.body.count == 1 ? l.body.at[0] : NULL;
    if (guard && guard->kind == RXJ_IF && !guard->other.count && guard->value->kind == RXJ_LT) {
        rxj_expr *index = guard->value->args.at[0], *limit = guard->value->args.at[1];
        bool ends = index->kind == RXJ_VAR && index->var == l.var && !rxj_mentions(limit, l.var);
        rxj_exprs loads = rxj_loads_in(c, limit);
        RXJ_EACH (load, loads)
            ends &= !rxj_get(&l.written, load->buffer->data);
        extent = ends ? rxj_binary(c, RXJ_MIN, extent, limit) : extent;
        l.body = ends ? guard->body : l.body;
    }
    l.axis = rxj_new_axis(c, l.var->name, evaluate_size(r, extent));
    if ((stmt->min && !rxj_is_int(stmt->min, 0)) ||
        (stmt->flavor != RXJ_SERIAL && stmt->flavor != RXJ_UNROLLED))
        give_up(r, rxj_format(c, "its loop over %s is not serial and from 0", l.var->name));
    return l;
}

/* The dimension in which a store to `buffer` has the index `var`, or MAX_RANK. */
static size_t sliced_dimension(rxj_stmts stmts, rxj_buffer *buffer, rxj_var *var) {
    size_t found = MAX_RANK;
    RXJ_EACH (stmt, stmts) {
        bool is_store = stmt->kind == RXJ_STORE && stmt->target->buffer == buffer;
        for (size_t d = 0; is_store && d < buffer->shape.count; d++)
            if (rxj_mentions(stmt->target->args.at[d], var))
                return d;
        found = found < MAX_RANK ? found : sliced_dimension(stmt->body, buffer, var);
        found = found < MAX_RANK ? found : sliced_dimension(stmt->other, buffer, var);
    }
    return found;
}

static void enter_loop(runner *r, const loop *l, array *a) {
    size_t d = sliced_dimension(l->body, a->buffer, l->var);
    if (d == MAX_RANK || a->at[d] != r->placeholders[d]) {
        a->value = new_unknown(r, a);
        return;
    }
    a->at[d] = rxj_use(r->c, l->axis);
    a->value = rxj_replace(r->c, a->value, r->placeholders[d]->var, a->at[d]);
}

/* All slices together, or NULL if the loop took none. */
static rxj_expr *join_slices(const runner *r, const loop *l, size_t i) {
    rxj_context *c = r->c;
    const array *a = &r->arrays.at[i], *start = &l->start.at[i];
    for (size_t d = 0; d < a->buffer->shape.count; d++) {
        if (a->at[d] == start->at[d])
            continue;
        rxj_expr *slice = rxj_replace(c, a->value, l->axis, start->at[d]), *end = l->axis->extent;
        return rxj_prove_equal(c, end, a->shape[d])
                   ? slice
                   : rxj_choose(c, RXJ_SELECT, rxj_binary(c, RXJ_LT, start->at[d], end), slice,
                                start->value);
    }
    return NULL;
}

/* Whether `e` depends on what an earlier step has left. */
static bool is_carried(const runner *r, const loop *l, rxj_expr *e) {
    RXJ_EACH (a, l->before)
        if (a.value->kind == RXJ_LOAD && rxj_get(&r->summary.recurrences, a.value->buffer) == l &&
            rxj_reads(r->c, e, a.value->buffer, NULL))
            return true;
    return false;
}

/* The total of a sum or of a maximum, or NULL. */
static rxj_expr *reduce(const runner *r, loop *l, size_t i) {
    rxj_context *c = r->c;
    rxj_expr *next = r->arrays.at[i].value, *total = NULL;
    if (!rxj_is_float(next->dtype) || (next->kind != RXJ_ADD && next->kind != RXJ_MAX))
        return NULL;
    for (size_t side = 0; side < 2 && !total; side++)
        if (rxj_compare(next->args.at[side], l->before.at[i].value) == 0 &&
            !is_carried(r, l, next->args.at[!side]))
            total = rxj_binary(c, next->kind, l->start.at[i].value,
                               rxj_reduction(c, next->kind, l->axis, next->args.at[!side]));
    if (total) {
        RXJ_PUSH(c, l->nexts, next);
        RXJ_PUSH(c, l->totals, total);
    }
    return total;
}

/* What the last step leaves, if that depends on the step only through its totals; else NULL. */
static rxj_expr *last_value(const runner *r, const loop *l, size_t i) {
    rxj_expr *value = r->arrays.at[i].value;
    for (size_t k = 0; k < l->nexts.count; k++)
        value = rxj_replace_subexpr(r->c, value, l->nexts.at[k], l->totals.at[k]);
    bool runs = rxj_prove_at_most(r->c, rxj_int(r->c, 1), l->axis->extent);
    return runs && !rxj_mentions(value, l->axis) ? value : NULL;
}

/* What it carries is first entered among the recurrences as the loop itself, to mark it. */
static void leave_loop(runner *r, loop *l) {
    rxj_context *c = r->c;
    rxj_expr **finals = (rxj_expr **)rxj_alloc(c, l->before.count, sizeof *finals);
    for (size_t i = 0; i < l->before.count; i++) {
        bool is_written = rxj_get(&l->written, l->start.at[i].buffer->data);
        finals[i] = is_written ? join_slices(r, l, i) : l->start.at[i].value;
        if (!finals[i])
            rxj_put(c, &r->summary.recurrences, l->before.at[i].value->buffer, l);
    }
    for (size_t i = 0; i < l->before.count; i++)
        finals[i] = finals[i] ? finals[i] : reduce(r, l, i);
    for (size_t i = 0; i < l->before.count; i++)
        finals[i] = finals[i] ? finals[i] : last_value(r, l, i);
    for (size_t i = 0; i < l->before.count; i++) {
        rxj_expr *before = l->before.at[i].value;
        if (before->kind == RXJ_LOAD && rxj_get(&r->summary.recurrences, before->buffer) == l) {
            finals[i] = finals[i] ? finals[i] : rxj_replace(c, before, l->axis, l->axis->extent);
            rxj_put(c, &r->summary.recurrences, before->buffer,
                    RXJ_NEW(c, rxj_recurrence, l->axis, l->start.at[i].value, before,
                            r->arrays.at[i].value, finals[i]));
        }
        l->start.at[i].value = if_small(r, finals[i]);
    }
    r->arrays = l->start;
}

static void run_loop(runner *r, rxj_stmt *stmt) {
    loop l = read_loop(r, stmt);
    bool is_one_step = rxj_is_int(l.axis->extent, 1);
    rxj_put(r->c, &r->values, l.var, is_one_step ? rxj_int(r->c, 0) : rxj_use(r->c, l.axis));
    if (is_one_step) {
        run_all(r, l.body);
        return;
    }
    RXJ_PUSH(r->c, r->axes, l.axis);
    for (size_t i = 0; i < r->arrays.count; i++)
        if (rxj_get(&l.written, r->arrays.at[i].buffer->data))
            enter_loop(r, &l, &r->arrays.at[i]);
    l.before = copy_arrays(r);
    run_all(r, l.body);
    r->axes.count--;
    leave_loop(r, &l);
}

static void run(runner *r, rxj_stmt *stmt) {
    rxj_context *c = r->c;
    switch (stmt->kind) {
    case RXJ_STORE: store(r, stmt); break;
    case RXJ_AXIS:
    case RXJ_LET: rxj_put(c, &r->values, stmt->var, evaluate(c, stmt->value, r)); break;
    case RXJ_DECLARE: declare(r, stmt); break;
    case RXJ_FOR: run_loop(r, stmt); break;
    case RXJ_IF: branch(r, stmt); break;
    case RXJ_EVALUATE: evaluate(c, stmt->value, r); break;
    case RXJ_ASSERT:
        if (!rxj_is_int(rxj_decide(c, evaluate(c, stmt->value, r)), 1))
            give_up(r, "an assert of its own may fail");
        break;
    case RXJ_BLOCK:
        if (stmt->value)
            give_up(r, "a block has a predicate");
        RXJ_EACH (axis, stmt->other)
            run(r, axis);
        run_all(r, stmt->body);
        break;
    default: give_up(r, "it has a while loop, an init or an attribute");
    }
}

static void run_all(runner *r, rxj_stmts stmts) {
    size_t outer_arrays = r->arrays.count;
    for (size_t i = 0; i < stmts.count && !r->summary.obstacle; i++) {
        run(r, stmts.at[i]);
        if (++r->statements > MAX_STATEMENTS)
            give_up(r, "it is too long");
    }
    r->arrays.count = outer_arrays;
}

rxj_summary rxj_summarise(rxj_context *c, rxj_kernel *kernel, rxj_map values,
                          rxj_expr_rewriter *known, void *data) {
    runner r = {c, .values = values, known, data};
    for (size_t d = 0; d < MAX_RANK; d++)
        r.placeholders[d] = rxj_new_size(c, "index");
    run_all(&r, kernel->body);
    return r.summary;
}

rxj_recurrence rxj_recurrence_of(rxj_context *c, const rxj_summary *summary, rxj_expr *load) {
    const rxj_recurrence *r =
        load->kind == RXJ_LOAD ? rxj_get(&summary->recurrences, load->buffer) : NULL;
    if (!r)
        return (rxj_recurrence){0};
    rxj_map values = {0};
    for (size_t d = 0; d < load->args.count; d++)
        if (r->before->args.at[d]->var != r->axis)
            rxj_put(c, &values, r->before->args.at[d]->var, load->args.at[d]);
    rxj_exprs parts =
        rxj_substitute_all(c, RXJ_EXPRS(r->start, r->before, r->next, r->after), &values);
    return (rxj_recurrence){r->axis, parts.at[0], parts.at[1], parts.at[2], parts.at[3]};
}

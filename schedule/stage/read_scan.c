/* Recognises scans, which are written in one of two ways:
 *
 *   for i:                                    for i:
 *       total = start                             out[i, 0] = x[i, 0]
 *       for k in range(n):                        for k in range(n - 1):
 *           total = total + x[i, k]                   out[i, k + 1] = out[i, k] + x[i, k + 1]
 *           out[i, k] = f(total)
 *
 * If the first stores before it adds, the scan is exclusive. */
#include "schedule/stage/read_scan.h"
#include "ir/arith.h"
#include "ir/nest.h"
#include "schedule/bounds/checks.h"
#include "schedule/stage/formula.h"

typedef struct scan {
    rxj_stage_reader *r;
    rxj_vars outer;
    rxj_recurrence written;
    rxj_exprs results; /* variables for what the targets hold after a step */
    rxj_stmts stores;  /* of the outputs, in terms of those */
} scan;

static rxj_expr *resolve(const scan *s, rxj_expr *e) {
    return rxj_simplify(s->r->c, rxj_substitute(s->r->c, e, s->r->values));
}

static rxj_expr *replace_all(rxj_context *c, rxj_expr *e, rxj_exprs from, rxj_exprs to) {
    for (size_t i = 0; i < from.count; i++)
        e = rxj_replace_subexpr(c, e, from.at[i], to.at[i]);
    return e;
}

static bool mentions_any(rxj_expr *e, rxj_exprs variables) {
    RXJ_EACH (variable, variables)
        if (rxj_mentions(e, variable->var))
            return true;
    return false;
}

static void add_target(scan *s, rxj_expr *target, rxj_expr *start) {
    rxj_context *c = s->r->c;
    RXJ_PUSH(c, s->written.targets, target);
    RXJ_PUSH(c, s->written.starts, start);
    RXJ_PUSH(c, s->written.updates, NULL);

    RXJ_PUSH(c, s->results, rxj_use(c, rxj_new_var(c, "result", target->dtype)));
}

/* ---- With accumulators ---- */

static bool read_accumulators(scan *s, rxj_stmts stmts) {
    rxj_context *c = s->r->c;
    rxj_map declared = {0};
    RXJ_EACH (stmt, stmts) {
        bool owns = stmt->flavor == RXJ_SCALAR || stmt->flavor == RXJ_ALLOC ||
                    stmt->flavor == RXJ_BLOCK_ALLOC;
        if (stmt->kind == RXJ_DECLARE && owns && stmt->value)
            add_target(s, rxj_load(c, stmt->buffer, RXJ_NO_EXPRS), resolve(s, stmt->value));
        else if (stmt->kind == RXJ_DECLARE && owns)
            rxj_put(c, &declared, stmt->buffer, stmt);
        else if (stmt->kind == RXJ_STORE && rxj_get(&declared, stmt->target->buffer) &&
                 rxj_is_int(rxj_product(c, stmt->target->buffer->shape), 1))
            add_target(s, resolve(s, stmt->target), resolve(s, stmt->value));
        else
            return false;
    }
    return s->results.count > 0;
}

/* Puts its result for each target that has been updated. This comes before any variable is
 * resolved, since a target in the value of that is the one from before its update. */
static rxj_expr *with_results(rxj_context *c, rxj_expr *e, void *data) {
    const scan *s = data;
    for (size_t i = 0; e->kind == RXJ_LOAD && i < s->results.count; i++)
        if (s->written.updates.at[i] && rxj_compare(resolve(s, e), s->written.targets.at[i]) == 0)
            return s->results.at[i];
    return rxj_rewrite_args(c, e, with_results, data);
}

static bool read_step(scan *s, rxj_stmt *stmt) {
    rxj_context *c = s->r->c;
    if ((stmt->kind != RXJ_LET && stmt->kind != RXJ_STORE) ||
        !rxj_is_scalar_arithmetic(stmt->value) || rxj_calls_with(stmt->value, RXJ_IMPURE))
        return false;
    rxj_recurrence *w = &s->written;
    rxj_expr *value = resolve(s, with_results(c, stmt->value, s));
    if (stmt->kind == RXJ_LET) {
        rxj_put(c, s->r->values, stmt->var, value);
        return rxj_node_count(value) <= RXJ_MAX_LET_NODES;
    }
    rxj_expr *target = resolve(s, stmt->target);
    for (size_t i = 0; i < w->targets.count; i++) {
        if (rxj_compare(target, w->targets.at[i]) != 0)
            continue;
        bool is_first = !w->updates.at[i];
        w->updates.at[i] = value;
        return is_first;
    }
    RXJ_PUSH(c, s->stores, rxj_store(c, target, value));
    return true;
}

static bool read_steps(scan *s, rxj_stmts body) {
    RXJ_EACH (stmt, body)
        if (!read_step(s, stmt))
            return false;
    RXJ_EACH (update, s->written.updates)
        if (!update || mentions_any(update, s->results))
            return false;
    return s->stores.count > 0;
}

/* ---- From the element before ---- */

static bool read_shifted(scan *s, rxj_stmt *first, rxj_stmts body) {
    rxj_context *c = s->r->c;
    if (body.count != 1 || body.at[0]->kind != RXJ_STORE)
        return false;
    rxj_var *late = s->written.steps.at[0];
    rxj_expr *one = rxj_int(c, 1), *zero = rxj_int(c, 0);
    rxj_var *step =
        rxj_new_axis(c, late->name, rxj_simplify_index(c, rxj_add(c, late->extent, one)));
    rxj_expr *target = resolve(s, body.at[0]->target), *value = resolve(s, body.at[0]->value);
    rxj_expr *before =
        rxj_simplify(c, rxj_replace(c, target, late, rxj_sub(c, rxj_use(c, late), one)));
    rxj_exprs terms = {0};
    rxj_reducer *reducer = rxj_match_reducer(c, RXJ_EXPRS(before), RXJ_EXPRS(value), &terms);
    rxj_expr *identity = reducer ? rxj_reducer_identity(c, reducer, value->dtype) : NULL;
    if (!identity || !rxj_is_scalar_arithmetic(value))
        return false;
    rxj_expr *own = rxj_tuple(c, RXJ_EXPRS(target, terms.at[0]));
    own = rxj_simplify(c, rxj_replace(c, own, late, rxj_sub(c, rxj_use(c, step), one)));
    if (rxj_compare(rxj_simplify(c, rxj_replace(c, own, step, zero)),
                    resolve(s, rxj_tuple(c, RXJ_EXPRS(first->target, first->value)))) != 0)
        return false;
    s->written.steps = rxj_one_axis(c, step);
    add_target(s, before, identity);
    s->written.updates = rxj_combine(c, reducer, s->written.targets, rxj_exprs_from(own->args, 1));
    RXJ_PUSH(c, s->stores, rxj_store(c, own->args.at[0], s->results.at[0]));
    return true;
}

/* ---- The stages ---- */

/* The outer loops must run through the other dimensions in order, however they divide them up. */
static bool read_axes(const scan *s, rxj_expr *target, rxj_stage *stage) {
    rxj_context *c = s->r->c;
    rxj_var *step = stage->reduce_axes.at[0];
    rxj_exprs at = {0};
    for (size_t d = 0; d < target->args.count; d++) {
        rxj_expr *dim = target->buffer->shape.at[d];
        bool is_scanned = rxj_compare(target->args.at[d], rxj_use(c, step)) == 0 &&
                          rxj_prove_equal(c, dim, step->extent);
        RXJ_PUSH(c, at,
                 rxj_use(c, is_scanned ? step : rxj_new_axis(c, rxj_format(c, "i%zu", d), dim)));
    }
    rxj_set_indices(c, stage, at);
    rxj_exprs extents = rxj_extents(c, stage->axes), outer = rxj_extents(c, s->outer),
              digits =
                  rxj_delinearize(c, rxj_linearize(c, rxj_uses(c, stage->axes), extents), outer);
    rxj_map values = {0};
    for (size_t i = 0; i < s->outer.count; i++)
        rxj_put(c, &values, s->outer.at[i], digits.at[i]);
    rxj_substitute_in_stage(c, stage, &values);
    return stage->axes.count + 1 == at.count && !target->buffer->strides.count &&
           rxj_prove_equal(c, rxj_product(c, extents), rxj_product(c, outer)) &&
           rxj_compare(rxj_simplify(c, rxj_substitute(c, target, &values)),
                       rxj_stage_target(c, stage)) == 0;
}

static bool reads_what_it_writes(const scan *s, const rxj_stage *stage, rxj_stmt *own) {
    rxj_context *c = s->r->c;
    rxj_expr *all = rxj_tuple(c, RXJ_EXPRS(stage->term, stage->value));
    RXJ_EACH (target, s->written.targets)
        if (rxj_reads(c, all, target->buffer, NULL))
            return true;
    RXJ_EACH (store, s->stores)
        if (rxj_reads(c, all, store->target->buffer, NULL) ||
            (store != own && store->target->buffer->data == stage->out->data))
            return true;
    return false;
}

/* An exclusive scan is the inclusive one of its terms, each a step later. */
static void delay_terms(rxj_context *c, rxj_stage *stage) {
    rxj_var *step = stage->reduce_axes.at[0];
    rxj_expr *before = rxj_sub(c, rxj_use(c, step), rxj_int(c, 1)),
             *has_term = rxj_binary(c, RXJ_GE, before, rxj_int(c, 0));
    rxj_exprs terms = rxj_members_of(c, rxj_replace(c, stage->term, step, before));
    for (size_t i = 0; i < terms.count; i++)
        terms.at[i] = rxj_choose(c, RXJ_IF_THEN_ELSE, has_term, terms.at[i], stage->starts.at[i]);
    stage->term = rxj_from_members(c, terms);
}

static bool add_stages(const scan *s, rxj_loc loc) {
    rxj_context *c = s->r->c;
    rxj_stages stages = s->r->stages;
    RXJ_EACH (store, s->stores) {
        rxj_stage stage = {s->r->name, loc, store->target->buffer, .is_scan = true};
        rxj_exprs held = rxj_read_recurrence(s->r, s->written, &stage);
        if (!held.count)
            return false;
        bool is_exclusive = !mentions_any(store->value, s->results) && !rxj_order_matters(&stage);
        if (is_exclusive)
            delay_terms(c, &stage);
        stage.value = rxj_check_indices(
            c, replace_all(c, store->value, is_exclusive ? s->written.targets : s->results, held));
        if (reads_what_it_writes(s, &stage, store) || !read_axes(s, store->target, &stage))
            return false;
        RXJ_PUSH(c, stages, stage);
    }
    s->r->stages = stages;
    return true;
}

bool rxj_read_scan(rxj_stage_reader *r, rxj_stmt *stmt) {
    scan s = {r};
    rxj_stmts body = rxj_enter_loops(r->c, rxj_one_stmt(r->c, stmt), r->values, &s.outer);
    if (body.count < 2)
        return false;
    rxj_stmts before = {body.at, body.count - 1, 0};
    rxj_stmts step =
        rxj_enter_loops(r->c, rxj_one_stmt(r->c, RXJ_LAST(body)), r->values, &s.written.steps);
    if (s.written.steps.count != 1 ||
        rxj_axes_in(r->c, s.outer, s.written.steps.at[0]->extent, true).count)
        return false;
    bool is_scan = before.count == 1 && before.at[0]->kind == RXJ_STORE
                       ? read_shifted(&s, before.at[0], step)
                       : read_accumulators(&s, before) && read_steps(&s, step);
    return is_scan && add_stages(&s, stmt->loc);
}

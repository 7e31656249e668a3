/* Splits a reduction whose axis is bound to threads in three.
 *
 *   for t in threads: for k in range(n): with T.sblock(): out[i] += f(t, k)
 * becomes
 *   partial = 0
 *   for t in threads: for k in range(n): partial += f(t, k)
 *   total = allreduce(partial)
 *   out[i] = start + total
 */
#include "schedule/lower/lowering.h"

typedef struct reduction {
    rxj_lowering *l;
    rxj_stmt *block;
    rxj_update update;
    rxj_stmts spatial;  /* the other loops between the outermost reduce loop and the block */
    rxj_exprs tests;    /* the conditions between them */
    rxj_map vanishing;  /* the variables between them that have no value afterwards */
    rxj_exprs partials; /* one element for each target */
    rxj_allreduce *allreduce;
} reduction;

/* The place inside a block that reduces over `axis`, or NULL. */
static rxj_place *find_block(rxj_context *c, rxj_stmts stmts, rxj_place *place, rxj_var *axis) {
    RXJ_EACH (stmt, stmts) {
        rxj_place *found = rxj_inside(c, place, stmt, false);
        if (stmt->kind != RXJ_BLOCK || !rxj_mentions(stmt->value, axis))
            found = find_block(c, stmt->body, found, axis);
        found = found ? found : find_block(c, stmt->other, rxj_inside(c, place, stmt, true), axis);
        if (found)
            return found;
    }
    return NULL;
}

static void survey_loop(reduction *r, rxj_stmt *loop) {
    size_t dim = rxj_launch_dim(loop);
    if (!rxj_mentions(r->block->value, loop->var)) {
        RXJ_PUSH(r->l->c, r->spatial, loop);
        return;
    }
    if (rxj_is_thread_loop(loop) && (dim < RXJ_GRID_DIMS || dim == RXJ_LAUNCH_DIMS))
        rxj_refuse_schedule(r->l->of, loop->loc, "only threadIdx can be a reduce axis, not %s",
                            loop->name);
    if (rxj_is_thread_loop(loop))
        r->allreduce->dims[dim] = true;
    rxj_put(r->l->c, &r->vanishing, loop->var, loop);
}

static void survey(reduction *r, rxj_place *place) {
    rxj_context *c = r->l->c;
    rxj_stmt *stmt = place->stmt;
    if (place->outer)
        survey(r, place->outer);
    rxj_stmts inside = place->is_else ? stmt->other : stmt->body;
    RXJ_EACH (inner, inside)
        if (inner->kind == RXJ_LET)
            rxj_put(c, &r->vanishing, inner->var, inner);
    if (stmt->kind == RXJ_FOR)
        survey_loop(r, stmt);
    else if (stmt->kind == RXJ_IF)
        rxj_push_conjuncts(c, &r->tests, place->is_else ? rxj_not(c, stmt->value) : stmt->value);
    else if (stmt != r->block)
        rxj_refuse_schedule(r->l->of, stmt->loc,
                            "this cannot be inside a reduction across threads");
}

/* The results are written after the loops, so nothing else in there may depend on them. */
static void require_separable(const reduction *r, rxj_stmt *outermost) {
    rxj_context *c = r->l->c;
    rxj_touches all = rxj_touches_in(c, outermost->body, NULL);
    rxj_touches own = rxj_touches_in(c, rxj_one_stmt(c, r->block), NULL);
    RXJ_EACH (axis, r->block->value->args)
        if (!rxj_get(&r->vanishing, axis->var))
            rxj_refuse_schedule(r->l->of, r->block->loc,
                                "this reduces over threads, and also over launches");
    for (size_t i = 0; i < r->update.targets.count; i++) {
        rxj_expr *target = r->update.targets.at[i];
        rxj_var *data = target->buffer->data;
        rxj_buffers inner = rxj_allocations_in(c, outermost->body);
        bool is_entangled =
            rxj_touches_of(c, all, data, false).count != rxj_touches_of(c, own, data, false).count;
        RXJ_EACH (buffer, inner)
            is_entangled |= buffer->data == data;
        if (is_entangled || rxj_varies(&r->vanishing, target) ||
            rxj_varies(&r->vanishing, r->update.starts.at[i]))
            rxj_refuse_schedule(
                r->l->of, target->loc,
                "%s is reduced across threads, but is used or placed within the reduction",
                target->buffer->name);
    }
}

/* A thread keeps a partial result for each iteration of the spatial loops that it runs itself. */
static void declare_partials(reduction *r, rxj_stmts *out) {
    rxj_context *c = r->l->c;
    rxj_vars axes = {0};
    rxj_exprs shape = {0};
    RXJ_EACH (loop, r->spatial) {
        bool is_own = rxj_launch_dim(loop) == RXJ_LAUNCH_DIMS;
        if ((is_own && loop->extent->kind != RXJ_INT) || rxj_varies(&r->vanishing, loop->extent))
            rxj_refuse_schedule(
                r->l->of, loop->loc,
                "inside a reduction across threads, this loop needs a constant extent");
        if (is_own) {
            RXJ_PUSH(c, axes, loop->var);
            RXJ_PUSH(c, shape, rxj_int(c, rxj_max(loop->extent->integer, 1)));
        }
    }
    RXJ_EACH (identity, r->update.reducer.identities) {
        struct rxj_buffer *partial = rxj_new_buffer(c, "partial", identity->dtype, shape);
        partial->scope = "local";
        RXJ_PUSH(c, r->partials, rxj_load(c, partial, rxj_uses(c, axes)));
        RXJ_PUSH(c, *out, rxj_declare(c, RXJ_ALLOC, partial));
        rxj_push_all(c, out,
                     rxj_serial_nest(
                         c, axes, rxj_one_stmt(c, rxj_store(c, RXJ_LAST(r->partials), identity))));
    }
}

static void accumulate(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    const reduction *r = data;
    if (stmt != r->block) {
        RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, stmt, accumulate, data));
        return;
    }
    rxj_push_all(c, out, r->update.lets);
    rxj_push_all(c, out, rxj_fold_into(c, &r->update.reducer, r->partials, r->update.terms));
}

static rxj_expr *is_in_range(rxj_context *c, rxj_expr *element) {
    rxj_expr *all = rxj_number(c, RXJ_BOOL, 1);
    for (size_t d = 0; d < element->buffer->shape.count; d++) {
        rxj_expr *index = element->args.at[d];
        if (index->dtype.lanes > 1 || rxj_contains(index, RXJ_LOAD))
            continue;
        all = rxj_binary(c, RXJ_AND, all, rxj_binary(c, RXJ_GE, index, rxj_int(c, 0)));
        all =
            rxj_binary(c, RXJ_AND, all, rxj_binary(c, RXJ_LT, index, element->buffer->shape.at[d]));
    }
    return rxj_simplify(c, all);
}

/* `writes`, under the tests that still mean something. One on a reduce axis does not, but may also
 * have been what kept the target within its buffer. */
static rxj_stmts where_reduced(const reduction *r, rxj_stmts writes) {
    rxj_context *c = r->l->c;
    bool has_lost = false;
    for (size_t i = r->tests.count; i-- > 0;) {
        bool vanishes = rxj_varies(&r->vanishing, r->tests.at[i]);
        writes = vanishes ? writes : rxj_when(c, r->tests.at[i], writes);
        has_lost |= vanishes;
    }
    return has_lost ? rxj_when(c, is_in_range(c, r->update.targets.at[0]), writes) : writes;
}

static rxj_stmts write_result(const reduction *r, size_t i) {
    rxj_context *c = r->l->c;
    const rxj_comm_reducer *reducer = &r->update.reducer;
    rxj_expr *target = r->update.targets.at[i], *start = r->update.starts.at[i];
    rxj_expr *value = rxj_use(c, r->allreduce->results.at[i]);
    if (rxj_compare(start, reducer->identities.at[i]) != 0)
        value = rxj_replace(c, rxj_replace(c, reducer->results.at[i], reducer->right.at[i], value),
                            reducer->left.at[i], start);
    return rxj_write_result(c, r->allreduce, target, value);
}

static rxj_stmts finish(const reduction *r) {
    rxj_context *c = r->l->c;
    struct rxj_stmt *allreduce = rxj_new_allreduce(r->l, r->block->loc, r->allreduce, r->partials);
    rxj_stmts writes = {0};
    for (size_t i = 0; i < r->partials.count; i++)
        rxj_push_all(c, &writes, write_result(r, i));
    allreduce->body = where_reduced(r, writes);
    rxj_stmts nest = rxj_one_stmt(c, allreduce);
    for (size_t i = r->spatial.count; i-- > 0;) {
        struct rxj_stmt *loop = rxj_loop_over(c, r->spatial.at[i]->var, nest);
        nest = rxj_launch_dim(r->spatial.at[i]) < RXJ_LAUNCH_DIMS
                   ? rxj_thread_loop(c, rxj_launch_dim(r->spatial.at[i]), loop->var, nest)
                   : rxj_one_stmt(c, loop);
    }
    return nest;
}

static void split(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *l) {
    rxj_place *place = stmt->kind == RXJ_FOR
                           ? find_block(c, stmt->body, rxj_inside(c, NULL, stmt, false), stmt->var)
                           : NULL;
    if (!place) {
        RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, stmt, split, l));
        return;
    }
    reduction r = {l, place->stmt, rxj_read_update(l, place->stmt)};
    r.allreduce = RXJ_NEW(c, rxj_allreduce, r.update.reducer);
    survey(&r, place);
    require_separable(&r, stmt);
    declare_partials(&r, out);
    split(c, rxj_rewrite_bodies(c, stmt, accumulate, &r), out, l);
    rxj_push_all(c, out, finish(&r));
}

rxj_stmts rxj_split_reductions(rxj_lowering *l, rxj_stmts body) {
    return rxj_rewrite_stmts(l->c, body, split, l);
}

/* Reads hand-written allreduces:
 *
 *   with T.attr(T.comm_reducer(combiner, identities), "reduce_scope", 0):
 *       T.tvm_thread_allreduce(count, terms..., condition, targets..., thread indices...)
 */
#include "schedule/lower/lowering.h"

typedef struct reader {
    rxj_lowering *l;
    rxj_expr *reducer; /* the innermost T.comm_reducer */
    rxj_place *place;
} reader;

typedef struct lambda {
    rxj_exprs parameters;
    const rxj_comm_reducer *reducer;
} lambda;

static rxj_expr *over_operands(rxj_context *c, rxj_expr *e, void *data) {
    const lambda *f = data;
    size_t count = f->reducer->left.count;
    for (size_t i = 0; i < 2 * count; i++)
        if (rxj_compare(e, f->parameters.at[i]) == 0)
            return rxj_use(c, i < count ? f->reducer->left.at[i] : f->reducer->right.at[i - count]);
    return rxj_rewrite_args(c, e, over_operands, data);
}

static rxj_comm_reducer read_reducer(rxj_context *c, rxj_expr *written) {
    rxj_exprs parts = written->args.at[0]->args, identities = written->args.at[1]->args;
    rxj_exprs results = RXJ_EXPRS(RXJ_LAST(parts));
    if (results.at[0]->kind == RXJ_FIELDS || results.at[0]->kind == RXJ_LIST)
        results = results.at[0]->args;
    if (results.count != identities.count || !results.count)
        rxj_fail(c, written->loc, "a reducer needs one result for each identity");
    rxj_comm_reducer reducer = {0};
    RXJ_EACH (identity, identities) {
        if (!rxj_is_number(identity->dtype) || rxj_contains(identity, RXJ_LOAD))
            rxj_fail(c, identity->loc, "an identity must be a number");
        rxj_extend_reducer(c, &reducer, identity);
    }
    RXJ_EACH (result, results)
        RXJ_PUSH(c, reducer.results, over_operands(c, result, &(lambda){parts, &reducer}));
    return reducer;
}

/* The index of a loop of one iteration has become a 0. */
static void read_dim(const reader *r, rxj_expr *call, rxj_expr *index, rxj_allreduce *allreduce) {
    index = rxj_without_casts(index);
    for (rxj_place *at = r->place; at && index->kind == RXJ_VAR; at = at->outer) {
        size_t dim = rxj_launch_dim(at->stmt);
        if (at->stmt->var == index->var && dim >= RXJ_GRID_DIMS && dim < RXJ_LAUNCH_DIMS) {
            allreduce->dims[dim] = true;
            return;
        }
    }
    if (!rxj_is_int(index, 0))
        rxj_fail(r->l->c, call->loc,
                 "an allreduce's last arguments must be indices of threadIdx loops");
}

static rxj_stmt *read_call(const reader *r, rxj_expr *call) {
    rxj_context *c = r->l->c;
    if (!r->reducer)
        rxj_fail(c, call->loc,
                 "an allreduce needs a \"reduce_scope\" with a T.comm_reducer around it");
    rxj_allreduce *allreduce = RXJ_NEW(c, rxj_allreduce, read_reducer(c, r->reducer));
    size_t count = allreduce->reducer.left.count;
    if (call->args.count < 2 * count + 2 || !rxj_is_int(call->args.at[0], (int64_t)count))
        rxj_fail(c, call->loc,
                 "expected %zu, that many values, a condition, and that many elements", count);
    for (size_t i = 2 * count + 2; i < call->args.count; i++)
        read_dim(r, call, call->args.at[i], allreduce);
    struct rxj_stmt *stmt =
        rxj_new_allreduce(r->l, call->loc, allreduce, (rxj_exprs){call->args.at + 1, count, 0});
    stmt->value = rxj_cast(c, RXJ_BOOL, call->args.at[count + 1]);
    for (size_t i = 0; i < count; i++) {
        rxj_expr *target = call->args.at[count + 2 + i];
        if (target->kind != RXJ_LOAD)
            rxj_fail(c, call->loc, "an allreduce's results must go to elements of buffers");
        RXJ_PUSH(
            c, stmt->body,
            rxj_write_result(c, allreduce, target, rxj_use(c, allreduce->results.at[i])).at[0]);
    }
    return stmt;
}

static void read_stmt(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    const reader *r = data;
    bool is_scope = stmt->kind == RXJ_ATTR;
    reader inside = {r->l, is_scope ? stmt->value : r->reducer,
                     rxj_inside(c, r->place, stmt, false)};
    if (is_scope)
        rxj_push_all(c, out, rxj_rewrite_stmts(c, stmt->body, read_stmt, &inside));
    else if (stmt->kind == RXJ_EVALUATE && stmt->value->kind == RXJ_INTRINSIC &&
             rxj_is(stmt->value->intrinsic->name, "T.tvm_thread_allreduce"))
        RXJ_PUSH(c, *out, read_call(r, stmt->value));
    else
        RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, stmt, read_stmt, &inside));
}

rxj_stmts rxj_read_allreduces(rxj_lowering *l, rxj_stmts body) {
    return rxj_rewrite_stmts(l->c, body, read_stmt, &(reader){.l = l});
}

#include "ir/tir.h"

rxj_stmts rxj_one_stmt(rxj_context *c, rxj_stmt *stmt) {
    rxj_stmts list = {0};
    RXJ_PUSH(c, list, stmt);
    return list;
}

void rxj_push_all(rxj_context *c, rxj_stmts *onto, rxj_stmts stmts) {
    RXJ_EACH (stmt, stmts)
        RXJ_PUSH(c, *onto, stmt);
}

rxj_stmt *rxj_store(rxj_context *c, rxj_expr *target, rxj_expr *value) {
    return RXJ_STMT(c, .kind = RXJ_STORE, .loc = target->loc, .target = target,
                    .value = rxj_cast(c, target->dtype, value));
}

rxj_stmt *rxj_let(rxj_context *c, rxj_var *var, rxj_expr *value) {
    return RXJ_STMT(c, .kind = RXJ_LET, .loc = var->loc, .var = var,
                    .value = rxj_cast(c, var->dtype, value));
}

rxj_stmt *rxj_declare(rxj_context *c, rxj_flavor flavor, rxj_buffer *buffer) {
    return RXJ_STMT(c, .kind = RXJ_DECLARE, .flavor = flavor, .loc = buffer->loc, .buffer = buffer);
}

struct rxj_stmt *rxj_loop_over(rxj_context *c, rxj_var *axis, rxj_stmts body) {
    return RXJ_NEW(c, struct rxj_stmt, .kind = RXJ_FOR, .loc = axis->loc, .var = axis,
                   .min = rxj_int(c, 0), .extent = axis->extent, .body = body);
}

rxj_stmts rxj_serial_nest(rxj_context *c, rxj_vars axes, rxj_stmts body) {
    for (size_t i = axes.count; i-- > 0;)
        body = rxj_one_stmt(c, rxj_loop_over(c, axes.at[i], body));
    return body;
}

rxj_stmts rxj_branch(rxj_context *c, rxj_expr *condition, rxj_stmts then, rxj_stmts otherwise) {
    if (condition->kind == RXJ_INT)
        return condition->integer ? then : otherwise;
    return rxj_one_stmt(c, RXJ_STMT(c, .kind = RXJ_IF, .loc = condition->loc, .value = condition,
                                    .body = then, .other = otherwise));
}

const char *const rxj_launch_dim_names[RXJ_LAUNCH_DIMS] = {
    "blockIdx.x", "blockIdx.y", "blockIdx.z", "threadIdx.x", "threadIdx.y", "threadIdx.z"};

size_t rxj_launch_dim(rxj_stmt *stmt) {
    size_t dim = rxj_is_thread_loop(stmt) ? 0 : RXJ_LAUNCH_DIMS;
    while (dim < RXJ_LAUNCH_DIMS && !rxj_is(stmt->name, rxj_launch_dim_names[dim]))
        dim++;
    return dim;
}

rxj_stmts rxj_thread_loop(rxj_context *c, size_t dim, rxj_var *axis, rxj_stmts body) {
    struct rxj_stmt *loop = rxj_loop_over(c, axis, body);
    loop->flavor = RXJ_THREAD_BINDING;
    loop->name = rxj_launch_dim_names[dim];
    return rxj_one_stmt(c, loop);
}

static rxj_expr *start_of(rxj_expr *range) {
    return range->kind == RXJ_SLICE ? range->args.at[0] : range;
}

/* A matched buffer's dimensions are the last ones of its region. */
rxj_expr *rxj_matched_element(rxj_context *c, rxj_stmt *match, rxj_expr *e) {
    rxj_exprs region = match->target->args, indices = {0};
    size_t skipped = region.count - e->buffer->shape.count;
    for (size_t d = 0; d < region.count; d++)
        RXJ_PUSH(c, indices,
                 d < skipped ? start_of(region.at[d])
                             : rxj_add(c, start_of(region.at[d]), e->args.at[d - skipped]));
    if (rxj_mask_of(e))
        RXJ_PUSH(c, indices, rxj_mask_of(e));
    return rxj_at(c, e->loc, rxj_load(c, match->target->buffer, indices));
}

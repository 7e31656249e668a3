#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/bounds/checks.h"
#include "schedule/lower/lower.h"
#include "schedule/lower/written.h"

enum { MAX_STACK_BYTES = 4096, MAX_SUBSTITUTED_NODES = 128 };

static rxj_expr *resolve_matches(rxj_context *c, rxj_expr *e, void *data) {
    rxj_unblocker *u = data;
    e = rxj_rewrite_args(c, e, resolve_matches, data);
    rxj_stmt *match = e->kind == RXJ_LOAD ? rxj_get(&u->matches, e->buffer) : NULL;
    return match ? resolve_matches(c, rxj_matched_element(c, match, e), data) : e;
}

static rxj_expr *resolve(rxj_context *c, rxj_expr *e, void *data) {
    rxj_unblocker *u = data;
    e = rxj_simplify(c, rxj_substitute(c, resolve_matches(c, e, u), &u->values));
    return rxj_check_data_indices(c, e, &u->from_data);
}

static rxj_stmts unblock_body(rxj_unblocker *u, rxj_stmts stmts) {
    rxj_stmts out = {0};
    u->depth++;
    RXJ_EACH (stmt, stmts)
        rxj_unblock(u, stmt, &out);
    u->depth--;
    return out;
}

/* An expression that keeps the present value of `e`, which is resolved. */
static rxj_expr *hold(rxj_unblocker *u, const char *name, rxj_expr *e, rxj_stmts *out) {
    if (!rxj_contains(e, RXJ_LOAD) && !rxj_contains(e, RXJ_INTRINSIC) &&
        rxj_node_count(e) <= MAX_SUBSTITUTED_NODES)
        return e;
    rxj_var *held = rxj_new_var(u->c, name, e->dtype);
    rxj_put(u->c, &u->held, held, e);
    if (rxj_comes_from_data(e, &u->from_data))
        rxj_put(u->c, &u->from_data, held, held);
    RXJ_PUSH(u->c, *out, rxj_let(u->c, held, e));
    return rxj_use(u->c, held);
}

static void define(rxj_unblocker *u, rxj_var *var, rxj_expr *value, rxj_stmts *out) {
    rxj_put(u->c, &u->values, var, hold(u, var->name, resolve(u->c, value, u), out));
}

static void unblock_loop(rxj_unblocker *u, rxj_stmt *loop, rxj_stmts *out) {
    rxj_context *c = u->c;
    rxj_expr *min = hold(u, "start", resolve(c, loop->min, u), out);
    rxj_expr *extent = rxj_simplify_index(c, resolve(c, loop->extent, u));
    bool is_for_host = u->keeps_schedule && loop->name && !rxj_contains(extent, RXJ_LOAD);
    extent = is_for_host ? extent : hold(u, "extent", extent, out);
    rxj_var *axis = rxj_new_axis(c, loop->var->name, extent);
    if (rxj_comes_from_data(extent, &u->from_data))
        rxj_put(c, &u->from_data, axis, axis);
    rxj_put(c, &u->values, loop->var, rxj_add(c, min, rxj_use(c, axis)));
    struct rxj_stmt *plain = rxj_loop_over(c, axis, (rxj_stmts){0});
    plain->loc = loop->loc;
    plain->name = loop->name;
    plain->flavor = loop->name ? RXJ_THREAD_BINDING : RXJ_SERIAL;
    if (u->keeps_schedule && (loop->flavor == RXJ_VECTORIZED || loop->flavor == RXJ_UNROLLED))
        plain->flavor = loop->flavor;
    plain->attrs = u->keeps_schedule ? loop->attrs : NULL;
    RXJ_PUSH(c, u->loops, plain);
    plain->body = unblock_body(u, loop->body);
    u->loops.count--;
    RXJ_PUSH(c, *out, plain);
}

/* The axes that the block's reduce axes follow from. None, unless one of them is a thread's. */
static rxj_exprs reduced_loops(rxj_unblocker *u, rxj_stmt *block) {
    rxj_var_set sources = {.c = u->c};
    RXJ_EACH (axis, block->other)
        if (axis->flavor == RXJ_REDUCE)
            rxj_walk(rxj_get(&u->values, axis->var), rxj_collect_var, &sources);
    for (size_t i = 0; i < sources.vars.count; i++)
        rxj_walk(rxj_get(&u->held, sources.vars.at[i]), rxj_collect_var, &sources);
    rxj_exprs axes = {0};
    bool crosses_threads = false;
    RXJ_EACH (loop, u->loops) {
        if (!rxj_get(&sources.members, loop->var))
            continue;
        RXJ_PUSH(u->c, axes, rxj_use(u->c, loop->var));
        crosses_threads |= rxj_is_thread_loop(loop);
    }
    return crosses_threads ? axes : RXJ_NO_EXPRS;
}

/* Each hint starts with the position of a buffer among those that the block writes. */
static void note_paddings(rxj_unblocker *u, rxj_stmt *block) {
    rxj_expr *hints = rxj_attr(block->attrs, "buffer_dim_align");
    rxj_stmt *last = block->body.count ? RXJ_LAST(block->body) : NULL;
    if (hints && hints->args.count && last && last->kind == RXJ_STORE)
        rxj_put(u->c, &u->paddings, last->target->buffer->data, RXJ_LAST(hints->args));
}

static void unblock_block(rxj_unblocker *u, rxj_stmt *block, rxj_stmts *out) {
    rxj_context *c = u->c;
    rxj_expr *is_first = rxj_number(c, RXJ_BOOL, 1);
    RXJ_EACH (axis, block->other) {
        define(u, axis->var, axis->value, out);
        if (axis->flavor == RXJ_REDUCE)
            is_first = rxj_binary(c, RXJ_AND, is_first,
                                  rxj_binary(c, RXJ_EQ, rxj_use(c, axis->var), axis->min));
    }
    note_paddings(u, block);
    rxj_exprs reduced = reduced_loops(u, block);
    rxj_stmts body = {0}, init = {0}, none = {0};
    u->depth++;
    RXJ_EACH (stmt, block->body) {
        if (stmt->kind != RXJ_INIT)
            rxj_unblock(u, stmt, &body);
        else if (reduced.count && u->keeps_schedule)
            rxj_push_all(c, &init, unblock_body(u, stmt->body));
        else
            rxj_push_all(c, &body,
                         rxj_branch(c, resolve(c, is_first, u), unblock_body(u, stmt->body), none));
    }
    u->depth--;
    if (reduced.count)
        body =
            rxj_one_stmt(c, RXJ_STMT(c, RXJ_BLOCK, .loc = block->loc,
                                     .value = rxj_tuple(c, reduced), .body = body, .other = init));
    rxj_push_all(c, out,
                 block->value ? rxj_branch(c, resolve(c, block->value, u), body, none) : body);
}

/* Only an allreduce's scope and an unrolling pragma say anything, and only to a GPU. */
static void unblock_attr(rxj_unblocker *u, rxj_stmt *attr, rxj_stmts *out) {
    rxj_stmts body = unblock_body(u, attr->body);
    if (u->keeps_schedule && attr->value)
        body = rxj_one_stmt(u->c, RXJ_STMT(u->c, RXJ_ATTR, .loc = attr->loc, .body = body,
                                           .value = resolve(u->c, attr->value, u)));
    else if (u->keeps_schedule)
        body = rxj_under_pragma(u->c, attr->attrs, body);
    rxj_push_all(u->c, out, body);
}

static void match_region(rxj_unblocker *u, rxj_stmt *match, rxj_stmts *out) {
    rxj_exprs region = match->target->args, shape = match->buffer->shape;
    for (size_t d = 0; d < shape.count; d++) {
        rxj_expr *dim = shape.at[d], *range = region.at[region.count - shape.count + d];
        if (dim->kind == RXJ_VAR && !rxj_get(&u->values, dim->var) &&
            !rxj_get(&u->symbols, dim->var))
            define(u, dim->var,
                   range->kind == RXJ_SLICE ? rxj_sub(u->c, range->args.at[1], range->args.at[0])
                                            : rxj_int(u->c, 1),
                   out);
    }
    rxj_put(u->c, &u->matches, match->buffer, match);
}

/* A dimension that the kernel's caller can work out, and that is at least as large. */
static rxj_expr *bound_dim(rxj_unblocker *u, rxj_buffer *buffer, rxj_expr *dim) {
    rxj_var_set used = {.c = u->c};
    rxj_walk(dim, rxj_collect_var, &used);
    bool is_known = !rxj_contains(dim, RXJ_LOAD);
    RXJ_EACH (var, used.vars)
        is_known = is_known && rxj_get(&u->symbols, var);
    int64_t most = rxj_bounds(dim, NULL).high;
    if (!is_known && most >= INT32_MAX)
        rxj_fail(u->c, buffer->loc,
                 "the size of %s has no bound\nnote: make it depend only on the kernel's shapes",
                 buffer->name);
    return is_known ? dim : rxj_int(u->c, rxj_max(most, 0));
}

static void declare(rxj_unblocker *u, rxj_stmt *stmt, rxj_stmts *out) {
    rxj_context *c = u->c;
    rxj_buffer *old = stmt->buffer;
    bool allocates = stmt->flavor != RXJ_VIEW && stmt->flavor != RXJ_LITERAL;
    struct rxj_buffer *buffer = rxj_copy(c, old, sizeof *old);
    buffer->shape = buffer->strides = RXJ_NO_EXPRS;
    RXJ_EACH (dim, old->shape)
        RXJ_PUSH(c, buffer->shape,
                 allocates ? bound_dim(u, old, resolve(c, dim, u)) : resolve(c, dim, u));
    /* An allocation's strides only pad it, so it is made compact. */
    for (size_t d = 0; !allocates && d < old->strides.count; d++)
        RXJ_PUSH(c, buffer->strides, resolve(c, old->strides.at[d], u));
    buffer->offset = old->offset && !allocates ? resolve(c, old->offset, u) : NULL;
    buffer->scope = u->keeps_schedule && stmt->flavor == RXJ_SCALAR ? "local" : old->scope;
    rxj_put(c, &u->values, old, buffer);
    struct rxj_stmt *plain =
        RXJ_NEW(c, struct rxj_stmt, RXJ_DECLARE, allocates ? RXJ_ALLOC : stmt->flavor, stmt->loc,
                .buffer = buffer, .value = allocates ? NULL : stmt->value);
    rxj_expr *bytes = rxj_type_bytes(c, rxj_tensor_type(c, buffer->dtype, buffer->shape));
    if (!bytes)
        rxj_fail(c, stmt->loc, "a buffer of %s is not supported", rxj_dtype_text(c, buffer->dtype));
    bool is_small = bytes->kind == RXJ_INT && bytes->integer <= MAX_STACK_BYTES;
    bool is_hoisted = allocates && !u->keeps_schedule && (!is_small || !u->depth);
    rxj_push_all(c, is_hoisted ? &u->hoisted : out, rxj_one_stmt(c, plain));
    if (allocates && stmt->value)
        RXJ_PUSH(c, *out,
                 rxj_store(c, rxj_load(c, buffer, RXJ_NO_EXPRS), resolve(c, stmt->value, u)));
}

void rxj_unblock(rxj_unblocker *u, rxj_stmt *stmt, rxj_stmts *out) {
    struct rxj_stmt *plain = NULL;
    switch (stmt->kind) {
    case RXJ_LET: define(u, stmt->var, stmt->value, out); break;
    case RXJ_DECLARE: (stmt->flavor == RXJ_MATCH ? match_region : declare)(u, stmt, out); break;
    case RXJ_FOR: unblock_loop(u, stmt, out); break;
    case RXJ_BLOCK: unblock_block(u, stmt, out); break;
    case RXJ_ATTR: unblock_attr(u, stmt, out); break;
    case RXJ_INIT: rxj_push_all(u->c, out, unblock_body(u, stmt->body)); break;
    default:
        plain = rxj_rewrite_operands(u->c, stmt, resolve, u);
        plain->body = unblock_body(u, stmt->body);
        plain->other = unblock_body(u, stmt->other);
        RXJ_PUSH(u->c, *out, plain);
    }
}

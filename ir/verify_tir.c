/* Verifies prim funcs. */
#include "ir/verify.h"
#include "ir/walk.h"

typedef struct verifier {
    rxj_context *c;
    rxj_loc loc;
    rxj_map defined; /* variables and buffers in scope */
    RXJ_VEC(const void *) order;
    rxj_map read_only; /* by data */
    size_t loop_depth;
} verifier;

static void define(verifier *v, const void *name) {
    if (rxj_get(&v->defined, name))
        return;
    rxj_put(v->c, &v->defined, name, name);
    RXJ_PUSH(v->c, v->order, name);
}

static void verify_load(verifier *v, rxj_expr *load, rxj_loc loc) {
    rxj_buffer *buffer = load->buffer;
    size_t rank = buffer->shape.count;
    if (!rxj_get(&v->defined, buffer))
        rxj_fail(v->c, loc, "the buffer %s is not declared here", buffer->name);
    for (size_t d = 0; d < rank; d++) {
        rxj_expr *index = load->args.at[d];
        if (rxj_is_float(index->dtype) ||
            (!rxj_kind_is(index->kind, RXJ_NUMERIC) && index->kind != RXJ_SLICE))
            rxj_fail(v->c, loc, "an index of %s is not an integer", buffer->name);
        if (index->dtype.lanes > 1 && d + 1 < rank)
            rxj_fail(v->c, loc, "only the last index of %s may be a vector", buffer->name);
    }
    rxj_expr *mask = rxj_mask_of(load);
    if (mask && !rxj_dtype_equal(mask->dtype, rxj_with_lanes(RXJ_BOOL, load->dtype.lanes)))
        rxj_fail(v->c, loc, "the predicate needs one bool for each lane");
}

static bool verify_expr(rxj_expr *e, void *data) {
    verifier *v = data;
    rxj_loc loc = e->loc ? e->loc : v->loc;
    if (e->kind == RXJ_VAR && !rxj_get(&v->defined, e->var))
        rxj_fail(v->c, loc,
                 "%s has no value here\nnote: a symbol must be a parameter, or a whole dimension "
                 "of a buffer",
                 e->var->name);
    if (e->kind == RXJ_LOAD)
        verify_load(v, e, loc);
    if ((rxj_is_intrinsic(e, RXJ_BREAK) || rxj_is_intrinsic(e, RXJ_CONTINUE)) && !v->loop_depth)
        rxj_fail(v->c, loc, "this is not inside a loop");
    return true;
}

static void define_if_symbol(verifier *v, rxj_expr *e) {
    if (e && e->kind == RXJ_VAR)
        define(v, e->var);
}

/* The symbols that take their values from what the buffer is matched with. */
static void define_symbols(verifier *v, rxj_buffer *buffer) {
    RXJ_EACH (dim, buffer->shape)
        define_if_symbol(v, dim);
    RXJ_EACH (stride, buffer->strides)
        define_if_symbol(v, stride);
    define_if_symbol(v, buffer->offset);
}

static void declare(verifier *v, rxj_buffer *buffer) {
    rxj_walk_operands(&(rxj_stmt){.buffer = buffer}, verify_expr, v);
    RXJ_EACH (dim, buffer->shape)
        if (dim->kind == RXJ_INT && dim->integer < 0)
            rxj_fail(v->c, buffer->loc, "a dimension of %s is negative", buffer->name);
    if (buffer->strides.count && buffer->strides.count != buffer->shape.count)
        rxj_fail(v->c, buffer->loc, "%s needs one stride for each dimension", buffer->name);
    define(v, buffer);
    define(v, buffer->data);
}

static void verify_declaration(verifier *v, rxj_stmt *stmt) {
    rxj_buffer *buffer = stmt->buffer;
    if (stmt->flavor == RXJ_VIEW && !rxj_get(&v->defined, buffer->data))
        rxj_fail(v->c, stmt->loc, "the data of %s has no value here", buffer->name);
    if (stmt->flavor == RXJ_MATCH) {
        rxj_buffer *whole = stmt->target->buffer;
        if (buffer->shape.count > whole->shape.count ||
            !rxj_dtype_equal(buffer->dtype, whole->dtype))
            rxj_fail(v->c, stmt->loc, "%s does not fit a region of %s", buffer->name, whole->name);
        rxj_put(v->c, &v->read_only, buffer->data, rxj_get(&v->read_only, whole->data));
        define_symbols(v, buffer);
    }
    if (stmt->flavor == RXJ_LITERAL)
        rxj_put(v->c, &v->read_only, buffer->data, buffer);
    rxj_walk(stmt->target, verify_expr, v);
    rxj_walk(stmt->value, verify_expr, v);
    declare(v, buffer);
}

static void verify_stmts(verifier *v, rxj_stmts stmts);

static void leave_scope(verifier *v, size_t mark) {
    while (v->order.count > mark)
        rxj_put(v->c, &v->defined, v->order.at[--v->order.count], NULL);
}

static void verify_nested(verifier *v, rxj_stmt *stmt) {
    size_t mark = v->order.count;
    bool is_loop = stmt->kind == RXJ_FOR || stmt->kind == RXJ_WHILE;
    if (stmt->var)
        define(v, stmt->var);
    v->loop_depth += is_loop;
    verify_stmts(v, stmt->other);
    if (stmt->kind == RXJ_BLOCK)
        rxj_walk(stmt->value, verify_expr, v);
    else
        leave_scope(v, mark + (stmt->var != NULL));
    verify_stmts(v, stmt->body);
    v->loop_depth -= is_loop;
    leave_scope(v, mark);
}

static void verify_stmts(verifier *v, rxj_stmts stmts) {
    RXJ_EACH (stmt, stmts) {
        v->loc = stmt->loc ? stmt->loc : v->loc;
        if (stmt->kind == RXJ_DECLARE) {
            verify_declaration(v, stmt);
            continue;
        }
        if (stmt->kind != RXJ_BLOCK)
            rxj_walk_operands(stmt, verify_expr, v);
        if (stmt->kind == RXJ_STORE && rxj_get(&v->read_only, stmt->target->buffer->data))
            rxj_fail(v->c, v->loc, "%s is a constant", stmt->target->buffer->name);
        bool tests = stmt->kind == RXJ_IF || stmt->kind == RXJ_WHILE || stmt->kind == RXJ_ASSERT ||
                     (stmt->kind == RXJ_BLOCK && stmt->value);
        if (tests && stmt->value->dtype.lanes > 1)
            rxj_fail(v->c, v->loc, "a condition cannot be a vector");
        if (stmt->kind == RXJ_LET || stmt->kind == RXJ_AXIS)
            define(v, stmt->var);
        else
            verify_nested(v, stmt);
    }
}

void rxj_verify_kernel(rxj_context *c, rxj_kernel *kernel) {
    verifier v = {.c = c, .loc = kernel->loc};
    RXJ_EACH (param, kernel->params) {
        if (param.buffer)
            define_symbols(&v, param.buffer);
        else
            define(&v, param.scalar);
    }
    RXJ_EACH (param, kernel->params)
        if (param.buffer)
            declare(&v, param.buffer);
    rxj_walk(kernel->attrs, verify_expr, &v);
    verify_stmts(&v, kernel->body);
}

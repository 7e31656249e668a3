/* Proves that the iterations of a loop are independent. */
#include "ir/arith.h"
#include "ir/nest.h"
#include "ir/walk.h"
#include "schedule/bounds/checks.h"
#include "schedule/lower/written.h"
#include "schedule/stage/axes.h"
#include "schedule/stage/formula.h"

/* Index `d`, or the flat one past the last. */
static rxj_expr *index_at(rxj_context *c, rxj_expr *element, size_t d) {
    return d < element->buffer->shape.count ? element->args.at[d] : rxj_flat_index(c, element);
}

static bool is_owned_by_index(rxj_context *c, rxj_accesses accesses, size_t d) {
    rxj_var *first = accesses.at[0].axis;
    rxj_expr *stride = rxj_stride_of(c, index_at(c, accesses.at[0].element, d), first);
    if (!stride || rxj_is_int(stride, 0) || !rxj_is_made_of_sizes(stride))
        return false;
    RXJ_EACH (access, accesses) {
        rxj_expr *digits = rxj_binary(c, RXJ_FLOOR_DIV, index_at(c, access.element, d), stride);
        if (!rxj_prove_equal(c, rxj_binary(c, RXJ_FLOOR_MOD, digits, first->extent),
                             rxj_use(c, access.axis)))
            return false;
    }
    return true;
}

bool rxj_is_owned(rxj_context *c, rxj_accesses accesses) {
    if (!accesses.count)
        return true;
    rxj_buffer *buffer = accesses.at[0].element->buffer;
    bool is_compact = !buffer->strides.count;
    RXJ_EACH (access, accesses)
        if (!access.axis || access.element->buffer != buffer ||
            access.element->dtype.lanes != buffer->dtype.lanes)
            return false;
    for (size_t d = is_compact ? 0 : buffer->shape.count; d <= buffer->shape.count; d++)
        if (is_owned_by_index(c, accesses, d))
            return true;
    return false;
}

typedef struct survey {
    rxj_context *c;
    rxj_exprs elements;
    rxj_map inner; /* the data that is declared inside */
    bool leaves_early;
} survey;

static bool note_expr(rxj_expr *e, void *data) {
    survey *s = data;
    if (e->kind == RXJ_LOAD)
        RXJ_PUSH(s->c, s->elements, e);
    s->leaves_early |= rxj_is_intrinsic(e, RXJ_BREAK) || rxj_is_intrinsic(e, RXJ_CONTINUE);
    return true;
}

static bool note_stmt(rxj_stmt *stmt, void *data) {
    survey *s = data;
    if (stmt->kind == RXJ_DECLARE && stmt->flavor == RXJ_ALLOC)
        rxj_put(s->c, &s->inner, stmt->buffer->data, stmt);
    s->leaves_early |= stmt->kind == RXJ_ASSERT;
    rxj_walk_operands(stmt, note_expr, s);
    return true;
}

static bool is_independent(rxj_context *c, const survey *s, const rxj_map *written, rxj_var *axis) {
    rxj_map seen = {0};
    RXJ_EACH (element, s->elements) {
        rxj_var *data = element->buffer->data;
        if (!rxj_get(written, data) || rxj_get(&s->inner, data) || rxj_get(&seen, data))
            continue;
        rxj_put(c, &seen, data, data);
        rxj_accesses accesses = {0};
        RXJ_EACH (other, s->elements)
            if (other->buffer->data == data)
                RXJ_PUSH(c, accesses, {other, axis});
        if (!rxj_is_owned(c, accesses))
            return false;
    }
    return true;
}

rxj_vars rxj_peel_parallel_loops(rxj_context *c, rxj_stmts *body) {
    survey s = {.c = c};
    rxj_map written = rxj_written_data(c, *body);
    rxj_walk_stmts(*body, note_stmt, &s);
    rxj_vars axes = {0};
    while (!s.leaves_early && body->count == 1 && body->at[0]->kind == RXJ_FOR) {
        rxj_var *axis = body->at[0]->var;
        RXJ_EACH (outer, axes)
            if (rxj_mentions(axis->extent, outer))
                return axes;
        if (!rxj_is_int(axis->extent, 1) && !is_independent(c, &s, &written, axis))
            break;
        RXJ_PUSH(c, axes, axis);
        *body = body->at[0]->body;
    }
    return axes;
}

int64_t rxj_written_cycles(rxj_stmts stmts) {
    enum { TYPICAL_WHILE = 16 };
    int64_t cycles = 0;
    RXJ_EACH (stmt, stmts) {
        int64_t times = stmt->kind == RXJ_FOR     ? rxj_estimate(stmt->extent)
                        : stmt->kind == RXJ_WHILE ? TYPICAL_WHILE
                                                  : 1;
        cycles +=
            (stmt->value ? rxj_cycles(stmt->value) : 1) + times * rxj_written_cycles(stmt->body);
        cycles = rxj_min(cycles, INT32_MAX);
    }
    return cycles;
}

/* The loads, stores and atomics of a launch, each with the statements around it. */
#include "ir/footprint.h"
#include "schedule/lower/lowering.h"
#include "schedule/lower/matrices.h"
#include "schedule/lower/written.h"

rxj_place *rxj_inside(rxj_context *c, rxj_place *outer, rxj_stmt *stmt, bool is_else) {
    return RXJ_NEW(c, struct rxj_place, outer, stmt, is_else, outer ? outer->depth + 1 : 1);
}

rxj_place *rxj_loop_around(rxj_place *place, size_t dim) {
    while (place && rxj_launch_dim(place->stmt) != dim)
        place = place->outer;
    return place;
}

bool rxj_repeats(rxj_stmt *stmt) {
    return stmt->kind == RXJ_WHILE || (stmt->kind == RXJ_FOR && !rxj_is_thread_loop(stmt) &&
                                       rxj_bounds(stmt->extent, NULL).high > 1);
}

static void note_expr(rxj_context *c, rxj_expr *e, rxj_touch touch, rxj_touches *found) {
    rxj_touch inner = touch;
    touch.element = rxj_pointee(e) ? rxj_pointee(e) : e;
    touch.kind = rxj_pointee(e) ? RXJ_UPDATES_ATOMICALLY : touch.kind;
    inner.kind = RXJ_READS;
    RXJ_EACH (arg, touch.element->args)
        note_expr(c, arg, inner, found);
    if (touch.element->kind == RXJ_LOAD)
        RXJ_PUSH(c, *found, touch);
}

/* Any element of the operand's footprint. */
static rxj_expr *any_element(rxj_context *c, rxj_expr *call, size_t position) {
    rxj_expr *corner = rxj_operand(call, position);
    rxj_footprint covered = rxj_footprint_of(call, position);
    const int64_t extents[] = {covered.columns, covered.rows};
    rxj_exprs indices = rxj_copy_exprs(c, corner->args);
    for (size_t i = 0; i < RXJ_COUNT(extents) && extents[i] > 1; i++) {
        rxj_expr **index = &indices.at[indices.count - 1 - i];
        *index = rxj_add(c, *index, rxj_use(c, rxj_new_axis(c, "within", rxj_int(c, extents[i]))));
    }
    return rxj_with_args(c, corner, indices);
}

/* Last to first, so that the write comes after the reads. */
static void note_matrix_call(rxj_context *c, rxj_stmt *stmt, rxj_place *place, rxj_touches *found) {
    rxj_expr *call = stmt->value;
    rxj_touch read = {RXJ_READS, NULL, stmt, place};
    for (size_t i = call->args.count; i-- > 0;) {
        rxj_expr *corner = rxj_operand(call, i);
        note_expr(c, corner ? rxj_tuple(c, corner->args) : call->args.at[i], read, found);
        if (corner && (i || rxj_is_intrinsic(call, RXJ_MMA)))
            RXJ_PUSH(c, *found, {RXJ_READS, any_element(c, call, i), stmt, place, corner});
    }
    RXJ_PUSH(c, *found, {RXJ_WRITES, any_element(c, call, 0), stmt, place, rxj_operand(call, 0)});
}

static void note_operands(rxj_context *c, rxj_stmt *stmt, rxj_place *place, rxj_touches *found) {
    if (stmt->kind == RXJ_EVALUATE && rxj_is_matrix_call(stmt->value)) {
        note_matrix_call(c, stmt, place, found);
        return;
    }
    rxj_expr *operands[] = {stmt->extent, stmt->value, stmt->target};
    for (size_t i = 0; i < RXJ_COUNT(operands); i++) {
        bool is_stored = stmt->kind == RXJ_STORE && i + 1 == RXJ_COUNT(operands);
        if (operands[i])
            note_expr(c, operands[i],
                      (rxj_touch){is_stored ? RXJ_WRITES : RXJ_READS, NULL, stmt, place}, found);
    }
}

static void note_stmts(rxj_context *c, rxj_stmts stmts, rxj_place *place, rxj_touches *found) {
    RXJ_EACH (stmt, stmts) {
        note_operands(c, stmt, place, found);
        if (stmt->body.count)
            note_stmts(c, stmt->body, rxj_inside(c, place, stmt, false), found);
        if (stmt->other.count)
            note_stmts(c, stmt->other, rxj_inside(c, place, stmt, true), found);
    }
}

rxj_touches rxj_own_touches(rxj_context *c, rxj_stmt *stmt, rxj_place *place) {
    rxj_touches found = {0};
    note_operands(c, stmt, place, &found);
    return found;
}

rxj_touches rxj_touches_in(rxj_context *c, rxj_stmts stmts, rxj_place *place) {
    rxj_touches found = {0};
    note_stmts(c, stmts, place, &found);
    return found;
}

rxj_touches rxj_touches_of(rxj_context *c, rxj_touches all, rxj_var *data, bool only_writes) {
    rxj_touches some = {0};
    RXJ_EACH (touch, all)
        if (touch.element->buffer->data == data && (!only_writes || touch.kind != RXJ_READS))
            RXJ_PUSH(c, some, touch);
    return some;
}

bool rxj_owned_by(rxj_context *c, rxj_touches touches, rxj_var *axis) {
    rxj_accesses accesses = {0};
    RXJ_EACH (touch, touches)
        RXJ_PUSH(c, accesses, {touch.element, axis});
    return rxj_is_owned(c, accesses);
}

bool rxj_owned_along(rxj_context *c, rxj_touches touches, size_t dim) {
    rxj_accesses accesses = {0};
    RXJ_EACH (touch, touches) {
        rxj_place *loop = rxj_loop_around(touch.place, dim);
        RXJ_PUSH(c, accesses, {touch.element, loop ? loop->stmt->var : NULL});
    }
    return rxj_is_owned(c, accesses);
}

bool rxj_runs_on_first_thread(rxj_stmt *stmt, size_t dim) {
    rxj_expr *element = stmt->kind == RXJ_STORE ? stmt->target : NULL;
    rxj_expr *call = stmt->kind == RXJ_EVALUATE ? rxj_without_casts(stmt->value) : NULL;
    if (call && (rxj_is_intrinsic(call, RXJ_ATOMIC) || rxj_is_intrinsic(call, RXJ_COPY_ASYNC)))
        element = rxj_pointee(call->args.at[0]);
    return element && !rxj_is_local(element->buffer) &&
           (dim >= RXJ_GRID_DIMS || !rxj_is_shared(element->buffer));
}

typedef struct mover {
    rxj_buffer *from, *to;
    rxj_index_mapper *map;
    void *data;
    rxj_place *place;
} mover;

static rxj_expr *move_element(rxj_context *c, rxj_expr *e, void *data) {
    const mover *m = data;
    e = rxj_rewrite_args(c, e, move_element, data);
    if (e->kind != RXJ_LOAD || e->buffer != m->from)
        return e;
    return rxj_at(c, e->loc, rxj_load(c, m->to, m->map(e, m->place, m->data)));
}

static void move_in_stmt(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    mover m = *(mover *)data;
    struct rxj_stmt *moved = rxj_rewrite_operands(c, stmt, move_element, &m);
    moved->buffer = stmt->buffer == m.from ? m.to : stmt->buffer;
    m.place = rxj_inside(c, m.place, stmt, false);
    RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, moved, move_in_stmt, &m));
}

rxj_stmts rxj_move_buffer(rxj_context *c, rxj_stmts stmts, rxj_buffer *from, rxj_buffer *to,
                          rxj_index_mapper *map, void *data) {
    return rxj_rewrite_stmts(c, stmts, move_in_stmt, &(mover){from, to, map, data, NULL});
}

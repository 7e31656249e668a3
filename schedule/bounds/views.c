#include "schedule/bounds/views.h"

#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/bounds/checks.h"

static rxj_expr *bits_of(rxj_context *c, rxj_buffer *buffer) {
    return rxj_int(c, (int64_t)buffer->dtype.bits * buffer->dtype.lanes);
}

rxj_expr *rxj_capacity_for(rxj_context *c, rxj_buffer *view, rxj_buffer *owner) {
    rxj_expr *bits = rxj_mul(c, rxj_product(c, owner->shape), bits_of(c, owner));
    return rxj_simplify_index(c, rxj_binary(c, RXJ_FLOOR_DIV, bits, bits_of(c, view)));
}

static rxj_expr *start_of(rxj_context *c, rxj_buffer *view) {
    return view->offset ? rxj_cast(c, RXJ_INT64, view->offset) : rxj_int(c, 0);
}

/* The least or the greatest position in `view`. */
static rxj_expr *extreme_position(rxj_context *c, rxj_buffer *view, rxj_expr_kind kind) {
    rxj_expr *one = rxj_int(c, 1), *position = start_of(c, view);
    if (!view->strides.count && kind == RXJ_MAX)
        return rxj_add(c, position, rxj_sub(c, rxj_product(c, view->shape), one));
    for (size_t d = 0; d < view->strides.count; d++) {
        rxj_expr *span = rxj_mul(c, rxj_sub(c, view->shape.at[d], one), view->strides.at[d]);
        position = rxj_add(c, position, rxj_binary(c, kind, span, rxj_int(c, 0)));
    }
    return position;
}

rxj_expr *rxj_view_fits(rxj_context *c, rxj_buffer *view, rxj_buffer *owner) {
    return rxj_binary(c, RXJ_AND,
                      rxj_binary(c, RXJ_GE, extreme_position(c, view, RXJ_MIN), rxj_int(c, 0)),
                      rxj_binary(c, RXJ_LT, extreme_position(c, view, RXJ_MAX),
                                 rxj_capacity_for(c, view, owner)));
}

static rxj_expr *stride_at(rxj_context *c, rxj_buffer *view, size_t d) {
    return view->strides.count ? rxj_cast(c, RXJ_INT64, view->strides.at[d])
                               : rxj_product(c, rxj_exprs_from(view->shape, d + 1));
}

rxj_expr *rxj_position_in_data(rxj_context *c, rxj_expr *element) {
    rxj_buffer *view = element->buffer;
    rxj_expr *position = start_of(c, view);
    for (size_t d = 0; d < view->shape.count; d++)
        position = rxj_add(c, position, rxj_mul(c, element->args.at[d], stride_at(c, view, d)));
    return position;
}

/* Only the last index may be a vector. */
bool rxj_can_check_position(rxj_buffer *view) {
    return view->shape.count && !(view->strides.count && rxj_is_int(RXJ_LAST(view->strides), 0));
}

rxj_expr *rxj_check_position(rxj_context *c, rxj_expr *element, rxj_expr *position,
                             rxj_buffer *owner) {
    rxj_exprs indices = rxj_copy_exprs(c, element->args);
    rxj_expr **last = &indices.at[element->buffer->shape.count - 1];
    rxj_expr *checked = rxj_checked_in_lanes(
        c, element, position, rxj_capacity_for(c, element->buffer, owner), owner->name);
    *last = rxj_add(c, *last, rxj_sub(c, checked, position));
    return rxj_with_args(c, element, indices);
}

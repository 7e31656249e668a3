#include "schedule/stage/axes.h"

#include "ir/arith.h"
#include "ir/nest.h"
#include "ir/walk.h"

#include <math.h>

rxj_exprs rxj_extents(rxj_context *c, rxj_vars axes) {
    rxj_exprs extents = {0};
    RXJ_EACH (axis, axes)
        RXJ_PUSH(c, extents, axis->extent);
    return extents;
}

rxj_expr *rxj_count_of(rxj_context *c, rxj_vars axes) {
    rxj_exprs extents = {0};
    RXJ_EACH (axis, axes)
        RXJ_PUSH(c, extents,
                 rxj_simplify_index(c, rxj_binary(c, RXJ_MAX, axis->extent, rxj_int(c, 0))));
    return rxj_product(c, extents);
}

bool rxj_has_axis(rxj_vars axes, rxj_var *axis) {
    return rxj_index_of(axes, axis) < axes.count;
}

rxj_vars rxj_one_axis(rxj_context *c, rxj_var *axis) {
    rxj_vars axes = {0};
    RXJ_PUSH(c, axes, axis);
    return axes;
}

rxj_vars rxj_concat_axes(rxj_context *c, rxj_vars first, rxj_vars second) {
    first.capacity = 0;
    RXJ_EACH (axis, second)
        RXJ_PUSH(c, first, axis);
    return first;
}

rxj_vars rxj_axes_without(rxj_context *c, rxj_vars axes, rxj_vars removed) {
    rxj_vars kept = {0};
    RXJ_EACH (axis, axes)
        if (!rxj_has_axis(removed, axis))
            RXJ_PUSH(c, kept, axis);
    return kept;
}

rxj_vars rxj_with_axis_replaced(rxj_context *c, rxj_vars axes, rxj_var *whole, rxj_vars parts) {
    rxj_vars split = {0};
    RXJ_EACH (axis, axes)
        split = rxj_concat_axes(c, split, axis == whole ? parts : rxj_one_axis(c, axis));
    return split;
}

rxj_vars rxj_varying(rxj_context *c, rxj_vars axes) {
    rxj_vars varying = {0};
    RXJ_EACH (axis, axes)
        if (!rxj_is_int(axis->extent, 1))
            RXJ_PUSH(c, varying, axis);
    return varying;
}

rxj_vars rxj_axes_in(rxj_context *c, rxj_vars axes, rxj_expr *e, bool mentioned) {
    rxj_vars found = {0}, varying = rxj_varying(c, axes);
    RXJ_EACH (axis, varying)
        if (rxj_mentions(e, axis) == mentioned)
            RXJ_PUSH(c, found, axis);
    return found;
}

static int64_t step_of(rxj_context *c, rxj_expr *flat, rxj_var *axis) {
    rxj_expr *stride = rxj_stride_of(c, flat, axis);
    if (!stride || stride->kind != RXJ_INT)
        return INT64_MAX;
    return stride->integer < 0 ? -stride->integer : stride->integer;
}

int64_t rxj_step_through(rxj_context *c, rxj_expr *load, rxj_var *axis) {
    return step_of(c, rxj_flat_index(c, load), axis);
}

rxj_vars rxj_order_by_stride(rxj_context *c, rxj_vars axes, rxj_expr *load) {
    rxj_expr *flat = rxj_flat_index(c, load);
    rxj_vars sorted = {0};
    RXJ_EACH (axis, axes) {
        RXJ_PUSH(c, sorted, axis);
        int64_t step = step_of(c, flat, axis);
        for (size_t i = sorted.count - 1; i > 0 && step_of(c, flat, sorted.at[i - 1]) < step; i--) {
            sorted.at[i] = sorted.at[i - 1];
            sorted.at[i - 1] = axis;
        }
    }
    return sorted;
}

/* ---- Estimates ---- */

enum { TYPICAL_LENGTH = 96 };

typedef struct assumption {
    double unbounded; /* the value of a symbol without a bound */
    bool takes_bounds;
} assumption;

/* An axis is at its start. What is no arithmetic, a size that comes from data say, is a symbol. */
static double value_of(rxj_expr *e, assumption a) {
    if (e->kind == RXJ_INT)
        return (double)e->integer;
    if (e->kind == RXJ_VAR && e->var->extent)
        return 0;
    if (e->kind == RXJ_VAR && e->var->bound && a.takes_bounds)
        return (double)e->var->bound;
    if (e->kind == RXJ_CAST)
        return value_of(e->args.at[0], a);
    if (e->args.count < 2 || e->kind == RXJ_LOAD || e->kind == RXJ_INTRINSIC)
        return a.unbounded;
    double x = value_of(e->args.at[e->args.count - 2], a), y = value_of(RXJ_LAST(e->args), a);
    switch (e->kind) {
    case RXJ_ADD: return x + y;
    case RXJ_SUB: return x - y;
    case RXJ_MUL: return x * y;
    case RXJ_DIV:
    case RXJ_FLOOR_DIV: return floor(x / fmax(y, 1));
    case RXJ_MOD:
    case RXJ_FLOOR_MOD:
    case RXJ_MIN: return fmin(x, y);
    default: return fmax(x, y);
    }
}

static int64_t size_under(rxj_expr *size, assumption a) {
    return (int64_t)fmin(fmax(value_of(size, a), 1), INT32_MAX);
}

int64_t rxj_estimate(rxj_expr *size) {
    return size_under(size, (assumption){.unbounded = TYPICAL_LENGTH, .takes_bounds = true});
}

int64_t rxj_smallest(rxj_expr *size) {
    return size_under(size, (assumption){.unbounded = 1});
}

int64_t rxj_largest(rxj_expr *size) {
    return size_under(size, (assumption){.unbounded = INT32_MAX, .takes_bounds = true});
}

double rxj_estimate_count(rxj_vars axes) {
    double count = 1;
    RXJ_EACH (axis, axes)
        count *= (double)rxj_estimate(axis->extent);
    return count;
}

double rxj_estimate_elements(rxj_buffer *buffer) {
    double count = 1;
    RXJ_EACH (dim, buffer->shape)
        count *= (double)rxj_estimate(dim);
    return count;
}

/* Newer opsets take axes as inputs. Their number fixes a result's rank, so each of its dims can be
 * a choice that the host makes. With constant axes the choices fold away. */
#include "import/onnx/converter.h"

bool rxj_onnx_are_constants(rxj_exprs numbers) {
    RXJ_EACH (number, numbers)
        if (number->kind != RXJ_INT)
            return false;
    return true;
}

rxj_exprs rxj_onnx_axes_in(rxj_conversion *n, rxj_exprs given, size_t rank) {
    rxj_context *c = n->c;
    rxj_expr *count = rxj_onnx_size(n, rank);
    if (rank > RXJ_MAX_RANK)
        rxj_onnx_fail(n->m, "%zu dimensions are more than the limit of %d", rank, RXJ_MAX_RANK);
    if (given.count > rank && given.count > 1)
        rxj_onnx_fail(n->m, "a tensor of rank %zu has no %zu axes", rank, given.count);
    rxj_exprs axes = {0};
    RXJ_EACH (axis, given) {
        rxj_onnx_ensure(n, RXJ_FORMULA(n->d, "-rank <= axis and axis < rank", count, axis),
                        "a tensor of rank {} has no axis {}", RXJ_EXPRS(count, axis));
        rxj_expr *own = RXJ_INDEX(n->d, "select(axis < 0, axis + rank, axis)", axis, count);
        RXJ_EACH (earlier, axes)
            rxj_onnx_ensure(n, rxj_binary(c, RXJ_NE, own, earlier), "axis {} is given twice",
                            RXJ_EXPRS(own));
        RXJ_PUSH(c, axes, own);
    }
    return axes;
}

rxj_exprs rxj_onnx_axis_range(rxj_conversion *n, size_t first, size_t end) {
    rxj_exprs axes = {0};
    for (size_t axis = first; axis < end; axis++)
        RXJ_PUSH(n->c, axes, rxj_onnx_size(n, axis));
    return axes;
}

static rxj_expr *choose(rxj_conversion *n, rxj_expr_kind test, rxj_expr *a, size_t b,
                        rxj_expr *then, rxj_expr *otherwise) {
    return rxj_choose(n->c, RXJ_SELECT, rxj_binary(n->c, test, a, rxj_onnx_size(n, b)), then,
                      otherwise);
}

rxj_expr *rxj_onnx_for_axis(rxj_conversion *n, rxj_exprs axes, size_t axis, rxj_exprs values,
                            rxj_expr *otherwise) {
    for (size_t i = 0; i < axes.count; i++)
        otherwise = choose(n, RXJ_EQ, axes.at[i], axis, values.at[i], otherwise);
    return otherwise;
}

/* The position of `axis` among those that are not `axes`, or -1 if it is one of them. */
static rxj_expr *position_among_rest(rxj_conversion *n, rxj_exprs axes, size_t axis) {
    rxj_expr *position = rxj_onnx_size(n, axis), *one = rxj_int(n->c, 1), *zero = rxj_int(n->c, 0);
    RXJ_EACH (other, axes)
        position = rxj_sub(n->c, position, choose(n, RXJ_LT, other, axis, one, zero));
    return rxj_onnx_for_axis(n, axes, axis, rxj_list_repeat(n->d, rxj_int(n->c, -1), axes.count),
                             position);
}

rxj_exprs rxj_onnx_without_axes(rxj_conversion *n, rxj_exprs dims, rxj_exprs axes) {
    rxj_exprs kept = {0};
    while (kept.count + axes.count < dims.count) {
        rxj_expr *dim = dims.at[kept.count];
        for (size_t from = kept.count + 1; from <= kept.count + axes.count; from++)
            dim = choose(n, RXJ_EQ, position_among_rest(n, axes, from), kept.count, dims.at[from],
                         dim);
        RXJ_PUSH(n->c, kept, dim);
    }
    return kept;
}

rxj_exprs rxj_onnx_with_unit_axes(rxj_conversion *n, rxj_exprs dims, rxj_exprs axes) {
    rxj_exprs all = {0};
    while (all.count < dims.count + axes.count) {
        rxj_expr *dim = rxj_int(n->c, 1), *position = position_among_rest(n, axes, all.count);
        for (size_t from = 0; from < dims.count && from <= all.count; from++)
            if (from + axes.count >= all.count)
                dim = choose(n, RXJ_EQ, position, from, dims.at[from], dim);
        RXJ_PUSH(n->c, all, dim);
    }
    return all;
}

rxj_exprs rxj_onnx_around_axis(rxj_conversion *n, rxj_exprs dims, rxj_expr *axis) {
    static const rxj_expr_kind places[] = {RXJ_GT, RXJ_EQ, RXJ_LT};
    rxj_exprs parts = {0};
    for (size_t part = 0; part < RXJ_COUNT(places); part++) {
        rxj_expr *size = rxj_int(n->c, 1);
        for (size_t i = 0; i < dims.count; i++)
            size =
                rxj_mul(n->c, size, choose(n, places[part], axis, i, dims.at[i], rxj_int(n->c, 1)));
        RXJ_PUSH(n->c, parts, size);
    }
    return parts;
}

rxj_exprs rxj_onnx_split(rxj_conversion *n, rxj_expr *tensor, size_t axis, rxj_exprs sizes) {
    rxj_context *c = n->c;
    rxj_expr *total = rxj_onnx_dims(n->m, tensor).at[axis];
    rxj_exprs ends = {0}, parts = {0};
    RXJ_PUSH(c, ends, rxj_int(c, 0));
    RXJ_EACH (size, sizes) {
        rxj_onnx_ensure(n, RXJ_FORMULA(n->d, "0 <= size and size <= total", size, total),
                        "a part of {} does not fit a size of {}", RXJ_EXPRS(size, total));
        RXJ_PUSH(c, ends, RXJ_INDEX(n->d, "end + size", RXJ_LAST(ends), size));
    }
    rxj_onnx_ensure(n, rxj_binary(c, RXJ_EQ, RXJ_LAST(ends), total),
                    "the parts come to {}, but the size is {}", RXJ_EXPRS(RXJ_LAST(ends), total));
    for (size_t i = 0; i < sizes.count; i++)
        RXJ_PUSH(c, parts,
                 RXJ_EMIT(n, "strided_slice(whole, along, first, last, assume_inbound=True)",
                          tensor, rxj_onnx_size(n, axis), ends.at[i], ends.at[i + 1]));
    return parts;
}

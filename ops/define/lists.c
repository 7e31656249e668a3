/* Lists of dims and of indices. */
#include "ir/walk.h"
#include "ops/define/define.h"

rxj_exprs rxj_list_part(rxj_definition *d, rxj_exprs list, size_t first, size_t end) {
    return first < end ? rxj_copy_exprs(d->c, (rxj_exprs){list.at + first, end - first, 0})
                       : RXJ_NO_EXPRS;
}

rxj_exprs rxj_list_join(rxj_definition *d, rxj_exprs a, rxj_exprs b) {
    return rxj_list_splice(d, a, a.count, 0, b);
}

rxj_exprs rxj_list_repeat(rxj_definition *d, rxj_expr *item, size_t count) {
    rxj_exprs list = {0};
    while (list.count < count)
        RXJ_PUSH(d->c, list, item);
    return list;
}

rxj_exprs rxj_list_splice(rxj_definition *d, rxj_exprs list, size_t first, size_t count,
                          rxj_exprs items) {
    rxj_exprs made = {0};
    for (size_t i = 0; i < first; i++)
        RXJ_PUSH(d->c, made, list.at[i]);
    RXJ_EACH (item, items)
        RXJ_PUSH(d->c, made, item);
    for (size_t i = first + count; i < list.count; i++)
        RXJ_PUSH(d->c, made, list.at[i]);
    return made;
}

rxj_exprs rxj_list_with(rxj_definition *d, rxj_exprs list, size_t index, rxj_expr *item) {
    return rxj_list_splice(d, list, index, 1, RXJ_EXPRS(item));
}

rxj_exprs rxj_list_pick(rxj_definition *d, rxj_exprs list, rxj_axis_set set) {
    rxj_exprs picked = {0};
    for (size_t i = 0; i < list.count; i++)
        if (rxj_set_has_axis(set, i))
            RXJ_PUSH(d->c, picked, list.at[i]);
    return picked;
}

rxj_exprs rxj_list_merge(rxj_definition *d, rxj_axis_set set, rxj_exprs inside, rxj_exprs outside) {
    rxj_exprs merged = {0};
    for (size_t in = 0, out = 0; in < inside.count || out < outside.count;) {
        bool is_inside =
            in < inside.count && (rxj_set_has_axis(set, in + out) || out == outside.count);
        RXJ_PUSH(d->c, merged, is_inside ? inside.at[in++] : outside.at[out++]);
    }
    return merged;
}

rxj_exprs rxj_batch_of(rxj_definition *d, rxj_buffer *x) {
    if (x->shape.count < 2)
        rxj_reject(d, "%s must have rows and columns", x->name);
    return rxj_list_part(d, x->shape, 0, x->shape.count - 2);
}

rxj_exprs rxj_list_extents(rxj_definition *d, rxj_exprs axes) {
    rxj_exprs extents = {0};
    RXJ_EACH (axis, axes)
        RXJ_PUSH(d->c, extents, axis->var->extent);
    return extents;
}

rxj_expr *rxj_moved(rxj_definition *d, rxj_expr *e, rxj_exprs axes, rxj_exprs indices) {
    rxj_map values = {0};
    for (size_t i = 0; i < axes.count; i++)
        rxj_put(d->c, &values, axes.at[i]->var, indices.at[i]);
    return rxj_substitute(d->c, e, &values);
}

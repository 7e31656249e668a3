#include "ops/lines.h"

rxj_expr *rxj_sorts_before(rxj_definition *d, rxj_expr *a, rxj_expr *b) {
    return RXJ_FORMULA(d,
                       rxj_is_float(a->dtype)  ? "a < b or a == a and b != b"
                       : rxj_is_bool(a->dtype) ? "not a and b"
                                               : "a < b",
                       a, b);
}

rxj_expr *rxj_key_at(rxj_definition *d, const rxj_lines *lines, rxj_exprs outer, rxj_expr *i) {
    return rxj_load(d->c, lines->keys, rxj_list_splice(d, outer, lines->axis, 0, RXJ_EXPRS(i)));
}

rxj_expr *rxj_key_precedes(rxj_definition *d, const rxj_lines *lines, rxj_expr *a, rxj_expr *b) {
    rxj_expr *keys[] = {a, b};
    for (size_t k = 0; k < RXJ_COUNT(keys); k++)
        keys[k] = rxj_named(d, "key", rxj_cast(d->c, rxj_working_dtype(a->dtype), keys[k]));
    return rxj_sorts_before(d, keys[lines->is_descending], keys[!lines->is_descending]);
}

static rxj_expr *precedes_by_value(rxj_definition *d, const rxj_lines *lines, rxj_exprs outer,
                                   rxj_expr *i, rxj_expr *j) {
    return rxj_key_precedes(d, lines, rxj_key_at(d, lines, outer, i),
                            rxj_key_at(d, lines, outer, j));
}

rxj_lines rxj_lines_along(rxj_definition *d, rxj_buffer *keys, size_t axis, bool is_descending) {
    return (rxj_lines){.shape = rxj_list_pick(d, keys->shape, ~rxj_only_axis(axis)),
                       .length = keys->shape.at[axis],
                       .precedes = precedes_by_value,
                       .keys = keys,
                       .axis = axis,
                       .is_descending = is_descending,
                       .is_by_value = true};
}

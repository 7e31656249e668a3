/* Lines of items, and their order. */
#pragma once

#include "ops/define/define.h"

/* Whether `a` is less than `b`, where a NaN is greater than any number. */
rxj_expr *rxj_sorts_before(rxj_definition *d, rxj_expr *a, rxj_expr *b);

typedef struct rxj_lines rxj_lines;
struct rxj_lines {
    rxj_exprs shape; /* of the axes that tell lines apart */
    rxj_expr *length;
    /* Whether item `i` of the line `outer` goes strictly before item `j`. It may add statements. */
    rxj_expr *(*precedes)(rxj_definition *d, const rxj_lines *lines, rxj_exprs outer, rxj_expr *i,
                          rxj_expr *j);
    rxj_buffer *keys;
    size_t axis;
    bool is_descending;
    bool is_by_value; /* an item is one element of `keys` */
};

/* The lines of `keys` along `axis`, by their values. */
rxj_lines rxj_lines_along(rxj_definition *d, rxj_buffer *keys, size_t axis, bool is_descending);

/* For such lines: item `i`, as it is stored, and whether one such value goes before another. */
rxj_expr *rxj_key_at(rxj_definition *d, const rxj_lines *lines, rxj_exprs outer, rxj_expr *i);
rxj_expr *rxj_key_precedes(rxj_definition *d, const rxj_lines *lines, rxj_expr *a, rxj_expr *b);

/* A stable sort in which each item has a thread. */
#pragma once

#include "ops/lines.h"

/* The sorted lines. `keys` is NULL unless they are by value. */
typedef struct rxj_runs {
    rxj_buffer *positions, *keys;
} rxj_runs;

typedef struct rxj_line_item {
    rxj_expr *position, *key;
} rxj_line_item;

/* Adds the launches that put the first `count` items of each line in order. */
rxj_runs rxj_sort_on_gpu(rxj_definition *d, const rxj_lines *lines, rxj_expr *count);

/* Item `k` of those, in the line `outer`. */
rxj_line_item rxj_sorted_item(rxj_definition *d, const rxj_runs *runs, rxj_exprs outer,
                              rxj_expr *k);

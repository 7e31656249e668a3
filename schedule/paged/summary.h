/* Runs a kernel on symbols, to learn what it stores as formulas in what it is given.
 *
 *   for d: s[0] = s[0] + x[i, d]        out[i] = sum(x[i, d] over d)
 *   out[i] = s[0]
 *
 * The kernel's own arrays are gone from those. What a loop carries from one step to the next is a
 * sum, a maximum, or else a recurrence, which formulas load from as if it were an array. */
#pragma once

#include "ir/walk.h"

/* A store to a parameter, which is made for all values of the axes. */
typedef struct rxj_result {
    rxj_expr *target, *value;
    rxj_vars axes;
} rxj_result;

typedef struct rxj_summary {
    RXJ_VEC(rxj_result) results;
    rxj_map recurrences;
    const char *obstacle; /* if there is one, the rest means nothing */
} rxj_summary;

/* `values` has the symbols and the scalar parameters. `known` may rewrite each load of a parameter,
 * whose indices are formulas already. Asserts must be proved. */
rxj_summary rxj_summarise(rxj_context *c, rxj_kernel *kernel, rxj_map values,
                          rxj_expr_rewriter *known, void *data);

/* One element that a loop carries. `next` is its value after a step, in terms of `before`. */
typedef struct rxj_recurrence {
    rxj_var *axis;
    rxj_expr *start, *before, *next, *after;
} rxj_recurrence;

/* The one that `load` takes some step's value of. Its axis is NULL if there is none. */
rxj_recurrence rxj_recurrence_of(rxj_context *c, const rxj_summary *summary, rxj_expr *load);

/* One row of floats times codes that are fields of words, in three instructions for each vector:
 *
 *   sum(x * (float(word >> shift & mask) - zero))
 * becomes
 *   sum(x / 2^shift * float(word & mask << shift)) - zero * sum(x)
 *
 * The inputs are shifted and summed once for all of a tile's columns. */
#pragma once

#include "schedule/cpu/packed.h"
#include "schedule/cpu/register_tile.h"

/* The sum of the old term is the sum of `term` * `factor` + `offset`, if there are those two. */
typedef struct rxj_field_sum {
    rxj_expr *term, *factor, *offset;
} rxj_field_sum;

/* Whether the term of the steps that share a scale is such a product. */
bool rxj_multiplies_fields(const rxj_flat_stage *f, const rxj_tile *tile, rxj_scaled_term by);

/* `out` gets what must come before those steps. A huge input gives a sum that is not finite. */
rxj_field_sum rxj_mask_in_place(const rxj_placed_tile *t, rxj_scaled_term by, rxj_stmts *out);

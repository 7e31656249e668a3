/* A sum of products, seen as a matrix product. The axes that only one factor has are its rows or
 * its columns, the reduce axes are the depth, and any others the batch. In a convolution
 *
 *   out[n, f, y, x] = sum(weight[f, c, i, j] * image[n, c, y + i, x + j])
 *
 * a row is f, a column is (n, y, x), and the depth is (c, i, j). */
#pragma once

#include "schedule/stage/stage.h"

typedef struct rxj_operand {
    rxj_expr *factor;
    rxj_vars axes;    /* those that vary, and that the other factor lacks */
    rxj_expr *load;   /* its largest load whose indices do not come from data, or NULL */
    bool has_decoder; /* the factor is a formula, and not just that load under casts */
} rxj_operand;

typedef struct rxj_contraction {
    rxj_operand operands[2]; /* as they come in the term */
    size_t columns;          /* the operand that has the last of those axes; the other has rows */
    rxj_vars batch, depth;
} rxj_contraction;

/* The stage must be a contraction. */
rxj_contraction rxj_analyse_contraction(rxj_context *c, const rxj_stage *stage);

/* Where a term has `axis // size` or `axis % size`, as `kind` says, these make the axis two: one
 * for the group and one within it. Each group of a grouped convolution, or of heads that share
 * their keys, is then a plain contraction. The first splits one spatial axis, and returns whether
 * there was one. The second splits all reduce axes. */
bool rxj_split_outputs(rxj_context *c, rxj_stage *stage, rxj_expr_kind kind);
void rxj_split_steps(rxj_context *c, rxj_stage *stage, rxj_expr_kind kind);

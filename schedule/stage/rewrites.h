/* Rewrites of a graph that keep what its pinned buffers hold. A target runs those that it has plans
 * for, in this order. */
#pragma once

#include "schedule/stage/graph.h"

/* Whether the value of `producer`, at the indices of `load`, is small enough to be simplified and
 * makes each check that `load` has. */
bool rxj_can_inline(rxj_context *c, const rxj_stage *producer, rxj_expr *load);

/* Has a product of two dequantised tensors sum their integers, and scale the sums. */
void rxj_factor_out_scales(rxj_graph *graph);

/* Puts views into all their readers, and a stage into its only reader if that is as large. */
void rxj_inline_views_and_chains(rxj_graph *graph);

/* Has contractions work out their quantised weights themselves. */
void rxj_join_decoders(rxj_graph *graph);

/* Makes one product of those that share an input, if that may have at most `most_rows` and the
 * weights of each take at most `most_bytes`. Returns whether it did, which leaves views to inline.
 */
bool rxj_merge_siblings(rxj_graph *graph, int64_t most_rows, int64_t most_bytes);

/* Puts a map into any other only reader that would not compute it again and again. */
void rxj_inline_prologues(rxj_graph *graph);

/* Has transposed convolutions skip the zeros that their inputs are spread out with. */
void rxj_split_phases(rxj_graph *graph);

/* Why the target would rather not have `node` run along the rows of a map, which are `columns` long
 * if `node` is that map itself; or NULL. */
typedef const char *rxj_row_objection(const rxj_graph *graph, const rxj_graph_node *node,
                                      rxj_vars columns);

/* Gives maps the reductions over their own rows, so that a softmax or a norm is one stage.
 * `objection` may be NULL. */
void rxj_gather_statistics(rxj_graph *graph, rxj_row_objection *objection);

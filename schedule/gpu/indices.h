/* Shorthand for the indices, vectors and loops of a launch. All indices come back simplified. */
#pragma once

#include "ir/tir.h"

rxj_var *rxj_fixed_axis(rxj_context *c, const char *name, int64_t extent);

/* An axis over the blocks of `size` that it takes to cover `count`. */
rxj_var *rxj_blocks_of(rxj_context *c, const char *name, rxj_expr *count, int64_t size);

/* outer * extent + inner, and those two parts of an index again. */
rxj_expr *rxj_fuse_index(rxj_context *c, rxj_expr *outer, int64_t extent, rxj_expr *inner);
rxj_expr *rxj_outer_index(rxj_context *c, rxj_expr *e, int64_t extent);
rxj_expr *rxj_inner_index(rxj_context *c, rxj_expr *e, int64_t extent);

rxj_expr *rxj_is_below(rxj_context *c, rxj_expr *index, rxj_expr *extent);
bool rxj_is_multiple(rxj_context *c, rxj_expr *e, int64_t of);

/* The first that reaches `count` or `most`. */
int64_t rxj_next_power_of_two(int64_t count, int64_t most);

/* `width` elements of a flat buffer. */
rxj_expr *rxj_vector_at(rxj_context *c, rxj_buffer *buffer, rxj_expr *first, int64_t width);

/* `e` for the `width` values of `var` from `first` on, as one vector. */
rxj_expr *rxj_vector_of(rxj_context *c, rxj_expr *e, rxj_var *var, rxj_expr *first, int64_t width);

/* Whether each load in such a vector is an aligned run or a single element. */
bool rxj_has_aligned_loads(rxj_context *c, rxj_expr *vector);

/* `e` with its costly divisions of indices moved to `lets`, and in 32 bits where they fit. Ahead of
 * the guards of the accesses that need them, equal ones are worked out once. */
rxj_expr *rxj_hoist_divisions(rxj_context *c, rxj_expr *e, rxj_stmts *lets);

/* One of the T.tvm_warp_shuffle calls, by a whole warp in groups of `width` lanes. */
rxj_expr *rxj_shuffle(rxj_context *c, const char *intrinsic, rxj_expr *value, int64_t lane,
                      int64_t width);

/* Unrolled loops over `outer` and, unless it is NULL, `inner`. */
rxj_stmts rxj_unrolled_over(rxj_context *c, rxj_var *outer, rxj_var *inner, rxj_stmts body);

/* A local array of zeros. */
rxj_buffer *rxj_new_sums(rxj_context *c, DLDataType dtype, int64_t count, rxj_stmts *out);

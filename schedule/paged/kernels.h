/* Our own kernels for a paged cache, each for one sequence. They trust the runtime's tables. */
#pragma once

#include "planner/pass.h"

typedef struct rxj_heads {
    int64_t kv_heads, group; /* `group` query heads share a head of keys */
    int64_t size;
    DLDataType dtype;
    rxj_loc loc;
} rxj_heads;

/* It takes keys and values as [row][feature], the row of each key's first head, and the rows from
 * one head to the next. Then queries, their order, each key's seen_from and seen_until, and the
 * scale. If it `rotates`, the cosines and sines of the queries and of the keys follow. Queries and
 * the result are [token][kv head][group][feature]. */
struct rxj_kernel *rxj_attention_over_pages(const rxj_pass_context *p, rxj_heads heads,
                                            bool rotates);

/* rotated[feature] = cosine * x[feature] + sine * x[the same feature of the other half] */
typedef struct rxj_rotation {
    rxj_expr *cosine, *sine;
    rxj_var *position, *feature, *scale, *theta; /* all that those two mention */
} rxj_rotation;

/* The scale and theta; then the cosines and the sines, as [position][feature]. */
struct rxj_kernel *rxj_angles_kernel(const rxj_pass_context *p, rxj_heads heads,
                                     const rxj_rotation *rotation);

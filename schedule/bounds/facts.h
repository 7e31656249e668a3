/* What is known of the integers at one place in a kernel: the values of its names, and the loops
 * and conditions through which that place is reached.
 *
 * What is kept here is resolved: it is made of the kernel's symbols, of axes, and of unknowns,
 * which stand for what comes from memory. */
#pragma once

#include "ir/tir.h"

/* A loop over an axis, or else a condition that holds. */
typedef const struct rxj_step {
    rxj_var *axis;
    rxj_expr *condition;
    const struct rxj_step *outer;
} rxj_step;

/* low + gap <= high, in int64. */
typedef const struct rxj_ordering {
    rxj_expr *low, *high;
    int64_t gap;
    const struct rxj_ordering *outer;
} rxj_ordering;

/* A body gets a copy, so that what it learns ends with it. The lists start with the innermost. */
typedef struct rxj_facts {
    rxj_context *c;
    rxj_map *values; /* as for rxj_substitute; all copies share it */
    rxj_step *path;
    rxj_ordering *orderings;
} rxj_facts;

rxj_expr *rxj_resolve(const rxj_facts *facts, rxj_expr *e);

void rxj_learn_value(rxj_facts *facts, rxj_var *var, rxj_expr *value);
void rxj_learn_loop(rxj_facts *facts, rxj_stmt *loop);

/* `facts`, where `condition` is also known to be `holds`. */
rxj_facts rxj_assuming(rxj_facts facts, rxj_expr *condition, bool holds);

/* `facts`, at a place that is reached only at times which are not known. */
rxj_facts rxj_at_unknown_times(rxj_facts facts);

/* That 0 <= index < extent wherever the facts hold. Both are resolved scalars of int64. */
typedef struct rxj_claim {
    rxj_facts facts;
    rxj_expr *index, *extent;
    const char *buffer; /* its name, for the fault */
    rxj_loc loc;
} rxj_claim;

/* A vector's lanes become one more loop. `mask` may be NULL. */
rxj_claim rxj_claim_of(rxj_facts facts, rxj_expr *index, rxj_expr *extent, rxj_expr *mask);

/* If the index has a choice in it, gives a claim for each arm. */
bool rxj_split_claim(rxj_claim claim, rxj_claim arms[2]);

bool rxj_prove_claim(rxj_claim claim);
bool rxj_prove_nonnegative(const rxj_facts *facts, rxj_expr *resolved);

/* Whether 0 <= index < extent in each lane, whatever the conditions are. */
bool rxj_is_within(rxj_context *c, rxj_expr *index, rxj_expr *extent);

/* `e`, with min(low, high - gap) for `low`, and the like for `high`. That changes no value, and
 * shows the bound even inside a division. */
rxj_expr *rxj_clamp(rxj_context *c, rxj_expr *e, rxj_ordering *ordering);

/* high - low - gap, which is not negative. */
rxj_expr *rxj_room_of(rxj_context *c, rxj_ordering *ordering);

/* What is known of the integers at one place in a kernel: the values of its names, the ranges of
 * its loops, and the conditions under which that place is reached. */
#pragma once

#include "ir/tir.h"

/* A body gets a copy, so that what it learns ends with it. */
typedef struct rxj_facts {
    rxj_context *c;
    rxj_map *values; /* as for rxj_substitute; all copies share it */
    const struct rxj_ordering *orderings;
} rxj_facts;

void rxj_learn_value(rxj_facts *facts, rxj_var *var, rxj_expr *value);
void rxj_learn_loop(rxj_facts *facts, rxj_stmt *loop);

/* `facts`, where `condition` is also known to be `holds`. */
rxj_facts rxj_assuming(rxj_facts facts, rxj_expr *condition, bool holds);

/* Whether 0 <= index < extent, in each lane. */
bool rxj_is_within(rxj_facts facts, rxj_expr *index, rxj_expr *extent);

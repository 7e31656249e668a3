/* Random networks of the usual layers at odd sizes, each with its result worked out in double
 * precision, straight from the layers' definitions. */
#pragma once

#include "ir/containers.h"

typedef struct network {
    const char *script;
    RXJ_VEC(rxj_value) args; /* the inputs, then the weights */
    size_t input_count;
    RXJ_VEC(struct expected {
        const double *elements;
        size_t count;
    })
    results;
} network;

network random_network(rxj_context *c, uint64_t seed);

/* Neighbouring weights, as a few wide loads and a formula for each weight. Codes and 16-bit floats
 * stay packed in words until they are used. */
#pragma once

#include "ir/expr.h"

/* One aligned load, and a variable for each word or element that it gives. */
typedef struct rxj_packed_run {
    rxj_expr *value;
    rxj_vars parts;
} rxj_packed_run;

typedef struct rxj_unpacking {
    RXJ_VEC(rxj_packed_run) runs;
    int64_t bytes;     /* of the widest */
    rxj_exprs weights; /* for each lane, in terms of the parts */

    /* Empty, or what the weights are still to be multiplied by. Neighbours that share a scale have
     * the very same expression. It is a NaN wherever a scaled weight could overflow. */
    rxj_exprs scales;
} rxj_unpacking;

/* `weight`, a flat float32 without guards, for axis = vector * lanes + lane. False unless that
 * takes only a few aligned loads, of up to 16 bytes each. */
bool rxj_unpack(rxj_context *c, rxj_expr *weight, rxj_var *axis, rxj_var *vector, int64_t lanes,
                rxj_unpacking *out);

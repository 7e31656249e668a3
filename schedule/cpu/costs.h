/* All that plans for a CPU are chosen by, besides the machine's registers and caches. The figures
 * are those of x86 since Haswell and Zen 2, and of Arm's larger cores. */
#pragma once

#include "ir/arith.h"

/* An instruction, or a few, that adds products to each lane of a sum. */
typedef struct rxj_multiply_add {
    const char *name;
    DLDataTypeCode code;
    double per_cycle;      /* how many start in one */
    double latency_cycles; /* until the next one may use the sum, and one to spare */
    int64_t temporaries;   /* the registers that it needs besides its operands */

    /* A dot instruction takes several elements in each 32-bit word of its factors. */
    const char *intrinsic;
    int64_t products;
    unsigned needs;                            /* an rxj_dot_feature, or 0 */
    rxj_interval inputs, weights;              /* the elements for which it is exact */
    const struct rxj_multiply_add *for_narrow; /* a faster one, for weights that turn out so */
    bool in_halves; /* it keeps two 16-bit sums, so it serves only a few small products */
} rxj_multiply_add;

/* The fastest come first. NULL past the last. */
const rxj_multiply_add *rxj_dot_instruction_at(size_t index);

const rxj_multiply_add *rxj_multiply_add_for(DLDataType sum);

typedef struct rxj_cpu_costs {
    double loads_per_cycle;
    double broadcast_cycles, stream_cycles; /* that a hidden load of a scalar or a vector takes */
    double horizontal_cycles;               /* to combine a vector's lanes */
    double dot_cycles;                      /* to start a dot product, and to end it so */
    double fetch_cycles;                    /* for a vector to come from memory */
    double transform_cycles;                /* of one vector of Winograd's patches or sums */
    int64_t handoff_cycles;                 /* to give another core work, and for its cold caches */
} rxj_cpu_costs;

extern const rxj_cpu_costs rxj_cpu_cost;

enum {
    RXJ_CACHE_LINE = 64,
    RXJ_MAX_BLOCK_BYTES = 160 << 10,  /* what a kernel may keep on each thread's stack */
    RXJ_STREAMS = 6,                  /* read side by side, to get all of a core's bandwidth */
    RXJ_SHORT_STREAM_BYTES = 2 << 20, /* of weights: up to here, starting to read them shows */
    RXJ_BURST_STEPS = 16,             /* of a sum, for which the panels are prefetched at once */
    RXJ_FEW_ROWS = 16,                /* for which a product waits for its weights */
    RXJ_ENOUGH_BLOCKS = 16,           /* to keep the cores evenly busy */
};

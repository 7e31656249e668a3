/* What plans are derived from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The dot instructions that a CPU has for its whole vectors. */
typedef enum rxj_dot_feature {
    RXJ_PMADDWD = 1 << 0,
    RXJ_PMADDUBSW = 1 << 1,
    RXJ_VPDPBUSD = 1 << 2,
    RXJ_VDPBF16PS = 1 << 3,
    RXJ_SDOT = 1 << 4,
    RXJ_BFDOT = 1 << 5,
} rxj_dot_feature;

/* Which products are offered to cuBLASLt. */
typedef enum rxj_products { RXJ_NO_PRODUCTS, RXJ_LARGE_PRODUCTS, RXJ_ALL_PRODUCTS } rxj_products;

typedef struct rxj_machine {
    bool is_gpu;
    int64_t vector_bytes, vector_registers;
    int64_t l1_bytes, l2_bytes; /* of one core's data caches */
    int64_t capability;         /* of a GPU: 90 for sm_90 */
    bool allows_tf32, forbids_winograd, quantizes_data;
    unsigned dots;
    rxj_products library_takes;
    int64_t multiprocessors; /* of a GPU, or 0 for those of a typical one */
} rxj_machine;

/* On a launch: how many of its blocks a multiprocessor should have registers for. */
#define RXJ_RESIDENT_ATTR "relaxjit.resident_blocks"

/* On a T.parallel loop: the fewest iterations that are worth handing to another thread. */
#define RXJ_GRAIN_ATTR "relaxjit.grain"

/* What plans are derived from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct rxj_machine {
    bool is_gpu;
    int64_t vector_bytes, vector_registers;
    int64_t l1_bytes, l2_bytes; /* of one core's data caches */
    int64_t capability;         /* of a GPU: 90 for sm_90 */
    bool allows_tf32, forbids_winograd;
} rxj_machine;

/* On a T.parallel loop: the fewest iterations that are worth handing to another thread. */
#define RXJ_GRAIN_ATTR "relaxjit.grain"

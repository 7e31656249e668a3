/* The memory that rxj_compile loads objects into. Code reaches its data through 32-bit offsets, and
 * LLVM's own memory manager maps each section wherever there is room. So this is one reservation.
 */
#pragma once

#include "jit/pieces.h"

#include <llvm-c/Orc.h>

typedef enum rxj_zone {
    RXJ_CODE_ZONE,
    RXJ_CONSTANT_ZONE,
    RXJ_VARIABLE_ZONE,
    RXJ_ZONE_COUNT
} rxj_zone;

/* Starts as zeros. */
typedef struct rxj_code_memory {
    char *start;
    size_t zone_bytes;
    size_t used[RXJ_ZONE_COUNT];
} rxj_code_memory;

void rxj_reserve_code_memory(rxj_context *c, rxj_objects objects, rxj_code_memory *memory);

/* A layer that takes LLVM's listeners, and loads just those objects, on one thread. */
LLVMOrcObjectLayerRef rxj_new_linking_layer(LLVMOrcExecutionSessionRef session,
                                            rxj_code_memory *memory);

/* Once all is linked: the code can then run, and only variables can be written. */
void rxj_seal_code_memory(rxj_context *c, const rxj_code_memory *memory);

/* After the layer is gone. */
void rxj_release_code_memory(const rxj_code_memory *memory);

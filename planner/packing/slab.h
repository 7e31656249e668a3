/* A buffer, as packing sees it. */
#pragma once

#include "ir/containers.h"

typedef struct rxj_slab {
    int64_t bytes;      /* a multiple of RXJ_ALIGNMENT */
    size_t first, last; /* inclusive steps */
    int64_t offset;
} rxj_slab;

typedef RXJ_VEC(rxj_slab) rxj_slabs;

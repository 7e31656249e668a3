/* Gives buffers offsets such that no two that are alive together overlap. */
#pragma once

#include "planner/config.h"
#include "planner/packing/slab.h"

/* The most bytes alive at one step, which no packing can go below. */
int64_t rxj_peak_bytes(rxj_context *c, const rxj_slab *slabs, size_t count);

/* Sets each offset, and returns the size of the whole. `effort` limits the search that follows if
 * greedy placement needs more than the peak. The outcome is the same on every machine. */
int64_t rxj_pack(rxj_context *c, rxj_slab *slabs, size_t count, rxj_packing effort);

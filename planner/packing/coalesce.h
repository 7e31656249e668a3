/* Joins slabs that make a rectangle together: those of one lifetime, and those of one size where
 * one starts as the other ends. That is only a guess, but a right one leaves far less to search. */
#pragma once

#include "planner/packing/effort.h"
#include "planner/packing/problem.h"

typedef struct rxj_coalesced {
    rxj_slabs blocks;
    rxj_indices anchors; /* for each block, a slab at its bottom */
    RXJ_VEC(struct rxj_joint) joints;
} rxj_coalesced;

/* The slabs' time must be in sections. Each call makes another guess. */
rxj_coalesced rxj_coalesce(rxj_context *c, rxj_slabs slabs, rxj_effort *effort);

/* Gives the slabs the offsets that follow from their blocks'. */
void rxj_uncoalesce(const rxj_coalesced *coalesced, rxj_slabs slabs);

/* A packing problem in the form that every method works on. */
#pragma once

#include "planner/packing/slab.h"

typedef RXJ_VEC(size_t) rxj_indices;

/* Time is counted in sections: one for each largest set of slabs that are alive together. The
 * pieces are the slabs that are not empty: earliest first, then longest, then largest. */
typedef struct rxj_problem {
    rxj_slabs pieces;
    rxj_slab **origins; /* of each piece */
    size_t section_count;
    size_t *starts; /* the first piece that starts in each section; one more ends the last */
} rxj_problem;

rxj_problem rxj_make_problem(rxj_context *c, rxj_slabs slabs);

/* Gives the slabs the offsets of their pieces. */
void rxj_apply_offsets(const rxj_problem *problem);

/* The end of the highest slab. */
int64_t rxj_top_of(rxj_slabs slabs);

/* How many pairs of pieces are alive together. Above RXJ_MAX_PAIRS, a method that looks at each
 * pair takes too much time and memory. */
int64_t rxj_pair_count(const rxj_problem *problem);
enum { RXJ_MAX_PAIRS = 8 << 20 };

/* For each section, the pieces that are alive in it. A piece's neighbours are those of its first
 * section, and those that start in its others. */
rxj_indices *rxj_section_members(rxj_context *c, const rxj_problem *problem);

/* Slabs that can be placed without regard to any others, from `base` up. */
typedef struct rxj_part {
    rxj_slabs slabs;
    int64_t base;
} rxj_part;

typedef RXJ_VEC(rxj_part) rxj_parts;

/* Places the pieces whose best place is known, from `base` up. The rest are in the parts, which
 * point into the problem. */
rxj_parts rxj_split(rxj_context *c, rxj_problem *problem, int64_t base);

/* For qsort: negative, zero or positive. */
#define RXJ_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* First fit: in some order, each piece takes the lowest offset that is free for its life. */
#include "planner/packing/greedy.h"

#include <stdlib.h>

typedef double weigher(const rxj_slab *piece);

static double by_size(const rxj_slab *piece) {
    return (double)piece->bytes;
}

static double by_area(const rxj_slab *piece) {
    return (double)piece->bytes * (double)(piece->last - piece->first + 1);
}

static double by_start(const rxj_slab *piece) {
    return -(double)piece->first;
}

static double by_end(const rxj_slab *piece) {
    return (double)piece->last;
}

/* Tried in turn, heaviest first. */
static weigher *const orders[] = {by_size, by_area, by_start, by_end};

typedef struct ranked {
    double weight;
    size_t index;
} ranked;

static int heaviest_first(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    return a->weight != b->weight ? RXJ_ORDER(b->weight, a->weight) : RXJ_ORDER(a->index, b->index);
}

typedef struct obstacle {
    int64_t from, to;
} obstacle;

static int lowest_first(const void *left, const void *right) {
    return RXJ_ORDER(((const obstacle *)left)->from, ((const obstacle *)right)->from);
}

enum { UNPLACED = -1 };

typedef struct fitter {
    rxj_problem problem;
    int64_t base;
    const rxj_indices *members;
    obstacle *obstacles; /* room for every piece */
    size_t obstacle_count;
} fitter;

static void avoid(fitter *f, size_t index) {
    const rxj_slab *piece = &f->problem.pieces.at[index];
    if (piece->offset != UNPLACED)
        f->obstacles[f->obstacle_count++] = (obstacle){piece->offset, piece->offset + piece->bytes};
}

static int64_t lowest_free_offset(fitter *f, rxj_slab piece) {
    f->obstacle_count = 0;
    RXJ_EACH (neighbour, f->members[piece.first])
        avoid(f, neighbour);
    for (size_t i = f->problem.starts[piece.first + 1]; i < f->problem.starts[piece.last + 1]; i++)
        avoid(f, i);
    qsort(f->obstacles, f->obstacle_count, sizeof *f->obstacles, lowest_first);
    int64_t offset = f->base;
    for (size_t i = 0; i < f->obstacle_count && f->obstacles[i].from < offset + piece.bytes; i++)
        offset = rxj_max(offset, f->obstacles[i].to);
    return offset;
}

static void fit_in_order(rxj_context *c, fitter *f, weigher *weigh) {
    rxj_slabs pieces = f->problem.pieces;
    if (!f->members) {
        f->members = rxj_section_members(c, &f->problem);
        f->obstacles = rxj_alloc(c, pieces.count, sizeof *f->obstacles);
    }
    ranked *order = rxj_alloc(c, pieces.count, sizeof *order);
    for (size_t i = 0; i < pieces.count; i++) {
        order[i] = (ranked){weigh(&pieces.at[i]), i};
        pieces.at[i].offset = UNPLACED;
    }
    qsort(order, pieces.count, sizeof *order, heaviest_first);
    for (size_t i = 0; i < pieces.count; i++)
        pieces.at[order[i].index].offset = lowest_free_offset(f, pieces.at[order[i].index]);
}

static int64_t keep_if_better(const rxj_problem *problem, int64_t best) {
    int64_t top = rxj_top_of(problem->pieces);
    if (top < best)
        rxj_apply_offsets(problem);
    return rxj_min(top, best);
}

void rxj_place_greedily(rxj_context *c, rxj_parts parts, int64_t goal) {
    int64_t pairs_left = RXJ_MAX_PAIRS;
    RXJ_EACH (part, parts) {
        fitter f = {rxj_make_problem(c, part.slabs), part.base};
        int64_t pairs = rxj_pair_count(&f.problem), best = INT64_MAX;
        for (size_t i = 0; i < RXJ_COUNT(orders) && best > goal && pairs <= pairs_left; i++) {
            pairs_left -= pairs;
            fit_in_order(c, &f, orders[i]);
            best = keep_if_better(&f.problem, best);
        }
        if (best > goal) {
            rxj_fill_valleys(c, &f.problem, part.base);
            keep_if_better(&f.problem, best);
        }
    }
}

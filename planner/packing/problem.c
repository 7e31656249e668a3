#include "planner/packing/problem.h"

#include <stdlib.h>

typedef struct traced {
    rxj_slab piece;
    rxj_slab *origin;
} traced;

static int earliest_first(const void *left, const void *right) {
    const traced *a = left, *b = right;
    return a->piece.first != b->piece.first   ? RXJ_ORDER(a->piece.first, b->piece.first)
           : a->piece.last != b->piece.last   ? RXJ_ORDER(b->piece.last, a->piece.last)
           : a->piece.bytes != b->piece.bytes ? RXJ_ORDER(b->piece.bytes, a->piece.bytes)
                                              : RXJ_ORDER(a->origin, b->origin);
}

/* Renumbers steps as sections, and counts those. One begins at each start that follows an end. */
static size_t compress_time(rxj_context *c, traced *all, size_t count) {
    size_t begin = SIZE_MAX, end = 0, sections = 0;
    for (size_t i = 0; i < count; i++) {
        begin = all[i].piece.first < begin ? all[i].piece.first : begin;
        end = all[i].piece.last >= end ? all[i].piece.last + 1 : end;
    }
    size_t step_count = count ? end - begin : 0;
    struct {
        bool has_start, has_end;
        size_t section;
    } *steps = rxj_alloc(c, step_count, sizeof *steps);
    for (size_t i = 0; i < count; i++)
        steps[all[i].piece.first - begin].has_start = steps[all[i].piece.last - begin].has_end =
            true;
    bool is_closed = true;
    for (size_t step = 0; step < step_count; step++) {
        sections += is_closed && steps[step].has_start;
        is_closed = steps[step].has_end || (is_closed && !steps[step].has_start);
        steps[step].section = sections - 1;
    }
    for (size_t i = 0; i < count; i++) {
        all[i].piece.first = steps[all[i].piece.first - begin].section;
        all[i].piece.last = steps[all[i].piece.last - begin].section;
    }
    return sections;
}

rxj_problem rxj_make_problem(rxj_context *c, rxj_slabs slabs) {
    traced *all = rxj_alloc(c, slabs.count, sizeof *all);
    size_t count = 0;
    for (size_t i = 0; i < slabs.count; i++)
        if (slabs.at[i].bytes)
            all[count++] = (traced){slabs.at[i], &slabs.at[i]};
    size_t sections = compress_time(c, all, count);
    qsort(all, count, sizeof *all, earliest_first);
    rxj_problem problem = {.pieces = {rxj_alloc(c, count, sizeof(rxj_slab)), count},
                           .origins = (rxj_slab **)rxj_alloc(c, count, sizeof(rxj_slab *)),
                           .section_count = sections,
                           .starts = rxj_alloc(c, sections + 1, sizeof(size_t))};
    for (size_t i = 0; i < count; i++) {
        problem.pieces.at[i] = all[i].piece;
        problem.origins[i] = all[i].origin;
        problem.starts[all[i].piece.first + 1] = i + 1; /* some piece starts in every section */
    }
    return problem;
}

void rxj_apply_offsets(const rxj_problem *problem) {
    for (size_t i = 0; i < problem->pieces.count; i++)
        problem->origins[i]->offset = problem->pieces.at[i].offset;
}

int64_t rxj_top_of(rxj_slabs slabs) {
    int64_t top = 0;
    RXJ_EACH (slab, slabs)
        top = rxj_max(top, slab.offset + slab.bytes);
    return top;
}

int64_t rxj_pair_count(const rxj_problem *problem) {
    size_t pairs = 0;
    for (size_t i = 0; i < problem->pieces.count; i++)
        pairs += problem->starts[problem->pieces.at[i].last + 1] - i - 1;
    return (int64_t)pairs;
}

rxj_indices *rxj_section_members(rxj_context *c, const rxj_problem *problem) {
    rxj_indices *members = rxj_alloc(c, problem->section_count, sizeof *members);
    RXJ_EACH (piece, problem->pieces)
        for (size_t s = piece.first; s <= piece.last; s++)
            members[s].capacity++;
    for (size_t s = 0; s < problem->section_count; s++)
        members[s].at = rxj_alloc(c, members[s].capacity, sizeof(size_t));
    for (size_t i = 0; i < problem->pieces.count; i++)
        for (size_t s = problem->pieces.at[i].first; s <= problem->pieces.at[i].last; s++)
            members[s].at[members[s].count++] = i;
    return members;
}

/* A piece, and the later ones that a chain of overlaps ties to it. */
typedef struct group {
    size_t end;  /* the piece after them */
    size_t last; /* their last section */
} group;

static group *find_groups(rxj_context *c, rxj_slabs pieces) {
    group *groups = rxj_alloc(c, pieces.count, sizeof *groups);
    for (size_t i = pieces.count; i-- > 0;) {
        group own = {i + 1, pieces.at[i].last};
        while (own.end < pieces.count && pieces.at[own.end].first <= own.last) {
            group next = groups[own.end];
            own = (group){next.end, next.last > own.last ? next.last : own.last};
        }
        groups[i] = own;
    }
    return groups;
}

/* A piece that lasts as long as its whole group can go to the bottom: in any packing, what is below
 * it can change places with it. Without it, the group may fall apart. */
rxj_parts rxj_split(rxj_context *c, rxj_problem *problem, int64_t base) {
    rxj_slabs pieces = problem->pieces;
    const group *groups = find_groups(c, pieces);
    int64_t *freed_before = rxj_alloc(c, pieces.count + 1, sizeof *freed_before);
    rxj_parts parts = {0};
    for (size_t i = 0; i < pieces.count;) {
        base -= freed_before[i];
        if (pieces.at[i].last == groups[i].last) {
            pieces.at[i].offset = base;
            base += pieces.at[i].bytes;
            freed_before[groups[i].end] += pieces.at[i].bytes;
            i++;
        } else {
            RXJ_PUSH(c, parts, {{&pieces.at[i], groups[i].end - i}, base});
            i = groups[i].end;
        }
    }
    return parts;
}

#include "planner/packing/coalesce.h"

#include <stdlib.h>

/* One joint in this many is left out of a pass, since it may rule out a better one. */
enum { HESITATION = 4 };

/* Slab `joined` lies `rise` bytes above slab `anchor`. */
struct rxj_joint {
    size_t joined, anchor;
    int64_t rise;
};

typedef struct block {
    rxj_slab outline;
    size_t anchor;
} block;

typedef struct coalescer {
    rxj_context *c;
    rxj_effort *effort;
    RXJ_VEC(block) blocks;
    size_t first_section;
    size_t *ends_before; /* for each section, some block that has ended just before it */
    rxj_coalesced coalesced;
} coalescer;

static int by_lifetime(const void *left, const void *right) {
    const block *a = left, *b = right;
    return a->outline.first != b->outline.first ? RXJ_ORDER(a->outline.first, b->outline.first)
           : a->outline.last != b->outline.last ? RXJ_ORDER(a->outline.last, b->outline.last)
                                                : RXJ_ORDER(a->anchor, b->anchor);
}

static int by_size_then_lifetime(const void *left, const void *right) {
    const block *a = left, *b = right;
    return a->outline.bytes != b->outline.bytes ? RXJ_ORDER(a->outline.bytes, b->outline.bytes)
                                                : by_lifetime(left, right);
}

/* Sorts the blocks and takes them all out. Those that stay are put back over the ones read. */
static size_t begin_pass(coalescer *g, int (*order)(const void *, const void *)) {
    size_t count = g->blocks.count;
    qsort(g->blocks.at, count, sizeof(block), order);
    g->effort->steps -= RXJ_STEPS_TO_SORT * (int64_t)count;
    g->blocks.count = 0;
    return count;
}

static bool joins(coalescer *g, const block *host, const block *guest, int64_t rise) {
    if (rxj_draw(g->effort, HESITATION) == 0)
        return false;
    RXJ_PUSH(g->c, g->coalesced.joints, {guest->anchor, host->anchor, rise});
    return true;
}

static void stack_equal_lifetimes(coalescer *g) {
    for (size_t i = 0, count = begin_pass(g, by_lifetime); i < count; i++) {
        block guest = g->blocks.at[i], *host = i ? &RXJ_LAST(g->blocks) : NULL;
        if (host && host->outline.first == guest.outline.first &&
            host->outline.last == guest.outline.last && joins(g, host, &guest, host->outline.bytes))
            host->outline.bytes += guest.outline.bytes;
        else
            g->blocks.at[g->blocks.count++] = guest;
    }
}

static void chain_equal_sizes(coalescer *g) {
    for (size_t i = 0, count = begin_pass(g, by_size_then_lifetime); i < count; i++) {
        block guest = g->blocks.at[i];
        size_t index = g->ends_before[guest.outline.first - g->first_section];
        block *host = index < g->blocks.count ? &g->blocks.at[index] : NULL;
        if (host && host->outline.bytes == guest.outline.bytes &&
            host->outline.last + 1 == guest.outline.first && joins(g, host, &guest, 0))
            host->outline.last = guest.outline.last;
        else
            g->blocks.at[index = g->blocks.count++] = guest;
        g->ends_before[guest.outline.last + 1 - g->first_section] = index;
    }
}

rxj_coalesced rxj_coalesce(rxj_context *c, rxj_slabs slabs, rxj_effort *effort) {
    coalescer g = {c, effort, .first_section = slabs.at[0].first};
    g.blocks.at = rxj_alloc(c, slabs.count, sizeof(block));
    size_t last_section = 0;
    for (size_t i = 0; i < slabs.count; i++) {
        g.blocks.at[g.blocks.count++] = (block){slabs.at[i], i};
        last_section = slabs.at[i].last > last_section ? slabs.at[i].last : last_section;
    }
    g.ends_before = rxj_alloc(c, last_section + 2 - g.first_section, sizeof *g.ends_before);
    for (size_t before = SIZE_MAX; g.blocks.count < before && effort->steps > 0;) {
        before = g.blocks.count;
        stack_equal_lifetimes(&g);
        chain_equal_sizes(&g);
    }
    RXJ_EACH (made, g.blocks) {
        RXJ_PUSH(c, g.coalesced.blocks, made.outline);
        RXJ_PUSH(c, g.coalesced.anchors, made.anchor);
    }
    return g.coalesced;
}

void rxj_uncoalesce(const rxj_coalesced *coalesced, rxj_slabs slabs) {
    for (size_t i = 0; i < coalesced->blocks.count; i++)
        slabs.at[coalesced->anchors.at[i]].offset = coalesced->blocks.at[i].offset;
    for (size_t i = coalesced->joints.count; i-- > 0;) {
        struct rxj_joint joint = coalesced->joints.at[i];
        slabs.at[joint.joined].offset = slabs.at[joint.anchor].offset + joint.rise;
    }
}

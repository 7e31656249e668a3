/* Splits the problem into independent parts, places each greedily, and then, while the whole is
 * above the peak, asks the search for smaller and smaller sizes. */
#include "planner/packing.h"

#include "planner/packing/coalesce.h"
#include "planner/packing/greedy.h"
#include "planner/packing/search.h"

static const int64_t step_budgets[] = {
    [RXJ_PACK_GREEDY] = 0,
    [RXJ_PACK_QUICK] = 100000000,
    [RXJ_PACK_THOROUGH] = 8000000000,
};

/* The dead ends that the shortest attempt may meet. */
enum { ATTEMPT_FAILURES = 100 };

typedef struct packer {
    rxj_context *scratch; /* cleared after each attempt */
    rxj_parts parts;
    int64_t floor; /* no packing is smaller */
    int64_t grain; /* divides every size, and so every size of the whole that is worth trying */
    rxj_effort effort;
} packer;

int64_t rxj_peak_bytes(rxj_context *c, const rxj_slab *slabs, size_t count) {
    size_t steps = 0;
    for (size_t i = 0; i < count; i++)
        steps = slabs[i].last >= steps ? slabs[i].last + 1 : steps;
    int64_t *change = rxj_alloc(c, steps + 1, sizeof *change), alive = 0, peak = 0;
    for (size_t i = 0; i < count; i++) {
        change[slabs[i].first] += slabs[i].bytes;
        change[slabs[i].last + 1] -= slabs[i].bytes;
    }
    for (size_t step = 0; step < steps; step++) {
        alive += change[step];
        peak = rxj_max(peak, alive);
    }
    return peak;
}

static int64_t grain_of(rxj_slabs slabs) {
    int64_t grain = 0;
    RXJ_EACH (slab, slabs) {
        for (int64_t rest = slab.bytes; rest;) {
            int64_t next = grain % rest;
            grain = rest;
            rest = next;
        }
    }
    return rxj_max(grain, 1);
}

static int64_t size_so_far(packer *p) {
    int64_t size = p->floor;
    RXJ_EACH (part, p->parts) {
        size = rxj_max(size, rxj_top_of(part.slabs));
        p->effort.steps -= (int64_t)part.slabs.count;
    }
    return size;
}

static rxj_outcome search_coalesced(packer *p, rxj_part part, int64_t target) {
    rxj_coalesced coalesced = rxj_coalesce(p->scratch, part.slabs, &p->effort);
    rxj_outcome outcome =
        rxj_search(p->scratch, (rxj_part){coalesced.blocks, part.base}, target, &p->effort);
    if (outcome != RXJ_FITS)
        return RXJ_UNDECIDED; /* a proof about the blocks says nothing about the slabs */
    rxj_uncoalesce(&coalesced, part.slabs);
    return RXJ_FITS;
}

/* Brings each part down to `target`, up to the first that resists. Those before it stay down. */
static bool attempt(packer *p, int64_t target, int64_t failures) {
    RXJ_EACH (part, p->parts) {
        if (rxj_top_of(part.slabs) <= target)
            continue;
        p->effort.failures = failures;
        rxj_outcome outcome = search_coalesced(p, part, target);
        p->effort.failures = failures;
        if (outcome != RXJ_FITS)
            outcome = rxj_search(p->scratch, part, target, &p->effort);
        rxj_context_clear(p->scratch);
        if (outcome == RXJ_CANNOT_FIT)
            p->floor = target + p->grain;
        if (outcome != RXJ_FITS)
            return false;
    }
    return true;
}

/* The floor comes first: it is usually within reach, and having no slack prunes best. A size that
 * fails is only too hard for now, so each round bisects afresh. */
static void tighten(packer *p) {
    for (int64_t round = 1; p->effort.steps > 0 && p->floor < size_so_far(p); round++) {
        int64_t failures = ATTEMPT_FAILURES * rxj_luby(round), low = p->floor + p->grain;
        attempt(p, p->floor, failures);
        for (int64_t high; p->effort.steps > 0 && low < (high = size_so_far(p));) {
            int64_t target = low + (high - low) / p->grain / 2 * p->grain;
            if (!attempt(p, target, failures))
                low = target + p->grain;
        }
    }
}

int64_t rxj_pack(rxj_context *c, rxj_slab *slabs, size_t count, rxj_packing effort) {
    rxj_context *lasting = rxj_scratch(c);
    for (size_t i = 0; i < count; i++)
        slabs[i].offset = 0;
    rxj_problem whole = rxj_make_problem(lasting, (rxj_slabs){slabs, count});
    packer p = {.scratch = rxj_scratch(c),
                .parts = rxj_split(lasting, &whole, 0),
                .floor = rxj_peak_bytes(lasting, whole.pieces.at, whole.pieces.count),
                .grain = grain_of(whole.pieces),
                .effort = {.steps = step_budgets[effort]}};
    rxj_place_greedily(lasting, p.parts, p.floor);
    tighten(&p);
    rxj_apply_offsets(&whole);
    rxj_context_clear(lasting);
    return rxj_top_of((rxj_slabs){slabs, count});
}

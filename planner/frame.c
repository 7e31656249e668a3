/* Lays out one function's buffers. */
#include "planner/frame.h"

#include <stdlib.h>

/* ---- Branches ---- */

/* What the first arm hands on is alive all through the second, but is never there when the second
 * runs. So tensors of the second, those from `start` to `end`, can take turns in its place. One
 * that is much smaller would only keep out a better one. */
static void lodge(rxj_context *c, rxj_planned *host, rxj_planned *start, rxj_planned *end) {
    size_t free_before = host->last + 1;
    for (rxj_planned *guest = end; guest-- > start;) {
        if (!guest->var || !rxj_is_in_arena(guest) || guest->last >= free_before ||
            guest->bytes > rxj_round_up(host->bytes, RXJ_ALIGNMENT) ||
            guest->bytes < host->bytes / 2)
            continue;
        RXJ_PUSH(c, host->overlays, guest->var);
        RXJ_EACH (overlay, guest->overlays)
            RXJ_PUSH(c, host->overlays, overlay);
        host->bytes = rxj_max(host->bytes, guest->bytes);
        free_before = guest->first;
        guest->var = NULL;
    }
}

static rxj_planned *back_to(const rxj_func_plan *plan, rxj_planned *from, size_t step) {
    while (from > plan->buffers.at && from[-1].first >= step)
        from--;
    return from;
}

/* Overlays leave the list. */
static void overlay_arms(rxj_context *c, rxj_frame *frame) {
    rxj_func_plan *plan = &frame->plan;
    size_t count = plan->buffers.count, passed = 0;
    RXJ_EACH (fork, frame->liveness->forks) {
        while (passed < count && plan->buffers.at[passed].first < fork.step)
            passed++;
        if (!passed)
            continue;
        rxj_planned *end = plan->buffers.at + passed, *middle = back_to(plan, end, fork.arms[1]);
        for (rxj_planned *host = back_to(plan, middle, fork.arms[0]); host < middle; host++)
            if (host->var && rxj_is_in_arena(host) && host->last >= fork.step)
                lodge(c, host, middle, end);
    }
    plan->buffers.count = 0;
    for (size_t i = 0; i < count; i++)
        if (plan->buffers.at[i].var)
            plan->buffers.at[plan->buffers.count++] = plan->buffers.at[i];
}

/* ---- Calls ---- */

static int highest_first(const void *left, const void *right) {
    const rxj_slab *a = left, *b = right;
    return (a->offset + a->bytes < b->offset + b->bytes) -
           (a->offset + a->bytes > b->offset + b->bytes);
}

/* `next` leads from a call that is settled towards one that is not. */
static size_t first_unsettled(size_t *next, size_t call) {
    while (next[call] != call)
        call = next[call] = next[next[call]];
    return call;
}

/* Going down from the top, the first slab that lives across a call settles its height. */
static rxj_extent *kept_across_calls(rxj_context *c, const rxj_liveness *liveness, rxj_slabs all) {
    size_t count = liveness->calls.count, *next = rxj_alloc(c, count + 1, sizeof *next);
    rxj_extent *kept = rxj_alloc(c, count + 1, sizeof *kept);
    if (!count || !all.count)
        return kept;
    for (size_t call = 0; call <= count; call++)
        next[call] = call;
    all.at = rxj_copy(c, all.at, all.count * sizeof *all.at);
    qsort(all.at, all.count, sizeof *all.at, highest_first);
    RXJ_EACH (slab, all) {
        size_t call = rxj_first_call_after(liveness, slab.first),
               end = rxj_first_call_after(liveness, slab.last);
        kept[call].tight += slab.bytes;
        kept[end].tight -= slab.bytes;
        for (; (call = first_unsettled(next, call)) < end; next[call] = call + 1)
            kept[call].packed = slab.offset + slab.bytes;
    }
    for (size_t call = 1; call < count; call++)
        kept[call].tight += kept[call - 1].tight;
    return kept;
}

static int64_t highest_kept(rxj_context *c, const rxj_liveness *liveness, rxj_slabs all) {
    const rxj_extent *kept = kept_across_calls(c, liveness, all);
    int64_t highest = 0;
    for (size_t call = 0; call < liveness->calls.count; call++)
        highest = rxj_max(highest, kept[call].packed);
    return highest;
}

static void flip(rxj_slabs all, int64_t size) {
    for (size_t i = 0; i < all.count; i++)
        all.at[i].offset = size - all.at[i].offset - all.at[i].bytes;
}

/* ---- The planners ---- */

static rxj_slabs slabs_of(rxj_context *c, const rxj_func_plan *plan) {
    rxj_slabs all = {0};
    RXJ_EACH (buffer, plan->buffers)
        if (rxj_is_in_arena(&buffer))
            RXJ_PUSH(c, all,
                     {rxj_round_up(buffer.bytes, RXJ_ALIGNMENT), buffer.first, buffer.last,
                      buffer.offset});
    return all;
}

/* Each of these sets the offsets, and returns the size of the frame. */

static int64_t pack(rxj_context *c, rxj_frame *frame, rxj_packing effort) {
    overlay_arms(c, frame);
    rxj_plan_dynamic_arenas(c, &frame->plan);
    rxj_slabs all = slabs_of(c, &frame->plan);
    int64_t size = rxj_pack(c, all.at, all.count, effort);
    /* A packing is as good upside down, and that may leave its callees more room. */
    int64_t upright = highest_kept(c, frame->liveness, all);
    flip(all, size);
    if (highest_kept(c, frame->liveness, all) >= upright)
        flip(all, size);
    for (size_t i = 0, next = 0; next < all.count; i++)
        if (rxj_is_in_arena(&frame->plan.buffers.at[i]))
            frame->plan.buffers.at[i].offset = all.at[next++].offset;
    return size;
}

static int64_t line_up(rxj_func_plan *plan) {
    int64_t size = 0;
    for (size_t i = 0; i < plan->buffers.count; i++) {
        rxj_planned *buffer = &plan->buffers.at[i];
        buffer->offset = size;
        size += rxj_is_in_arena(buffer) ? rxj_round_up(buffer->bytes, RXJ_ALIGNMENT) : 0;
    }
    return size;
}

int64_t rxj_find_peak(rxj_context *c, rxj_slabs slabs, size_t step_count, size_t *step) {
    int64_t *alive = rxj_alloc(c, step_count + 1, sizeof *alive);
    RXJ_EACH (slab, slabs) {
        alive[slab.first] += slab.bytes;
        alive[slab.last + 1] -= slab.bytes;
    }
    *step = 0;
    for (size_t now = 1; now < step_count; now++) {
        alive[now] += alive[now - 1];
        *step = alive[now] > alive[*step] ? now : *step;
    }
    return alive[*step];
}

void rxj_measure_frame(rxj_context *c, rxj_frame *frame, int64_t size) {
    rxj_slabs all = slabs_of(c, &frame->plan);
    frame->size = (rxj_extent){
        size, rxj_find_peak(c, all, frame->liveness->step_count + 1, &frame->peak_step)};
    frame->kept = kept_across_calls(c, frame->liveness, frame->is_recursive ? (rxj_slabs){0} : all);
}

void rxj_lay_out_frame(rxj_context *c, rxj_frame *frame, const rxj_program *program,
                       const rxj_config *config) {
    (void)program;
    rxj_measure_frame(c, frame,
                      config->planner == RXJ_NO_PLANNER
                          ? line_up(&frame->plan)
                          : pack(c, frame, (rxj_packing)config->packing));
}

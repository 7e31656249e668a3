#include "planner/memory_limit.h"

#include "planner/frame.h"

enum { NAMED_BUFFERS = 5 };

/* Some bytes outside the arena, and the largest buffers that they are in. */
typedef struct share {
    int64_t bytes;
    rxj_live_buffers largest;
} share;

typedef struct demand {
    share peak;
    share returned; /* what outlasts the call */
    bool is_known;
} demand;

/* The shares of one function, and a slab for each that says when it is held. */
typedef struct ledger {
    RXJ_VEC(share) shares;
    rxj_slabs slabs;
    share returned;
} ledger;

typedef struct auditor {
    rxj_context *c;
    const rxj_plan *plan;
    rxj_analysis *analysis;
    rxj_map plans, demands; /* by function */
} auditor;

static share sum(rxj_context *c, share a, share b) {
    share both = {rxj_min(a.bytes + b.bytes, RXJ_MAX_BYTES)};
    RXJ_EACH (resident, a.largest)
        RXJ_PUSH(c, both.largest, resident);
    RXJ_EACH (resident, b.largest)
        RXJ_PUSH(c, both.largest, resident);
    rxj_sort_by_size(both.largest);
    both.largest.count = (size_t)rxj_min((int64_t)both.largest.count, NAMED_BUFFERS);
    return both;
}

static share larger(share a, share b) {
    return b.bytes > a.bytes ? b : a;
}

static void hold(rxj_context *c, ledger *books, share held, size_t first, size_t last) {
    if (first > last)
        return;
    RXJ_PUSH(c, books->shares, held);
    RXJ_PUSH(c, books->slabs, {held.bytes, first, last});
}

static void hold_buffers(rxj_context *c, ledger *books, const rxj_func_plan *plan, bool is_callee) {
    for (size_t i = 0; i < plan->buffers.count; i++) {
        const rxj_planned *buffer = &plan->buffers.at[i];
        if (buffer->placement != RXJ_DYNAMIC && buffer->placement != RXJ_RESULT)
            continue;
        if (buffer->bytes < 0)
            rxj_fail(c, buffer->var->loc,
                     "%s cannot be held to the memory limit, since its size has no bound: %s\n"
                     "note: --bound NAME=SIZE gives a symbol one",
                     buffer->var->name, buffer->why_dynamic);
        share own = {rxj_round_up(buffer->bytes, RXJ_ALIGNMENT)};
        RXJ_PUSH(c, own.largest, {plan->func, buffer});
        if (buffer->placement == RXJ_RESULT)
            books->returned = sum(c, books->returned, own);
        if (buffer->placement == RXJ_DYNAMIC || is_callee)
            hold(c, books, own, buffer->first, buffer->last);
    }
}

static demand demand_of(auditor *a, const rxj_func_plan *plan, bool is_callee);

static demand demand_of_callee(auditor *a, const rxj_func_plan *plan) {
    demand *found = rxj_get(&a->demands, plan);
    if (found && !found->is_known)
        rxj_fail(a->c, plan->func->loc,
                 "%s cannot be held to the memory limit, since it is recursive", plan->func->name);
    if (!found) {
        rxj_put(a->c, &a->demands, plan, found = rxj_alloc(a->c, 1, sizeof *found));
        *found = demand_of(a, plan, true);
    }
    return *found;
}

/* A closure may be any function that is used as a value. */
static demand demand_of_call(auditor *a, rxj_call_site site) {
    const rxj_func_plan *direct = site.callee ? rxj_get(&a->plans, site.callee) : NULL;
    demand worst = direct ? demand_of_callee(a, direct) : (demand){0};
    for (size_t i = 0; !site.callee && i < a->plan->funcs.count; i++) {
        const rxj_func_plan *plan = &a->plan->funcs.at[i];
        if (!rxj_liveness_of(a->analysis, plan->func)->is_captured)
            continue;
        demand one = demand_of_callee(a, plan);
        worst = (demand){larger(worst.peak, one.peak), larger(worst.returned, one.returned)};
    }
    return worst;
}

static demand demand_of(auditor *a, const rxj_func_plan *plan, bool is_callee) {
    rxj_context *c = a->c;
    const rxj_liveness *liveness = rxj_liveness_of(a->analysis, plan->func);
    ledger books = {0};
    hold_buffers(c, &books, plan, is_callee);
    RXJ_EACH (site, liveness->calls) {
        demand callee = demand_of_call(a, site);
        hold(c, &books, callee.peak, site.step, site.step);
        hold(c, &books, callee.returned, site.step + 1, site.result->last);
        if (site.result->is_returned)
            books.returned = sum(c, books.returned, callee.returned);
    }
    size_t step = 0;
    share peak = {0};
    rxj_find_peak(c, books.slabs, liveness->step_count + 1, &step);
    for (size_t i = 0; i < books.slabs.count; i++)
        if (books.slabs.at[i].first <= step && step <= books.slabs.at[i].last)
            peak = sum(c, peak, books.shares.at[i]);
    return (demand){peak, books.returned, true};
}

static _Noreturn void refuse(rxj_context *c, const rxj_plan *plan, share outside, int64_t limit) {
    rxj_live_buffers largest = sum(c, (share){0, plan->peak}, outside).largest;
    rxj_string list = {0};
    rxj_append(c, &list, largest.count ? "\nnote: the largest buffers at the peak are" : "");
    RXJ_EACH (resident, largest)
        rxj_appendf(c, &list, "\n  %12lld bytes  %s in %s, at %s",
                    (long long)resident.buffer->bytes, resident.buffer->var->name,
                    resident.func->name, rxj_where(c, resident.buffer->var->loc));
    int64_t total = plan->arena_bytes + outside.bytes;
    rxj_fail(c, 0,
             "the plan needs %lld bytes, above the memory limit of %lld\n"
             "note: that is %lld for the arena and %lld for temporaries outside it; weights, "
             "inputs and results are not counted%s",
             (long long)total, (long long)limit, (long long)plan->arena_bytes,
             (long long)outside.bytes, list.at);
}

void rxj_enforce_memory_limit(rxj_context *c, const rxj_program *program, const rxj_plan *plan,
                              int64_t limit) {
    if (limit < 0)
        return;
    auditor a = {c, plan, rxj_analyse(c, program)};
    for (size_t i = 0; i < plan->funcs.count; i++)
        rxj_put(c, &a.plans, plan->funcs.at[i].func, &plan->funcs.at[i]);
    share outside = {0};
    for (size_t i = 0; i < plan->funcs.count; i++)
        if (!plan->funcs.at[i].func->is_private)
            outside = larger(outside, demand_of(&a, &plan->funcs.at[i], false).peak);
    if (plan->arena_bytes + outside.bytes > limit)
        refuse(c, plan, outside, limit);
}

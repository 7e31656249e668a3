/* Each function's tensors are laid out in a frame. Entry points overlay each other, and a callee's
 * frame starts above what its callers keep alive. */
#include "planner/arena.h"

#include "planner/call_graph.h"
#include "planner/pass.h"

/* Where a frame starts. */
typedef struct stack_base {
    rxj_extent base;
    const struct node *worst_caller; /* the one that keeps the most alive, at `worst_step` */
    size_t worst_step;
} stack_base;

/* A bind step or a helper has no frame, and nor has the stand-in for closures. */
typedef struct node {
    rxj_frame frame;
    stack_base on;
} node;

typedef struct planner {
    rxj_context *c;
    rxj_call_graph graph;
    node *nodes;         /* in the graph's order */
    RXJ_VEC(node *) all; /* those with a frame, in the module's order */
} planner;

static void lay_out_frames(planner *p, const rxj_program *program, const rxj_config *config,
                           rxj_frame_layout *lay_out) {
    int64_t total = 0;
    RXJ_EACH (func, program->funcs) {
        if (!rxj_has_frame(func))
            continue;
        const rxj_caller *caller = rxj_caller_of(&p->graph, func);
        node *n = &p->nodes[caller->position];
        RXJ_PUSH(p->c, p->all, n);
        n->frame = (rxj_frame){caller->liveness, {func}, caller->is_recursive};
        rxj_list_buffers(p->c, &n->frame);
        RXJ_EACH (buffer, n->frame.plan.buffers) {
            total += rxj_max(buffer.bytes, 0) / RXJ_ALIGNMENT + 1;
            rxj_require_size(p->c, func, total >> 9); /* so no sum overflows */
        }
        lay_out(p->c, &n->frame, program, config);
    }
}

static void raise_to(stack_base *on, stack_base floor) {
    floor.base.packed = rxj_max(on->base.packed, floor.base.packed);
    on->base.packed = floor.base.packed;
    if (floor.base.tight > on->base.tight)
        *on = floor;
}

/* The first of a cycle stands for all of it. */
static stack_base *base_of(const planner *p, const rxj_caller *caller) {
    return &p->nodes[caller->cycle].on;
}

/* No cycle of calls keeps anything, so its frames all start at one place. */
static void stack_frames(planner *p, int64_t floor) {
    RXJ_EACH (caller, p->graph.order) {
        node *n = &p->nodes[caller->position];
        raise_to(base_of(p, caller), (stack_base){{floor, floor}});
        n->on = *base_of(p, caller);
        for (size_t i = 0; i < caller->callees.count; i++) {
            stack_base above = n->on;
            if (n->frame.liveness)
                above = (stack_base){{above.base.packed + n->frame.kept[i].packed,
                                      above.base.tight + n->frame.kept[i].tight},
                                     n,
                                     caller->liveness->calls.at[i].step};
            raise_to(base_of(p, caller->callees.at[i]), above);
        }
    }
}

static void separate_frames(planner *p, int64_t floor) {
    RXJ_EACH (n, p->all) {
        n->on.base.packed = floor;
        floor += n->frame.size.packed;
    }
}

static void list_peak(rxj_context *c, rxj_plan *plan, const node *n) {
    plan->peak_func = n->frame.plan.func;
    plan->peak_step = n->frame.peak_step;
    for (size_t step = plan->peak_step; n; step = n->on.worst_step, n = n->on.worst_caller) {
        const rxj_func_plan *func = &n->frame.plan;
        for (const rxj_planned *b = func->buffers.at; b < func->buffers.at + func->buffers.count;
             b++)
            if (rxj_is_in_arena(b) && b->first <= step && step <= b->last)
                RXJ_PUSH(c, plan->peak, {func->func, b});
    }
    rxj_sort_by_size(plan->peak);
}

static void add_frame(rxj_context *c, rxj_plan *plan, const node *n) {
    rxj_func_plan func = n->frame.plan;
    for (size_t i = 0; i < func.buffers.count; i++) {
        rxj_planned *buffer = &func.buffers.at[i];
        buffer->offset += n->on.base.packed;
        if (buffer->placement == RXJ_WEIGHT)
            plan->weight_bytes += rxj_max(buffer->bytes, 0);
    }
    plan->arena_bytes = rxj_max(plan->arena_bytes, n->on.base.packed + n->frame.size.packed);
    RXJ_PUSH(c, plan->funcs, func);
}

rxj_plan *rxj_make_plan_with(rxj_context *c, const rxj_program *program, const rxj_config *config,
                             rxj_frame_layout *lay_out) {
    planner p = {c, rxj_make_call_graph(c, program, rxj_analyse(c, program))};
    p.nodes = rxj_alloc(c, p.graph.order.count, sizeof *p.nodes);
    int64_t taken = rxj_round_up(rxj_arena_bytes(c, program), RXJ_ALIGNMENT);
    lay_out_frames(&p, program, config, lay_out);
    stack_frames(&p, taken);
    if (config->planner == RXJ_NO_PLANNER)
        separate_frames(&p, taken);
    rxj_plan *plan = RXJ_NEW(c, rxj_plan, taken, taken, .planner = (rxj_planner)config->planner);
    const node *fullest = NULL;
    RXJ_EACH (n, p.all) {
        add_frame(c, plan, n);
        if (n->on.base.tight + n->frame.size.tight > plan->lower_bound_bytes) {
            plan->lower_bound_bytes = n->on.base.tight + n->frame.size.tight;
            fullest = n;
        }
    }
    if (fullest)
        list_peak(c, plan, fullest);
    return plan;
}

rxj_plan *rxj_make_plan(rxj_context *c, const rxj_program *program, const rxj_config *config) {
    return rxj_make_plan_with(c, program, config, rxj_lay_out_frame);
}

#include "schedule/cpu/loops.h"

#include "schedule/cpu/register_tile.h"

static rxj_stmts scalar_loops(rxj_cpu_plan *plan) {
    return rxj_serial_body(&plan->f, RXJ_NO_LANES);
}

static rxj_stmts one_vector(const rxj_placed_tile *t, const void *unused) {
    (void)unused;
    rxj_lanes lanes;
    rxj_flat_stage placed = rxj_stage_in_vector(t, t->first_row, 0, &lanes);
    return rxj_serial_body(&placed, lanes);
}

static rxj_stmts vector_loops(rxj_cpu_plan *plan) {
    rxj_placed_tile t = rxj_place_tile(plan, rxj_int(plan->f.c, 0));
    return rxj_emit_column_tile(t, plan->blocking.columns.index, one_vector, NULL);
}

static rxj_stmts steps(rxj_cpu_plan *plan) {
    rxj_context *c = plan->f.c;
    rxj_stmts body = {0};
    RXJ_EACH (step, plan->steps)
        rxj_push_all(c, &body, rxj_build_for_cpu(step));
    return body;
}

static rxj_cpu_builder *const builders[] = {
    [RXJ_SCALAR_LOOPS] = scalar_loops,           [RXJ_VECTOR_LOOPS] = vector_loops,
    [RXJ_TILED_LOOPS] = rxj_tiled_loops,         [RXJ_DOT_LOOPS] = rxj_dot_loops,
    [RXJ_WINOGRAD_LOOPS] = rxj_winograd_loops,   [RXJ_STEPS] = steps,
    [RXJ_ATTENTION_LOOPS] = rxj_attention_loops,
};

rxj_stmts rxj_build_for_cpu(rxj_cpu_plan *plan) {
    rxj_context *c = plan->f.c;
    rxj_stmts body = {0};
    RXJ_EACH (local, plan->locals)
        RXJ_PUSH(c, body, rxj_declare(c, RXJ_ALLOC, local));
    rxj_push_all(c, &body, builders[plan->scheme](plan));
    rxj_stmts loops = rxj_shared_loops(c, plan->sharing, body);
    if (plan->then)
        rxj_push_all(c, &loops, rxj_build_for_cpu(plan->then));
    if (!plan->when)
        return loops;
    return rxj_branch(c, plan->when, loops, rxj_build_for_cpu(plan->otherwise));
}

#include "schedule/gpu/launch.h"

#include "schedule/lower/loops.h"
#include "schedule/lower/lower.h"
#include "schedule/lower/serial.h"

rxj_stmts rxj_in_each_block(rxj_gpu_plan *plan, rxj_var *thread, rxj_stmts body) {
    rxj_context *c = plan->f.c;
    rxj_var *block = rxj_new_axis(c, "block", rxj_count_of(c, plan->grid));
    body = rxj_let_delinearized(c, plan->grid, rxj_use(c, block), body);
    return rxj_thread_loop(c, 0, block, rxj_thread_loop(c, RXJ_GRID_DIMS, thread, body));
}

rxj_stmts rxj_lower_stage(const rxj_flat_stage *f, rxj_stmts launch) {
    rxj_kernel kernel = {f->stage.name, f->stage.loc, .is_disjoint = true};
    return rxj_lower_for_gpu(&(rxj_gpu_kernel){f->c, f->machine, &kernel}, launch);
}

/* Neighbouring threads write neighbouring vectors. In a map each makes a single store, from which
 * the planner can tell that the kernel may write over an input. */
static rxj_stmts threads_launch(rxj_gpu_plan *plan) {
    const rxj_flat_stage *f = &plan->f;
    rxj_stmts body = f->stage.term ? rxj_serial_body(f, RXJ_NO_LANES)
                                   : rxj_store_lanes(f->c, plan->lanes, f->target, f->stage.value);
    return rxj_thread_nest(f->c, rxj_vector_axes(f->c, f->stage.axes, plan->lanes), plan->threads,
                           body);
}

static rxj_gpu_builder *const builders[] = {
    [RXJ_GPU_THREADS] = threads_launch,   [RXJ_GPU_TRANSPOSE] = rxj_transpose_launch,
    [RXJ_GPU_TEAMS] = rxj_teams_launch,   [RXJ_GPU_SCAN] = rxj_scan_launch,
    [RXJ_GPU_GEMM] = rxj_gemm_launch,     [RXJ_GPU_ATTENTION] = rxj_attention_launch,
    [RXJ_GPU_MATVEC] = rxj_matvec_launch,
};

rxj_stmts rxj_build_for_gpu(rxj_gpu_plan *plan) {
    rxj_context *c = plan->f.c;
    rxj_stmts launches = plan->threads ? builders[plan->scheme](plan) : (rxj_stmts){0};
    if (plan->then)
        rxj_push_all(c, &launches, rxj_build_for_gpu(plan->then));
    if (!plan->when)
        return launches;
    return rxj_branch(c, plan->when, launches, rxj_build_for_gpu(plan->otherwise));
}

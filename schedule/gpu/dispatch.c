/* Picks a stage's schedule on a GPU. */
#include "schedule/gpu/gemm.h"
#include "schedule/gpu/gpu.h"
#include "schedule/lower/loops.h"
#include "schedule/lower/lower.h"
#include "schedule/stage/rewrites.h"

void rxj_optimise_for_gpu(rxj_graph *graph) {
    rxj_inline_views_and_chains(graph);
    rxj_inline_prologues(graph);
    rxj_gather_statistics(graph, NULL);
}

/* Neighbouring windows share their data, which the cache serves best with a thread for each. */
static bool slides_window(rxj_context *c, const rxj_stage *stage) {
    rxj_exprs loads = rxj_loads_in(c, stage->term);
    RXJ_EACH (load, loads)
        if (rxj_has_window(c, stage, load))
            return true;
    return false;
}

rxj_stmts rxj_schedule_for_cuda(rxj_scheduler *s, const rxj_stage *stage) {
    rxj_stmts launches = {0};
    if (rxj_schedule_gemm(s, stage, &launches))
        return launches;
    rxj_flat_stage f = rxj_flatten_stage(s, stage);
    if (rxj_has_statistics(stage))
        return rxj_schedule_rows(s, &f);
    f.stage.reduce_axes = rxj_join_axes(&f, f.stage.reduce_axes);
    f.stage.axes = rxj_join_axes(&f, f.stage.axes);
    if (!stage->term)
        return rxj_schedule_transpose(&f, &launches) ? launches : rxj_schedule_map(&f);
    if (slides_window(s->c, stage) || !rxj_is_plain_reduction(stage))
        return rxj_thread_nest(s->c, f.stage.axes, rxj_serial_body(&f, RXJ_NO_LANES));
    return rxj_schedule_rows(s, &f);
}

rxj_stmts rxj_lower_stage(const rxj_flat_stage *f, rxj_stmts launch) {
    rxj_kernel kernel = {f->stage.name, f->stage.loc, .is_disjoint = true};
    return rxj_lower_for_gpu(&(rxj_gpu_kernel){f->c, f->machine, &kernel}, launch);
}

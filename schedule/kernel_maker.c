#include "schedule/kernel_maker.h"

#include "ir/arith.h"
#include "schedule/cpu/loops.h"
#include "schedule/cpu/optimise.h"
#include "schedule/cpu/print.h"
#include "schedule/gpu/launch.h"
#include "schedule/gpu/optimise.h"
#include "schedule/gpu/print.h"
#include "schedule/lower/lower.h"
#include "schedule/lower/written.h"
#include "schedule/stage/verify.h"

rxj_kernel_maker rxj_new_kernel_maker(const rxj_pass_context *p) {
    return (rxj_kernel_maker){{p->c, p->machine},
                              p->config.verify,
                              .report = p->reports ? rxj_alloc(p->c, 1, sizeof(rxj_kernel_report))
                                                   : NULL};
}

void rxj_optimise(rxj_graph *graph) {
    (graph->machine->is_gpu ? rxj_optimise_for_gpu : rxj_optimise_for_cpu)(graph);
}

/* Both of these also print the plan, unless `p` is NULL. */
static rxj_stmts schedule_for_cpu(rxj_kernel_maker *m, const rxj_stage *stage, const void *layout,
                                  rxj_stage_printer *p) {
    rxj_cpu_plan *plan = rxj_plan_for_cpu(&m->s, stage, layout);
    if (m->verifies)
        rxj_verify_cpu_plan(plan);
    if (p)
        rxj_print_cpu_plan(p, plan);
    return rxj_build_for_cpu(plan);
}

static rxj_stmts schedule_for_gpu(rxj_kernel_maker *m, const rxj_stage *stage, const void *layout,
                                  rxj_stage_printer *p) {
    rxj_gpu_plan *plan = rxj_plan_for_gpu(&m->s, stage, layout);
    if (m->verifies)
        rxj_verify_gpu_plan(plan);
    if (p)
        rxj_print_gpu_plan(p, plan);
    return rxj_build_for_gpu(plan);
}

static const char *take_lines(rxj_stage_printer *p) {
    const char *text = rxj_format(p->script.c, "%s", rxj_printed_text(p));
    p->script.out->count = 0;
    return text;
}

void rxj_report_written(rxj_kernel_maker *m, const char *how) {
    if (m->report)
        RXJ_PUSH(m->s.c, m->report->stages, {NULL, rxj_format(m->s.c, "as written: %s", how)});
}

rxj_stmts rxj_schedule_stage(rxj_kernel_maker *m, const rxj_stage *stage, const void *layout) {
    rxj_context *c = m->s.c;
    if (m->verifies)
        rxj_verify_stage(c, stage);
    RXJ_EACH (axis, stage->axes)
        if (rxj_bounds(axis->extent, NULL).high <= 0)
            return (rxj_stmts){0};
    rxj_stage_printer printer = rxj_new_stage_printer(c, false), *p = m->report ? &printer : NULL;
    if (p) {
        rxj_print_stage(p, stage);
        RXJ_PUSH(c, m->report->stages, {take_lines(p)});
    }
    rxj_stmts loops = m->s.machine->is_gpu ? schedule_for_gpu(m, stage, layout, p)
                                           : schedule_for_cpu(m, stage, layout, p);
    if (p)
        RXJ_LAST(m->report->stages).plan = take_lines(p);
    return loops;
}

const char *rxj_schedule_key(rxj_context *c, const rxj_machine *machine, const rxj_stage *stage,
                             const void *layout) {
    rxj_stage_printer p = rxj_new_stage_printer(c, true);
    rxj_print_stage(&p, stage);
    if (layout && machine->is_gpu)
        rxj_print_folds(&p, layout);
    else if (layout)
        rxj_print_cpu_layout(&p, layout);
    return rxj_printed_text(&p);
}

rxj_stmts rxj_schedule_written(rxj_kernel_maker *m, rxj_stmts body, bool is_disjoint) {
    rxj_context *c = m->s.c;
    rxj_stmts inner = body;
    rxj_vars axes = is_disjoint ? rxj_peel_parallel_loops(c, &inner) : (rxj_vars){0};
    if (m->report) {
        rxj_stage_printer p = rxj_new_stage_printer(c, false);
        rxj_report_written(m, axes.count
                                  ? rxj_format(c, "independent for %s", rxj_axes_text(&p, axes))
                                  : "in order, on one thread");
    }
    if (m->s.machine->is_gpu)
        return rxj_bind_parallel_loops(c, body, is_disjoint);
    return rxj_shared_loops(c, rxj_plan_sharing(c, axes, rxj_int(c, rxj_written_cycles(inner))),
                            inner);
}

struct rxj_kernel *rxj_finish_kernel(rxj_kernel_maker *m, const char *name, rxj_loc loc,
                                     rxj_stmts body) {
    rxj_context *c = m->s.c;
    rxj_stmts all = m->declarations;
    RXJ_EACH (scratch, m->s.scratch)
        RXJ_PUSH(c, all, rxj_declare(c, RXJ_ALLOC, scratch));
    RXJ_EACH (view, m->s.views)
        RXJ_PUSH(c, all, rxj_declare(c, RXJ_VIEW, view));
    rxj_push_all(c, &all, body);
    if (m->report)
        rxj_report_notes(c, &m->report->declined, m->s.declined);
    return RXJ_NEW(c, struct rxj_kernel, name, loc, .is_private = true, .body = all,
                   .attrs = rxj_with_attr(c, NULL, "tirx.is_scheduled", rxj_number(c, RXJ_BOOL, 1)),
                   .report = m->report);
}

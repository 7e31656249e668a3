/* Makes one scheduled kernel, of stages and of written statements, for either target. */
#pragma once

#include "planner/pass.h"
#include "schedule/report.h"
#include "schedule/stage/flat.h"

typedef struct rxj_kernel_maker {
    rxj_scheduler s;
    bool verifies;
    rxj_stmts declarations;
    rxj_kernel_report *report; /* or NULL */
} rxj_kernel_maker;

rxj_kernel_maker rxj_new_kernel_maker(const rxj_pass_context *p);

/* Fuses the stages, and prepares them for the machine's plans. */
void rxj_optimise(rxj_graph *graph);

/* Plans the stage, and builds its loops. `layout` is that of its node, and may be NULL. */
rxj_stmts rxj_schedule_stage(rxj_kernel_maker *m, const rxj_stage *stage, const void *layout);

/* A text that two stages share just if those two would get the same loops. */
const char *rxj_schedule_key(rxj_context *c, const rxj_machine *machine, const rxj_stage *stage,
                             const void *layout);

/* Runs plain statements on as many cores or threads as they are proved to allow. */
rxj_stmts rxj_schedule_written(rxj_kernel_maker *m, rxj_stmts body, bool is_disjoint);

/* Tells the report, if there is one, how statements run that are no stage. */
void rxj_report_written(rxj_kernel_maker *m, const char *how);

/* A private kernel of the declarations and `body`, without parameters yet. */
struct rxj_kernel *rxj_finish_kernel(rxj_kernel_maker *m, const char *name, rxj_loc loc,
                                     rxj_stmts body);

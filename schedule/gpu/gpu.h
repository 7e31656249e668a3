/* The schedules of stages on a GPU. Each gives launches that the emitter takes as they are, and the
 * same number of them whatever the symbolic sizes turn out to be. */
#pragma once

#include "schedule/lower/serial.h"
#include "schedule/stage/graph.h"

/* Fuses the stages. */
void rxj_optimise_for_gpu(rxj_graph *graph);

/* Picks among the schedules below. */
rxj_stmts rxj_schedule_for_cuda(rxj_scheduler *s, const rxj_stage *stage);

/* A thread for each vector of elements. */
rxj_stmts rxj_schedule_map(const rxj_flat_stage *f);

/* False unless the map reads along another axis than it writes. */
bool rxj_schedule_transpose(const rxj_flat_stage *f, rxj_stmts *out);

/* A reduction, or a map with statistics: a team of threads for each row. */
rxj_stmts rxj_schedule_rows(rxj_scheduler *s, const rxj_flat_stage *f);

/* `launch` is a nest of thread loops, whose barriers and allreduces are still to be spelled out. */
rxj_stmts rxj_lower_stage(const rxj_flat_stage *f, rxj_stmts launch);

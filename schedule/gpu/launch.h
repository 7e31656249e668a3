/* Plans to launches that the emitter takes as they are. */
#pragma once

#include "schedule/gpu/plan.h"

rxj_stmts rxj_build_for_gpu(rxj_gpu_plan *plan);

/* ---- For each scheme, its one launch ---- */

typedef rxj_stmts rxj_gpu_builder(rxj_gpu_plan *plan);

rxj_gpu_builder rxj_transpose_launch, rxj_teams_launch, rxj_scan_launch, rxj_gemm_launch,
    rxj_matvec_launch, rxj_attention_launch;

/* `body` in each block of the plan's grid. All are along x, which alone has room for any number. */
rxj_stmts rxj_in_each_block(rxj_gpu_plan *plan, rxj_var *thread, rxj_stmts body);

/* `launch` is a nest of thread loops, whose barriers and allreduces are still to be spelled out. */
rxj_stmts rxj_lower_stage(const rxj_flat_stage *f, rxj_stmts launch);

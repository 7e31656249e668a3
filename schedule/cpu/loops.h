/* Plans to loops. */
#pragma once

#include "schedule/cpu/plan.h"

rxj_stmts rxj_build_for_cpu(rxj_cpu_plan *plan);

/* Each scheme's statements inside the plan's `sharing`. */
typedef rxj_stmts rxj_cpu_builder(rxj_cpu_plan *plan);

rxj_cpu_builder rxj_tiled_loops, rxj_dot_loops, rxj_winograd_loops, rxj_attention_loops;

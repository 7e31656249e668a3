#pragma once

#include "schedule/cpu/plan.h"
#include "schedule/stage/print.h"

void rxj_print_cpu_layout(rxj_stage_printer *p, const rxj_cpu_layout *layout);
void rxj_print_cpu_plan(rxj_stage_printer *p, rxj_cpu_plan *plan);

/* Fails with an internal error if the loops that it stands for would be wrong. */
void rxj_verify_cpu_plan(rxj_cpu_plan *plan);

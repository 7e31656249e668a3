#pragma once

#include "schedule/gpu/plan.h"
#include "schedule/stage/print.h"

void rxj_print_gpu_plan(rxj_stage_printer *p, rxj_gpu_plan *plan);
void rxj_print_folds(rxj_stage_printer *p, const rxj_folds *folds);

/* Fails with an internal error if the plan breaks a rule of the hardware or of its scheme. */
void rxj_verify_gpu_plan(rxj_gpu_plan *plan);

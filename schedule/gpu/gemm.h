/* Matrix products, batched ones and convolutions on a GPU, each as one tiled matrix product. */
#pragma once

#include "schedule/lower/serial.h"

/* Adds the stage's launches to `out`, already lowered. Returns false and adds nothing unless the
 * stage sums products, and each factor is reused often enough for tiles to pay. */
bool rxj_schedule_gemm(rxj_scheduler *s, const rxj_stage *stage, rxj_stmts *out);

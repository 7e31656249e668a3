/* Recognises stages in TIR. */
#pragma once

#include "schedule/stage/recurrence.h"

/* Adds the stages that `stmt` amounts to, or returns false. A map may read the element that it
 * writes. */
bool rxj_read_stages(rxj_stage_reader *r, rxj_stmt *stmt);

/* The same for a whole kernel, in which each buffer is written once, before it is read. Its
 * temporaries are given new buffers. */
bool rxj_read_kernel_stages(rxj_stage_reader *r, rxj_kernel *kernel);

/* Estimates of what one call of a kernel does, for profiles. They are of the kernel as it was
 * before scheduling, so lanes of padding, and what Winograd's method saves, do not count. */
#pragma once

#include "schedule/stage/stage.h"

/* A kernel's attribute: a list of its operations on floats and the bytes of its arguments that it
 * touches, in terms of its symbols. */
#define RXJ_WORK_ATTR "relaxjit.work"

/* Both give the attribute to `scheduled`, which has its parameters. */
void rxj_note_written_work(rxj_context *c, struct rxj_kernel *scheduled, rxj_kernel *written);
void rxj_note_stage_work(rxj_context *c, struct rxj_kernel *scheduled, const rxj_stage *stage);

#pragma once

#include "schedule/stage/stage.h"

/* Fails with an internal error unless the stage is what stage.h describes. */
void rxj_verify_stage(rxj_context *c, const rxj_stage *stage);

/* The same error, for a stage or a plan that breaks `rule`. */
void rxj_require_of_stage(rxj_context *c, const rxj_stage *stage, bool holds, const char *rule);

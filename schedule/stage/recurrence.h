/* Reads the updates of a nest or of a scan as a reduction. */
#pragma once

#include "schedule/stage/notes.h"
#include "schedule/stage/stage.h"

typedef struct rxj_stage_reader {
    rxj_context *c;
    const char *name; /* for the stages */
    rxj_map *values;  /* as for rxj_read_nest */
    rxj_stages stages;
    rxj_notes declined;
} rxj_stage_reader;

/* Returns false. */
bool rxj_is_no_stage(rxj_stage_reader *r, const char *why);

bool rxj_is_scalar_arithmetic(rxj_expr *e);

/* A reduction as it is written: targets = starts, and then targets = updates for each step. */
typedef struct rxj_recurrence {
    rxj_exprs targets, starts, updates;
    rxj_vars steps;
} rxj_recurrence;

/* Gives the stage that reduction. Returns what each target then holds, in terms of the stage's
 * totals; or nothing, if no reducer is written so. */
rxj_exprs rxj_read_recurrence(rxj_stage_reader *r, rxj_recurrence written, rxj_stage *stage);

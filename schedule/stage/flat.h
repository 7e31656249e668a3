/* A stage over one-dimensional views of its buffers, which is what plans are made for. */
#pragma once

#include "schedule/machine.h"
#include "schedule/stage/notes.h"
#include "schedule/stage/stage.h"

/* What the plans of one kernel share. */
typedef struct rxj_scheduler {
    rxj_context *c;
    const rxj_machine *machine;
    rxj_buffers scratch, views; /* for the kernel to declare */
    rxj_map flat_views;         /* by buffer */
    rxj_notes declined;
} rxj_scheduler;

typedef struct rxj_flat_stage {
    rxj_context *c;
    const rxj_machine *machine;
    rxj_stage stage; /* without the axes of extent 1. Its inner stages are as they were. */
    rxj_expr *target;
} rxj_flat_stage;

rxj_expr *rxj_flatten(rxj_scheduler *s, rxj_expr *e);
rxj_flat_stage rxj_flatten_stage(rxj_scheduler *s, const rxj_stage *stage);

/* `f` with `values` in its term, its value and its target. */
rxj_flat_stage rxj_substitute_in_flat(const rxj_flat_stage *f, const rxj_map *values);

/* Makes one long axis of neighbours in `axes` that run through memory together. */
rxj_vars rxj_join_axes(rxj_flat_stage *f, rxj_vars axes);

/* A buffer of `count` elements that lasts while the kernel runs. */
rxj_buffer *rxj_new_scratch(rxj_scheduler *s, const char *name, DLDataType dtype, rxj_expr *count);

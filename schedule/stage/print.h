/* Stages and plans as text:
 *
 *   for i < 128, j < 64:
 *       total = sum of x[i, k] * w[k, j] for k < 256
 *       y[i, j] = T.max(total, T.float32(0.0))
 */
#pragma once

#include "ir/script/printer.h"
#include "schedule/stage/stage.h"

typedef struct rxj_stage_printer {
    rxj_printer script; /* which has the text, each line after a newline */
    /* Names only count what they stand for, and all about that is written out. Two texts are then
     * equal just if the stages are. */
    bool is_canonical;
} rxj_stage_printer;

rxj_stage_printer rxj_new_stage_printer(rxj_context *c, bool is_canonical);

/* All that has been written. */
const char *rxj_printed_text(const rxj_stage_printer *p);

void rxj_print_stage(rxj_stage_printer *p, const rxj_stage *stage);

/* These give text for a line, and name whatever has no name yet. */
const char *rxj_formula_text(rxj_stage_printer *p, rxj_expr *e);
const char *rxj_axis_name(rxj_stage_printer *p, rxj_var *axis);
const char *rxj_axes_text(rxj_stage_printer *p, rxj_vars axes); /* i < 128, j < 64 */

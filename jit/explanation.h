/* All that `relaxjit explain` says of each kernel, for people and for programs. */
#pragma once

#include "schedule/report.h"

typedef struct rxj_explanation {
    const char *name;
    const rxj_kernel_report *report;
    size_t calls, bind_calls; /* the bindings that call it, outside bind steps and in them */
    rxj_source_lines lines;
    rxj_notes declined;
    rxj_table seen; /* the lines and the positions that it has already */
} rxj_explanation;

typedef RXJ_VEC(rxj_explanation *) rxj_explanations;

rxj_string rxj_explanations_text(rxj_context *c, rxj_explanations all);
rxj_string rxj_explanations_json(rxj_context *c, rxj_explanations all);

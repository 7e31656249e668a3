/* Why a kernel is as it is. A scheduled kernel has a report if the pass context `explains`. */
#pragma once

#include "schedule/stage/graph.h"

typedef struct rxj_kernel_report {
    RXJ_VEC(rxj_loc) origins; /* of all that went into any of its calls, perhaps repeated */
    rxj_string stages, plan;  /* lines, each ending in a newline */
    rxj_notes declined;
} rxj_kernel_report;

/* Adds where the node came from, and all that it absorbed; and what was declined for it. */
void rxj_report_node(rxj_context *c, rxj_kernel_report *report, const rxj_graph_node *node);

void rxj_report_notes(rxj_context *c, rxj_kernel_report *report, rxj_notes notes);

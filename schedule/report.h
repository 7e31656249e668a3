/* Why a kernel is as it is. A scheduled kernel has a report if the pass context has `reports`. */
#pragma once

#include "schedule/stage/graph.h"

typedef RXJ_VEC(rxj_source_line) rxj_source_lines;

/* Both are lines, without a last newline. Statements that keep their order have no definition. */
typedef struct rxj_stage_report {
    const char *definition, *plan;
} rxj_stage_report;

typedef struct rxj_kernel_report {
    RXJ_VEC(rxj_stage_report) stages;
    rxj_source_lines lines; /* of the prim func, where that was scheduled by itself */
    rxj_notes declined;
    RXJ_VEC(struct rxj_call_report *) calls;
} rxj_kernel_report;

/* What is particular to one call. Later passes copy kernels and merge them, but a call keeps its
 * position. */
typedef struct rxj_call_report {
    const rxj_kernel_report *kernel;
    rxj_source_lines lines;
    rxj_notes declined;
    const struct rxj_call_report *next; /* at the same position */
} rxj_call_report;

typedef struct rxj_reports {
    rxj_table calls;     /* by position */
    rxj_table inherited; /* by the name of a kernel that a host's pass wrote anew */
} rxj_reports;

/* Adds the line of `loc`, unless that is nowhere. */
void rxj_report_line(rxj_context *c, rxj_source_lines *lines, rxj_loc loc);

void rxj_report_notes(rxj_context *c, rxj_notes *declined, rxj_notes notes);

/* Adds where the node came from, and all that it absorbed; and what was declined for it. */
void rxj_report_node(rxj_context *c, rxj_source_lines *lines, rxj_notes *declined,
                     const rxj_graph_node *node);

/* An empty report for a call at `loc`: of `kernel`, or if that is NULL of whichever it comes to be.
 */
rxj_call_report *rxj_report_call(rxj_context *c, rxj_reports *reports, rxj_kernel_report *kernel,
                                 rxj_loc loc);

/* The last that was made for `loc`, or NULL. */
const rxj_call_report *rxj_calls_at(rxj_context *c, const rxj_reports *reports, rxj_loc loc);

/* Notes which kernels of `after`, which a host's pass gave, are those of `before` read again. */
void rxj_inherit_reports(rxj_context *c, rxj_reports *reports, const rxj_program *before,
                         const rxj_program *after);

/* If `written` is one of those, puts what was said of it before what its new `report` says. */
void rxj_complete_report(rxj_context *c, const rxj_reports *reports, rxj_kernel_report *report,
                         rxj_kernel *written);

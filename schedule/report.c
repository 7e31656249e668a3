#include "schedule/report.h"

void rxj_report_line(rxj_context *c, rxj_source_lines *lines, rxj_loc loc) {
    if (loc)
        RXJ_PUSH(c, *lines, rxj_line_at(c, loc));
}

void rxj_report_notes(rxj_context *c, rxj_notes *declined, rxj_notes notes) {
    RXJ_EACH (note, notes)
        rxj_decline(c, declined, note.what, note.why);
}

void rxj_report_node(rxj_context *c, rxj_source_lines *lines, rxj_notes *declined,
                     const rxj_graph_node *node) {
    RXJ_VEC(const rxj_graph_node *) found = {0};
    rxj_map seen = {0};
    RXJ_PUSH(c, found, node);
    for (size_t i = 0; i < found.count; i++) {
        rxj_report_line(c, lines, found.at[i]->origin);
        rxj_graph_nodes absorbed = found.at[i]->absorbed;
        RXJ_EACH (other, absorbed) {
            if (!rxj_get(&seen, other))
                RXJ_PUSH(c, found, other);
            rxj_put(c, &seen, other, other);
        }
    }
    rxj_report_notes(c, declined, node->declined);
}

/* A host's pass may change the source, and with it what a position means. */
static const char *key_of(rxj_context *c, rxj_loc loc) {
    return rxj_format(c, "%p %zu", (const void *)c->source, loc);
}

const rxj_call_report *rxj_calls_at(rxj_context *c, const rxj_reports *reports, rxj_loc loc) {
    return rxj_find(&reports->calls, key_of(c, loc));
}

rxj_call_report *rxj_report_call(rxj_context *c, rxj_reports *reports, rxj_kernel_report *kernel,
                                 rxj_loc loc) {
    rxj_call_report *call =
        RXJ_NEW(c, rxj_call_report, kernel, .next = rxj_calls_at(c, reports, loc));
    rxj_enter(c, &reports->calls, key_of(c, loc), call);
    if (kernel)
        RXJ_PUSH(c, kernel->calls, call);
    return call;
}

void rxj_inherit_reports(rxj_context *c, rxj_reports *reports, const rxj_program *before,
                         const rxj_program *after) {
    RXJ_EACH (kernel, after->kernels) {
        rxj_kernel *old = rxj_find(&before->kernels_by_name, kernel->name);
        if (old && old->report && !kernel->report)
            rxj_enter(c, &reports->inherited, kernel->name, old->report);
    }
}

void rxj_complete_report(rxj_context *c, const rxj_reports *reports, rxj_kernel_report *report,
                         rxj_kernel *written) {
    const rxj_kernel_report *old = rxj_find(&reports->inherited, written->name);
    if (!old || !rxj_attr_is_true(written->attrs, "tirx.is_scheduled"))
        return;
    rxj_kernel_report both = {old->stages};
    both.stages.capacity = 0; /* so that pushing copies them */
    RXJ_PUSH(c, both.stages, {NULL, "then a pass of the host's gave its loops anew"});
    RXJ_EACH (stage, report->stages)
        RXJ_PUSH(c, both.stages, stage);
    rxj_report_notes(c, &both.declined, old->declined);
    RXJ_EACH (call, old->calls) {
        rxj_report_notes(c, &both.declined, call->declined);
        RXJ_EACH (line, call->lines)
            RXJ_PUSH(c, both.lines, line);
    }
    *report = both;
}

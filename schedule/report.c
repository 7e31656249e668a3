#include "schedule/report.h"

void rxj_report_notes(rxj_context *c, rxj_kernel_report *report, rxj_notes notes) {
    RXJ_EACH (note, notes)
        rxj_decline(c, &report->declined, note.what, note.why);
}

void rxj_report_node(rxj_context *c, rxj_kernel_report *report, const rxj_graph_node *node) {
    RXJ_VEC(const rxj_graph_node *) found = {0};
    rxj_map seen = {0};
    RXJ_PUSH(c, found, node);
    for (size_t i = 0; i < found.count; i++) {
        RXJ_PUSH(c, report->origins, found.at[i]->origin);
        rxj_graph_nodes absorbed = found.at[i]->absorbed;
        RXJ_EACH (other, absorbed) {
            if (!rxj_get(&seen, other))
                RXJ_PUSH(c, found, other);
            rxj_put(c, &seen, other, other);
        }
    }
    rxj_report_notes(c, report, node->declined);
}

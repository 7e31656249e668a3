/* rxj_module_explain: gathers the reports of the kernels that the lowered module calls. */
#include "jit/explanation.h"
#include "jit/module.h"
#include "jit/pipeline.h"

#include <stdlib.h>

typedef struct gatherer {
    rxj_context *c;
    const rxj_program *program;
    const rxj_reports *reports;
    rxj_explanations all;
    rxj_map by_kernel;
    rxj_map kept; /* the reports that a kernel of the program has */
    bool is_bind_step;
} gatherer;

static void add_lines(rxj_context *c, rxj_explanation *e, rxj_source_lines lines) {
    RXJ_EACH (line, lines) {
        const char *key = rxj_format(c, "%zu %s %s", line.number, line.file, line.text);
        if (!rxj_find(&e->seen, key))
            RXJ_PUSH(c, e->lines, line);
        rxj_enter(c, &e->seen, key, key);
    }
}

static void add_report(rxj_context *c, rxj_explanation *e, const rxj_call_report *call) {
    add_lines(c, e, call->lines);
    rxj_report_notes(c, &e->declined, call->declined);
}

/* A call may have been reported for a kernel that has since been merged into this one. */
static void add_position(gatherer *g, rxj_explanation *e, rxj_loc loc) {
    const char *key = rxj_format(g->c, "%zu", loc);
    if (rxj_find(&e->seen, key))
        return;
    rxj_enter(g->c, &e->seen, key, key);
    const rxj_call_report *first = rxj_calls_at(g->c, g->reports, loc);
    bool has_own = false;
    for (const rxj_call_report *call = first; call; call = call->next)
        has_own |= call->kernel == e->report;
    for (const rxj_call_report *call = first; call; call = call->next)
        if (!call->kernel ||
            (has_own ? call->kernel == e->report : !rxj_get(&g->kept, call->kernel)))
            add_report(g->c, e, call);
}

static rxj_explanation *explanation_of(gatherer *g, rxj_kernel *kernel) {
    static const rxj_kernel_report unscheduled = {0};
    rxj_explanation *e = rxj_get(&g->by_kernel, kernel);
    if (e)
        return e;
    e = RXJ_NEW(g->c, rxj_explanation, kernel->name,
                kernel->report ? kernel->report : &unscheduled);
    rxj_report_notes(g->c, &e->declined, e->report->declined);
    rxj_put(g->c, &g->by_kernel, kernel, e);
    RXJ_PUSH(g->c, g->all, e);
    return e;
}

static void gather_body(gatherer *g, rxj_body body) {
    RXJ_EACH (binding, body.bindings) {
        rxj_action action = rxj_action_of(g->c, binding->value);
        rxj_kernel *kernel =
            action.op == RXJ_OP_CALL ? rxj_kernel_of(g->program, action.operands.at[0]) : NULL;
        if (kernel) {
            rxj_explanation *e = explanation_of(g, kernel);
            ++*(g->is_bind_step ? &e->bind_calls : &e->calls);
            add_position(g, e, binding->loc);
        }
        gather_body(g, binding->arms[0]);
        gather_body(g, binding->arms[1]);
    }
}

static int earlier_line_first(const void *a, const void *b) {
    const rxj_source_line *x = a, *y = b;
    return (x->number > y->number) - (x->number < y->number);
}

/* Places have no numbers, and stay in the order of the calls. */
static void sort_lines(rxj_source_lines lines) {
    RXJ_EACH (line, lines)
        if (!line.number)
            return;
    if (lines.count)
        qsort(lines.at, lines.count, sizeof *lines.at, earlier_line_first);
}

static rxj_explanations gather(const rxj_pass_context *p, const rxj_program *program) {
    gatherer g = {p->c, program, p->reports};
    RXJ_EACH (kernel, program->kernels)
        if (kernel->report)
            rxj_put(g.c, &g.kept, kernel->report, kernel);
    RXJ_EACH (func, program->funcs) {
        g.is_bind_step = rxj_attr_is_true(func->attrs, RXJ_IS_BIND_ATTR);
        gather_body(&g, func->body);
    }
    RXJ_EACH (e, g.all) {
        sort_lines(e->lines);
        add_lines(g.c, e, e->report->lines);
    }
    return g.all;
}

typedef struct request {
    const char *format;
    const rxj_config *config;
} request;

static rxj_string explain(rxj_context *c, const rxj_program *program, const void *data) {
    const request *job = data;
    rxj_pass_context p = rxj_new_pass_context(c, job->config);
    rxj_require_format(c, job->format, "text json");
    p.reports = rxj_alloc(c, 1, sizeof *p.reports);
    rxj_explanations all = gather(&p, rxj_lower_for_target(&p, program));
    return (rxj_is(job->format, "json") ? rxj_explanations_json : rxj_explanations_text)(c, all);
}

rxj_status rxj_module_explain(const rxj_module *module, const char *format,
                              const rxj_config *config, rxj_text *out) {
    return rxj_module_text(module, explain, &(request){format, config}, out);
}

#include "jit/host_passes.h"

#include "jit/module.h"
#include "jit/pauses.h"
#include "schedule/report.h"

#include <stdlib.h>

static void release_module(void *module) {
    rxj_module_release(module);
}

/* The module that is shown shares the nodes of the work in progress. It keeps the last adopted one
 * alive, so whatever the host derives from it does too. */
static rxj_module *show(const rxj_pass_context *p, const rxj_program *program) {
    rxj_context *c = p->c;
    void **held = rxj_defer(c, release_module);
    rxj_module *shown = *held = malloc(sizeof *shown);
    if (!shown)
        rxj_throw(c, rxj_out_of_memory());
    *shown = (rxj_module){1,
                          p->adopted ? rxj_module_retain(p->adopted) : NULL,
                          {.source = c->source, .var_count = c->var_count},
                          program};
    return shown;
}

/* A module from other text has its own positions, and numbers its variables anew. */
static const rxj_program *adopt(rxj_pass_context *p, rxj_module *made) {
    p->adopted = made;
    p->c->source = made->context.source;
    if (made->context.var_count > p->c->var_count)
        p->c->var_count = made->context.var_count;
    return made->program;
}

void rxj_show_outcome(const rxj_pass_context *p, const char *pass, double seconds,
                      const rxj_program *outcome) {
    const rxj_module *shown = show(p, outcome);
    unsigned paused = rxj_pause_compile();
    rxj_resume_or_throw(p->c, paused,
                        p->config.observer(p->config.observer_data, pass, seconds, shown));
}

const rxj_program *rxj_run_host_passes(rxj_pass_context *p, const rxj_program *program,
                                       rxj_pass_point point) {
    for (size_t i = 0; i < p->config.passes.count; i++) {
        rxj_added_pass pass = p->config.passes.at[i];
        if (pass.point != point)
            continue;
        rxj_module **made = (rxj_module **)rxj_defer(p->c, release_module);
        const rxj_module *shown = show(p, program);
        unsigned paused = rxj_pause_compile();
        rxj_resume_or_throw(p->c, paused, pass.run(pass.data, shown, made));
        if (*made && p->reports)
            rxj_inherit_reports(p->c, p->reports, program, (*made)->program);
        program = *made ? adopt(p, *made) : program;
    }
    return program;
}

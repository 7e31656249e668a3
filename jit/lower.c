/* Runs the passes that a user names. */
#include "jit/module.h"
#include "jit/passes.h"
#include "jit/pauses.h"
#include "jit/pipeline.h"
#include "planner/bounds.h"

#include <stdlib.h>

typedef struct lowering {
    const char *passes;
    const rxj_config *config;
    rxj_module *made;
} lowering;

static void lower(rxj_context *c, void *data) {
    lowering *job = data;
    rxj_pass_context p = rxj_new_pass_context(c, job->config);
    p.adopted = job->made;
    p.is_named_alone = true;
    p.is_observed = p.config.observer != NULL;
    job->made->program = rxj_run_passes(&p, rxj_apply_bounds(&p, job->made->program), job->passes);
}

rxj_status rxj_module_lower(const rxj_module *module, const char *passes, const rxj_config *config,
                            rxj_module **out) {
    rxj_module *made = malloc(sizeof *made);
    if (!made)
        return rxj_out_of_memory();
    *made = (rxj_module){1, rxj_module_retain(module), rxj_context_after(module), module->program};
    rxj_status status = rxj_protect_compile(
        &made->context, lower, &(lowering){passes ? passes : "relax.lower", config, made});
    if (status)
        rxj_module_release(made);
    else
        *out = made;
    return status;
}

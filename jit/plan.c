/* The plan that compiling would use, as a report. */
#include "jit/generate.h"
#include "jit/module.h"
#include "jit/pipeline.h"
#include "planner/arena.h"
#include "planner/memory_limit.h"
#include "planner/plan_check.h"
#include "planner/plan_html.h"
#include "planner/tvm/passes.h"
#include "planner/tvm/tokens.h"

typedef struct request {
    const char *format;
    const rxj_config *config;
} request;

/* The other planners are compared on the same kernels, but write nothing in place. */
static void compare(rxj_pass_context *p, const rxj_program *optimised, rxj_plan *plan) {
    rxj_config no_reuse = p->config;
    no_reuse.planner = RXJ_NO_PLANNER;
    plan->no_reuse_bytes = rxj_make_plan(p->c, optimised, &no_reuse)->arena_bytes;
    plan->tvm_bytes = rxj_token_bytes(p->c, optimised);
}

/* Or an operator that has no kernel would seem to need no memory. The limit has been checked. */
static void require_compilable(rxj_pass_context p, const rxj_program *planned) {
    p.config.memory_limit = -1;
    p.config.verify = false;
    rxj_require_compilable(&p, rxj_lower_prepared(&p, planned));
}

static rxj_plan *checked_plan(rxj_pass_context *p, const rxj_program *program) {
    rxj_context *c = p->c;
    if (p->config.planner == RXJ_TOKEN_PLANNER) {
        require_compilable(*p, rxj_place_in_tokens(p, program));
        return rxj_describe_tokens(c, program, &p->config);
    }
    rxj_plan *plan = rxj_make_plan(c, program, &p->config);
    rxj_enforce_memory_limit(c, program, plan, p->config.memory_limit);
    const rxj_program *planned = rxj_place_in_arena(c, program, plan);
    if (p->config.verify)
        rxj_check_plan(c, program, planned, false);
    require_compilable(*p, planned);
    return plan;
}

static rxj_string report_plan(rxj_context *c, const rxj_program *program, const void *data) {
    const request *job = data;
    rxj_pass_context p = rxj_new_pass_context(c, job->config);
    rxj_require_format(c, job->format, "text json html");
    const rxj_program *optimised = rxj_optimise_for_target(&p, program);
    program = rxj_prepare_for_planner(&p, optimised);
    rxj_plan *plan = checked_plan(&p, program);
    compare(&p, optimised, plan);
    if (rxj_is(job->format, "html"))
        return rxj_plan_html(c, plan);
    return (rxj_is(job->format, "json") ? rxj_plan_json : rxj_plan_text)(c, plan);
}

rxj_status rxj_module_plan(const rxj_module *module, const char *format, const rxj_config *config,
                           rxj_text *out) {
    return rxj_module_text(module, report_plan, &(request){format, config}, out);
}

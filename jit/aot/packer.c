#include "jit/aot/packer.h"

#include "ir/infer.h"
#include "jit/compile.h"
#include "jit/fingerprint.h"
#include "jit/pauses.h"
#include "jit/pipeline.h"
#include "jit/progress.h"
#include "runtime/binding.h"

/* A bind step that passes on the weights of `weighted`, whose symbols only a call can check. */
static struct rxj_func *passing_on(rxj_context *c, rxj_func *weighted) {
    struct rxj_func *bind = RXJ_NEW(c, struct rxj_func, weighted->name, weighted->loc);
    rxj_exprs fields = {0};
    for (size_t i = rxj_input_count(weighted); i < weighted->params.count; i++) {
        rxj_var *weight = weighted->params.at[i];
        RXJ_PUSH(
            c, bind->params,
            rxj_new_value(c, weight->name, rxj_resolve_type(c, weight->type, NULL), weight->loc));
        RXJ_PUSH(c, fields, rxj_use(c, RXJ_LAST(bind->params)));
    }
    bind->body.result = rxj_tuple(c, fields);
    bind->result_type = rxj_type_of(c, NULL, bind->body.result);
    return bind;
}

/* A module whose one entry point takes the weights as its inputs. */
static const rxj_program *program_for(rxj_context *c, const rxj_program *lowered, rxj_func *func,
                                      bool packs) {
    rxj_func *real = rxj_bind_step_of(c, lowered, func);
    struct rxj_func *bind =
        real && packs ? rxj_copy(c, real, sizeof *real) : passing_on(c, real ? real : func);
    bind->is_private = false;
    bind->attrs = rxj_with_attr(c, NULL, RXJ_IS_BIND_ATTR, rxj_number(c, RXJ_BOOL, 1));
    bind->attrs =
        rxj_with_attr(c, bind->attrs, "global_symbol", rxj_text_node(c, RXJ_STRING, bind->name));
    rxj_program *program = rxj_callees_of(c, lowered, bind);
    rxj_add_func(c, program, bind);
    return program;
}

static rxj_pass_context for_this_machine(const rxj_pass_context *target) {
    rxj_config config = target->config;
    config.for_cuda = config.profile = config.perf = false;
    *config.triple = *config.cpu = '\0';
    return rxj_new_pass_context(target->c, &config);
}

static rxj_status run(rxj_executable *packer, size_t threads, rxj_entry entry,
                      const rxj_value *weights, rxj_bound *made) {
    rxj_instance *instance = NULL;
    RXJ_TRY(rxj_instance_create(
        packer, &(rxj_instance_options){sizeof(rxj_instance_options), threads}, &instance));
    entry.bind = packer->entries[0].call;
    rxj_status status = rxj_bind_aside(instance, &entry, weights, made);
    rxj_instance_release(instance);
    return rxj_error_in(entry.function.name, status);
}

void rxj_bind_here(const rxj_level *level, rxj_func *func, const rxj_entry *entry,
                   const rxj_value *weights, bool packs, rxj_bound *made) {
    rxj_pass_context p = for_this_machine(&level->p);
    rxj_executable *packer =
        rxj_load_lowered(&p, program_for(p.c, level->made.unit.program, func, packs));
    rxj_tell_progress(&p, "packing weights", 0, 0);
    unsigned paused = rxj_pause_compile();
    rxj_resume_or_throw(p.c, paused,
                        run(packer, (size_t)p.config.compile_threads, *entry, weights, made));
}

#include "jit/library.h"

void rxj_require_prefix(rxj_context *c, const char *prefix) {
    if (!rxj_is_identifier(prefix))
        rxj_throw(c, rxj_error(RXJ_ERROR_ARGUMENT,
                               "the prefix '%s' is not the start of a C identifier", prefix));
}

void rxj_require_room(rxj_context *c, int64_t bytes) {
    if (bytes > RXJ_MOST_INSIDE)
        rxj_fail(c, 0,
                 "the constants take %lld bytes, but a library holds at most %lld inside it\n"
                 "note: build it with a file of weights, or make them weights and bind them",
                 (long long)bytes, (long long)RXJ_MOST_INSIDE);
}

rxj_names rxj_entry_symbols(rxj_context *c, const rxj_program *program) {
    rxj_names entries = {0};
    RXJ_EACH (func, program->funcs)
        if (!func->is_private && !rxj_is_helper(func))
            RXJ_PUSH(c, entries, rxj_as_identifier(c, rxj_entry_name(func)));
    return entries;
}

rxj_generated rxj_generate_library(rxj_pass_context *p, const rxj_program *program,
                                   const char *prefix) {
    rxj_context *c = p->c;
    rxj_require_prefix(c, prefix);
    rxj_generated made = rxj_generate_llvm(p, rxj_lower_for_target(p, program));
    rxj_optimise_host(c, made.unit.host, &made.cpu, made.host_target);
    rxj_library_contents contents =
        rxj_describe_library(program, &made, &p->config, rxj_emit_imports(&made.unit));
    int64_t bytes = 0;
    RXJ_EACH (constant, contents.constants)
        bytes += rxj_tensor_bytes(constant);
    rxj_require_room(c, bytes);
    contents.entries = rxj_entry_symbols(c, made.unit.program);
    rxj_emit_library(&made.unit, prefix, &contents);
    return made;
}

void rxj_require_this_architecture(const rxj_pass_context *p) {
    if (!p->cpu->runs_here)
        rxj_throw(p->c, rxj_error(RXJ_ERROR_ARGUMENT,
                                  "code for %s cannot run here; build it ahead of time",
                                  p->config.triple));
}

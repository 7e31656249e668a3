#include "jit/library.h"

/* Code reaches its data through 32-bit offsets. */
static const int64_t most_constant_bytes = (int64_t)3 << 29;

static void require_identifier(rxj_context *c, const char *prefix) {
    if (!rxj_is_identifier(prefix))
        rxj_throw(c, rxj_error(RXJ_ERROR_ARGUMENT,
                               "the prefix '%s' is not the start of a C identifier", prefix));
}

static void require_room(rxj_context *c, rxj_tensor_list constants) {
    int64_t bytes = 0;
    RXJ_EACH (constant, constants)
        bytes += rxj_tensor_bytes(constant);
    if (bytes > most_constant_bytes)
        rxj_fail(c, 0,
                 "the constants take %lld bytes, but a library holds at most %lld\n"
                 "note: make them weights, and bind them",
                 (long long)bytes, (long long)most_constant_bytes);
}

rxj_generated rxj_generate_library(rxj_pass_context *p, const rxj_program *program,
                                   const char *prefix, rxj_names *entries) {
    rxj_context *c = p->c;
    require_identifier(c, prefix);
    rxj_generated made = rxj_generate_llvm(p, rxj_lower_for_target(p, program));
    rxj_optimise_host(c, made.unit.host, &made.cpu, made.host_target);
    rxj_library_contents contents =
        rxj_describe_library(program, &made, &p->config, rxj_emit_imports(&made.unit));
    require_room(c, contents.constants);
    RXJ_EACH (func, made.unit.program->funcs)
        if (!func->is_private && !rxj_is_helper(func))
            RXJ_PUSH(c, contents.entries, rxj_as_identifier(c, rxj_entry_name(func)));
    rxj_emit_library(&made.unit, prefix, &contents);
    *entries = contents.entries;
    return made;
}

void rxj_require_this_architecture(const rxj_pass_context *p) {
    if (!p->cpu->runs_here)
        rxj_throw(p->c, rxj_error(RXJ_ERROR_ARGUMENT,
                                  "code for %s cannot run here; build it ahead of time",
                                  p->config.triple));
}

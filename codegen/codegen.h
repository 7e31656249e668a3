/* A lowered, scheduled module to LLVM IR. */
#pragma once

#include "ir/relax.h"

#include <llvm-c/Core.h>

typedef RXJ_VEC(const char *) rxj_names;

typedef struct rxj_unit {
    /* The caller sets these. The modules already have their targets. */
    rxj_context *c;
    const rxj_program *program;
    LLVMContextRef llvm;
    LLVMModuleRef host;
    LLVMModuleRef device; /* NULL for the CPU target */
    bool profiles;
    int64_t vector_bytes;     /* of the CPU's registers */
    unsigned dots;            /* its rxj_dot_features */
    rxj_table host_functions; /* the packed functions that the host will give */
    rxj_table enqueuers;      /* those of them that only enqueue */

    /* What the runtime needs, in the order in which the code numbers it. */
    int64_t arena_bytes;
    RXJ_VEC(const DLTensor *) constants;
    rxj_names fault_messages, timed_kernels, device_kernels, packed;

    LLVMBuilderRef builder, entry_builder;
    rxj_map kernels, constant_places, literals;
    rxj_map literal_globals[2]; /* by contents: the host's, and the device's */
    int64_t constant_bytes;     /* on the device */
    struct {
        rxj_binding *binding;
        int64_t bytes;
    } largest_in_arena;
    int64_t site_count; /* the places where a graph may end */
} rxj_unit;

/* Emits the public functions, their bind steps, and all that those call. */
void rxj_emit_program(rxj_unit *unit);

/* LLVM then runs no optimising pass on it, and selects its instructions quickly. */
void rxj_leave_unoptimised(LLVMValueRef function);

/* The symbol of a Relax function's rxj_native. */
const char *rxj_symbol_of(rxj_context *c, rxj_func *func);

/* The bind step that an entry point names, or NULL. */
rxj_func *rxj_bind_step_of(rxj_context *c, const rxj_program *program, rxj_func *entry);

/* Has each kernel let the next one be launched, and then wait for the one before. Needs sm_90. */
void rxj_emit_dependency_waits(rxj_unit *unit);

/* Adds `relaxjit.open`, which takes an rxj_env: it loads `ptx`, and allocates and fills the
 * device's memory. */
void rxj_emit_cuda_setup(rxj_unit *unit, const char *ptx);

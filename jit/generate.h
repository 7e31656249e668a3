/* From a lowered module to LLVM IR that is ready for its back end. */
#pragma once

#include "codegen/codegen.h"
#include "jit/target.h"

typedef struct rxj_generated {
    rxj_unit unit;
    LLVMTargetMachineRef host_target;
    rxj_cpu cpu;

    /* For the CUDA target. */
    const char *arch;
    rxj_string device_ir, ptx;
} rxj_generated;

/* The PTX is finished, but the host module has yet to be optimised. */
rxj_generated rxj_generate_llvm(rxj_pass_context *p, const rxj_program *lowered);

/* Refuses what generating code would refuse, without running LLVM's passes or back ends. */
void rxj_require_compilable(rxj_pass_context *p, const rxj_program *lowered);

/* Of the host module, or a piece of it. */
void rxj_optimise_host(rxj_context *c, LLVMModuleRef module, const rxj_cpu *cpu,
                       LLVMTargetMachineRef target);

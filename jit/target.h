/* LLVM's targets, and the steps from its IR to code. */
#pragma once

#include "codegen/codegen.h"
#include "schedule/schedule.h"

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

typedef struct rxj_cpu {
    const char *triple, *name, *features, *tuning; /* as LLVM takes them */
    rxj_names needs; /* the features that a loader checks; none for this very machine */
    bool runs_here;  /* its architecture is this machine's */
    rxj_machine machine;
} rxj_cpu;

/* Any number of times, from any thread. Making a target machine does it. */
void rxj_initialise_llvm(void);

/* A copy of the message that one of LLVM's functions gives. */
const char *rxj_ask_llvm(rxj_context *c, char *(*question)(void));

/* Compiling to run has set it to the device's, if the user has not. */
const char *rxj_chosen_arch(const rxj_config *config);

/* The chosen CPU, or a GPU, as scheduling sees it. */
const rxj_machine *rxj_describe_machine(rxj_context *c, const rxj_config *config,
                                        const rxj_cpu *cpu);

/* The newest architecture that is known here and that a device of this compute capability, such as
 * 90, can run. */
const char *rxj_cuda_arch_for(rxj_context *c, int capability);

/* These and the modules last until rxj_protect ends. */
LLVMContextRef rxj_new_llvm_context(rxj_context *c);
LLVMTargetMachineRef rxj_host_target(rxj_context *c, const rxj_cpu *cpu);
LLVMTargetMachineRef rxj_cuda_target(rxj_context *c, const char *arch);
LLVMModuleRef rxj_new_llvm_module(LLVMContextRef llvm, const char *name,
                                  LLVMTargetMachineRef target);

/* Its code holds whole addresses, so a JIT may put each section anywhere. */
LLVMTargetMachineRef rxj_far_host_target(rxj_context *c, const rxj_cpu *cpu);

size_t rxj_instruction_count(LLVMValueRef function);

/* Its path, or NULL. */
const char *rxj_find_libdevice(rxj_context *c);

/* Links in the libdevice functions that `module` calls, if it calls any. */
void rxj_link_libdevice(rxj_context *c, LLVMModuleRef module);

/* Verifies the module, and runs a list of LLVM's passes. */
void rxj_run_llvm_passes(rxj_context *c, LLVMModuleRef module, LLVMTargetMachineRef target,
                         const char *passes);

rxj_string rxj_llvm_text(rxj_context *c, LLVMModuleRef module);
rxj_string rxj_generate_code(rxj_context *c, LLVMModuleRef module, LLVMTargetMachineRef target,
                             LLVMCodeGenFileType type);

/* Consumes `error`, and fails if it is one. */
void rxj_check_llvm(rxj_context *c, LLVMErrorRef error);

/* Libraries for a host's own JIT, or its own LLVM context. */
#include "jit/library.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <relaxjit/llvm.h>

typedef struct handing_over {
    const rxj_module *module;
    const rxj_config *config;
    const char *prefix;
    LLVMOrcLLJITRef jit;
    LLVMOrcResourceTrackerRef tracker;
    LLVMContextRef context;
    LLVMModuleRef *out;
} handing_over;

static rxj_generated generate(rxj_pass_context *p, const handing_over *job) {
    return rxj_generate_library(p, job->module->program, job->prefix);
}

/* Where the sections go is up to the host's linking layer. */
static void add_to_jit(rxj_context *c, void *data) {
    const handing_over *job = data;
    rxj_pass_context p = rxj_new_pass_context(c, job->config);
    rxj_require_this_architecture(&p);
    rxj_generated made = generate(&p, job);
    rxj_string object =
        rxj_generate_code(c, made.unit.host, rxj_far_host_target(c, &made.cpu), LLVMObjectFile);
    rxj_check_llvm(c, LLVMOrcLLJITAddObjectFileWithRT(job->jit, job->tracker,
                                                      LLVMCreateMemoryBufferWithMemoryRangeCopy(
                                                          object.at, object.count, job->prefix)));
}

rxj_status rxj_module_add_to_jit(const rxj_module *module, const rxj_config *config,
                                 const char *prefix, LLVMOrcLLJITRef jit,
                                 LLVMOrcResourceTrackerRef tracker) {
    return rxj_work_on(module, add_to_jit, &(handing_over){module, config, prefix, jit, tracker});
}

/* Through bitcode, so that an error leaves nothing of ours in the host's context. */
static void move_to_context(rxj_context *c, void *data) {
    const handing_over *job = data;
    rxj_pass_context p = rxj_new_pass_context(c, job->config);
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(generate(&p, job).unit.host);
    LLVMModuleRef module = NULL;
    bool failed = LLVMParseBitcodeInContext2(job->context, bitcode, &module);
    LLVMDisposeMemoryBuffer(bitcode);
    if (failed)
        rxj_throw(c, rxj_error(RXJ_ERROR_INTERNAL, "LLVM cannot read the bitcode that it wrote"));
    *job->out = module;
}

rxj_status rxj_module_to_llvm(const rxj_module *module, const rxj_config *config,
                              const char *prefix, LLVMContextRef context, LLVMModuleRef *out) {
    return rxj_work_on(module, move_to_context,
                       &(handing_over){module, config, prefix, .context = context, .out = out});
}

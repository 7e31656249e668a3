#include "jit/generate.h"

#include "ir/script/script.h"
#include "jit/module.h"
#include "jit/pipeline.h"
#include "jit/progress.h"

/* Kernels come vectorised, tiled and unrolled, so LLVM only has to tidy them. */
static const char host_passes[] =
    "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,reassociate,"
    "loop-mssa(loop-rotate,licm),early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg)";
static const char device_passes[] = "default<O2>";

/* So that the module means the same to any target machine, a host's too. */
static void name_cpu(LLVMModuleRef module, const rxj_cpu *cpu) {
    const char *attributes[][2] = {
        {"target-cpu", cpu->name}, {"target-features", cpu->features}, {"tune-cpu", cpu->tuning}};
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        for (size_t i = 0; !LLVMIsDeclaration(f) && i < RXJ_COUNT(attributes); i++)
            LLVMAddTargetDependentFunctionAttr(f, attributes[i][0], attributes[i][1]);
}

/* LLVM's time grows with the square of a function's length, unless it leaves it as it is. Host code
 * is cut into pieces, so only a kernel of many hundreds of statements is this long. */
static void exempt_long_functions(LLVMModuleRef module) {
    enum { MOST_INSTRUCTIONS = 20000 };
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        if (rxj_instruction_count(f) > MOST_INSTRUCTIONS)
            rxj_leave_unoptimised(f);
}

/* Both modules as they are emitted. `*device_target` is NULL for the CPU target. */
static rxj_generated emit_modules(rxj_pass_context *p, const rxj_program *lowered,
                                  LLVMTargetMachineRef *device_target) {
    rxj_context *c = p->c;
    rxj_tell_progress(p, "generating code", 0, 0);
    rxj_generated made = {.cpu = *p->cpu};
    made.host_target = rxj_host_target(c, &made.cpu);
    if (p->config.for_cuda)
        made.arch = rxj_format(c, "%s", rxj_chosen_arch(&p->config));
    LLVMTargetMachineRef gpu = made.arch ? rxj_cuda_target(c, made.arch) : NULL;
    if (gpu && p->config.dependent_launch && p->machine->capability < 90)
        rxj_throw(c,
                  rxj_error(RXJ_ERROR_ARGUMENT,
                            "relaxjit.dependent_launch needs sm_90 or later, not %s", made.arch));
    LLVMContextRef llvm = rxj_new_llvm_context(c);
    rxj_unit *unit = &made.unit;
    *unit = (rxj_unit){c,
                       lowered,
                       llvm,
                       rxj_new_llvm_module(llvm, "host", made.host_target),
                       gpu ? rxj_new_llvm_module(llvm, "device", gpu) : NULL,
                       p->config.profile,
                       p->cpu->machine.vector_bytes,
                       p->cpu->machine.dots};
    RXJ_EACH (name, p->config.enqueuers)
        rxj_enter(c, &unit->enqueuers, name, name);
    for (size_t i = 0; i < p->config.functions.count; i++)
        rxj_enter(c, &unit->host_functions, p->config.functions.at[i].name,
                  &p->config.functions.at[i]);
    rxj_emit_program(unit);
    *device_target = gpu;
    return made;
}

void rxj_require_compilable(rxj_pass_context *p, const rxj_program *lowered) {
    emit_modules(p, lowered, &(LLVMTargetMachineRef){NULL});
}

static rxj_generated generate(rxj_pass_context *p, const rxj_program *lowered,
                              bool keeps_device_ir) {
    rxj_context *c = p->c;
    LLVMTargetMachineRef gpu = NULL;
    rxj_generated made = emit_modules(p, lowered, &gpu);
    rxj_unit *unit = &made.unit;
    if (gpu) {
        if (p->config.dependent_launch)
            rxj_emit_dependency_waits(unit);
        rxj_link_libdevice(c, unit->device);
        rxj_run_llvm_passes(c, unit->device, gpu, device_passes);
        if (keeps_device_ir)
            made.device_ir = rxj_llvm_text(c, unit->device);
        rxj_tell_progress(p, "generating code", 0, 0);
        made.ptx = rxj_generate_code(c, unit->device, gpu, LLVMAssemblyFile);
        rxj_emit_cuda_setup(unit, made.ptx.at);
    }
    return made;
}

rxj_generated rxj_generate_llvm(rxj_pass_context *p, const rxj_program *lowered) {
    return generate(p, lowered, false);
}

void rxj_optimise_host(rxj_context *c, LLVMModuleRef module, const rxj_cpu *cpu,
                       LLVMTargetMachineRef target) {
    name_cpu(module, cpu);
    exempt_long_functions(module);
    rxj_run_llvm_passes(c, module, target, host_passes);
}

typedef struct request {
    const char *what;
    const rxj_config *config;
} request;

static rxj_string emit(rxj_context *c, const rxj_program *program, const void *data) {
    const request *job = data;
    const char *format = job->what;
    rxj_pass_context p = rxj_new_pass_context(c, job->config);
    rxj_require_format(c, format,
                       p.config.for_cuda ? "tir llvm asm object llvm-device ptx"
                                         : "tir llvm asm object");
    p.is_observed = p.config.observer != NULL;
    program = rxj_lower_for_target(&p, program);
    if (rxj_is(format, "tir"))
        return rxj_print_script(c, program);
    rxj_generated made = generate(&p, program, rxj_is(format, "llvm-device"));
    if (rxj_is_one_of(format, "llvm-device ptx"))
        return rxj_is(format, "ptx") ? made.ptx : made.device_ir;
    rxj_optimise_host(c, made.unit.host, &made.cpu, made.host_target);
    if (rxj_is(format, "llvm"))
        return rxj_llvm_text(c, made.unit.host);
    return rxj_generate_code(c, made.unit.host, made.host_target,
                             rxj_is(format, "asm") ? LLVMAssemblyFile : LLVMObjectFile);
}

rxj_status rxj_module_emit(const rxj_module *module, const char *format, const rxj_config *config,
                           rxj_text *out) {
    return rxj_module_text(module, emit, &(request){format, config}, out);
}

/* The passes that compiling runs, in their order. jit/passes.c has their table. */
#include "jit/pipeline.h"

#include "jit/cpu.h"
#include "jit/host_passes.h"
#include "jit/passes.h"
#include "jit/progress.h"
#include "planner/bounds.h"
#include "planner/field_names.h"

rxj_pass_context rxj_new_pass_context(rxj_context *c, const rxj_config *config) {
    rxj_pass_context p = {c, rxj_config_or_default(config)};
    p.cpu = rxj_choose_cpu(c, &p.config);
    p.machine = rxj_describe_machine(c, &p.config, p.cpu);
    return p;
}

static const rxj_program *fuse(rxj_pass_context *p, const rxj_program *program) {
    rxj_tell_progress(p, "fusing kernels", 0, 0);
    program = rxj_apply_bounds(p, rxj_run_host_passes(p, program, RXJ_BEFORE_FUSION));
    program = rxj_note_field_names(p->c, program);
    program = rxj_run_passes(p, program, "LegalizeOps,PreparePagedCaches");
    if (p->config.for_cuda)
        program = rxj_run_passes(p, program, "AddSamplers");
    program = rxj_run_passes(p, program, "WrapKernelValues,CopyWrittenConstants");
    program = rxj_run_passes(p, program,
                             p->config.fuse ? "ToNonDataflow,RemoveDeadBindings"
                                            : "RewriteDataflowReshape,ToNonDataflow");
    program = rxj_run_passes(p, program, "SplitJoins,CheckBounds");
    if (p->config.link_params)
        program = rxj_run_passes(p, program, "LinkParams");
    if (p->config.fuse)
        program = rxj_run_passes(p, program, "FuseKernels");
    return rxj_run_passes(p, program,
                          "HoistWeights,RemovePurityChecking,CallTIRRewrite,InlinePackedKernels,"
                          "RemoveUnusedKernels");
}

static const rxj_program *schedule(rxj_pass_context *p, const rxj_program *fused) {
    rxj_tell_progress(p, "scheduling kernels", 0, 0);
    const rxj_program *program = rxj_run_host_passes(p, fused, RXJ_BEFORE_SCHEDULING);
    if (p->config.for_cuda)
        program = rxj_run_passes(p, program, "DispatchSorts");
    if (program != fused) /* it may have dataflow blocks, R.call_tir and new kernels again */
        program = rxj_run_passes(p, program,
                                 "ToNonDataflow,CheckBounds,RemovePurityChecking,CallTIRRewrite");
    return rxj_run_passes(p, program, "ScheduleKernels,LiftScratch,RemoveUnusedKernels");
}

const rxj_program *rxj_optimise_for_target(rxj_pass_context *p, const rxj_program *program) {
    return schedule(p, fuse(p, program));
}

const rxj_program *rxj_prepare_for_planner(rxj_pass_context *p, const rxj_program *optimised) {
    const rxj_program *program = optimised;
    rxj_tell_progress(p, "planning memory", 0, 0);
    if (p->config.in_place && p->config.planner == RXJ_ARENA_PLANNER)
        program = rxj_run_passes(p, program, "WriteInPlace,RemoveUnusedKernels");
    if (p->machine->is_gpu && p->config.fuse && !p->config.profile)
        program = rxj_run_passes(p, program, "MergeLaunches,RemoveUnusedKernels");
    if (p->config.poison)
        program =
            rxj_run_passes(p, program, "PoisonDeadTensors,ScheduleKernels,RemoveUnusedKernels");
    return program;
}

const rxj_program *rxj_lower_for_target(rxj_pass_context *p, const rxj_program *program) {
    return rxj_lower_prepared(p, rxj_prepare_for_planner(p, rxj_optimise_for_target(p, program)));
}

const rxj_program *rxj_lower_prepared(rxj_pass_context *p, const rxj_program *program) {
    if (p->config.planner == RXJ_TOKEN_PLANNER || p->config.use_cuda_graph)
        return rxj_run_passes(p, program, "relax.lower");
    return rxj_run_passes(p, program,
                          "StaticPlanBlockMemory,LowerAllocTensor,FoldAliases,VMShapeLower,"
                          "AttachGlobalSymbol");
}

void rxj_require_format(rxj_context *c, const char *format, const char *formats) {
    if (!rxj_is_one_of(format, formats) || strchr(format, ' '))
        rxj_throw(
            c, rxj_error(
                   RXJ_ERROR_ARGUMENT, "there is no format '%s' for this target; there are: %s%s",
                   format, formats,
                   rxj_is_one_of(format, "ptx llvm-device") ? " (it is the cuda target's)" : ""));
}

#include "jit/passes.h"

#include "ir/verify.h"
#include "jit/host_passes.h"
#include "planner/passes/builtins_on_gpu.h"
#include "planner/passes/link_params.h"
#include "planner/passes/wrap_kernel_values.h"
#include "planner/tvm/passes.h"
#include "schedule/bounds/check_bounds.h"
#include "schedule/paged/prepare.h"
#include "schedule/schedule.h"

typedef struct pass {
    const char *name;
    rxj_pass_function *run;
    rxj_pass_function *for_tokens; /* runs in its place with relaxjit.planner=tokens */
    bool sees_unlinked;            /* to it, a kernel's linked constants are parameters */
} pass;

/* In the order in which jit/pipeline.c first runs each. */
static const pass passes[] = {
    {.name = "LegalizeOps", .run = rxj_legalize_ops},
    {.name = "PreparePagedCaches", .run = rxj_prepare_paged_caches},
    {.name = "AddSamplers", .run = rxj_add_samplers},
    {.name = "WrapKernelValues", .run = rxj_wrap_kernel_values},
    {.name = "CopyWrittenConstants", .run = rxj_copy_written_constants},
    {.name = "RewriteDataflowReshape", .run = rxj_rewrite_dataflow_reshape},
    {.name = "ToNonDataflow", .run = rxj_to_non_dataflow},
    {.name = "RemoveDeadBindings", .run = rxj_remove_dead_bindings},
    {.name = "SplitJoins", .run = rxj_split_joins},
    {.name = "CheckBounds", .run = rxj_check_bounds},
    {.name = "LinkParams", .run = rxj_link_params},
    {.name = "FuseKernels", .run = rxj_fuse_kernels, .sees_unlinked = true},
    {.name = "HoistWeights", .run = rxj_hoist_weights},
    {.name = "RemovePurityChecking", .run = rxj_remove_purity_checking},
    {.name = "CallTIRRewrite", .run = rxj_call_tir_rewrite},
    {.name = "InlinePackedKernels", .run = rxj_inline_packed_kernels},
    {.name = "DispatchSorts", .run = rxj_dispatch_sorts},
    {.name = "RemoveUnusedKernels", .run = rxj_remove_unused_kernels},
    {.name = "ScheduleKernels", .run = rxj_schedule_kernels, .sees_unlinked = true},
    {.name = "LiftScratch", .run = rxj_lift_scratch},
    {.name = "WriteInPlace", .run = rxj_write_in_place},
    {.name = "MergeLaunches", .run = rxj_merge_launches},
    {.name = "PoisonDeadTensors", .run = rxj_poison_dead_tensors},
    {.name = "StaticPlanBlockMemory",
     .run = rxj_static_plan_block_memory,
     .for_tokens = rxj_place_in_tokens},
    {.name = "LowerAllocTensor", .run = rxj_lower_alloc_tensor},
    {.name = "FoldAliases", .run = rxj_fold_aliases},
    {.name = "VMShapeLower", .run = rxj_vm_shape_lower},
    {.name = "AttachGlobalSymbol", .run = rxj_attach_global_symbol},

    /* For printing. */
    {.name = "DetachParams", .run = rxj_detach_params},

    /* For TVM's VM. */
    {.name = "RewriteCUDAGraph", .run = rxj_rewrite_cuda_graph},
    {.name = "KillAfterLastUse", .run = rxj_kill_after_last_use},
    {.name = "VMBuiltinLower", .run = rxj_vm_builtin_lower},
    {.name = "LowerRuntimeBuiltin", .run = rxj_vm_builtin_lower},
};

static const char relax_lower[] =
    "RewriteDataflowReshape,ToNonDataflow,RemovePurityChecking,CallTIRRewrite,"
    "StaticPlanBlockMemory,RewriteCUDAGraph,"
    "LowerAllocTensor,KillAfterLastUse,VMBuiltinLower,VMShapeLower,AttachGlobalSymbol";

static const pass *find_pass(rxj_context *c, const char *name) {
    rxj_string known = {0};
    for (const pass *row = passes; row < passes + RXJ_COUNT(passes); row++) {
        if (rxj_is(name, row->name))
            return row;
        rxj_appendf(c, &known, ", %s", row->name);
    }
    rxj_throw(c, rxj_error(RXJ_ERROR_ARGUMENT, "no pass is named '%s'; there are: relax.lower%s",
                           name, known.at));
}

static const rxj_program *run_pass(rxj_pass_context *p, const rxj_program *program,
                                   const pass *row) {
    rxj_pass_function *run =
        row->for_tokens && p->config.planner == RXJ_TOKEN_PLANNER ? row->for_tokens : row->run;
    int64_t started = rxj_rt_clock();
    program = row->sees_unlinked ? rxj_run_unlinked(p, program, run) : run(p, program);
    if (p->is_observed)
        rxj_show_outcome(p, row->name, (double)(rxj_rt_clock() - started) * 1e-9, program);
    if (p->config.verify)
        rxj_verify(p->c, program);
    return program;
}

static const rxj_program *run_relax_lower(rxj_pass_context *p, const rxj_program *program) {
    bool was_named_alone = p->is_named_alone;
    p->is_named_alone = false;
    program = rxj_run_passes(p, program, relax_lower);
    p->is_named_alone = was_named_alone;
    return program;
}

const rxj_program *rxj_run_passes(rxj_pass_context *p, const rxj_program *program,
                                  const char *names) {
    for (names += strspn(names, ", "); *names; names += strspn(names, ", ")) {
        const char *name = rxj_copy_text(p->c, names, strcspn(names, ", "));
        names += strlen(name);
        program = rxj_is(name, "relax.lower") ? run_relax_lower(p, program)
                                              : run_pass(p, program, find_pass(p->c, name));
    }
    return program;
}

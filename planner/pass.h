/* What a pass is, and the planner's own. jit/passes.c has the table of all of them. */
#pragma once

#include "ir/relax.h"
#include "planner/config.h"

typedef struct rxj_pass_context {
    rxj_context *c;
    rxj_config config;
    const struct rxj_machine *machine; /* for the passes that schedule */
    const struct rxj_cpu *cpu;         /* for code generation */
    rxj_module *adopted;         /* the last one that a host's pass gave, or the one being made */
    struct rxj_reports *reports; /* if each kernel that is scheduled is to get one */
    bool is_named_alone;         /* the user named this pass, and not relax.lower */
    bool is_observed;            /* the config's observer is shown each pass's outcome */
} rxj_pass_context;

typedef const rxj_program *rxj_pass_function(rxj_pass_context *p, const rxj_program *program);

rxj_pass_function rxj_legalize_ops, rxj_copy_written_constants, rxj_rewrite_dataflow_reshape,
    rxj_to_non_dataflow, rxj_remove_dead_bindings, rxj_hoist_weights, rxj_remove_purity_checking,
    rxj_call_tir_rewrite, rxj_inline_packed_kernels, rxj_remove_unused_kernels, rxj_lift_scratch,
    rxj_write_in_place, rxj_poison_dead_tensors, rxj_static_plan_block_memory,
    rxj_lower_alloc_tensor, rxj_fold_aliases, rxj_vm_shape_lower, rxj_attach_global_symbol,
    rxj_detach_params;

/* What DetachParams gives. */
const rxj_program *rxj_without_params(rxj_context *c, const rxj_program *program);

/* FoldAliases as the last step of a pass, which has made `program` out of `before`. */
const rxj_program *rxj_fold_aliases_in(rxj_pass_context *p, const rxj_program *before,
                                       const rxj_program *program);

/* How much TVM's version of a pass sees when it infers types. A branch's type keeps its
 * symbols only with the function, and an allocated tensor gets its device only with the module. */
typedef enum rxj_visibility { RXJ_SEES_BODY, RXJ_SEES_FUNCTION, RXJ_SEES_MODULE } rxj_visibility;

/* Infers again the type of each branch, and of each variable whose value a pass changed. */
const rxj_program *rxj_refresh_types(rxj_context *c, const rxj_program *before,
                                     const rxj_program *after, rxj_visibility visibility);

/* The attribute by which an entry point names its bind step, and the one that marks that step. */
#define RXJ_BIND_ATTR "relaxjit.bind"
#define RXJ_IS_BIND_ATTR "relaxjit.is_bind_step"

/* Whether the runtime calls it for a builtin, and so perhaps while any other function runs. */
bool rxj_is_helper(rxj_func *func);

/* Whether its tensors are planned. Those of a bind step and of a helper are allocated as it runs.
 */
static inline bool rxj_has_frame(rxj_func *func) {
    return !rxj_attr_is_true(func->attrs, RXJ_IS_BIND_ATTR) && !rxj_is_helper(func);
}

/* The scope in which LiftScratch allocates. */
#define RXJ_SCRATCH_SCOPE "relaxjit.scratch"

/* Whether keeping `result_bytes` at bind time, in place of `input_bytes`, costs too much memory. */
bool rxj_is_expansion(int64_t input_bytes, int64_t result_bytes);

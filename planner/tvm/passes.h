/* The passes that exist only to give the module that TVM gives, for TVM's VM. Compiling runs them
 * only with relaxjit.planner=tokens or relax.backend.use_cuda_graph. */
#pragma once

#include "planner/pass.h"

/* StaticPlanBlockMemory, as TVM has it. */
rxj_pass_function rxj_place_in_tokens;

rxj_pass_function rxj_rewrite_cuda_graph, rxj_kill_after_last_use, rxj_vm_builtin_lower;

/* The step that KillAfterLastUse starts with. */
rxj_pass_function rxj_fold_symbols;

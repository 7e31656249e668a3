/* Moves bindings into functions that are reached through the builtins for CUDA graphs. */
#pragma once

#include "planner/rewriter.h"

#define RXJ_CACHED_ALLOC "vm.builtin.cuda_graph.get_cached_alloc"
#define RXJ_RUN_OR_CAPTURE "vm.builtin.cuda_graph.run_or_capture"

/* Emits the call that makes `storages`, and returns the tuple of them. `key` tells it from the
 * module's other calls of these builtins. */
rxj_expr *rxj_outline_storages(rxj_rewriter *w, rxj_bindings storages, int64_t key);

/* Emits the call that runs `region`, and then binds again those of its variables that are among
 * `outputs`. */
void rxj_outline_region(rxj_rewriter *w, rxj_bindings region, rxj_vars outputs, int64_t key);

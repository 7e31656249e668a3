/* Kernels that are written with a GPU's threads, to launches that the emitter takes as they are.
 *
 * A launch is a perfect nest of thread loops, at most one for each dimension, around code that
 * every thread runs: with its buffers at their real sizes, and its barriers and shuffles spelled
 * out. Lowering a launch again keeps its results. */
#pragma once

#include "ir/tir.h"
#include "schedule/machine.h"

typedef struct rxj_gpu_kernel {
    rxj_context *c;
    const rxj_machine *machine;
    rxj_kernel *kernel;
    rxj_map paddings; /* see rxj_unblocker */
} rxj_gpu_kernel;

/* Whether `stmts` have a thread loop, or wait for other threads. */
bool rxj_needs_threads(rxj_stmts stmts);

/* The kernel's body, with each of TVM's spellings of an atomic, a barrier or a wmma made the one
 * in the table of intrinsics. */
rxj_stmts rxj_normalise_gpu_calls(rxj_context *c, rxj_kernel *kernel);

/* `body`, in a loop of one iteration that keeps the pragma for unrolling if `attrs` has one. */
rxj_stmts rxj_under_pragma(rxj_context *c, rxj_expr *attrs, rxj_stmts body);

/* Takes the inits of reductions out of their serial loops. `body` is unblocked. */
rxj_stmts rxj_hoist_inits(rxj_context *c, rxj_stmts body);

/* One launch of plain statements, with as many threads as they are proved to allow. */
rxj_stmts rxj_bind_parallel_loops(rxj_context *c, rxj_stmts body, bool is_disjoint);

/* `body` is unblocked, with `keeps_schedule`. */
rxj_stmts rxj_lower_for_gpu(const rxj_gpu_kernel *k, rxj_stmts body);

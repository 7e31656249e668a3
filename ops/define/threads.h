/* Loops for a GPU's threads, which on the CPU are plain loops.
 *
 * The scheduler shares out the loops that it can prove independent. A definition that knows more,
 * or that needs another algorithm to keep a GPU busy, writes its own launches. The kernels that
 * have one run as written, so no scan among their loops is planned. */
#pragma once

#include "ops/define/define.h"

static inline bool rxj_is_on_gpu(const rxj_definition *d) {
    return d->site && d->site->is_on_gpu;
}

/* A launch with a thread for each index in `shape`. No thread may touch what another writes, unless
 * both store the same. Loops and branches around it are the host's. Like those below, it lasts
 * until its rxj_end. */
rxj_exprs rxj_for_threads(rxj_definition *d, rxj_exprs shape);

/* A launch with a block for each index, and inside it a loop that the block's threads share. What
 * follows that loop sees all that it did. */
rxj_exprs rxj_for_blocks(rxj_definition *d, rxj_exprs shape);
rxj_exprs rxj_for_members(rxj_definition *d, rxj_exprs shape);

/* `target`, an integer of 32 or 64 bits, grows by `value`, whatever other threads add to it. */
void rxj_add_atomically(rxj_definition *d, rxj_expr *target, rxj_expr *value);

/* The thread stops, and the call fails with `message`, unless `condition` holds. */
void rxj_fault_unless(rxj_definition *d, rxj_expr *condition, const char *message);

/* Sets an attribute of the kernel that has the loops that follow. */
void rxj_mark_loops(rxj_definition *d, const char *attr);

/* The loops that follow are a kernel of their own. */
void rxj_next_kernel(rxj_definition *d);

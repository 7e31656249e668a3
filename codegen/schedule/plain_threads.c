/* The hand-scheduled kernels that compile for a GPU: those whose threads never meet. */
#include "codegen/schedule/written.h"
#include "ir/walk.h"

static bool find_thread_loop(rxj_stmt *stmt, void *found) {
    *(bool *)found |= rxj_is_thread_loop(stmt);
    return true;
}

bool rxj_has_thread_loop(rxj_stmts stmts) {
    bool found = false;
    rxj_walk_stmts(stmts, find_thread_loop, &found);
    return found;
}

static bool find_cooperation(rxj_stmt *stmt, void *found) {
    bool shares = stmt->kind == RXJ_DECLARE && !rxj_is_one_of(stmt->buffer->scope, "global local");
    *(bool *)found |= shares || stmt->kind == RXJ_ATTR;
    return true;
}

void rxj_require_plain_threads(rxj_context *c, rxj_kernel *kernel, rxj_stmts body) {
    bool cooperates = false;
    rxj_walk_stmts(body, find_cooperation, &cooperates);
    const char *why = cooperates ? "its threads share memory, or reduce together" : NULL;
    RXJ_EACH (stmt, body) {
        if (stmt->kind == RXJ_DECLARE && stmt->flavor == RXJ_ALLOC &&
            !rxj_is(stmt->buffer->scope, "global"))
            why = rxj_format(c, "it has the %s buffer %s", stmt->buffer->scope, stmt->buffer->name);
        rxj_stmts inside = rxj_one_stmt(c, stmt);
        rxj_table bound = {0};
        for (; inside.count == 1 && rxj_is_thread_loop(inside.at[0]); inside = inside.at[0]->body) {
            const char *thread = inside.at[0]->name;
            if (rxj_find(&bound, thread) ||
                !rxj_is_one_of(
                    thread, "blockIdx.x blockIdx.y blockIdx.z threadIdx.x threadIdx.y threadIdx.z"))
                why = rxj_format(c, "it binds a loop to %s", thread);
            rxj_enter(c, &bound, thread, thread);
        }
        if (rxj_has_thread_loop(inside))
            why = "its thread loops are not all outermost";
    }
    if (why)
        rxj_fail(c, kernel->loc,
                 "the schedule of %s is not supported for CUDA: %s\n"
                 "note: compile the module as it was before it was scheduled",
                 kernel->name, why);
}

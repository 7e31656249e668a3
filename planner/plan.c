#include "planner/plan.h"

#include "ir/walk.h"

#include <stdlib.h>

static int largest_first(const void *left, const void *right) {
    const rxj_planned *a = ((const rxj_live_buffer *)left)->buffer,
                      *b = ((const rxj_live_buffer *)right)->buffer;
    if (a->bytes != b->bytes)
        return a->bytes < b->bytes ? 1 : -1;
    return (a->var->id > b->var->id) - (a->var->id < b->var->id);
}

void rxj_sort_by_size(rxj_live_buffers residents) {
    if (residents.count)
        qsort(residents.at, residents.count, sizeof *residents.at, largest_first);
}

void rxj_require_size(rxj_context *c, rxj_func *func, int64_t bytes) {
    if (bytes > RXJ_MAX_BYTES)
        rxj_fail(c, func->loc, "%s needs more memory than the limit of %lld bytes", func->name,
                 (long long)RXJ_MAX_BYTES);
}

typedef struct arena_finder {
    rxj_context *c;
    int64_t bytes;
} arena_finder;

static bool find_arena(rxj_expr *e, void *data) {
    arena_finder *f = data;
    rxj_action action = rxj_action_of(f->c, e);
    if (action.op != RXJ_OP_STORAGE || !rxj_is_arena_scope(action.operands.at[2]))
        return false;
    rxj_expr *shape = action.operands.at[0];
    rxj_expr *bytes = shape->kind == RXJ_DIMS ? rxj_product(f->c, shape->args) : shape;
    if (bytes->kind != RXJ_INT || bytes->integer > RXJ_MAX_BYTES)
        rxj_fail(f->c, e->loc, "the arena's size must be a constant, of at most %lld",
                 (long long)RXJ_MAX_BYTES);
    f->bytes = rxj_max(f->bytes, bytes->integer);
    return false;
}

int64_t rxj_arena_bytes(rxj_context *c, const rxj_program *program) {
    arena_finder finder = {.c = c};
    RXJ_EACH (func, program->funcs)
        rxj_walk_body(func->body, find_arena, &finder);
    return finder.bytes;
}

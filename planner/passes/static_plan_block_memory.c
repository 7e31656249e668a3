/* StaticPlanBlockMemory: puts each tensor that the plan could place at its offset in the arena, or
 * in a dynamic arena if its size has no bound.
 *
 *   t = R.builtin.alloc_tensor(R.shape([4]), dtype)
 *   u = R.builtin.alloc_tensor(R.shape([n]), dtype)
 * becomes
 *   arena = R.memory.alloc_storage(bytes, scope="relaxjit.arena")    once in each function
 *   t = R.memory.alloc_tensor(arena, offset, R.shape([4]), dtype)
 *   dynamic = R.memory.alloc_storage(bytes(n))                       before its first tensor
 *   u = R.memory.alloc_tensor(dynamic, offset(n), R.shape([n]), dtype)
 */
#include "ir/infer.h"
#include "planner/arena.h"
#include "planner/memory_limit.h"
#include "planner/plan_check.h"
#include "planner/rewriter.h"

typedef struct placer {
    const rxj_plan *plan;
    size_t next_func;
    rxj_map buffers;  /* by variable */
    rxj_map storages; /* by dynamic arena */
    rxj_expr *arena;
} placer;

static rxj_expr *emit_storage(rxj_rewriter *w, const char *name, rxj_expr *bytes,
                              const char *scope) {
    rxj_context *c = w->c;
    rxj_exprs args =
        RXJ_EXPRS(rxj_shape(c, RXJ_EXPRS(bytes)), rxj_int(c, 0),
                  rxj_text_node(c, RXJ_STRING, scope), rxj_text_node(c, RXJ_DTYPE, "uint8"));
    return rxj_emit(w, name, rxj_new_call(c, RXJ_OP_STORAGE, args, NULL));
}

static void begin(rxj_rewriter *w) {
    placer *p = w->data;
    p->buffers = (rxj_map){0};
    if (p->next_func == p->plan->funcs.count || p->plan->funcs.at[p->next_func].func != w->old_func)
        return;
    const rxj_func_plan *planned = &p->plan->funcs.at[p->next_func++];
    int64_t end = -1;
    for (size_t i = 0; i < planned->buffers.count; i++) {
        const rxj_planned *buffer = &planned->buffers.at[i];
        if (rxj_is_in_arena(buffer))
            end = rxj_max(end, buffer->offset + buffer->bytes);
        if (rxj_is_in_arena(buffer) || buffer->dynamic_arena)
            rxj_put(w->c, &p->buffers, buffer->var, buffer);
        RXJ_EACH (overlay, buffer->overlays)
            rxj_put(w->c, &p->buffers, overlay, buffer);
    }
    rxj_require_size(w->c, w->old_func, end);
    if (end >= 0)
        p->arena = emit_storage(w, "arena", rxj_int(w->c, p->plan->arena_bytes), RXJ_ARENA_SCOPE);
}

static rxj_expr *storage_of(rxj_rewriter *w, const rxj_dynamic_arena *dynamic_arena) {
    rxj_context *c = w->c;
    placer *p = w->data;
    if (rxj_get(&p->storages, dynamic_arena))
        return rxj_get(&p->storages, dynamic_arena);
    rxj_binding *first = w->current;
    struct rxj_binding blamed = *first; /* if it cannot be allocated */
    blamed.loc = dynamic_arena->loc;
    w->current = &blamed;
    RXJ_EACH (name, dynamic_arena->names) {
        rxj_expr *pattern = rxj_shape(c, RXJ_EXPRS(rxj_use(c, name.symbol)));
        rxj_emit_match_cast(w, rxj_shape(c, RXJ_EXPRS(name.value)), rxj_type_of(c, NULL, pattern));
    }
    rxj_expr *storage = emit_storage(w, "dynamic_arena", dynamic_arena->bytes, "global");
    w->current = first;
    rxj_put(c, &p->storages, dynamic_arena, storage);
    return storage;
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    const placer *p = w->data;
    const rxj_planned *buffer = rxj_get(&p->buffers, binding->var);
    if (!buffer) {
        rxj_keep(w, binding);
        return;
    }
    rxj_expr *const *alloc = binding->value->args.at;
    rxj_expr *storage = buffer->dynamic_arena ? storage_of(w, buffer->dynamic_arena) : p->arena;
    rxj_expr *offset =
        buffer->dynamic_arena ? buffer->dynamic_offset : rxj_int(w->c, buffer->offset);
    rxj_rebind(w, binding,
               rxj_new_call(w->c, RXJ_OP_TENSOR,
                            RXJ_EXPRS(storage, offset, alloc[0], alloc[1], alloc[2]), NULL));
}

const rxj_program *rxj_place_in_arena(rxj_context *c, const rxj_program *program,
                                      const rxj_plan *plan) {
    return rxj_rewrite_program(c, program, (rxj_rewrite){begin, rewrite, NULL},
                               &(placer){.plan = plan});
}

const rxj_program *rxj_static_plan_block_memory(rxj_pass_context *p, const rxj_program *program) {
    const rxj_plan *plan = rxj_make_plan(p->c, program, &p->config);
    rxj_enforce_memory_limit(p->c, program, plan, p->config.memory_limit);
    const rxj_program *planned = rxj_place_in_arena(p->c, program, plan);
    if (p->config.verify)
        rxj_check_plan(p->c, program, planned, false);
    return planned;
}

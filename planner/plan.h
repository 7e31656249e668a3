/* The memory plan: where each tensor of each function lives. */
#pragma once

#include "ir/relax.h"
#include "planner/config.h"

typedef enum rxj_placement {
    RXJ_IN_ARENA,
    RXJ_SCRATCH_IN_ARENA,
    RXJ_DYNAMIC,
    RXJ_RESULT,
    RXJ_WEIGHT,
} rxj_placement;

typedef struct rxj_named_size {
    rxj_var *symbol;
    rxj_expr *value; /* may use the names before it */
} rxj_named_size;

/* One storage for tensors whose sizes have no bound, allocated just before the first of them. */
typedef struct rxj_dynamic_arena {
    size_t number; /* from 0 in each function */
    rxj_expr *bytes;
    rxj_loc loc;                   /* of the tensor that is largest at typical sizes */
    RXJ_VEC(rxj_named_size) names; /* for its size and the offsets in it */
} rxj_dynamic_arena;

typedef struct rxj_planned {
    rxj_var *var;
    rxj_placement placement;
    const char *why_dynamic;
    int64_t bytes;  /* at worst; -1 if there is no bound */
    int64_t offset; /* in the arena */
    size_t first, last;
    const char *kernel; /* the first that writes it, or NULL */
    rxj_vars overlays;  /* tensors that have its place when a branch takes the other arm */
    bool lacks_only_a_bound;
    const rxj_dynamic_arena *dynamic_arena;
    rxj_expr *dynamic_offset;
} rxj_planned;

typedef struct rxj_func_plan {
    rxj_func *func;
    RXJ_VEC(rxj_planned) buffers; /* by their first step */
} rxj_func_plan;

typedef struct rxj_live_buffer {
    rxj_func *func;
    const rxj_planned *buffer;
} rxj_live_buffer;

typedef RXJ_VEC(rxj_live_buffer) rxj_live_buffers;

typedef struct rxj_plan {
    int64_t arena_bytes, lower_bound_bytes;
    RXJ_VEC(rxj_func_plan) funcs; /* all but the bind steps */
    rxj_planner planner;
    int64_t weight_bytes;              /* of all functions, as they are once bound */
    int64_t tvm_bytes, no_reuse_bytes; /* for comparison: only a report fills them in */
    rxj_func *peak_func;               /* NULL if nothing is in the arena */
    size_t peak_step;
    rxj_live_buffers peak; /* what is alive in the arena then, its callers' too; largest first */
} rxj_plan;

static inline bool rxj_is_in_arena(const rxj_planned *buffer) {
    return buffer->placement == RXJ_IN_ARENA || buffer->placement == RXJ_SCRATCH_IN_ARENA;
}

/* Whether `e` is an R.builtin.alloc_tensor in the memory that the arena is in. */
bool rxj_is_plain_alloc(rxj_expr *e);

/* The module as StaticPlanBlockMemory leaves it, by a plan of it that is not for tokens. */
const rxj_program *rxj_place_in_arena(rxj_context *c, const rxj_program *program,
                                      const rxj_plan *plan);

/* The size of the arena that a planned module refers to. */
int64_t rxj_arena_bytes(rxj_context *c, const rxj_program *program);

/* Refuses a function that needs more than any storage can have. */
void rxj_require_size(rxj_context *c, rxj_func *func, int64_t bytes);

void rxj_sort_by_size(rxj_live_buffers residents);

rxj_string rxj_plan_text(rxj_context *c, const rxj_plan *plan);
rxj_string rxj_plan_json(rxj_context *c, const rxj_plan *plan);

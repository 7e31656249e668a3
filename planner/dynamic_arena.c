/* Tensors whose sizes have no bound share one storage, the dynamic arena, at offsets that follow
 * from the shapes.
 *
 * They are packed at a typical size, which decides only which lies above which. Each then starts
 * where the highest of its lower neighbours ends, and that is right at any size. Sizes are counted
 * in lines of RXJ_ALIGNMENT bytes, so every offset is aligned. */
#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/script/script.h"
#include "ir/walk.h"
#include "planner/frame.h"

#include <stdlib.h>

enum { TYPICAL_SYMBOL = 512, MAX_UNNAMED_NODES = 24 };

/* Far more than is typical, and little enough that no sum overflows. */
#define MAX_TYPICAL_LINES ((int64_t)1 << 30)

typedef struct member {
    rxj_planned *buffer;
    rxj_loc loc;
    rxj_expr *lines, *end;
    int64_t height; /* its offset at the typical size */
    RXJ_VEC(struct member *) below;
} member;

typedef RXJ_VEC(member *) members;

typedef struct gatherer {
    rxj_context *c;
    rxj_func *func;
    rxj_map buffers;   /* by variable */
    rxj_var_set known; /* symbols that have a value where the open dynamic arena is allocated */
    rxj_map typical;   /* by symbol */
    size_t dynamic_arena_count;
    rxj_dynamic_arena *dynamic_arena; /* the one that is being laid out */
    uint32_t first_name;              /* the id from which variables are its names */
    rxj_table outcomes;               /* by their text, what its expressions were reduced to */
} gatherer;

/* ---- Offsets ---- */

static const char *key_of(rxj_context *c, rxj_expr *e) {
    rxj_var_set symbols = {.c = c};
    rxj_string key = {0};
    rxj_walk(e, rxj_collect_var, &symbols);
    rxj_append(c, &key, rxj_expr_text(c, e));
    RXJ_EACH (symbol, symbols.vars) /* two may have one name */
        rxj_appendf(c, &key, " %u", symbol->id);
    return key.at;
}

static rxj_expr *name_if_long(gatherer *g, rxj_expr *e) {
    if (rxj_node_count(e) <= MAX_UNNAMED_NODES)
        return e;
    struct rxj_var *symbol =
        rxj_new_var(g->c, rxj_format(g->c, "lines_%u", g->c->var_count), RXJ_INT64);
    symbol->is_size = true;
    RXJ_PUSH(g->c, g->dynamic_arena->names, {symbol, e});
    return rxj_use(g->c, symbol);
}

static bool uses_a_name(const gatherer *g, rxj_expr *e) {
    RXJ_EACH (arg, e->args)
        if (uses_a_name(g, arg))
            return true;
    return e->kind == RXJ_VAR && e->var->id >= g->first_name;
}

/* A short form of `e`, and the very same node for equal ones, so that layers that repeat add no
 * arithmetic. Nothing is known of a name, so simplifying around one would be wasted. */
static rxj_expr *reduce(gatherer *g, rxj_expr *e) {
    const char *key = key_of(g->c, e);
    rxj_expr *outcome = rxj_find(&g->outcomes, key);
    if (outcome)
        return outcome;
    rxj_expr *simpler = uses_a_name(g, e) ? e : rxj_simplify_index(g->c, e);
    const char *simple_key = simpler == e ? key : key_of(g->c, simpler);
    outcome = rxj_find(&g->outcomes, simple_key);
    if (!outcome) {
        outcome = name_if_long(g, simpler);
        rxj_enter(g->c, &g->outcomes, simple_key, outcome);
    }
    rxj_enter(g->c, &g->outcomes, key, outcome);
    return outcome;
}

static rxj_expr *highest_end(gatherer *g, member *const *some, size_t count) {
    rxj_expr *highest = rxj_int(g->c, 0);
    rxj_map seen = {0};
    for (size_t i = 0; i < count; i++) {
        rxj_expr *end = some[i]->end;
        if (!rxj_get(&seen, end))
            highest = i ? reduce(g, rxj_binary(g->c, RXJ_MAX, highest, end)) : end;
        rxj_put(g->c, &seen, end, end);
    }
    return highest;
}

static rxj_expr *in_bytes(const gatherer *g, rxj_expr *lines) {
    rxj_expr *bytes = rxj_mul(g->c, lines, rxj_int(g->c, RXJ_ALIGNMENT));
    return uses_a_name(g, bytes) ? bytes : rxj_simplify_index(g->c, bytes);
}

static void pack_typical(gatherer *g, members all) {
    rxj_slab *slabs = rxj_alloc(g->c, all.count, sizeof *slabs);
    int64_t most = 0;
    for (size_t i = 0; i < all.count; i++) {
        const member *m = all.at[i];
        int64_t lines = rxj_bounds(m->lines, &g->typical).high;
        if (lines > most)
            g->dynamic_arena->loc = m->loc;
        most = rxj_max(most, lines);
        slabs[i] = (rxj_slab){rxj_max(rxj_min(lines, MAX_TYPICAL_LINES), 1) * RXJ_ALIGNMENT,
                              m->buffer->first, m->buffer->last};
    }
    rxj_pack(g->c, slabs, all.count, RXJ_PACK_GREEDY);
    for (size_t i = 0; i < all.count; i++)
        all.at[i]->height = slabs[i].offset;
}

/* Links each member, as it is born, to the living ones next below and next above it. Of any two
 * that are alive together, the higher then leads down to the lower. */
static void link_neighbours(rxj_context *c, members all) {
    members column = {0}; /* by height; the dead leave it when they are in the way */
    RXJ_EACH (m, all) {
        size_t low = 0, high = column.count, now = m->buffer->first;
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            if (column.at[middle]->height < m->height)
                low = middle + 1;
            else
                high = middle;
        }
        while (low > 0 && column.at[low - 1]->buffer->last < now)
            low--;
        while (high < column.count && column.at[high]->buffer->last < now)
            high++;
        if (low > 0)
            RXJ_PUSH(c, m->below, column.at[low - 1]);
        size_t above = column.count - high;
        if (above)
            RXJ_PUSH(c, column.at[high]->below, m);
        RXJ_PUSH(c, column, m);
        memmove((void *)(column.at + low + 1), (void *)(column.at + high), above * sizeof m);
        column.at[low] = m;
        column.count = low + 1 + above;
    }
}

static int lowest_first(const void *left, const void *right) {
    const member *a = *(member *const *)left, *b = *(member *const *)right;
    if (a->height != b->height)
        return a->height < b->height ? -1 : 1;
    return (a->buffer > b->buffer) - (a->buffer < b->buffer);
}

/* A tensor that is alone gains nothing from a dynamic arena. */
static void lay_out(gatherer *g, members all) {
    rxj_context *c = g->c;
    if (all.count < 2)
        return;
    g->dynamic_arena = RXJ_NEW(c, rxj_dynamic_arena, g->dynamic_arena_count++);
    g->outcomes = (rxj_table){0};
    g->first_name = c->var_count;
    pack_typical(g, all);
    link_neighbours(c, all);
    qsort((void *)all.at, all.count, sizeof *all.at, lowest_first);
    RXJ_EACH (m, all) {
        rxj_expr *start = highest_end(g, m->below.at, m->below.count);
        m->end = reduce(g, rxj_add(c, start, reduce(g, m->lines)));
        m->buffer->dynamic_arena = g->dynamic_arena;
        m->buffer->dynamic_offset = in_bytes(g, start);
    }
    g->dynamic_arena->bytes = in_bytes(g, highest_end(g, all.at, all.count));
}

/* ---- Which tensors go together ---- */

/* Returns whether any symbol of `type` was new. */
static bool learn_symbols(gatherer *g, rxj_type *type) {
    size_t before = g->known.vars.count;
    rxj_walk_type(type, rxj_collect_var, &g->known);
    for (size_t i = before; i < g->known.vars.count; i++) {
        int64_t bound = rxj_upper_bound(g->func, g->known.vars.at[i]);
        rxj_put(g->c, &g->typical, g->known.vars.at[i],
                rxj_int(g->c, bound < 0 ? TYPICAL_SYMBOL : bound));
    }
    return g->known.vars.count > before;
}

/* A negative dim is refused when its tensor is made. Until then it takes no room. */
static rxj_expr *lines_of(rxj_context *c, rxj_type *type) {
    rxj_expr *bytes = rxj_binary(c, RXJ_MAX, rxj_type_bytes(c, type), rxj_int(c, 0));
    return rxj_ceil_div(c, bytes, rxj_int(c, RXJ_ALIGNMENT));
}

/* A symbol that gets its value on the way opens another dynamic arena. So does each arm, since the
 * sizes in the arm that is not taken may be huge, or make no sense. */
static void gather(gatherer *g, rxj_bindings bindings) {
    size_t known_outside = g->known.vars.count;
    members open = {0};
    RXJ_EACH (binding, bindings) {
        gather(g, binding->arms[0].bindings);
        gather(g, binding->arms[1].bindings);
        rxj_planned *buffer = rxj_get(&g->buffers, binding->var);
        if (!buffer)
            continue;
        rxj_type *type = rxj_type_of(g->c, NULL, binding->value);
        if (learn_symbols(g, type)) {
            lay_out(g, open);
            open = (members){0};
        }
        RXJ_PUSH(g->c, open, RXJ_NEW(g->c, member, buffer, binding->loc, lines_of(g->c, type)));
    }
    lay_out(g, open);
    while (g->known.vars.count > known_outside)
        rxj_put(g->c, &g->known.members, g->known.vars.at[--g->known.vars.count], NULL);
}

void rxj_plan_dynamic_arenas(rxj_context *c, rxj_func_plan *plan) {
    gatherer g = {c, plan->func, .known.c = c};
    for (size_t i = 0; i < plan->buffers.count; i++)
        if (plan->buffers.at[i].lacks_only_a_bound)
            rxj_put(c, &g.buffers, plan->buffers.at[i].var, &plan->buffers.at[i]);
    RXJ_EACH (param, plan->func->params) {
        if (param->type->kind == RXJ_SCALAR_TYPE && rxj_is_integer(param->dtype))
            learn_symbols(&g, rxj_type_of(c, NULL, rxj_use(c, param)));
        learn_symbols(&g, param->type);
    }
    gather(&g, plan->func->body.bindings);
}

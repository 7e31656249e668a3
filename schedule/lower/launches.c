/* Divides a kernel between the host and its launches.
 *
 * Each outermost thread loop is a launch, together with any statements that share a `local` or a
 * `shared` buffer with it. The host runs the loops, branches, lets and assertions around them that
 * read no memory. It never waits for the device, so what does read memory is repeated at the start
 * of each launch that it applies to. */
#include "ir/nest.h"
#include "schedule/bounds/checks.h"
#include "schedule/lower/loops.h"
#include "schedule/lower/lowering.h"
#include "schedule/lower/written.h"

typedef struct divider {
    rxj_context *c;
    const rxj_gpu_kernel *k;
    rxj_map written;
    rxj_stmts scratch;
} divider;

/* What the launches in one scope inherit. */
typedef struct scope {
    rxj_stmts lets;      /* that only the device can evaluate */
    rxj_stmts privates;  /* declarations of local and shared buffers */
    rxj_expr *condition; /* under which they do anything */
    rxj_map on_device;   /* the variables of `lets` */
} scope;

bool rxj_needs_threads(rxj_stmts stmts) {
    return rxj_any_stmt(stmts, rxj_is_thread_loop) || rxj_any_calls_with(stmts, RXJ_COLLECTIVE);
}

static bool is_block_loop(rxj_stmt *stmt) {
    return rxj_launch_dim(stmt) < RXJ_GRID_DIMS;
}

static bool is_private(rxj_stmt *declaration, const scope *s) {
    RXJ_EACH (known, s->privates)
        if (known->buffer->data == declaration->buffer->data)
            return true;
    return declaration->flavor == RXJ_ALLOC && !rxj_is(declaration->buffer->scope, "global");
}

static bool note_data(rxj_expr *e, void *set) {
    if (e->kind == RXJ_LOAD)
        rxj_include(set, e->buffer->data);
    return true;
}

static bool touches(rxj_context *c, rxj_stmts stmts, rxj_stmt *declaration) {
    rxj_var_set used = {.c = c};
    rxj_walk_all(stmts, note_data, &used);
    return rxj_get(&used.members, declaration->buffer->data);
}

static bool needs_device(const scope *s, rxj_expr *e) {
    return e && ((rxj_contains(e, RXJ_LOAD) && !rxj_is_intrinsic(e, RXJ_LIBRARY_MATMUL)) ||
                 rxj_varies(&s->on_device, e));
}

/* Those of the scope's private buffers that `stmts` use. */
static rxj_stmts privates_of(rxj_context *c, const scope *s, rxj_stmts stmts) {
    rxj_stmts used = {0};
    RXJ_EACH (declaration, s->privates)
        if (touches(c, stmts, declaration))
            RXJ_PUSH(c, used, declaration);
    return used;
}

rxj_stmts rxj_bind_parallel_loops(rxj_context *c, rxj_stmts body, bool is_disjoint) {
    if (rxj_only_checks(body))
        return body;
    rxj_vars axes = is_disjoint ? rxj_peel_parallel_loops(c, &body) : (rxj_vars){0};
    return rxj_thread_nest(c, axes, rxj_block_threads_for(rxj_count_of(c, axes)),
                           rxj_hoist_inits(c, body));
}

static rxj_stmts launch(const divider *d, const scope *s, rxj_stmts stmts) {
    rxj_context *c = d->c;
    rxj_stmts body = privates_of(c, s, stmts);
    bool is_plain = !body.count && !rxj_needs_threads(s->lets) && !rxj_needs_threads(stmts) &&
                    !rxj_allocations_in(c, stmts).count && !rxj_any_stmt(stmts, rxj_is_allreduce);
    rxj_push_all(c, &body, s->lets);
    rxj_push_all(c, &body, rxj_when(c, s->condition, stmts));
    if (!is_plain)
        return rxj_lower_launch(d->k, body);
    body = rxj_unroll_loops(&(rxj_lowering){c, d->k}, body);
    return rxj_bind_parallel_loops(c, body, d->k->kernel->is_disjoint);
}

/* Gives `var` its value in each later launch. A value that could change is saved by a launch. */
static void bind_on_device(divider *d, scope *s, rxj_var *var, rxj_expr *value, rxj_stmts *out) {
    rxj_context *c = d->c;
    rxj_exprs loads = rxj_loads_in(c, value);
    bool may_change = !d->k->kernel->is_disjoint;
    RXJ_EACH (load, loads)
        may_change |= rxj_get(&d->written, load->buffer->data) != NULL;
    if (may_change && loads.count) {
        rxj_buffer *saved = rxj_new_buffer(c, var->name, var->dtype, RXJ_NO_EXPRS);
        rxj_stmt *save = rxj_store(c, rxj_load(c, saved, RXJ_NO_EXPRS), value);
        RXJ_PUSH(c, d->scratch, rxj_declare(c, RXJ_ALLOC, saved));
        rxj_push_all(c, out, launch(d, s, rxj_one_stmt(c, save)));
        value = save->target;
    }
    value = rxj_choose(c, RXJ_IF_THEN_ELSE, s->condition, value, rxj_number(c, var->dtype, 0));
    RXJ_PUSH(c, s->lets, rxj_let(c, var, value));
    rxj_put(c, &s->on_device, var, var);
}

static rxj_expr *decide_on_device(divider *d, scope *s, rxj_expr *condition, rxj_stmts *out) {
    rxj_var *holds = rxj_new_var(d->c, "holds", RXJ_BOOL);
    bind_on_device(d, s, holds, condition, out);
    return rxj_use(d->c, holds);
}

static rxj_stmts divide(divider *d, scope s, rxj_stmts stmts);

static void divide_branch(divider *d, scope s, rxj_stmt *branch, rxj_stmts *out) {
    rxj_context *c = d->c;
    rxj_expr *outer = s.condition;
    s.lets.capacity = 0;
    s.on_device = rxj_copy_map(c, &s.on_device);
    s.condition = decide_on_device(d, &s, branch->value, out);
    rxj_push_all(c, out, divide(d, s, branch->body));
    s.condition = rxj_binary(c, RXJ_AND, outer, rxj_not(c, s.condition));
    rxj_push_all(c, out, divide(d, s, branch->other));
}

static void divide_control(divider *d, const scope *s, rxj_stmt *stmt, rxj_stmts *out) {
    if (stmt->kind == RXJ_IF && needs_device(s, stmt->value)) {
        divide_branch(d, *s, stmt, out);
        return;
    }
    if (stmt->kind == RXJ_WHILE || needs_device(s, stmt->extent))
        rxj_refuse_schedule(d->k, stmt->loc, "the number of its launches depends on data");
    struct rxj_stmt *on_host = rxj_copy(d->c, stmt, sizeof *stmt);
    on_host->flavor = RXJ_SERIAL;
    on_host->attrs = NULL;
    on_host->body = divide(d, *s, stmt->body);
    on_host->other = divide(d, *s, stmt->other);
    RXJ_PUSH(d->c, *out, on_host);
}

/* Global scratch is planned once for the whole kernel. */
static void declare(divider *d, scope *s, rxj_stmt *stmt, rxj_stmts *out) {
    rxj_stmts *list = is_private(stmt, s)         ? &s->privates
                      : stmt->flavor == RXJ_ALLOC ? &d->scratch
                                                  : out;
    RXJ_PUSH(d->c, *list, stmt);
}

static void divide_one(divider *d, scope *s, rxj_stmt *stmt, rxj_stmts *out) {
    rxj_context *c = d->c;
    rxj_stmts alone = rxj_one_stmt(c, stmt);
    bool is_control = stmt->kind == RXJ_IF || stmt->kind == RXJ_WHILE ||
                      (stmt->kind == RXJ_FOR && !rxj_is_thread_loop(stmt));
    bool is_binding = stmt->kind == RXJ_LET || stmt->kind == RXJ_ASSERT;
    if (stmt->kind == RXJ_DECLARE) {
        declare(d, s, stmt, out);
    } else if (is_binding && !needs_device(s, stmt->value) && rxj_is_int(s->condition, 1)) {
        RXJ_PUSH(c, *out, stmt);
    } else if (stmt->kind == RXJ_LET) {
        bind_on_device(d, s, stmt->var, stmt->value, out);
    } else if (stmt->kind == RXJ_ASSERT) {
        rxj_push_all(c, out, launch(d, s, alone));
        s->condition = decide_on_device(d, s, stmt->value, out);
    } else if (is_control && rxj_any_stmt(alone, is_block_loop)) {
        divide_control(d, s, stmt, out);
    } else if (!rxj_is_barrier(stmt)) { /* a launch waits for the one before it anyway */
        rxj_push_all(c, out, launch(d, s, alone));
    }
}

/* How many of `stmts`, from the first, must be one launch since they share private buffers. */
static size_t count_tied(rxj_context *c, const scope *s, rxj_stmts stmts) {
    size_t count = 1;
    for (size_t next = 1; next < stmts.count; next++) {
        rxj_stmts used = privates_of(c, s, (rxj_stmts){stmts.at, count, 0});
        RXJ_EACH (declaration, used)
            if (touches(c, (rxj_stmts){stmts.at + next, 1, 0}, declaration)) {
                count = next + 1;
            }
    }
    for (size_t i = 0; count > 1 && i < count; i++)
        if (stmts.at[i]->kind == RXJ_LET || stmts.at[i]->kind == RXJ_DECLARE)
            return stmts.count; /* the name lasts to the end of the list */
    return count;
}

static rxj_stmts divide(divider *d, scope s, rxj_stmts stmts) {
    rxj_stmts out = {0};
    s.lets.capacity = s.privates.capacity = 0; /* so that pushing copies them */
    s.on_device = rxj_copy_map(d->c, &s.on_device);
    for (size_t i = 0, count = 0; i < stmts.count; i += count) {
        count = count_tied(d->c, &s, (rxj_stmts){stmts.at + i, stmts.count - i, 0});
        if (count == 1)
            divide_one(d, &s, stmts.at[i], &out);
        else
            rxj_push_all(d->c, &out, launch(d, &s, (rxj_stmts){stmts.at + i, count, 0}));
    }
    return out;
}

rxj_stmts rxj_lower_for_gpu(const rxj_gpu_kernel *k, rxj_stmts body) {
    divider d = {k->c, k, rxj_written_data(k->c, body)};
    body = divide(&d, (scope){.condition = rxj_number(k->c, RXJ_BOOL, 1)}, body);
    rxj_push_all(k->c, &d.scratch, body);
    return d.scratch;
}

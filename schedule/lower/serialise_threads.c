/* Kernels that arrive bound to a GPU's threads.
 *
 * On a CPU each thread loop runs to its end before the next statement starts, which is as if a
 * barrier followed it. That is right unless a thread needs another's work from inside the same
 * loop. A `local` buffer that a thread carries from one loop to the next gets a copy for each
 * thread. */
#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/lower/written.h"

enum { AXES = 3 }; /* threadIdx.x, y and z */

/* Where a statement stands. */
typedef struct place {
    rxj_stmt *outermost[AXES], *innermost[AXES];
    bool reduces[AXES];     /* across that axis */
    bool is_repeated[AXES]; /* an ordinary loop runs the thread loop again */
    bool in_plain_loop;
    rxj_expr *condition; /* under which it runs */
} place;

typedef struct use {
    rxj_expr *element;
    rxj_stmt *store; /* NULL for a load */
    place at;
} use;

typedef RXJ_VEC(use) uses;

typedef struct serialiser {
    rxj_context *c;
    rxj_kernel *kernel;
    place at;
    rxj_buffers buffers; /* one for each distinct data */
    rxj_map uses;        /* by data */
    rxj_map declared_in; /* data to the place of its allocation */
    rxj_map copies;      /* buffer to its per_thread */
} serialiser;

typedef struct per_thread {
    rxj_buffer *buffer;
    int64_t extents[AXES]; /* 1 along the axes that need no copies */
} per_thread;

/* AXES for any other loop. */
static size_t thread_axis(rxj_stmt *stmt) {
    size_t dim = rxj_launch_dim(stmt);
    return dim < RXJ_GRID_DIMS ? AXES : dim - RXJ_GRID_DIMS;
}

static _Noreturn void refuse(const serialiser *s, rxj_loc loc, const char *why) {
    rxj_fail(s->c, loc ? loc : s->kernel->loc,
             "%s needs its threads to run together, which they cannot on a CPU: %s\n"
             "note: compile the module as it was before it was scheduled for a GPU",
             s->kernel->name, why);
}

static place enter(rxj_context *c, place at, rxj_stmt *stmt) {
    size_t axis = thread_axis(stmt);
    if (axis < AXES) {
        at.outermost[axis] = at.outermost[axis] ? at.outermost[axis] : stmt;
        at.innermost[axis] = stmt;
        at.is_repeated[axis] = at.in_plain_loop;
    }
    at.in_plain_loop |= stmt->kind == RXJ_WHILE ||
                        (stmt->kind == RXJ_FOR && !stmt->name && !rxj_is_int(stmt->extent, 1));
    for (size_t t = 0; stmt->kind == RXJ_BLOCK && t < AXES; t++)
        at.reduces[t] |= at.innermost[t] && rxj_mentions(stmt->value, at.innermost[t]->var);
    if (stmt->kind == RXJ_IF || stmt->kind == RXJ_WHILE)
        at.condition = rxj_binary(c, RXJ_AND, at.condition, stmt->value);
    return at;
}

static void note_use(serialiser *s, rxj_expr *element, rxj_stmt *store) {
    uses *all = rxj_get(&s->uses, element->buffer->data);
    if (!all) {
        all = rxj_alloc(s->c, 1, sizeof *all);
        rxj_put(s->c, &s->uses, element->buffer->data, all);
        RXJ_PUSH(s->c, s->buffers, element->buffer);
    }
    RXJ_PUSH(s->c, *all, {element, store, s->at});
}

static bool is_barrier(rxj_expr *e) {
    return e && e->kind == RXJ_INTRINSIC &&
           rxj_is_one_of(e->intrinsic->name, "T.tvm_storage_sync T.cuda.cta_sync");
}

static bool note_load(rxj_expr *e, void *data) {
    serialiser *s = data;
    bool in_threads = s->at.innermost[0] || s->at.innermost[1] || s->at.innermost[2];
    if (e->kind == RXJ_INTRINSIC &&
        ((is_barrier(e) && in_threads) || strstr(e->intrinsic->name, "warp_") ||
         strstr(e->intrinsic->name, "allreduce")))
        refuse(s, e->loc, rxj_format(s->c, "it calls %s", e->intrinsic->name));
    if (e->kind == RXJ_LOAD)
        note_use(s, e, NULL);
    return true;
}

static void survey(serialiser *s, rxj_stmts stmts) {
    RXJ_EACH (stmt, stmts) {
        place outer = s->at;
        if (stmt->kind == RXJ_DECLARE && stmt->flavor == RXJ_ALLOC)
            rxj_put(s->c, &s->declared_in, stmt->buffer->data,
                    rxj_copy(s->c, &outer, sizeof outer));
        rxj_walk(stmt->value, note_load, s);
        if (stmt->kind == RXJ_STORE) {
            rxj_walk(rxj_tuple(s->c, stmt->target->args), note_load, s);
            note_use(s, stmt->target, stmt);
        }
        s->at = enter(s->c, outer, stmt);
        survey(s, stmt->body);
        if (stmt->kind == RXJ_IF)
            s->at.condition =
                rxj_binary(s->c, RXJ_AND, outer.condition, rxj_not(s->c, stmt->value));
        survey(s, stmt->other);
        s->at = outer;
    }
}

static bool is_owned(rxj_context *c, uses some, size_t t) {
    rxj_accesses accesses = {0};
    RXJ_EACH (u, some)
        RXJ_PUSH(c, accesses, {u.element, u.at.innermost[t] ? u.at.innermost[t]->var : NULL});
    return rxj_is_owned(c, accesses);
}

/* Whether every thread of `loop` would make this store in the same way. */
static bool is_common(rxj_context *c, use u, rxj_stmt *loop, size_t t) {
    rxj_expr *all = rxj_tuple(c, RXJ_EXPRS(u.element, u.store->value, u.at.condition));
    rxj_exprs loads = rxj_loads_in(c, all);
    rxj_var_set used = {.c = c};
    rxj_walk(all, rxj_collect_var, &used);
    bool varies = false;
    RXJ_EACH (var, used.vars) /* what a let holds is not followed */
        varies |= var == loop->var || (!var->extent && var->id > loop->var->id);
    RXJ_EACH (load, loads)
        varies |= rxj_is_local(load->buffer) && u.at.innermost[t] == loop;
    return !varies;
}

/* Whether only the first thread of `loop` gets to any of these. */
static bool are_one_threads(rxj_context *c, uses some, rxj_stmt *loop) {
    rxj_expr *later = rxj_add(c, rxj_use(c, rxj_new_axis(c, "later", loop->extent)), rxj_int(c, 1));
    RXJ_EACH (u, some)
        if (!rxj_is_int(rxj_simplify(c, rxj_replace(c, u.at.condition, loop->var, later)), 0))
            return false;
    return true;
}

static void check_sharing(const serialiser *s, uses all, rxj_stmt *loop, size_t t) {
    uses inside = {0};
    bool is_read = false, is_written = false, all_reduce = true, all_common = true,
         all_alike = true, is_nested = false;
    RXJ_EACH (u, all) {
        if (u.at.outermost[t] != loop && u.at.innermost[t] != loop)
            continue;
        RXJ_PUSH(s->c, inside, u);
        is_read |= !u.store;
        is_written |= u.store != NULL;
        is_nested |= u.at.innermost[t] != loop;
        all_reduce &= u.at.reduces[t] && u.at.innermost[t] == loop;
        all_common &= !u.store || is_common(s->c, u, loop, t);
        all_alike &=
            rxj_compare(u.element, inside.at[0].element) == 0 && rxj_mentions(u.element, loop->var);
    }
    if (!is_read || !is_written || rxj_is_int(loop->extent, 1) || all_reduce || all_alike ||
        (all_common && inside.at[0].store) ||
        (!is_nested && (is_owned(s->c, inside, t) || are_one_threads(s->c, inside, loop))))
        return;
    refuse(s, inside.at[0].element->loc,
           rxj_format(s->c, "within one loop, they read what others write to %s",
                      inside.at[0].element->buffer->name));
}

/* 1 if one copy serves all threads along axis `t`. */
static int64_t copies_needed(const serialiser *s, rxj_buffer *buffer, uses all, size_t t) {
    const place *declared = rxj_get(&s->declared_in, buffer->data), *first = &all.at[0].at;
    bool in_one_loop = !first->is_repeated[t], is_reduced = false, is_nested = false;
    int64_t extent = 1;
    RXJ_EACH (u, all) {
        in_one_loop &= u.at.innermost[t] == first->innermost[t];
        is_reduced |= u.store && u.at.reduces[t];
        is_nested |= u.at.innermost[t] != u.at.outermost[t];
        if (u.at.innermost[t])
            extent = rxj_max(extent, rxj_bounds(u.at.innermost[t]->extent, NULL).high);
    }
    if (is_nested && !in_one_loop && extent > 1)
        refuse(s, buffer->loc,
               rxj_format(s->c, "a thread loop inside another one uses %s", buffer->name));
    if (is_reduced)
        RXJ_EACH (u, all)
            if (u.at.innermost[t])
                check_sharing(s, all, u.at.innermost[t], t);
    if (in_one_loop || is_reduced || (declared && declared->innermost[t]) || is_owned(s->c, all, t))
        return 1;
    if (extent > 1024 || !declared || all.at[0].element->buffer != buffer)
        refuse(s, buffer->loc, rxj_format(s->c, "each would need a copy of %s", buffer->name));
    return extent;
}

static void plan_buffer(serialiser *s, rxj_buffer *buffer) {
    uses all = *(uses *)rxj_get(&s->uses, buffer->data);
    per_thread copies = {0};
    rxj_exprs shape = {0};
    for (size_t t = 0; t < AXES; t++) {
        rxj_map checked = {0};
        RXJ_EACH (u, all) {
            rxj_stmt *loops[] = {u.at.outermost[t], u.at.innermost[t]};
            for (size_t i = 0; !rxj_is_local(buffer) && i < 2 && loops[i]; i++) {
                const place *declared = rxj_get(&s->declared_in, buffer->data);
                bool is_private =
                    declared && declared->innermost[t] && rxj_is(buffer->scope, "global");
                if (!rxj_get(&checked, loops[i]) && !is_private)
                    check_sharing(s, all, loops[i], t);
                rxj_put(s->c, &checked, loops[i], loops[i]);
            }
        }
        copies.extents[t] = rxj_is_local(buffer) ? copies_needed(s, buffer, all, t) : 1;
        if (copies.extents[t] > 1)
            RXJ_PUSH(s->c, shape, rxj_int(s->c, copies.extents[t]));
    }
    if (!shape.count)
        return;
    RXJ_EACH (u, all)
        if (u.element->buffer != buffer)
            refuse(s, buffer->loc, rxj_format(s->c, "each would need a copy of %s", buffer->name));
    RXJ_EACH (dim, buffer->shape)
        RXJ_PUSH(s->c, shape, dim);
    copies.buffer = rxj_new_buffer(s->c, buffer->name, buffer->dtype, shape);
    rxj_put(s->c, &s->copies, buffer, rxj_copy(s->c, &copies, sizeof copies));
}

/* Outside a thread loop, every thread has the same values, so any one's copy can be read. */
static rxj_expr *use_own_copy(rxj_context *c, rxj_expr *e, void *data) {
    const serialiser *s = data;
    e = rxj_rewrite_args(c, e, use_own_copy, data);
    const per_thread *copies = e->kind == RXJ_LOAD ? rxj_get(&s->copies, e->buffer) : NULL;
    if (!copies)
        return e;
    rxj_exprs indices = {0};
    for (size_t t = 0; t < AXES; t++)
        if (copies->extents[t] > 1)
            RXJ_PUSH(c, indices,
                     s->at.innermost[t] ? rxj_use(c, s->at.innermost[t]->var) : rxj_int(c, 0));
    RXJ_EACH (index, e->args)
        RXJ_PUSH(c, indices, index);
    return rxj_load(c, copies->buffer, indices);
}

/* A store outside a thread loop is made by every thread, each to its own copy. */
static rxj_stmt *for_every_thread(rxj_context *c, const serialiser *s, rxj_stmt *stmt) {
    const per_thread *copies =
        stmt->kind == RXJ_STORE ? rxj_get(&s->copies, stmt->target->buffer) : NULL;
    for (size_t t = 0; copies && t < AXES; t++) {
        if (copies->extents[t] == 1 || s->at.innermost[t])
            continue;
        rxj_var *thread = rxj_new_axis(c, "thread", rxj_int(c, copies->extents[t]));
        return rxj_thread_loop(c, RXJ_GRID_DIMS + t, thread, rxj_one_stmt(c, stmt)).at[0];
    }
    return stmt;
}

static void serialise(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    serialiser *s = data;
    if (is_barrier(stmt->value) || (stmt->kind == RXJ_DECLARE && rxj_get(&s->copies, stmt->buffer)))
        return;
    stmt = for_every_thread(c, s, stmt);
    place outer = s->at;
    rxj_stmt *own = rxj_rewrite_operands(c, stmt, use_own_copy, s);
    s->at = enter(c, outer, stmt);
    struct rxj_stmt *plain = rxj_rewrite_bodies(c, own, serialise, s);
    s->at = outer;
    if (plain->kind == RXJ_FOR) {
        plain->flavor = RXJ_SERIAL;
        plain->name = NULL;
    }
    rxj_push_all(c, out, plain->kind == RXJ_BLOCK ? plain->body : rxj_one_stmt(c, plain));
}

rxj_stmts rxj_serialise_threads(rxj_context *c, rxj_kernel *kernel, rxj_stmts body) {
    serialiser s = {c, kernel, .at.condition = rxj_number(c, RXJ_BOOL, 1)};
    rxj_stmts out = {0};
    survey(&s, body);
    RXJ_EACH (buffer, s.buffers) {
        plan_buffer(&s, buffer);
        const per_thread *copies = rxj_get(&s.copies, buffer);
        if (copies)
            RXJ_PUSH(c, out, rxj_declare(c, RXJ_ALLOC, copies->buffer));
    }
    rxj_push_all(c, &out, rxj_rewrite_stmts(c, body, serialise, &s));
    return out;
}

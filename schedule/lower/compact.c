/* Shrinks each local and shared buffer to the window that one thread or one block uses at a time.
 *
 *   tile = T.alloc_shared((n, 4096))     tile[block * 32 + i, k * 16 + j]
 * becomes
 *   tile = T.alloc_shared((32, 16))      tile[i, j]
 *
 * The window moves with the block, for a local buffer with the thread, and with each loop around
 * all uses that carries nothing in the buffer from one iteration to the next. */
#include "schedule/lower/lowering.h"

typedef struct window {
    const rxj_lowering *l;
    rxj_buffer *buffer;
    rxj_touches touches;
    const rxj_map *inner; /* the variables that the launch binds */
    rxj_map moves_with;   /* those among them that its origin may mention */
    size_t dims;          /* it moves along the launch's dimensions before this one */
    rxj_exprs origin;     /* over the launch's own indices */
} window;

/* Puts the axes of the loops around `place` for the launch's indices, or the reverse. */
static rxj_expr *rename_indices(const window *w, rxj_expr *e, rxj_place *place, bool to_axes) {
    rxj_context *c = w->l->c;
    for (size_t dim = 0; dim < w->dims; dim++) {
        for (rxj_place *at = rxj_loop_around(place, dim); at;
             at = rxj_loop_around(at->outer, dim)) {
            rxj_var *axis = at->stmt->var, *index = w->l->indices[dim];
            e = rxj_replace(c, e, to_axes ? index : axis, rxj_use(c, to_axes ? axis : index));
        }
    }
    return e;
}

static bool is_steady(const window *w, rxj_expr *e) {
    RXJ_EACH (arg, e->args)
        if (!is_steady(w, arg))
            return false;
    if (e->kind == RXJ_VAR)
        return !rxj_get(w->inner, e->var) || rxj_get(&w->moves_with, e->var);
    return e->kind != RXJ_LOAD && !rxj_varies(NULL, e);
}

/* The terms of a sum that are the same all over the window. */
static rxj_expr *steady_part(const window *w, rxj_expr *e) {
    if (e->kind == RXJ_ADD || e->kind == RXJ_SUB)
        return rxj_binary(w->l->c, e->kind, steady_part(w, e->args.at[0]),
                          steady_part(w, e->args.at[1]));
    return is_steady(w, e) ? e : rxj_int(w->l->c, 0);
}

static rxj_expr *relative_index(const window *w, rxj_expr *index, rxj_expr *origin,
                                rxj_place *place) {
    return rxj_simplify_index(w->l->c,
                              rxj_sub(w->l->c, index, rename_indices(w, origin, place, true)));
}

static rxj_expr *base_of(const window *w, size_t d) {
    rxj_touch first = w->touches.at[0];
    rxj_expr *element = first.corner ? first.corner : first.element;
    rxj_expr *index = rxj_simplify_index(w->l->c, element->args.at[d]);
    return steady_part(w, rename_indices(w, index, first.place, false));
}

/* How far from `base` the first `count` touches reach along dimension `d`. */
static rxj_interval reach_of(const window *w, size_t d, rxj_expr *base, size_t count) {
    rxj_interval all = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < count; i++) {
        rxj_touch touch = w->touches.at[i];
        rxj_interval one =
            rxj_bounds(relative_index(w, touch.element->args.at[d], base, touch.place), NULL);
        all = (rxj_interval){rxj_min(all.low, one.low), rxj_max(all.high, one.high)};
    }
    return all;
}

/* ---- The loops that carry nothing ---- */

/* Whether `test` can spare an element in one iteration of `axis`, but not in the next. One that
 * only keeps an index within fixed limits cannot. */
static bool may_spare(const window *w, rxj_expr *test, rxj_expr *element, rxj_var *axis) {
    rxj_context *c = w->l->c;
    rxj_var_set used = {.c = c};
    rxj_walk(test, rxj_collect_var, &used);
    RXJ_EACH (var, used.vars)
        if (rxj_get(w->inner, var) && !var->extent)
            return true;
    if (rxj_contains(test, RXJ_LOAD) || !rxj_mentions(test, axis))
        return rxj_contains(test, RXJ_LOAD);
    if (!rxj_kind_is(test->kind, RXJ_ORDERING))
        return true;
    rxj_expr *gap = rxj_sub(c, test->args.at[0], test->args.at[1]);
    RXJ_EACH (index, element->args)
        if (!rxj_mentions(rxj_simplify_index(c, rxj_add(c, gap, index)), axis) ||
            !rxj_mentions(rxj_simplify_index(c, rxj_sub(c, gap, index)), axis))
            return false;
    return true;
}

static bool always_writes(const window *w, rxj_touch touch, rxj_place *loop) {
    rxj_exprs tests = {0};
    for (rxj_place *at = touch.place; at != loop; at = at->outer)
        rxj_push_conjuncts(w->l->c, &tests, at->stmt->value ? at->stmt->value : at->stmt->extent);
    RXJ_EACH (test, tests)
        if (may_spare(w, test, touch.element, loop->stmt->var))
            return false;
    return touch.kind == RXJ_WRITES;
}

/* Whether each iteration of `loop` starts by writing all that it goes on to use. */
static bool starts_afresh(const window *w, rxj_place *loop) {
    size_t writes = 0;
    while (writes < w->touches.count && always_writes(w, w->touches.at[writes], loop))
        writes++;
    for (size_t d = 0; writes && d < w->buffer->shape.count; d++) {
        rxj_expr *base = base_of(w, d);
        rxj_interval written = reach_of(w, d, base, writes),
                     used = reach_of(w, d, base, w->touches.count);
        if (used.low < written.low || used.high > written.high)
            return false;
    }
    return writes > 0;
}

static bool is_within(rxj_place *place, rxj_place *outer) {
    while (place && place != outer)
        place = place->outer;
    return place == outer;
}

static bool declares(rxj_context *c, rxj_stmt *stmt, rxj_buffer *buffer) {
    rxj_buffers inside = rxj_allocations_in(c, stmt->body);
    RXJ_EACH (other, inside)
        if (other->data == buffer->data)
            return true;
    return false;
}

/* Lets the window follow the loops around `place`, outermost first. False once one carries. */
static bool follow_loops(window *w, rxj_place *place) {
    if (!place)
        return true;
    rxj_context *c = w->l->c;
    rxj_stmt *loop = place->stmt;
    bool is_free = follow_loops(w, place->outer);
    if (rxj_is_thread_loop(loop)) { /* a virtual thread too has local buffers of its own */
        if (rxj_launch_dim(loop) == RXJ_LAUNCH_DIMS && rxj_is_local(w->buffer))
            rxj_put(c, &w->moves_with, loop->var, loop);
        return is_free;
    }
    if (loop->kind != RXJ_FOR || !is_free)
        return is_free && (loop->kind != RXJ_WHILE || declares(c, loop, w->buffer));
    rxj_put(c, &w->moves_with, loop->var, loop);
    is_free = rxj_is_int(loop->extent, 1) || declares(c, loop, w->buffer) ||
              starts_afresh(w, place) || rxj_owned_by(c, w->touches, loop->var);
    rxj_put(c, &w->moves_with, loop->var, is_free ? loop : NULL);
    return is_free;
}

/* ---- Moving the buffer ---- */

/* `hint` is [_, d, factor, offset]: the stride of `d` should be `offset` modulo `factor`, which
 * spreads a column over the banks of shared memory. */
static void pad_rows(rxj_context *c, rxj_exprs shape, rxj_expr *hint) {
    if (!hint || hint->args.count != 4 || !rxj_is_int(hint->args.at[1], (int64_t)shape.count - 2))
        return;
    rxj_expr *factor = hint->args.at[2], *offset = hint->args.at[3], *row = RXJ_LAST(shape);
    if (factor->kind == RXJ_INT && offset->kind == RXJ_INT && factor->integer > 0)
        RXJ_LAST(shape) =
            rxj_add(c, row, rxj_binary(c, RXJ_FLOOR_MOD, rxj_sub(c, offset, row), factor));
}

/* Matrix calls need the rows of a shared buffer to start at multiples of 16 bytes. */
static bool keeps_rows_aligned(const window *w, rxj_expr *elements) {
    rxj_context *c = w->l->c;
    rxj_expr *bits = rxj_mul(c, elements, rxj_int(c, w->buffer->dtype.bits));
    RXJ_EACH (touch, w->touches)
        if (touch.corner && rxj_is_shared(w->buffer))
            return rxj_prove_equal(c, rxj_binary(c, RXJ_FLOOR_MOD, bits, rxj_int(c, 128)),
                                   rxj_int(c, 0));
    return true;
}

/* Finds the window's origin along `d`, and returns its extent. */
static rxj_expr *shrink(window *w, size_t d) {
    rxj_context *c = w->l->c;
    rxj_expr *whole = w->buffer->shape.at[d], *base = base_of(w, d);
    rxj_interval reach = reach_of(w, d, base, w->touches.count);
    bool shrinks = reach.low > INT32_MIN && reach.high < INT32_MAX / 2 &&
                   reach.high - reach.low + 1 < rxj_bounds(whole, NULL).high;
    rxj_expr *origin = shrinks ? rxj_add(c, base, rxj_int(c, reach.low)) : NULL,
             *extent = shrinks ? rxj_int(c, reach.high - reach.low + 1) : NULL;
    if (shrinks && d + 1 == w->buffer->shape.count)
        shrinks = keeps_rows_aligned(w, origin) && keeps_rows_aligned(w, extent);
    RXJ_PUSH(c, w->origin, shrinks ? origin : rxj_int(c, 0));
    return shrinks ? extent : whole;
}

static rxj_exprs index_in_window(rxj_expr *element, rxj_place *place, void *data) {
    const window *w = data;
    rxj_exprs indices = rxj_copy_exprs(w->l->c, element->args);
    for (size_t d = 0; d < indices.count; d++)
        if (!rxj_is_int(w->origin.at[d], 0))
            indices.at[d] = relative_index(w, indices.at[d], w->origin.at[d], place);
    return indices;
}

static rxj_stmts compact(window *w, rxj_stmts body) {
    rxj_context *c = w->l->c;
    rxj_place *common = w->touches.at[0].place;
    RXJ_EACH (touch, w->touches) {
        if (touch.element->buffer != w->buffer ||
            touch.element->dtype.lanes != w->buffer->dtype.lanes)
            return body; /* a view or a vector relies on the layout */
        while (!is_within(touch.place, common))
            common = common->outer;
    }
    follow_loops(w, common);
    struct rxj_buffer *small = rxj_copy(c, w->buffer, sizeof *small);
    small->shape = rxj_copy_exprs(c, small->shape);
    for (size_t d = 0; d < small->shape.count; d++)
        small->shape.at[d] = shrink(w, d);
    if (rxj_is_shared(small) && small->shape.count > 1) {
        rxj_exprs padded = rxj_copy_exprs(c, small->shape);
        pad_rows(c, padded, rxj_get(&w->l->of->paddings, small->data));
        small->shape = keeps_rows_aligned(w, RXJ_LAST(padded)) ? padded : small->shape;
    }
    return rxj_move_buffer(c, body, w->buffer, small, index_in_window, w);
}

/* If each element has one thread that writes it, no other can read it. */
static void require_private(const window *w) {
    rxj_context *c = w->l->c;
    rxj_touches writes = rxj_touches_of(c, w->touches, w->buffer->data, true);
    for (size_t dim = 0; writes.count && dim < w->dims; dim++)
        if (rxj_spans(w->l, dim) && rxj_owned_along(c, writes, dim) &&
            !rxj_owned_along(c, w->touches, dim))
            rxj_refuse_schedule(w->l->of, w->buffer->loc,
                                "%s is %s, but one %s may read what another wrote to it",
                                w->buffer->name, w->buffer->scope, rxj_launch_dim_names[dim]);
}

static bool note_bound(rxj_stmt *stmt, void *set) {
    if (stmt->var)
        rxj_include(set, stmt->var);
    return true;
}

rxj_stmts rxj_compact_buffers(rxj_lowering *l, rxj_stmts body) {
    rxj_context *c = l->c;
    rxj_var_set inner = {.c = c};
    rxj_walk_stmts(body, note_bound, &inner);
    rxj_buffers buffers = rxj_allocations_in(c, body);
    RXJ_EACH (buffer, buffers) {
        window w = {l, buffer,
                    rxj_touches_of(c, rxj_touches_in(c, body, NULL), buffer->data, false),
                    &inner.members, .dims = rxj_is_local(buffer) ? RXJ_LAUNCH_DIMS : RXJ_GRID_DIMS};
        if (!w.touches.count || (l->orders_itself && rxj_is_shared(buffer)))
            continue;
        require_private(&w);
        body = compact(&w, body);
    }
    return body;
}

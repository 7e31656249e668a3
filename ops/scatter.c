/* On a GPU, threads must not meet at a place. An axis that is one of the target's indices tells its
 * updates apart. The others hold an update's rivals. A few rivals take turns in one thread. More
 * are sorted by their places, so that one thread has all those for one place, still in order. */
#include "ops/scatter.h"

#include "ir/walk.h"
#include "ops/define/threads.h"
#include "ops/gpu/sort.h"
#include "ops/order.h"

enum {
    MOST_IN_TURN = 32,
    PART = 256, /* so many sorted updates, if all are for one place, are first combined apart */
};

static rxj_expr *combined(rxj_definition *d, const rxj_updates *u, rxj_expr *total,
                          rxj_expr *value) {
    DLDataType dtype = rxj_working_dtype(total->dtype);
    return rxj_combine_pair(d, u->combiner, rxj_cast(d->c, dtype, total),
                            rxj_cast(d->c, dtype, value));
}

static void update_at(rxj_definition *d, const rxj_updates *u, rxj_exprs at) {
    rxj_expr *target = rxj_moved(d, u->target, u->at, at),
             *value = rxj_moved(d, u->value, u->at, at);
    rxj_assign(d, target, u->combines ? combined(d, u, target, value) : value);
}

typedef struct scatterer {
    rxj_definition *d;
    const rxj_updates *u;
    rxj_exprs lines,
        slices; /* the axes that tell updates apart: those that places depend on, and not */
    rxj_exprs rivals;
    rxj_expr *count; /* of an update's rivals, itself included */
    rxj_expr *place; /* which only rivals with the same target share; -1 for those out of range */
    rxj_runs runs;
} scatterer;

static bool is_among(rxj_expr *e, rxj_exprs axes) {
    RXJ_EACH (axis, axes)
        if (e->kind == RXJ_VAR && axis->kind == RXJ_VAR && e->var == axis->var)
            return true;
    return false;
}

static rxj_expr *place_of(rxj_definition *d, const rxj_updates *u) {
    rxj_expr *place = rxj_int(d->c, 0), *fits = rxj_number(d->c, RXJ_BOOL, 1);
    for (size_t i = 0; i < u->target->args.count; i++) {
        rxj_expr *index = u->target->args.at[i], *n = u->target->buffer->shape.at[i];
        if (is_among(index, u->at))
            continue;
        place = RXJ_FORMULA(d, "place * n + i", place, n, index);
        fits = RXJ_FORMULA(d, "fits and 0 <= i and i < n", fits, index, n);
    }
    return RXJ_FORMULA(d, "place if fits else -1", place, fits);
}

static scatterer sort_axes(rxj_definition *d, const rxj_updates *u) {
    scatterer s = {d, u, .place = place_of(d, u)};
    RXJ_EACH (axis, u->at) {
        rxj_exprs *kind = !is_among(axis, u->target->args)   ? &s.rivals
                          : rxj_mentions(s.place, axis->var) ? &s.lines
                                                             : &s.slices;
        RXJ_PUSH(d->c, *kind, axis);
    }
    s.count = rxj_simplify_index(d->c, rxj_product(d->c, rxj_list_extents(d, s.rivals)));
    return s;
}

/* A thread of a launch over the lines, `k` and the slices. */
typedef struct thread {
    rxj_exprs line, slice;
    rxj_expr *k;
} thread;

static rxj_exprs shape_around(const scatterer *s, rxj_expr *extent, rxj_exprs slices) {
    rxj_exprs axes = rxj_list_join(s->d, s->lines, slices);
    return rxj_list_splice(s->d, rxj_list_extents(s->d, axes), s->lines.count, 0,
                           RXJ_EXPRS(extent));
}

static thread launch(const scatterer *s, rxj_expr *extent, rxj_exprs slices) {
    rxj_exprs at = rxj_for_threads(s->d, shape_around(s, extent, slices));
    return (thread){rxj_list_part(s->d, at, 0, s->lines.count),
                    rxj_exprs_from(at, s->lines.count + 1), at.at[s->lines.count]};
}

/* `e`, for the thread's rival number `j`. */
static rxj_expr *for_rival(const scatterer *s, thread t, rxj_expr *j, rxj_expr *e) {
    rxj_definition *d = s->d;
    e = rxj_moved(d, e, s->rivals, rxj_split_position(d, j, rxj_list_extents(d, s->rivals)));
    e = rxj_moved(d, e, rxj_list_part(d, s->slices, 0, t.slice.count), t.slice);
    return rxj_moved(d, e, s->lines, t.line);
}

static rxj_expr *place_at(const scatterer *s, thread t, rxj_expr *k) {
    return rxj_sorted_item(s->d, &s->runs, t.line, k).key;
}

/* `e`, for the update that is number `k` in sorted order. */
static rxj_expr *for_sorted(const scatterer *s, thread t, rxj_expr *k, rxj_expr *e) {
    rxj_expr *j = rxj_named(s->d, "j", rxj_sorted_item(s->d, &s->runs, t.line, k).position);
    return for_rival(s, t, j, e);
}

static void sort_by_place(scatterer *s) {
    rxj_definition *d = s->d;
    rxj_buffer *places = rxj_output(d, RXJ_INT64, shape_around(s, s->count, RXJ_NO_EXPRS));
    thread t = launch(s, s->count, RXJ_NO_EXPRS);
    rxj_assign(d, RXJ_AT_END(d, places, t.line, t.k), for_rival(s, t, t.k, s->place));
    rxj_end(d);
    rxj_lines lines = rxj_lines_along(d, places, s->lines.count, false);
    s->runs = rxj_sort_on_gpu(d, &lines, s->count);
}

static void keep_the_last(const scatterer *s) {
    rxj_definition *d = s->d;
    thread t = launch(s, s->count, s->slices);
    rxj_expr *next = RXJ_INDEX(d, "k + 1", t.k);
    rxj_if(d, RXJ_FORMULA(d, "(other if next < n else -2) != own", place_at(s, t, next), next,
                          s->count, place_at(s, t, t.k)));
    rxj_expr *target = for_sorted(s, t, t.k, s->u->target);
    rxj_assign(d, target, for_sorted(s, t, t.k, s->u->value));
    rxj_end(d);
    rxj_end(d);
}

/* Whether the updates from `k` on are a whole part, all for `place`. */
static rxj_expr *starts_part(const scatterer *s, thread t, rxj_expr *k, rxj_expr *place) {
    rxj_expr *size = rxj_int(s->d->c, PART), *last = RXJ_INDEX(s->d, "k + size - 1", k, size);
    return RXJ_FORMULA(s->d, "(other if k % size == 0 and last < n else -2) == place",
                       place_at(s, t, last), k, size, last, s->count, place);
}

static rxj_expr *part_at(const scatterer *s, rxj_buffer *parts, thread t, rxj_expr *index) {
    rxj_exprs at = rxj_list_join(s->d, rxj_list_join(s->d, t.line, RXJ_EXPRS(index)), t.slice);
    return rxj_load(s->d->c, parts, at);
}

static rxj_buffer *combine_parts(const scatterer *s) {
    rxj_definition *d = s->d;
    rxj_expr *size = rxj_int(d->c, PART), *count = RXJ_INDEX(d, "n // size", s->count, size);
    rxj_buffer *parts =
        rxj_output(d, rxj_working_dtype(s->u->target->dtype), shape_around(s, count, s->slices));
    thread t = launch(s, count, s->slices);
    rxj_expr *first = rxj_mul(d->c, t.k, size);
    rxj_if(d, starts_part(s, t, first, place_at(s, t, first)));
    rxj_expr *total = rxj_variable(d, "total", rxj_combiner_start(d, s->u->combiner, parts->dtype));
    rxj_expr *k = rxj_add(d->c, first, rxj_for(d, size));
    rxj_assign(d, total, combined(d, s->u, total, for_sorted(s, t, k, s->u->value)));
    rxj_end(d);
    rxj_assign(d, part_at(s, parts, t, t.k), total);
    rxj_end(d);
    rxj_end(d);
    return parts;
}

/* The thread of the first update for a place makes them all. */
static void combine_sorted(const scatterer *s) {
    rxj_definition *d = s->d;
    rxj_expr *size = rxj_int(d->c, PART);
    rxj_buffer *parts = rxj_bounds(s->count, NULL).high < PART ? NULL : combine_parts(s);
    thread t = launch(s, s->count, s->slices);
    rxj_expr *place = rxj_named(d, "place", place_at(s, t, t.k));
    rxj_if(d, RXJ_FORMULA(d, "(other if k > 0 else -2) != place",
                          place_at(s, t, RXJ_INDEX(d, "k - 1", t.k)), t.k, place));
    rxj_expr *target = for_sorted(s, t, t.k, s->u->target);
    rxj_expr *total = rxj_variable(d, "total", target), *k = rxj_variable(d, "k", t.k);
    rxj_while(d, RXJ_FORMULA(d, "(other if k < n else -2) == place", place_at(s, t, k), k, s->count,
                             place));
    if (parts) {
        rxj_if(d, starts_part(s, t, k, place));
        rxj_expr *part = part_at(s, parts, t, RXJ_FORMULA(d, "k // size", k, size));
        rxj_assign(d, total, combined(d, s->u, total, part));
        RXJ_UPDATE(d, "k + size", k, size);
        rxj_else(d);
    }
    rxj_assign(d, total, combined(d, s->u, total, for_sorted(s, t, k, s->u->value)));
    RXJ_UPDATE(d, "k + 1", k);
    if (parts)
        rxj_end(d);
    rxj_end(d);
    rxj_assign(d, target, total);
    rxj_end(d);
    rxj_end(d);
}

static void take_turns(const scatterer *s) {
    rxj_definition *d = s->d;
    rxj_axis_set own = 0;
    for (size_t i = 0; i < s->u->at.count; i++)
        own |= is_among(s->u->at.at[i], s->rivals) ? 0 : rxj_only_axis(i);
    rxj_exprs at = rxj_for_threads(d, rxj_list_extents(d, rxj_list_pick(d, s->u->at, own)));
    rxj_exprs rivals = rxj_for_all(d, rxj_list_extents(d, s->rivals));
    update_at(d, s->u, rxj_list_merge(d, own, at, rivals));
    rxj_end(d);
    rxj_end(d);
}

static void sort_and_update(scatterer *s) {
    sort_by_place(s);
    (s->u->combines ? combine_sorted : keep_the_last)(s);
}

static bool rivals_agree(const scatterer *s) {
    RXJ_EACH (axis, s->rivals)
        if (rxj_mentions(s->u->value, axis->var))
            return false;
    return !s->u->combines;
}

static bool adds_words(const rxj_updates *u) {
    return u->combines && u->combiner == RXJ_BY_SUM && rxj_is_integer(u->target->dtype) &&
           u->target->dtype.bits >= 32;
}

static void launch_for_rivals(scatterer *s) {
    rxj_definition *d = s->d;
    const rxj_updates *u = s->u;
    rxj_interval count = rxj_bounds(s->count, NULL);
    if (u->are_distinct || rivals_agree(s) || adds_words(u)) {
        rxj_exprs at = rxj_for_threads(d, rxj_list_extents(d, u->at));
        if (adds_words(u))
            rxj_add_atomically(d, rxj_moved(d, u->target, u->at, at),
                               rxj_moved(d, u->value, u->at, at));
        else
            update_at(d, u, at);
        rxj_end(d);
    } else if (count.high <= MOST_IN_TURN) {
        take_turns(s);
    } else if (count.low > MOST_IN_TURN) {
        sort_and_update(s);
    } else {
        rxj_if(d, RXJ_FORMULA(d, "n <= most", s->count, rxj_int(d->c, MOST_IN_TURN)));
        take_turns(s);
        rxj_else(d);
        sort_and_update(s);
        rxj_end(d);
    }
}

void rxj_scatter(rxj_definition *d, rxj_updates u) {
    if (rxj_is_on_gpu(d)) {
        scatterer s = sort_axes(d, &u);
        rxj_mark_loops(d, "tirx.noalias");
        if (!rxj_is_int(s.count, 1)) {
            rxj_mark_loops(d, RXJ_ASSUMES_APART_ATTR);
            launch_for_rivals(&s);
            return;
        }
    }
    update_at(d, &u, rxj_for_all(d, rxj_list_extents(d, u.at)));
    rxj_end(d);
}

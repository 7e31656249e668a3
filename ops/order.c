#include "ops/order.h"

#include "ops/define/threads.h"
#include "ops/gpu/sort.h"

/* One line's merge sort. Runs of `width` positions go from one side of `runs` to the other. */
typedef struct merging {
    const rxj_lines *lines;
    rxj_exprs outer;
    rxj_buffer *runs;
    rxj_expr *count, *side, *width;
} merging;

/* Only the first `count` of a run can matter, so a short answer costs n log(count). */
static void merge_two_runs(rxj_definition *d, const merging *m, rxj_expr *start) {
    static const char run_end[] = "min(start + min(width, count), n)";
    rxj_expr *n = m->lines->length;
    rxj_expr *i = rxj_variable(d, "i", start);
    rxj_expr *j = rxj_variable(d, "j", RXJ_FORMULA(d, "min(start + width, n)", start, m->width, n));
    rxj_expr *i_end = rxj_named(d, "i_end", RXJ_FORMULA(d, run_end, i, m->width, m->count, n));
    rxj_expr *j_end = rxj_named(d, "j_end", RXJ_FORMULA(d, run_end, j, m->width, m->count, n));
    rxj_expr *k =
        rxj_for(d, RXJ_FORMULA(d, "min(a - i + b - j, count)", i_end, i, j_end, j, m->count));
    rxj_expr *takes_second = rxj_variable(d, "takes_second", RXJ_FORMULA(d, "i >= end", i, i_end));
    rxj_if(d, RXJ_FORMULA(d, "i < a and j < b", i, i_end, j, j_end));
    rxj_assign(d, takes_second,
               m->lines->precedes(d, m->lines, m->outer,
                                  rxj_named(d, "b", RXJ_AT_END(d, m->runs, m->outer, m->side, j)),
                                  rxj_named(d, "a", RXJ_AT_END(d, m->runs, m->outer, m->side, i))));
    rxj_end(d);
    rxj_assign(d,
               RXJ_AT_END(d, m->runs, m->outer, RXJ_FORMULA(d, "1 - side", m->side),
                          rxj_add(d->c, start, k)),
               RXJ_AT_END(d, m->runs, m->outer, m->side,
                          RXJ_FORMULA(d, "select(second, j, i)", takes_second, j, i)));
    RXJ_UPDATE(d, "i + int64(not second)", i, takes_second);
    RXJ_UPDATE(d, "j + int64(second)", j, takes_second);
    rxj_end(d);
}

static rxj_buffer *by_merging(rxj_definition *d, const rxj_lines *lines, rxj_expr *count) {
    rxj_context *c = d->c;
    rxj_expr *n = lines->length;
    rxj_buffer *out = rxj_output(d, RXJ_INT64, rxj_list_join(d, lines->shape, RXJ_EXPRS(count)));
    merging m = {lines, .count = count};
    m.runs = rxj_output(d, RXJ_INT64, rxj_list_join(d, lines->shape, RXJ_EXPRS(rxj_int(c, 2), n)));
    m.outer = rxj_for_all(d, lines->shape);
    m.side = rxj_variable(d, "side", rxj_int(c, 0));
    m.width = rxj_variable(d, "width", rxj_int(c, 1));
    rxj_expr *k = rxj_for(d, n);
    rxj_assign(d, RXJ_AT_END(d, m.runs, m.outer, rxj_int(c, 0), k), k);
    rxj_end(d);

    rxj_while(d, RXJ_FORMULA(d, "width < n", m.width, n));
    rxj_expr *start = rxj_variable(d, "start", rxj_int(c, 0));
    rxj_while(d, RXJ_FORMULA(d, "start < n", start, n));
    merge_two_runs(d, &m, start);
    RXJ_UPDATE(d, "start + 2 * width", start, m.width);
    rxj_end(d);
    RXJ_UPDATE(d, "1 - side", m.side);
    RXJ_UPDATE(d, "2 * width", m.width);
    rxj_end(d);

    k = rxj_for(d, count);
    rxj_assign(d, RXJ_AT_END(d, out, m.outer, k), RXJ_AT_END(d, m.runs, m.outer, m.side, k));
    rxj_end(d);
    rxj_end(d);
    return out;
}

/* Once the first few are there, most items cost one comparison with the last of them. */
static rxj_buffer *by_insertion(rxj_definition *d, const rxj_lines *lines, rxj_expr *count) {
    rxj_buffer *out = rxj_output(d, RXJ_INT64, rxj_list_join(d, lines->shape, RXJ_EXPRS(count)));
    rxj_exprs outer = rxj_for_all(d, lines->shape);
    rxj_expr *i = rxj_for(d, lines->length);
    rxj_expr *place = rxj_variable(d, "place", RXJ_FORMULA(d, "min(i, count)", i, count));
    rxj_expr *goes_on = rxj_variable(d, "goes_on", RXJ_FORMULA(d, "place > 0", place));
    rxj_expr *has_room = RXJ_FORMULA(d, "place < count", place, count);
    rxj_while(d, goes_on);
    rxj_expr *rival =
        rxj_named(d, "rival", RXJ_AT_END(d, out, outer, RXJ_FORMULA(d, "place - 1", place)));
    rxj_assign(d, goes_on, lines->precedes(d, lines, outer, i, rival));
    rxj_if(d, RXJ_FORMULA(d, "goes_on and has_room", goes_on, has_room));
    rxj_assign(d, RXJ_AT_END(d, out, outer, place), rival);
    rxj_end(d);
    RXJ_UPDATE(d, "place - int64(goes_on)", place, goes_on);
    RXJ_UPDATE(d, "goes_on and place > 0", goes_on, place);
    rxj_end(d);
    rxj_if(d, has_room);
    rxj_assign(d, RXJ_AT_END(d, out, outer, place), i);
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    return out;
}

static rxj_buffer *by_ranks(rxj_definition *d, const rxj_lines *lines, rxj_expr *count) {
    rxj_runs runs = rxj_sort_on_gpu(d, lines, count);
    rxj_exprs outer = rxj_axes_over(d, lines->shape);
    rxj_expr *k = rxj_axis_over(d, count);
    return rxj_compute(d, rxj_list_join(d, outer, RXJ_EXPRS(k)),
                       rxj_sorted_item(d, &runs, outer, k).position);
}

rxj_buffer *rxj_sorted_positions(rxj_definition *d, const rxj_lines *lines, rxj_expr *count) {
    enum { MOST_INSERTED = 64 }; /* at worst, each item passes all of them */
    if (rxj_is_on_gpu(d))
        return by_ranks(d, lines, count);
    return (rxj_bounds(count, NULL).high <= MOST_INSERTED ? by_insertion : by_merging)(d, lines,
                                                                                       count);
}

static rxj_expr *counts_as(rxj_definition *d, rxj_buffer *mask, rxj_expr *i) {
    return RXJ_FORMULA(d, "int64(bool(x))", rxj_fetch(d, mask, RXJ_EXPRS(i)));
}

static rxj_buffer *place_by_scan(rxj_definition *d, rxj_buffer *mask, rxj_exprs shape) {
    rxj_buffer *before = rxj_true_before(d, mask);
    rxj_next_kernel(d);
    rxj_buffer *out = rxj_output(d, RXJ_INT64, shape);
    rxj_expr *i = rxj_for_threads(d, mask->shape).at[0];
    rxj_if(d, rxj_cast(d->c, RXJ_BOOL, counts_as(d, mask, i)));
    rxj_assign(d, RXJ_AT(d, out, RXJ_AT(d, before, i)), i);
    rxj_end(d);
    rxj_end(d);
    return out;
}

static rxj_buffer *place_in_order(rxj_definition *d, rxj_buffer *mask, rxj_exprs shape) {
    rxj_buffer *out = rxj_output(d, RXJ_INT64, shape);
    rxj_for_all(d, RXJ_NO_EXPRS);
    rxj_expr *found = rxj_variable(d, "found", rxj_int(d->c, 0));
    rxj_expr *i = rxj_for(d, mask->shape.at[0]);
    rxj_if(d, rxj_cast(d->c, RXJ_BOOL, counts_as(d, mask, i)));
    rxj_assign(d, RXJ_AT(d, out, found), i);
    RXJ_UPDATE(d, "found + 1", found);
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
    return out;
}

rxj_buffer *rxj_true_positions(rxj_definition *d, rxj_buffer *mask) {
    mask = rxj_flattened(d, mask);
    rxj_expr *i = rxj_axis_over(d, mask->shape.at[0]);
    rxj_buffer *total =
        rxj_reduce(d, RXJ_BY_SUM, RXJ_NO_EXPRS, RXJ_EXPRS(i), counts_as(d, mask, i));
    return (rxj_is_on_gpu(d) ? place_by_scan : place_in_order)(d, mask,
                                                               rxj_read_on_host(d, total, true));
}

rxj_buffer *rxj_running_sums(rxj_definition *d, rxj_exprs at, rxj_expr *term, bool is_exclusive) {
    rxj_context *c = d->c;
    rxj_exprs shape = rxj_list_extents(d, at);
    rxj_next_kernel(d);
    rxj_buffer *out = rxj_output(d, term->dtype, shape);
    rxj_exprs outer = rxj_for_all(d, rxj_list_part(d, shape, 0, shape.count - 1));
    rxj_expr *total = rxj_variable(d, "total", rxj_number(c, term->dtype, 0));
    rxj_exprs here = rxj_list_join(d, outer, RXJ_EXPRS(rxj_for(d, RXJ_LAST(shape))));
    if (is_exclusive)
        rxj_assign(d, rxj_load(c, out, here), total);
    RXJ_UPDATE(d, "total + term", total, rxj_moved(d, term, at, here));
    if (!is_exclusive)
        rxj_assign(d, rxj_load(c, out, here), total);
    rxj_end(d);
    rxj_end(d);
    return out;
}

rxj_buffer *rxj_true_before(rxj_definition *d, rxj_buffer *mask) {
    mask = rxj_flattened(d, mask);
    rxj_exprs at = rxj_axes_over(d, mask->shape);
    return rxj_running_sums(d, at, counts_as(d, mask, at.at[0]), true);
}

rxj_buffer *rxj_taken(rxj_definition *d, rxj_buffer *x, size_t axis, rxj_buffer *positions) {
    rxj_exprs at = rxj_axes_over(d, rxj_list_with(d, x->shape, axis, positions->shape.at[0]));
    rxj_exprs from = rxj_list_with(d, at, axis, RXJ_AT(d, positions, at.at[axis]));
    return rxj_compute(d, at, rxj_load(d->c, x, from));
}

rxj_exprs rxj_split_position(rxj_definition *d, rxj_expr *position, rxj_exprs shape) {
    rxj_exprs indices = rxj_copy_exprs(d->c, shape);
    for (size_t i = shape.count; i-- > 0;) {
        rxj_expr *n = RXJ_INDEX(d, "max(n, 1)", shape.at[i]);
        indices.at[i] = i ? RXJ_FORMULA(d, "position % n", position, n) : position;
        position = RXJ_FORMULA(d, "position // n", position, n);
    }
    return indices;
}

/* A merge sort by ranks. An item's place in a run is the number of that run's items that go before
 * it, so no thread needs another's result. The first launch counts them in short runs. Each later
 * one merges four runs, by a binary search in the other three.
 *
 * Only the first `count` items of a run can matter, so the others get no place, and then no thread.
 * Runs go from one side of their buffers to the other, and end on side 0. */
#include "ops/gpu/sort.h"

#include "ops/define/threads.h"

enum {
    FIRST_RUN = 32,
    LONGEST_COUNTED = 256, /* a line that is no longer is a single run */
    WAY_BITS = 2,          /* of the number of runs that one launch merges */
};

typedef struct sorter {
    rxj_definition *d;
    const rxj_lines *lines;
    rxj_expr *count;
    rxj_runs runs;
    rxj_exprs outer; /* the thread's line */
} sorter;

static rxj_line_item item_in(rxj_definition *d, const rxj_runs *runs, rxj_exprs outer,
                             rxj_expr *side, rxj_expr *k) {
    return (rxj_line_item){RXJ_AT_END(d, runs->positions, outer, side, k),
                           runs->keys ? RXJ_AT_END(d, runs->keys, outer, side, k) : NULL};
}

rxj_line_item rxj_sorted_item(rxj_definition *d, const rxj_runs *runs, rxj_exprs outer,
                              rxj_expr *k) {
    return item_in(d, runs, outer, rxj_int(d->c, 0), k);
}

static rxj_line_item unsorted_item(const sorter *s, rxj_expr *i) {
    return (rxj_line_item){i, s->runs.keys ? rxj_key_at(s->d, s->lines, s->outer, i) : NULL};
}

/* Reads just what a comparison needs. */
static rxj_line_item held(rxj_definition *d, rxj_line_item item) {
    if (item.key)
        return (rxj_line_item){item.position, rxj_named(d, "key", item.key)};
    return (rxj_line_item){rxj_named(d, "position", item.position)};
}

static rxj_expr *precedes(const sorter *s, rxj_line_item a, rxj_line_item b) {
    return a.key ? rxj_key_precedes(s->d, s->lines, a.key, b.key)
                 : s->lines->precedes(s->d, s->lines, s->outer, a.position, b.position);
}

/* Of two that are equal, the earlier goes first. */
static rxj_expr *goes_first(const sorter *s, rxj_line_item other, rxj_line_item own,
                            rxj_expr *is_earlier) {
    other = held(s->d, other);
    rxj_expr *wins = precedes(s, other, own), *loses = precedes(s, own, other);
    return RXJ_FORMULA(s->d, "wins or is_earlier and not loses", wins, is_earlier, loses);
}

static void put(const sorter *s, rxj_line_item item, rxj_expr *side, rxj_expr *start,
                rxj_expr *rank) {
    rxj_definition *d = s->d;
    rxj_line_item place = item_in(d, &s->runs, s->outer, side, rxj_add(d->c, start, rank));
    rxj_if(d, RXJ_FORMULA(d, "rank < count", rank, s->count));
    rxj_assign(d, place.position, item.position);
    if (item.key)
        rxj_assign(d, place.key, item.key);
    rxj_end(d);
}

/* Opens a launch over the lines and `shape`, and gives the indices in that. */
static rxj_exprs for_each_in_lines(sorter *s, rxj_exprs shape) {
    rxj_exprs at = rxj_for_threads(s->d, rxj_list_join(s->d, s->lines->shape, shape));
    s->outer = rxj_list_part(s->d, at, 0, s->lines->shape.count);
    return rxj_exprs_from(at, s->outer.count);
}

static void count_ranks(sorter *s, rxj_expr *width, rxj_expr *side) {
    rxj_definition *d = s->d;
    rxj_expr *n = s->lines->length, *i = for_each_in_lines(s, RXJ_EXPRS(n)).at[0];
    rxj_line_item own = held(d, unsorted_item(s, i));
    rxj_expr *start = RXJ_INDEX(d, "i // width * width", i, width);
    rxj_expr *rank = rxj_variable(d, "rank", rxj_int(d->c, 0));
    rxj_expr *j = rxj_add(d->c, start, rxj_for(d, width));
    rxj_if(d, RXJ_FORMULA(d, "j < n", j, n));
    RXJ_UPDATE(d, "rank + int64(goes_first)", rank,
               goes_first(s, unsorted_item(s, j), own, RXJ_FORMULA(d, "j < i", j, i)));
    rxj_end(d);
    rxj_end(d);
    put(s, own, side, start, rank);
    rxj_end(d);
}

/* How many of the `length` items from `start` on go before `own`. */
static rxj_expr *search_run(const sorter *s, rxj_expr *side, rxj_expr *start, rxj_expr *length,
                            rxj_line_item own, rxj_expr *is_earlier) {
    rxj_definition *d = s->d;
    rxj_expr *low = rxj_variable(d, "low", rxj_int(d->c, 0)),
             *high = rxj_variable(d, "high", length);
    rxj_while(d, RXJ_FORMULA(d, "low < high", low, high));
    rxj_expr *middle = rxj_named(d, "middle", RXJ_FORMULA(d, "low + high >> 1", low, high));
    rxj_line_item other = item_in(d, &s->runs, s->outer, side, rxj_add(d->c, start, middle));
    rxj_expr *is_past = rxj_named(d, "is_past", goes_first(s, other, own, is_earlier));
    rxj_assign(d, low, RXJ_FORMULA(d, "select(is_past, middle + 1, low)", is_past, middle, low));
    rxj_assign(d, high, RXJ_FORMULA(d, "select(is_past, high, middle)", is_past, high, middle));
    rxj_end(d);
    return low;
}

static void merge_runs(sorter *s, rxj_expr *width, rxj_expr *from) {
    rxj_definition *d = s->d;
    rxj_context *c = d->c;
    rxj_expr *n = s->lines->length, *ways = rxj_int(c, 1 << WAY_BITS);
    rxj_expr *kept = rxj_named(d, "kept", RXJ_FORMULA(d, "min(width, count)", width, s->count));
    rxj_exprs at = for_each_in_lines(s, RXJ_EXPRS(rxj_ceil_div(c, n, width), kept));
    rxj_expr *run = at.at[0], *first = RXJ_INDEX(d, "run // ways * ways", run, ways);
    rxj_expr *i = RXJ_FORMULA(d, "run * width + k", run, width, at.at[1]);
    rxj_if(d, RXJ_FORMULA(d, "i < n", i, n));
    rxj_line_item own = held(d, item_in(d, &s->runs, s->outer, from, i));
    rxj_expr *rank = rxj_variable(d, "rank", at.at[1]);
    rxj_expr *other = rxj_add(c, first, rxj_for(d, ways)), *start = rxj_mul(c, other, width);
    rxj_expr *length =
        RXJ_FORMULA(d, "select(other == run, 0, min(kept, n - start))", other, run, kept, n, start);
    RXJ_UPDATE(d, "rank + found", rank,
               search_run(s, from, start, length, own, RXJ_FORMULA(d, "other < run", other, run)));
    rxj_end(d);
    put(s, own, RXJ_INDEX(d, "1 - side", from), rxj_mul(c, first, width), rank);
    rxj_end(d);
    rxj_end(d);
}

rxj_runs rxj_sort_on_gpu(rxj_definition *d, const rxj_lines *lines, rxj_expr *count) {
    rxj_context *c = d->c;
    rxj_expr *n = lines->length, *width = rxj_int(c, FIRST_RUN), *bits = rxj_int(c, WAY_BITS);
    int64_t longest = rxj_bounds(n, NULL).high;
    rxj_exprs shape = rxj_list_join(d, lines->shape,
                                    RXJ_EXPRS(rxj_int(c, longest <= LONGEST_COUNTED ? 1 : 2), n));
    sorter s = {d, lines, count, {rxj_output(d, RXJ_INT64, shape)}};
    s.runs.keys = lines->is_by_value ? rxj_output(d, lines->keys->dtype, shape) : NULL;
    if (longest <= LONGEST_COUNTED) {
        count_ranks(&s, rxj_int(c, rxj_max(longest, 1)), rxj_int(c, 0));
        return s.runs;
    }
    rxj_expr *passes = rxj_named(
        d, "passes",
        RXJ_FORMULA(d, "(63 - int64(clz(max(n - 1, 0) // width)) + bits) // bits", n, width, bits));
    count_ranks(&s, width, RXJ_INDEX(d, "passes % 2", passes));
    rxj_expr *pass = rxj_for(d, passes);
    merge_runs(&s, rxj_named(d, "width", RXJ_FORMULA(d, "width << bits * done", width, bits, pass)),
               RXJ_INDEX(d, "(passes - done) % 2", passes, pass));
    rxj_end(d);
    return s.runs;
}

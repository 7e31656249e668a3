/* Packing, on generated problems: those whose optimum is known, and those small enough to try every
 * order. Each test's index is its seed. */
#include "planner/packing.h"
#include "planner/packing/coalesce.h"
#include "planner/packing/greedy.h"
#include "planner/packing/search.h"
#include "tests/support/run.h"

#include <stdlib.h>

static rxj_context context, *const c = &context;
static uint64_t state;

static int64_t between(int64_t low, int64_t high) {
    return low + random_below(&state, high - low + 1);
}

static int by_first(const void *left, const void *right) {
    return RXJ_ORDER(((const rxj_slab *)left)->first, ((const rxj_slab *)right)->first);
}

static rxj_slabs copy_of(rxj_slabs slabs) {
    return (rxj_slabs){rxj_copy(c, slabs.at, slabs.count * sizeof *slabs.at), slabs.count};
}

/* Requires a sound packing, and returns its size. */
static int64_t checked_size(rxj_slabs packed) {
    rxj_slabs slabs = copy_of(packed);
    qsort(slabs.at, slabs.count, sizeof *slabs.at, by_first);
    for (const rxj_slab *a = slabs.at, *end = a + slabs.count; a < end; a++) {
        if (a->offset < 0 || a->offset % RXJ_ALIGNMENT)
            ck_abort_msg("an offset is %lld", (long long)a->offset);
        for (const rxj_slab *b = a + 1; b < end && b->first <= a->last; b++)
            if (rxj_max(a->offset, b->offset) < rxj_min(a->offset + a->bytes, b->offset + b->bytes))
                ck_abort_msg("two slabs overlap");
    }
    return rxj_top_of(slabs);
}

static int64_t pack(rxj_slabs slabs, rxj_packing effort) {
    int64_t size = rxj_pack(c, slabs.at, slabs.count, effort);
    ck_assert_int_eq(size, checked_size(slabs));
    return size;
}

static int64_t peak_of(rxj_slabs slabs) {
    return rxj_peak_bytes(c, slabs.at, slabs.count);
}

static rxj_outcome search(rxj_slabs slabs, int64_t capacity) {
    return rxj_search(c, (rxj_part){slabs}, capacity, &(rxj_effort){INT64_MAX, INT64_MAX, state});
}

static rxj_slabs random_slabs(size_t count, int64_t steps, int64_t longest) {
    rxj_slabs slabs = {0};
    while (slabs.count < count) {
        size_t first = between(0, steps);
        RXJ_PUSH(c, slabs, {64 * between(0, 100), first, first + between(0, longest), -1});
    }
    return slabs;
}

enum { HEIGHT = 64 * 1024 };

/* A rectangle of HEIGHT bytes, cut in two again and again. */
static rxj_slabs cut_rectangle(size_t count) {
    rxj_slabs slabs = {0};
    RXJ_PUSH(c, slabs, {HEIGHT, 0, 999});
    while (slabs.count < count) {
        rxj_slab *kept = &slabs.at[between(0, (int64_t)slabs.count - 1)], rest = *kept;
        if (between(0, 1) && kept->bytes > 64) {
            kept->bytes = 64 * between(1, kept->bytes / 64 - 1);
            rest.bytes -= kept->bytes;
        } else if (kept->first < kept->last) {
            kept->last = between((int64_t)kept->first, (int64_t)kept->last - 1);
            rest.first = kept->last + 1;
        } else {
            continue;
        }
        RXJ_PUSH(c, slabs, rest);
    }
    return slabs;
}

/* A rectangle of HEIGHT bytes, tiled from the bottom up. No straight cut need run through it. */
static rxj_slabs tiled_rectangle(void) {
    enum { STEPS = 24 };
    int64_t floors[STEPS] = {0};
    rxj_slabs slabs = {0};
    for (;;) {
        size_t first = 0, last;
        for (size_t step = 0; step < STEPS; step++)
            first = floors[step] < floors[first] ? step : first;
        if (floors[first] == HEIGHT)
            return slabs;
        for (last = first; last + 1 < STEPS && floors[last + 1] == floors[first] && between(0, 7);)
            last++;
        int64_t bytes = rxj_min(HEIGHT / 32 * between(1, 10), HEIGHT - floors[first]);
        RXJ_PUSH(c, slabs, {bytes, first, last});
        for (size_t step = first; step <= last; step++)
            floors[step] += bytes;
    }
}

/* What is freed at one step is taken again at the next, so the peak is often out of reach. */
static rxj_slabs always_full(size_t count, int64_t units) {
    rxj_slabs slabs = {0};
    for (size_t step = 0; slabs.count < count; step++) {
        int64_t free_units = units;
        for (rxj_slab *slab = slabs.at; slab && slab < slabs.at + slabs.count; slab++) {
            if (slab->last + 1 == step && between(0, 1)) {
                slab->last = step;
                free_units -= slab->bytes / 64;
            }
        }
        for (; free_units; free_units -= RXJ_LAST(slabs).bytes / 64)
            RXJ_PUSH(c, slabs, {64 * rxj_min(between(1, units / 2), free_units), step, step});
    }
    return slabs;
}

/* Whether the slabs from `placed` on can be stacked, in some order of rising offsets. */
static bool fits_in_some_order(rxj_slabs slabs, size_t placed, int64_t capacity) {
    for (size_t i = placed; i < slabs.count; i++) {
        rxj_slab next = slabs.at[i];
        next.offset = 0;
        for (const rxj_slab *below = slabs.at; below < slabs.at + placed; below++)
            if (below->first <= next.last && next.first <= below->last)
                next.offset = rxj_max(next.offset, below->offset + below->bytes);
        if (next.offset + next.bytes > capacity)
            return false;
        const rxj_slab *previous = placed ? &slabs.at[placed - 1] : &next;
        if (next.offset < previous->offset ||
            (next.offset == previous->offset && next.first < previous->first))
            continue;
        slabs.at[i] = slabs.at[placed];
        slabs.at[placed] = next;
        if (fits_in_some_order(slabs, placed + 1, capacity))
            return true;
        slabs.at[placed] = slabs.at[i];
        slabs.at[i] = next;
    }
    return placed == slabs.count;
}

/* A packing proves itself, so brute force is needed only where the search finds none. */
START_TEST(small_problems_agree_with_brute_force) {
    state = _i;
    for (bool is_peak_reached = true; is_peak_reached;) {
        rxj_slabs slabs = always_full(12, between(4, 9));
        int64_t optimum = peak_of(slabs);
        for (; search(slabs, optimum) == RXJ_CANNOT_FIT; optimum += 64) {
            ck_assert(!fits_in_some_order(copy_of(slabs), 0, optimum));
            is_peak_reached = false;
        }
        ck_assert_int_eq(checked_size(slabs), optimum);
        ck_assert(is_peak_reached || fits_in_some_order(copy_of(slabs), 0, optimum));
        ck_assert_int_eq(pack(slabs, RXJ_PACK_THOROUGH), optimum);
    }
}
END_TEST

START_TEST(a_cut_rectangle_is_put_together_again) {
    state = _i;
    rxj_slabs slabs = cut_rectangle(400);
    ck_assert_int_gt(pack(slabs, RXJ_PACK_GREEDY), HEIGHT);
    ck_assert_int_eq(pack(slabs, RXJ_PACK_QUICK), HEIGHT);
}
END_TEST

START_TEST(the_search_alone_fills_a_tiled_rectangle) {
    state = _i;
    rxj_slabs slabs = tiled_rectangle();
    ck_assert_int_eq(search(slabs, HEIGHT), RXJ_FITS);
    ck_assert_int_eq(checked_size(slabs), HEIGHT);
}
END_TEST

START_TEST(coalescing_keeps_the_peak_and_comes_apart_soundly) {
    state = _i;
    rxj_slabs slabs = cut_rectangle(100);
    rxj_coalesced coalesced =
        rxj_coalesce(c, slabs, &(rxj_effort){.steps = INT64_MAX, .random = state});
    ck_assert_uint_lt(coalesced.blocks.count, slabs.count);
    ck_assert_int_eq(peak_of(coalesced.blocks), HEIGHT);
    int64_t size = pack(coalesced.blocks, RXJ_PACK_GREEDY);
    rxj_uncoalesce(&coalesced, slabs);
    ck_assert_int_eq(checked_size(slabs), size);
}
END_TEST

START_TEST(more_effort_is_never_worse) {
    state = _i;
    rxj_slabs slabs = random_slabs(between(0, 60), 50, 20);
    int64_t greedy = pack(slabs, RXJ_PACK_GREEDY), quick = pack(slabs, RXJ_PACK_QUICK);
    ck_assert_int_le(quick, greedy);
    ck_assert_int_ge(quick, peak_of(slabs));
}
END_TEST

START_TEST(a_spent_budget_leaves_the_best_so_far_and_always_the_same) {
    state = 1;
    rxj_slabs slabs = always_full(300, 200), again = copy_of(slabs);
    int64_t greedy = pack(slabs, RXJ_PACK_GREEDY), quick = pack(slabs, RXJ_PACK_QUICK);
    ck_assert_int_lt(quick, greedy);
    ck_assert_int_gt(quick, peak_of(slabs));
    pack(again, RXJ_PACK_QUICK);
    ck_assert_mem_eq(slabs.at, again.at, slabs.count * sizeof *slabs.at);
}
END_TEST

START_TEST(filling_valleys_is_sound_and_wastes_nothing_on_equal_sizes) {
    state = _i;
    rxj_slabs slabs = random_slabs(200, 100, 1 + 10 * _i);
    for (size_t i = 0; _i % 2 && i < slabs.count; i++)
        slabs.at[i].bytes = 64;
    rxj_problem problem = rxj_make_problem(c, slabs);
    rxj_fill_valleys(c, &problem, 128);
    int64_t size = checked_size(problem.pieces) - 128;
    ck_assert(_i % 2 ? size == peak_of(slabs) : size >= peak_of(slabs));
}
END_TEST

START_TEST(sizes_may_be_huge) {
    state = 2;
    rxj_slabs slabs = cut_rectangle(100);
    for (size_t i = 0; i < slabs.count; i++)
        slabs.at[i].bytes <<= 34;
    ck_assert_int_eq(pack(slabs, RXJ_PACK_QUICK), (int64_t)HEIGHT << 34);
}
END_TEST

/* Only the short lifetimes have few enough pairs to check each. */
START_TEST(a_hundred_thousand_slabs_come_close_to_their_peak) {
    enum { SHORT, NESTED, ALL_OVERLAPPING, SCATTERED };
    enum { COUNT = 100000 };
    state = 3;
    rxj_slabs slabs = random_slabs(COUNT, COUNT, _i == SHORT ? 10 : COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        if (_i == NESTED)
            slabs.at[i] = (rxj_slab){slabs.at[i].bytes, i, 2 * (size_t)COUNT - i};
        if (_i == ALL_OVERLAPPING)
            slabs.at[i].last += COUNT;
    }
    int64_t size = _i == SHORT ? pack(slabs, RXJ_PACK_QUICK)
                               : rxj_pack(c, slabs.at, slabs.count, RXJ_PACK_QUICK);
    ck_assert_int_ge(size, peak_of(slabs));
    ck_assert_int_le(size, peak_of(slabs) * (_i == SHORT || _i == SCATTERED ? 110 : 100) / 100);
}
END_TEST

static void clear(void) {
    rxj_context_clear(c);
    context = (rxj_context){0};
}

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, clear);
    tcase_add_loop_test(tests, small_problems_agree_with_brute_force, 0, 8);
    tcase_add_loop_test(tests, a_cut_rectangle_is_put_together_again, 0, 10);
    tcase_add_loop_test(tests, the_search_alone_fills_a_tiled_rectangle, 0, 30);
    tcase_add_loop_test(tests, coalescing_keeps_the_peak_and_comes_apart_soundly, 0, 10);
    tcase_add_loop_test(tests, more_effort_is_never_worse, 0, 20);
    tcase_add_test(tests, a_spent_budget_leaves_the_best_so_far_and_always_the_same);
    tcase_add_loop_test(tests, filling_valleys_is_sound_and_wastes_nothing_on_equal_sizes, 0, 10);
    tcase_add_test(tests, sizes_may_be_huge);
    tcase_add_loop_test(tests, a_hundred_thousand_slabs_come_close_to_their_peak, 0, 4);
}

/* Counts every allocation of the process, on any thread, during warm calls. */
#include "tests/support/run.h"

#include <errno.h>
#include <glob.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static atomic_size_t allocations, allocated_bytes;

static void count(size_t bytes) {
    allocations++;
    allocated_bytes += bytes;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-*) */
#ifdef __SANITIZE_ADDRESS__
void __sanitizer_malloc_hook(const volatile void *memory, size_t bytes)
    __attribute__((visibility("default")));

void __sanitizer_malloc_hook(const volatile void *memory, size_t bytes) {
    (void)memory;
    count(bytes);
}
#else
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t items, size_t size);
void *__libc_realloc(void *memory, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

RXJ_API void *malloc(size_t bytes) {
    count(bytes);
    return __libc_malloc(bytes);
}

RXJ_API void *calloc(size_t items, size_t size) {
    count(items * size);
    return __libc_calloc(items, size);
}

RXJ_API void *realloc(void *memory, size_t bytes) {
    count(bytes);
    return __libc_realloc(memory, bytes);
}

RXJ_API int posix_memalign(void **memory, size_t alignment, size_t bytes) {
    count(bytes);
    *memory = __libc_memalign(alignment, bytes);
    return *memory ? 0 : ENOMEM;
}
#endif
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-*) */

enum { MOST_ROWS = 100000, ROW_BYTES = 4 * sizeof(float) };

static float rows[MOST_ROWS][4], weights[4][4];

typedef struct tally {
    size_t allocations, bytes;
} tally;

static tally counted_call(const runner *r, const rxj_function *function, int64_t n,
                          rxj_value *result) {
    rxj_value x = TENSOR(F32, rows, n, 4);
    allocations = allocated_bytes = 0;
    rxj_status status = rxj_call(r->instance, function, &x, 1, result);
    tally found = {allocations, allocated_bytes};
    EXPECT_OK(status);
    return found;
}

static size_t count_threads_named(const char *wanted, size_t *all) {
    glob_t paths;
    ck_assert_int_eq(glob("/proc/self/task/*/comm", 0, NULL, &paths), 0);
    size_t found = 0;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        char name[32] = "";
        FILE *file = fopen(paths.gl_pathv[i], "r");
        found += file && fgets(name, sizeof name, file) && strcmp(name, wanted) == 0;
        if (file)
            fclose(file);
    }
    *all = paths.gl_pathc;
    globfree(&paths);
    return found;
}

/* A sanitizer allocates as a thread starts, which no call waits for. A worker then names itself. */
static void wait_for_workers(void) {
    for (size_t all = 0; count_threads_named("relaxjit\n", &all) + 1 < all;)
        sched_yield();
}

static const rxj_function *warm_up(runner *r, const char *name) {
    *r = start(read_module("tests/runtime/data/layers.py"), NULL);
    EXPECT_OK(rxj_bind(r->instance, function_named(r, name), ARGS(TENSOR(F32, weights, 4, 4))));
    call(r, name, ARGS(TENSOR(F32, rows, 1, 4)));
    rxj_value_release(&r->result);
    wait_for_workers();
    return function_named(r, name);
}

/* Each length is new, so nothing but the arena can already have room for its temporaries. */
START_TEST(a_bounded_call_allocates_only_its_result) {
    runner r;
    const rxj_function *function = warm_up(&r, "bounded");
    for (int64_t n = 100; n <= MOST_ROWS; n *= 10) {
        tally found = counted_call(&r, function, n, &r.result);
        ck_assert_uint_eq(found.allocations, 1);
        ck_assert_uint_ge(found.bytes, n * ROW_BYTES);
        ck_assert_uint_lt(found.bytes, n * ROW_BYTES * 4 / 3);
        rxj_value_release(&r.result);
    }
    stop(&r);
}
END_TEST

START_TEST(a_released_result_is_used_again) {
    runner r;
    const rxj_function *function = warm_up(&r, "bounded");
    for (int i = 0; i < 5; i++) {
        ck_assert_uint_eq(counted_call(&r, function, MOST_ROWS, &r.result).allocations, i == 0);
        rxj_value_release(&r.result);
    }
    stop(&r);
}
END_TEST

START_TEST(a_call_into_the_callers_buffer_allocates_nothing) {
    static float results[MOST_ROWS][4];
    runner r;
    const rxj_function *function = warm_up(&r, "bounded");
    for (int64_t n = 1; n <= MOST_ROWS; n *= 10) {
        allocations = 0;
        rxj_status status = rxj_call_into(r.instance, function, ARGS(TENSOR(F32, rows, n, 4)),
                                          &TENSOR(F32, results, MOST_ROWS, 4), &r.result);
        size_t count = allocations;
        EXPECT_OK(status);
        ck_assert_uint_eq(count, 0);
        rxj_value_release(&r.result);
    }
    stop(&r);
}
END_TEST

START_TEST(an_unbounded_call_allocates_its_temporaries_once) {
    runner r;
    const rxj_function *function = warm_up(&r, "unbounded");
    ck_assert_uint_eq(counted_call(&r, function, 5000, &r.result).allocations, 2);
    rxj_value_release(&r.result);
    ck_assert_uint_eq(counted_call(&r, function, 5000, &r.result).allocations, 0);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_bounded_call_allocates_only_its_result);
    tcase_add_test(tests, a_released_result_is_used_again);
    tcase_add_test(tests, a_call_into_the_callers_buffer_allocates_nothing);
    tcase_add_test(tests, an_unbounded_call_allocates_its_temporaries_once);
}

/* What a host can supply: functions, objects, memory and threads. */
#include "tests/support/run.h"

#include <stdlib.h>
#include <string.h>

#define IDENTITY TENSOR(F32, FLOATS(1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1), 4, 4)

static int live_counters;

static void release_counter(void *counter) {
    live_counters--;
    free(counter);
}

static rxj_status reverse(void *calls, rxj_instance *instance, const rxj_value *args,
                          size_t count) {
    (void)instance;
    ++*(int *)calls;
    ck_assert_uint_eq(count, 2);
    for (int i = 0; i < 3; i++)
        ((float *)args[1].tensor.data)[i] = ((float *)args[0].tensor.data)[2 - i];
    return NULL;
}

static rxj_status echo(void *unused, rxj_instance *instance, const rxj_value *args, size_t count) {
    (void)unused;
    return rxj_return(instance, &(rxj_value){.kind = RXJ_TUPLE, .tuple = {args, count}});
}

static rxj_status new_counter(void *unused, rxj_instance *instance, const rxj_value *args,
                              size_t count) {
    (void)unused, (void)args, (void)count;
    rxj_value counter = {0};
    live_counters++;
    EXPECT_OK(rxj_object_create(instance, calloc(1, sizeof(int64_t)), release_counter, &counter));
    return return_and_release(instance, &counter);
}

/* A one for each time that it has been called. */
static rxj_status count_up(void *unused, rxj_instance *instance, const rxj_value *args,
                           size_t count) {
    (void)unused, (void)count;
    int64_t *counter = rxj_object_pointer(&args[0], release_counter);
    if (!counter)
        return rxj_status_create(RXJ_ERROR_ARGUMENT, "100% not a counter");
    rxj_value ones = {0};
    ++*counter;
    EXPECT_OK(rxj_tensor_create(instance, F32, counter, 1, &ones));
    for (int64_t i = 0; i < *counter; i++)
        ((float *)ones.tensor.data)[i] = 1;
    return return_and_release(instance, &ones);
}

static runner start_hosted(int *calls) {
    rxj_config *config = config_with(NULL, NULL);
    EXPECT_OK(rxj_config_add_function(config, "host.reverse", reverse, calls));
    EXPECT_OK(rxj_config_add_function(config, "host.echo", echo, NULL));
    EXPECT_OK(rxj_config_add_function(config, "host.new_counter", new_counter, NULL));
    EXPECT_OK(rxj_config_add_function(config, "host.count", count_up, NULL));
    return start(read_module("tests/runtime/data/hosted.py"), config);
}

START_TEST(a_host_function_runs_between_kernels) {
    int calls = 0;
    runner r = start_hosted(&calls);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2, 3))), 12, 8, 4);
    ck_assert_int_eq(calls, 1);
    stop(&r);
    EXPECT_ERROR(try_compile(read_module("tests/runtime/data/hosted.py")),
                 "\"host.reverse\" is not known");
}
END_TEST

START_TEST(a_host_function_may_return_its_arguments) {
    runner r = start_hosted(NULL);
    rxj_value result = *call(&r, "echo", ARGS(VECTOR(1, 2, 3)));
    r.result = (rxj_value){0};
    stop(&r);
    const rxj_value *same = result.tuple.fields[0].tuple.fields;
    EXPECT_FLOATS(&same[0], 2, 4, 6);
    ck_assert(same[1].kind == RXJ_TEXT && same[3].real == 1.5 && same[4].shape.dims[0] == 4);
    ck_assert_str_eq(same[1].text, "text");
    ck_assert_str_eq(same[2].text, "int8");
    rxj_value_release(&result);
}
END_TEST

START_TEST(an_object_passes_between_calls_and_a_host_is_held_to_the_types) {
    runner r = start_hosted(NULL);
    rxj_value counter = *call(&r, "new_counter", NULL, 0), made = {0};
    r.result = (rxj_value){0};
    EXPECT_ERROR(try_call(&r, "count", &counter, 1), "dimension 0 should be 2, but is 1");
    EXPECT_FLOATS(call(&r, "count", &counter, 1), 2, 2);
    EXPECT_ERROR(try_call(&r, "count", ARGS(INTEGER(1))), "host.count: 100% not a counter");
    EXPECT_ERROR(rxj_return(r.instance, &counter), "only a packed function may call rxj_return");
    EXPECT_ERROR(rxj_tensor_create(r.instance, F32, NULL, 0, &made), "only a packed function");
    ck_assert_ptr_null(rxj_object_pointer(&counter, free));
    stop(&r);
    ck_assert_int_eq(live_counters, 1);
    rxj_value_release(&counter);
    ck_assert_int_eq(live_counters, 0);
}
END_TEST

typedef struct heap {
    size_t bytes, limit;
    char *last;
} heap;

static void *allocate(void *data, size_t bytes, size_t alignment) {
    heap *h = data;
    if (h->bytes + bytes > h->limit || posix_memalign((void **)&h->last, alignment, bytes))
        return NULL;
    h->bytes += bytes;
    return h->last;
}

static void release(void *data, void *memory, size_t bytes) {
    ((heap *)data)->bytes -= bytes;
    free(memory);
}

static rxj_status restart(runner *r, rxj_instance_options options) {
    options.size = sizeof options;
    rxj_instance_release(r->instance);
    r->instance = NULL;
    return rxj_instance_create(r->executable, &options, &r->instance);
}

START_TEST(the_hosts_allocator_gives_all_tensors_and_gets_them_back) {
    runner r = start(read_module("tests/runtime/data/layers.py"), NULL);
    size_t arena = rxj_executable_arena_bytes(r.executable);
    heap h = {.limit = arena - 1};
    rxj_instance_options options = {.allocator = &(rxj_allocator){allocate, release, &h}};
    EXPECT_ERROR(restart(&r, options),
                 "is the largest tensor in the arena: cannot allocate the arena");
    h.limit = arena;
    EXPECT_OK(restart(&r, options));
    rxj_value x = TENSOR(F32, FLOATS(1, 2, 3, 4), 1, 4);
    EXPECT_ERROR(try_call(&r, "bounded", ARGS(x, IDENTITY)), "the host's allocator has no");
    h.limit = SIZE_MAX;
    rxj_value result = *call(&r, "bounded", ARGS(x, IDENTITY));
    ck_assert_ptr_eq(result.tensor.data, h.last);
    r.result = (rxj_value){0};
    stop(&r);
    EXPECT_FLOATS(&result, 1, 3, 6, 10);
    rxj_value_release(&result);
    ck_assert_uint_eq(h.bytes, 0);
}
END_TEST

START_TEST(the_hosts_arena_is_used_and_holds_nothing_between_calls) {
    runner r = start(read_module("tests/runtime/data/layers.py"), NULL);
    size_t bytes = rxj_executable_arena_bytes(r.executable);
    char *arena = aligned_alloc(64, bytes + 64);
    EXPECT_ERROR(restart(&r, (rxj_instance_options){.arena = arena, .arena_bytes = bytes - 1}),
                 "the arena needs");
    EXPECT_ERROR(restart(&r, (rxj_instance_options){.arena = arena + 8, .arena_bytes = bytes}),
                 "aligned to 64");
    EXPECT_OK(restart(&r, (rxj_instance_options){.arena = arena, .arena_bytes = bytes}));
    EXPECT_OK(rxj_bind(r.instance, function_named(&r, "bounded"), ARGS(IDENTITY)));
    for (int round = 0; round < 2; round++) {
        memset(arena, 0xFF, bytes);
        EXPECT_FLOATS(call(&r, "bounded", ARGS(TENSOR(F32, FLOATS(1, 2, 3, 4), 1, 4))), 1, 3, 6,
                      10);
        ck_assert_ptr_nonnull(memchr(arena, 0, bytes));
    }
    stop(&r);
    free(arena);
}
END_TEST

static void run_backwards(void *pieces, void (*task)(void *, size_t), void *context, size_t count) {
    *(size_t *)pieces += count;
    while (count--)
        task(context, count);
}

START_TEST(the_hosts_thread_pool_gets_the_pieces) {
    enum { ROWS = 100000 };
    static float x[ROWS][4];
    size_t pieces = 0;
    runner r = start(read_module("tests/runtime/data/layers.py"), NULL);
    EXPECT_OK(restart(&r, (rxj_instance_options){.threads = 7,
                                                 .parallel_for = run_backwards,
                                                 .parallel_data = &pieces}));
    for (int i = 0; i < ROWS; i++)
        x[i][0] = (float)i;
    const float *y = call(&r, "bounded", ARGS(TENSOR(F32, x, ROWS, 4), IDENTITY))->tensor.data;
    for (int i = 0; i < ROWS; i += 997)
        ck_assert_float_eq(y[i * 4 + 3], i);
    ck_assert_uint_ge(pieces, 7);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_host_function_runs_between_kernels);
    tcase_add_test(tests, a_host_function_may_return_its_arguments);
    tcase_add_test(tests, an_object_passes_between_calls_and_a_host_is_held_to_the_types);
    tcase_add_test(tests, the_hosts_allocator_gives_all_tensors_and_gets_them_back);
    tcase_add_test(tests, the_hosts_arena_is_used_and_holds_nothing_between_calls);
    tcase_add_test(tests, the_hosts_thread_pool_gets_the_pieces);
}

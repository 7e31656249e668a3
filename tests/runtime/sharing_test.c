/* What a binding holds, and instances that share one. */
#include "tests/support/run.h"

#include <stdlib.h>
#include <string.h>

#define LAYERS "tests/runtime/data/layers.py"
#define ROW TENSOR(F32, FLOATS(1, 2, 3, 4), 1, 4)
#define DIAGONAL(x) TENSOR(F32, FLOATS(x, 0, 0, 0, 0, x, 0, 0, 0, 0, x, 0, 0, 0, 0, x), 4, 4)

static runner another(const runner *r, const rxj_instance_options *options) {
    runner made = {r->executable};
    EXPECT_OK(rxj_instance_create(r->executable, options, &made.instance));
    return made;
}

static void release_instance(runner *r) {
    r->executable = NULL;
    stop(r);
}

static void expect_scale(runner *r, float scale) {
    float squared = scale * scale;
    EXPECT_FLOATS(call(r, "bounded", ARGS(ROW)), squared, 3 * squared, 6 * squared, 10 * squared);
}

/* Once for each instance that can be the last one left. */
START_TEST(shared_weights_last_as_long_as_any_instance) {
    runner r = start(read_module(LAYERS), NULL);
    runner all[] = {another(&r, NULL), another(&r, NULL), another(&r, NULL)};
    const rxj_function *f = function_named(&r, "bounded");
    stop(&r);
    EXPECT_OK(rxj_bind(all[0].instance, f, ARGS(DIAGONAL(2))));
    EXPECT_OK(rxj_share_weights(all[1].instance, f, all[0].instance));
    EXPECT_OK(rxj_share_weights(all[2].instance, f, all[1].instance));
    EXPECT_OK(rxj_share_weights(all[2].instance, f, all[2].instance));
    for (int gone = 0; gone < 3; gone++) {
        for (int i = gone; i < 3; i++)
            expect_scale(&all[(_i + i) % 3], 2);
        release_instance(&all[(_i + gone) % 3]);
    }
}
END_TEST

START_TEST(binding_again_leaves_the_other_instance_as_it_is) {
    runner r = start(read_module(LAYERS), NULL), twin = another(&r, NULL);
    const rxj_function *f = function_named(&r, "bounded");
    EXPECT_OK(rxj_bind(r.instance, f, ARGS(DIAGONAL(2))));
    EXPECT_OK(rxj_share_weights(twin.instance, f, r.instance));
    for (int scale = 3; scale < 6; scale++) {
        EXPECT_OK(rxj_bind(r.instance, f, ARGS(DIAGONAL(scale))));
        expect_scale(&twin, 2);
    }
    EXPECT_OK(rxj_share_weights(twin.instance, f, r.instance));
    expect_scale(&twin, 5);
    EXPECT_OK(rxj_bind(twin.instance, f, ARGS(DIAGONAL(1))));
    expect_scale(&r, 5);
    release_instance(&twin);
    stop(&r);
}
END_TEST

START_TEST(what_cannot_be_shared_is_refused) {
    runner r = start(read_module(LAYERS), NULL), unbound = another(&r, NULL),
           other = start(read_module("tests/runtime/data/written.py"), NULL),
           writer = another(&other, NULL);
    const rxj_function *f = function_named(&r, "bounded"), *writes = function_named(&other, "main");
    EXPECT_OK(rxj_bind(r.instance, f, ARGS(DIAGONAL(2))));
    EXPECT_OK(rxj_bind(writer.instance, writes, ARGS(VECTOR(1), VECTOR(2))));
    EXPECT_ERROR(rxj_share_weights(r.instance, f, unbound.instance), "has bound no weights");
    EXPECT_ERROR(rxj_share_weights(r.instance, f, writer.instance), "different executables");
    EXPECT_ERROR(rxj_share_weights(other.instance, writes, writer.instance),
                 "main may write to the weight sums");
    expect_scale(&r, 2);
    release_instance(&unbound);
    release_instance(&writer);
    stop(&other);
    stop(&r);
}
END_TEST

/* `sums` grows by `w` in each call. */
static void expect_sums(runner *r, int calls, float sum) {
    rxj_value written = {0};
    for (int i = 0; i < calls; i++)
        call(r, "main", ARGS(VECTOR(0), VECTOR(0)));
    EXPECT_OK(rxj_written_weights(r->instance, function_named(r, "main"), &written));
    ck_assert_int_eq(written.tuple.fields[0].kind, RXJ_NONE);
    EXPECT_FLOATS(&written.tuple.fields[1], sum);
    rxj_value_release(&written);
}

START_TEST(a_copy_starts_from_the_written_weights_and_goes_its_own_way) {
    runner r = start(read_module("tests/runtime/data/written.py"), NULL), twin = another(&r, NULL);
    const rxj_function *f = function_named(&r, "main");
    rxj_value both = VECTOR(3);
    EXPECT_OK(rxj_bind(r.instance, f, ARGS(both, both)));
    expect_sums(&r, 2, 9);
    EXPECT_OK(rxj_copy_weights(twin.instance, f, r.instance));
    expect_sums(&twin, 3, 18);
    expect_sums(&r, 1, 12);
    release_instance(&twin);
    twin = another(&r, NULL);
    EXPECT_OK(rxj_copy_weights(r.instance, f, twin.instance));
    EXPECT_ERROR(try_call(&r, "main", ARGS(VECTOR(0), VECTOR(0))), "is not bound");
    release_instance(&twin);
    stop(&r);
}
END_TEST

START_TEST(a_weight_on_the_cpu_that_comes_with_a_call_sees_its_update) {
    runner r = start(read_module("tests/runtime/data/written.py"), NULL);
    rxj_value x = {0}, sums = VECTOR(5);
    EXPECT_OK(rxj_copy_in(r.instance, &VECTOR(0), &x));
    for (int i = 0; i < 2; i++) {
        rxj_value_release(&r.result);
        EXPECT_OK(rxj_call(r.instance, function_named(&r, "main"), ARGS(x, x, VECTOR(3), sums),
                           &r.result));
    }
    EXPECT_FLOATS(&sums, 11);
    rxj_value_release(&x);
    stop(&r);
}
END_TEST

static void *allocate(void *live, size_t bytes, size_t alignment) {
    *(size_t *)live += bytes;
    return aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
}

static void release(void *live, void *memory, size_t bytes) {
    *(size_t *)live -= bytes;
    free(memory);
}

START_TEST(a_weight_is_held_once_packed_and_once_for_all_instances) {
    static float w[256][256], x[64][256];
    rxj_module *module = read_module("tests/runtime/data/linear.py");
    ck_assert(schedule_has(module, "def main_bind("));
    runner r = start(module, NULL);
    const rxj_function *f = function_named(&r, "main");
    size_t live = 0;
    rxj_instance_options options = {sizeof options,
                                    .allocator = &(rxj_allocator){allocate, release, &live}};
    runner first = another(&r, &options), second = another(&r, &options);
    size_t arenas = live;
    w[1][0] = 3;
    x[0][0] = 2;
    for (int i = 0; i < 2; i++)
        EXPECT_OK(rxj_bind(first.instance, f, ARGS(TENSOR(F32, w, 256, 256))));
    EXPECT_OK((_i ? rxj_copy_weights : rxj_share_weights)(second.instance, f, first.instance));
    ck_assert_uint_ge(live - arenas, sizeof w);
    ck_assert_uint_lt(live - arenas, sizeof w * 3 / 2);
    release_instance(&first);
    ck_assert(((float *)call(&second, "main", ARGS(TENSOR(F32, x, 64, 256)))->tensor.data)[1] == 6);
    release_instance(&second);
    ck_assert_uint_eq(live, 0);
    stop(&r);
}
END_TEST

static float second_column(runner *r, const char *name) {
    static float x[256] = {2};
    return ((float *)call(r, name, ARGS(TENSOR(F32, x, 1, 256)))->tensor.data)[1];
}

START_TEST(functions_hold_equal_weights_once) {
    static float w[256][256];
    runner r = start(read_module("tests/runtime/data/two_functions.py"), NULL);
    const rxj_function *first = function_named(&r, "main"), *second = function_named(&r, "negated");
    size_t live = 0;
    rxj_instance_options options = {sizeof options,
                                    .allocator = &(rxj_allocator){allocate, release, &live}};
    runner own = another(&r, &options);
    w[1][0] = 3;
    EXPECT_OK(rxj_bind(own.instance, first, ARGS(TENSOR(F32, w, 256, 256))));
    size_t once = live;
    EXPECT_OK(rxj_bind(own.instance, second, ARGS(TENSOR(F32, w, 256, 256))));
    ck_assert_uint_eq(live, once);
    w[1][0] = 5;
    EXPECT_OK(rxj_bind(own.instance, first, ARGS(TENSOR(F32, w, 256, 256))));
    ck_assert_uint_ge(live, once + sizeof w);
    ck_assert(second_column(&own, "main") == 10 && second_column(&own, "negated") == -6);
    release_instance(&own);
    ck_assert_uint_eq(live, 0);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, shared_weights_last_as_long_as_any_instance, 0, 3);
    tcase_add_test(tests, binding_again_leaves_the_other_instance_as_it_is);
    tcase_add_test(tests, what_cannot_be_shared_is_refused);
    tcase_add_test(tests, a_copy_starts_from_the_written_weights_and_goes_its_own_way);
    tcase_add_test(tests, a_weight_on_the_cpu_that_comes_with_a_call_sees_its_update);
    if (strcmp(default_target, "cpu") != 0)
        return;
    tcase_add_loop_test(tests, a_weight_is_held_once_packed_and_once_for_all_instances, 0, 2);
    tcase_add_test(tests, functions_hold_equal_weights_once);
}

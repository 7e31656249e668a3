/* All that an instance does, for the sweeps of failing.h. */
#pragma once

#include "runtime/status.h"
#include "tests/runtime/failing.h"

#include <stdio.h>

#define SMALL "examples/c/model.py"
#define LAYERS "tests/runtime/data/layers.py"
#define DIAGONAL(x) TENSOR(F32, FLOATS(x, 0, 0, 0, 0, x, 0, 0, 0, 0, x, 0, 0, 0, 0, x), 4, 4)
#define ROWS(n) TENSOR(F32, FLOATS(1, 2, 3, 4, 8, 7, 6, 5, 0, 1, 0, 1), n, 4)

/* For a program that wants its instances made in another way. */
static const rxj_instance_options *instance_options;
static void (*around_creating)(bool is_before);

static runner new_instance(rxj_executable *executable) {
    runner r = {executable};
    if (around_creating)
        around_creating(true);
    SURVIVE(rxj_instance_create(executable, instance_options, &r.instance));
    if (around_creating)
        around_creating(false);
    return r;
}

static void end_instance(runner *r) {
    r->executable = NULL;
    stop(r);
}

static rxj_value copied_in(const runner *r, const rxj_value *args, size_t count) {
    rxj_value given = {.kind = RXJ_TUPLE, .tuple = {args, count}}, copy = {0};
    SURVIVE(rxj_copy_in(r->instance, &given, &copy));
    return copy;
}

static void observe_on_device(const runner *r, const rxj_value *value) {
    rxj_value copy = {0};
    SURVIVE(rxj_copy_out(r->instance, value, &copy));
    observe(&copy);
    rxj_value_release(&copy);
}

/* The result stays on the device, until the next step. */
static const rxj_value *step(runner *r, const char *name, const rxj_value *args, size_t count) {
    const rxj_function *function = function_named(r, name);
    rxj_value given = copied_in(r, args, count);
    rxj_value_release(&r->result);
    SURVIVE_THEN(rxj_call(r->instance, function, given.tuple.fields, count, &r->result),
                 ck_assert_int_eq(r->result.kind, RXJ_NONE));
    rxj_value_release(&given);
    observe_on_device(r, &r->result);
    return &r->result;
}

static void bind_and_call(void *executable) {
    runner r = new_instance(executable);
    const rxj_function *bounded = function_named(&r, "bounded");
    SURVIVE_THEN(rxj_bind(r.instance, bounded, ARGS(DIAGONAL(1))),
                 EXPECT_ERROR(try_call(&r, "bounded", ARGS(ROWS(1))), "is not bound"));
    SURVIVE_THEN(rxj_bind(r.instance, bounded, ARGS(DIAGONAL(2))),
                 EXPECT_FLOATS(call(&r, "bounded", ARGS(ROWS(1))), 1, 3, 6, 10));
    for (int64_t rows = 0; rows < 3; rows++)
        step(&r, "bounded", ARGS(ROWS(rows)));
    step(&r, "unbounded", ARGS(ROWS(3), DIAGONAL(3)));
    step(&r, "passes_through", ARGS(VECTOR(1, 2)));
    end_instance(&r);
}

static void share_and_call_into(void *executable) {
    runner first = new_instance(executable), r = new_instance(executable);
    const rxj_function *bounded = function_named(&r, "bounded");
    SURVIVE(rxj_bind(first.instance, bounded, ARGS(DIAGONAL(2))));
    SURVIVE_THEN(rxj_share_weights(r.instance, bounded, first.instance),
                 EXPECT_ERROR(try_call(&r, "bounded", ARGS(ROWS(1))), "is not bound"));
    end_instance(&first);
    rxj_value both = copied_in(&r, ARGS(ROWS(2), ROWS(3)));
    const rxj_value *x = &both.tuple.fields[0], *into = &both.tuple.fields[1];
    SURVIVE(rxj_call_into(r.instance, bounded, x, 1, into, &r.result));
    observe_on_device(&r, into);
    rxj_value_release(&both);
    end_instance(&r);
}

/* A step that fails must take its rows back, or the next one finds the wrong length. */
static void grow_a_cache(void *executable) {
    runner r = new_instance(executable);
    rxj_value cache = *step(&r, "create", ARGS(TENSOR(F32, FLOATS(1, 2), 1, 2), INTEGER(1)));
    r.result = (rxj_value){0};
    for (int64_t length = 2; length < 5; length++)
        step(&r, "step",
             ARGS(cache, TENSOR(F32, FLOATS(length, 5), 1, 2),
                  {.kind = RXJ_SHAPE, .shape = {&length, 1}}));
    step(&r, "view", &cache, 1);
    end_instance(&r);
    rxj_value_release(&cache);
}

static void sort_and_select(void *executable) {
    runner r = new_instance(executable);
    step(&r, "two_largest", ARGS(TENSOR(F32, FLOATS(1, 8, 3, 4, 5, 6, 7, 2, 0), 3, 3)));
    step(&r, "sort", ARGS(VECTOR(3, 1, 2), INTEGER(1)));
    step(&r, "nonzero", ARGS(VECTOR(3, 0, 2)));
    end_instance(&r);
}

static void branch_and_recurse(void *executable) {
    runner r = new_instance(executable);
    step(&r, "grow", ARGS(VECTOR(3, 1)));
    step(&r, "look_up", ARGS(TENSOR(I32, ((int32_t[]){2, 0}), 2)));
    step(&r, "rewritten", ARGS(VECTOR(1, 2, 3)));
    end_instance(&r);
}

static void call_a_closure(void *executable) {
    runner r = new_instance(executable);
    rxj_value adder = step(&r, "make_adder", ARGS(VECTOR(1, 2)))->tuple.fields[1];
    step(&r, "apply", ARGS(adder, VECTOR(10, 20)));
    end_instance(&r);
}

static const struct {
    const char *path;
    void (*run)(void *executable);
} scenarios[] = {
    {LAYERS, bind_and_call},
    {LAYERS, share_and_call_into},
    {"tests/runtime/data/caches.py", grow_a_cache},
    {"tests/runtime/data/orders.py", sort_and_select},
    {"tests/cuda/data/calls.py", branch_and_recurse},
    {"tests/python/data/values.py", call_a_closure},
};

/* With `key` set too, unless it is NULL. */
static rxj_executable *compile_scenario(int index, const char *key, const char *value) {
    runner r = start(read_module(scenarios[index].path), config_with(key, value));
    rxj_instance_release(r.instance);
    return r.executable;
}

START_TEST(each_allocation_of_an_instance_can_fail) {
    rxj_executable *executable = compile_scenario(_i, NULL, NULL);
    ck_assert_int_gt(sweep(&one_allocation, scenarios[_i].run, executable), 5);
    ck_assert_int_gt(sweep(&all_allocations, scenarios[_i].run, executable), 10);
    rxj_executable_release(executable);
}
END_TEST

/* ---- Getting an executable ---- */

static void compile_and_call(void *small) {
    rxj_config *config = config_with(NULL, NULL);
    rxj_value x = TENSOR(F32, FLOATS(1, 2, 3, 4), 2, 2);
    runner r = {0};
    SURVIVE(rxj_compile(small, config, &r.executable));
    rxj_config_release(config);
    EXPECT_OK(rxj_instance_create(r.executable, NULL, &r.instance));
    observe(call(&r, "main", ARGS(x, x)));
    stop(&r);
}

#ifdef __x86_64__
static void open_a_library(void *unused) {
    (void)unused;
    char path[64];
    snprintf(path, sizeof path, "tests/runtime/data/abi2/layers_%s.so", default_target);
    rxj_executable *executable = NULL;
    SURVIVE(rxj_executable_open(path, NULL, 0, &executable));
    runner r = new_instance(executable);
    step(&r, "bounded", ARGS(ROWS(2), DIAGONAL(2)));
    stop(&r);
}
#endif

/* The weights and constants of a built library, in each form. */
#include "runtime/library.h"
#include "tests/support/run.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROW TENSOR(F32, FLOATS(1, 2, 3, 4), 1, 4)
#define MATRIX(x) TENSOR(F32, FLOATS(x, 1, 0, 0, 0, x, 0, 0, 0, 0, x, 0, 0, 0, 0, x), 4, 4)

static char folder[32];
static const char *const files[] = {"w.npz", "model.o", "model.so", "model.weights", "moved"};
static char paths[RXJ_COUNT(files)][64];
enum { TENSORS, OBJECT, LIBRARY, WEIGHTS, MOVED };

static void make_folder(void) {
    snprintf(folder, sizeof folder, "/tmp/relaxjit-aot-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    for (size_t i = 0; i < RXJ_COUNT(files); i++)
        snprintf(paths[i], sizeof paths[i], "%s/%s", folder, files[i]);
}

static void remove_folder(void) {
    for (size_t i = 0; i < RXJ_COUNT(files); i++)
        unlink(paths[i]);
    ck_assert_int_eq(rmdir(folder), 0);
}

static rxj_status append(void *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "ab");
    if (!file)
        abort();
    ck_assert_uint_eq(fwrite(bytes, 1, size, file), size);
    fclose(file);
    return NULL;
}

static void link_library(rxj_text object) {
    unlink(paths[OBJECT]);
    EXPECT_OK(append(paths[OBJECT], object.data, object.size));
    char *words[] = {"cc", "-shared", "-o", paths[LIBRARY], paths[OBJECT], "-lm", NULL};
    pid_t child = 0;
    int status = 0;
    ck_assert_int_eq(posix_spawnp(&child, "cc", NULL, NULL, words, environ), 0);
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}

/* Takes over `module`. The values are tensors. */
static rxj_status build(rxj_module *module, int form, const char *const *names,
                        const rxj_value *values, size_t count) {
    DLTensor given[2];
    rxj_tensors *tensors = NULL;
    for (size_t i = 0; i < count; i++)
        given[i] = values[i].tensor;
    if (count) {
        EXPECT_OK(rxj_tensors_write(paths[TENSORS], names, given, count));
        EXPECT_OK(rxj_tensors_read(paths[TENSORS], &tensors));
    }
    unlink(paths[WEIGHTS]);
    rxj_build_options options = {sizeof options, "model_", tensors,       form,
                                 files[WEIGHTS], append,   paths[WEIGHTS]};
    rxj_config *config = config_with(NULL, NULL);
    rxj_text object = {0}, header = {0}, warnings = {0};
    rxj_status status =
        rxj_module_build_with(module, config, &options, &object, &header, &warnings);
    if (!status)
        link_library(object);
    rxj_text_release(&object);
    rxj_text_release(&header);
    rxj_text_release(&warnings);
    rxj_config_release(config);
    rxj_tensors_release(tensors);
    rxj_module_release(module);
    return status;
}

static runner open_library(void) {
    runner r = {0};
    EXPECT_OK(rxj_executable_open(paths[LIBRARY], NULL, 0, &r.executable));
    EXPECT_OK(rxj_instance_create(r.executable, NULL, &r.instance));
    return r;
}

static rxj_module *product(void) {
    return parse_module(
        "@I.ir_module\nclass Module:\n    @R.function\n"
        "    def main(x: R.Tensor((1, 4), 'float32'), w: R.Tensor((4, 4), 'float32')):\n"
        "        R.func_attr({'num_input': 1})\n"
        "        scaled = R.multiply(w, R.const([1, 1, 1, 10], 'float32'))\n"
        "        return R.add(R.matmul(x, scaled), R.const([0, 0, 100, 0], 'float32'))\n");
}

static void build_product(int form, float diagonal) {
    EXPECT_OK(build(product(), form, (const char *[]){"w"}, ARGS(MATRIX(diagonal))));
}

static bool is_cpu(void) {
    return strcmp(default_target, "cpu") == 0;
}

START_TEST(a_library_has_its_weights_and_still_takes_others) {
    build_product(_i, 2);
    ck_assert_int_eq(access(paths[WEIGHTS], F_OK) == 0, _i == RXJ_EXTERNAL_WEIGHTS);
    runner r = open_library();
    const rxj_function *f = function_named(&r, "main");
    ck_assert(f->has_stored_weights);
    EXPECT_FLOATS(call(&r, "main", ARGS(ROW)), 2, 5, 106, 80);
    EXPECT_OK(rxj_bind(r.instance, f, ARGS(MATRIX(3))));
    EXPECT_FLOATS(call(&r, "main", ARGS(ROW)), 3, 7, 109, 120);
    EXPECT_OK(rxj_bind(r.instance, f, NULL, 0));
    EXPECT_FLOATS(call(&r, "main", ARGS(ROW)), 2, 5, 106, 80);
    if (_i == RXJ_EXTERNAL_WEIGHTS && is_cpu())
        EXPECT_OK(rxj_bind_packed(r.instance, f, paths[WEIGHTS]));
    stop(&r);
}
END_TEST

static void *count_bytes(void *total, size_t bytes, size_t alignment) {
    *(size_t *)total += bytes;
    return aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
}

static void release_bytes(void *total, void *memory, size_t bytes) {
    (void)total, (void)bytes;
    free(memory);
}

START_TEST(packed_weights_take_no_memory_of_the_instances) {
    build_product(_i, 2);
    runner r = open_library();
    size_t total = 0;
    rxj_instance_release(r.instance);
    rxj_instance_options options = {
        sizeof options, .allocator = &(rxj_allocator){count_bytes, release_bytes, &total}};
    EXPECT_OK(rxj_instance_create(r.executable, &options, &r.instance));
    total = 0;
    EXPECT_OK(rxj_bind(r.instance, function_named(&r, "main"), NULL, 0));
    ck_assert_int_eq(total > 0, _i == RXJ_PLAIN_WEIGHTS);
    stop(&r);
}
END_TEST

static void expect_sums(runner *r, float first, float second) {
    rxj_value written = {0};
    call(r, "main", ARGS(VECTOR(0, 0), VECTOR(0, 0)));
    EXPECT_OK(rxj_written_weights(r->instance, function_named(r, "main"), &written));
    EXPECT_FLOATS(&written.tuple.fields[1], first, second);
    rxj_value_release(&written);
}

START_TEST(each_instance_starts_from_the_stored_state) {
    EXPECT_OK(build(read_module("tests/runtime/data/written.py"), _i, (const char *[]){"w", "sums"},
                    ARGS(VECTOR(1, 2), VECTOR(1, 2))));
    runner first = open_library(), second = open_library();
    expect_sums(&first, 2, 4);
    expect_sums(&first, 3, 6);
    expect_sums(&second, 2, 4);
    stop(&first);
    stop(&second);
}
END_TEST

START_TEST(attached_weights_are_stored_and_other_functions_are_left) {
    EXPECT_OK(build(read_module("tests/runtime/data/layers.py"), _i, NULL, NULL, 0));
    runner r = open_library();
    const rxj_function *f = function_named(&r, "passes_through");
    ck_assert_int_eq(f->has_stored_weights, is_cpu() && _i != RXJ_PLAIN_WEIGHTS);
    ck_assert_int_eq(f->has_stored_weights, !f->parameters[1]->attached);
    const rxj_value *fields = call(&r, "passes_through", ARGS(VECTOR(1, 2)))->tuple.fields;
    EXPECT_FLOATS(&fields[1], 7, 8);
    EXPECT_FLOATS(&fields[2], 5, 6);
    EXPECT_ERROR(try_call(&r, "bounded", ARGS(ROW)), "the weight w is not bound");
    stop(&r);
}
END_TEST

START_TEST(a_constant_that_was_packed_is_left_out) {
    EXPECT_OK(build(parse_module("@I.ir_module\nclass Module:\n    @R.function\n"
                                 "    def main(x: R.Tensor((1, 2), 'float32')):\n"
                                 "        w = R.const([[1, 2], [3, 4]], 'float32')\n"
                                 "        return R.matmul(x, R.negative(w))\n"),
                    RXJ_PACKED_WEIGHTS, NULL, NULL, 0));
    runner r = open_library();
    void *file = dlopen(paths[LIBRARY], RTLD_NOW);
    const int64_t *offsets = ((const rxj_library *)dlsym(file, "model_library"))->constant_offsets;
    ck_assert(offsets[0] == 1 && offsets[1] == -1);
    dlclose(file);
    EXPECT_OK(rxj_bind(r.instance, function_named(&r, "main"), NULL, 0));
    EXPECT_FLOATS(call(&r, "main", ARGS(TENSOR(F32, FLOATS(1, 1), 1, 2))), -4, -6);
    stop(&r);
}
END_TEST

START_TEST(only_its_own_file_will_do) {
    rxj_executable *executable = NULL;
    build_product(RXJ_EXTERNAL_WEIGHTS, 3);
    ck_assert_int_eq(rename(paths[WEIGHTS], paths[MOVED]), 0);
    EXPECT_ERROR(rxj_executable_open(paths[LIBRARY], NULL, 0, &executable),
                 "model.weights: No such file");
    void *file = dlopen(paths[LIBRARY], RTLD_NOW);
    runner r = {0};
    EXPECT_OK(rxj_executable_load_with_file(dlsym(file, "model_library"), paths[MOVED], NULL, 0,
                                            &r.executable));
    EXPECT_OK(rxj_instance_create(r.executable, NULL, &r.instance));
    EXPECT_FLOATS(call(&r, "main", ARGS(ROW)), 3, 7, 109, 120);
    stop(&r);
    dlclose(file);

    build_product(RXJ_EXTERNAL_WEIGHTS, 2);
    ck_assert_int_eq(rename(paths[MOVED], paths[WEIGHTS]), 0);
    EXPECT_ERROR(rxj_executable_open(paths[LIBRARY], NULL, 0, &executable),
                 "model.weights: it was not built together with this library");
    ck_assert_int_eq(truncate(paths[WEIGHTS], 100), 0);
    EXPECT_ERROR(rxj_executable_open(paths[LIBRARY], NULL, 0, &executable), "it is cut short");
}
END_TEST

START_TEST(weights_that_do_not_fit_are_refused_while_building) {
    EXPECT_ERROR(build(product(), _i, (const char *[]){"w"}, ARGS(VECTOR(1))),
                 "main: binding the weights: w");
    EXPECT_ERROR(build(product(), _i, (const char *[]){"v"}, ARGS(MATRIX(1))),
                 "no function has a weight that is among the given tensors, such as v");
    EXPECT_ERROR(build(read_module("tests/runtime/data/written.py"), _i, (const char *[]){"w"},
                       ARGS(VECTOR(1))),
                 "main: no tensor is given for the weight sums");
}
END_TEST

void add_tests(TCase *tests) {
    enum { FORMS = RXJ_PLAIN_WEIGHTS + 1 };
    tcase_add_checked_fixture(tests, make_folder, remove_folder);
    tcase_add_loop_test(tests, a_library_has_its_weights_and_still_takes_others, 0, FORMS);
    tcase_add_loop_test(tests, each_instance_starts_from_the_stored_state, 1, FORMS);
    tcase_add_loop_test(tests, attached_weights_are_stored_and_other_functions_are_left, 1, FORMS);
    tcase_add_loop_test(tests, weights_that_do_not_fit_are_refused_while_building, 1, FORMS);
    tcase_add_test(tests, only_its_own_file_will_do);
    if (!is_cpu())
        return;
    tcase_add_loop_test(tests, packed_weights_take_no_memory_of_the_instances, 0, FORMS);
    tcase_add_test(tests, a_constant_that_was_packed_is_left_out);
}

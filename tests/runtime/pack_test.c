/* Saving a binding, and binding from its file. */
#include "runtime/weights/format.h"
#include "tests/support/run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LAYERS "tests/runtime/data/layers.py"
#define ROW TENSOR(F32, FLOATS(1, 2, 3, 4), 1, 4)
#define MATRIX(x) TENSOR(F32, FLOATS(x, 1, 0, 0, 0, x, 0, 0, 0, 0, x, 0, 0, 0, 0, x), 4, 4)

static char folder[32], path[64];

static void make_folder(void) {
    snprintf(folder, sizeof folder, "/tmp/relaxjit-pack-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/weights", folder);
}

static void remove_folder(void) {
    unlink(path);
    ck_assert_int_eq(rmdir(folder), 0);
}

static FILE *opened(const char *name, const char *mode) {
    FILE *file = fopen(name, mode);
    if (!file)
        abort();
    return file;
}

static rxj_text contents(void) {
    struct stat about;
    ck_assert_int_eq(stat(path, &about), 0);
    rxj_text all = {malloc(about.st_size), about.st_size};
    FILE *file = opened(path, "rb");
    ck_assert_uint_eq(fread(all.data, 1, all.size, file), all.size);
    fclose(file);
    return all;
}

static void replace_with(const char *bytes, size_t size) {
    unlink(path);
    FILE *file = opened(path, "wb");
    ck_assert_uint_eq(fwrite(bytes, 1, size, file), size);
    fclose(file);
}

static bool is_mapped(void) {
    char line[512];
    bool found = false;
    FILE *maps = opened("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        found |= strstr(line, path) != NULL;
    fclose(maps);
    return found;
}

static runner with_saved_matrix(void) {
    runner r = start(read_module(LAYERS), NULL);
    EXPECT_OK(rxj_bind(r.instance, function_named(&r, "bounded"), ARGS(MATRIX(2))));
    EXPECT_OK(rxj_save_packed(r.instance, function_named(&r, "bounded"), path));
    return r;
}

static void expect_saved_matrix(runner *r) {
    EXPECT_FLOATS(call(r, "bounded", ARGS(ROW)), 8, 20, 28, 44);
}

START_TEST(another_compilation_binds_from_the_file_and_runs_no_bind_step) {
    runner first = with_saved_matrix();
    stop(&first);
    runner r = start(read_module(LAYERS), config_with("relaxjit.profile", "true"));
    const rxj_function *f = function_named(&r, "bounded");
    EXPECT_OK(rxj_bind_packed(r.instance, f, path));
    ck_assert(is_mapped() == (strcmp(default_target, "cpu") == 0));
    expect_saved_matrix(&r);
    const rxj_kernel_time *time = NULL;
    for (size_t i = 0; (time = rxj_instance_kernel_time(r.instance, i)); i++)
        ck_assert(!strstr(time->name, "transpose") || !time->calls);
    EXPECT_OK(rxj_bind(r.instance, f, ARGS(MATRIX(3))));
    ck_assert(!is_mapped());
    stop(&r);
}
END_TEST

START_TEST(the_mapping_outlives_its_file_and_its_first_instance) {
    runner r = with_saved_matrix(), twin = {r.executable};
    const rxj_function *f = function_named(&r, "bounded");
    EXPECT_OK(rxj_bind_packed(r.instance, f, path));
    EXPECT_OK(rxj_save_packed(r.instance, f, path));
    EXPECT_OK(rxj_instance_create(r.executable, NULL, &twin.instance));
    EXPECT_OK(rxj_share_weights(twin.instance, f, r.instance));
    EXPECT_OK(rxj_bind(r.instance, f, ARGS(MATRIX(3))));
    EXPECT_OK(rxj_save_packed(r.instance, f, path));
    stop(&r);
    expect_saved_matrix(&twin);
    twin.executable = NULL;
    stop(&twin);
    ck_assert(!is_mapped());
}
END_TEST

START_TEST(attached_weights_are_saved_and_come_back_as_copies) {
    runner r = start(read_module(LAYERS), NULL);
    const rxj_function *f = function_named(&r, "passes_through");
    EXPECT_OK(rxj_save_packed(r.instance, f, path));
    EXPECT_OK(rxj_bind(r.instance, f, ARGS(VECTOR(0, 0))));
    EXPECT_OK(rxj_bind_packed(r.instance, f, path));
    const rxj_value *fields = call(&r, "passes_through", ARGS(VECTOR(1, 2)))->tuple.fields;
    EXPECT_FLOATS(&fields[1], 7, 8);
    *(float *)fields[1].tensor.data = 0;
    EXPECT_FLOATS(&call(&r, "passes_through", ARGS(VECTOR(1, 2)))->tuple.fields[1], 7, 8);
    EXPECT_ERROR(rxj_save_packed(r.instance, function_named(&r, "bounded"), path),
                 "w is not bound");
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

/* The two weights are equal when they are saved, so the file has their bytes once. */
START_TEST(a_weight_that_is_written_is_each_instances_own) {
    runner r = start(read_module("tests/runtime/data/written.py"), NULL), twin = {r.executable};
    const rxj_function *f = function_named(&r, "main");
    EXPECT_OK(rxj_bind(r.instance, f, ARGS(VECTOR(1, 2), VECTOR(0, 0))));
    expect_sums(&r, 1, 2);
    EXPECT_OK(rxj_save_packed(r.instance, f, path));
    rxj_text before = contents();
    EXPECT_OK(rxj_instance_create(r.executable, NULL, &twin.instance));
    EXPECT_OK(rxj_bind_packed(r.instance, f, path));
    expect_sums(&r, 2, 4);
    EXPECT_OK(rxj_copy_weights(twin.instance, f, r.instance));
    expect_sums(&r, 3, 6);
    expect_sums(&twin, 3, 6);
    EXPECT_OK(rxj_bind_packed(twin.instance, f, path));
    expect_sums(&twin, 2, 4);
    expect_sums(&r, 4, 8);
    rxj_text after = contents();
    ck_assert_mem_eq(before.data, after.data, before.size);
    free(before.data);
    free(after.data);
    twin.executable = NULL;
    stop(&twin);
    stop(&r);
}
END_TEST

static runner folding(const char *operation, const char *constant, const char *name) {
    char text[512];
    snprintf(text, sizeof text,
             "@I.ir_module\nclass Module:\n    @R.function\n"
             "    def main(x: R.Tensor((2,), 'float32'), w: R.Tensor((2,), 'float32')):\n"
             "        R.func_attr({'num_input': 1})\n"
             "        %s = R.%s(w, R.const([%s], 'float32'))\n"
             "        return x, %s\n",
             name, operation, constant, name);
    return start(parse_module(text), NULL);
}

START_TEST(the_fingerprint_follows_what_the_bind_step_computes) {
    runner all[] = {folding("add", "1, 2", "a"), folding("add", "1, 2", "b"),
                    folding("add", "1, 3", "a"), folding("multiply", "1, 2", "a")};
    EXPECT_OK(rxj_bind(all[0].instance, function_named(all, "main"), ARGS(VECTOR(10, 20))));
    EXPECT_OK(rxj_save_packed(all[0].instance, function_named(all, "main"), path));
    EXPECT_OK(rxj_bind_packed(all[1].instance, function_named(all + 1, "main"), path));
    EXPECT_FLOATS(&call(all + 1, "main", ARGS(VECTOR(0, 0)))->tuple.fields[1], 11, 22);
    for (int i = 2; i < 4; i++)
        EXPECT_ERROR(rxj_bind_packed(all[i].instance, function_named(all + i, "main"), path),
                     "weights: its weights were packed for other code than this main");
    for (int i = 0; i < 4; i++)
        stop(all + i);
}
END_TEST

START_TEST(a_damaged_file_is_refused_and_the_binding_stays) {
    runner r = with_saved_matrix();
    const rxj_function *f = function_named(&r, "bounded");
    rxj_text whole = contents();
    for (size_t size = 1; size < whole.size; size += 7) {
        replace_with(whole.data, size);
        EXPECT_ERROR(rxj_bind_packed(r.instance, f, path), "it is cut short");
    }
    rxj_pack_header header;
    memcpy(&header, whole.data, sizeof header);
    for (size_t at = 0; at < whole.size && at < sizeof header + header.index_bytes; at++) {
        whole.data[at] ^= 4;
        replace_with(whole.data, whole.size);
        EXPECT_ERROR(rxj_bind_packed(r.instance, f, path), path);
        whole.data[at] ^= 4;
    }
    replace_with("", 0);
    EXPECT_ERROR(rxj_bind_packed(r.instance, f, path), "it is empty");
    EXPECT_ERROR(rxj_bind_packed(r.instance, f, LAYERS), "not a file of weights that relaxjit");
    EXPECT_ERROR(rxj_bind_packed(r.instance, f, folder), "it is not a regular file");
    EXPECT_ERROR(rxj_bind_packed(r.instance, f, "no/such"), "no/such: No such file");
    EXPECT_ERROR(rxj_save_packed(r.instance, f, "no/such"), "no/such: No such file");
    EXPECT_ERROR(rxj_save_packed(r.instance, f, folder), "it is not a regular file");
    expect_saved_matrix(&r);
    free(whole.data);
    stop(&r);
}
END_TEST

/* Whatever is accepted must be safe to call. */
START_TEST(an_index_with_a_good_checksum_is_still_checked) {
    runner r = with_saved_matrix();
    const rxj_function *f = function_named(&r, "bounded");
    rxj_text whole = contents();
    rxj_pack_header *header = (rxj_pack_header *)whole.data;
    char *index = (char *)(header + 1);
    int refused = 0;
    for (int64_t at = 0; at < 2 * header->index_bytes; at++) {
        index[at / 2] ^= at % 2 ? 1 : 64;
        header->index_checksum = rxj_pack_checksum(index, header->index_bytes);
        replace_with(whole.data, whole.size);
        rxj_status status = rxj_bind_packed(r.instance, f, path);
        status = status ? status : try_call(&r, "bounded", ARGS(ROW));
        refused += status != NULL;
        rxj_status_release(status);
        index[at / 2] ^= at % 2 ? 1 : 64;
    }
    ck_assert_int_gt(refused, header->index_bytes);
    free(whole.data);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, make_folder, remove_folder);
    tcase_add_test(tests, another_compilation_binds_from_the_file_and_runs_no_bind_step);
    tcase_add_test(tests, the_mapping_outlives_its_file_and_its_first_instance);
    tcase_add_test(tests, attached_weights_are_saved_and_come_back_as_copies);
    tcase_add_test(tests, a_weight_that_is_written_is_each_instances_own);
    tcase_add_test(tests, the_fingerprint_follows_what_the_bind_step_computes);
    tcase_add_test(tests, a_damaged_file_is_refused_and_the_binding_stays);
    tcase_add_test(tests, an_index_with_a_good_checksum_is_still_checked);
}

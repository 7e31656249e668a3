/* The files in data/ were written by numpy and by the safetensors package. They hold the same
 * tensors; in compressed.npz, `float32` is big-endian, and `counted` also in Fortran order. */
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static const char *const samples[] = {"numpy.npz", "compressed.npz", "library.safetensors"};
static const char *const outputs[] = {"out.npz", "out.safetensors"};

static const struct expected {
    const char *name, *dtype;
    int rank;
    int64_t shape[3];
    const void *data;
    size_t bytes;
} expected[] = {
    {"float32", "float32", 1, {2}, (const float[]){1.5F, -2}, 8},
    {"float16", "float16", 1, {2}, (const uint16_t[]){0x3E00, 0xC000}, 4},
    {"bfloat16", "bfloat16", 1, {2}, (const uint16_t[]){0x3FC0, 0xC000}, 4},
    {"flags", "bool", 1, {3}, (const uint8_t[]){0, 1, 1}, 3}, /* the last is saved as 255 */
    {"scalar", "int64", 0, {0}, (const int64_t[]){-7}, 8},
    {"empty", "float64", 2, {2, 0}, "", 0},
    {"counted",
     "int16",
     3,
     {2, 3, 4},
     (const int16_t[]){0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,
                       12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23},
     48},
};

typedef struct path {
    char text[256];
} path;

static char folder[64];

static path path_in(const char *parent, const char *name) {
    path made;
    snprintf(made.text, sizeof made.text, "%s/%s", parent, name);
    return made;
}

static void make_folder(void) {
    snprintf(folder, sizeof folder, "%s/relaxjit-XXXXXX", P_tmpdir);
    ck_assert_ptr_nonnull(mkdtemp(folder));
}

/* It can be removed only if no write has left a draft behind. */
static void remove_folder(void) {
    for (size_t i = 0; i < COUNT(outputs); i++)
        unlink(path_in(folder, outputs[i]).text);
    ck_assert_int_eq(rmdir(folder), 0);
}

static rxj_tensors *read_sample(const char *name) {
    rxj_tensors *tensors = NULL;
    EXPECT_OK(rxj_tensors_read(path_in("tests/runtime/data", name).text, &tensors));
    return tensors;
}

static const DLTensor *find(const rxj_tensors *tensors, const char *name) {
    for (size_t i = 0; i < rxj_tensors_count(tensors); i++)
        if (strcmp(rxj_tensors_name(tensors, i), name) == 0)
            return rxj_tensors_at(tensors, i);
    return NULL;
}

static void expect_tensor(const DLTensor *tensor, const struct expected *wanted) {
    ck_assert_str_eq(rxj_dtype_name(tensor->dtype), wanted->dtype);
    ck_assert_int_eq(tensor->ndim, wanted->rank);
    ck_assert_mem_eq(tensor->shape, wanted->shape, wanted->rank * sizeof(int64_t));
    ck_assert_mem_eq(tensor->data, wanted->data, wanted->bytes);
}

static void expect_sample(const rxj_tensors *tensors) {
    ck_assert_uint_eq(rxj_tensors_count(tensors), COUNT(expected));
    for (size_t i = 0; i < COUNT(expected); i++) {
        const DLTensor *tensor = find(tensors, expected[i].name);
        ck_assert_ptr_nonnull(tensor);
        expect_tensor(tensor, &expected[i]);
    }
}

typedef struct contents {
    char bytes[4096];
    size_t size;
} contents;

static contents load_sample(const char *name) {
    contents loaded;
    FILE *file = fopen(path_in("tests/runtime/data", name).text, "rb");
    ck_assert_ptr_nonnull(file);
    loaded.size = fread(loaded.bytes, 1, sizeof loaded.bytes, file);
    fclose(file);
    return loaded;
}

/* Reads `bytes` from a file with the extension of `like`. */
static rxj_status read_bytes(const char *like, const char *bytes, size_t size, rxj_tensors **out) {
    path to = path_in(folder, outputs[strstr(like, ".npz") == NULL]);
    unlink(to.text); /* writing over a file makes some file systems wait for the disk */
    FILE *file = fopen(to.text, "wb");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(bytes, 1, size, file), size);
    fclose(file);
    return rxj_tensors_read(to.text, out);
}

START_TEST(reads_what_the_libraries_write) {
    rxj_tensors *tensors = read_sample(samples[_i]);
    expect_sample(tensors);
    rxj_tensors_release(tensors);
}
END_TEST

START_TEST(reads_back_what_it_writes) {
    rxj_tensors *given = read_sample("numpy.npz"), *back = NULL;
    const char *names[COUNT(expected)];
    DLTensor tensors[COUNT(expected)];
    for (size_t i = 0; i < COUNT(expected); i++) {
        names[i] = rxj_tensors_name(given, i);
        tensors[i] = *rxj_tensors_at(given, i);
    }
    path file = path_in(folder, outputs[_i]);
    EXPECT_OK(rxj_tensors_write(file.text, names, tensors, COUNT(expected)));
    EXPECT_OK(rxj_tensors_read(file.text, &back));
    expect_sample(back);
    for (size_t i = 0; i < COUNT(expected); i++)
        ck_assert_str_eq(rxj_tensors_name(back, i), names[i]);
    rxj_tensors_release(back);
    rxj_tensors_release(given);
}
END_TEST

START_TEST(writes_a_file_of_no_tensors) {
    rxj_tensors *back = NULL;
    path file = path_in(folder, outputs[_i]);
    EXPECT_OK(rxj_tensors_write(file.text, NULL, NULL, 0));
    EXPECT_OK(rxj_tensors_read(file.text, &back));
    ck_assert_uint_eq(rxj_tensors_count(back), 0);
    rxj_tensors_release(back);
}
END_TEST

START_TEST(a_failed_write_keeps_the_old_file) {
    int32_t data[] = {5, 6, 7, 8};
    DLTensor tail = {data, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, (int64_t[]){2}, NULL, 8};
    DLTensor strided = {data, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, (int64_t[]){2}, (int64_t[]){2}, 0};
    const char *names[] = {"x", "x"};
    path file = path_in(folder, outputs[_i]);
    EXPECT_OK(rxj_tensors_write(file.text, names, &tail, 1));
    EXPECT_ERROR(rxj_tensors_write(file.text, names, &strided, 1), "x: the tensor is strided");
    EXPECT_ERROR(rxj_tensors_write(file.text, names, (DLTensor[]){tail, tail}, 2), "x: ");
    rxj_tensors *back = NULL;
    EXPECT_OK(rxj_tensors_read(file.text, &back));
    expect_tensor(rxj_tensors_at(back, 0), &(struct expected){"x", "int32", 1, {2}, data + 2, 8});
    rxj_tensors_release(back);
}
END_TEST

/* Only root can give the earlier file to somebody else. */
START_TEST(a_file_keeps_its_mode_and_its_owners) {
    path file = path_in(folder, outputs[_i]);
    struct stat before, after;
    EXPECT_OK(rxj_tensors_write(file.text, NULL, NULL, 0));
    ck_assert(geteuid() != 0 || chown(file.text, 1, 2) == 0);
    ck_assert(chmod(file.text, 0640) == 0 && stat(file.text, &before) == 0);
    DLTensor one = {&(int32_t){1}, {kDLCPU, 0}, 0, {kDLInt, 32, 1}};
    EXPECT_OK(rxj_tensors_write(file.text, (const char *[]){"x"}, &one, 1));
    ck_assert(stat(file.text, &after) == 0 && after.st_size > before.st_size);
    ck_assert(after.st_mode == before.st_mode && after.st_uid == before.st_uid &&
              after.st_gid == before.st_gid);
}
END_TEST

START_TEST(refuses_a_file_that_is_cut_anywhere) {
    contents whole = load_sample(samples[_i]);
    for (size_t size = 0; size < whole.size; size++) {
        rxj_tensors *tensors = NULL;
        EXPECT_ERROR(read_bytes(samples[_i], whole.bytes, size, &tensors), folder);
    }
}
END_TEST

/* An archive has checksums of its data, but not of its names. */
START_TEST(a_damaged_archive_never_gives_other_values) {
    contents file = load_sample(samples[_i]);
    size_t refused = 0;
    for (size_t at = 0; at < file.size; at++) {
        rxj_tensors *tensors = NULL;
        file.bytes[at] ^= 0x10;
        rxj_status status = read_bytes(samples[_i], file.bytes, file.size, &tensors);
        file.bytes[at] ^= 0x10;
        for (size_t i = 0; !status && i < COUNT(expected); i++)
            if (find(tensors, expected[i].name))
                expect_tensor(find(tensors, expected[i].name), &expected[i]);
        refused += status != NULL;
        rxj_status_release(status);
        rxj_tensors_release(tensors);
    }
    ck_assert_uint_gt(refused, file.size / 3);
}
END_TEST

#define FIELD(name, dtype, shape, offsets)                                                         \
    "\"" name "\": {\"dtype\": \"" dtype "\", \"shape\": " shape ", \"data_offsets\": " offsets "}"
#define ENTRY(dtype, shape, offsets) "{" FIELD("w", dtype, shape, offsets) "}"
#define HALF(name, offsets) FIELD(name, "F32", "[1]", offsets)

typedef struct header_case {
    const char *header, *words;
} header_case;

/* The data is always these 8 bytes. */
static contents with_header(const char *header) {
    contents made = {{(char)strlen(header)}};
    made.size = 8 + snprintf(made.bytes + 8, sizeof made.bytes - 8, "%s12345678", header);
    return made;
}

static const header_case bad_headers[] = {
    {ENTRY("F9", "[8]", "[0, 8]"), "w: its dtype F9 is not one of the format's"},
    {ENTRY("F32", "[3]", "[0, 8]"), "w: its shape needs 12 bytes, but it has 8"},
    {ENTRY("F8_E5M2", "[7]", "[0, 8]"), "w: its shape needs 7 bytes, but it has 8"},
    {ENTRY("F4", "[15]", "[0, 8]"), "w: its elements end inside a byte"},
    {ENTRY("F32", "[3]", "[0, 12]"), "w: it is cut short"},
    {ENTRY("F32", "[-2]", "[0, 8]"), "negative or too large"},
    {ENTRY("F32", "[4294967296, 4294967296]", "[0, 0]"), "negative or too large"},
    {ENTRY("F32", "[1]", "[4, 0]"), "w: its entry in the header is damaged"},
    {ENTRY("F32", "[2]", "[0, 8, 8]"), "w: its entry in the header is damaged"},
    {ENTRY("F32", "[1]", "[4, 8]"), "w: the 4 bytes before it are no tensor's"},
    {ENTRY("F32", "[1]", "[0, 4]"), "its last 4 bytes are no tensor's"},
    {"{" HALF("a", "[0, 4]") "," HALF("b", "[2, 6]") "}",
     "b: its data overlaps another tensor's (a)"},
    {"{" HALF("b", "[0, 4]") "," HALF("a", "[0, 4]") "}",
     "b: its data overlaps another tensor's (a)"},
    {"{\"__metadata__\": {\"step\": 1}}", "__metadata__: it must map names to strings"},
    {"[]", "expected an object"},
    {"{\"w\": ", "its header is damaged"},
};

START_TEST(says_what_is_wrong_with_a_header) {
    contents file = with_header(bad_headers[_i].header);
    rxj_tensors *tensors = NULL;
    EXPECT_ERROR(read_bytes(".safetensors", file.bytes, file.size, &tensors),
                 bad_headers[_i].words);
}
END_TEST

#define BEFORE_W(dtype, shape) "{" HALF("w", "[4, 8]") "," FIELD("odd", dtype, shape, "[0, 4]") "}"
#define EIGHT_ONES "1,1,1,1,1,1,1,1,"

static const header_case odd_headers[] = {
    {BEFORE_W("F8_E4M3", "[4]"), "its dtype F8_E4M3 is not supported"},
    {BEFORE_W("F4", "[2, 4]"), "its dtype F4 is not supported"},
    {BEFORE_W("F32", "[" EIGHT_ONES EIGHT_ONES EIGHT_ONES EIGHT_ONES "1]"),
     "it has over 32 dimensions"},
};

START_TEST(a_tensor_that_no_module_can_take_leaves_the_others_usable) {
    contents file = with_header(odd_headers[_i].header);
    rxj_tensors *tensors = NULL;
    EXPECT_OK(read_bytes(".safetensors", file.bytes, file.size, &tensors));
    ck_assert_str_eq(rxj_tensors_name(tensors, 0), "odd");
    ck_assert_str_eq(rxj_tensors_refusal(tensors, 0), odd_headers[_i].words);
    ck_assert_ptr_null(rxj_tensors_refusal(tensors, 1));
    expect_tensor(find(tensors, "w"), &(struct expected){"w", "float32", 1, {1}, "5678", 4});
    rxj_tensors_release(tensors);
}
END_TEST

/* Beside two shards, which both have an `a` and a `b`. */
static rxj_status read_index(const char *text, rxj_tensors **out) {
    static const char *const shards[] = {"1.safetensors", "2.safetensors"};
    for (int32_t i = 0; i < 2; i++) {
        DLTensor number = {&i, {kDLCPU, 0}, 0, {kDLInt, 32, 1}};
        EXPECT_OK(rxj_tensors_write(path_in(folder, shards[i]).text, (const char *[]){"a", "b"},
                                    (DLTensor[]){number, number}, 2));
    }
    path index = path_in(folder, "model.safetensors.index.json");
    FILE *file = fopen(index.text, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
    rxj_status status = rxj_tensors_read(index.text, out);
    unlink(index.text);
    for (size_t i = 0; i < COUNT(shards); i++)
        unlink(path_in(folder, shards[i]).text);
    return status;
}

#define INDEX(map) "{\"metadata\": {\"total_size\": 8},\r\n\"weight_map\": {" map "}}"
#define CROSSED INDEX("\"a\": \"2.safetensors\", \"b\": \"./1.safetensors\"")

START_TEST(each_tensor_comes_from_the_shard_that_the_index_names) {
    rxj_tensors *tensors = NULL;
    EXPECT_OK(read_index(_i ? "\xEF\xBB\xBF" CROSSED : CROSSED, &tensors));
    ck_assert_uint_eq(rxj_tensors_count(tensors), 2);
    ck_assert_int_eq(*(int32_t *)find(tensors, "a")->data, 1);
    ck_assert_int_eq(*(int32_t *)find(tensors, "b")->data, 0);
    rxj_tensors_release(tensors);
}
END_TEST

static const header_case bad_indexes[] = {
    {INDEX("\"c\": \"1.safetensors\""), "index.json: 1.safetensors: it has no tensor named c"},
    {INDEX("\"a\": \"3.safetensors\""), "index.json: 3.safetensors: No such file"},
    {INDEX("\"a\": \"../1.safetensors\""), "is outside the index's folder"},
    {INDEX("\"a\": \"x/../../1.safetensors\""), "is outside the index's folder"},
    {INDEX("\"a\": \"/1.safetensors\""), "is outside the index's folder"},
    {INDEX("\"a\": \"1.bin\""), "a: its shard \"1.bin\" is not a .safetensors file"},
    {INDEX("\"a\": 1"), "a: expected the name of a file"},
    {INDEX("\"a\": \"1.safetensors\", \"a\": \"2.safetensors\""), "line 2, column 40: duplicate"},
    {"{\"hidden_size\": 8}", "it has no \"weight_map\""},
    {"\xFF\xFE{", "save it as UTF-8"},
    {"", "line 1"},
};

START_TEST(says_what_is_wrong_with_an_index) {
    rxj_tensors *tensors = NULL;
    EXPECT_ERROR(read_index(bad_indexes[_i].header, &tensors), bad_indexes[_i].words);
}
END_TEST

START_TEST(names_the_file_and_the_cause) {
    rxj_tensors *tensors = NULL;
    EXPECT_ERROR(rxj_tensors_read("tests/runtime/data/text.npz", &tensors),
                 "text.npz: words: its dtype '<U1' is not");
    EXPECT_ERROR(rxj_tensors_read("model.pt", &tensors), "must end in .npz or .safetensors");
    EXPECT_ERROR(rxj_tensors_read("absent.npz", &tensors), "absent.npz: No such file");
    EXPECT_ERROR(rxj_tensors_read("absent.safetensors", &tensors), "safetensors: No such file");
    EXPECT_ERROR(rxj_tensors_write("absent/x.safetensors", NULL, NULL, 0), "No such file");
    EXPECT_ERROR(rxj_tensors_write("x.json", NULL, NULL, 0), "must end in .npz or .safetensors");
    ck_assert_ptr_null(tensors);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, make_folder, remove_folder);
    tcase_add_loop_test(tests, reads_what_the_libraries_write, 0, COUNT(samples));
    tcase_add_loop_test(tests, reads_back_what_it_writes, 0, COUNT(outputs));
    tcase_add_loop_test(tests, writes_a_file_of_no_tensors, 0, COUNT(outputs));
    tcase_add_loop_test(tests, a_failed_write_keeps_the_old_file, 0, COUNT(outputs));
    tcase_add_loop_test(tests, a_file_keeps_its_mode_and_its_owners, 0, COUNT(outputs));
    tcase_add_loop_test(tests, refuses_a_file_that_is_cut_anywhere, 0, COUNT(samples));
    tcase_add_loop_test(tests, a_damaged_archive_never_gives_other_values, 0, 2);
    tcase_add_loop_test(tests, says_what_is_wrong_with_a_header, 0, COUNT(bad_headers));
    tcase_add_loop_test(tests, a_tensor_that_no_module_can_take_leaves_the_others_usable, 0,
                        COUNT(odd_headers));
    tcase_add_loop_test(tests, each_tensor_comes_from_the_shard_that_the_index_names, 0, 2);
    tcase_add_loop_test(tests, says_what_is_wrong_with_an_index, 0, COUNT(bad_indexes));
    tcase_add_test(tests, names_the_file_and_the_cause);
}

/* Tensor files as numpy and others write them, right and wrong. */
#include "tests/cli/command.h"

#include <zip.h>

#define RUN "run identity.py --inputs "

static void write_module(void) {
    write_text("identity.py", "@R.function\ndef main(x: R.Tensor((2, 3), 'int16')): return x");
}

typedef struct array {
    int version;
    const char *descr, *fortran_order, *shape;
    char data[12];
} array;

static void add_array(const char *member, array given) {
    char bytes[128 + sizeof given.data] = {'\x93', 'N', 'U', 'M', 'P', 'Y', (char)given.version};
    int prefix = given.version == 1 ? 10 : 12;
    bytes[8] = (char)(128 - prefix);
    int end = prefix + sprintf(bytes + prefix, "{'descr': %s, 'fortran_order': %s, 'shape': %s, }",
                               given.descr, given.fortran_order, given.shape);
    sprintf(bytes + end, "%*s\n", 127 - end, "");
    memcpy(bytes + 128, given.data, sizeof given.data);
    zip_t *archive = zip_open("in.npz", ZIP_CREATE, NULL);
    ck_assert_int_ge(
        zip_file_add(archive, member, zip_source_buffer(archive, bytes, sizeof bytes, 0), 0), 0);
    ck_assert_int_eq(zip_close(archive), 0);
}

static const array right[] = {
    {1, "'<i2'", "False", "(2, 3)", {1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 0, 1}},
    {1, "'>i2'", "False", "(2, 3)", {0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 1, 0}},
    {1, "'<i2'", "True", "(2, 3)", {1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 0, 1}},
    {2, "'>i2'", "True", "(2L, 3L)", {0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 1, 0}},
    {3, "\"=i2\"", "False", "(2,3,)", {1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 0, 1}},
};

START_TEST(any_order_gives_the_same_values) {
    add_array("x.npy", right[_i]);
    relaxjit(0, RUN "in.npz");
    ck_assert_str_eq(out, "out0: int16 (2, 3) = [1, 2, 3, 4, 5, 256]\n");
}
END_TEST

static const struct {
    array given;
    const char *words, *more_words;
} wrong[] = {
    {{1, "'<f2'", "False", "(2, 3)"}, "int16", "float16"},
    {{1, "'<i2'", "False", "(3, 2)"}, "2", "but is 3"},
    {{1, "'|O'", "False", "(2, 3)"}, "in.npz: x: ", "its dtype '|O' is not"},
    {{1, "'!i2'", "False", "(2, 3)"}, "in.npz: x: ", "its dtype '!i2' is not"},
    {{1, "'<i2'", "1", "(2, 3)"}, "in.npz: x: ", "whether it is in Fortran order"},
    {{4, "'<i2'", "False", "(2, 3)"}, "in.npz: x: ", "version 4 of numpy's format, not 1 to 3"},
};

START_TEST(a_refusal_says_what_was_expected_and_found) {
    add_array("x.npy", wrong[_i].given);
    relaxjit(1, RUN "in.npz");
    EXPECT_IN(err, wrong[_i].words);
    EXPECT_IN(err, wrong[_i].more_words);
}
END_TEST

START_TEST(a_name_is_there_once) {
    add_array("arr_0.npy", right[0]); /* as np.savez names what is not a keyword */
    relaxjit(1, RUN "in.npz");
    EXPECT_IN(err, "x is a tensor of int16 (2, 3)");
    EXPECT_IN(err, "in.npz has arr_0");
    add_array("x.npy", right[0]);
    add_array("x", right[1]);
    relaxjit(1, RUN "in.npz");
    EXPECT_IN(err, "in.npz: it has two tensors named x");
}
END_TEST

START_TEST(an_archive_cannot_ask_for_more_memory_than_it_could_fill) {
    enum { SIZE_IN_DIRECTORY = 24 };
    add_array("x.npy", (array){1, "'|u1'", "False", "(2000000000,)"});
    char bytes[512];
    FILE *file = fopen("in.npz", "r+be");
    ck_assert_ptr_nonnull(file);
    const char *entry = memmem(bytes, fread(bytes, 1, sizeof bytes, file), "PK\1\2", 4);
    ck_assert(entry && fseek(file, entry - bytes + SIZE_IN_DIRECTORY, SEEK_SET) == 0);
    fwrite(&(uint32_t){2000000128}, 4, 1, file);
    fclose(file);
    relaxjit(1, RUN "in.npz");
    EXPECT_IN(err, "x.npy: it is damaged: it is larger than the file");
}
END_TEST

START_TEST(tensors_cannot_share_their_bytes) {
#define ENTRY "{\"dtype\": \"U8\", \"shape\": [2], \"data_offsets\": [0, 2]}"
    static const char header[] = "{\"x\": " ENTRY ", \"y\": " ENTRY "}";
    FILE *file = fopen("in.safetensors", "wbe");
    ck_assert_ptr_nonnull(file);
    fwrite(&(uint64_t){sizeof header - 1}, 8, 1, file);
    fprintf(file, "%s12", header);
    fclose(file);
    relaxjit(1, RUN "in.safetensors");
    EXPECT_IN(err, "y: its data overlaps another tensor's (x)");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    tcase_add_checked_fixture(tests, write_module, NULL);
    tcase_add_loop_test(tests, any_order_gives_the_same_values, 0, COUNT(right));
    tcase_add_loop_test(tests, a_refusal_says_what_was_expected_and_found, 0, COUNT(wrong));
    tcase_add_test(tests, a_name_is_there_once);
    tcase_add_test(tests, an_archive_cannot_ask_for_more_memory_than_it_could_fill);
    tcase_add_test(tests, tensors_cannot_share_their_bytes);
}

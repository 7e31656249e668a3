/* How run finds, makes up and shows values. */
#include "tests/cli/command.h"

#include <math.h>

enum { MOST_ARRAYS = 8 };

typedef struct named_array {
    const char *name;
    DLTensor tensor;
} named_array;

static named_array array_of(const char *name, DLDataType dtype, void *data, int rank,
                            int64_t *shape) {
    return (named_array){name, {data, {kDLCPU, 0}, rank, dtype, shape}};
}

#define VECTOR(name, type, code, ...)                                                              \
    array_of(name, (DLDataType){code, sizeof(type) * 8, 1}, (type[]){__VA_ARGS__}, 1,              \
             (int64_t[]){COUNT(((type[]){__VA_ARGS__}))})
#define FLOATS(name, ...) VECTOR(name, float, kDLFloat, __VA_ARGS__)
#define INT64S(name, ...) VECTOR(name, int64_t, kDLInt, __VA_ARGS__)

#define SAVE(path, ...) save(path, (named_array[]){__VA_ARGS__, {NULL}})

static void save(const char *path, const named_array *arrays) {
    const char *names[MOST_ARRAYS];
    DLTensor tensors[MOST_ARRAYS];
    size_t count = 0;
    for (; arrays[count].name; count++) {
        names[count] = arrays[count].name;
        tensors[count] = arrays[count].tensor;
    }
    EXPECT_OK(rxj_tensors_write(path, names, tensors, count));
}

/* ---- Names ---- */

static const char one_to_four[] = "out0: float32 (2,) = [1, 2]\n"
                                  "out1: float32 (1,) = [3]\n"
                                  "out2: float32 (1,) = [4]\n";

START_TEST(weights_may_be_among_the_inputs) {
    SAVE("all.npz", FLOATS("p_norm_bias", 4), FLOATS("x", 1, 2), FLOATS("embed_weight", 3));
    relaxjit(0, "run " SIGNATURES " --inputs all.npz");
    ck_assert_str_eq(out, one_to_four);
    relaxjit(0, "run " SIGNATURES " --inputs all.npz --weights all.npz");
    ck_assert_str_eq(out, one_to_four);
}
END_TEST

START_TEST(the_frameworks_names_are_understood) {
    SAVE("in.safetensors", FLOATS("x", 1, 2));
    SAVE("w.npz", FLOATS("embed.weight", 3), FLOATS("Norm.bias", 4), FLOATS("embed", 0));
    relaxjit(0, "run " SIGNATURES " --inputs in.safetensors --weights w.npz");
    ck_assert_str_eq(out, one_to_four);
    ck_assert_str_eq(err, "");
}
END_TEST

START_TEST(an_exact_name_wins) {
    SAVE("in.npz", FLOATS("x", 1, 2), FLOATS("embed.weight", 0), FLOATS("norm.bias", 0));
    SAVE("w.npz", FLOATS("embed_weight", 3), FLOATS("norm_bias", 0), FLOATS("p_norm_bias", 4));
    relaxjit(0, "run " SIGNATURES " --inputs in.npz --weights w.npz");
    ck_assert_str_eq(out, one_to_four);
}
END_TEST

START_TEST(two_candidates_are_both_named) {
    SAVE("in.npz", FLOATS("x", 1, 2), FLOATS("embed_weight", 3), FLOATS("norm.bias", 4));
    SAVE("w.npz", FLOATS("norm_bias", 4));
    relaxjit(1, "run " SIGNATURES " --inputs in.npz --weights w.npz");
    EXPECT_IN(err, "p_norm_bias could be 'norm.bias' in in.npz, or 'norm_bias' in w.npz");
}
END_TEST

START_TEST(one_tensor_serves_one_parameter) {
    SAVE("in.npz", FLOATS("scale", 1));
    relaxjit(1, "run " SIGNATURES " --function alike --inputs in.npz");
    EXPECT_IN(err, "no value is given for p_scale");
}
END_TEST

START_TEST(a_missing_name_is_set_against_what_the_file_has) {
    SAVE("in.npz", FLOATS("y", 1, 2), FLOATS("z", 3));
    relaxjit(1, "run " SIGNATURES " --inputs in.npz");
    EXPECT_IN(err, "x is a tensor of float32 (2,)");
    EXPECT_IN(err, "in.npz has y, z");
    relaxjit(1, "run " SIGNATURES);
    EXPECT_IN(err, "--random-inputs");
}
END_TEST

START_TEST(attached_weights_stand_in_for_those_not_given) {
    SAVE("in.npz", FLOATS("x", 1, 2), FLOATS("first", 3), FLOATS("secnod", 4));
    relaxjit(0, "run data/attached.py --inputs in.npz");
    EXPECT_IN(out, "out1: float32 (1,) = [3]\nout2: float32 (1,) = [20]\n");
    EXPECT_IN(err, "warning: in.npz: no parameter takes secnod\n");
    relaxjit(0, "run data/attached.py --random-inputs");
    EXPECT_IN(out, "out1: float32 (1,) = [10]\n");
}
END_TEST

/* ---- Kinds of value ---- */

static void expect_kinds(int status, named_array dims, named_array count) {
    SAVE("in.npz", FLOATS("pair.0", 1), FLOATS("pair.1.0", 2, 3), dims, count,
         FLOATS("ratio", 0.25F));
    relaxjit(status, "run " SIGNATURES " --function kinds --inputs in.npz");
}

START_TEST(tuples_shapes_and_scalars_go_in_and_come_out) {
    expect_kinds(0, INT64S("dims", 4, 5), VECTOR("count", int32_t, kDLInt, -6));
    ck_assert_str_eq(out, "out0: float32 (1,) = [1]\n"
                          "out1: float32 (2,) = [2, 3]\n"
                          "out2: int64 (2,) = [4, 5]\n"
                          "out3: int64 () = [-6]\n"
                          "out4: float64 () = [0.25]\n");
}
END_TEST

START_TEST(an_array_must_fit_its_shape_or_scalar) {
    expect_kinds(1, FLOATS("dims", 4, 5), INT64S("count", 6));
    EXPECT_IN(err, "dims is a shape (a, b), given as an int64 array");
    EXPECT_IN(err, "the array is float32 (2,)");
    expect_kinds(1, INT64S("dims", 4, 5), INT64S("count", 6, 7));
    EXPECT_IN(err, "count is an integer");
    expect_kinds(1, INT64S("dims", 4, 5), FLOATS("count", 6));
    EXPECT_IN(err, "count is an integer");
}
END_TEST

static void expect_shown(named_array x, const char *shown) {
    SAVE("in.safetensors", x);
    relaxjit(0, "run " SIGNATURES " --function any_tensor --inputs in.safetensors");
    ck_assert_str_eq(out, shown);
}

START_TEST(every_kind_of_element_is_shown) {
    expect_shown(VECTOR("x", uint16_t, kDLFloat, 0x3c00, 0xc100, 0x0001, 0x7bff, 0xfc00, 0x7e00),
                 "out0: float16 (6,) = [1, -2.5, 5.96046e-08, 65504, -inf, nan]\n");
    expect_shown(VECTOR("x", uint16_t, kDLBfloat, 0x3f80, 0xc020),
                 "out0: bfloat16 (2,) = [1, -2.5]\n");
    expect_shown(VECTOR("x", uint8_t, RXJ_DL_BOOL, 0, 1), "out0: bool (2,) = [false, true]\n");
    expect_shown(VECTOR("x", int8_t, kDLInt, -128), "out0: int8 (1,) = [-128]\n");
    expect_shown(VECTOR("x", uint8_t, kDLUInt, 255), "out0: uint8 (1,) = [255]\n");
    expect_shown(VECTOR("x", uint64_t, kDLUInt, UINT64_MAX),
                 "out0: uint64 (1,) = [18446744073709551615]\n");
    expect_shown(INT64S("x", 1, 2, 3, 4, 5, 6, 7, 8, 9),
                 "out0: int64 (9,) = [1, 2, 3, 4, 5, 6, 7, 8, ...]\n");
}
END_TEST

/* ---- Made-up values ---- */

#define SYMBOLIC "run " SIGNATURES " --function symbolic --random-inputs"

START_TEST(made_up_values_are_the_same_each_time_and_yield_to_files) {
    relaxjit(0, "run " SIGNATURES " --random-inputs");
    char weights[256];
    EXPECT_IN(out, "out1");
    snprintf(weights, sizeof weights, "%.255s", strstr(out, "out1"));
    SAVE("in.npz", FLOATS("x", 1, 2));
    relaxjit(0, "run " SIGNATURES " --random-inputs --inputs in.npz");
    EXPECT_IN(out, "out0: float32 (2,) = [1, 2]\n");
    EXPECT_IN(out, weights);
}
END_TEST

/* Requires that the elements printed for a result lie within the limits, and differ. */
static void expect_spread(size_t result, double low, double high) {
    char name[32];
    snprintf(name, sizeof name, "out%zu:", result);
    EXPECT_IN(out, name);
    char *at = strchr(strstr(out, name), '[');
    double least = INFINITY, most = -INFINITY;
    for (int i = 0; i < 8; i++) {
        double element = strtod(at + 1, &at);
        ck_assert_msg(*at == ',' && low <= element && element <= high, "%s %g", name, element);
        least = fmin(least, element);
        most = fmax(most, element);
    }
    ck_assert_double_gt(most - least, (high - low) / 4);
}

START_TEST(made_up_values_suit_their_dtype_and_fan_in) {
    relaxjit(0, "run " SIGNATURES " --function dtypes --random-inputs");
    for (size_t real = 0; real < 4; real++)
        expect_spread(real, -0.1, 0.1);
    EXPECT_IN(out, "true");
    EXPECT_IN(out, "false");
    for (size_t integer = 5; integer < 9; integer++)
        expect_spread(integer, 0, 1);
}
END_TEST

START_TEST(symbolic_sizes_are_small_and_within_their_bounds) {
    relaxjit(0, SYMBOLIC);
    EXPECT_IN(out, "out0: float32 (8, 8)");
    EXPECT_IN(out, "out1: float32 (8, 3)");
    EXPECT_IN(out, "out2: float32 (31,)");
    EXPECT_IN(out, "out3: int64 (1,) = [8]");
}
END_TEST

START_TEST(symbolic_sizes_come_from_given_values_and_then_from_dim) {
    SAVE("in.npz",
         array_of("y", (DLDataType){kDLFloat, 32, 1}, (float[2]){0}, 2, (int64_t[]){2, 1}));
    relaxjit(0, SYMBOLIC " --inputs in.npz --dim n=7 --dim m=5");
    EXPECT_IN(out, "out0: float32 (2, 5)");
    EXPECT_IN(out, "out2: float32 (13,)");
    SAVE("in.npz", INT64S("dims", 4));
    relaxjit(0, SYMBOLIC " --inputs in.npz --dim n=0");
    EXPECT_IN(out, "out0: float32 (0, 4) = []");
}
END_TEST

START_TEST(what_cannot_be_made_up_is_refused) {
    relaxjit(1, SYMBOLIC " --dim k=1");
    EXPECT_IN(err, "has a dimension 'k'");
    relaxjit(1, SYMBOLIC " --dim few=4");
    EXPECT_IN(err, "few");
    relaxjit(1, SYMBOLIC " --dim n=0 --dim m=0");
    EXPECT_IN(err, "cannot choose a size for z");
    relaxjit(1, SYMBOLIC " --dim n=9000000000000000000");
    EXPECT_IN(err, "x is too large");
    relaxjit(1, "run " SIGNATURES " --function any_tensor --random-inputs");
    EXPECT_IN(err, "too little of x");
}
END_TEST

/* ---- Refusals ---- */

static const struct {
    const char *line, *cause;
} refusals[] = {
    {"run " SIGNATURES " --inputs absent.npz --output out.npz", "absent.npz"},
    {"run " SIGNATURES " --inputs damaged.npz --output out.npz", "damaged.npz"},
    {"run " SIGNATURES " --random-inputs --inputs long.npz --output out.npz", "but is 3"},
    {"bench " SIGNATURES " --random-inputs --inputs long.npz --output out.npz", "but is 3"},
    {"run " SIGNATURES " --random-inputs --function mian --output out.npz", "mian"},
    {"run " SIGNATURES " --random-inputs --output out.npz/out.npz", "out.npz/out.npz"},
};

START_TEST(a_refusal_names_its_cause_and_leaves_the_output_file_as_it_was) {
    write_text("damaged.npz", "not an archive");
    SAVE("long.npz", FLOATS("x", 1, 2, 3));
    relaxjit(1, refusals[_i].line);
    EXPECT_IN(err, refusals[_i].cause);
    ck_assert_str_eq(out, "");
    ck_assert(!exists("out.npz"));
    write_text("out.npz", "earlier");
    relaxjit(1, refusals[_i].line);
    read_text("out.npz", out);
    ck_assert_str_eq(out, "earlier");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    tcase_add_test(tests, weights_may_be_among_the_inputs);
    tcase_add_test(tests, the_frameworks_names_are_understood);
    tcase_add_test(tests, an_exact_name_wins);
    tcase_add_test(tests, two_candidates_are_both_named);
    tcase_add_test(tests, one_tensor_serves_one_parameter);
    tcase_add_test(tests, a_missing_name_is_set_against_what_the_file_has);
    tcase_add_test(tests, attached_weights_stand_in_for_those_not_given);
    tcase_add_test(tests, tuples_shapes_and_scalars_go_in_and_come_out);
    tcase_add_test(tests, an_array_must_fit_its_shape_or_scalar);
    tcase_add_test(tests, every_kind_of_element_is_shown);
    tcase_add_test(tests, made_up_values_are_the_same_each_time_and_yield_to_files);
    tcase_add_test(tests, made_up_values_suit_their_dtype_and_fan_in);
    tcase_add_test(tests, symbolic_sizes_are_small_and_within_their_bounds);
    tcase_add_test(tests, symbolic_sizes_come_from_given_values_and_then_from_dim);
    tcase_add_test(tests, what_cannot_be_made_up_is_refused);
    tcase_add_loop_test(tests, a_refusal_names_its_cause_and_leaves_the_output_file_as_it_was, 0,
                        COUNT(refusals));
}

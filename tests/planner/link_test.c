/* relaxjit.link_params: constants inside their kernels. */
#include "ir/constant.h"
#include "ir/equal.h"
#include "ir/script/script.h"
#include "jit/module.h"
#include "planner/passes/link_params.h"
#include "tests/planner/lowering.h"
#include "tests/support/networks.h"

#include <math.h>

static rxj_config *linking(bool links, bool fuses) {
    rxj_config *config = config_with("relaxjit.link_params", links ? "true" : "false");
    EXPECT_OK(rxj_config_set(config, "relaxjit.fuse", fuses ? "true" : "false"));
    return config;
}

/* Takes over `text`. */
static rxj_module *read_back(rxj_text *text) {
    rxj_module *module = parse_module(text->data);
    rxj_text_release(text);
    return module;
}

/* Takes over `config`. */
static rxj_text emitted(const rxj_module *module, const char *format, rxj_config *config) {
    rxj_text text = {0};
    EXPECT_OK(rxj_module_emit(module, format, config, &text));
    rxj_config_release(config);
    return text;
}

/* ---- The pass ---- */

START_TEST(constants_that_can_be_linked_are) {
    rxj_module *made = read_module("tests/planner/data/link.before.py"),
               *expected = read_module("tests/planner/data/link.after.py");
    for (int round = 0; round < 2; round++) {
        made = lower_with(made, "LinkParams", config_with(NULL, NULL));
        expect_equal_modules(made, expected);
    }
    rxj_module_release(made);
    rxj_module_release(expected);
}
END_TEST

START_TEST(linking_changes_no_result) {
    runner r = start(read_module("tests/planner/data/link.before.py"), linking(_i & 1, _i & 2));
    for (int round = 0; round < 2; round++)
        EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2, 3))), -7, 29, 47);
    stop(&r);
}
END_TEST

START_TEST(equal_constants_are_one_read_only_global) {
    bool is_cpu = rxj_is(default_target, "cpu");
    rxj_module *module = read_module("tests/planner/data/link.before.py");
    rxj_text text = emitted(module, is_cpu ? "llvm" : "ptx", linking(true, false));
    const char *two_three_four =
        is_cpu ? "constant [12 x i8] c\"\\00\\00\\00@\\00\\00@@\\00\\00\\80@\", align 64"
               : "[12] = {0, 0, 0, 64, 0, 0, 64, 64, 0, 0, 128, 64}";
    const char *first = strstr(text.data, two_three_four);
    ck_assert_ptr_nonnull(first);
    ck_assert_ptr_null(strstr(first + 1, two_three_four));
    ck_assert(is_cpu || strstr(text.data, ".global .align 64 .b8 literal"));
    rxj_text_release(&text);
    rxj_module_release(module);
}
END_TEST

START_TEST(a_constant_that_does_not_fit_is_still_refused) {
    runner r = start(
        parse_module(WITH_KERNELS("x: R.Tensor(('m',), 'float32')",
                                  " return R.call_tir(add, (R.const([1.0, 2.0]), x), " PAIR ")\n")),
        linking(true, true));
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(10, 20))), 11, 22);
    EXPECT_ERROR(try_call(&r, "main", ARGS(VECTOR(1, 2, 3))), "dimension 0 of b in add");
    stop(&r);
}
END_TEST

static const struct {
    const char *dtype, *shape, *elements;
} oddities[] = {
    {"float32", "(5,)", "[float('inf'), float('-inf'), float('nan'), -0.0, 1e-45]"},
    {"float16", "(3,)", "[1.0, 65504.0, 6e-8]"},
    {"bfloat16", "(2,)", "[1.0, -3e38]"},
    {"float64", "()", "0.1"},
    {"int64", "(1, 2)", "[[-9223372036854775807, 9223372036854775807]]"},
    {"uint64", "(1,)", "[18446744073709551615]"},
    {"bool", "(2,)", "[True, False]"},
    {"int8", "(0,)", "[]"},
};

START_TEST(every_dtype_and_rank_reads_back) {
    rxj_context c = {0};
    const char *dtype = oddities[_i].dtype, *shape = oddities[_i].shape;
    rxj_module *linked =
        lower_with(parse_module(rxj_format(
                       &c,
                       "@T.prim_func(s_tir=True)\ndef k(w: T.Buffer(%s, '%s')):\n T.evaluate(0)\n"
                       "@R.function(pure=False)\ndef main():\n k(R.const(%s, '%s'))\n return ()\n",
                       shape, dtype, oddities[_i].elements, dtype)),
                   "LinkParams", config_with(NULL, NULL));
    ck_assert_int_eq(count_in(linked, "T.allocate_const"), 1);
    rxj_text text = {0};
    EXPECT_OK(rxj_module_print(linked, &text));
    rxj_module *again = read_back(&text);
    expect_equal_modules(linked, again);
    rxj_module_release(linked);
    rxj_module_release(again);
    rxj_context_clear(&c);
}
END_TEST

/* ---- Networks whose weights are constants ---- */

static void put_constants_for_weights(rxj_rewriter *w) {
    const network *net = w->data;
    for (size_t i = net->input_count; i < net->args.count; i++)
        rxj_put(w->c, &w->replaced, w->func->params.at[i],
                rxj_constant(w->c, &net->args.at[i].tensor));
    w->func->params.count = net->input_count;
}

static rxj_string print_with_constants(rxj_context *c, const rxj_program *program,
                                       const void *net) {
    rxj_rewrite rewrite = {.begin = put_constants_for_weights};
    return rxj_print_script(c, rxj_rewrite_program(c, program, rewrite, (void *)net));
}

static rxj_module *with_constants(const network *net) {
    rxj_module *module = parse_module(net->script);
    rxj_text text = {0};
    EXPECT_OK(rxj_module_text(module, print_with_constants, net, &text));
    rxj_module_release(module);
    return read_back(&text);
}

static rxj_module *scheduled(const rxj_module *module, bool links, bool fuses) {
    rxj_text text = emitted(module, "tir", linking(links, fuses));
    return read_back(&text);
}

typedef RXJ_VEC(rxj_kernel *) kernels;

static kernels kernels_called(rxj_context *c, const rxj_program *program) {
    kernels called = {0};
    rxj_exprs args = {0};
    RXJ_EACH (func, program->funcs)
        RXJ_EACH (binding, func->body.bindings)
            if (rxj_called_kernel(program, binding->value, &args))
                RXJ_PUSH(c, called, rxj_called_kernel(program, binding->value, &args));
    return called;
}

/* Linking before scheduling gives the kernels that linking afterwards gives. */
static void expect_same_schedule(rxj_context *c, const rxj_module *module, bool fuses) {
    rxj_module *before = scheduled(module, true, fuses),
               *after = lower_with(scheduled(module, false, fuses), "LinkParams",
                                   config_with(NULL, NULL));
    kernels found = kernels_called(c, before->program), wanted = kernels_called(c, after->program);
    ck_assert_uint_eq(found.count, wanted.count);
    ck_assert_uint_gt(found.count, 0);
    for (size_t i = 0; i < found.count; i++)
        ck_assert_msg(rxj_kernels_equal(c, found.at[i], wanted.at[i]), "%s differs",
                      found.at[i]->name);
    rxj_module_release(before);
    rxj_module_release(after);
}

/* Takes over `module`, which runs as it is printed after linking. */
static runner start_from_linked_text(rxj_module *module, bool fuses) {
    rxj_module *linked = lower_with(module, "LinkParams", config_with(NULL, NULL));
    rxj_text text = {0};
    EXPECT_OK(rxj_module_print(linked, &text));
    ck_assert_ptr_null(strstr(text.data, "metadata"));
    rxj_module *again = read_back(&text);
    expect_equal_modules(linked, again);
    rxj_module_release(linked);
    return start(again, linking(false, fuses));
}

/* The same schedule adds in the same order. */
static void check_network(rxj_context *c, const network *net, bool fuses) {
    rxj_module *module = with_constants(net);
    expect_same_schedule(c, module, fuses);
    runner plain = start(rxj_module_retain(module), linking(false, fuses));
    runner linked = start_from_linked_text(module, fuses);
    const rxj_value *wanted = call(&plain, "main", net->args.at, net->input_count),
                    *found = call(&linked, "main", net->args.at, net->input_count);
    for (size_t i = 0; i < wanted->tuple.count; i++) {
        const DLTensor *tensor = &wanted->tuple.fields[i].tensor;
        expect_floats(&found->tuple.fields[i], tensor->data, element_count(tensor), __LINE__);
    }
    stop(&plain);
    stop(&linked);
}

static void check_random_network(rxj_context *c, void *seed) {
    network net = random_network(c, *(int *)seed);
    check_network(c, &net, *(int *)seed % 3);
}

START_TEST(a_linked_network_schedules_as_the_unlinked_one) {
    rxj_context c = {0};
    EXPECT_OK(rxj_protect(&c, check_random_network, &_i));
    rxj_context_clear(&c);
}
END_TEST

static const char convolution[] =
    "@T.prim_func(s_tir=True)\n"
    "def conv(x: T.Buffer((8, 9, 9)), w: T.Buffer((32, 8, 3, 3)), b: T.Buffer((32,)),\n"
    "         y: T.Buffer((32, 9, 9))):\n"
    " padded = T.sblock_alloc_buffer((8, 11, 11))\n"
    " total = T.sblock_alloc_buffer((32, 9, 9))\n"
    " for c, i, j in T.grid(8, 11, 11):\n"
    "  padded[c, i, j] = T.if_then_else(0 < i and i < 10 and 0 < j and j < 10,\n"
    "                                   x[c, i - 1, j - 1], T.float32(0))\n"
    " for f, i, j in T.grid(32, 9, 9):\n"
    "  total[f, i, j] = T.float32(0)\n"
    "  for c, p, q in T.grid(8, 3, 3):\n"
    "   total[f, i, j] = total[f, i, j] + padded[c, i + p, j + q] * w[f, c, p, q]\n"
    " for f, i, j in T.grid(32, 9, 9):\n"
    "  y[f, i, j] = T.max(total[f, i, j] + b[f], T.float32(0))\n"
    "@R.function\n"
    "def main(x: R.Tensor((8, 9, 9), 'float32'), w: R.Tensor((32, 8, 3, 3), 'float32'),\n"
    "         b: R.Tensor((32,), 'float32')):\n"
    " y = R.call_tir(conv, (x, w, b), R.Tensor((32, 9, 9), 'float32'))\n"
    " return (y,)\n";

static void check_convolution(rxj_context *c, void *fuses) {
    float numbers[32 * 8 * 3 * 3];
    for (size_t i = 0; i < RXJ_COUNT(numbers); i++)
        numbers[i] = sinf((float)(i * i));
    rxj_value args[] = {TENSOR(F32, numbers, 8, 9, 9), TENSOR(F32, numbers, 32, 8, 3, 3),
                        TENSOR(F32, numbers, 32)};
    network net = {convolution, {args, RXJ_COUNT(args)}, 1};
    check_network(c, &net, *(int *)fuses);
    rxj_module *module = with_constants(&net), *linked = scheduled(module, true, *(int *)fuses);
    ck_assert_int_eq(count_in(linked, "T.allocate_const"), 2);
    if (rxj_is(default_target, "cpu")) {
        ck_assert_int_gt(count_in(linked, "T.Ramp"), 0);
        ck_assert_int_eq(count_in(linked, "def main_bind"), *(int *)fuses); /* packs only once */
    }
    rxj_module_release(linked);
    rxj_module_release(module);
}

START_TEST(a_linked_convolution_schedules_as_the_unlinked_one) {
    rxj_context c = {0};
    EXPECT_OK(rxj_protect(&c, check_convolution, &_i));
    rxj_context_clear(&c);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, constants_that_can_be_linked_are);
    tcase_add_loop_test(tests, linking_changes_no_result, 0, 4);
    tcase_add_test(tests, equal_constants_are_one_read_only_global);
    tcase_add_test(tests, a_constant_that_does_not_fit_is_still_refused);
    tcase_add_loop_test(tests, every_dtype_and_rank_reads_back, 0, RXJ_COUNT(oddities));
    tcase_add_loop_test(tests, a_linked_network_schedules_as_the_unlinked_one, 0, 8);
    tcase_add_loop_test(tests, a_linked_convolution_schedules_as_the_unlinked_one, 0, 2);
}

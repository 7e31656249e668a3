/* Modules are linked into one. */
#include "ir/containers.h"
#include "tests/support/programs.h"
#include "tests/support/random_module.h"
#include "tests/support/run.h"

#include <stdio.h>
#include <stdlib.h>

/* Its `main` takes `by` times its input, by way of private functions. */
#define SCALES(by)                                                                                 \
    "@I.ir_module\nclass Module:\n"                                                                \
    "    @T.prim_func(s_tir=True)\n"                                                               \
    "    def scale(a: T.Buffer(('n',)), out: T.Buffer(('n',))):\n"                                 \
    "        for i in range(n):\n"                                                                 \
    "            out[i] = a[i] * T.float32(" #by ")\n"                                             \
    "    @R.function(private=True)\n"                                                              \
    "    def helper(x: R.Tensor(('n',), 'float32')):\n"                                            \
    "        return R.call_tir(Module.scale, (x,), R.Tensor((n,), 'float32'))\n"                   \
    "    @R.function\n"                                                                            \
    "    def main(x: R.Tensor(('n',), 'float32')):\n"                                              \
    "        return Module.helper(x)\n"                                                            \
    "    @R.function\n"                                                                            \
    "    def pick(x: R.Tensor((" #by ",), 'float32'), i: R.Tensor((1,), 'int64')):\n"              \
    "        return R.take(x, i, axis=0)\n"

static const char affine[] =
    "@R.function\n"
    "def main(x: R.Tensor(('n',), 'float32'), w: R.Tensor((1,), 'float32')):\n"
    "    R.func_attr({'num_input': 1, 'tir_var_upper_bound': {'n': 4}})\n"
    "    with R.dataflow():\n"
    "        y = R.add(R.multiply(x, R.exp(R.subtract(w, w))), w)\n"
    "        R.output(y)\n"
    "    return y\n";

/* A function of a vector `x` of `m` floats. */
#define CALLER(name, body)                                                                         \
    "@R.function\ndef " name "(x: R.Tensor(('m',), 'float32')):\n    m = T.int64()\n    " body "\n"
#define CALL(callee, args)                                                                         \
    "R.call_pure_packed('" callee "', " args ", ty_args=R.Tensor((m,), 'float32'))"

typedef struct part {
    const char *name, *text;
} part;

#define PARTS(...) (part[]){__VA_ARGS__}, RXJ_COUNT(((part[]){__VA_ARGS__}))

/* The files are 0.py, 1.py and so on. The linked module must hold on to them by itself. */
static rxj_status try_link(const part *parts, size_t count, rxj_module **out) {
    rxj_module *modules[3] = {0};
    const char *names[3] = {0};
    for (size_t i = 0; i < count; i++) {
        names[i] = parts[i].name;
        EXPECT_OK(rxj_module_parse(parts[i].text, strlen(parts[i].text),
                                   (char[]){'0' + i, '.', 'p', 'y', 0}, &modules[i]));
    }
    rxj_status status = rxj_module_link((const rxj_module **)modules, names, count, out);
    for (size_t i = 0; i < count; i++)
        rxj_module_release(modules[i]);
    return status;
}

static rxj_module *linked(const part *parts, size_t count) {
    rxj_module *module = NULL;
    rxj_text text = {0};
    EXPECT_OK(try_link(parts, count, &module));
    EXPECT_OK(rxj_module_print(module, &text));
    rxj_module *read = parse_module(text.data);
    expect_equal_modules(module, read);
    rxj_module_release(read);
    rxj_text_release(&text);
    return module;
}

START_TEST(each_module_keeps_its_own_functions) {
    runner r = start(linked(PARTS({"twice", SCALES(2)}, {NULL, SCALES(3)})), NULL);
    EXPECT_FLOATS(call(&r, "twice", ARGS(VECTOR(1, 2))), 2, 4);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2))), 3, 6);
    stop(&r);
}
END_TEST

START_TEST(a_fault_names_its_own_file_and_line) {
    rxj_module *inner = linked(PARTS({"a", SCALES(2)}, {"b", SCALES(3)})), *outer = NULL,
               *first = parse_module(affine);
    EXPECT_OK(rxj_module_link((const rxj_module *[]){first, inner}, NULL, 2, &outer));
    rxj_module_release(first);
    rxj_module_release(inner);
    runner r = start(outer, NULL);
    rxj_value stray = TENSOR(I64, (int64_t[]){7}, 1);
    EXPECT_ERROR(try_call(&r, "a_pick", ARGS(VECTOR(1, 2), stray)), "0.py:15:16");
    EXPECT_ERROR(try_call(&r, "b_pick", ARGS(VECTOR(1, 2, 3), stray)), "1.py:15:16");
    stop(&r);
}
END_TEST

START_TEST(one_calls_the_functions_of_another) {
    runner r = start(
        linked(PARTS(
            {NULL,
             CALLER("main",
                    "y = " CALL("twice", "x") "\n    return R.call_dps_packed("
                                              "'thrice_scale', (y,), R.Tensor((m,), 'float32'))")},
            {"twice", SCALES(2)}, {"thrice", SCALES(3)})),
        NULL);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2, 3))), 6, 12, 18);
    stop(&r);
}
END_TEST

START_TEST(weights_that_a_call_leaves_out_become_the_callers) {
    rxj_module *module = linked(
        PARTS({NULL, CALLER("main", "return " CALL("both", "x"))},
              {NULL, CALLER("both", "y = " CALL("shift", "x") "\n    return " CALL("shift", "y"))},
              {"shift", affine}));
    ck_assert(schedule_has(module, "main_bind"));
    runner r = start(module, NULL);
    const rxj_function *entry = function_named(&r, "main");
    ck_assert_uint_eq(entry->weight_count, 1);
    ck_assert_str_eq(entry->parameters[1]->name, "both.shift.w");
    EXPECT_OK(rxj_bind(r.instance, entry, ARGS(VECTOR(10))));
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2))), 21, 22);
    EXPECT_FLOATS(call(&r, "shift", ARGS(VECTOR(1, 2), VECTOR(5))), 6, 7);
    EXPECT_ERROR(try_call(&r, "main", ARGS(VECTOR(1, 2, 3, 4, 5))), "bound");
    stop(&r);
}
END_TEST

START_TEST(a_call_may_give_the_weights) {
    runner r = start(
        linked(PARTS({NULL, CALLER("main", "return " CALL("shift", "x, R.const([7], 'float32')"))},
                     {"shift", affine})),
        NULL);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2))), 8, 9);
    stop(&r);
}
END_TEST

static const struct {
    part parts[3];
    const char *words;
} refusals[] = {
    {{{NULL, SCALES(2)}, {NULL, SCALES(3)}}, "0.py and 1.py both have a function named main"},
    {{{"a", SCALES(2)}, {"a", affine}}, "both have a function named a\n"},
    {{{"a b", SCALES(2)}}, "'a b' is not an identifier"},
    {{{"a", SCALES(2)}, {NULL, CALLER("f", "return " CALL("a", "x, x"))}},
     "1.py:4:12: error: a takes 1 arguments, but is given 2"},
    {{{"a", affine}, {NULL, CALLER("f", "return " CALL("a", "R.astype(x, 'int8')"))}},
     "x of a is R.Tensor((m,), dtype=\"int8\")"},
    {{{"a", SCALES(2)},
      {NULL, CALLER("f", "return R.call_pure_packed('a', x, ty_args=R.Shape([m]))")}},
     "the result of a is"},
    {{{"a", SCALES(2)}, {NULL, CALLER("f", "return " CALL("a_scale", "x"))}},
     "so it takes R.call_dps_packed"},
    {{{"a", SCALES(2)},
      {NULL, CALLER("f", "return R.call_dps_packed('a', (x,), R.Tensor((m,), 'float32'))")}},
     "so it takes R.call_pure_packed"},
    {{{"a", "@R.function(pure=False)\ndef main(x: R.Any):\n    return x\n"},
      {NULL, CALLER("f", "return " CALL("a", "x"))}},
     "a is not pure"},
    {{{"a", affine},
      {NULL, CALLER("f", "y = " CALL("a", "x") "\n    return " CALL("g", "y"))},
      {NULL, CALLER("g", "return " CALL("f", "x"))}},
     "f calls itself"},
    {{{"a", affine},
      {NULL, CALLER("f", "y = " CALL("g", "x") "\n    return " CALL("a", "y"))},
      {NULL, CALLER("g", "return " CALL("f", "x"))}},
     "so it cannot take over the weights"},
    {{{"a", "@I.ir_module\nclass M:\n    I.module_attrs({'system_lib_prefix': 'a'})\n"},
      {"b", "@I.ir_module\nclass M:\n    I.module_attrs({'system_lib_prefix': 'b'})\n"}},
     "the modules differ in their system_lib_prefix"},
};

START_TEST(what_cannot_be_linked_is_refused) {
    const part *parts = refusals[_i].parts;
    size_t count = parts[2].text ? 3 : parts[1].text ? 2 : 1;
    EXPECT_ERROR(try_link(parts, count, &(rxj_module *){NULL}), refusals[_i].words);
}
END_TEST

/* Whatever the copying missed would be a variable of the old module's, or a difference. */
static void link_alone(rxj_context *c, void *data) {
    int seed = *(int *)data;
    const char *text = seed % 2 ? random_program(c, seed)
                                : random_module(c, seed, (random_options){{9, 5}, 10000});
    rxj_module *module = parse_module(text), *copy = linked(PARTS({NULL, text}));
    expect_equal_modules(module, copy);
    rxj_module_release(module);
    rxj_module_release(copy);
}

START_TEST(a_module_alone_is_unchanged) {
    rxj_context c = {0};
    EXPECT_OK(rxj_protect(&c, link_alone, &_i));
    rxj_context_clear(&c);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, each_module_keeps_its_own_functions);
    tcase_add_test(tests, a_fault_names_its_own_file_and_line);
    tcase_add_test(tests, one_calls_the_functions_of_another);
    tcase_add_test(tests, weights_that_a_call_leaves_out_become_the_callers);
    tcase_add_test(tests, a_call_may_give_the_weights);
    tcase_add_loop_test(tests, what_cannot_be_linked_is_refused, 0, RXJ_COUNT(refusals));
    tcase_add_loop_test(tests, a_module_alone_is_unchanged, 0, 20);
}

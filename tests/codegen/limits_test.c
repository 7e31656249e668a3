/* Past each limit there is an error that names it, and the next call works. */
#include "tests/support/run.h"
#include "tests/support/source.h"

#include <string.h>
#include <unistd.h>

#define KERNEL_START "@T.prim_func\ndef kernel(x: T.Buffer((8,)), y: T.Buffer((8,))):\n"
#define KERNEL_END                                                                                 \
    "@R.function\ndef main(x: R.Tensor((8,), 'float32')):\n"                                       \
    " return R.call_tir(kernel, (x,), R.Tensor((8,), 'float32'))\n"

START_TEST(a_huge_source_is_refused_unread) {
    char path[] = P_tmpdir "/relaxjit-limits-XXXXXX";
    int file = mkstemp(path);
    ck_assert_int_eq(ftruncate(file, ((off_t)16 << 30) + 1), 0);
    close(file);
    rxj_module *module = NULL;
    rxj_status status = rxj_module_read(path, &module);
    unlink(path);
    EXPECT_ERROR(status, "larger than the limit of 16 GiB");
}
END_TEST

START_TEST(lanes_of_an_index_and_of_an_element_count_together) {
    static const char text[] = "@T.prim_func\ndef f(a: T.Buffer((300,), 'float32x256')):\n"
                               " a[T.Ramp(0, 1, 256)] = a[T.Ramp(1, 1, 256)]\n";
    rxj_module *module = NULL;
    EXPECT_ERROR(rxj_module_parse(text, sizeof text - 1, "f.py", &module),
                 "more lanes than the limit of 256");
}
END_TEST

START_TEST(a_tensor_names_the_limit_that_it_passes) {
    runner r = start(parse_module("@R.function\ndef main(x: R.Tensor):\n return x\n"), NULL);
    int64_t ones[33];
    for (int i = 0; i < 33; i++)
        ones[i] = 1;
    rxj_value x = VECTOR(5);
    x.tensor.shape = ones;
    x.tensor.ndim = 33;
    EXPECT_ERROR(try_call(&r, "main", &x, 1), "more dimensions than the limit of 32");
    EXPECT_ERROR(try_call(&r, "main", ARGS(TENSOR(F32, FLOATS(5), 1 << 23, 1 << 22))),
                 "the limit is 70368744177664 bytes");
    x.tensor.ndim = 32;
    EXPECT_FLOATS(call(&r, "main", &x, 1), 5);
    stop(&r);
}
END_TEST

static const struct {
    const char *function;
    int64_t size;
    const char *words;
} huge_tensors[] = {
    {"result", 1 << 23, "huge.py:11:9: in result: cannot allocate"},
    {"result", INT64_C(1) << 32, "huge.py:11:9: in result: a size overflows"},
    {"temporary", 1 << 23, "huge.py:18:9: in temporary: cannot allocate"},
    {"temporary", INT64_C(1) << 32, "huge.py:18:9: in temporary: a size overflows"},
    {"constant", 1, "huge.py:23:9: in constant: cannot allocate"},
};

START_TEST(too_large_a_tensor_names_its_line) {
    runner r = start(read_module("tests/codegen/data/huge.py"), NULL);
    for (size_t i = 0; i < sizeof huge_tensors / sizeof *huge_tensors; i++) {
        rxj_value size = {.kind = RXJ_SHAPE, .shape = {&huge_tensors[i].size, 1}};
        EXPECT_ERROR(
            try_call(&r, huge_tensors[i].function, ARGS(TENSOR(F32, FLOATS(1), 1, 1), size)),
            huge_tensors[i].words);
    }
    stop(&r);
}
END_TEST

static int depth_of(const rxj_value *value) {
    return value->kind == RXJ_TUPLE ? 1 + depth_of(value->tuple.fields) : 0;
}

static void *nest_tuples(void *unused) {
    runner r = start(parse_module("@R.function\ndef wrap(x: R.Any):\n return (x,)\n"), NULL);
    rxj_value nested[601] = {INTEGER(7)}, cycle = {RXJ_TUPLE, .tuple = {&cycle, 1}};
    for (int i = 1; i <= 600; i++)
        nested[i] = (rxj_value){RXJ_TUPLE, .tuple = {&nested[i - 1], 1}};
    EXPECT_ERROR(try_call(&r, "wrap", &cycle, 1), "nested more deeply than the limit of 600");
    EXPECT_ERROR(try_call(&r, "wrap", &nested[600], 1), "nested more deeply than the limit of 600");
    ck_assert_int_eq(depth_of(call(&r, "wrap", &nested[590], 1)), 591);
    stop(&r);
    return unused;
}

START_TEST(tuples_nest_only_so_deep) {
    on_a_small_stack(nest_tuples, NULL);
}
END_TEST

/* Each buffer takes 4 KiB, and adds 1. */
static rxj_module *with_local_buffers(int count) {
    char *text = repeated_source(KERNEL_START " for i in range(8):\n  y[i] = x[i]\n",
                                 "  b$ = T.alloc_buffer((1024,))\n  b$[i * 99] = y[i]\n"
                                 "  y[i] = b$[i * 99] + T.float32(1)\n",
                                 count, KERNEL_END);
    rxj_module *module = parse_module(text);
    free(text);
    return module;
}

static void *fill_the_stack(void *unused) {
    EXPECT_ERROR(try_compile(with_local_buffers(200)), "more stack than the limit of 208 KiB");
    runner r = start(with_local_buffers(50), NULL);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(0, 1, 2, 3, 4, 5, 6, 7))), 50, 51, 52, 53, 54, 55,
                  56, 57);
    stop(&r);
    return unused;
}

START_TEST(a_kernel_takes_only_so_much_stack) {
    on_a_small_stack(fill_the_stack, NULL);
}
END_TEST

START_TEST(a_kernel_of_thousands_of_statements_is_left_unoptimised) {
    char *text = repeated_source(KERNEL_START " for i in range(8): y[i] = x[i]\n",
                                 " y[$ % 8] = y[$ % 8] + T.float32(1)\n", 2400, KERNEL_END);
    rxj_module *module = parse_module(text);
    free(text);
    rxj_text ir = {0};
    EXPECT_OK(rxj_module_emit(module, "llvm", NULL, &ir));
    ck_assert(strstr(ir.data, "optnone\ndefine internal void @kernel."));
    rxj_text_release(&ir);
    runner r = start(module, NULL);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(0, 1, 2, 3, 4, 5, 6, 7))), 300, 301, 302, 303, 304,
                  305, 306, 307);
    stop(&r);
}
END_TEST

START_TEST(a_long_loop_is_not_unrolled) {
    default_target = _i ? "cuda" : "cpu";
    rxj_module *module =
        parse_module(KERNEL_START " for i in T.thread_binding(8, thread='threadIdx.x'):\n"
                                  "  y[i] = x[i]\n"
                                  "  for j in T.unroll(100000):\n"
                                  "   for k in T.unroll(100000):\n"
                                  "    y[i] = y[i] * x[(j + k) % 8] + T.float32(1)\n" KERNEL_END);
    rxj_config *config = config_with(NULL, NULL);
    rxj_text code = {0};
    EXPECT_OK(rxj_module_emit(module, _i ? "ptx" : "asm", config, &code));
    ck_assert_uint_lt(code.size, 100000);
    rxj_text_release(&code);
    rxj_config_release(config);
    rxj_module_release(module);
    default_target = "cpu";
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_huge_source_is_refused_unread);
    tcase_add_test(tests, lanes_of_an_index_and_of_an_element_count_together);
    tcase_add_test(tests, a_tensor_names_the_limit_that_it_passes);
    tcase_add_test(tests, too_large_a_tensor_names_its_line);
    tcase_add_test(tests, tuples_nest_only_so_deep);
    tcase_add_test(tests, a_kernel_takes_only_so_much_stack);
    tcase_add_test(tests, a_kernel_of_thousands_of_statements_is_left_unoptimised);
    tcase_add_loop_test(tests, a_long_loop_is_not_unrolled, 0, 2);
}

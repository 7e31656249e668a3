/* Operators that index by symbolic sizes fuse with what reads them, and check no access that the
 * host can. At any sizes they give what their loops give with every access checked, or are refused
 * just where those are. */
#include "ir/containers.h"
#include "tests/support/guard_pages.h"

enum { CALLS = 300, MAX_SIZE = 9, TENSORS = 3 };

/* `k` and `l` may be negative. */
static const char *const operators[] = {
    "R.strided_slice(x, [1], [k], [l])",
    "R.strided_slice(x, [1], [k], [l], assume_inbound=True)",
    "R.strided_slice(x, [1], [k], [l], [p - 3])",
    "R.matmul(R.strided_slice(x, [1], [k], [l]), z)",
    "R.split(x, [k, l], 1)[1]",
    "R.concat([x, z, x], 0)",
    "R.slice_scatter(x, z, k, l, 2)",
    "R.nn.pad(x, [k, l, l, 1])",
    "R.nn.pad(x, [k, l, 3, 4], 'reflect')",
    "R.nn.pad(x, [1, 2, k, l], 'replicate')",
    "R.nn.pad(x, [k, 0, 0, l], 'circular')",
    "R.reshape(x, [p, -1])",
    "R.broadcast_to(x, [p, q])",
    "R.add(x, z)",
    "R.repeat(x, p, 1)",
    "R.take(x, R.prim_value(k), 0)",
    "R.take(x, ids, 0, 'wrap')",
    "R.take(x, ids, 1, 'signed')",
    "R.gather_elements(x, R.broadcast_to(ids, [p, q]), 1)",
};

static rxj_module *module_of(rxj_context *c, const char *operator) {
    return parse_module(rxj_format(
        c,
        "@R.function\ndef main(s: R.Shape(['a', 'b']), x: R.Tensor(('n', 'm'), 'float32'),\n"
        "         z: R.Tensor(('p', 'm'), 'float32'), ids: R.Tensor(('q',), 'int64')):\n"
        " a, b = T.int64(), T.int64()\n k = a - 4\n l = b - 4\n return R.negative(%s)\n",
        operator));
}

static int count_of(const char *text, const char *words) {
    const char *found = strstr(text, words);
    return found ? 1 + count_of(found + 1, words) : 0;
}

START_TEST(an_operator_is_fused_and_checks_only_its_data) {
    rxj_context c = {0};
    rxj_module *module = module_of(&c, operators[_i]);
    rxj_text text = {0};
    EXPECT_OK(rxj_module_emit(module, "tir", NULL, &text));
    ck_assert_int_eq(count_of(text.data, "alloc_tensor("), 1 + count_of(text.data, "def pack"));
    if (!strstr(operators[_i], "ids"))
        ck_assert_int_eq(count_of(text.data, "T.checked_index"),
                         count_of(text.data, "T.evaluate(T.checked_index"));
    rxj_text_release(&text);
    rxj_module_release(module);
    rxj_context_clear(&c);
}
END_TEST

/* Returns whether the call was accepted. */
static bool compare_call(runner *fused, runner *plain, guarded memory, uint64_t *random) {
    int64_t sizes[6], ids[MAX_SIZE];
    float x[MAX_SIZE * MAX_SIZE];
    for (size_t i = 0; i < RXJ_COUNT(sizes); i++)
        sizes[i] = random_below(random, MAX_SIZE + 1);
    for (size_t i = 0; i < RXJ_COUNT(ids); i++)
        ids[i] = random_below(random, 6) - 2;
    for (size_t i = 0; i < RXJ_COUNT(x); i++)
        x[i] = (float)random_below(random, 100);
    rxj_value args[] = {{RXJ_SHAPE, .shape = {sizes, 2}},
                        TENSOR(F32, x, sizes[2], sizes[3]),
                        TENSOR(F32, x, sizes[4], sizes[3]),
                        TENSOR(I64, ids, sizes[5])};
    for (size_t i = 0; i < TENSORS; i++)
        move_to_edge(memory, i, &args[i + 1].tensor, random_below(random, 2));
    rxj_status found = try_call(fused, "main", args, RXJ_COUNT(args)),
               expected = try_call(plain, "main", args, RXJ_COUNT(args));
    ck_assert_msg(rxj_status_code(found) == rxj_status_code(expected), "only one says %s",
                  rxj_status_message(found ? found : expected));
    bool is_accepted = !found;
    if (is_accepted)
        expect_floats(&fused->result, plain->result.tensor.data,
                      element_count(&plain->result.tensor), __LINE__);
    rxj_status_release(found);
    rxj_status_release(expected);
    return is_accepted;
}

START_TEST(each_call_is_right_or_refused) {
    rxj_context c = {0};
    rxj_config *checking = config_with("relaxjit.check_bounds", "true");
    EXPECT_OK(rxj_config_set(checking, "relaxjit.fuse", "false"));
    runner fused = start(module_of(&c, operators[_i]), NULL),
           plain = start(module_of(&c, operators[_i]), checking);
    guarded memory = map_pages(TENSORS);
    uint64_t random = (uint64_t)_i;
    int accepted = 0;
    for (int call = 0; call < CALLS; call++)
        accepted += compare_call(&fused, &plain, memory, &random);
    ck_assert_int_gt(accepted, 0);
    unmap_pages(memory);
    stop(&fused);
    stop(&plain);
    rxj_context_clear(&c);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, an_operator_is_fused_and_checks_only_its_data, 0,
                        RXJ_COUNT(operators));
    tcase_add_loop_test(tests, each_call_is_right_or_refused, 0, RXJ_COUNT(operators));
}

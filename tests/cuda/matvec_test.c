/* Products with few rows, what is folded into them, and launches that run side by side. */
#include "tests/cuda/beside_cpu.h"

#define WIDE(w) "R.astype(" w ", 'float32')"

static const struct product {
    const char *script, *plan;
    bool is_ragged; /* so that sectors are not whole */
} products[] = {
    {MAIN(X("'n', 1024") T("w", "40, 32, 16", "uint8") T("s", "40, 32", "float16"),
          "return R.nn.quantized_linear(x, w, s)"),
     "weights: 32 in 16 bytes, summed before"},
    {MAIN(X("'n', 512") T("w", "19, 16, 32", "uint8") T("s", "19, 16", "float32")
              T("z", "19, 16", "uint8") T("b", "19,", "float32"),
          "return R.nn.quantized_linear(x, w, s, z, b, bits=8)"),
     "weights: 16 in 16 bytes, summed before"},
    {MAIN(X("'n', 4608") T("w", "9, 36, 64", "uint8") T("s", "9, 36", "bfloat16")
              T("z", "9, 36", "float16"),
          "return R.nn.quantized_linear(x, w, s, z)"),
     "weights: 32 in 16 bytes", true},
    {MAIN(X("'n', 224") T("w", "33, 14, 4", "uint8") T("s", "33, 14", "float16"),
          "return R.nn.quantized_linear(x, w, s, bits=2)"),
     "weights: 32 in 8 bytes, summed before", true},
    {MAIN(X("'n', 2560") T("w", "16, 2560", "float16"), "return R.linear(x, " WIDE("w") ")"),
     "weights: 8 in 16 bytes"},
    {MAIN(X("'n', 12") T("w", "70, 12", "bfloat16"), "return R.linear(x, " WIDE("w") ")"),
     "weights: 4 in 8 bytes", true},
    {MAIN(X("'n', 256") T("w", "24, 256", "int8") T("s", "24, 1", "float32"),
          "R.func_attr({'num_input': 1})\n    return R.linear(x, R.multiply(" WIDE("w") ", s))"),
     "weights: 16 in 16 bytes, summed before"},
    {MAIN(X("'n', 128") T("w", "24, 128", "float32"), "return R.matmul(w, R.permute_dims(x))"),
     "weights: 4 in 16 bytes"},
};

START_TEST(weights_are_read_once_and_in_wide_loads) {
    static const int rows[] = {0, 1, 2, 7, 9};
    const struct product *p = &products[_i];
    comparison both;
    ck_assert(is_planned(p->script, p->plan));
    start_comparison(&both, p->script);
    for (size_t i = 0; i < RXJ_COUNT(rows); i++) {
        draw_arguments(&both, rows[i]);
        compare(&both, 1e-5);
        standin_counters n = both.counters;
        if (rows[i] != 1 && rows[i] != 2)
            continue;
        EXPECT_COUNT(n.launches, 1);
        EXPECT_COUNT(n.local_requests, 0);
        EXPECT_COUNT(n.shared_loads.conflicts + n.shared_stores.conflicts, 0);
        ck_assert(p->is_ragged || 10 * n.global_loads.used_bytes >=
                                      9 * n.global_loads.sectors * STANDIN_SECTOR_BYTES);
    }
    stop_comparison(&both);
}
END_TEST

/* With 8 multiprocessors a team takes several columns, and there are more than fill the blocks. */
START_TEST(a_team_takes_several_columns) {
    static const char script[] =
        MAIN(X("3, 96") T("w", "2099, 3, 16", "uint8") T("s", "2099, 3", "float16"),
             "return R.nn.quantized_linear(x, w, s)");
    comparison both;
    start_comparison_with(&both, script, "relaxjit.multiprocessors", "8");
    draw_arguments(&both, 0);
    compare(&both, 1e-5);
    EXPECT_COUNT(both.counters.global_stores.distinct_bytes, 3L * 2099 * 4);
    stop_comparison(&both);
}
END_TEST

/* A code at its zero point times an infinite scale is a NaN, and a huge scale overflows a weight
 * even where the input is tiny. */
START_TEST(scales_that_are_not_finite_come_out_as_written) {
    comparison both;
    start_comparison(&both, MAIN(X("1, 64") T("w", "16, 2, 16", "uint8") T("s", "16, 2", "float32"),
                                 "return R.nn.quantized_linear(x, w, s)"));
    draw_arguments(&both, 0);
    for (size_t i = 0; i < 64; i++)
        set_element(&both, 0, i, (number){.real = 1e-30});
    for (size_t i = 0; i < 96; i++)
        set_element(&both, 1, i, (number){.integer = i ? 0xff : 0xf8});
    set_element(&both, 2, 0, (number){.real = INFINITY});
    set_element(&both, 2, 2, (number){.real = 1e38});
    set_element(&both, 2, 4, (number){.real = -INFINITY});
    const float *y = call(&both.gpu, "main", both.args, both.count)->tensor.data;
    ck_assert(isnan(y[0]) && y[1] == INFINITY && y[2] == -INFINITY && isfinite(y[3]));
    stop_comparison(&both);
}
END_TEST

#define LAYER(rows)                                                                                \
    X(rows ", 64")                                                                                 \
    T("g", "64,", "float32")                                                                       \
    T("b", "64,", "float32")                                                                       \
    T("u", "96, 64", "float16")                                                                    \
    T("v", "96, 64", "float16") T("w", "32, 2, 16", "uint8") T("s", "32, 2", "float16")
#define RMS "h = R.nn.rms_norm(x, g, axes=[-1])\n    "
#define BY(w) "R.linear(h, " WIDE(w) ")"

static const struct layer {
    const char *script;
    long launches; /* with few rows */
} layers[] = {
    {MAIN(LAYER("'n'"), RMS "return (" BY("u") ", " BY("v") ", R.nn.quantized_linear(h, w, s))"),
     1},
    {MAIN(LAYER("'n'"), "h = R.nn.layer_norm(x, g, b, axes=[-1])\n"
                        "    return R.multiply(R.nn.silu(" BY("u") "), " BY("v") ")"),
     1},
    /* Something else reads the norm, or the first product. */
    {MAIN(LAYER("2"), RMS "return (" BY("u") ", h)"), 2},
    {MAIN(LAYER("2"), RMS "a = " BY("u") "\n    return (R.multiply(a, " BY("v") "), a)"), 2},
    /* The product reads the other one elsewhere, or has another input. */
    {MAIN(LAYER("2"), RMS "return R.multiply(R.flip(" BY("u") ", axis=1), " BY("v") ")"), 2},
    {MAIN(LAYER("2"), RMS "return R.multiply(" BY("u") ", R.linear(x, " WIDE("v") "))"), 2},
    /* The norm is over the other axis, and a softmax has a maximum. */
    {MAIN(LAYER("2"), "h = R.subtract(x, R.mean(x, axis=0, keepdims=True))\n    return " BY("u")),
     2},
    {MAIN(LAYER("2"), "h = R.nn.softmax(x)\n    return " BY("u")), 2},
    /* The second product overtakes a map, and the two maps share a launch too. */
    {MAIN(LAYER("2"),
          RMS "p = R.flip(" BY("u") ", axis=1)\n    q = R.flip(" BY(
              "v") ", axis=0)\n"
                   "    return (R.add(p, R.flip(p, axis=1)), R.add(q, R.flip(q, axis=1)))"),
     2},
};

START_TEST(few_rows_take_few_launches) {
    static const int rows[] = {1, 0, 5, 11};
    comparison both;
    start_comparison(&both, layers[_i].script);
    for (size_t i = 0; i < RXJ_COUNT(rows); i++) {
        draw_arguments(&both, rows[i]);
        compare(&both, 1e-5);
        if (rows[i] == 1 || rows[i] == 5)
            EXPECT_COUNT(both.counters.launches, layers[_i].launches);
    }
    stop_comparison(&both);
}
END_TEST

/* One kernel serves both calls, with its two symbols the other way round. */
START_TEST(launches_side_by_side_keep_their_own_sizes) {
    comparison both;
    start_comparison(&both, MAIN(X("'n', 'm'") T("y", "'m', 'n'", "float32"),
                                 "return (R.flip(x, axis=1), R.flip(y, axis=1))"));
    draw_arguments(&both, 40);
    both.shapes[0][0] = both.shapes[1][1] = 9;
    compare(&both, 0);
    EXPECT_COUNT(both.counters.launches, 1);
    stop_comparison(&both);
}
END_TEST

/* `a` is updated with what a map makes of `x`, and `b` then with `y`. */
static const char updating[] =
    MAIN(T("a", "4, 8", "float32") T("b", "4, 8", "float32") X("2, 8") T("y", "2, 8", "float32"),
         "rows = R.const([3, 1], 'int64')\n"
         "    t = R.cumsum(x, axis=0)\n"
         "    u = R.subtract(t, R.flip(t, axis=1))\n"
         "    c = R.index_put(a, (rows,), u, in_place=True, distinct=True)\n"
         "    d = R.index_put(b, (rows,), y, in_place=True, distinct=True)\n"
         "    return (c, d)");

START_TEST(updates_of_inputs_share_a_launch_only_with_a_promise) {
    comparison both;
    start_comparison_with(&both, updating, "relaxjit.noalias", _i ? "true" : "false");
    draw_arguments(&both, 0);
    compare(&both, 0);
    long copies = standin_is_present() ? standin_get_counters("relaxjit_copy").launches : 0;
    EXPECT_COUNT(both.counters.launches - copies, 3 - _i);
    stop_comparison(&both);
}
END_TEST

START_TEST(products_side_by_side_have_one_workspace) {
    comparison both;
    start_comparison_with(&both,
                          MAIN(X("'n', 16") T("u", "16, 16", "float32") T("v", "24, 16", "float32"),
                               "return (R.linear(x, u), R.linear(x, v))"),
                          "relaxjit.cublas", "always");
    draw_arguments(&both, 12);
    compare(&both, 1e-5);
    size_t mebibytes = rxj_executable_arena_bytes(both.gpu.executable) >> 20;
    ck_assert(mebibytes == 4 || mebibytes == 32);
    stop_comparison(&both);
}
END_TEST

START_TEST(the_lowered_form_reads_back) {
    rxj_module *module = parse_module(layers[0].script);
    rxj_config *config = config_with("relaxjit.target", "cuda");
    rxj_text lowered = {0};
    EXPECT_OK(rxj_module_emit(module, "tir", config, &lowered));
    comparison both = {start(parse_module(lowered.data), config), start(module, NULL)};
    draw_arguments(&both, 1);
    compare(&both, 1e-5);
    rxj_text_release(&lowered);
    stop_comparison(&both);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, weights_are_read_once_and_in_wide_loads, 0, RXJ_COUNT(products));
    tcase_add_test(tests, a_team_takes_several_columns);
    tcase_add_test(tests, scales_that_are_not_finite_come_out_as_written);
    tcase_add_loop_test(tests, few_rows_take_few_launches, 0, RXJ_COUNT(layers));
    tcase_add_loop_test(tests, updates_of_inputs_share_a_launch_only_with_a_promise, 0, 2);
    tcase_add_test(tests, products_side_by_side_have_one_workspace);
    tcase_add_test(tests, the_lowered_form_reads_back);
    tcase_add_test(tests, launches_side_by_side_keep_their_own_sizes);
}

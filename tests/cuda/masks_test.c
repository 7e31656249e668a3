/* Attention skips the keys that a mask hides, and its results stay as they are written. */
#include "tests/cuda/beside_cpu.h"

enum { Q, K, V, MASK };
enum { QUERIES = 80, KEYS = 290, HEAD = 16 };

#define QKV(dtype)                                                                                 \
    T("q", "1, 80, 1, 16", dtype) T("k", "1, 290, 1, 16", dtype) T("v", "1, 290, 1, 16", dtype)
#define BIASED(dtype)                                                                              \
    MAIN(QKV(dtype) T("m", "1, 1, 80, 290", dtype), "return R.nn.attention(q, k, v, m)")

static const struct example {
    const char *script, *plan;
    double tolerance;
    double low; /* in the mask, if that is a tensor */
} examples[] = {
    {MAIN(QKV("float32"), "return R.nn.attention(q, k, v, causal_mask='TopLeft')"),
     "mask: hidden keys are found by its formula", 1e-5},
    {MAIN(QKV("float16"),
          "return R.nn.attention(q, k, v, causal_mask='BottomRight', window_size=9)"),
     "mask: hidden keys are found by its formula", 2e-3},
    {BIASED("float32"), "mask: hidden keys are found by a scan", 1e-5, -(double)INFINITY},
    {BIASED("float16"), "mask: hidden keys are found by a scan", 2e-3, -65504},
};

/* Query i sees the keys from i + 130 to i + 139. */
static void draw(comparison *both, const struct example *e) {
    draw_arguments(both, 0);
    for (size_t i = 0; both->count > MASK && i < (size_t)QUERIES * KEYS; i++)
        if (i % KEYS - i / KEYS - 130 >= 10)
            set_element(both, MASK, i, (number){.real = e->low});
}

START_TEST(hidden_keys_are_skipped_unless_they_would_count) {
    const struct example *e = &examples[_i];
    const size_t hidden = (size_t)(_i ? 1 : KEYS - 1) * HEAD;
    comparison both;
    ck_assert(is_planned(e->script, e->plan));
    start_comparison(&both, e->script);
    draw(&both, e);
    compare(&both, e->tolerance);
    long skipping = both.counters.shared_loads.requests;
    EXPECT_COUNT(both.counters.local_requests, 0);

    set_element(&both, V, hidden, (number){.real = INFINITY});
    compare(&both, e->tolerance);
    ck_assert(isnan(read_number(both.args[V].tensor.dtype, both.gpu.result.tensor.data, 0).real));
    ck_assert(!standin_is_present() || 2 * skipping < both.counters.shared_loads.requests);

    /* A product that outweighs the mask, and a row that sees nothing. */
    for (int turn = 0; turn < 2 && both.count > MASK; turn++) {
        draw(&both, e);
        for (size_t i = 0; turn == 0 && i < HEAD; i++) {
            set_element(&both, Q, i, (number){.real = 256});
            set_element(&both, K, hidden + i, (number){.real = 256});
        }
        for (size_t i = 0; turn == 1 && i < KEYS; i++)
            set_element(&both, MASK, i, (number){.real = e->low});
        compare(&both, 10 * e->tolerance); /* beside -65504, a float32 has few bits for a score */
    }
    stop_comparison(&both);
}
END_TEST

/* Each sequence's keys end at a position that only the device knows. */
static const char stepping[] =
    MAIN(T("q", "2, 'n', 2, 16", "float32") T("k", "2, 640, 1, 16", "float32")
             T("v", "2, 640, 1, 16", "float32") T("p", "2, 1, 'n', 1", "int64"),
         "seen = R.less_equal(R.arange(0, 640, dtype='int64'), p)\n"
         "    m = R.where(seen, R.const(0, 'float32'), R.const(float('-inf'), 'float32'))\n"
         "    return R.nn.attention(q, k, v, m, skip_hidden=True)");

START_TEST(with_leave_hidden_keys_are_not_read) {
    static const int64_t positions[] = {0, 31, 32, 639, INT64_MAX, -1};
    comparison both;
    start_comparison(&both, stepping);
    for (size_t i = 0; i < RXJ_COUNT(positions); i++) {
        int64_t queries = i % 2 ? 3 : 1;
        draw_arguments(&both, queries);
        for (int64_t j = 0; j < 2 * queries; j++)
            set_element(&both, MASK, (size_t)j, (number){.integer = j ? 5 : positions[i]});
        compare(&both, 1e-5);
        long tiles = 2 + (positions[i] == 32), tile_bytes = 2L * 32 * HEAD * 4;
        ck_assert(!standin_is_present() || positions[i] > 32 ||
                  both.counters.global_loads.distinct_bytes < (tiles + 2) * tile_bytes);
    }
    stop_comparison(&both);
}
END_TEST

START_TEST(heads_of_256_are_fused) {
    static const char *const scripts[] = {
        MAIN(T("q", "1, 5, 1, 256", "float32") T("k", "1, 40, 1, 256", "float32"),
             "return R.nn.attention(q, k, k)"),
        MAIN(T("q", "1, 70, 1, 256", "float16") T("k", "1, 40, 1, 256", "float16"),
             "return R.nn.attention(q, k, k)")};
    if (standin_is_present()) {
        standin_machine machine = standin_get_machine();
        machine.compute_capability = 75;
        standin_set_machine(machine);
    }
    comparison both;
    start_comparison(&both, scripts[_i]);
    draw_arguments(&both, 0);
    compare(&both, _i ? 2e-3 : 1e-5);
    EXPECT_COUNT(both.counters.launches, 1);
    stop_comparison(&both);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, hidden_keys_are_skipped_unless_they_would_count, 0,
                        RXJ_COUNT(examples));
    tcase_add_test(tests, with_leave_hidden_keys_are_not_read);
    tcase_add_loop_test(tests, heads_of_256_are_fused, 0, 2);
}

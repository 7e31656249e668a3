/* The builtins for sequences and for sampling, as a host calls them. */
#include "tests/support/run.h"

#include <math.h>
#include <string.h>

#define SHAPE(...)                                                                                 \
    ((rxj_value){                                                                                  \
        .kind = RXJ_SHAPE,                                                                         \
        .shape = {(int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)}})
#define REAL(number) ((rxj_value){.kind = RXJ_REAL, .real = (number)})
#define ROW(a, b) TENSOR(F32, FLOATS(a, b), 1, 2)
#define TRY(r, name, ...) try_builtin(r, "vm.builtin." name, ARGS(__VA_ARGS__))
#define DO(r, name, ...) EXPECT_OK(TRY(r, name, __VA_ARGS__))

/* What it returns is the runner's result. Without one, that is its first argument afterwards. */
static rxj_status try_builtin(runner *r, const char *name, const rxj_value *args, size_t count) {
    rxj_value placed, result;
    EXPECT_OK(rxj_copy_in(r->instance, &(rxj_value){RXJ_TUPLE, .tuple = {args, count}}, &placed));
    rxj_status status = rxj_call_builtin(r->instance, name, placed.tuple.fields, count, &result);
    rxj_value_release(&r->result);
    EXPECT_OK(rxj_copy_out(r->instance, result.kind ? &result : placed.tuple.fields, &r->result));
    rxj_value_release(&result);
    rxj_value_release(&placed);
    return status;
}

static rxj_value take_result(runner *r) {
    rxj_value result = r->result;
    r->result = (rxj_value){0};
    return result;
}

static runner start_states(void) {
    return start(read_module("tests/runtime/data/states.py"), NULL);
}

static void accumulate(runner *r, rxj_value state, int64_t id, float x) {
    DO(r, "kv_state_begin_forward", state, SHAPE(id), SHAPE(1));
    call(r, "accumulate", ARGS(state, ROW(x, 2 * x)));
    DO(r, "kv_state_end_forward", state);
}

static const rxj_value *state_of(runner *r, rxj_value state, int64_t id) {
    DO(r, "rnn_state_debug_get", state, INTEGER(1), INTEGER(0), INTEGER(id));
    return &r->result;
}

START_TEST(an_rnn_state_forks_and_rolls_back_within_its_history) {
    runner r = start_states();
    call(&r, "create_rnn", ARGS(VECTOR(100, 200)));
    rxj_value state = take_result(&r);
    DO(&r, "kv_state_add_sequence", state, INTEGER(7));
    for (int x = 1; x <= 4; x++)
        accumulate(&r, state, 7, (float)x);
    DO(&r, "kv_state_fork_sequence", state, INTEGER(7), INTEGER(8), INTEGER(3));
    EXPECT_ERROR(TRY(&r, "kv_state_add_sequence", state, INTEGER(9)), "the state is full");
    EXPECT_ERROR(TRY(&r, "kv_state_popn", state, INTEGER(7), INTEGER(3)), "back 2 tokens, not 3");
    EXPECT_FLOATS(state_of(&r, state, 7), 110, 220);
    EXPECT_FLOATS(state_of(&r, state, 8), 106, 212);
    DO(&r, "kv_state_popn", state, INTEGER(8), INTEGER(1));

    DO(&r, "kv_state_begin_forward", state, SHAPE(8, 7), SHAPE(1, 5));
    EXPECT_FLOATS(call(&r, "accumulate", ARGS(state, TENSOR(F32, FLOATS(1, 2, 3, 4), 2, 2))), 104,
                  208, 113, 224);
    DO(&r, "kv_state_end_forward", state);
    EXPECT_ERROR(TRY(&r, "kv_state_popn", state, INTEGER(7), INTEGER(1)), "back 0 tokens, not 1");
    EXPECT_ERROR(try_call(&r, "accumulate", ARGS(state, ROW(0, 0))), "no forward pass");
    EXPECT_ERROR(TRY(&r, "kv_state_begin_forward", state, SHAPE(7), SHAPE(2), SHAPE(-1, -1)),
                 "must be chains");
    EXPECT_ERROR(TRY(&r, "attention_kv_cache_empty", state), "the object is not a paged cache");

    DO(&r, "kv_state_remove_sequence", state, INTEGER(7));
    DO(&r, "kv_state_add_sequence", state, INTEGER(9));
    EXPECT_FLOATS(state_of(&r, state, 9), 100, 200);
    runner other = start_states();
    EXPECT_ERROR(TRY(&other, "kv_state_clear", state), "made by another executable");
    stop(&other);
    stop(&r);
    rxj_value_release(&state);
}
END_TEST

/* The queries are 0, so each result is the mean of the values so far. */
static const rxj_value *attend(runner *r, rxj_value cache, int64_t id, float a, float b) {
    DO(r, "kv_state_begin_forward", cache, SHAPE(id), SHAPE(2));
    const float halves[] = {0, 0, 1, 1, a / 2, -a / 2, 0, 0, 1, 1, b / 2, -b / 2};
    return call(r, "attend", ARGS(cache, TENSOR(F32, halves, 2, 3, 2)));
}

START_TEST(a_cache_on_the_cpu_needs_no_attention_from_its_module) {
    runner r = start_states();
    EXPECT_ERROR(try_call(&r, "create_paged", ARGS(VECTOR(0, 0), INTEGER(1))),
                 "disaggregation is not supported");
    call(&r, "create_paged", ARGS(VECTOR(0, 0), INTEGER(0)));
    rxj_value cache = take_result(&r);
    DO(&r, "kv_state_add_sequence", cache, INTEGER(0));
    EXPECT_FLOATS(attend(&r, cache, 0, 2, 6), 2, -2, 4, -4);
    DO(&r, "kv_state_fork_sequence", cache, INTEGER(0), INTEGER(1), INTEGER(1));
    EXPECT_FLOATS(attend(&r, cache, 1, 10, 12), 6, -6, 8, -8);
    EXPECT_ERROR(TRY(&r, "kv_state_begin_forward", cache, SHAPE(0), SHAPE(2)), "the cache is full");
    EXPECT_ERROR(TRY(&r, "kv_state_begin_forward", cache, SHAPE(0), SHAPE(5)), "chunk size of 4");
    DO(&r, "kv_state_remove_sequence", cache, INTEGER(1));
    EXPECT_FLOATS(attend(&r, cache, 0, 4, 8), 4, -4, 5, -5);
    DO(&r, "kv_state_begin_forward", cache, SHAPE(0), SHAPE(1));
    EXPECT_ERROR(try_call(&r, "attend", ARGS(cache, TENSOR(F32, (float[12]){0}, 2, 3, 2))),
                 "the pass began with 1 tokens, but the tensor has 2");
    rxj_value_release(&cache);
    stop(&r);
}
END_TEST

START_TEST(a_simple_cache_is_a_ring_after_its_sinks) {
    runner r = start_states();
    DO(&r, "attention_kv_cache_create", VECTOR(1, 2), SHAPE(0), INTEGER(-1));
    rxj_value cache = take_result(&r), all = {RXJ_TUPLE, .tuple = {&cache, 1}};
    DO(&r, "attention_kv_cache_window_override_with_sinks", cache, VECTOR(3, 4, 5), INTEGER(4),
       INTEGER(1));
    DO(&r, "attention_kv_cache_window_override", cache, VECTOR(6), INTEGER(4));
    EXPECT_ERROR(TRY(&r, "attention_kv_cache_window_override", cache, VECTOR(7), INTEGER(3)),
                 "cannot hold 4 rows");
    rxj_value twice = {RXJ_TUPLE, .tuple = {(rxj_value[]){cache, cache}, 2}};
    EXPECT_ERROR(TRY(&r, "attention_kv_cache_array_popn", twice, INTEGER(3)), "cannot pop 3");
    DO(&r, "attention_kv_cache_view", cache);
    EXPECT_FLOATS(&r.result, 1, 5, 6, 4);
    DO(&r, "attention_kv_cache_array_popn", all, INTEGER(2));
    DO(&r, "attention_kv_cache_update", cache, VECTOR(8, 9));
    DO(&r, "attention_kv_cache_view", cache);
    EXPECT_FLOATS(&r.result, 8, 9);
    DO(&r, "attention_kv_cache_array_clear", all);
    DO(&r, "attention_kv_cache_view", cache, SHAPE(0));
    rxj_value_release(&cache);
    stop(&r);
}
END_TEST

START_TEST(a_token_is_drawn_from_the_nucleus) {
    static const struct {
        double top_p, uniform;
        int64_t token;
    } cases[] = {{0.75, 0.6, 2}, {0.75, 0.7, 0}, {0.75, 1, 0}, {1, 0.8, 1}, {1, 1, 4}, {0, 0.9, 2}};
    runner r = start_states();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        DO(&r, "sample_top_p_from_prob", VECTOR(0.25F, 0.125F, 0.5F, 0, 0.125F),
           REAL(cases[i].top_p), REAL(cases[i].uniform));
        ck_assert_int_eq(r.result.integer, cases[i].token);
    }
    DO(&r, "sample_top_p_from_logits", VECTOR(-900, -INFINITY, -900), REAL(1), REAL(1), REAL(0.6));
    ck_assert_int_eq(r.result.integer, 2);
    DO(&r, "multinomial_from_uniform", TENSOR(F32, FLOATS(0, 1, 0, 0.5F, 0.25F, 0), 2, 3),
       VECTOR(0, 0.9F));
    ck_assert_mem_eq(r.result.tensor.data, ((int64_t[]){1, 1}), 2 * sizeof(int64_t));
    EXPECT_ERROR(TRY(&r, "sample_top_p_from_prob", VECTOR(1, NAN), REAL(1), REAL(0)),
                 "token 1 is NaN");
    stop(&r);
}
END_TEST

START_TEST(penalties_change_the_logits_in_place_or_not_at_all) {
    runner r = start_states();
    rxj_value tokens = TENSOR(I32, ((int32_t[]){0, 2}), 2);
    DO(&r, "apply_repetition_penalty", VECTOR(4, 4, -4), tokens, REAL(2));
    EXPECT_FLOATS(&r.result, 2, 4, -8);
    DO(&r, "apply_presence_and_frequency_penalty", VECTOR(4, 4, 4), tokens, tokens, REAL(1),
       REAL(0.25));
    EXPECT_FLOATS(&r.result, 3, 4, 2.5F);
    EXPECT_ERROR(TRY(&r, "apply_repetition_penalty", VECTOR(4, 4), tokens, REAL(2)),
                 strcmp(default_target, "cpu") ? "2, where the size is 2" : "none for the token 2");
    EXPECT_FLOATS(&r.result, 4, 4);
    DO(&r, "apply_softmax_with_temperature", VECTOR(-500, -INFINITY, -500), REAL(0.5));
    EXPECT_FLOATS(&r.result, 0.5F, 0, 0.5F);
    EXPECT_ERROR(TRY(&r, "kv_cache_disagg_prepare_recv", tokens), "disaggregation is not");
    EXPECT_ERROR(TRY(&r, "no_such", tokens), "no built-in function is named vm.builtin.no_such");
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, an_rnn_state_forks_and_rolls_back_within_its_history);
    if (strcmp(default_target, "cpu") == 0)
        tcase_add_test(tests, a_cache_on_the_cpu_needs_no_attention_from_its_module);
    tcase_add_test(tests, a_simple_cache_is_a_ring_after_its_sinks);
    tcase_add_test(tests, a_token_is_drawn_from_the_nucleus);
    tcase_add_test(tests, penalties_change_the_logits_in_place_or_not_at_all);
}

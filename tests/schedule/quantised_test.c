/* Quantised weights are decoded inside the products that read them. Every sum here is exact. */
#include "ir/containers.h"
#include "tests/planner/report.h"

#include <math.h>
#include <string.h>

#define MODULE "tests/schedule/data/quantised.py"

enum { ROWS = 29, COLUMNS = 150, DEPTH = 96, PER_WORD = 8, PER_SCALE = 16 };

static float x[ROWS][DEPTH], scales[COLUMNS][DEPTH / PER_SCALE];
static uint32_t words[COLUMNS][DEPTH / PER_WORD];

static void fill(void) {
    uint64_t seed = 1;
    for (int k = 0; k < DEPTH; k++) {
        for (int i = 0; i < ROWS; i++)
            x[i][k] = (float)(random_below(&seed, 9) - 4);
        for (int j = 0; j < COLUMNS; j++) {
            words[j][k / PER_WORD] = words[j][k / PER_WORD] << 4 | random_below(&seed, 16);
            scales[j][k / PER_SCALE] = (float)random_below(&seed, 8) / 4;
        }
    }
}

START_TEST(the_decoded_weights_are_never_stored) {
    json_t *plan = plan_of(MODULE, config_with(NULL, NULL));
    ck_assert_ptr_null(buffer_in(plan, "main", "w"));
    ck_assert_int_lt(json_integer_value(json_object_get(plan, "arena_bytes")),
                     (int64_t)COLUMNS * DEPTH);
    json_decref(plan);
}
END_TEST

START_TEST(one_row_and_many_are_right) {
    static float expected[ROWS][COLUMNS];
    fill();
    for (int at = 0; at < ROWS * COLUMNS * DEPTH; at++) {
        int i = at / DEPTH / COLUMNS, j = at / DEPTH % COLUMNS, k = at % DEPTH;
        float weight = (float)(words[j][k / PER_WORD] >> k % PER_WORD * 4 & 15) - 7;
        expected[i][j] += x[i][k] * weight * scales[j][k / PER_SCALE];
    }
    runner r = start(read_module(MODULE), NULL);
    const rxj_value *y =
        call(&r, "main",
             ARGS(TENSOR(F32, x, 1, DEPTH), TENSOR(F32, x, ROWS, DEPTH),
                  TENSOR(((DLDataType){kDLUInt, 32, 1}), words, COLUMNS, DEPTH / PER_WORD),
                  TENSOR(F32, scales, COLUMNS, DEPTH / PER_SCALE)));
    expect_floats(&y->tuple.fields[0], expected[0], COLUMNS, __LINE__);
    expect_floats(&y->tuple.fields[1], (const float *)expected, (size_t)ROWS * COLUMNS, __LINE__);
    stop(&r);
}
END_TEST

/* ---- Two weights in a byte, joined by a concatenation ---- */

/* Along the columns or the depth, `run` low halves are followed by their `run` high halves. */
static const struct packing {
    bool along_columns;
    int run;
} packings[] = {{false, 1}, {false, 8}, {false, 16},        {false, DEPTH / 2},
                {true, 1},  {true, 15}, {true, COLUMNS / 2}};

static const char packed_script[] =
    "@I.ir_module\n"
    "class Module:\n"
    "    @T.prim_func(private=True, s_tir=True)\n"
    "    def decode(pairs: T.Buffer(STORED, 'uint8'), scales: T.Buffer((150, 6)),\n"
    "               w: T.Buffer((150, 96))):\n"
    "        low = T.alloc_buffer(STORED, 'uint8')\n"
    "        high = T.alloc_buffer(STORED, 'uint8')\n"
    "        steps = T.alloc_buffer((150, 96))\n"
    "        for j, k in T.grid(%d, %d):\n"
    "            low[j, k] = T.bitwise_and(pairs[j, k], T.uint8(15))\n"
    "        for j, k in T.grid(%d, %d):\n"
    "            high[j, k] = T.shift_right(pairs[j, k], T.uint8(4))\n"
    "        for j, k in T.grid(150, 96):\n"
    "            steps[j, k] = T.if_then_else(%s, T.Cast('float32', low[%s]),\n"
    "                                         T.Cast('float32', high[%s]))\n"
    "        for j, k in T.grid(150, 96):\n"
    "            w[j, k] = (steps[j, k] - T.float32(7)) * scales[j, k // 16]\n"
    "    @T.prim_func(private=True, s_tir=True)\n"
    "    def matmul(x: T.Buffer((ROWS, 96)), w: T.Buffer((150, 96)), y: T.Buffer((ROWS, 150))):\n"
    "        for a, b, c in T.grid(ROWS, 150, 96):\n"
    "            with T.sblock('matmul'):\n"
    "                i, j, k = T.axis.remap('SSR', [a, b, c])\n"
    "                with T.init():\n"
    "                    y[i, j] = T.float32(0)\n"
    "                y[i, j] = y[i, j] + x[i, k] * w[j, k]\n"
    "    @R.function\n"
    "    def main(x: R.Tensor((ROWS, 96), 'float32'), pairs: R.Tensor(STORED, 'uint8'),\n"
    "             scales: R.Tensor((150, 6), 'float32')):\n"
    "        R.func_attr({'num_input': 1})\n"
    "        w = R.call_tir(Module.decode, (pairs, scales), R.Tensor((150, 96), 'float32'))\n"
    "        return R.call_tir(Module.matmul, (x, w), R.Tensor((ROWS, 150), 'float32'))\n";

static int stored_columns(struct packing p) {
    return p.along_columns ? COLUMNS / 2 : COLUMNS;
}

static int stored_depth(struct packing p) {
    return p.along_columns ? DEPTH : DEPTH / 2;
}

static rxj_module *packed_module(struct packing p, int rows) {
    rxj_context arena = {0}, *c = &arena;
    const char *axis = p.along_columns ? "j" : "k", *at[2];
    for (int half = 0; half < 2; half++) {
        const char *index = rxj_format(c, "%s // %d * %d + %s %% %d - %d", axis, 2 * p.run, p.run,
                                       axis, 2 * p.run, half * p.run);
        at[half] = p.along_columns ? rxj_format(c, "%s, k", index) : rxj_format(c, "j, %s", index);
    }
    int columns = stored_columns(p), depth = stored_depth(p);
    rxj_string text = {0};
    rxj_appendf(c, &text, "ROWS = %d\nSTORED = (%d, %d)\n", rows, columns, depth);
    rxj_appendf(c, &text, packed_script, columns, depth, columns, depth,
                rxj_format(c, "%s %% %d < %d", axis, 2 * p.run, p.run), at[0], at[1]);
    rxj_module *module = parse_module(text.at);
    rxj_context_clear(c);
    return module;
}

static float unpacked(struct packing p, int j, int k) {
    int *axis = p.along_columns ? &j : &k, shift = *axis / p.run % 2 * 4;
    *axis = *axis / (2 * p.run) * p.run + *axis % p.run;
    return (float)(((const uint8_t *)words)[j * stored_depth(p) + k] >> shift & 15) - 7;
}

static void expect_product(struct packing p, int rows) {
    float expected[ROWS][COLUMNS] = {0};
    for (int at = 0; at < rows * COLUMNS * DEPTH; at++) {
        int i = at / DEPTH / COLUMNS, j = at / DEPTH % COLUMNS, k = at % DEPTH;
        expected[i][j] += x[i][k] * (unpacked(p, j, k) * scales[j][k / PER_SCALE]);
    }
    runner r = start(packed_module(p, rows), NULL);
    const rxj_value *y =
        call(&r, "main",
             ARGS(TENSOR(F32, x, rows, DEPTH),
                  TENSOR(((DLDataType){kDLUInt, 8, 1}), words, stored_columns(p), stored_depth(p)),
                  TENSOR(F32, scales, COLUMNS, DEPTH / PER_SCALE)));
    expect_floats(y, (const float *)expected, (size_t)rows * COLUMNS, __LINE__);
    stop(&r);
}

START_TEST(concatenated_halves_are_right) {
    fill();
    expect_product(packings[_i], 1);
    expect_product(packings[_i], 3);
    expect_product(packings[_i], ROWS);
}
END_TEST

START_TEST(concatenated_halves_stay_packed) {
    for (int rows = 1; rows <= ROWS; rows += ROWS - 1) {
        rxj_module *module = packed_module(packings[_i], rows);
        rxj_text text = {0};
        EXPECT_OK(rxj_module_plan(module, "json", NULL, &text));
        json_t *plan = json_loads(text.data, 0, NULL);
        ck_assert_int_eq(FIGURE("arena_bytes"), 0);
        ck_assert(!schedule_has(module, "low") && !schedule_has(module, "high"));
        json_decref(plan);
        rxj_text_release(&text);
        rxj_module_release(module);
    }
}
END_TEST

/* ---- Scales ---- */

START_TEST(one_row_is_scaled_once_for_each_group) {
    rxj_module *module = packed_module(packings[1], 1);
    ck_assert(schedule_has(module, "unscaled"));
    rxj_module_release(module);
}
END_TEST

static void nan_scales(void) {
    scales[COLUMNS - 1][2] = scales[5][0] = NAN;
}

/* The written order makes a NaN of any zero, and of terms of both signs. */
static void infinite_scales(void) {
    for (int j = 0; j < COLUMNS; j += 7)
        scales[j][j % 6] = j % 2 ? INFINITY : -INFINITY;
}

/* Most weights of the group overflow, though its sum is 0. */
static void overflowing_weights(void) {
    for (int i = 0; i < ROWS; i++)
        memset(x[i], 0, PER_SCALE * sizeof(float));
    for (int j = 0; j < COLUMNS; j += 3)
        scales[j][0] = 0x1p126F;
}

/* An input times an unscaled weight overflows, and no term does. */
static void overflowing_unscaled_sums(void) {
    for (int i = 0; i < ROWS; i++) {
        memset(x[i], 0, PER_SCALE * sizeof(float));
        x[i][0] = 0x1p127F;
    }
    for (int j = 0; j < COLUMNS; j++)
        scales[j][0] = 0x1p-125F;
}

static void overflowing_terms(void) {
    for (int i = 0; i < ROWS; i++) {
        memset(x[i], 0, sizeof x[i]);
        x[i][0] = 0x1p126F;
    }
}

static void infinite_inputs(void) {
    x[0][3] = x[1][40] = INFINITY;
    x[0][70] = -INFINITY;
}

static void (*const spoilers[])(void) = {nan_scales,          infinite_scales,
                                         overflowing_weights, overflowing_unscaled_sums,
                                         overflowing_terms,   infinite_inputs};

START_TEST(infinities_and_nans_are_where_the_written_order_has_them) {
    fill();
    spoilers[_i]();
    expect_product(packings[1], 1);
    expect_product(packings[1], ROWS);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_decoded_weights_are_never_stored);
    tcase_add_test(tests, one_row_and_many_are_right);
    tcase_add_loop_test(tests, concatenated_halves_are_right, 0, RXJ_COUNT(packings));
    tcase_add_loop_test(tests, concatenated_halves_stay_packed, 0, RXJ_COUNT(packings));
    tcase_add_test(tests, one_row_is_scaled_once_for_each_group);
    tcase_add_loop_test(tests, infinities_and_nans_are_where_the_written_order_has_them, 0,
                        RXJ_COUNT(spoilers));
}

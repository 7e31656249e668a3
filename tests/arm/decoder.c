/* A tiny decoder with quantised weights gives what its definition does, in double precision. */
#include "ir/containers.h"
#include "tests/support/run.h"

#include <math.h>
#include <stdlib.h>

enum { WORDS = 75, WIDTH = 64, HEAD = 32, HIDDEN = 160, BLOCK = 32, MOST_TOKENS = 7 };
enum { EMBEDDING, QUERY, KEY, VALUE, OUT, GATE, UP, DOWN, MATRICES };

static const struct {
    const char *name;
    int64_t rows, depth;
} matrices[] = {{"embedding", WORDS, WIDTH}, {"query", WIDTH, WIDTH}, {"key", WIDTH, WIDTH},
                {"value", WIDTH, WIDTH},     {"out", WIDTH, WIDTH},   {"gate", HIDDEN, WIDTH},
                {"up", HIDDEN, WIDTH},       {"down", WIDTH, HIDDEN}};

static const struct variant {
    int bits;
    bool rounds_inputs;
} variants[] = {{4, true}, {8, true}, {4, false}, {8, false}};

typedef struct decoder {
    rxj_context *c;
    struct variant is;
    rxj_value operands[2 * MATRICES]; /* codes, then scales */
    double *weights[MATRICES];
    float gains[WIDTH];  /* of every norm */
    double *nearest_tie; /* how near any input has come to being rounded the other way */
} decoder;

/* ---- The module ---- */

static const char *linear(const decoder *d, const char *x, int m) {
    return rxj_format(d->c, "R.nn.quantized_linear(%s, %s, %s_scales, bits=%d, quantize_data=%s)",
                      x, matrices[m].name, matrices[m].name, d->is.bits,
                      d->is.rounds_inputs ? "True" : "False");
}

static rxj_module *module_of(const decoder *d) {
    rxj_context *c = d->c;
    rxj_string text = {0};
    rxj_append(c, &text,
               "@R.function\ndef main(ids: R.Tensor((1, 'n'), 'int64'), gains: R.Tensor((64,), "
               "'float32')");
    for (int m = 0; m < MATRICES; m++) {
        int rows = (int)matrices[m].rows, blocks = (int)matrices[m].depth / BLOCK;
        rxj_appendf(c, &text,
                    ", %s: R.Tensor((%d, %d, %d), 'uint8'), %s_scales: R.Tensor((%d, %d), "
                    "'float16')",
                    matrices[m].name, rows, blocks, BLOCK * d->is.bits / 8, matrices[m].name, rows,
                    blocks);
    }
    rxj_appendf(c, &text,
                "):\n R.func_attr({'num_input': 2})\n n = T.int64()\n"
                " x = R.nn.quantized_embedding(ids, embedding, embedding_scales, bits=%d)\n"
                " a = R.nn.rms_norm(x, gains)\n",
                d->is.bits);
    for (int m = QUERY; m <= VALUE; m++)
        rxj_appendf(c, &text, " %c = R.reshape(%s, [1, n, -1, %d])\n", *matrices[m].name,
                    linear(d, "a", m), HEAD);
    rxj_appendf(c, &text,
                " seen = R.reshape(R.nn.attention(q, k, v, causal_mask='TopLeft'), [1, n, %d])\n"
                " y = x + %s\n b = R.nn.rms_norm(y, gains)\n h = R.nn.silu(%s) * %s\n"
                " z = R.nn.rms_norm(y + %s, gains)\n return %s\n",
                WIDTH, linear(d, "seen", OUT), linear(d, "b", GATE), linear(d, "b", UP),
                linear(d, "h", DOWN), linear(d, "z", EMBEDDING));
    return parse_module(text.at);
}

static rxj_value tensor_of(rxj_context *c, DLDataType dtype, void *data, const int64_t *dims,
                           int rank) {
    return (rxj_value){
        RXJ_TENSOR,
        .tensor = {data, {kDLCPU, 0}, rank, dtype, rxj_copy(c, dims, rank * sizeof *dims)}};
}

/* The scales are powers of two, of which float16's bits are easy to write. */
static void draw_matrix(decoder *d, size_t m, uint64_t *seed) {
    int bits = d->is.bits;
    int64_t count = matrices[m].rows * matrices[m].depth,
            dims[] = {matrices[m].rows, matrices[m].depth / BLOCK, BLOCK * bits / 8};
    uint8_t *codes = rxj_alloc(d->c, count, 1);
    uint16_t *scales = rxj_alloc(d->c, count / BLOCK, sizeof *scales);
    d->weights[m] = rxj_alloc(d->c, count, sizeof(double));
    for (int64_t block = 0; block < count / BLOCK; block++) {
        int exponent = -bits - (int)random_below(seed, 3);
        scales[block] = (exponent + 15) << 10;
        for (int64_t i = block * BLOCK; i < (block + 1) * BLOCK; i++) {
            int code = (int)random_below(seed, 1 << bits);
            codes[i * bits / 8] |= code << i * bits % 8;
            d->weights[m][i] = ldexp(code - (1 << (bits - 1)), exponent);
        }
    }
    d->operands[2 * m] = tensor_of(d->c, (DLDataType){kDLUInt, 8, 1}, codes, dims, 3);
    d->operands[2 * m + 1] = tensor_of(d->c, (DLDataType){kDLFloat, 16, 1}, scales, dims, 2);
}

/* ---- Its definition ---- */

static double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* To 8 bits, with a scale for each block. */
static double *rounded(const decoder *d, const double *x, int64_t count) {
    double *y = rxj_alloc(d->c, count, sizeof *y);
    for (int64_t first = 0; first < count; first += BLOCK) {
        double step = 0;
        for (int64_t i = first; i < first + BLOCK; i++)
            step = fmax(step, fabs(x[i]) / INT8_MAX);
        for (int64_t i = first; i < first + BLOCK; i++) {
            y[i] = rint(x[i] / step) * step;
            *d->nearest_tie = fmin(*d->nearest_tie, 0.5 - fabs(y[i] - x[i]) / step);
        }
    }
    return y;
}

static double *times(const decoder *d, int m, const double *x) {
    x = d->is.rounds_inputs ? rounded(d, x, matrices[m].depth) : x;
    double *y = rxj_alloc(d->c, matrices[m].rows, sizeof *y);
    for (int64_t row = 0; row < matrices[m].rows; row++)
        y[row] = dot(x, d->weights[m] + row * matrices[m].depth, matrices[m].depth);
    return y;
}

static double *normed(const decoder *d, const double *x) {
    double *y = rxj_alloc(d->c, WIDTH, sizeof *y);
    for (int i = 0; i < WIDTH; i++)
        y[i] = x[i] * d->gains[i] / sqrt(dot(x, x, WIDTH) / WIDTH + 1e-5);
    return y;
}

static double *add_to(double *x, const double *more) {
    for (int i = 0; i < WIDTH; i++)
        x[i] += more[i];
    return x;
}

/* What the last of `count` tokens sees. */
static double *attend(const decoder *d, const int64_t *ids, int count) {
    double *seen = rxj_alloc(d->c, WIDTH, sizeof *seen), totals[WIDTH] = {0};
    const double *q = times(d, QUERY, normed(d, d->weights[EMBEDDING] + ids[count - 1] * WIDTH));
    for (int t = 0; t < count; t++) {
        const double *a = normed(d, d->weights[EMBEDDING] + ids[t] * WIDTH), *k = times(d, KEY, a),
                     *v = times(d, VALUE, a);
        for (int i = 0; i < WIDTH; i++) {
            double share = exp(dot(q + i - i % HEAD, k + i - i % HEAD, HEAD) / sqrt(HEAD));
            seen[i] += share * v[i];
            totals[i] += share;
        }
    }
    for (int i = 0; i < WIDTH; i++)
        seen[i] /= totals[i];
    return seen;
}

static double *last_logits(const decoder *d, const int64_t *ids, int count) {
    double *y = add_to(times(d, OUT, attend(d, ids, count)),
                       d->weights[EMBEDDING] + ids[count - 1] * WIDTH);
    double *h = times(d, GATE, normed(d, y)), *up = times(d, UP, normed(d, y));
    for (int i = 0; i < HIDDEN; i++)
        h[i] *= up[i] / (1 + exp(-h[i]));
    return times(d, EMBEDDING, normed(d, add_to(y, times(d, DOWN, h))));
}

/* ---- The test ---- */

static void expect_logits(const decoder *d, runner *r, const int64_t *ids, int count) {
    const DLTensor *found =
        &call(r, "main", ARGS(TENSOR(I64, ids, 1, count), TENSOR(F32, d->gains, WIDTH)))->tensor;
    ck_assert_uint_eq(element_count(found), (size_t)count * WORDS);
    for (int t = 0; t < count; t++) {
        const double *expected = last_logits(d, ids, t + 1);
        double errors[WORDS];
        for (int i = 0; i < WORDS; i++)
            errors[i] = ((const float *)found->data)[t * WORDS + i] - expected[i];
        double error = sqrt(dot(errors, errors, WORDS) / dot(expected, expected, WORDS));
        ck_assert_msg(error <= 1e-5, "token %d of %d is off by %g", t, count, error);
    }
}

/* Where it may, and nowhere else. */
static void expect_dot_products(const decoder *d, const rxj_module *module) {
    const char *cpu = getenv("RELAXJIT_ARM_CPU");
    rxj_config *config = config_with("relaxjit.triple", "aarch64-linux-gnu");
    rxj_text code = {0};
    ck_assert_ptr_nonnull(cpu);
    EXPECT_OK(rxj_config_set(config, "relaxjit.cpu", cpu));
    EXPECT_OK(rxj_module_emit(module, "asm", config, &code));
    ck_assert_int_eq(strstr(code.data, "\tsdot\t") != NULL,
                     d->is.rounds_inputs && !rxj_is(cpu, "cortex-a53"));
    rxj_text_release(&code);
    rxj_config_release(config);
}

/* One whose inputs float32 cannot round otherwise than double does. */
static void draw_token(const decoder *d, int64_t *ids, int position, uint64_t *seed) {
    do {
        ids[position] = random_below(seed, WORDS);
        *d->nearest_tie = 1;
        last_logits(d, ids, position + 1);
    } while (*d->nearest_tie < 1e-3);
}

static void check_decoder(rxj_context *c, void *variant) {
    decoder d = {c, *(const struct variant *)variant, .nearest_tie = &(double){0}};
    uint64_t seed = 1;
    int64_t ids[MOST_TOKENS];
    for (size_t m = 0; m < MATRICES; m++)
        draw_matrix(&d, m, &seed);
    for (int i = 0; i < WIDTH; i++)
        d.gains[i] = 0.5F + (float)random_below(&seed, 1000) / 997;
    for (int t = 0; t < MOST_TOKENS; t++)
        draw_token(&d, ids, t, &seed);
    rxj_module *module = module_of(&d);
    if (d.is.rounds_inputs)
        expect_dot_products(&d, module);
    runner r = start(module, NULL);
    EXPECT_OK(rxj_bind(r.instance, function_named(&r, "main"), d.operands, RXJ_COUNT(d.operands)));
    expect_logits(&d, &r, ids, 1);
    expect_logits(&d, &r, ids, MOST_TOKENS);
    stop(&r);
}

START_TEST(the_decoder_matches_its_definition) {
    rxj_context c = {0};
    EXPECT_OK(rxj_protect(&c, check_decoder, (void *)&variants[_i]));
    rxj_context_clear(&c);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_decoder_matches_its_definition, 0, RXJ_COUNT(variants));
}

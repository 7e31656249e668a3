/* Convolutions with bound weights and a batch norm, as TVM writes them, against their definition.
 */
#include "ir/containers.h"
#include "tests/support/run.h"

#include <math.h>

/* `norm` has a row of means, one of scales and one of variances. */
typedef struct operands {
    float *x, *w, *norm;
    int64_t inputs, outputs, width, x_count, w_count;
    double unit; /* the size of a result that is finite */
} operands;

typedef struct convolution {
    int64_t batch, groups, inputs, outputs; /* the channels are those of one group */
    int64_t height, width, taps, padding;
    int64_t spread;     /* a transposed convolution's stride */
    bool is_symbolic;   /* its height */
    const char *method; /* a word that its schedule has on every CPU, or NULL */
    void (*spoil)(operands *);
} convolution;

static const convolution convolutions[] = {
    {1, 1, 32, 32, 16, 16, 3, 1, 1, false, "points"},
    {2, 1, 48, 40, 13, 9, 3, 1, 1, false, "points"},
    {1, 1, 128, 67, 9, 11, 3, 0, 1, false, "points"},
    {1, 1, 32, 64, 11, 12, 3, 1, 1, true, "points"},
    {1, 1, 32, 64, 1, 12, 3, 1, 1, true, "points"},
    {1, 2, 32, 48, 10, 15, 3, 1, 1, false, "points"},
    {1, 1, 3, 24, 17, 17, 3, 1, 1},
    {1, 1, 64, 1, 7, 9, 3, 1, 1, false, "def pack"},
    {1, 1, 70, 3, 7, 9, 3, 1, 1, false, "def pack"},
    {1, 8, 4, 4, 7, 9, 3, 1, 1, false, "def pack"},
    {1, 24, 1, 1, 9, 19, 3, 1, 1},
    {1, 40, 1, 1, 12, 7, 5, 2, 1, true},
    {3, 1, 20, 36, 5, 7, 1, 0, 1},
    {1, 1, 8, 24, 6, 5, 4, 2, 2, false, "phase"},
    {2, 1, 8, 17, 5, 7, 2, 1, 2, false, "phase"},
    {1, 1, 5, 16, 7, 4, 3, 1, 2, false, "phase"},
    {1, 2, 4, 16, 4, 6, 5, 3, 3, false, "phase"},
    {1, 1, 8, 16, 5, 6, 4, 2, 2, true, "phase"},
    {1, 1, 8, 16, 5, 6, 3, 1, 2, true, "phase"},
    {1, 16, 1, 1, 5, 6, 4, 1, 2, false, "T.int64(6), T.int64(7)"}, /* its input, without zeros */
    {1, 1, 32, 32, 9, 8, 6, 3, 2, false, "phase"},
};

/* Each `$` and the letter after it stand for a size. The input is channels-last, as a layer's is
 * inside a network. */
static const char pattern[] =
    "@I.ir_module\nclass Module:\n"
    "    @T.prim_func(s_tir=True)\n"
    "    def convolve(x: T.Buffer(($N, $H, $W, $G * $C)), w: T.Buffer(($G * $O, $C, $K, $K)),\n"
    "                 norm: T.Buffer((3, $G * $O)), h: T.int64,\n"
    "                 out: T.Buffer(($N, $G * $O, $I, $J))):\n"
    "        padded = T.sblock_alloc_buffer(($N, $G * $C, $I + $K - 1, $J + $K - 1))\n"
    "        total = T.sblock_alloc_buffer(($N, $G * $O, $I, $J))\n"
    "        for n, c, i, j in T.grid($N, $G * $C, $I + $K - 1, $J + $K - 1):\n"
    "            padded[n, c, i, j] = T.if_then_else(\n"
    "                $P <= i and i < $I + $K - 1 - $P and $P <= j and j < $J + $K - 1 - $P,\n"
    "                T.if_then_else((i - $P) % $S == 0 and (j - $P) % $S == 0,\n"
    "                               x[n, (i - $P) // $S, (j - $P) // $S, c], T.float32(0)),\n"
    "                T.float32(0))\n"
    "        for a, b, d, e, f, g, k in T.grid($N, $G * $O, $I, $J, $C, $K, $K):\n"
    "            with T.sblock():\n"
    "                n, o, i, j, c, y, z = T.axis.remap(\"SSSSRRR\", [a, b, d, e, f, g, k])\n"
    "                with T.init():\n"
    "                    total[n, o, i, j] = T.float32(0)\n"
    "                total[n, o, i, j] = total[n, o, i, j] + (\n"
    "                    padded[n, o // $O * $C + c, i + y, j + z] * w[o, c, y, z])\n"
    "        for n, o, i, j in T.grid($N, $G * $O, $I, $J):\n"
    "            out[n, o, i, j] = T.max(T.float32(-1), (total[n, o, i, j] - norm[0, o])\n"
    "                                                   / T.sqrt(norm[2, o]) * norm[1, o])\n"
    "    @R.function\n"
    "    def main(size: R.Shape([\"h\"]), x: R.Tensor(($N, \"$H\", $W, $G * $C), \"float32\"),\n"
    "             w: R.Tensor(($G * $O, $C, $K, $K), \"float32\"),\n"
    "             norm: R.Tensor((3, $G * $O), \"float32\")):\n"
    "        h = T.int64()\n"
    "        R.func_attr({\"num_input\": 2})\n"
    "        y = R.call_tir(Module.convolve, (x, w, norm, h),\n"
    "                       out_ty=R.Tensor(($N, $G * $O, $I, $J), \"float32\"))\n"
    "        return y\n";

static int64_t output_size(const convolution *k, int64_t size) {
    return (size - 1) * k->spread + 2 + 2 * k->padding - k->taps;
}

static rxj_module *module_of(rxj_context *c, const convolution *k) {
    static const char letters[] = "NGCOHWKPSIJ";
    const int64_t sizes[] = {k->batch,
                             k->groups,
                             k->inputs,
                             k->outputs,
                             k->height,
                             k->width,
                             k->taps,
                             k->padding,
                             k->spread,
                             output_size(k, k->height),
                             output_size(k, k->width)};
    rxj_string text = {0};
    for (const char *at = pattern; *at; at++) {
        if (*at != '$')
            rxj_append_bytes(c, &text, at, 1);
        else if (*++at == 'H' && k->is_symbolic)
            rxj_append(c, &text, "h");
        else if (*at == 'I' && k->is_symbolic)
            rxj_appendf(c, &text, "(h * %ld + %ld)", k->spread, output_size(k, 0));
        else
            rxj_appendf(c, &text, "%ld", sizes[strchr(letters, *at) - letters]);
    }
    return parse_module(text.at);
}

static float *random_floats(rxj_context *c, int64_t count, uint64_t seed) {
    float *elements = rxj_alloc(c, count, sizeof *elements);
    for (int64_t i = 0; i < count; i++)
        elements[i] = (float)(random_below(&seed, 2001) - 1000) / 1000;
    return elements;
}

/* The input's element that lies at `at` once it is spread and padded, or -1. */
static int64_t source_of(const convolution *k, int64_t at, int64_t size) {
    at -= k->padding;
    return at >= 0 && at % k->spread == 0 && at / k->spread < size ? at / k->spread : -1;
}

/* `x` and `w` start at the group's first channel. */
static double total_at(const convolution *k, const float *x, const float *w, int64_t i, int64_t j) {
    double total = 0;
    for (int64_t step = 0; step < k->inputs * k->taps * k->taps; step++) {
        int64_t row = source_of(k, i + step / k->taps % k->taps, k->height),
                column = source_of(k, j + step % k->taps, k->width);
        if (row >= 0 && column >= 0)
            total +=
                (double)w[step] *
                x[(row * k->width + column) * k->groups * k->inputs + step / k->taps / k->taps];
        else if (k->spread == 1)
            total += w[step] * 0;
    }
    return total;
}

static void check_convolution(rxj_context *c, void *data) {
    convolution *k = data;
    int64_t channels = k->groups * k->outputs, plane = k->height * k->width,
            depth = k->inputs * k->taps * k->taps, rows = output_size(k, k->height),
            columns = output_size(k, k->width);
    float *x = random_floats(c, k->batch * k->groups * k->inputs * plane, 1),
          *w = random_floats(c, channels * depth, 2), *norm = random_floats(c, 3 * channels, 3);
    for (int64_t o = 0; o < channels; o++)
        norm[2 * channels + o] += 2;
    operands given = {
        x, w, norm, k->inputs, channels, k->width, k->inputs * plane, channels * depth, 1};
    if (k->spoil)
        k->spoil(&given);
    rxj_module *module = module_of(c, k);
    ck_assert(!k->method || schedule_has(module, k->method));
    runner r = start(module, NULL);
    EXPECT_OK(rxj_bind(r.instance, function_named(&r, "main"),
                       ARGS(TENSOR(F32, w, channels, k->inputs, k->taps, k->taps),
                            TENSOR(F32, norm, 3, channels))));
    const DLTensor *y =
        &call(&r, "main",
              ARGS({RXJ_SHAPE, .shape = {&k->height, 1}},
                   TENSOR(F32, x, k->batch, k->height, k->width, k->groups * k->inputs)))
             ->tensor;
    ck_assert_int_eq(element_count(y), k->batch * channels * rows * columns);
    double worst = 0;
    for (int64_t at = 0; at < (int64_t)element_count(y); at++) {
        int64_t image = at / rows / columns, o = image % channels;
        int64_t first = (image / channels * plane * k->groups + o / k->outputs) * k->inputs;
        double total = total_at(k, x + first, w + o * depth, at / columns % rows, at % columns);
        float expected =
                  ((float)total - norm[o]) / sqrtf(norm[2 * channels + o]) * norm[channels + o],
              found = ((const float *)y->data)[at];
        expected = expected < -1 ? -1 : expected;
        bool is_same = found == expected || (isnan(found) && isnan(expected));
        double error = is_same ? 0 : fabs((double)found - expected) / given.unit;
        worst = isnan(error) ? INFINITY : fmax(worst, error);
    }
    ck_assert_double_le(worst, 1e-4);
    stop(&r);
}

static void with_context(void (*check)(rxj_context *, void *), convolution k) {
    rxj_context c = {0};
    EXPECT_OK(rxj_protect(&c, check, &k));
    rxj_context_clear(&c);
}

START_TEST(convolution_matches_its_definition) {
    with_context(check_convolution, convolutions[_i]);
}
END_TEST

/* ---- Numbers that are not finite, or nearly so ---- */

static float *input_at(const operands *o, int64_t row, int64_t column, int64_t channel) {
    return o->x + (row * o->width + column) * o->inputs + channel;
}

static void scale_all(float *elements, int64_t count, float factor) {
    for (int64_t i = 0; i < count; i++)
        elements[i] *= factor;
}

/* Gives all the weights of the first input channel one size, and leaves their signs. */
static void weigh_first_channel(operands *o, float size) {
    int64_t depth = o->w_count / o->outputs;
    for (int64_t i = 0; i < o->w_count; i++)
        o->w[i] = i % depth < depth / o->inputs ? copysignf(size, o->w[i]) : o->w[i];
}

static void infinite_inputs(operands *o) {
    *input_at(o, 0, 0, 1) = *input_at(o, 3, 3, 0) = INFINITY;
    *input_at(o, 4, 5, 2) = -INFINITY;
    *input_at(o, 8, o->width - 1, o->inputs - 1) = NAN;
}

static void infinite_weights(operands *o) {
    o->w[0] = INFINITY;
    o->w[o->w_count / 2 + 4] = NAN;
    o->w[o->w_count - 1] = -INFINITY;
}

static void overflowing_products(operands *o) {
    *input_at(o, 3, 4, 0) = 0x1p127F;
    weigh_first_channel(o, 2);
}

/* The sum of two inputs overflows, and no product does. */
static void overflowing_transforms(operands *o) {
    *input_at(o, 3, 2, 0) = *input_at(o, 3, 3, 0) = *input_at(o, 3, 4, 0) = 0x1p127F;
    weigh_first_channel(o, 0x1p-126F);
}

static void infinite_scales(operands *o) {
    o->norm[o->outputs + 1] = INFINITY;
    o->norm[2 * o->outputs + 2] = 0;
    o->norm[o->outputs + 3] = o->norm[2 * o->outputs + 3] = 0;
    o->norm[2 * o->outputs + 4] = INFINITY;
}

/* A weight times a scale overflows, and so does a scale over a deviation, but no result. */
static void huge_scales(operands *o) {
    scale_all(o->x, o->x_count, 0x1p-100F);
    scale_all(o->norm, o->outputs, 0x1p-100F);
    scale_all(o->norm + o->outputs, o->outputs, 0x1p100F);
    scale_all(o->norm + 2 * o->outputs, o->outputs, 0x1p-80F);
    o->unit = 0x1p40;
}

static void (*const spoilers[])(operands *) = {infinite_inputs,      infinite_weights,
                                               overflowing_products, overflowing_transforms,
                                               infinite_scales,      huge_scales};

static const convolution spoiled[] = {
    {1, 1, 48, 40, 13, 9, 3, 1, 1, false, "points"},
    {1, 1, 20, 36, 9, 7, 1, 0, 1, false, "def factor"},
};

START_TEST(infinities_and_nans_are_where_the_direct_sum_has_them) {
    convolution k = spoiled[(size_t)_i / RXJ_COUNT(spoilers)];
    k.spoil = spoilers[(size_t)_i % RXJ_COUNT(spoilers)];
    with_context(check_convolution, k);
}
END_TEST

/* ---- The switch ---- */

static void check_switch(rxj_context *c, void *k) {
    rxj_module *module = module_of(c, k);
    rxj_config *config = config_with("relaxjit.winograd", "false");
    rxj_text text = {0};
    EXPECT_OK(rxj_module_emit(module, "tir", config, &text));
    ck_assert_ptr_null(strstr(text.data, "points"));
    ck_assert_ptr_nonnull(strstr(text.data, "def factor")); /* the batch norm is still folded */
    rxj_text_release(&text);
    rxj_config_release(config);
    rxj_module_release(module);
}

START_TEST(winograd_can_be_turned_off) {
    with_context(check_switch, convolutions[0]);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, convolution_matches_its_definition, 0, RXJ_COUNT(convolutions));
    tcase_add_loop_test(tests, infinities_and_nans_are_where_the_direct_sum_has_them, 0,
                        RXJ_COUNT(spoiled) * RXJ_COUNT(spoilers));
    tcase_add_test(tests, winograd_can_be_turned_off);
}

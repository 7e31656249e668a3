/* Matrix products, convolutions and pooling, in the shapes that TVM legalises them to. */
#include "tests/support/generator.h"

/* ---- Factors ---- */

static const tensor *perhaps_apart(generator *g, const tensor *t) {
    if (!one_in(g, 4))
        close_kernel(g);
    return t;
}

/* Two weights in a byte: along one axis, a run of low halves and then their high halves. */
static const tensor *unpacked_factor(generator *g, DLDataType dtype, shape s, int axis) {
    int64_t half = s.dims[axis].size / 2, run = ONE_OF(int64_t, 1, 2, 4, 8, 16, half);
    run = half % run ? half : run;
    shape stored = s;
    stored.dims[axis] = fixed(half);
    const tensor *pairs = new_argument(g, RXJ_UINT8, stored);
    text at[MAX_RANK], halves[2];
    memcpy((void *)at, (const void *)block_axes, sizeof at);
    for (int i = 0; i < 2; i++) {
        at[axis] =
            TEXT("v%d // %ld * %ld + v%d %% %ld - %ld", axis, 2 * run, run, axis, 2 * run, i * run);
        text bits = TEXT(i ? "T.shift_right(%s, T.uint8(4))" : "T.bitwise_and(%s, T.uint8(15))",
                         element_text(g, pairs, at));
        halves[i] = cast(g, dtype, (operand){bits, RXJ_UINT8});
    }
    const tensor *scales = new_argument(g, dtype, (shape){1, {fixed(half / run)}});
    at[0] = TEXT("v%d // %ld", axis, 2 * run);
    text value = TEXT("T.if_then_else(v%d %% %ld < %ld, %s, %s) * %s", axis, 2 * run, run,
                      halves[0], halves[1], element_text(g, scales, at));
    return perhaps_apart(g, write_map(g, dtype, s, value));
}

/* An argument, which may first be transposed, or widened and scaled as a quantised one is. */
static const tensor *new_factor(generator *g, DLDataType dtype, shape s) {
    int64_t kind = pick(g, 0, 7);
    text at[MAX_RANK];
    memcpy((void *)at, (const void *)block_axes, sizeof at);
    if (kind > 3 || s.rank < 2 || g->own.count)
        return new_argument(g, dtype, s);
    int axis = (int)pick(g, 0, s.rank - 1);
    if (kind == 3) {
        dim along = s.dims[axis];
        bool pairs_up = !along.symbolic && along.size > 0 && along.size % 2 == 0;
        return pairs_up ? unpacked_factor(g, dtype, s, axis) : new_argument(g, dtype, s);
    }
    shape stored = s;
    if (kind == 0) {
        stored.dims[s.rank - 1] = s.dims[s.rank - 2];
        stored.dims[s.rank - 2] = s.dims[s.rank - 1];
        at[s.rank - 1] = block_axes[s.rank - 2];
        at[s.rank - 2] = block_axes[s.rank - 1];
    }
    DLDataType narrow = kind == 0 ? dtype
                                  : ONE_OF(DLDataType, {kDLInt, 8, 1}, {kDLUInt, 8, 1},
                                           {kDLFloat, 16, 1}, {kDLBfloat, 16, 1});
    text value =
        cast(g, dtype, (operand){element_text(g, new_argument(g, narrow, stored), at), narrow});
    if (kind == 2) {
        const tensor *scales = new_argument(g, dtype, (shape){1, {s.dims[axis]}});
        value = TEXT("%s * %s", value, element_text(g, scales, block_axes + axis));
    }
    return perhaps_apart(g, write_map(g, dtype, s, value));
}

static const tensor *write_product(generator *g, shape s, shape reduced, operand a, operand b) {
    DLDataType dtype = a.dtype;
    if (dtype.bits < 32 && one_in(g, 2))
        dtype = rxj_is_float(dtype) ? RXJ_FLOAT32 : RXJ_INT32;
    bool swaps = one_in(g, 6);
    return write_reduction(
        g, dtype, s, reduced, literal(g, dtype, 0), "+",
        TEXT("%s * %s", cast(g, dtype, swaps ? b : a), cast(g, dtype, swaps ? a : b)));
}

static operand factor(generator *g, const tensor *t, const text *at) {
    return (operand){element_text(g, t, at), t->dtype};
}

/* ---- Matrix products ---- */

/* `other` has the first of the dimensions of `x`, and two of its own. */
static const tensor *multiply(generator *g, const tensor *x, const tensor *other,
                              bool is_transposed) {
    int rank = x->shape.rank, batch = other->shape.rank - 2;
    if (rank < 1 || batch < 0)
        return NULL;
    text left[MAX_RANK], right[MAX_RANK];
    for (int d = 0; d < rank; d++)
        left[d] = right[d] = block_axes[d];
    left[rank - 1] = right[batch + is_transposed] = block_axes[rank];
    right[batch + !is_transposed] = block_axes[rank - 1];
    shape s = x->shape;
    s.dims[rank - 1] = other->shape.dims[batch + !is_transposed];
    operand a = factor(g, x, left);
    return write_product(g, s, (shape){1, {x->shape.dims[rank - 1]}}, a, factor(g, other, right));
}

static shape batched(const tensor *x, int batch, dim rows, dim columns) {
    shape s = x->shape;
    s.rank = batch + 2;
    s.dims[batch] = rows;
    s.dims[batch + 1] = columns;
    return s;
}

const tensor *matmul_layer(generator *g, const tensor *x) {
    int rank = x->shape.rank;
    if (!rank || rxj_is_bool(x->dtype))
        return NULL;
    if (rank > 1 && one_in(g, 12))
        return multiply(g, x, x, true);
    bool is_transposed = one_in(g, 2);
    dim depth = x->shape.dims[rank - 1], columns = some_dim(g);
    shape s = batched(x, rank > 2 && one_in(g, 2) ? (int)pick(g, 1, rank - 2) : 0,
                      is_transposed ? columns : depth, is_transposed ? depth : columns);
    return multiply(g, x, new_factor(g, x->dtype, s), is_transposed);
}

/* A causal mask or a window, which chooses or is added; or a bias. */
static text masked(generator *g, const tensor *scores, text value) {
    DLDataType dtype = scores->dtype;
    int last = scores->shape.rank - 1;
    text sees = TEXT("v%d <= v%d + %ld", last, last - 1, pick(g, -1, 3)),
         low = literal(g, dtype, ONE_OF(double, -1024, -16384, -32768));
    if (one_in(g, 3))
        sees = TEXT("%s and v%d < v%d + %ld", sees, last - 1, last, pick(g, 1, 12));
    switch (pick(g, 0, 4)) {
    case 0: return value;
    case 1: return TEXT("%s + T.Select(%s, %s, %s)", value, sees, literal(g, dtype, 0), low);
    case 2: {
        shape s = {2, {scores->shape.dims[last - 1], scores->shape.dims[last]}};
        return TEXT("%s + %s", value,
                    element_text(g, new_argument(g, dtype, s), block_axes + last - 1));
    }
    default: return TEXT("T.Select(%s, %s, %s)", sees, value, low);
    }
}

const tensor *attention_layer(generator *g, const tensor *x) {
    int rank = x->shape.rank;
    if (rank < 2 || !rxj_is_float(x->dtype))
        return NULL;
    shape s = batched(x, (int)pick(g, 0, rank - 2), some_dim(g), x->shape.dims[rank - 1]);
    const tensor *scores = perhaps_apart(g, multiply(g, x, new_argument(g, x->dtype, s), true));
    DLDataType dtype = scores->dtype;
    text value = TEXT("%s * %s", element_text(g, scores, block_axes), literal(g, dtype, 0.25));
    if (one_in(g, 5))
        value = TEXT("T.tanh(%s) * %s", value, literal(g, dtype, 4));
    scores = perhaps_apart(g, write_map(g, dtype, scores->shape, masked(g, scores, value)));
    scores = perhaps_apart(g, write_softmax(g, scores, rank - 1));
    if (one_in(g, 3))
        s.dims[s.rank - 1] = some_dim(g);
    return multiply(g, scores, new_argument(g, dtype, s), false);
}

/* ---- Windows ---- */

/* The arrays are by the image's dimensions. */
typedef struct window {
    int channel, first, last; /* the channels' dimension, and the first and last spatial ones */
    int64_t size[MAX_RANK], stride[MAX_RANK], dilation[MAX_RANK], before[MAX_RANK], after[MAX_RANK];
} window;

static int64_t reach(const window *w, int d) {
    return (w->size[d] - 1) * w->dilation[d];
}

/* It is padded enough to fit, however small a symbol is. Most are the same along each axis. */
static window some_window(generator *g, const tensor *x) {
    int rank = x->shape.rank;
    window w = one_in(g, 5) ? (window){rank - 1, 1, rank - 2} : (window){1, 2, rank - 1};
    uint64_t start = g->random;
    bool is_square = !one_in(g, 5);
    for (int d = w.first; d <= w.last; d++) {
        g->random = is_square ? start : g->random;
        w.size[d] = ONE_OF(int64_t, 1, 1, 2, 3, 3, 3, 3, 3, 4, 5, 7);
        w.stride[d] = ONE_OF(int64_t, 1, 1, 1, 1, 2, 2, 3);
        w.dilation[d] = ONE_OF(int64_t, 1, 1, 1, 1, 1, 1, 2, 3);
        int64_t all = one_in(g, 4) ? pick(g, 0, reach(&w, d) + 2) : reach(&w, d);
        dim whole = x->shape.dims[d];
        all = rxj_max(all, reach(&w, d) + 1 - (whole.symbolic ? 1 : whole.size));
        w.before[d] = all / 2;
        w.after[d] = all - all / 2;
    }
    return w;
}

/* Adds the window's axes to `reduced`, and moves `at` with them. Returns the result's shape. */
static shape slide(generator *g, const window *w, const tensor *padded, shape *reduced, text *at) {
    shape s = padded->shape;
    for (int d = w->first; d <= w->last; d++) {
        at[d] =
            TEXT("v%d * %ld + v%d * %ld", d, w->stride[d], s.rank + reduced->rank, w->dilation[d]);
        insert_dim(reduced, reduced->rank, fixed(w->size[d]));
        s.dims[d] = dim_ceil(g, dim_sum(g, s.dims[d], fixed(-reach(w, d))), w->stride[d]);
    }
    return s;
}

typedef struct channels {
    int64_t groups, in, out; /* in each group */
} channels;

static channels some_channels(generator *g, int64_t count) {
    int64_t groups = ONE_OF(int64_t, 1, 1, 1, 1, 1, 2, 4, count, count);
    groups = count % groups ? 1 : groups;
    int64_t out = groups == count && count > 1 ? ONE_OF(int64_t, 1, 1, 1, 2) : some_dim(g).size;
    return (channels){groups, count / groups, out};
}

static shape filter_shape(const window *w, int64_t first, int64_t second) {
    shape s = {2, {fixed(first), fixed(second)}};
    for (int d = w->first; d <= w->last; d++)
        insert_dim(&s, s.rank, fixed(w->size[d]));
    return s;
}

/* The filter's dimensions are the output's channels, a group's input channels, and the window. */
static const tensor *convolve(generator *g, const window *w, channels ch, const tensor *x,
                              const tensor *filter) {
    const tensor *padded = write_padding(g, x, w->before, w->after, literal(g, x->dtype, 0));
    int rank = x->shape.rank;
    shape reduced = {1, {fixed(ch.in)}};
    text image[MAX_RANK] = {"v0"}, weight[MAX_RANK] = {block_axes[w->channel]};
    shape s = slide(g, w, padded, &reduced, image);
    s.dims[w->channel] = fixed(ch.groups * ch.out);
    image[w->channel] = ch.groups == 1
                            ? block_axes[rank]
                            : TEXT("v%d // %ld * %ld + v%d", w->channel, ch.out, ch.in, rank);
    for (int d = 1; d < rank; d++)
        weight[d] = block_axes[rank + d - 1];
    operand a = factor(g, padded, image);
    return write_product(g, s, reduced, a, factor(g, filter, weight));
}

/* A fast convolution may spread a NaN to its neighbours, so these take none. */
static bool is_image(generator *g, const tensor *x) {
    return x->shape.rank >= 3 && !rxj_is_bool(x->dtype) && !g->is_wild;
}

const tensor *convolution_layer(generator *g, const tensor *x) {
    window w = is_image(g, x) ? some_window(g, x) : (window){0};
    if (!w.channel || x->shape.dims[w.channel].symbolic)
        return NULL;
    channels ch = some_channels(g, x->shape.dims[w.channel].size);
    const tensor *filter = new_factor(g, x->dtype, filter_shape(&w, ch.groups * ch.out, ch.in));
    return convolve(g, &w, ch, x, filter);
}

/* Puts zeros between the elements, in place of the window's strides. */
static const tensor *dilate(generator *g, window *w, const tensor *x) {
    shape s = x->shape;
    text at[MAX_RANK], is_element = "True";
    memcpy((void *)at, (const void *)block_axes, sizeof at);
    for (int d = w->first; d <= w->last; d++) {
        int64_t stride = w->stride[d] == 1 ? 2 : w->stride[d] - 1;
        s.dims[d] = dim_product(g, s.dims[d], fixed(stride));
        s.dims[d].size -= s.dims[d].symbolic ? 0 : stride - 1;
        at[d] = TEXT("v%d // %ld", d, stride);
        is_element = TEXT("%s and v%d %% %ld == 0", is_element, d, stride);
        w->stride[d] = 1;
        w->before[d] = reach(w, d) - rxj_min(w->before[d], reach(w, d) / 2);
        w->after[d] = reach(w, d) - rxj_min(w->after[d], reach(w, d) / 2);
    }
    return write_map(g, x->dtype, s,
                     TEXT("T.if_then_else(%s, %s, %s)", is_element, element_text(g, x, at),
                          literal(g, x->dtype, 0)));
}

/* The filter is flipped, and its two kinds of channel change places. */
const tensor *transposed_convolution_layer(generator *g, const tensor *x) {
    window w = is_image(g, x) ? some_window(g, x) : (window){0};
    if (!w.channel || x->shape.dims[w.channel].symbolic)
        return NULL;
    channels ch = some_channels(g, x->shape.dims[w.channel].size);
    const tensor *given = new_argument(g, x->dtype, filter_shape(&w, ch.groups * ch.in, ch.out));
    text at[MAX_RANK] = {TEXT("v0 // %ld * %ld + v1", ch.out, ch.in), TEXT("v0 %% %ld", ch.out)};
    for (int d = 2; d < x->shape.rank; d++)
        at[d] = TEXT("%ld - v%d", given->shape.dims[d].size - 1, d);
    x = dilate(g, &w, x);
    const tensor *filter = write_map(g, x->dtype, filter_shape(&w, ch.groups * ch.out, ch.in),
                                     element_text(g, given, at));
    return convolve(g, &w, ch, x, filter);
}

const tensor *pool_layer(generator *g, const tensor *x) {
    if (x->shape.rank < 3 || rxj_is_bool(x->dtype))
        return NULL;
    window w = some_window(g, x);
    bool sums = one_in(g, 2);
    text start =
             sums ? literal(g, x->dtype, 0) : TEXT("T.min_value(\"%s\")", dtype_text(g, x->dtype)),
         at[MAX_RANK];
    memcpy((void *)at, (const void *)block_axes, sizeof at);
    const tensor *padded = write_padding(g, x, w.before, w.after, start);
    shape reduced = {0}, s = slide(g, &w, padded, &reduced, at);
    return write_reduction(g, x->dtype, s, reduced, start, sums ? "+" : "T.max",
                           element_text(g, padded, at));
}

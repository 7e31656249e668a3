/* Discrete Fourier transforms. A tensor's last axis has the real and the imaginary part, or only
 * the first. Short transforms are products with a matrix, and long ones are fast transforms. */
#include "ops/define/threads.h"
#include "ops/families.h"

/* The longest that is a product; and the same, if enough lines share the matrix to pay for it. */
enum { LONGEST_PRODUCT = 32, LONGEST_SHARED_PRODUCT = 1024, MANY_LINES = 32 };

enum { OF_LINES, OF_FRAMES };

/* Of (n, 2): the n-th roots of unity, clockwise unless `is_inverse`. */
static rxj_buffer *roots_of_unity(rxj_definition *d, rxj_expr *n, bool is_inverse,
                                  DLDataType dtype) {
    rxj_exprs at = rxj_axes_over(d, RXJ_EXPRS(n, rxj_int(d->c, 2)));
    rxj_expr *angle = RXJ_FORMULA(d, "float64(k * turn) * pi / n", at.at[0],
                                  rxj_int(d->c, is_inverse ? 2 : -2), n);
    /* Whole quarter turns are exact, so that a real signal's first and middle bins are real. Not
     * for frames: models take their phase as atan(imaginary / real), and count on rounding to keep
     * a silent bin from 0 / 0. */
    rxj_expr *part = RXJ_FORMULA(d, "cos(angle) if part == 0 else sin(angle)", angle, at.at[1]);
    if (d->row->variant == OF_FRAMES)
        return rxj_compute_as(d, dtype, at, part);
    return rxj_compute_as(d, dtype, at,
                          RXJ_FORMULA(d, "round(x) if 4 * k % n == 0 else x", part, at.at[0], n));
}

/* Of (n, part, bin and part). It is made by loops so that the product reads it, and does not look
 * up a root for each term. */
static rxj_buffer *transform_matrix(rxj_definition *d, rxj_buffer *roots, rxj_expr *parts,
                                    rxj_expr *bins) {
    rxj_expr *n = roots->shape.at[0];
    rxj_buffer *out = rxj_output(d, roots->dtype, RXJ_EXPRS(n, parts, RXJ_INDEX(d, "2 * n", bins)));
    rxj_exprs row = rxj_for_all(d, RXJ_EXPRS(n, parts));
    rxj_expr *angle = rxj_variable(d, "angle", rxj_int(d->c, 0)), *k = rxj_for(d, bins);
    for (int64_t part = 0; part < 2; part++) {
        rxj_expr *to = rxj_int(d->c, part);
        rxj_expr *root = RXJ_AT(d, roots, angle, RXJ_INDEX(d, "(a + b) % 2", row.at[1], to));
        rxj_assign(d, RXJ_AT_END(d, out, row, RXJ_INDEX(d, "2 * k + part", k, to)),
                   RXJ_FORMULA(d, "select(a > b, -x, x)", row.at[1], to, root));
    }
    RXJ_UPDATE(d, "angle + j - select(angle + j < n, 0, n)", angle, row.at[0], n);
    rxj_end(d);
    rxj_end(d);
    return out;
}

/* `x` is (line..., n, parts), and the result (line..., bins, 2). */
static rxj_buffer *by_product(rxj_definition *d, rxj_buffer *x, rxj_buffer *roots, rxj_expr *bins) {
    rxj_context *c = d->c;
    size_t outer = x->shape.count - 2;
    rxj_buffer *matrix = transform_matrix(d, roots, RXJ_LAST(x->shape), bins);
    rxj_exprs lines = rxj_axes_over(d, rxj_list_part(d, x->shape, 0, outer));
    rxj_exprs from = rxj_axes_over(d, rxj_exprs_from(x->shape, outer));
    rxj_expr *to = rxj_axis_over(d, RXJ_LAST(matrix->shape));
    rxj_buffer *sums = rxj_reduce(
        d, RXJ_BY_SUM, rxj_list_join(d, lines, RXJ_EXPRS(to)), from,
        rxj_mul(c, rxj_load(c, x, rxj_list_join(d, lines, from)), RXJ_AT_END(d, matrix, from, to)));
    return rxj_reshaped(d, sums,
                        rxj_list_splice(d, x->shape, outer, 2, RXJ_EXPRS(bins, rxj_int(c, 2))));
}

/* Stockham's transform of one line, which goes from one side of `work` to the other once for each
 * prime factor of its length. Each pass makes transforms `radix` times as long as `done`. */
typedef struct passes {
    rxj_buffer *work, *roots;
    rxj_exprs line;
    rxj_expr *n, *side, *done;
} passes;

static rxj_expr *least_factor(rxj_definition *d, rxj_expr *n) {
    rxj_expr *p = rxj_variable(d, "p", rxj_int(d->c, 2));
    rxj_while(d, RXJ_FORMULA(d, "p * p <= n and n % p != 0", p, n));
    RXJ_UPDATE(d, "p + 1", p);
    rxj_end(d);
    return rxj_named(d, "radix", RXJ_FORMULA(d, "select(p * p <= n, p, n)", p, n));
}

static void run_pass(rxj_definition *d, const passes *p) {
    rxj_context *c = d->c;
    rxj_expr *parts[] = {rxj_int(c, 0), rxj_int(c, 1)}, *sums[2], *x[2], *w[2];
    rxj_expr *left = rxj_named(d, "left", RXJ_FORMULA(d, "n // done", p->n, p->done));
    rxj_expr *radix = least_factor(d, left);
    rxj_expr *groups = rxj_named(d, "groups", RXJ_FORMULA(d, "left // radix", left, radix));
    rxj_exprs at = rxj_for_members(d, RXJ_EXPRS(groups, radix, rxj_named(d, "count", p->done)));
    rxj_expr *group = at.at[0], *r = at.at[1], *k = at.at[2];
    rxj_expr *bin = rxj_named(d, "bin", RXJ_FORMULA(d, "r * done + k", r, p->done, k));
    rxj_expr *angle = rxj_variable(d, "angle", rxj_int(c, 0));
    for (size_t i = 0; i < 2; i++)
        sums[i] = rxj_variable(d, "sum", rxj_number(c, p->work->dtype, 0));

    rxj_expr *from = RXJ_FORMULA(d, "(q * groups + group) * done + k", rxj_for(d, radix), groups,
                                 group, p->done, k);
    for (size_t i = 0; i < 2; i++) {
        x[i] = rxj_named(d, "x", RXJ_AT_END(d, p->work, p->line, p->side, from, parts[i]));
        w[i] = rxj_named(d, "w", RXJ_AT(d, p->roots, angle, parts[i]));
    }
    RXJ_UPDATE(d, "sum + a * c - b * d", sums[0], x[0], w[0], x[1], w[1]);
    RXJ_UPDATE(d, "sum + a * d + b * c", sums[1], x[0], w[1], x[1], w[0]);
    RXJ_UPDATE(d, "angle + bin * groups", angle, bin, groups);
    RXJ_UPDATE(d, "angle - select(angle < n, 0, n)", angle, p->n);
    rxj_end(d);

    rxj_expr *to = RXJ_FORMULA(d, "group * radix * done + bin", group, radix, p->done, bin);
    for (size_t i = 0; i < 2; i++)
        rxj_assign(
            d, RXJ_AT_END(d, p->work, p->line, RXJ_FORMULA(d, "1 - side", p->side), to, parts[i]),
            sums[i]);
    rxj_end(d);
    RXJ_UPDATE(d, "done * radix", p->done, radix);
    RXJ_UPDATE(d, "1 - side", p->side);
}

static rxj_buffer *by_passes(rxj_definition *d, rxj_buffer *x, rxj_buffer *roots, rxj_expr *bins) {
    rxj_context *c = d->c;
    rxj_expr *zero = rxj_int(c, 0), *two = rxj_int(c, 2);
    rxj_exprs lines = rxj_list_part(d, x->shape, 0, x->shape.count - 2);
    passes p = {.roots = roots, .n = roots->shape.at[0]};
    rxj_buffer *out = rxj_output(d, x->dtype, rxj_list_join(d, lines, RXJ_EXPRS(bins, two)));
    p.work = rxj_output(d, x->dtype, rxj_list_join(d, lines, RXJ_EXPRS(two, p.n, two)));
    p.line = rxj_for_blocks(d, lines);
    p.side = rxj_variable(d, "side", zero);
    p.done = rxj_variable(d, "done", rxj_int(c, 1));
    rxj_exprs at = rxj_for_members(d, roots->shape);
    rxj_assign(d, RXJ_AT_END(d, p.work, p.line, zero, at.at[0], at.at[1]),
               RXJ_FORMULA(d, "x if part < parts else 0",
                           rxj_load(c, x, rxj_list_join(d, p.line, at)), at.at[1],
                           RXJ_LAST(x->shape)));
    rxj_end(d);
    rxj_while(d, RXJ_FORMULA(d, "done < n", p.done, p.n));
    run_pass(d, &p);
    rxj_end(d);
    at = rxj_for_members(d, RXJ_EXPRS(bins, two));
    rxj_assign(d, RXJ_AT_END(d, out, p.line, at.at[0], at.at[1]),
               RXJ_AT_END(d, p.work, p.line, p.side, at.at[0], at.at[1]));
    rxj_end(d);
    rxj_end(d);
    return out;
}

/* Along the last axis but one, and without the inverse's division. */
static rxj_buffer *transform(rxj_definition *d, rxj_buffer *x, bool is_inverse, bool is_halved) {
    size_t outer = x->shape.count - 2;
    rxj_expr *n = x->shape.at[outer],
             *lines = rxj_product(d->c, rxj_list_part(d, x->shape, 0, outer));
    rxj_ensure_at_least(d, "the length", RXJ_EXPRS(n), 1);
    int64_t longest =
        rxj_bounds(lines, NULL).high < MANY_LINES ? LONGEST_PRODUCT : LONGEST_SHARED_PRODUCT;
    return (rxj_bounds(n, NULL).high <= longest ? by_product : by_passes)(
        d, x, roots_of_unity(d, n, is_inverse, x->dtype),
        is_halved ? RXJ_INDEX(d, "n // 2 + 1", n) : n);
}

static rxj_buffer *signal_arg(rxj_definition *d, const char *name) {
    rxj_buffer *x = rxj_float_arg(d, name);
    if (x->shape.count < 2)
        rxj_reject(d, "%s must have 2 dimensions or more", name);
    rxj_ensure(d, RXJ_FORMULA(d, "n == 1 or n == 2", RXJ_LAST(x->shape)),
               "the last dimension is {}, but must be 1 for reals or 2 for complex numbers",
               RXJ_EXPRS(RXJ_LAST(x->shape)));
    return x;
}

static rxj_buffer *dft(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = signal_arg(d, "x");
    size_t axis = rxj_axis_arg(d, "axis", x->shape.count), outer = x->shape.count - 2;
    if (axis > outer)
        rxj_reject(d, "axis cannot be the last, which has each number's parts");
    bool is_inverse = rxj_flag_arg(d, "inverse"), is_halved = rxj_flag_arg(d, "onesided");
    bool gives_reals =
        is_inverse && is_halved; /* from the half of a spectrum that mirrors the rest */
    rxj_expr *given = x->shape.at[axis];
    rxj_expr *n = rxj_arg(d, "length") ? rxj_integer_arg(d, "length")
                                       : RXJ_INDEX(d, gives_reals ? "2 * n - 2" : "n", given);
    rxj_ensure_at_least(d, "the length", RXJ_EXPRS(n), 1);

    rxj_exprs others = rxj_axes_over(d, rxj_list_pick(d, x->shape, ~rxj_only_axis(axis)));
    rxj_expr *k = rxj_axis_over(d, n),
             *from = gives_reals ? RXJ_INDEX(d, "min(k, n - k)", k, n) : k;
    rxj_expr *value = RXJ_FORMULA(
        d, "x if k < n else 0",
        rxj_fetch(d, x, rxj_list_splice(d, others, axis, 0, RXJ_EXPRS(from))), from, given);
    if (gives_reals)
        value =
            RXJ_FORMULA(d, "select(part == 1 and 2 * k > n, -x, x)", RXJ_LAST(others), k, n, value);
    rxj_buffer *lines =
        rxj_compute(d, rxj_list_splice(d, others, outer, 0, RXJ_EXPRS(k)), rxj_simplify(c, value));
    lines = transform(d, lines, is_inverse, is_halved && !is_inverse);

    k = rxj_axis_over(d, lines->shape.at[outer]);
    others = rxj_list_with(d, others, outer, rxj_axis_over(d, rxj_int(c, gives_reals ? 1 : 2)));
    value = rxj_load(c, lines, rxj_list_splice(d, others, outer, 0, RXJ_EXPRS(k)));
    return rxj_compute_as(d, x->dtype, rxj_list_splice(d, others, axis, 0, RXJ_EXPRS(k)),
                          is_inverse ? RXJ_FORMULA(d, "x / n", value, n) : value);
}

static rxj_buffer *stft(rxj_definition *d) {
    rxj_buffer *x = rxj_conform(d, signal_arg(d, "signal"), RXJ_EXPRS(NULL, NULL, NULL));
    rxj_expr *step = rxj_integer_arg(d, "frame_step"), *n = x->shape.at[1];
    rxj_expr *length = rxj_arg(d, "frame_length") ? rxj_integer_arg(d, "frame_length") : NULL;
    rxj_buffer *window =
        rxj_arg(d, "window") ? rxj_conform(d, rxj_float_arg(d, "window"), RXJ_EXPRS(length)) : NULL;
    length = window ? window->shape.at[0] : length ? length : n;
    rxj_ensure_at_least(d, "frame_step", RXJ_EXPRS(step), 1);
    rxj_ensure(d, RXJ_FORMULA(d, "0 < length and length <= n", length, n),
               "a frame of {} does not fit a signal of {}", RXJ_EXPRS(length, n));
    rxj_expr *frames = RXJ_INDEX(d, "(n - length) // step + 1", n, length, step);
    rxj_exprs at = rxj_axes_over(d, rxj_list_splice(d, x->shape, 1, 1, RXJ_EXPRS(frames, length)));
    rxj_expr *value = rxj_fetch(
        d, x,
        RXJ_EXPRS(at.at[0], RXJ_INDEX(d, "i * step + k", at.at[1], step, at.at[2]), at.at[3]));
    value = window ? rxj_mul(d->c, value, rxj_fetch(d, window, RXJ_EXPRS(at.at[2]))) : value;
    return rxj_converted(
        d, transform(d, rxj_compute(d, at, value), false, rxj_flag_arg(d, "onesided")), x->dtype);
}

rxj_operator_row rxj_fourier_rows[] = {
    {"dft", "x axis=-2 length=None inverse=False onesided=False", dft, .traits = RXJ_EXTENSION},
    {"stft", "signal frame_step window=None frame_length=None onesided=True", stft, OF_FRAMES,
     .traits = RXJ_EXTENSION},
    {0},
};

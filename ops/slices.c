/* Joining tensors, taking parts of them, and padding them. */
#include "ops/define/define.h"
#include "ops/families.h"

/* More inputs than this are copied one by one, and not chosen between for each element. */
enum { MAX_CHOSEN_INPUTS = 8 };

/* Gives all one shape, but along `axis`, which may be past the rank. A constant dim is kept. */
static void conform_all(rxj_definition *d, rxj_buffers tensors, size_t axis) {
    rxj_exprs shape = rxj_copy_exprs(d->c, tensors.at[0]->shape);
    RXJ_EACH (tensor, tensors) {
        rxj_ensure_same_dtype(d, tensors.at[0], tensor);
        for (size_t i = 0; i < shape.count && i < tensor->shape.count; i++)
            if (shape.at[i]->kind != RXJ_INT && tensor->shape.at[i]->kind == RXJ_INT)
                shape.at[i] = tensor->shape.at[i];
    }
    if (axis < shape.count)
        shape.at[axis] = NULL;
    for (size_t i = 0; i < tensors.count; i++)
        tensors.at[i] = rxj_conform(d, tensors.at[i], shape);
}

/* With `is_new_axis`, the parts lack the axis, and each takes one position. */
static rxj_buffer *join(rxj_definition *d, rxj_buffers parts, size_t axis, bool is_new_axis) {
    rxj_context *c = d->c;
    rxj_exprs starts = {0};
    RXJ_PUSH(c, starts, rxj_int(c, 0));
    RXJ_EACH (part, parts)
        RXJ_PUSH(c, starts,
                 RXJ_INDEX(d, "start + n", RXJ_LAST(starts),
                           is_new_axis ? rxj_int(c, 1) : part->shape.at[axis]));
    rxj_exprs shape =
        rxj_list_splice(d, parts.at[0]->shape, axis, !is_new_axis, RXJ_EXPRS(RXJ_LAST(starts)));
    if (parts.count > MAX_CHOSEN_INPUTS) {
        rxj_buffer *out = rxj_output(d, parts.at[0]->dtype, shape);
        for (size_t i = 0; i < parts.count; i++) {
            rxj_exprs at = rxj_for_all(d, parts.at[i]->shape);
            rxj_expr *to = is_new_axis ? starts.at[i] : rxj_add(c, at.at[axis], starts.at[i]);
            rxj_assign(d,
                       rxj_load(c, out, rxj_list_splice(d, at, axis, !is_new_axis, RXJ_EXPRS(to))),
                       rxj_load(c, parts.at[i], at));
            rxj_end(d);
        }
        return out;
    }
    rxj_exprs at = rxj_axes_over(d, shape);
    rxj_expr *value = NULL;
    for (size_t i = 0; i < parts.count; i++) {
        if (rxj_prove_equal(c, starts.at[i], starts.at[i + 1]))
            continue;
        rxj_exprs inside = RXJ_EXPRS(RXJ_INDEX(d, "i - start", at.at[axis], starts.at[i]));
        rxj_expr *own = rxj_load(
            c, parts.at[i], rxj_list_splice(d, at, axis, 1, is_new_axis ? RXJ_NO_EXPRS : inside));
        value = value ? RXJ_FORMULA(d, "own if start <= i else earlier", own, starts.at[i],
                                    at.at[axis], value)
                      : own;
    }
    return rxj_compute(d, at, value ? value : rxj_number(c, parts.at[0]->dtype, 0));
}

static rxj_buffer *concat(rxj_definition *d) {
    rxj_buffers parts = rxj_tensors_arg(d, "tensors", false);
    size_t axis = 0;
    for (size_t i = parts.count; i-- > 0;)
        axis = rxj_axis_or_flat(d, &parts.at[i]);
    conform_all(d, parts, axis);
    return join(d, parts, axis, false);
}

static rxj_buffer *stack(rxj_definition *d) {
    rxj_buffers parts = rxj_tensors_arg(d, "tensors", false);
    conform_all(d, parts, SIZE_MAX);
    return join(d, parts, rxj_axis_arg(d, "axis", parts.at[0]->shape.count + 1), true);
}

/* ---- Slices ---- */

typedef struct range {
    rxj_expr *first, *step, *count;
} range;

/* A negative position counts from the end. One that no tensor reaches is just past the end. */
static rxj_expr *position(rxj_definition *d, rxj_expr *given, rxj_expr *n) {
    if (given->kind == RXJ_INT && given->integer >= RXJ_MAX_BYTES)
        return n;
    if (given->kind == RXJ_INT && given->integer <= -RXJ_MAX_BYTES)
        return rxj_int(d->c, -1);
    return RXJ_INDEX(d, "i + select(i < 0, n, 0)", given, n);
}

static range forward_range(rxj_definition *d, rxj_expr *n, rxj_expr *begin, rxj_expr *end,
                           rxj_expr *step) {
    rxj_expr *first = RXJ_INDEX(d, "max(i, 0)", position(d, begin, n));
    rxj_expr *stop = RXJ_INDEX(d, "min(i, n)", position(d, end, n), n);
    bool is_tail = begin->kind == RXJ_INT && begin->integer < 0 &&
                   begin->integer > -RXJ_MAX_BYTES && rxj_prove_equal(d->c, stop, n);
    rxj_expr *span = is_tail ? RXJ_INDEX(d, "min(n, -begin)", n, begin)
                             : RXJ_INDEX(d, "max(max(stop, 0) - first, 0)", stop, first);
    return (range){first, step, RXJ_INDEX(d, "(span + step - 1) // step", span, step)};
}

static range backward_range(rxj_definition *d, rxj_expr *n, rxj_expr *begin, rxj_expr *end,
                            rxj_expr *step) {
    rxj_expr *first = RXJ_INDEX(d, "min(max(i, -1), n - 1)", position(d, begin, n), n);
    rxj_expr *stop = RXJ_INDEX(d, "min(max(i, -1), n)", position(d, end, n), n);
    return (range){first, step,
                   RXJ_INDEX(d, "(max(first - stop, 0) - step - 1) // -step", first, stop, step)};
}

/* As Python's begin:end:step. */
static range range_of(rxj_definition *d, rxj_expr *n, rxj_expr *begin, rxj_expr *end,
                      rxj_expr *step) {
    rxj_expr *longest = rxj_int(d->c, RXJ_MAX_BYTES);
    rxj_ensure(d, RXJ_FORMULA(d, "step != 0", step), "a stride cannot be 0", RXJ_NO_EXPRS);
    rxj_interval sign = rxj_bounds(step, NULL);
    rxj_expr *up = RXJ_INDEX(d, "min(max(step, 1), longest)", step, longest);
    rxj_expr *down = RXJ_INDEX(d, "max(min(step, -1), -longest)", step, longest);
    if (sign.low >= 0 || sign.high <= 0)
        return sign.low >= 0 ? forward_range(d, n, begin, end, up)
                             : backward_range(d, n, begin, end, down);
    range a = forward_range(d, n, begin, end, up), b = backward_range(d, n, begin, end, down);
    static const char choice[] = "select(step > 0, a, b)";
    return (range){RXJ_INDEX(d, choice, step, a.first, b.first), step,
                   RXJ_INDEX(d, choice, step, a.count, b.count)};
}

/* The count then needs no clamps, and the host checks that it did not. */
static range inbound_range(rxj_definition *d, rxj_expr *n, rxj_expr *begin, rxj_expr *end,
                           rxj_expr *step) {
    range clamped = range_of(d, n, begin, end, step);
    if (clamped.count->kind == RXJ_INT || step->kind != RXJ_INT || step->integer < 0)
        return clamped;
    rxj_expr *first = position(d, begin, n), *stop = position(d, end, n);
    rxj_ensure(d, RXJ_FORMULA(d, "0 <= first and first <= stop and stop <= n", first, stop, n),
               "the slice from {} to {} is not in bounds", RXJ_EXPRS(begin, end));
    return (range){first, clamped.step,
                   RXJ_INDEX(d, "(stop - first + step - 1) // step", stop, first, clamped.step)};
}

static rxj_buffer *sliced(rxj_definition *d, rxj_buffer *x, rxj_exprs axes, bool is_inbound) {
    rxj_exprs begin = rxj_each_arg(d, "begin", axes.count),
              end = rxj_each_arg(d, "end", axes.count);
    rxj_exprs steps = rxj_arg(d, "strides") ? rxj_each_arg(d, "strides", axes.count)
                                            : rxj_list_repeat(d, rxj_int(d->c, 1), axes.count);
    rxj_exprs at = rxj_axes_over(d, x->shape), from = rxj_copy_exprs(d->c, at);
    for (size_t i = 0; i < axes.count; i++) {
        size_t axis = rxj_axis_in(d, axes.at[i], at.count);
        range r = (is_inbound ? inbound_range : range_of)(d, x->shape.at[axis], begin.at[i],
                                                          end.at[i], steps.at[i]);
        at.at[axis] = rxj_axis_over(d, r.count);
        from.at[axis] = RXJ_INDEX(d, "first + i * step", r.first, at.at[axis], r.step);
    }
    return rxj_compute(d, at, rxj_load(d->c, x, from));
}

static rxj_buffer *strided_slice(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    rxj_axes_arg(d, "axes", x->shape.count);
    return sliced(d, x, rxj_integers_arg(d, "axes"), rxj_flag_arg(d, "assume_inbound"));
}

static rxj_buffer *dynamic_strided_slice(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    rxj_exprs axes = {0};
    while (axes.count < x->shape.count)
        RXJ_PUSH(d->c, axes, rxj_int(d->c, (int64_t)axes.count));
    return sliced(d, x, axes, false);
}

static rxj_buffer *part_of(rxj_definition *d, rxj_buffer *x, size_t axis, rxj_expr *first,
                           rxj_expr *count) {
    rxj_exprs at = rxj_axes_over(d, rxj_list_with(d, x->shape, axis, count));
    rxj_expr *from = RXJ_INDEX(d, "first + i", first, at.at[axis]);
    return rxj_compute(d, at, rxj_load(d->c, x, rxj_list_with(d, at, axis, from)));
}

static rxj_buffer *split(rxj_definition *d) {
    enum { MAX_SECTIONS = 1 << 16 };
    static const char name[] = "indices_or_sections";
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    size_t axis = rxj_axis_arg(d, "axis", x->shape.count);
    rxj_expr *n = x->shape.at[axis], *begin = rxj_int(c, 0);
    rxj_exprs ends = rxj_integers_arg(d, name);
    if (ends.count && rxj_is_number(rxj_arg(d, name)->dtype)) {
        int64_t sections = rxj_constant_arg(d, name);
        if (sections < 1 || sections > MAX_SECTIONS)
            rxj_reject(d, "there must be from 1 to %d sections", MAX_SECTIONS);
        rxj_expr *each = rxj_ceil_div(c, n, rxj_int(c, sections));
        for (ends = RXJ_NO_EXPRS; (int64_t)ends.count + 1 < sections;)
            RXJ_PUSH(c, ends, RXJ_INDEX(d, "each * i", each, rxj_int(c, (int64_t)ends.count + 1)));
    }
    ends = rxj_list_join(d, ends, RXJ_EXPRS(n));
    RXJ_EACH (end, ends) {
        range r = forward_range(d, n, begin, end, rxj_int(c, 1));
        RXJ_RESULTS(d, part_of(d, x, axis, r.first, r.count));
        begin = end;
    }
    return NULL;
}

static rxj_buffer *slice_scatter(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_tensor_arg(d, "input_tensor"), *source = rxj_tensor_arg(d, "src");
    size_t axis = rxj_axis_arg(d, "axis", x->shape.count);
    rxj_expr *step = rxj_integer_arg(d, "step");
    rxj_ensure_same_dtype(d, x, source);
    rxj_ensure_at_least(d, "step", RXJ_EXPRS(step), 1);
    range r = range_of(d, x->shape.at[axis], rxj_integer_arg(d, "start"), rxj_integer_arg(d, "end"),
                       step);
    source = rxj_conform(d, source, rxj_list_with(d, x->shape, axis, r.count));
    rxj_exprs at = rxj_axes_over(d, x->shape);
    rxj_expr *k = RXJ_INDEX(d, "(i - first) // step", at.at[axis], r.first, r.step);
    rxj_expr *is_new = RXJ_FORMULA(d, "0 <= k and k < count and (i - first) % step == 0", k,
                                   r.count, at.at[axis], r.first, r.step);
    return rxj_compute(d, at,
                       rxj_choose(c, RXJ_IF_THEN_ELSE, rxj_simplify(c, is_new),
                                  rxj_load(c, source, rxj_list_with(d, at, axis, k)),
                                  rxj_load(c, x, at)));
}

/* Writes `value` into `target` itself. With an axis, only from `start` on along it. */
static rxj_buffer *overwrite(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *target = rxj_tensor_arg(d, "target"), *value = rxj_tensor_arg(d, "value");
    rxj_expr *start = rxj_integer_arg(d, "start");
    bool has_axis = rxj_arg(d, "axis");
    size_t axis = has_axis ? rxj_axis_arg(d, "axis", target->shape.count) : 0;
    rxj_ensure_same_dtype(d, target, value);
    value = rxj_conform(d, value,
                        has_axis ? rxj_list_with(d, target->shape, axis, NULL) : target->shape);
    rxj_ensure(d,
               has_axis ? RXJ_FORMULA(d, "0 <= start and start + count <= n", start,
                                      value->shape.at[axis], target->shape.at[axis])
                        : RXJ_FORMULA(d, "start == 0", start),
               "the value does not fit from position {} on", RXJ_EXPRS(start));
    rxj_exprs at = rxj_for_all(d, value->shape);
    rxj_exprs to = has_axis ? rxj_list_with(d, at, axis, rxj_add(c, at.at[axis], start)) : at;
    rxj_assign(d, rxj_load(c, target, to), rxj_load(c, value, at));
    rxj_end(d);
    return target;
}

/* ---- Padding ---- */

/* The position in [0, n) that `i` stands for. */
static rxj_expr *folded(rxj_definition *d, const char *mode, rxj_expr *i, rxj_expr *n) {
    rxj_ensure(d, RXJ_FORMULA(d, "n > 0", n), "an empty axis can be padded only with a constant",
               RXJ_NO_EXPRS);
    if (rxj_is(mode, "replicate"))
        return RXJ_INDEX(d, "min(max(i, 0), n - 1)", i, n);
    if (rxj_is(mode, "circular"))
        return RXJ_INDEX(d, "i % n", i, n);
    rxj_expr *period = RXJ_INDEX(d, "max(2 * n - 2, 1)", n);
    bool turns_once = rxj_prove_at_most(d->c, RXJ_INDEX(d, "1 - n", n), i) &&
                      rxj_prove_at_most(d->c, i, RXJ_INDEX(d, "2 * n - 2", n));
    i = turns_once ? RXJ_INDEX(d, "max(i, -i)", i) : RXJ_INDEX(d, "i % period", i, period);
    return RXJ_INDEX(d, "min(i, period - i)", i, period);
}

/* A negative width cuts. */
static rxj_buffer *pad(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *x = rxj_tensor_arg(d, "data");
    rxj_exprs widths = rxj_each_arg(d, "pad_width", 2 * x->shape.count), before = {0}, shape = {0};
    const char *mode = rxj_choice_arg(d, "pad_mode", "constant reflect replicate circular");
    rxj_expr *value = rxj_scalar_arg(d, "pad_value");
    for (size_t i = 0; i < x->shape.count; i++) {
        RXJ_PUSH(c, before, widths.at[2 * i]);
        RXJ_PUSH(c, shape,
                 RXJ_INDEX(d, "a + n + b", widths.at[2 * i], x->shape.at[i], widths.at[2 * i + 1]));
    }
    rxj_ensure_at_least(d, "a padded dimension", shape, 0);
    if (rxj_is(mode, "constant"))
        return rxj_padded(d, x, before, shape, value ? value : rxj_int(c, 0));
    rxj_exprs at = rxj_axes_over(d, shape), from = {0};
    for (size_t i = 0; i < at.count; i++) {
        rxj_expr *index = RXJ_INDEX(d, "i - before", at.at[i], widths.at[2 * i]),
                 *n = x->shape.at[i];
        RXJ_PUSH(c, from, rxj_prove_within(c, index, n) ? index : folded(d, mode, index, n));
    }
    return rxj_compute(d, at, rxj_load(c, x, from));
}

/* The variant is whether the upper one is kept. */
static rxj_buffer *triangle(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "x");
    rxj_exprs at = rxj_axes_over(d, x->shape);
    if (at.count < 2)
        rxj_reject(d, "x must have rows and columns");
    return rxj_compute(
        d, at,
        RXJ_FORMULA(d,
                    d->row->variant ? "select(j - i >= k, x, zero)" : "select(j - i <= k, x, zero)",
                    RXJ_LAST(at), at.at[at.count - 2], rxj_number_arg(d, "k", RXJ_INT64),
                    rxj_load(d->c, x, at), rxj_number(d->c, x->dtype, 0)));
}

rxj_operator_row rxj_slice_rows[] = {
    {"concat", "tensors axis=0", concat},
    {"stack", "tensors axis=0", stack},
    {"split", "x indices_or_sections axis=0", split},
    {"strided_slice", "x axes begin end strides=None assume_inbound=False", strided_slice},
    {"dynamic_strided_slice", "x begin end strides", dynamic_strided_slice},
    {"slice_scatter", "input_tensor src start end step axis=0", slice_scatter},
    {"overwrite", "target value axis=None start=0", overwrite, .traits = RXJ_EXTENSION},
    {"nn.pad", "data pad_width pad_mode=constant pad_value=0.0", pad},
    {"tril", "x k=0", triangle, false},
    {"triu", "x k=0", triangle, true},
    {0},
};

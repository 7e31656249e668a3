/* runtime/packed/order.c and sampling.c say what these mean. */
#include "ops/gpu/builtins.h"

#include "ops/classes.h"
#include "ops/define/threads.h"
#include "ops/gpu/sort.h"
#include "ops/order.h"
#include "runtime/packed/samplers.h"

/* ---- Sorting ---- */

static rxj_buffer *output_arg(rxj_definition *d, const char *name, rxj_exprs shape) {
    return rxj_arg(d, name) ? rxj_conform(d, rxj_tensor_arg(d, name), shape) : NULL;
}

/* The last launch reads only the runs, so an output may be the data. */
static rxj_buffer *sort_into(rxj_definition *d) {
    rxj_buffer *x = rxj_tensor_arg(d, "data");
    size_t axis = rxj_axis_arg(d, "axis", x->shape.count);
    rxj_expr *n = x->shape.at[axis];
    rxj_expr *k = RXJ_INDEX(d, "select(k < 1, n, k)", rxj_integer_arg(d, "k"), n);
    rxj_ensure(d, RXJ_FORMULA(d, "k <= n", k, n), "k is {}, but the axis has only {}",
               RXJ_EXPRS(k, n));
    rxj_exprs shape = rxj_list_with(d, x->shape, axis, k);
    rxj_buffer *values = output_arg(d, "values", shape), *indices = output_arg(d, "indices", shape);
    if (values)
        rxj_ensure_same_dtype(d, x, values);
    if (indices && indices->dtype.bits < 32)
        rxj_reject(d, "the indices have the wrong dtype");
    rxj_lines lines = rxj_lines_along(d, x, axis, !rxj_flag_arg(d, "ascends"));
    rxj_runs runs = rxj_sort_on_gpu(d, &lines, k);
    rxj_exprs at = rxj_for_threads(d, shape);
    rxj_line_item item =
        rxj_sorted_item(d, &runs, rxj_list_pick(d, at, ~rxj_only_axis(axis)), at.at[axis]);
    if (values)
        rxj_assign(d, rxj_load(d->c, values, at), item.key);
    if (indices)
        rxj_assign(d, rxj_load(d->c, indices, at), item.position);
    rxj_end(d);
    return RXJ_RESULTS(d, values, indices);
}

rxj_operator_row rxj_sort_into_row = {"sort", "data values indices axis ascends k", sort_into};

/* ---- Sampling ---- */

static rxj_expr *reduced(rxj_definition *d, rxj_combiner combiner, rxj_expr *over, rxj_expr *term) {
    return rxj_load(d->c, rxj_reduce(d, combiner, RXJ_NO_EXPRS, RXJ_EXPRS(over), term),
                    RXJ_NO_EXPRS);
}

static rxj_buffer *token_if(rxj_definition *d, rxj_expr *is_sound, rxj_expr *token) {
    return rxj_compute(d, RXJ_EXPRS(rxj_axis_over(d, rxj_int(d->c, 1))),
                       RXJ_FORMULA(d, "select(is_sound, token, -1)", is_sound, token));
}

static rxj_buffer *likeliest(rxj_definition *d) {
    rxj_buffer *logits = rxj_tensor_arg(d, "logits");
    rxj_expr *k = rxj_axis_over(d, logits->shape.at[0]);
    rxj_buffer *found = rxj_find_extreme(d, RXJ_BY_MAXIMUM, false, RXJ_NO_EXPRS, RXJ_EXPRS(k),
                                         RXJ_AT(d, logits, k), k);
    rxj_expr *token = rxj_load(d->c, found, RXJ_NO_EXPRS);
    return token_if(d, RXJ_FORMULA(d, "top > -inf", RXJ_AT(d, logits, token)), token);
}

/* A token's probability, which is NaN if any logit is, or if no token is possible. */
typedef struct softmax {
    rxj_buffer *logits;
    rxj_expr *token, *top, *probability;
} softmax;

static softmax softmax_of_logits(rxj_definition *d) {
    softmax s = {rxj_tensor_arg(d, "logits")};
    rxj_expr *scale = rxj_number_arg(d, "scale", RXJ_FLOAT32);
    s.token = rxj_axis_over(d, s.logits->shape.at[0]);
    rxj_expr *logit = RXJ_AT(d, s.logits, s.token);
    s.top = reduced(d, RXJ_BY_MAXIMUM, s.token, logit);
    rxj_expr *weight =
        RXJ_FORMULA(d, "float64(select(x == top and x > -inf, 1, exp((x - top) * scale)))", logit,
                    s.top, scale);
    s.probability =
        RXJ_FORMULA(d, "float32(weight / total)", weight, reduced(d, RXJ_BY_SUM, s.token, weight));
    return s;
}

static void require_possible(rxj_definition *d, rxj_expr *top) {
    rxj_fault_unless(d, RXJ_FORMULA(d, "top == top", top), "the value for a token is NaN");
    rxj_fault_unless(d, RXJ_FORMULA(d, "top > -inf", top), "no token is possible");
}

static rxj_buffer *softmax_in_place(rxj_definition *d) {
    softmax s = softmax_of_logits(d);
    rxj_exprs at = rxj_for_threads(d, s.logits->shape);
    require_possible(d, s.top);
    rxj_assign(d, rxj_load(d->c, s.logits, at),
               rxj_moved(d, s.probability, RXJ_EXPRS(s.token), at));
    rxj_end(d);
    return s.logits;
}

/* A NaN sorts first. */
static rxj_buffer *draw_from_nucleus(rxj_definition *d, rxj_buffer *p) {
    rxj_expr *top_p = rxj_number_arg(d, "top_p", RXJ_FLOAT64);
    rxj_expr *uniform = rxj_number_arg(d, "uniform", RXJ_FLOAT64);
    rxj_lines lines = rxj_lines_along(d, p, 0, true);
    rxj_runs runs = rxj_sort_on_gpu(d, &lines, lines.length);
    rxj_expr *k = rxj_axis_over(d, lines.length);
    rxj_expr *weight = rxj_sorted_item(d, &runs, RXJ_NO_EXPRS, k).key;
    rxj_buffer *sums =
        rxj_running_sums(d, RXJ_EXPRS(k), rxj_cast(d->c, RXJ_FLOAT64, weight), false);
    rxj_expr *before = RXJ_AT(d, sums, RXJ_INDEX(d, "max(k - 1, 0)", k));
    rxj_expr *last = reduced(
        d, RXJ_BY_MAXIMUM, k,
        RXJ_FORMULA(d, "select(weight > 0 and before < top_p, k, 0)", weight, before, top_p, k));
    rxj_expr *chosen =
        reduced(d, RXJ_BY_MINIMUM, k,
                RXJ_FORMULA(d, "select(sum > uniform * mass, min(k, last), last)",
                            RXJ_AT(d, sums, k), uniform, RXJ_AT(d, sums, last), k, last));
    rxj_expr *best = rxj_sorted_item(d, &runs, RXJ_NO_EXPRS, rxj_int(d->c, 0)).key;
    return token_if(d, RXJ_FORMULA(d, "best > 0", best),
                    rxj_sorted_item(d, &runs, RXJ_NO_EXPRS, chosen).position);
}

static rxj_buffer *sample_nucleus(rxj_definition *d) {
    return draw_from_nucleus(d, rxj_tensor_arg(d, "p"));
}

static rxj_buffer *sample_logits(rxj_definition *d) {
    softmax s = softmax_of_logits(d);
    return draw_from_nucleus(d, rxj_compute(d, RXJ_EXPRS(s.token), s.probability));
}

/* A row without any weight gives its last token. */
static rxj_buffer *sample_rows(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *p = rxj_tensor_arg(d, "p");
    rxj_buffer *shares = rxj_conform(d, rxj_tensor_arg(d, "uniform"), RXJ_EXPRS(p->shape.at[0]));
    rxj_exprs at = rxj_axes_over(d, p->shape), row = rxj_list_part(d, at, 0, 1);
    rxj_buffer *tops =
        rxj_reduce(d, RXJ_BY_MAXIMUM, row, rxj_exprs_from(at, 1), rxj_load(c, p, at));
    rxj_buffer *picked =
        rxj_pick_classes(d, (rxj_draws){p, rxj_compute(d, row, row.at[0]), shares}, RXJ_INT64);
    rxj_buffer *tokens = rxj_output(d, RXJ_INT64, rxj_list_with(d, p->shape, 1, rxj_int(c, 1)));
    at = rxj_for_threads(d, tokens->shape);
    rxj_expr *top = RXJ_AT(d, tops, at.at[0]);
    rxj_assign(d, rxj_load(c, tokens, at),
               RXJ_FORMULA(d, "select(top > 0, picked, n - 1)", top, RXJ_AT(d, picked, at.at[0]),
                           p->shape.at[1]));
    rxj_fault_unless(d, RXJ_FORMULA(d, "0 <= u and u <= 1", RXJ_AT(d, shares, at.at[0])),
                     "a uniform sample must be from 0 to 1");
    require_possible(d, top);
    rxj_end(d);
    return tokens;
}

/* Each token has a thread, which goes through them all. The first of equal tokens stores what they
 * come to. If any is out of range, each thread reads that one, and so faults. */
static rxj_buffer *penalise(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *logits = rxj_tensor_arg(d, "logits"), *tokens = rxj_tensor_arg(d, "tokens");
    rxj_buffer *counts = rxj_conform(d, rxj_tensor_arg(d, "counts"), tokens->shape);
    rxj_expr *repetition = rxj_number_arg(d, "repetition", RXJ_FLOAT64),
             *presence = rxj_number_arg(d, "presence", RXJ_FLOAT64),
             *frequency = rxj_number_arg(d, "frequency", RXJ_FLOAT64), *n = logits->shape.at[0];
    rxj_expr *i = rxj_for_threads(d, tokens->shape).at[0];
    rxj_expr *token = rxj_variable(d, "token", rxj_cast(c, RXJ_INT64, RXJ_AT(d, tokens, i)));
    rxj_expr *is_first = rxj_variable(d, "is_first", rxj_number(c, RXJ_BOOL, 1));
    rxj_expr *j = rxj_for(d, tokens->shape.at[0]);
    rxj_expr *other = rxj_named(d, "other", rxj_cast(c, RXJ_INT64, RXJ_AT(d, tokens, j)));
    RXJ_UPDATE(d, "is_first and (j >= i or other != own)", is_first, j, i, other,
               RXJ_AT(d, tokens, i));
    rxj_assign(d, token,
               RXJ_FORMULA(d, "select(0 <= other and other < n, token, other)", other, n, token));
    rxj_end(d);

    rxj_if(d, is_first);
    rxj_expr *logit = rxj_variable(d, "logit", RXJ_AT(d, logits, token));
    j = rxj_for(d, tokens->shape.at[0]);
    rxj_if(d, RXJ_FORMULA(d, "other == token", RXJ_AT(d, tokens, j), token));
    rxj_expr *x = rxj_cast(c, RXJ_FLOAT64, logit);
    rxj_assign(d, logit,
               RXJ_FORMULA(d,
                           "select(x > 0, x / r, x * r) - (presence + frequency * float64(count))",
                           x, repetition, presence, frequency, RXJ_AT(d, counts, j)));
    rxj_end(d);
    rxj_end(d);
    rxj_assign(d, RXJ_AT(d, logits, token), logit);
    rxj_end(d);
    rxj_end(d);
    return logits;
}

const rxj_sampler rxj_samplers[] = {
    {RXJ_LIKELIEST, "sample_top_p_from_logits", "V", {"likeliest", "logits", likeliest}},
    {RXJ_SAMPLE_LOGITS,
     "sample_top_p_from_logits",
     "VRRR",
     {"sample_logits", "logits scale top_p uniform", sample_logits}},
    {RXJ_SAMPLE_NUCLEUS,
     "sample_top_p_from_prob",
     "VRR",
     {"sample_nucleus", "p top_p uniform", sample_nucleus}},
    {RXJ_SAMPLE_ROWS, "multinomial_from_uniform", "MV", {"sample_rows", "p uniform", sample_rows}},
    {RXJ_SOFTMAX,
     "apply_softmax_with_temperature",
     "VR",
     {"softmax_in_place", "logits scale", softmax_in_place}},
    {RXJ_PENALISE,
     "apply_repetition_penalty apply_presence_and_frequency_penalty",
     "VIIRRR",
     {"penalise", "logits tokens counts repetition presence frequency", penalise}},
    {0},
};

/* The end of a single-shot detector, in tensors of a fixed size. A detection is a row that has a
 * box, a score and perhaps a class. A row that is not used has -1. */
#include "ops/boxes.h"
#include "ops/define/threads.h"
#include "ops/families.h"
#include "ops/order.h"
#include "ops/rows.h"

/* Anchors are (left, top, right, bottom), and the results (top, left, bottom, right). */
static rxj_buffer *decode_boxes(rxj_definition *d, rxj_buffer *offsets, rxj_buffer *anchors) {
    rxj_context *c = d->c;
    rxj_exprs variances = rxj_arg(d, "variances") ? rxj_reals_arg(d, "variances")
                                                  : rxj_list_repeat(d, rxj_int(c, 1), 4);
    if (variances.count != 4)
        rxj_reject(d, "variances must have 4 numbers");
    rxj_exprs at = rxj_axes_over(d, rxj_list_with(d, anchors->shape, 0, offsets->shape.at[0]));
    rxj_expr *axis = RXJ_INDEX(d, "1 - k % 2", at.at[2]), *corners[2], *moves[2];
    for (int64_t i = 0; i < 2; i++) {
        rxj_expr *k = RXJ_INDEX(d, "axis + 2 * i", axis, rxj_int(c, i));
        corners[i] = rxj_fetch(d, anchors, RXJ_EXPRS(rxj_int(c, 0), at.at[1], k));
        rxj_expr *variance = RXJ_FORMULA(d, "select(axis == 0, x, y)", axis, variances.at[2 * i],
                                         variances.at[2 * i + 1]);
        moves[i] = rxj_mul(
            c, rxj_fetch(d, offsets, RXJ_EXPRS(at.at[0], RXJ_INDEX(d, "4 * a + k", at.at[1], k))),
            rxj_cast(c, corners[i]->dtype, variance));
    }
    rxj_expr *x =
        RXJ_FORMULA(d, "(a + b) / 2 + (b - a) * (shift + select(k < 2, -0.5, 0.5) * exp(growth))",
                    corners[0], corners[1], moves[0], at.at[2], moves[1]);
    return rxj_compute_as(d, offsets->dtype, at,
                          RXJ_FORMULA(d, rxj_flag_arg(d, "clip") ? "max(0, min(1, x))" : "x", x));
}

static rxj_buffer *transform_locations(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_buffer *logits = rxj_conform(d, rxj_float_arg(d, "cls_pred"), RXJ_EXPRS(NULL, NULL, NULL));
    rxj_expr *n = logits->shape.at[2];
    rxj_buffer *offsets = rxj_conform(d, rxj_float_arg(d, "loc_pred"),
                                      RXJ_EXPRS(logits->shape.at[0], RXJ_INDEX(d, "4 * n", n)));
    rxj_buffer *anchors =
        rxj_conform(d, rxj_float_arg(d, "anchor"), RXJ_EXPRS(rxj_int(c, 1), n, rxj_int(c, 4)));
    rxj_buffer *boxes = decode_boxes(d, offsets, anchors);
    rxj_exprs at = rxj_axes_over(d, logits->shape);
    rxj_expr *score = rxj_fetch(d, rxj_softmax(d, logits, 1, logits->dtype), at);
    score = RXJ_FORMULA(d, "select(score >= least and kind >= first, score, 0)", score,
                        rxj_number_arg(d, "threshold", score->dtype), at.at[1],
                        rxj_int(c, !rxj_flag_arg(d, "keep_background")));
    return RXJ_RESULTS(d, boxes, rxj_compute_as(d, logits->dtype, at, score));
}

/* A column of the detections. With `is_optional`, -1 gives NULL. */
static rxj_expr *column_arg(rxj_definition *d, const char *name, rxj_buffer *data, int64_t width,
                            bool is_optional) {
    rxj_expr *k = rxj_int(d->c, rxj_constant_arg(d, name));
    if (is_optional && k->integer < 0)
        return NULL;
    rxj_ensure(
        d, RXJ_FORMULA(d, "0 <= k and k <= n - width", k, data->shape.at[2], rxj_int(d->c, width)),
        rxj_format(d->c, "%s is {}, but a detection has {} numbers", name),
        RXJ_EXPRS(k, data->shape.at[2]));
    return k;
}

/* For each batch, the detections that `rows` names. */
static rxj_buffer *take_rows(rxj_definition *d, rxj_buffer *data, rxj_buffer *rows) {
    rxj_exprs at = rxj_axes_over(d, data->shape);
    rxj_expr *k = RXJ_AT(d, rows, at.at[0], at.at[1]);
    return rxj_compute(
        d, at,
        RXJ_FORMULA(d, "x if k >= 0 else -1", rxj_load(d->c, data, rxj_list_with(d, at, 1, k)), k));
}

/* Moves the entries of `rows` that are not -1 to the front of their line. */
static rxj_buffer *closed_up(rxj_definition *d, rxj_buffer *rows) {
    rxj_context *c = d->c;
    rxj_exprs at = rxj_axes_over(d, rows->shape);
    rxj_buffer *before =
        rxj_running_sums(d, at, RXJ_FORMULA(d, "int64(k >= 0)", rxj_load(c, rows, at)), true);
    rxj_next_kernel(d);
    rxj_buffer *out = rxj_filled_output(d, at, rxj_int(c, -1));
    at = rxj_for_threads(d, rows->shape);
    rxj_if(d, RXJ_FORMULA(d, "k >= 0", rxj_load(c, rows, at)));
    rxj_assign(d, RXJ_AT(d, out, at.at[0], rxj_load(c, before, at)), rxj_load(c, rows, at));
    rxj_end(d);
    rxj_end(d);
    return out;
}

static rxj_buffer *count_rows(rxj_definition *d, rxj_buffer *rows) {
    rxj_rows r = rxj_rows_along(d, rows, rxj_only_axis(1));
    return rxj_reduce(d, RXJ_BY_SUM, r.outer, r.over,
                      RXJ_FORMULA(d, "int32(k >= 0)", rxj_load(d->c, rows, r.at)));
}

static rxj_buffer *valid_counts(rxj_definition *d) {
    rxj_buffer *data = rxj_ranked_arg(d, "data", 3);
    rxj_exprs at = rxj_axes_over(d, rxj_list_part(d, data->shape, 0, 2));
    rxj_expr *kind = column_arg(d, "id_index", data, 1, true);
    rxj_expr *score = rxj_fetch(
        d, data, rxj_list_join(d, at, RXJ_EXPRS(column_arg(d, "score_index", data, 1, false))));
    rxj_expr *row = RXJ_FORMULA(d, "select(score > least and kind >= 0, k, -1)", score,
                                rxj_number_arg(d, "score_threshold", score->dtype),
                                kind ? RXJ_AT_END(d, data, at, kind) : rxj_int(d->c, 0), at.at[1]);
    rxj_buffer *rows = closed_up(d, rxj_compute(d, at, row)), *counts = count_rows(d, rows);
    rxj_buffer *taken = take_rows(d, data, rows);
    return RXJ_RESULTS(d, counts, taken, rxj_converted(d, rows, RXJ_INT32));
}

/* ---- Suppression. With a sigma, a box that overlaps a better one too little to go fades. ---- */

typedef struct contest {
    rxj_buffer *data;
    rxj_expr *score, *kind, *box; /* columns; `kind` is NULL if all boxes compete */
    rxj_expr *most, *threshold, *least_score;
    rxj_expr *sigma;    /* or NULL */
    rxj_buffer *rows;   /* by rank: the detection, or -1 once it is out */
    rxj_buffer *scores; /* by detection */
} contest;

static contest read_contest(rxj_definition *d) {
    contest t = {rxj_conform(d, rxj_float_arg(d, "data"), RXJ_EXPRS(NULL, NULL, NULL))};
    DLDataType dtype = rxj_working_dtype(t.data->dtype);
    t.score = column_arg(d, "score_index", t.data, 1, false);
    t.kind = column_arg(d, "id_index", t.data, 1, true);
    t.kind = rxj_flag_arg(d, "force_suppress") ? NULL : t.kind;
    t.box = column_arg(d, "coord_start", t.data, 4, false);
    t.most = RXJ_INDEX(d, "select(most > 0, most, n)", rxj_integer_arg(d, "max_output_size"),
                       t.data->shape.at[1]);
    t.threshold = rxj_number_arg(d, "iou_threshold", dtype);
    t.least_score = rxj_number_arg(d, "score_threshold", dtype);
    t.sigma = rxj_number_arg(d, "soft_nms_sigma", dtype);
    if (t.sigma->kind != RXJ_FLOAT)
        rxj_reject(d, "soft_nms_sigma must be a constant");
    if (t.sigma->real <= 0) {
        t.sigma = NULL;
        t.least_score = rxj_number(d->c, dtype, 0);
    }
    return t;
}

static void rank_detections(rxj_definition *d, contest *t) {
    rxj_context *c = d->c;
    rxj_exprs at = rxj_axes_over(d, rxj_list_part(d, t->data->shape, 0, 2));
    rxj_buffer *counts =
        rxj_conform(d, rxj_index_arg(d, "valid_count"), RXJ_EXPRS(t->data->shape.at[0]));
    rxj_expr *top = rxj_integer_arg(d, "top_k");
    rxj_expr *score =
        RXJ_FORMULA(d, "select(k < count, score, -inf)", at.at[1], RXJ_AT(d, counts, at.at[0]),
                    rxj_fetch(d, t->data, rxj_list_join(d, at, RXJ_EXPRS(t->score))));
    rxj_lines lines = rxj_lines_along(d, rxj_compute(d, at, score), 1, true);
    rxj_expr *k = rxj_load(c, rxj_sorted_positions(d, &lines, lines.length), at);
    t->scores = rxj_filled_output(d, at, rxj_load(c, lines.keys, at));
    t->rows = rxj_filled_output(
        d, at,
        RXJ_FORMULA(d, "select(score > least and (top <= 0 or rank < top), k, -1)",
                    RXJ_AT(d, lines.keys, at.at[0], k), t->least_score, top, at.at[1], k));
}

/* Opens a loop over the ranks past `rank`, and inside it a branch for those that are still in. */
static rxj_expr *for_each_rival(rxj_definition *d, const contest *t, rxj_expr *b, rxj_expr *rank) {
    rxj_expr *k = rxj_for(d, RXJ_INDEX(d, "n - 1 - rank", t->rows->shape.at[1], rank));
    rxj_expr *rival = RXJ_AT(d, t->rows, b, RXJ_INDEX(d, "rank + 1 + k", rank, k));
    rxj_if(d, RXJ_FORMULA(d, "row >= 0", rival));
    return rival;
}

/* Fading changes the order, so the best that is left must be looked for. */
static void promote_best(rxj_definition *d, const contest *t, rxj_expr *b, rxj_expr *rank) {
    rxj_expr *best = RXJ_AT(d, t->rows, b, rank), *other = for_each_rival(d, t, b, rank);
    rxj_if(d, RXJ_FORMULA(d, "a > b if best >= 0 else best < 0", RXJ_AT(d, t->scores, b, other),
                          RXJ_AT(d, t->scores, b, best), best));
    rxj_expr *former = rxj_named(d, "former", best);
    rxj_assign(d, best, other);
    rxj_assign(d, other, former);
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
}

static void knock_out(rxj_definition *d, const contest *t, rxj_expr *b, rxj_expr *rank) {
    rxj_expr *winner = RXJ_AT(d, t->rows, b, rank);
    rxj_corners won =
        rxj_corners_at(d, t->data, RXJ_EXPRS(b, winner), t->box->integer, RXJ_ANY_CORNERS);
    rxj_expr *rival = for_each_rival(d, t, b, rank), *score = RXJ_AT(d, t->scores, b, rival);
    rxj_if(d, t->kind ? RXJ_FORMULA(d, "a == b", RXJ_AT(d, t->data, b, winner, t->kind),
                                    RXJ_AT(d, t->data, b, rival, t->kind))
                      : rxj_number(d->c, RXJ_BOOL, 1));
    rxj_corners box =
        rxj_corners_at(d, t->data, RXJ_EXPRS(b, rival), t->box->integer, RXJ_ANY_CORNERS);
    rxj_expr *overlap = rxj_overlap(d, &won, &box);
    if (t->sigma)
        RXJ_UPDATE(d, "score * exp(-0.5 / sigma * overlap * overlap)", score, t->sigma, overlap);
    RXJ_UPDATE(d, "row if overlap < threshold and score > least else -1", rival, overlap,
               t->threshold, score, t->least_score);
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
}

static void hold_contest(rxj_definition *d, const contest *t) {
    rxj_expr *b = rxj_for(d, t->rows->shape.at[0]),
             *count = rxj_variable(d, "count", rxj_int(d->c, 0));
    rxj_expr *rank = rxj_for(d, t->rows->shape.at[1]), *row = RXJ_AT(d, t->rows, b, rank);
    rxj_if(d, RXJ_FORMULA(d, "count < most", count, t->most));
    if (t->sigma)
        promote_best(d, t, b, rank);
    rxj_if(d, RXJ_FORMULA(d, "row >= 0", row));
    knock_out(d, t, b, rank);
    RXJ_UPDATE(d, "count + 1", count);
    rxj_end(d);
    rxj_else(d);
    rxj_assign(d, row, rxj_int(d->c, -1));
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
}

static rxj_buffer *non_max_suppression(rxj_definition *d) {
    rxj_context *c = d->c;
    contest t = read_contest(d);
    rxj_exprs shape = rxj_list_part(d, t.data->shape, 0, 2), at = rxj_axes_over(d, t.data->shape);
    rxj_buffer *indices = rxj_conform(d, rxj_index_arg(d, "indices"), shape);
    bool gives_indices = rxj_flag_arg(d, "return_indices");
    bool closes_up = rxj_flag_arg(d, "invalid_to_bottom") || gives_indices;
    rank_detections(d, &t);
    hold_contest(d, &t);
    rxj_buffer *rows = closes_up ? closed_up(d, t.rows) : t.rows, *taken = NULL;
    if (t.sigma || !gives_indices) {
        rxj_expr *value =
            RXJ_FORMULA(d, "select(k == column, score, x)", at.at[2], t.score,
                        RXJ_AT(d, t.scores, at.at[0], at.at[1]), rxj_fetch(d, t.data, at));
        taken = take_rows(d, rxj_compute_as(d, t.data->dtype, at, value), rows);
    }
    if (!gives_indices)
        return taken;
    rxj_expr *k = RXJ_AT(d, rows, at.at[0], at.at[1]);
    indices =
        rxj_compute_as(d, RXJ_INT32, rxj_list_part(d, at, 0, 2),
                       RXJ_FORMULA(d, "i if k >= 0 else -1", RXJ_AT(d, indices, at.at[0], k), k));
    return RXJ_RESULTS(d, taken, indices,
                       rxj_reshaped(d, count_rows(d, rows), RXJ_EXPRS(shape.at[0], rxj_int(c, 1))));
}

rxj_operator_row rxj_detection_rows[] = {
    {"vision.multibox_transform_loc",
     "cls_pred loc_pred anchor clip=False threshold=0.0 variances=None keep_background=True",
     transform_locations},
    {"vision.get_valid_counts", "data score_threshold=0 id_index=0 score_index=1", valid_counts},
    {"vision.non_max_suppression",
     "data valid_count indices max_output_size=-1 iou_threshold=0.5 force_suppress=False top_k=-1 "
     "coord_start=2 score_index=1 id_index=0 return_indices=True invalid_to_bottom=False "
     "soft_nms_sigma=0.0 score_threshold=0.0",
     non_max_suppression},
    {0},
};

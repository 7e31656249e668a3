/* Non-maximum suppression. From the best score down, a box is kept unless it overlaps one that was
 * kept by more than a threshold. */
#include "ops/boxes.h"
#include "ops/define/threads.h"
#include "ops/families.h"
#include "ops/order.h"

typedef struct suppression {
    rxj_buffer *boxes;  /* of (batch..., box, 4) */
    rxj_buffer *scores; /* of (batch..., class..., box) */
    rxj_box_form form;
    rxj_expr *most, *threshold;
    rxj_expr *least_score; /* which a box must beat, or NULL */
} suppression;

static rxj_expr *scores_enough(rxj_definition *d, const suppression *s, rxj_exprs outer,
                               rxj_expr *i) {
    rxj_expr *score = rxj_fetch(d, s->scores, rxj_list_join(d, outer, RXJ_EXPRS(i)));
    return s->least_score ? RXJ_FORMULA(d, "score > least", score, s->least_score)
                          : rxj_number(d->c, RXJ_BOOL, 1);
}

static rxj_corners box_at(rxj_definition *d, const suppression *s, rxj_exprs outer, rxj_expr *i) {
    rxj_exprs batch = rxj_list_part(d, outer, 0, s->boxes->shape.count - 2);
    return rxj_corners_at(d, s->boxes, rxj_list_join(d, batch, RXJ_EXPRS(i)), 0, s->form);
}

/* A class has a block, whose threads strike out all that a box overlaps once it is kept. */
static void strike_out_worse(rxj_definition *d, const suppression *s, rxj_buffer *order,
                             rxj_buffer *kept) {
    rxj_context *c = d->c;
    rxj_expr *n = RXJ_LAST(order->shape);
    rxj_buffer *is_in = rxj_output(d, RXJ_BOOL, order->shape);
    rxj_exprs outer = rxj_for_blocks(d, rxj_list_part(d, order->shape, 0, order->shape.count - 1));
    rxj_expr *k = rxj_for_members(d, RXJ_EXPRS(n)).at[0];
    rxj_assign(d, RXJ_AT_END(d, is_in, outer, k),
               scores_enough(d, s, outer, RXJ_AT_END(d, order, outer, k)));
    rxj_end(d);
    rxj_expr *count = rxj_variable(d, "count", rxj_int(c, 0)), *rank = rxj_for(d, n);
    rxj_if(d, RXJ_FORMULA(d, "count < most and is_in", count, s->most,
                          RXJ_AT_END(d, is_in, outer, rank)));
    rxj_expr *i = rxj_named(d, "i", RXJ_AT_END(d, order, outer, rank));
    rxj_assign(d, RXJ_AT_END(d, kept, outer, count), i);
    RXJ_UPDATE(d, "count + 1", count);
    rxj_corners better = box_at(d, s, outer, i);

    k = rxj_for_members(d, RXJ_EXPRS(n)).at[0];
    rxj_expr *stays = RXJ_AT_END(d, is_in, outer, k);
    rxj_if(d, RXJ_FORMULA(d, "stays if k > rank else k > rank", stays, k, rank));
    rxj_corners box = box_at(d, s, outer, rxj_named(d, "j", RXJ_AT_END(d, order, outer, k)));
    rxj_assign(
        d, stays,
        RXJ_FORMULA(d, "not (overlap > threshold)", rxj_overlap(d, &better, &box), s->threshold));
    rxj_end(d);
    rxj_end(d);

    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
}

/* A class has a thread, which holds each box against those that were kept. */
static void compare_with_kept(rxj_definition *d, const suppression *s, rxj_buffer *order,
                              rxj_buffer *kept) {
    rxj_context *c = d->c;
    rxj_exprs outer = rxj_for_all(d, rxj_list_part(d, order->shape, 0, order->shape.count - 1));
    rxj_expr *count = rxj_variable(d, "count", rxj_int(c, 0));
    rxj_expr *i =
        rxj_named(d, "i", RXJ_AT_END(d, order, outer, rxj_for(d, RXJ_LAST(order->shape))));
    rxj_expr *may_stay =
        RXJ_FORMULA(d, "count < most and enough", count, s->most, scores_enough(d, s, outer, i));
    rxj_expr *stays = rxj_variable(d, "stays", may_stay), *k = rxj_variable(d, "k", rxj_int(c, 0));
    rxj_corners box = box_at(d, s, outer, i);

    rxj_while(d, RXJ_FORMULA(d, "stays and k < count", stays, k, count));
    rxj_corners better = box_at(d, s, outer, rxj_named(d, "j", RXJ_AT_END(d, kept, outer, k)));
    rxj_assign(
        d, stays,
        RXJ_FORMULA(d, "not (overlap > threshold)", rxj_overlap(d, &better, &box), s->threshold));
    RXJ_UPDATE(d, "k + 1", k);
    rxj_end(d);

    rxj_if(d, stays);
    rxj_assign(d, RXJ_AT_END(d, kept, outer, count), i);
    RXJ_UPDATE(d, "count + 1", count);
    rxj_end(d);
    rxj_end(d);
    rxj_end(d);
}

/* Like the scores: for each class, the boxes that are kept, and then -1. */
static rxj_buffer *suppress(rxj_definition *d, const suppression *s) {
    rxj_lines lines = rxj_lines_along(d, s->scores, s->scores->shape.count - 1, true);
    rxj_buffer *order = rxj_sorted_positions(d, &lines, lines.length);
    rxj_buffer *kept = rxj_filled_output(d, rxj_axes_over(d, order->shape), rxj_int(d->c, -1));
    (rxj_is_on_gpu(d) ? strike_out_worse : compare_with_kept)(d, s, order, kept);
    return kept;
}

static rxj_buffer *kept_positions(rxj_definition *d, rxj_buffer *kept) {
    rxj_exprs at = rxj_axes_over(d, kept->shape);
    return rxj_true_positions(
        d, rxj_compute(d, at, RXJ_FORMULA(d, "i >= 0", rxj_load(d->c, kept, at))));
}

static rxj_buffer *nms(rxj_definition *d) {
    suppression s = {rxj_conform(d, rxj_float_arg(d, "boxes"), RXJ_EXPRS(NULL, rxj_int(d->c, 4)))};
    s.most = s.boxes->shape.at[0];
    s.scores = rxj_conform(d, rxj_float_arg(d, "scores"), RXJ_EXPRS(s.most));
    s.threshold = rxj_number_arg(d, "iou_threshold", RXJ_FLOAT64);
    rxj_buffer *kept = suppress(d, &s);
    return rxj_taken(d, kept, 0, kept_positions(d, kept));
}

static rxj_buffer *suppress_each_class(rxj_definition *d, rxj_box_form form) {
    suppression s = {
        rxj_conform(d, rxj_float_arg(d, "boxes"), RXJ_EXPRS(NULL, NULL, rxj_int(d->c, 4))),
        .form = form};
    s.scores = rxj_conform(d, rxj_float_arg(d, "scores"),
                           RXJ_EXPRS(s.boxes->shape.at[0], NULL, s.boxes->shape.at[1]));
    s.most = rxj_number_arg(d, rxj_parameter_at(d, 2), RXJ_INT64);
    s.threshold = rxj_number_arg(d, "iou_threshold", rxj_working_dtype(s.boxes->dtype));
    if (rxj_arg(d, "score_threshold"))
        s.least_score = rxj_number_arg(d, "score_threshold", rxj_working_dtype(s.scores->dtype));
    return suppress(d, &s);
}

/* Rows of (batch, class, box). */
static rxj_buffer *list_kept(rxj_definition *d, rxj_buffer *kept) {
    rxj_buffer *positions = kept_positions(d, kept);
    rxj_exprs at = rxj_axes_over(d, RXJ_EXPRS(positions->shape.at[0], rxj_int(d->c, 3)));
    rxj_exprs from = rxj_split_position(d, RXJ_AT(d, positions, at.at[0]), kept->shape);
    return rxj_compute(d, at,
                       RXJ_FORMULA(d, "select(j == 0, batch, select(j == 1, kind, box))", at.at[1],
                                   from.at[0], from.at[1], rxj_load(d->c, kept, from)));
}

static rxj_buffer *select_boxes(rxj_definition *d) {
    rxj_box_form form =
        rxj_flag_arg(d, "center_point_box") ? RXJ_CENTRE_THEN_SIZE : RXJ_ANY_CORNERS;
    return list_kept(d, suppress_each_class(d, form));
}

/* TVM's type for it has a row for each score. Those past the count have -1. */
static rxj_buffer *select_and_count(rxj_definition *d) {
    rxj_context *c = d->c;
    rxj_choice_arg(d, "output_format", "onnx");
    rxj_buffer *kept = suppress_each_class(d, RXJ_ANY_CORNERS), *rows = list_kept(d, kept);
    rxj_buffer *all =
        rxj_padded(d, rows, rxj_list_repeat(d, rxj_int(c, 0), 2),
                   rxj_list_with(d, rows->shape, 0, rxj_product(c, kept->shape)), rxj_int(c, -1));
    return RXJ_RESULTS(
        d, all, rxj_compute(d, RXJ_EXPRS(rxj_axis_over(d, rxj_int(c, 1))), rows->shape.at[0]));
}

rxj_operator_row rxj_suppression_rows[] = {
    {"vision.nms", "boxes scores iou_threshold", nms, .traits = RXJ_EXTENSION},
    {"vision.select_boxes",
     "boxes scores max_per_class=0 iou_threshold=0.0 score_threshold=None center_point_box=False",
     select_boxes, .traits = RXJ_EXTENSION},
    {"vision.all_class_non_max_suppression",
     "boxes scores max_output_boxes_per_class iou_threshold score_threshold output_format=onnx",
     select_and_count},
    {0},
};

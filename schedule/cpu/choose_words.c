/* Picks the dot instruction that is exact for a contraction's ranges, and the fastest. */
#include "schedule/cpu/words.h"
#include "schedule/stage/contraction.h"
#include "schedule/stage/formula.h"
#include "schedule/stage/integers.h"

enum { BLOCK = 32, SMALL_BLOCK = 16 }; /* the inputs that share a scale */
enum { COLUMNS_TO_PACK_TWICE = 256 };  /* that must share an input for that not to show */

static const char dots[] = "dot instructions";

/* Elements that a window meets again are packed once. */
static void find_windows(const rxj_panel *p, rxj_word_product *w) {
    rxj_context *c = p->graph->c;
    const rxj_stage *stage = &p->node->stage;
    rxj_expr *load = rxj_analyse_contraction(c, stage).operands[1 - p->side].load;
    if (!load || rxj_may_fail(w->input.element))
        return;
    rxj_exprs at = rxj_copy_exprs(c, load->args);
    for (size_t d = 0; d < at.count; d++) {
        if (!rxj_slides_along(c, stage, load, d))
            continue;
        RXJ_PUSH(c, w->slides, at.at[d]);
        RXJ_PUSH(c, w->positions, rxj_new_axis(c, "position", load->buffer->shape.at[d]));
        w->depth = rxj_axes_in(c, w->depth, at.at[d], false);
        at.at[d] = rxj_use(c, RXJ_LAST(w->positions));
    }
    w->input.element = rxj_replace_subexpr(c, w->input.element, load, rxj_with_args(c, load, at));
}

/* Weights stay as narrow as they are. */
static bool fit_weights(const rxj_graph *graph, rxj_word_product *w) {
    const rxj_multiply_add *instruction = w->instruction;
    const struct {
        int64_t bits;
        rxj_interval codes;
    } formats[] = {
        {4, {0, 15}},
        {8, instruction->products == 4 ? instruction->weights : (rxj_interval){INT8_MIN, INT8_MAX}},
        {32 / instruction->products, instruction->weights}};
    for (size_t i = 0; i < RXJ_COUNT(formats); i++) {
        w->weight_bits = formats[i].bits;
        w->weight.zero = rxj_zero_point_for(graph, w->weight.element, formats[i].codes);
        if (w->weight.zero) {
            int64_t most = formats[i].codes.high * instruction->inputs.high * w->block / 2;
            return !instruction->in_halves || (w->block && most <= INT16_MAX);
        }
    }
    return false;
}

static bool fits_integers(const rxj_panel *p, rxj_word_product *w) {
    rxj_context *c = p->graph->c;
    w->input.zero = rxj_zero_point_for(p->graph, rxj_other_operand(p), w->instruction->inputs);
    return w->input.zero && fit_weights(p->graph, w) &&
           !rxj_axes_in(c, p->node->stage.reduce_axes,
                        rxj_tuple(c, RXJ_EXPRS(w->input.zero, w->weight.zero)), true)
                .count;
}

/* Weights are often quantised to 7 bits for AVX2's sake, which their dtype does not tell. */
static rxj_word_product with_test_of_range(const rxj_panel *p, rxj_var *columns,
                                           rxj_word_product w) {
    rxj_context *c = p->graph->c;
    if (!w.instruction)
        return w;
    const rxj_multiply_add *narrow = w.instruction->for_narrow;
    rxj_vars rows = rxj_axes_in(c, p->node->stage.axes, w.weight.element, false);
    if (!narrow || (narrow->needs & ~p->graph->machine->dots) || w.weight_bits != 8 ||
        !p->is_fixed || w.positions.count ||
        rxj_estimate(columns->extent) < COLUMNS_TO_PACK_TWICE ||
        rxj_largest(rxj_count_of(c, rows)) <= RXJ_FEW_ROWS)
        return w;
    rxj_expr *zero = rxj_zero_point_for(p->graph, rxj_other_operand(p), narrow->inputs);
    w.tests_range = zero && !rxj_axes_in(c, p->node->stage.reduce_axes, zero, true).count;
    w.input.zero = w.tests_range ? zero : w.input.zero;
    return w;
}

static bool fits_blocks(const rxj_panel *p, rxj_word_product *w) {
    rxj_context *c = p->graph->c;
    w->block = BLOCK;
    if (!fit_weights(p->graph, w))
        return false;
    rxj_expr *shared = rxj_tuple(c, RXJ_EXPRS(w->scale, w->real_zero, w->weight.zero));
    w->depth = rxj_axes_in(c, w->depth, shared, false);
    rxj_expr *count = rxj_count_of(c, w->depth);
    if (count->kind == RXJ_INT && count->integer % BLOCK == SMALL_BLOCK)
        w->block = SMALL_BLOCK;
    return count->kind == RXJ_INT && count->integer >= SMALL_BLOCK && rxj_needs_no_guard(c, shared);
}

/* The bits of a bfloat16 that is widened, or NULL. */
static rxj_expr *bfloat_bits(rxj_context *c, rxj_expr *e) {
    if (e->kind != RXJ_CAST || e->args.at[0]->dtype.code != kDLBfloat)
        return NULL;
    return rxj_cast(c, RXJ_INT32, rxj_reinterpret(c, RXJ_INT16, e->args.at[0]));
}

static bool fits_bfloats(const rxj_panel *p, rxj_word_product *w) {
    w->input.zero = w->weight.zero = rxj_number(p->graph->c, RXJ_INT32, 0);
    w->weight_bits = 16;
    return true;
}

static rxj_word_product first_that_fits(const rxj_panel *p, rxj_word_product w, DLDataTypeCode code,
                                        bool (*fits)(const rxj_panel *, rxj_word_product *)) {
    find_windows(p, &w);
    for (size_t i = 0; w.depth.count && rxj_dot_instruction_at(i); i++) {
        rxj_word_product tried = w;
        tried.instruction = rxj_dot_instruction_at(i);
        if (tried.instruction->code == code &&
            !(tried.instruction->needs & ~p->graph->machine->dots) && fits(p, &tried))
            return tried;
    }
    if (code == kDLInt)
        rxj_decline(p->graph->c, &p->node->declined, dots,
                    "its factors are too wide, or too few steps share a scale and a zero point");
    return (rxj_word_product){0};
}

rxj_word_product rxj_choose_words(const rxj_panel *p, rxj_var *columns) {
    rxj_context *c = p->graph->c;
    const rxj_stage *stage = &p->node->stage;
    DLDataType sum = stage->term->dtype;
    rxj_word_product w = {.input = {rxj_other_operand(p)},
                          .weight = {rxj_panel_operand(p)},
                          .depth = rxj_varying(c, stage->reduce_axes)};
    if (rxj_mentions(w.input.element, columns) || stage->skips_zeros || sum.bits > 32)
        return (rxj_word_product){0};
    if (rxj_dtype_equal(sum, RXJ_INT32))
        return with_test_of_range(p, columns, first_that_fits(p, w, kDLInt, fits_integers));
    rxj_scaled scaled = p->is_fixed && rxj_is_float(sum)
                            ? rxj_read_scaled(p->graph, w.weight.element)
                            : (rxj_scaled){0};
    if (scaled.integer && (p->node->may_quantize || p->graph->machine->quantizes_data)) {
        w.weight.element = scaled.integer;
        w.scale = scaled.scale;
        w.real_zero = scaled.zero ? scaled.zero : rxj_float(c, RXJ_FLOAT32, 0);
        return first_that_fits(p, w, kDLInt, fits_blocks);
    }
    if (scaled.integer)
        rxj_decline(c, &p->node->declined, dots,
                    "rounding the input to 8 bits needs relaxjit.quantize_data=true");
    w.input.element = bfloat_bits(c, w.input.element);
    w.weight.element = bfloat_bits(c, w.weight.element);
    return rxj_dtype_equal(sum, RXJ_FLOAT32) && w.input.element && w.weight.element
               ? first_that_fits(p, w, kDLFloat, fits_bfloats)
               : (rxj_word_product){0};
}

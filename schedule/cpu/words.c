/* Packs a contraction's factors into 32-bit words. With four elements in each, and a depth of 4 n,
 *
 *   word[u] = element[u], element[n + u], element[2 n + u], element[3 n + u]
 *
 * so whole vectors of words are made without a shuffle. Weights that are half as wide as the
 * instruction takes them have two words in one, each in a plane of its bits.
 *
 * Zero points leave the inner loop, by sum(a * (b - z)) = sum(a * b) - z * sum(a). */
#include "schedule/cpu/words.h"

#include "schedule/bounds/checks.h"
#include "schedule/stage/formula.h"
#include "schedule/stage/integers.h"

enum {
    RECENT_NODES = 64,      /* among which another product may have made the same table */
    LEAST_PEAK = 8 << 23,   /* the bits of 2^-119, for a scale that is a normal number */
    MAGNITUDE = 0x7FFFFFFF, /* the bits of a float but its sign */
};

typedef struct packer {
    rxj_context *c;
    const rxj_word_product *w;
    rxj_panel weights, inputs;
    int64_t element_bits, planes;
    rxj_var *group;       /* of the depth's elements, which is one unless they are in blocks */
    rxj_expr *group_size; /* with its padding */
    rxj_var *step, *plane;
} packer;

static rxj_expr *int32(const packer *k, int64_t value) {
    return rxj_number(k->c, RXJ_INT32, value);
}

static rxj_expr *apply(const packer *k, const char *name, rxj_exprs args) {
    return rxj_apply(k->c, rxj_find_intrinsic(name), args);
}

/* `value` in each element of a word. */
static rxj_expr *in_each_element(const packer *k, int64_t value) {
    int64_t word = 0;
    for (int64_t shift = 0; shift < 32; shift += k->element_bits)
        word |= value << shift;
    return int32(k, word);
}

/* ---- Tables ---- */

static bool defines_the_same(rxj_context *c, const rxj_stage *a, const rxj_stage *b) {
    rxj_vars from = rxj_concat_axes(c, rxj_concat_axes(c, a->axes, a->reduce_axes), a->totals),
             to = rxj_concat_axes(c, rxj_concat_axes(c, b->axes, b->reduce_axes), b->totals);
    if (from.count != to.count || a->axes.count != b->axes.count || a->reducer != b->reducer)
        return false;
    rxj_map values = {0};
    for (size_t i = 0; i < from.count; i++) {
        if (from.at[i]->extent && !rxj_prove_equal(c, from.at[i]->extent, to.at[i]->extent))
            return false;
        rxj_put(c, &values, from.at[i], rxj_use(c, to.at[i]));
    }
    return rxj_compare(rxj_simplify(c, rxj_substitute(c, a->value, &values)), b->value) == 0 &&
           (!a->term ||
            rxj_compare(rxj_simplify(c, rxj_substitute(c, a->term, &values)), b->term) == 0);
}

/* Makes `table` a stage, whose axes are those of `axes` that it mentions. Returns its element. */
static rxj_expr *add_table(const rxj_panel *p, rxj_stage table, rxj_vars axes) {
    rxj_context *c = p->graph->c;
    DLDataType dtype = table.value->dtype;
    rxj_vars used = rxj_axes_in(
        c, axes, rxj_tuple(c, RXJ_EXPRS(table.value, table.term ? table.term : rxj_int(c, 0))),
        true);
    table.out = rxj_new_buffer(c, table.name, dtype, rxj_extents(c, used));
    table.axes = rxj_new_stage(c, table.name, table.out).axes;
    rxj_map values = {0};
    RXJ_EACH (axis, axes)
        rxj_put(c, &values, axis, rxj_int(c, 0));
    for (size_t d = 0; d < used.count; d++)
        rxj_put(c, &values, used.at[d], rxj_use(c, table.axes.at[d]));
    table.value = rxj_hoist_loads(c, table.value, p->node->stage.axes);
    table.term = table.term ? rxj_hoist_loads(c, table.term, p->node->stage.axes) : NULL;
    rxj_substitute_in_stage(c, &table, &values);
    rxj_graph_nodes nodes = p->graph->nodes;
    for (size_t i = 1; !p->node->reads_mutable && i <= nodes.count && i <= RECENT_NODES; i++) {
        const rxj_graph_node *other = nodes.at[nodes.count - i];
        if (other->stage.name == table.name && !other->reads_mutable &&
            defines_the_same(c, &table, &other->stage))
            return rxj_load(c, other->stage.out, rxj_uses(c, used));
    }
    return rxj_add_producer(p, table, rxj_uses(c, used));
}

static rxj_stage reduction(rxj_context *c, const char *name, const char *reducer, rxj_vars over,
                           rxj_expr *term) {
    rxj_stage stage = {name};
    rxj_set_reduction(c, &stage, rxj_find_reducer(reducer), over, term, RXJ_NO_EXPRS);
    return stage;
}

/* A table of the input, which may also run along `last`. */
static rxj_expr *tabulate_input(const packer *k, rxj_stage table, rxj_var *last) {
    rxj_context *c = k->c;
    const rxj_stage *stage = &k->inputs.node->stage;
    rxj_vars axes = rxj_concat_axes(c, rxj_concat_axes(c, stage->axes, k->w->positions),
                                    rxj_axes_without(c, stage->reduce_axes, k->w->depth));
    RXJ_PUSH(c, axes, k->group);
    if (last)
        RXJ_PUSH(c, axes, last);
    return add_table(&k->inputs, table, axes);
}

static rxj_expr *under_window(const packer *k, rxj_expr *e) {
    for (size_t i = 0; i < k->w->positions.count; i++)
        e = rxj_replace(k->c, e, k->w->positions.at[i], k->w->slides.at[i]);
    return rxj_simplify(k->c, e);
}

/* A map that only products read need not be stored, nor one of weights. */
static rxj_expr *join_maps(rxj_context *c, rxj_expr *e, void *graph) {
    const rxj_graph_node *node = rxj_definer_of(graph, e);
    if (!node || node->stage.term || node->is_pinned)
        return e->kind == RXJ_LOAD ? e : rxj_rewrite_args(c, e, join_maps, graph);
    RXJ_EACH (reader, node->readers)
        if (!reader->layout && !rxj_is_contraction(&reader->stage))
            return e;
    return rxj_instantiate(c, &node->stage, node->stage.value, e);
}

/* ---- Words ---- */

/* `e` at a position in the group; 0 past the end of the depth. */
static rxj_expr *element_at(const packer *k, rxj_expr *e, rxj_expr *position) {
    rxj_context *c = k->c;
    rxj_expr *index = rxj_add(c, rxj_mul(c, rxj_use(c, k->group), k->group_size), position);
    rxj_exprs digits = rxj_delinearize(c, index, rxj_extents(c, k->w->depth));
    rxj_map values = {0};
    for (size_t i = 0; i < digits.count; i++)
        rxj_put(c, &values, k->w->depth.at[i], digits.at[i]);
    rxj_expr *is_inside = rxj_binary(c, RXJ_LT, index, rxj_count_of(c, k->w->depth));
    return rxj_simplify(c, rxj_choose(c, RXJ_IF_THEN_ELSE, is_inside, rxj_substitute(c, e, &values),
                                      rxj_number(c, e->dtype, 0)));
}

static rxj_expr *word_count(const packer *k) {
    return rxj_simplify_index(k->c, rxj_mul(k->c, k->step->extent, k->plane->extent));
}

static rxj_expr *word_index(const packer *k, rxj_expr *plane) {
    return rxj_add(k->c, rxj_mul(k->c, plane, k->step->extent), rxj_use(k->c, k->step));
}

/* The codes of word `index`, each `bits` wide and `stride` bits from the next. */
static rxj_expr *word_of(const packer *k, rxj_expr *code, rxj_expr *index, int64_t bits,
                         int64_t stride) {
    rxj_context *c = k->c;
    code = apply(k, "T.bitwise_and", RXJ_EXPRS(code, int32(k, (1 << bits) - 1)));
    rxj_expr *word = element_at(k, code, index);
    for (int64_t i = 1; i < k->w->instruction->products; i++) {
        rxj_expr *part =
            element_at(k, code, rxj_add(c, rxj_mul(c, word_count(k), rxj_int(c, i)), index));
        part = apply(k, "T.shift_left", RXJ_EXPRS(part, int32(k, i * stride)));
        word = apply(k, "T.bitwise_or", RXJ_EXPRS(word, part));
    }
    return word;
}

static rxj_expr *code_of(const packer *k, rxj_word_operand operand) {
    return rxj_add(k->c, join_maps(k->c, operand.element, k->inputs.graph), operand.zero);
}

static rxj_expr *input_word(const packer *k, rxj_expr *code) {
    rxj_context *c = k->c;
    rxj_var *index = rxj_new_axis(c, "word", word_count(k));
    rxj_stage words = {"pack_words", .value = word_of(k, code, rxj_use(c, index), k->element_bits,
                                                      k->element_bits)};
    return under_window(k, rxj_replace(c, tabulate_input(k, words, index), index,
                                       word_index(k, rxj_use(c, k->plane))));
}

static rxj_expr *pack_weights(const packer *k, rxj_expr *words) {
    rxj_expr *packed = rxj_pack_formula(&k->weights, k->weights.load->buffer->name, words);
    k->weights.tile->panel = packed->buffer->data;
    return packed;
}

/* Pairs of bytes have an instruction that widens them as they are loaded. */
static rxj_expr *weight_word(const packer *k) {
    rxj_context *c = k->c;
    int64_t bits = k->w->weight_bits;
    rxj_expr *code = code_of(k, k->w->weight), *step = rxj_use(c, k->step);
    if (k->planes == 1 && bits < k->element_bits) {
        rxj_expr *pair = rxj_cast(c, RXJ_INT16, word_of(k, code, step, bits, bits));
        return apply(k, "T.widen_pair", RXJ_EXPRS(pack_weights(k, pair)));
    }
    rxj_expr *word = word_of(k, code, step, bits, k->element_bits);
    for (int64_t plane = 1; plane < k->planes; plane++) {
        rxj_expr *next = word_of(k, code, word_index(k, rxj_int(c, plane)), bits, k->element_bits);
        next = apply(k, "T.shift_left", RXJ_EXPRS(next, int32(k, plane * bits)));
        word = apply(k, "T.bitwise_or", RXJ_EXPRS(word, next));
    }
    word = pack_weights(k, word);
    if (k->planes == 1)
        return word;
    rxj_expr *shift = rxj_mul(c, rxj_cast(c, RXJ_INT32, rxj_use(c, k->plane)), int32(k, bits));
    return apply(k, "T.bitwise_and",
                 RXJ_EXPRS(apply(k, "T.shift_right", RXJ_EXPRS(word, shift)),
                           in_each_element(k, (1 << bits) - 1)));
}

static rxj_expr *dot(const packer *k, rxj_expr *input, rxj_expr *weight) {
    return apply(k, k->w->instruction->intrinsic, RXJ_EXPRS(input, weight, int32(k, 0)));
}

static void reduce_over_words(const packer *k) {
    rxj_context *c = k->c;
    rxj_stage *stage = &k->weights.node->stage;
    stage->reduce_axes = rxj_axes_without(c, stage->reduce_axes, k->w->depth);
    if (!rxj_is_int(k->group->extent, 1))
        RXJ_PUSH(c, stage->reduce_axes, k->group);
    RXJ_PUSH(c, stage->reduce_axes, k->step);
    if (k->planes > 1)
        RXJ_PUSH(c, stage->reduce_axes, k->plane);
}

/* ---- Products ---- */

/* The reduction of `term` over some of the contraction's axes. */
static rxj_expr *reduced(const rxj_panel *p, const char *name, const char *reducer, rxj_vars axes,
                         rxj_expr *term) {
    rxj_context *c = p->graph->c;
    rxj_vars over = {0};
    RXJ_EACH (axis, axes) {
        RXJ_PUSH(c, over, rxj_new_axis(c, axis->name, axis->extent));
        term = rxj_replace(c, term, axis, rxj_use(c, RXJ_LAST(over)));
    }
    return add_table(p, reduction(c, name, reducer, over, term), p->node->stage.axes);
}

static rxj_expr *sum_of(const rxj_panel *p, rxj_expr *term) {
    return reduced(p, "sum_codes", "sum", p->node->stage.reduce_axes, term);
}

/* Makes the weights' least code 0. Returns whether the highest then suits `for_narrow`. */
static rxj_expr *test_range(const packer *k, rxj_word_operand *weight) {
    rxj_context *c = k->c;
    const rxj_stage *stage = &k->weights.node->stage;
    rxj_expr *code = code_of(k, *weight);
    rxj_vars axes = rxj_axes_in(c, rxj_concat_axes(c, stage->axes, stage->reduce_axes), code, true);
    rxj_expr *least = reduced(&k->weights, "least_code", "min", axes, code),
             *highest = reduced(&k->weights, "highest_code", "max", axes, code);
    weight->zero = rxj_sub(c, weight->zero, least);
    rxj_expr *most = int32(k, k->w->instruction->for_narrow->weights.high);
    return rxj_tabulate(&k->weights, "is_narrow",
                        rxj_binary(c, RXJ_LE, rxj_sub(c, highest, least), most));
}

/* Both planes in one step, from a second table of the input that has them in one word too. */
static rxj_expr *narrow_dot(const packer *k, rxj_expr *input, rxj_expr *weight) {
    rxj_context *c = k->c;
    rxj_expr *planes[2], *zero = int32(k, 0);
    for (int64_t i = 0; i < 2; i++)
        planes[i] = apply(k, "T.bitwise_and",
                          RXJ_EXPRS(rxj_replace(c, input, k->plane, rxj_int(c, i)),
                                    in_each_element(k, UINT8_MAX)));
    rxj_expr *high = apply(k, "T.shift_left", RXJ_EXPRS(planes[1], int32(k, 8)));
    rxj_stage bytes = {"pack_bytes", .value = apply(k, "T.bitwise_or", RXJ_EXPRS(planes[0], high))};
    const rxj_stage *stage = &k->inputs.node->stage;
    input = add_table(&k->inputs, bytes, rxj_concat_axes(c, stage->axes, stage->reduce_axes));
    rxj_expr *halves = apply(k, k->w->instruction->for_narrow->intrinsic,
                             RXJ_EXPRS(input, rxj_loads_in(c, weight).at[0], zero));
    return rxj_choose(c, RXJ_SELECT, rxj_binary(c, RXJ_EQ, rxj_use(c, k->plane), rxj_int(c, 0)),
                      dot(k, halves, in_each_element(k, 1)), zero);
}

/* Integers wrap, so no step on the way needs room. */
static void multiply_exactly(const packer *k, rxj_expr *is_narrow) {
    rxj_context *c = k->c;
    const rxj_word_product *w = k->w;
    rxj_stage *stage = &k->weights.node->stage;
    rxj_expr *total = rxj_use(c, stage->totals.at[0]);
    if (!rxj_is_int(w->input.zero, 0)) {
        rxj_expr *weights = sum_of(&k->weights, join_maps(c, w->weight.element, k->weights.graph));
        total = rxj_sub(c, total, rxj_mul(c, w->input.zero, weights));
    }
    rxj_expr *input = input_word(k, code_of(k, w->input));
    reduce_over_words(k);
    if (!rxj_is_int(w->weight.zero, 0)) {
        rxj_expr *inputs = sum_of(&k->inputs, dot(k, input, in_each_element(k, 1)));
        total = rxj_sub(c, total, rxj_mul(c, w->weight.zero, inputs));
    }
    rxj_expr *weight = weight_word(k);
    stage->term = dot(k, input, weight);
    if (is_narrow)
        stage->term =
            rxj_choose(c, RXJ_IF_THEN_ELSE, is_narrow, narrow_dot(k, input, weight), stage->term);
    stage->value = rxj_replace(c, stage->value, stage->totals.at[0], total);
}

static rxj_stage over_block(const packer *k, const char *name, const char *reducer,
                            rxj_expr *term) {
    rxj_var *member = rxj_new_axis(k->c, "member", k->group_size);
    return reduction(k->c, name, reducer, rxj_one_axis(k->c, member),
                     element_at(k, term, rxj_use(k->c, member)));
}

/* Floats are ordered as their bits are, with NaNs last. So what is not finite spoils its scale. */
static rxj_expr *input_scale(const packer *k, rxj_expr *x) {
    rxj_context *c = k->c;
    rxj_expr *magnitude =
        apply(k, "T.bitwise_and", RXJ_EXPRS(rxj_reinterpret(c, RXJ_INT32, x), int32(k, MAGNITUDE)));
    rxj_stage peak = over_block(k, "block_scales", "max", magnitude);
    peak.value = rxj_binary(c, RXJ_MAX, peak.value, int32(k, LEAST_PEAK));
    peak.value = rxj_binary(c, RXJ_DIV, rxj_reinterpret(c, RXJ_FLOAT32, peak.value),
                            rxj_float(c, RXJ_FLOAT32, INT8_MAX));
    return tabulate_input(k, peak, NULL);
}

/* What the weights' zero point takes from a block. It counts at the block's first step. */
static rxj_expr *block_offset(const packer *k, rxj_expr *steps, rxj_expr *scale, rxj_expr *zero) {
    rxj_context *c = k->c;
    rxj_stage sum = over_block(k, "block_sums", "sum", steps);
    sum.value = rxj_mul(c, sum.value, scale);
    bool is_constant = !rxj_contains(zero, RXJ_LOAD) && !rxj_contains(zero, RXJ_VAR);
    sum.value = is_constant ? rxj_mul(c, sum.value, zero) : sum.value;
    rxj_expr *offset = under_window(k, tabulate_input(k, sum, NULL));
    offset = is_constant ? offset : rxj_mul(c, offset, rxj_pack_loads(&k->weights, zero));
    rxj_expr *is_first = rxj_binary(c, RXJ_EQ, word_index(k, rxj_use(c, k->plane)), rxj_int(c, 0));
    return rxj_choose(c, RXJ_SELECT, rxj_simplify(c, is_first), offset,
                      rxj_float(c, RXJ_FLOAT32, 0));
}

static void multiply_in_blocks(const packer *k) {
    rxj_context *c = k->c;
    const rxj_word_product *w = k->w;
    rxj_expr *x = rxj_cast(c, RXJ_FLOAT32, w->input.element), *scale = input_scale(k, x);
    rxj_expr *inverse = rxj_binary(c, RXJ_DIV, rxj_float(c, RXJ_FLOAT32, 1), scale);
    rxj_expr *steps = apply(k, "T.nearbyint", RXJ_EXPRS(rxj_mul(c, x, inverse)));
    rxj_expr *input = input_word(k, rxj_cast(c, RXJ_INT32, steps)), *offset = NULL;
    bool has_real_zero = w->real_zero->kind != RXJ_FLOAT || w->real_zero->real != 0;
    if (has_real_zero || !rxj_is_int(w->weight.zero, 0)) {
        rxj_expr *zero = rxj_cast(c, RXJ_FLOAT32, w->weight.zero);
        offset =
            block_offset(k, steps, scale, has_real_zero ? rxj_add(c, zero, w->real_zero) : zero);
    }
    reduce_over_words(k);
    rxj_expr *term =
        rxj_mul(c, rxj_cast(c, RXJ_FLOAT32, dot(k, input, weight_word(k))), under_window(k, scale));
    term = offset ? rxj_sub(c, term, offset) : term;
    rxj_change_sum(
        c, &k->weights.node->stage,
        rxj_mul(c, term, rxj_cast(c, RXJ_FLOAT32, rxj_pack_loads(&k->weights, w->scale))));
}

void rxj_use_words(const rxj_panel *p, const rxj_word_product *product) {
    rxj_context *c = p->graph->c;
    int64_t products = product->instruction->products;
    rxj_word_product w = *product;
    packer k = {c, &w, *p, *p, 32 / products};
    k.inputs.is_fixed = false;
    k.planes = w.weight_bits < 8 || w.tests_range ? k.element_bits / product->weight_bits : 1;
    rxj_expr *depth = rxj_count_of(c, product->depth), *per_step = rxj_int(c, products * k.planes);
    rxj_expr *size = product->block ? rxj_int(c, product->block) : depth;
    k.group =
        rxj_new_axis(c, "group", product->block ? rxj_ceil_div(c, depth, size) : rxj_int(c, 1));
    k.step = rxj_new_axis(c, "word", rxj_simplify_index(c, rxj_ceil_div(c, size, per_step)));
    k.plane = rxj_new_axis(c, "plane", rxj_int(c, k.planes));
    k.group_size = rxj_simplify_index(c, rxj_mul(c, k.step->extent, per_step));
    if (w.block)
        multiply_in_blocks(&k);
    else
        multiply_exactly(&k, w.tests_range ? test_range(&k, &w.weight) : NULL);
}

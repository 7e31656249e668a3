#include "schedule/cpu/fields.h"

#include "ir/arith.h"
#include "schedule/stage/formula.h"

#include <math.h>

enum {
    MAX_STEPS = 256,
    MAX_SHIFT =
        24, /* at which a field stays. Inputs are scaled up by so many bits, lest they vanish. */
    MAX_MASK = 127, /* which leaves a word's sign alone there */
};

typedef struct product {
    rxj_vars steps;
    rxj_expr *input, *zero;
    rxj_expr *word, *shift, *mask;
} product;

static rxj_expr *apply(rxj_context *c, const char *name, rxj_expr *a, rxj_expr *b) {
    return rxj_apply(c, rxj_find_intrinsic(name), RXJ_EXPRS(a, b));
}

static bool is_word(rxj_expr *e) {
    return rxj_is_integer(e->dtype) && e->dtype.bits == RXJ_INT32.bits;
}

/* The zero point is taken off before or after the conversion. */
static bool read_code(rxj_context *c, rxj_expr *e, product *p) {
    p->zero = rxj_float(c, RXJ_FLOAT32, 0);
    bool is_signed = e->kind == RXJ_CAST && e->args.at[0]->kind == RXJ_SUB &&
                     rxj_dtype_equal(e->args.at[0]->dtype, RXJ_INT32);
    e = is_signed ? e->args.at[0] : e;
    if (e->kind == RXJ_SUB) {
        p->zero = rxj_cast(c, RXJ_FLOAT32, e->args.at[1]);
        e = e->args.at[0];
    }
    e = !is_signed && e->kind == RXJ_CAST ? e->args.at[0] : e;
    if (!is_word(e) || !rxj_is_intrinsic(e, RXJ_BIT_AND) ||
        !rxj_is_intrinsic(e->args.at[0], RXJ_SHIFT_RIGHT))
        return false;
    p->word = e->args.at[0]->args.at[0];
    p->shift = e->args.at[0]->args.at[1];
    p->mask = e->args.at[1];
    return p->mask->kind == RXJ_INT && p->mask->integer > 0 && p->mask->integer <= MAX_MASK;
}

static bool read_product(const rxj_flat_stage *f, const rxj_tile *tile, rxj_scaled_term by,
                         product *p) {
    rxj_context *c = f->c;
    rxj_vars axes = f->stage.reduce_axes;
    *p = (product){{axes.at + by.depth, axes.count - by.depth, 0}, by.term->args.at[0]};
    rxj_expr *count = rxj_count_of(c, p->steps);
    if (!rxj_dtype_equal(by.term->dtype, RXJ_FLOAT32) || by.term->kind != RXJ_MUL ||
        !read_code(c, by.term->args.at[1], p) || count->kind != RXJ_INT ||
        count->integer > MAX_STEPS || count->integer % tile->lanes)
        return false;
    return !rxj_may_fail(by.term) && !rxj_contains(p->shift, RXJ_LOAD) &&
           !rxj_mentions(rxj_tuple(c, RXJ_EXPRS(p->input, p->shift)), tile->lane_axis) &&
           !rxj_axes_in(c, p->steps, p->zero, true).count;
}

bool rxj_multiplies_fields(const rxj_flat_stage *f, const rxj_tile *tile, rxj_scaled_term by) {
    return read_product(f, tile, by, &(product){0});
}

/* Fills `inputs` with `value` for each step, and returns the sum of the inputs themselves. */
static rxj_expr *tabulate(const rxj_placed_tile *t, const product *p, rxj_expr *value,
                          rxj_buffer *inputs, rxj_stmts *out) {
    rxj_context *c = t->f->c;
    rxj_lanes lanes = {rxj_new_axis(c, "lane", rxj_int(c, t->tile.lanes))};
    rxj_expr *sum = NULL, *parts[] = {rxj_in_vector(t, value, t->first_row, 0, NULL),
                                      rxj_in_vector(t, p->input, t->first_row, 0, NULL)};
    for (int64_t first = 0; first < inputs->shape.at[0]->integer; first += t->tile.lanes) {
        rxj_expr *step = rxj_add(c, rxj_int(c, first), rxj_use(c, lanes.lane));
        rxj_exprs digits = rxj_delinearize(c, step, rxj_extents(c, p->steps)), vectors = {0};
        rxj_map values = {0};
        for (size_t i = 0; i < digits.count; i++)
            rxj_put(c, &values, p->steps.at[i], digits.at[i]);
        for (size_t i = 0; i < RXJ_COUNT(parts); i++) {
            rxj_expr *part = rxj_simplify(c, rxj_substitute(c, parts[i], &values));
            RXJ_PUSH(c, vectors,
                     rxj_cast(c, rxj_with_lanes(RXJ_FLOAT32, t->tile.lanes),
                              rxj_vectorize(c, part, lanes)));
        }
        rxj_expr *target = rxj_vectorize(c, rxj_load(c, inputs, RXJ_EXPRS(step)), lanes);
        RXJ_PUSH(c, *out, rxj_store(c, target, vectors.at[0]));
        sum = sum ? rxj_add(c, sum, vectors.at[1]) : vectors.at[1];
    }
    rxj_var *total = rxj_new_var(c, "inputs_sum", RXJ_FLOAT32);
    RXJ_PUSH(c, *out,
             rxj_let(c, total, rxj_apply(c, rxj_find_intrinsic("T.lanes_add"), RXJ_EXPRS(sum))));
    return rxj_use(c, total);
}

rxj_field_sum rxj_mask_in_place(const rxj_placed_tile *t, rxj_scaled_term by, rxj_stmts *out) {
    rxj_context *c = t->f->c;
    product p;
    if (!read_product(t->f, &t->tile, by, &p))
        return (rxj_field_sum){by.term};
    DLDataType dtype = p.word->dtype;
    rxj_expr *most = rxj_number(c, RXJ_UINT32, MAX_SHIFT),
             *shift = rxj_cast(c, RXJ_UINT32, p.shift),
             *kept = rxj_choose(c, RXJ_SELECT, rxj_binary(c, RXJ_LE, shift, most), shift,
                                rxj_number(c, RXJ_UINT32, 0));
    rxj_expr *word = apply(c, "T.shift_right", p.word, rxj_cast(c, dtype, rxj_sub(c, shift, kept))),
             *mask = apply(c, "T.shift_left", p.mask, rxj_cast(c, dtype, kept)),
             *field = rxj_cast(c, RXJ_INT32, apply(c, "T.bitwise_and", word, mask)),
             *boost =
                 apply(c, "T.shift_left", rxj_number(c, RXJ_UINT32, 1), rxj_sub(c, most, kept));
    rxj_buffer *inputs =
        rxj_local_array(c, "inputs", RXJ_FLOAT32, rxj_count_of(c, p.steps)->integer, out);
    rxj_expr *sum =
        tabulate(t, &p, rxj_mul(c, p.input, rxj_cast(c, RXJ_INT32, boost)), inputs, out);
    rxj_expr *input = rxj_load(
        c, inputs, RXJ_EXPRS(rxj_linearize(c, rxj_uses(c, p.steps), rxj_extents(c, p.steps))));
    return (rxj_field_sum){rxj_mul(c, input, field),
                           rxj_float(c, RXJ_FLOAT32, ldexp(1, -MAX_SHIFT)),
                           rxj_mul(c, sum, rxj_mul(c, p.zero, rxj_int(c, -1)))};
}

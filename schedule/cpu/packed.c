#include "schedule/cpu/packed.h"

#include "ir/arith.h"
#include "schedule/stage/formula.h"

enum { MIN_STEPS_PER_SCALE = 8 };

static rxj_expr *load_of(rxj_expr *e, rxj_var *data) {
    rxj_expr *found = e->kind == RXJ_LOAD && e->buffer->data == data ? e : NULL;
    for (size_t i = 0; !found && i < e->args.count; i++)
        found = load_of(e->args.at[i], data);
    return found;
}

rxj_expr *rxj_panel_load(const rxj_stage *stage, const rxj_tile *tile) {
    return tile->panel ? load_of(stage->term, tile->panel) : NULL;
}

static rxj_expr *dot_in(rxj_expr *term) {
    if (!term || rxj_is_intrinsic_with(term, RXJ_ON_WORDS))
        return term;
    rxj_expr *found = NULL;
    for (size_t i = 0; !found && i < term->args.count; i++)
        found = dot_in(term->args.at[i]);
    return found;
}

rxj_expr *rxj_tile_product(const rxj_stage *stage, const rxj_tile *tile) {
    rxj_expr *dot = tile->dot ? dot_in(stage->term) : NULL;
    return dot ? dot : stage->term;
}

rxj_expr *rxj_panel_factor(const rxj_stage *stage, const rxj_tile *tile) {
    rxj_exprs factors = tile->panel ? rxj_tile_product(stage, tile)->args : RXJ_NO_EXPRS;
    RXJ_EACH (factor, factors)
        if (load_of(factor, tile->panel))
            return factor;
    return NULL;
}

rxj_scaled_term rxj_find_scale(rxj_context *c, const rxj_stage *stage) {
    if (!rxj_is_float(stage->term->dtype))
        return (rxj_scaled_term){0};
    for (size_t i = 0; i < 4; i++) {
        rxj_expr *factor = stage->term->args.at[i / 2];
        if (factor->kind != RXJ_MUL || rxj_may_fail(factor))
            continue;
        rxj_expr *scale = factor->args.at[i % 2];
        size_t depth = stage->reduce_axes.count;
        while (depth && !rxj_mentions(scale, stage->reduce_axes.at[depth - 1]))
            depth--;
        rxj_exprs inner = rxj_exprs_from(rxj_extents(c, stage->reduce_axes), depth);
        rxj_expr *term = rxj_mul(c, stage->term->args.at[1 - i / 2], factor->args.at[1 - i % 2]);
        if (rxj_bounds(rxj_product(c, inner), NULL).low >= MIN_STEPS_PER_SCALE)
            return (rxj_scaled_term){scale, term, depth};
    }
    return (rxj_scaled_term){0};
}

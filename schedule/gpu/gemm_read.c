/* Fuses each kind of a contraction's axes into one, and finds how its factors lie in memory. */
#include "ir/arith.h"
#include "schedule/gpu/gemm.h"
#include "schedule/gpu/indices.h"
#include "schedule/stage/contraction.h"

/* With fewer rows or columns most of a tile is empty, and with less depth it is nearly a map. */
static const double fewest_lines = 8, least_depth = 4;

/* One axis for all of `axes`, which `fused` then maps to their values. */
static rxj_var *fuse(rxj_context *c, const char *name, rxj_vars axes, rxj_map *fused) {
    rxj_exprs counts = {0};
    RXJ_EACH (axis, axes)
        RXJ_PUSH(c, counts, rxj_binary(c, RXJ_MAX, axis->extent, rxj_int(c, 0)));
    rxj_var *whole = rxj_new_axis(c, name, rxj_simplify_index(c, rxj_product(c, counts)));
    rxj_exprs values = rxj_delinearize(c, rxj_use(c, whole), rxj_extents(c, axes));
    for (size_t i = 0; i < axes.count; i++)
        rxj_put(c, fused, axes.at[i], values.at[i]);
    return whole;
}

rxj_expr *rxj_over_fused(rxj_context *c, rxj_expr *e, const rxj_map *fused) {
    return rxj_simplify(c, rxj_substitute(c, e, fused));
}

/* How often `e` comes to another sector in the first few steps along `axis`, with `other` at 0. */
static int64_t sectors_along(rxj_context *c, rxj_expr *e, rxj_var *axis, rxj_var *other) {
    enum { STEPS = 16 };
    rxj_exprs loads = rxj_loads_in(c, rxj_replace(c, e, other, rxj_int(c, 0)));
    int64_t sectors = 0;
    RXJ_EACH (load, loads) {
        rxj_expr *index = load->args.at[0], *last = rxj_int(c, 0);
        rxj_expr *moved = rxj_sub(c, index, rxj_replace(c, index, axis, rxj_int(c, 0)));
        for (int64_t i = 1; i < STEPS; i++) {
            rxj_expr *sector = rxj_outer_index(c, rxj_replace(c, moved, axis, rxj_int(c, i)),
                                               RXJ_SECTOR_BYTES / (load->dtype.bits / 8));
            sectors += rxj_compare(sector, last) != 0;
            last = sector;
        }
    }
    return sectors;
}

/* The reduce axes in the order of a factor that has no window, and so can be read straight on. */
static rxj_vars depth_axes(rxj_context *c, const rxj_stage *stage) {
    rxj_exprs loads = rxj_loads_in(c, stage->term);
    RXJ_EACH (load, loads)
        if (!rxj_axes_in(c, stage->reduce_axes, load, false).count &&
            !rxj_has_window(c, stage, load))
            return rxj_order_by_stride(c, stage->reduce_axes, load);
    return stage->reduce_axes;
}

rxj_gemm *rxj_new_gemm(rxj_context *c, rxj_gemm sketch, rxj_vars depth, rxj_map *fused) {
    rxj_gemm *gemm = rxj_copy(c, &sketch, sizeof sketch);
    gemm->depth = fuse(c, "depth", depth, fused);
    for (size_t i = 0; i < RXJ_SIDES; i++) {
        rxj_gemm_side *side = &gemm->sides[i];
        side->index = fuse(c, i == RXJ_ROWS ? "row" : "column", side->axes, fused);
        side->factor = rxj_over_fused(c, side->factor, fused);
        side->lies_along_depth = sectors_along(c, side->factor, gemm->depth, side->index) <
                                 sectors_along(c, side->factor, side->index, gemm->depth);
    }
    return gemm;
}

bool rxj_slides_window(rxj_context *c, const rxj_stage *stage) {
    rxj_exprs loads = rxj_loads_in(c, stage->term);
    RXJ_EACH (load, loads)
        if (rxj_has_window(c, stage, load))
            return true;
    return false;
}

/* Why tiles would not pay, or NULL. */
static const char *objection_to(const rxj_stage *stage, const rxj_contraction *product) {
    if (rxj_is_bool(stage->term->dtype))
        return "its terms are bools";
    if (rxj_estimate_count(product->depth) < least_depth)
        return "the sum has fewer than 4 terms";
    for (size_t i = 0; i < RXJ_SIDES; i++)
        if (rxj_estimate_count(product->operands[i].axes) < fewest_lines)
            return "there are fewer than 8 rows or columns";
    return NULL;
}

rxj_gemm *rxj_read_gemm(rxj_scheduler *s, const rxj_stage *stage, rxj_flat_stage *f) {
    rxj_context *c = s->c;
    rxj_stage by_group = *stage;
    rxj_split_outputs(c, &by_group, RXJ_FLOOR_DIV);
    rxj_contraction product = rxj_analyse_contraction(c, &by_group);
    const char *why = objection_to(stage, &product);
    if (why) {
        rxj_decline(c, &s->declined, "a tiled product", why);
        return NULL;
    }
    *f = rxj_flatten_stage(s, &by_group);
    rxj_gemm sketch = {product.batch, .total = stage->totals.at[0]};
    for (size_t i = 0; i < RXJ_SIDES; i++)
        sketch.sides[i == product.columns ? RXJ_COLUMNS : RXJ_ROWS] =
            (rxj_gemm_side){product.operands[i].axes, .factor = f->stage.term->args.at[i]};
    rxj_map fused = {0};
    rxj_gemm *gemm = rxj_new_gemm(c, sketch, depth_axes(c, &by_group), &fused);
    gemm->target = rxj_over_fused(c, f->target, &fused);
    gemm->value = rxj_over_fused(c, f->stage.value, &fused);
    return gemm;
}

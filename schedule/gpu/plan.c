/* Picks a stage's scheme, and its variants. */
#include "schedule/gpu/plan.h"

#include "ir/arith.h"
#include "schedule/gpu/indices.h"
#include "schedule/lower/loops.h"
#include "schedule/stage/attention.h"
#include "schedule/stage/verify.h"

enum { SQUARE_WARPS = 8, SHORTEST_SIDE = 8, MAX_SQUARES = 4 };

/* ---- Maps ---- */

static struct rxj_gpu_plan *plan_threads(rxj_flat_stage f) {
    rxj_context *c = f.c;
    rxj_lane_split lanes = rxj_one_lane(c);
    if (f.stage.axes.count && !f.stage.term) {
        rxj_var *axis = RXJ_LAST(f.stage.axes);
        rxj_expr *accesses = rxj_tuple(c, RXJ_EXPRS(f.target, f.stage.value));
        lanes = rxj_split_lanes(c, accesses, axis, rxj_lanes_in_vector(c, accesses, axis));
    }
    rxj_expr *count = rxj_count_of(c, rxj_vector_axes(c, f.stage.axes, lanes));
    int64_t threads = rxj_block_threads_for(count);
    return RXJ_NEW(c, struct rxj_gpu_plan, RXJ_GPU_THREADS, .f = f,
                   .grid = rxj_one_axis(c, rxj_blocks_of(c, "block", count, threads)),
                   .threads = threads, .lanes = lanes);
}

/* A load in an arm stays there, since it may be out of range elsewhere. */
static void find_turned_loads(rxj_context *c, rxj_expr *e, rxj_transpose *t) {
    if (e->kind != RXJ_LOAD) {
        for (size_t i = 0; e->kind != RXJ_IF_THEN_ELSE && i < e->args.count; i++)
            find_turned_loads(c, e->args.at[i], t);
        return;
    }
    RXJ_EACH (known, t->loads)
        if (rxj_compare(known, e) == 0)
            return;
    if (t->loads.count < MAX_SQUARES && rxj_is_strided(c, e, t->written) &&
        rxj_mentions(e, t->read) && !rxj_is_strided(c, e, t->read))
        RXJ_PUSH(c, t->loads, e);
}

static struct rxj_gpu_plan *plan_squares(rxj_flat_stage f, rxj_transpose t) {
    rxj_context *c = f.c;
    rxj_vars grid = {0};
    RXJ_EACH (axis, f.stage.axes)
        RXJ_PUSH(c, grid,
                 axis == t.read || axis == t.written
                     ? rxj_blocks_of(c, "tile", axis->extent, RXJ_SQUARE_SIDE)
                     : axis);
    return RXJ_NEW(c, struct rxj_gpu_plan, RXJ_GPU_TRANSPOSE, .f = f, .grid = grid,
                   .threads = (int64_t)SQUARE_WARPS * RXJ_WARP_THREADS, .transpose = t);
}

static struct rxj_gpu_plan *plan_map(rxj_scheduler *s, rxj_flat_stage f) {
    rxj_vars axes = f.stage.axes;
    for (size_t i = 0; i + 1 < axes.count; i++) {
        rxj_transpose t = {axes.at[i], RXJ_LAST(axes)};
        find_turned_loads(s->c, f.stage.value, &t);
        if (!t.loads.count)
            continue;
        if (rxj_min(rxj_estimate(t.read->extent), rxj_estimate(t.written->extent)) >= SHORTEST_SIDE)
            return plan_squares(f, t);
        rxj_decline(s->c, &s->declined, "transposing through shared memory",
                    "a side of the matrix is shorter than 8");
    }
    return plan_threads(f);
}

/* ---- Reductions ---- */

static rxj_flat_stage with_axes_joined(rxj_flat_stage f) {
    f.stage.reduce_axes = rxj_join_axes(&f, f.stage.reduce_axes);
    f.stage.axes = rxj_join_axes(&f, f.stage.axes);
    return f;
}

/* A plain reduction, a tuple's or a scan. */
static struct rxj_gpu_plan *plan_reduction(rxj_scheduler *s, rxj_flat_stage f) {
    f = with_axes_joined(f);
    struct rxj_gpu_plan *plan = (f.stage.is_scan ? rxj_plan_scan : rxj_plan_teams)(s, f);
    return plan ? plan : plan_threads(f);
}

/* The stage where each of `axes` has the extent 1. */
static rxj_flat_stage for_one_row(const rxj_flat_stage *f, rxj_vars axes) {
    rxj_context *c = f->c;
    rxj_map values = {0};
    RXJ_EACH (axis, axes) {
        rxj_put(c, &values, axis, rxj_int(c, 0));
        if (axis->extent->kind == RXJ_VAR)
            rxj_put(c, &values, axis->extent->var, rxj_number(c, axis->extent->dtype, 1));
    }
    rxj_flat_stage one = rxj_substitute_in_flat(f, &values);
    one.stage.axes = rxj_axes_without(c, one.stage.axes, axes);
    return one;
}

static rxj_gpu_plan *as_variant(struct rxj_gpu_plan *one, rxj_vars axes, rxj_gpu_plan *many) {
    rxj_context *c = one->f.c;
    one->when = rxj_number(c, RXJ_BOOL, 1);
    RXJ_EACH (axis, axes)
        one->when =
            rxj_binary(c, RXJ_AND, one->when, rxj_binary(c, RXJ_EQ, axis->extent, rxj_int(c, 1)));
    one->when = rxj_simplify(c, one->when);
    one->otherwise = many;
    return one;
}

static rxj_vars symbolic_axes(rxj_context *c, rxj_vars axes) {
    rxj_vars symbolic = {0};
    RXJ_EACH (axis, axes)
        if (rxj_smallest(axis->extent) == 1 && rxj_estimate(axis->extent) > 1)
            RXJ_PUSH(c, symbolic, axis);
    return symbolic;
}

/* Many rows fill the device by themselves, where one long row must be split between blocks. */
static rxj_gpu_plan *plan_rows(rxj_scheduler *s, rxj_flat_stage f) {
    rxj_gpu_plan *many = plan_reduction(s, f);
    rxj_vars axes = symbolic_axes(s->c, f.stage.axes);
    if (!axes.count || many->then || rxj_count_of(s->c, f.stage.reduce_axes)->kind != RXJ_INT)
        return many;
    struct rxj_gpu_plan *one = plan_reduction(s, for_one_row(&f, axes));
    return one->then ? as_variant(one, axes, many) : many;
}

/* ---- Matrix products ---- */

/* Makes `gemm` write partial sums, and returns the stage that adds them and has the epilogue. */
static rxj_stage split_sum(rxj_scheduler *s, const rxj_stage *stage, rxj_gemm *gemm) {
    rxj_context *c = s->c;
    rxj_expr *count = rxj_product(c, gemm->target->buffer->shape);
    rxj_buffer *partial =
        rxj_new_scratch(s, "partial", gemm->total->dtype, rxj_mul(c, gemm->split->extent, count));
    rxj_expr *part = rxj_mul(c, rxj_use(c, gemm->split), count);
    gemm->target = rxj_load(c, partial, RXJ_EXPRS(rxj_add(c, part, gemm->target->args.at[0])));
    gemm->value = rxj_use(c, gemm->total);

    rxj_stage join = *stage;
    rxj_expr *element = rxj_flat_index(c, rxj_stage_target(c, stage));
    join.reduce_axes = rxj_one_axis(c, gemm->split);
    join.term = rxj_load(c, partial, RXJ_EXPRS(rxj_add(c, part, element)));
    return join;
}

static rxj_gpu_plan *plan_tiles(rxj_scheduler *s, const rxj_stage *stage, rxj_flat_stage f,
                                rxj_gemm *gemm) {
    rxj_context *c = s->c;
    rxj_size_gemm(s, gemm);
    struct rxj_gpu_plan *plan =
        RXJ_NEW(c, struct rxj_gpu_plan, RXJ_GPU_GEMM, .f = f, .gemm = gemm,
                .grid = rxj_concat_axes(c, rxj_one_axis(c, gemm->split), gemm->batch),
                .threads = rxj_gemm_threads(gemm));
    for (size_t side = 0; side < RXJ_SIDES; side++)
        RXJ_PUSH(c, plan->grid, gemm->sides[side].tiles);
    if (gemm->split->extent->integer > 1) {
        rxj_stage parts = split_sum(s, stage, gemm);
        struct rxj_gpu_plan *join = plan_reduction(s, rxj_flatten_stage(s, &parts));
        plan->purpose = "sum each part";
        join->purpose = "combine the parts";
        plan->then = join;
    }
    rxj_choose_gemm_vectors(s, gemm);
    return plan;
}

/* `library` may be NULL. */
static rxj_gpu_plan *with_library(rxj_scheduler *s, const rxj_library_matmul *library,
                                  rxj_gpu_plan *ours) {
    if (!library)
        return ours;
    struct rxj_gpu_plan *epilogue =
        library->epilogue ? plan_map(s, with_axes_joined(*library->epilogue)) : NULL;
    if (epilogue)
        epilogue->purpose = "finish its sums";
    return RXJ_NEW(s->c, struct rxj_gpu_plan, RXJ_GPU_LIBRARY, .f = ours->f, .library = library,
                   .then = epilogue, .when = rxj_library_call(s->c, s->machine, library),
                   .otherwise = ours);
}

/* One token would fill only one of a tile's rows, so it gets a matrix-vector product. */
static rxj_gpu_plan *with_one_row_variant(rxj_scheduler *s, const rxj_gemm *gemm,
                                          rxj_gpu_plan *many) {
    for (size_t side = 0; side < RXJ_SIDES; side++) {
        rxj_vars axes = gemm->sides[side].axes;
        if (symbolic_axes(s->c, axes).count == axes.count)
            return as_variant(plan_reduction(s, for_one_row(&many->f, axes)), axes, many);
    }
    return many;
}

/* ---- Attention ---- */

/* One query wants a small tile, and parts of its keys; unless it then has only one key. */
static rxj_gpu_plan *plan_attention(rxj_scheduler *s, rxj_flat_stage f) {
    rxj_gpu_plan *many = rxj_plan_gpu_attention(s, f);
    rxj_vars axes = symbolic_axes(s->c, many->gemm->sides[RXJ_ROWS].axes);
    RXJ_EACH (axis, axes)
        if (rxj_prove_equal(s->c, axis->extent, f.stage.reduce_axes.at[0]->extent))
            return many;
    return axes.count ? as_variant(rxj_plan_gpu_attention(s, for_one_row(&f, axes)), axes, many)
                      : many;
}

/* ---- Any stage ---- */

/* Without `has_one_row`, another variant serves a product that has. */
static rxj_gpu_plan *plan_stage(rxj_scheduler *s, const rxj_stage *stage, bool has_one_row) {
    rxj_flat_stage f;
    rxj_gemm *gemm = rxj_is_contraction(stage) ? rxj_read_gemm(s, stage, &f) : NULL;
    if (gemm) {
        const rxj_library_matmul *library = rxj_plan_library_matmul(s, gemm, &f);
        rxj_gpu_plan *plan = with_library(s, library, plan_tiles(s, stage, f, gemm));
        return has_one_row && !rxj_slides_window(s->c, stage) ? with_one_row_variant(s, gemm, plan)
                                                              : plan;
    }
    f = rxj_flatten_stage(s, stage);
    if (rxj_is_attention(stage))
        return plan_attention(s, f);
    if (rxj_has_statistics(stage))
        return rxj_plan_teams(s, f);
    if (!stage->term)
        return plan_map(s, with_axes_joined(f));
    if (!rxj_slides_window(s->c, stage))
        return plan_rows(s, f);
    rxj_decline(s->c, &s->declined, "a team for each result",
                "windows overlap, which the cache serves best with a thread for each");
    return plan_threads(with_axes_joined(f));
}

/* `few` where `when` holds, and else the stage by itself. */
static rxj_gpu_plan *for_few_rows(rxj_scheduler *s, const rxj_stage *stage,
                                  struct rxj_gpu_plan *few, rxj_expr *when) {
    if (!rxj_is_int(when, 1)) {
        few->when = when;
        few->otherwise = plan_stage(s, stage, false);
    }
    return few;
}

static struct rxj_gpu_plan *plan_matvec(rxj_scheduler *s, const rxj_stage *stage,
                                        const rxj_matvec *m, int64_t most_rows) {
    rxj_context *c = s->c;
    m = rxj_size_matvec(s, m, most_rows);
    rxj_vars grid =
        rxj_one_axis(c, rxj_blocks_of(c, "tile", m->column->extent, rxj_matvec_block_columns(m)));
    RXJ_PUSH(c, grid, rxj_blocks_of(c, "rows", m->row->extent, m->rows));
    return RXJ_NEW(c, struct rxj_gpu_plan, RXJ_GPU_MATVEC, .f = rxj_flatten_stage(s, stage),
                   .grid = grid, .threads = RXJ_MATVEC_THREADS, .matvec = m);
}

static rxj_gpu_plan *plan_few_rows(rxj_scheduler *s, const rxj_stage *stage, const rxj_matvec *m) {
    rxj_context *c = s->c;
    rxj_expr *rows = m->row->extent;
    int64_t most = rxj_largest(rows);
    rxj_gpu_plan *few =
        for_few_rows(s, stage, plan_matvec(s, stage, m, most), rxj_has_few_rows(c, m));
    if (rxj_smallest(rows) > 1 || most == 1)
        return few;
    struct rxj_gpu_plan *one = plan_matvec(s, stage, m, 1);
    one->when = rxj_simplify(c, rxj_binary(c, RXJ_EQ, rows, rxj_int(c, 1)));
    one->otherwise = few;
    return one;
}

rxj_gpu_plan *rxj_plan_for_gpu(rxj_scheduler *s, const rxj_stage *stage, const rxj_folds *folds) {
    if (folds && folds->is_folded)
        return for_few_rows(
            s, stage,
            RXJ_NEW(s->c, struct rxj_gpu_plan, RXJ_GPU_FOLDED, .f = rxj_flatten_stage(s, stage)),
            folds->is_folded);
    rxj_matvec *m = rxj_is_contraction(stage) ? rxj_read_matvec(s, stage) : NULL;
    if (folds)
        rxj_require_of_stage(s->c, stage,
                             m && (!folds->partner || rxj_fold_partner(s, m, folds->partner)) &&
                                 (!folds->norm || rxj_fold_norm(s, m, folds->norm)),
                             "a product works out what is folded into it");
    return m ? plan_few_rows(s, stage, m) : plan_stage(s, stage, true);
}

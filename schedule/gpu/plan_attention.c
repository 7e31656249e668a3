/* Attention as two matrix products in one block, which has a tile of the queries and runs over the
 * keys. The threads that share a row of the scores are neighbours in a warp, and share the same row
 * of the result. So its top and its weight stay in their registers.
 *
 * A few queries cannot fill the device, so blocks then take parts of the keys. */
#include "ir/arith.h"
#include "schedule/gpu/indices.h"
#include "schedule/gpu/plan.h"
#include "schedule/stage/attention.h"

#include <math.h>

enum {
    MOST_QUERIES = 64, /* in a tile */
    MOST_KEYS = 64,
    FEWEST_COLUMNS = 32,     /* of either product's tile */
    MOST_COLUMN_BYTES = 512, /* of the result's, which is all in registers */
    FMA_ROW_THREADS = 8,     /* without tensor cores, those that share a row */
    FMA_MOST_ROWS = 4,       /* of one of those */
    MOST_PARTS = 64,
    MOST_PARTS_BYTES = 16 << 20, /* that may be set aside in case the batch is small */
    SPARE_SHARED_BYTES = 256,    /* for what a block finds out about its mask */
    STEPS_OF_A_PART = 2,         /* at the least, so that the second is fetched during the first */
    BLOCKS_TO_FILL = 4,          /* a multiprocessor, when each is about a warp */
};

/* With these, the smallest tiles fit. */
int64_t rxj_max_gpu_key_bytes(const rxj_machine *machine) {
    return rxj_shared_bytes(machine) / 64;
}

/* ---- The two products ---- */

/* Whether `e` rounds `total` to `dtype`. */
static bool rounds_to(rxj_expr *e, rxj_var *total, DLDataType dtype) {
    if (e->kind == RXJ_CAST && rxj_dtype_equal(e->dtype, dtype))
        return rxj_mentions(e, total);
    RXJ_EACH (arg, e->args)
        if (rounds_to(arg, total, dtype))
            return true;
    return false;
}

/* What stands for the exponentials. They may be as narrow as the values if the result is, too. */
static rxj_expr *weights_for(rxj_context *c, const rxj_stage *stage, rxj_expr *value) {
    rxj_var *sum = RXJ_LAST(stage->totals);
    DLDataType narrow = rxj_unwidened(value)->dtype;
    bool is_narrow = narrow.bits < sum->dtype.bits && rounds_to(stage->value, sum, narrow);
    return rxj_cast(c, sum->dtype,
                    rxj_use(c, rxj_new_var(c, "weight", is_narrow ? narrow : sum->dtype)));
}

/* Only like instructions give a thread the same rows of both. */
static void choose_instructions(rxj_scheduler *s, rxj_gemm *scores, rxj_gemm *sums) {
    rxj_choose_gemm_dtypes(s, scores);
    rxj_choose_gemm_dtypes(s, sums);
    if (!scores->mma != !sums->mma) {
        rxj_decline(s->c, &s->declined, "tensor cores",
                    "they would take only one of the two products");
        scores->mma = sums->mma = NULL;
        scores->operand = sums->operand = sums->sum;
    }
}

/* ---- Sizes ---- */

static void set_tile(rxj_gemm *gemm, int64_t rows, int64_t columns, int64_t depth) {
    rxj_gemm_side *sides = gemm->sides;
    int64_t row_threads = rxj_max(rows / FMA_MOST_ROWS, RXJ_WARP_THREADS / FMA_ROW_THREADS);
    sides[RXJ_ROWS].tile = rows;
    sides[RXJ_ROWS].share = gemm->mma ? RXJ_MMA_SQUARE : rows / row_threads;
    sides[RXJ_COLUMNS].tile = columns;
    sides[RXJ_COLUMNS].share = gemm->mma ? columns : columns / FMA_ROW_THREADS;
    gemm->step = RXJ_STEP_BYTES / rxj_dtype_bytes(gemm->operand);
    gemm->slots = rxj_max(rxj_divide_up(depth, gemm->step), 1);
}

static double count_blocks(const rxj_gemm *sums) {
    double blocks = rxj_estimate_count(sums->batch);
    for (const rxj_gemm_side *side = sums->sides; side < sums->sides + RXJ_SIDES; side++)
        blocks *= (double)rxj_divide_up(rxj_estimate(side->index->extent), side->tile);
    return blocks;
}

static bool has_few_rows(const rxj_gemm *scores) {
    return rxj_largest(scores->sides[RXJ_ROWS].index->extent) <= MOST_QUERIES;
}

/* Enough for the smallest batch, as far as their sums are sure to be small. */
static double parts_to_fill(const rxj_machine *machine, const rxj_gemm *sums) {
    double usual = (double)(BLOCKS_TO_FILL * rxj_multiprocessors(machine)) / count_blocks(sums),
           wanted = usual, bytes = (double)rxj_dtype_bytes(sums->sum);
    RXJ_EACH (axis, sums->batch) {
        wanted *= (double)rxj_estimate(axis->extent) / (double)rxj_smallest(axis->extent);
        bytes *= (double)rxj_largest(axis->extent);
    }
    for (size_t side = 0; side < RXJ_SIDES; side++)
        bytes *= (double)rxj_largest(sums->sides[side].index->extent);
    return fmax(usual, fmin(wanted, (double)MOST_PARTS_BYTES / bytes));
}

/* Only the keys of a few queries are split, since the parts' sums take memory. */
static int64_t count_parts(const rxj_machine *machine, const rxj_gemm *scores,
                           const rxj_gemm *sums) {
    const rxj_gemm_side *keys = &scores->sides[RXJ_COLUMNS];
    if (!has_few_rows(scores))
        return 1;
    int64_t most = rxj_largest(keys->index->extent) / (STEPS_OF_A_PART * keys->tile);
    return rxj_max(rxj_min((int64_t)parts_to_fill(machine, sums), rxj_min(most, MOST_PARTS)), 1);
}

/* The most queries that fit and leave each multiprocessor a block. A long step over the keys needs
 * narrow elements, and several warps to fetch them. */
static void choose_tiles(const rxj_machine *machine, rxj_gemm *scores, rxj_gemm *sums) {
    int64_t fewest = sums->mma ? RXJ_MMA_SQUARE : RXJ_WARP_THREADS / FMA_ROW_THREADS,

            columns = rxj_next_power_of_two(sums->sides[RXJ_COLUMNS].index->extent->integer,
                                            MOST_COLUMN_BYTES / rxj_dtype_bytes(sums->sum)),
            rows = rxj_next_power_of_two(rxj_estimate(sums->sides[RXJ_ROWS].index->extent),
                                         MOST_QUERIES);
    for (rows = rxj_max(rows, fewest);; rows /= 2) {
        bool is_long =
            rows > RXJ_MMA_SQUARE && rxj_max(scores->operand.bits, sums->operand.bits) == 16;
        int64_t keys = is_long ? MOST_KEYS : FEWEST_COLUMNS;
        set_tile(scores, rows, keys, scores->depth->extent->integer);
        set_tile(sums, rows, rxj_max(columns, FEWEST_COLUMNS), keys);
        bool fits = rxj_tile_bytes(scores) + rxj_tile_bytes(sums) + SPARE_SHARED_BYTES <=
                    rxj_shared_bytes(machine);
        bool fills = count_blocks(sums) * (double)count_parts(machine, scores, sums) >=
                     (double)rxj_multiprocessors(machine);
        if (rows == fewest || (fits && fills))
            return;
    }
}

struct rxj_gpu_plan *rxj_plan_gpu_attention(rxj_scheduler *s, rxj_flat_stage f) {
    rxj_context *c = s->c;
    rxj_attention a = rxj_analyse_attention(c, &f.stage);
    rxj_vars keys = rxj_one_axis(c, a.keys);
    rxj_map in_scores = {0}, in_sums = {0};
    rxj_gemm *scores = rxj_new_gemm(c,
                                    (rxj_gemm){a.batch,
                                               {{a.rows, .factor = rxj_flatten(s, a.query)},
                                                {keys, .factor = rxj_flatten(s, a.key)}},
                                               .total = a.product},
                                    a.depth, &in_scores);
    rxj_gemm *sums = rxj_new_gemm(c,
                                  (rxj_gemm){a.batch,
                                             {{a.rows, .factor = weights_for(c, &f.stage, a.value)},
                                              {a.columns, .factor = a.value}},
                                             .total = RXJ_LAST(f.stage.totals)},
                                  keys, &in_sums);
    scores->sides[RXJ_ROWS].lies_along_depth = sums->sides[RXJ_ROWS].lies_along_depth = true;
    scores->value = rxj_over_fused(c, rxj_flatten(s, a.score), &in_scores);
    choose_instructions(s, scores, sums);
    choose_tiles(s->machine, scores, sums);

    struct rxj_gpu_plan *plan =
        RXJ_NEW(c, struct rxj_gpu_plan, RXJ_GPU_ATTENTION, .f = f,
                .threads = rxj_gemm_threads(sums), .gemm = sums, .scores = scores,
                .part = rxj_fixed_axis(c, "part", count_parts(s->machine, scores, sums)));
    plan->grid = rxj_concat_axes(c, rxj_one_axis(c, plan->part), a.batch);
    for (size_t i = 0; i < RXJ_SIDES; i++) {
        rxj_gemm_side *side = &sums->sides[i];
        side->tiles = rxj_blocks_of(c, "tile", side->index->extent, side->tile);
        RXJ_PUSH(c, plan->grid, side->tiles);
        scores->sides[i].tiles = i == RXJ_ROWS ? side->tiles : NULL;
        scores->sides[i].copy = rxj_plan_gemm_copy(s, scores, i);
    }
    sums->sides[RXJ_COLUMNS].copy = rxj_plan_gemm_copy(s, sums, RXJ_COLUMNS);
    plan->mask = rxj_plan_mask(s, &f.stage, &a, &in_scores, has_few_rows(scores));
    if (plan->mask && plan->mask->largest)
        plan->bounding = rxj_plan_teams(s, *plan->mask->largest);
    sums->target = rxj_over_fused(c, f.target, &in_sums);
    sums->value = rxj_over_fused(c, f.stage.value, &in_sums);
    if (plan->part->extent->integer > 1) {
        rxj_combine_parts(s, plan, a.columns);
        plan->partials =
            rxj_members_of(c, rxj_over_fused(c, rxj_tuple(c, plan->partials), &in_sums));
        sums->target = RXJ_LAST(plan->partials);
        sums->value = rxj_use(c, sums->total);
    }
    sums->store_width = rxj_gemm_store_width(c, sums);
    return plan;
}

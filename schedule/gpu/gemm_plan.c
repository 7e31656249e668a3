/* Chooses a matrix product's dtypes, its tile, and into how many parts its sum is split, by a rough
 * model of the cycles that the busiest multiprocessor takes. Large tiles move fewer bytes, and
 * small ones and splits give more multiprocessors work. */
#include "ir/arith.h"
#include "schedule/gpu/gemm.h"
#include "schedule/gpu/indices.h"
#include "schedule/lower/serial.h"

#include <math.h>

enum {
    LARGEST_TILE = 128,
    MOST_ASPECT = 4,
    MOST_SPLITS = 32,
    MOST_SLOTS = 3,
    LEAST_COPY_BYTES = 4, /* that cp.async takes */
};

/* ---- The instruction ---- */

/* The fastest that the machine has for these dtypes, or NULL. */
static rxj_mma *choose_mma(rxj_scheduler *s, DLDataType operand, DLDataType sum, const char **why) {
    rxj_mma *best = NULL, *row;
    for (size_t i = 0; (row = rxj_mma_at(i)); i++) {
        if (!rxj_dtype_equal(row->operand, operand) || !rxj_dtype_equal(row->sum, sum))
            continue;
        if (row->capability > s->machine->capability)
            *why =
                rxj_format(s->c, "%s needs sm_%d", rxj_dtype_text(s->c, operand), row->capability);
        else if (row->rounding && !s->machine->allows_tf32)
            *why = "they would round float32 to TF32, which relaxjit.tf32=true allows";
        else if (!best || row->fmas_per_cycle > best->fmas_per_cycle)
            best = row;
    }
    return best;
}

/* Narrow integers wrap alike if they are summed in 32 bits. */
void rxj_choose_gemm_dtypes(rxj_scheduler *s, rxj_gemm *gemm) {
    DLDataType narrow = rxj_unwidened(gemm->sides[RXJ_ROWS].factor)->dtype;
    const char *why = NULL, *why_not_wide = "no instruction takes these dtypes";
    gemm->sum = gemm->total->dtype.bits < 32 ? RXJ_INT32 : gemm->total->dtype;
    if (rxj_dtype_equal(narrow, rxj_unwidened(gemm->sides[RXJ_COLUMNS].factor)->dtype))
        gemm->mma = choose_mma(s, narrow, gemm->sum, &why);
    if (!gemm->mma)
        gemm->mma = choose_mma(s, gemm->sum, gemm->sum, &why_not_wide);
    gemm->operand = gemm->mma ? gemm->mma->operand : gemm->sum;
    if (!gemm->mma)
        rxj_decline(s->c, &s->declined, "tensor cores", why ? why : why_not_wide);
}

/* ---- Sizes ---- */

/* A factor that lies along the depth is read in whole sectors, even if its elements are narrow. */
static int64_t depth_of_step(rxj_context *c, const rxj_gemm *gemm) {
    int64_t depth = RXJ_STEP_BYTES / (gemm->operand.bits / 8);
    for (size_t side = 0; side < RXJ_SIDES; side++) {
        rxj_exprs loads = rxj_loads_in(c, gemm->sides[side].factor);
        RXJ_EACH (load, loads)
            if (gemm->sides[side].lies_along_depth && rxj_mentions(load, gemm->depth))
                depth = rxj_max(depth, RXJ_SECTOR_BYTES / (load->dtype.bits / 8));
    }
    return depth;
}

/* The sums of 64-bit elements take twice the registers. */
static bool fits(const rxj_gemm *gemm) {
    int64_t rows = gemm->sides[RXJ_ROWS].tile, columns = gemm->sides[RXJ_COLUMNS].tile,
            longer = rxj_max(rows, columns);
    return longer <= rxj_min(rows, columns) * MOST_ASPECT &&
           longer * gemm->sum.bits / 32 <= LARGEST_TILE &&
           MOST_SLOTS * rxj_slot_bytes(gemm) <= RXJ_STATIC_SHARED_BYTES;
}

static double cycles_of(const rxj_machine *machine, const rxj_gemm *gemm, int64_t splits) {
    const rxj_gpu_costs *cost = &rxj_gpu_cost;
    double blocks = rxj_estimate_count(gemm->batch) * (double)splits, area = 1;
    for (size_t i = 0; i < RXJ_SIDES; i++) {
        const rxj_gemm_side *side = &gemm->sides[i];
        blocks *= (double)rxj_divide_up(rxj_estimate(side->index->extent), side->tile);
        area *= (double)side->tile;
    }
    double turns = ceil(blocks / (double)rxj_multiprocessors(machine));
    double steps = (double)rxj_divide_up(rxj_estimate(gemm->depth->extent), gemm->step * splits);
    double step =
        area * (double)gemm->step / (gemm->mma ? gemm->mma->fmas_per_cycle : cost->fmas_per_cycle) +
        (double)rxj_slot_bytes(gemm) / cost->bytes_per_cycle;
    double joining =
        cost->launch_cycles + 2 * turns * area * gemm->sum.bits / 8 / cost->bytes_per_cycle;
    return steps * (turns * step + cost->step_cycles) + (splits > 1 ? joining : 0);
}

/* Returns the number of splits. */
static int64_t choose_tile(const rxj_machine *machine, rxj_gemm *gemm, int64_t most_splits) {
    rxj_gemm tried = *gemm;
    int64_t *rows = &tried.sides[RXJ_ROWS].tile, *columns = &tried.sides[RXJ_COLUMNS].tile,
            best = 1;
    double least = INFINITY;
    for (int64_t splits = 1; splits <= most_splits; splits *= 2) {
        for (*rows = 16; *rows <= LARGEST_TILE; *rows *= 2) {
            for (*columns = 32; *columns <= LARGEST_TILE; *columns *= 2) {
                double cycles = cycles_of(machine, &tried, splits);
                if (fits(&tried) && cycles < least) {
                    least = cycles;
                    best = splits;
                    *gemm = tried;
                }
            }
        }
    }
    return best;
}

/* A warp sums up to 64 by 32 elements, and a thread without tensor cores up to 8 by 8. */
static int64_t share_of(const rxj_gemm *gemm, size_t side) {
    enum { LEAST_HELD = 4, MOST_THREADS = 16 };
    int64_t tile = gemm->sides[side].tile;
    if (!gemm->mma)
        return rxj_max(tile / MOST_THREADS, LEAST_HELD);
    return rxj_max(rxj_min(tile / 2, side == RXJ_ROWS ? 64 : 32), RXJ_MMA_SQUARE);
}

void rxj_size_gemm(rxj_scheduler *s, rxj_gemm *gemm) {
    rxj_context *c = s->c;
    rxj_choose_gemm_dtypes(s, gemm);
    gemm->step = depth_of_step(c, gemm);
    int64_t splits = choose_tile(s->machine, gemm, MOST_SPLITS);
    if (splits > 1 && (rxj_product(c, gemm->target->buffer->shape)->kind != RXJ_INT ||
                       gemm->depth->extent->kind != RXJ_INT)) {
        rxj_decline(c, &s->declined, "splitting the sum between blocks",
                    "a size is symbolic, so the partial sums could be large");
        splits = choose_tile(s->machine, gemm, 1);
    }
    gemm->split = rxj_fixed_axis(c, "split", splits);
    for (size_t i = 0; i < RXJ_SIDES; i++) {
        rxj_gemm_side *side = &gemm->sides[i];
        side->share = share_of(gemm, i);
        side->tiles = rxj_blocks_of(c, "tile", side->index->extent, side->tile);
    }
}

/* ---- Vectors ---- */

/* `e` in the longest aligned runs along `axis`, of at most `width`. */
static rxj_gemm_copy widest_runs(rxj_context *c, rxj_expr *e, rxj_var *axis, int64_t width) {
    for (;; width /= 2) {
        rxj_var *run = rxj_blocks_of(c, "run", axis->extent, width);
        rxj_expr *first = rxj_fuse_index(c, rxj_use(c, run), width, rxj_int(c, 0));
        rxj_expr *value = rxj_vector_of(c, e, axis, first, width);
        if (width == 1 ||
            (rxj_is_multiple(c, axis->extent, width) && rxj_has_aligned_loads(c, value)))
            return (rxj_gemm_copy){width, run, value, rxj_number(c, RXJ_BOOL, 1)};
    }
}

static bool is_zero(rxj_expr *e) {
    if (e->kind == RXJ_BROADCAST)
        return is_zero(e->args.at[0]);
    return rxj_is_int(e, 0) || (e->kind == RXJ_FLOAT && e->real == 0);
}

/* A copy works out its address even where the run does not exist, so that must read nothing. */
static bool may_be_async(rxj_scheduler *s, const rxj_gemm_copy *copy) {
    const char *why = NULL;
    if (s->machine->capability < RXJ_ASYNC_COPY_CAPABILITY)
        why = "cp.async needs sm_80";
    else if (copy->value->kind != RXJ_LOAD || rxj_loads_in(s->c, copy->value).count != 1)
        why = "a factor is worked out, and not just loaded";
    else if (copy->width * rxj_dtype_bytes(rxj_with_lanes(copy->value->dtype, 1)) <
             LEAST_COPY_BYTES)
        why = "a factor is not proved to lie in aligned runs of 4 bytes";
    return !why || rxj_decline(s->c, &s->declined, "copying in the background", why);
}

rxj_gemm_copy rxj_plan_gemm_copy(rxj_scheduler *s, const rxj_gemm *gemm, size_t side) {
    rxj_context *c = s->c;
    const rxj_gemm_side *from = &gemm->sides[side];
    rxj_expr *factor = gemm->operand.bits < gemm->sum.bits
                           ? rxj_unwidened(from->factor)
                           : rxj_cast(c, gemm->operand, from->factor);
    rxj_gemm_copy copy = widest_runs(c, factor, from->lies_along_depth ? gemm->depth : from->index,
                                     rxj_chunk_of(gemm));
    while (copy.value->kind == RXJ_IF_THEN_ELSE && is_zero(copy.value->args.at[2]) &&
           !rxj_contains(copy.value->args.at[0], RXJ_LOAD)) {
        copy.exists = rxj_binary(c, RXJ_AND, copy.exists, copy.value->args.at[0]);
        copy.value = copy.value->args.at[1];
    }
    copy.is_async = may_be_async(s, &copy);
    return copy;
}

int64_t rxj_gemm_store_width(rxj_context *c, const rxj_gemm *gemm) {
    rxj_var *column = gemm->sides[RXJ_COLUMNS].index;
    rxj_expr *sum =
        rxj_vector_at(c, rxj_new_local(c, "sums", gemm->total->dtype, 1), rxj_use(c, column), 1);
    int64_t width = widest_runs(c, gemm->target, column, rxj_column_run(gemm)).width;
    return widest_runs(c, rxj_replace(c, gemm->value, gemm->total, sum), column, width).width;
}

/* Registers have room for only one step's tiles, but copies in the background need none. */
void rxj_choose_gemm_vectors(rxj_scheduler *s, rxj_gemm *gemm) {
    gemm->slots = MOST_SLOTS;
    for (size_t side = 0; side < RXJ_SIDES; side++) {
        gemm->sides[side].copy = rxj_plan_gemm_copy(s, gemm, side);
        gemm->slots = gemm->sides[side].copy.is_async ? gemm->slots : 2;
    }
    gemm->store_width = rxj_gemm_store_width(s->c, gemm);
}

/* Chooses a matrix product's dtypes, its tile, and into how many parts its sum is split, by a rough
 * model of the cycles that the busiest multiprocessor takes. Large tiles move fewer bytes, and
 * small ones and splits give more multiprocessors work. */
#include "schedule/gpu/gemm_parts.h"

#include <math.h>

enum {
    LINE_BYTES = 64, /* of a tile along the depth */
    LARGEST_TILE = 128,
    MOST_ASPECT = 4,
    MOST_SPLITS = 32,
    MOST_SLOT_BYTES = 16 << 10, /* so that three slots need no dynamic shared memory */
};

/* For one multiprocessor. */
static const double bytes_a_cycle = 32, fmas_a_cycle = 128, tensor_fmas_a_cycle = 1024;
static const double least_step_cycles = 400, launch_cycles = 4000;

/* Those of a T4, an A100 and an H100. */
static double multiprocessors(const rxj_machine *machine) {
    return machine->capability < 80 ? 40 : machine->capability < 90 ? 108 : 132;
}

static bool tensor_cores_take(const rxj_machine *machine, DLDataType operand) {
    if (operand.code == kDLFloat && operand.bits == 16)
        return true;
    return machine->capability >= 80 &&
           (operand.code == kDLBfloat ||
            (machine->allows_tf32 && rxj_dtype_equal(operand, RXJ_FLOAT32)));
}

/* Narrow integers wrap alike if they are summed in 32 bits. */
static void choose_dtypes(const rxj_machine *machine, const rxj_gemm *gemm, rxj_gemm_plan *plan) {
    DLDataType narrow = rxj_unwidened(gemm->sides[RXJ_ROWS].factor)->dtype;
    bool stays_narrow =
        rxj_dtype_equal(narrow, rxj_unwidened(gemm->sides[RXJ_COLUMNS].factor)->dtype) &&
        rxj_dtype_equal(gemm->total->dtype, RXJ_FLOAT32) && tensor_cores_take(machine, narrow);
    plan->sum = gemm->total->dtype.bits < 32 ? RXJ_INT32 : gemm->total->dtype;
    plan->operand = stays_narrow ? narrow : plan->sum;
    plan->has_tensor_cores = tensor_cores_take(machine, plan->operand);
}

/* A factor that lies along the depth is read in whole sectors, even if its elements are narrow. */
static int64_t depth_of_step(rxj_context *c, const rxj_gemm *gemm, DLDataType operand) {
    int64_t depth = LINE_BYTES / (operand.bits / 8);
    for (size_t side = 0; side < RXJ_SIDES; side++) {
        rxj_exprs loads = rxj_loads_in(c, gemm->sides[side].factor);
        RXJ_EACH (load, loads)
            if (gemm->sides[side].lies_along_depth && rxj_mentions(load, gemm->depth))
                depth = rxj_max(depth, RXJ_GEMM_SECTOR_BYTES / (load->dtype.bits / 8));
    }
    return depth;
}

static int64_t slot_bytes(const rxj_gemm_plan *plan) {
    return (plan->tile[RXJ_ROWS] + plan->tile[RXJ_COLUMNS]) * plan->depth *
           (plan->operand.bits / 8);
}

/* The sums of 64-bit elements take twice the registers. */
static bool fits(const rxj_gemm_plan *plan) {
    int64_t longer = rxj_max(plan->tile[RXJ_ROWS], plan->tile[RXJ_COLUMNS]),
            shorter = rxj_min(plan->tile[RXJ_ROWS], plan->tile[RXJ_COLUMNS]);
    return longer <= shorter * MOST_ASPECT && longer * plan->sum.bits / 32 <= LARGEST_TILE &&
           slot_bytes(plan) <= MOST_SLOT_BYTES;
}

/* The sizes for which a plan is made. */
typedef struct sizes {
    double batch, along[RXJ_SIDES], depth;
} sizes;

static double cycles_of(const rxj_machine *machine, sizes likely, const rxj_gemm_plan *plan) {
    double blocks = likely.batch * (double)plan->splits, area = 1;
    for (size_t side = 0; side < RXJ_SIDES; side++) {
        blocks *= ceil(likely.along[side] / (double)plan->tile[side]);
        area *= (double)plan->tile[side];
    }
    double turns = ceil(blocks / multiprocessors(machine));
    double steps = ceil(likely.depth / (double)(plan->depth * plan->splits));
    double step =
        area * (double)plan->depth / (plan->has_tensor_cores ? tensor_fmas_a_cycle : fmas_a_cycle) +
        (double)slot_bytes(plan) / bytes_a_cycle;
    double joining = launch_cycles + 2 * turns * area * plan->sum.bits / 8 / bytes_a_cycle;
    return steps * (turns * step + least_step_cycles) + (plan->splits > 1 ? joining : 0);
}

/* An output of symbolic size may be large, and its partial sums would be larger still. */
static int64_t most_splits(rxj_context *c, const rxj_gemm *gemm) {
    bool is_known = rxj_product(c, gemm->target->buffer->shape)->kind == RXJ_INT;
    return is_known && gemm->depth->extent->kind == RXJ_INT ? MOST_SPLITS : 1;
}

rxj_gemm_plan rxj_plan_gemm(rxj_context *c, const rxj_machine *machine, const rxj_gemm *gemm) {
    rxj_gemm_plan plan = {0}, best = {0};
    choose_dtypes(machine, gemm, &plan);
    plan.depth = depth_of_step(c, gemm, plan.operand);
    sizes likely = {rxj_estimate_count(gemm->batch),
                    .depth = (double)rxj_estimate(gemm->depth->extent)};
    for (size_t side = 0; side < RXJ_SIDES; side++)
        likely.along[side] = (double)rxj_estimate(gemm->sides[side].index->extent);
    int64_t *rows = &plan.tile[RXJ_ROWS], *columns = &plan.tile[RXJ_COLUMNS],
            splits = most_splits(c, gemm);
    for (plan.splits = 1; plan.splits <= splits; plan.splits *= 2)
        for (*rows = 16; *rows <= LARGEST_TILE; *rows *= 2)
            for (*columns = 32; *columns <= LARGEST_TILE; *columns *= 2)
                if (fits(&plan) && (!best.splits || cycles_of(machine, likely, &plan) <
                                                        cycles_of(machine, likely, &best)))
                    best = plan;
    return best;
}

/* Neighbouring threads go along the axis that is contiguous in most of the data. Teams then grow
 * until the device is full, and if that is not enough, several blocks share a row. */
#include "schedule/gpu/teams.h"

#include "ir/nest.h"
#include "ir/walk.h"
#include "schedule/gpu/indices.h"

enum {
    MAX_MEMBERS = 512,
    INTERLEAVED_THREADS = 256,
    MAX_REUSED = 8,
    MAX_SUMS = 32, /* of one thread; they all pass through shared memory */
    MAX_UNROLLED_TERMS = 8,
};

static int64_t count_of(rxj_vars axes) {
    double count = rxj_estimate_count(axes);
    return count < INT32_MAX ? (int64_t)count : INT32_MAX;
}

rxj_vars rxj_columns_of(rxj_context *c, const rxj_stage *stage) {
    return stage->term ? stage->reduce_axes
                       : rxj_axes_without(c, stage->axes, stage->inner.at[0].axes);
}

/* ---- Where the data is ---- */

static double bytes_read(rxj_context *c, const rxj_stage *stage, rxj_expr *load) {
    rxj_vars axes = rxj_axes_in(c, rxj_concat_axes(c, stage->axes, stage->reduce_axes), load, true);
    return rxj_estimate_count(axes) * (double)rxj_dtype_bytes(load->dtype);
}

/* The term itself, if it reads nothing. */
static rxj_expr *largest_operand(rxj_context *c, const rxj_stage *stage) {
    rxj_exprs loads = rxj_loads_in(c, stage->term);
    rxj_expr *largest = loads.count ? loads.at[0] : rxj_members_of(c, stage->term).at[0];
    RXJ_EACH (load, loads)
        if (bytes_read(c, stage, load) > bytes_read(c, stage, largest))
            largest = load;
    return largest;
}

static double strided_bytes(rxj_context *c, const rxj_stage *stage, rxj_var *axis) {
    rxj_exprs loads = rxj_loads_in(c, stage->term);
    double bytes = 0;
    RXJ_EACH (load, loads)
        bytes += rxj_is_strided(c, load, axis) ? bytes_read(c, stage, load) : 0;
    return bytes;
}

/* The longest of those along which the term reads least with a stride; NULL if it has none. */
static rxj_var *contiguous_axis(rxj_context *c, const rxj_stage *stage, rxj_vars axes) {
    rxj_vars candidates = rxj_axes_in(c, axes, stage->term, true);
    rxj_var *best = NULL;
    double least = 0;
    RXJ_EACH (axis, candidates) {
        double bytes = strided_bytes(c, stage, axis);
        if (!best || bytes < least ||
            (bytes <= least && rxj_estimate(axis->extent) >= rxj_estimate(best->extent))) {
            best = axis;
            least = bytes;
        }
    }
    return best;
}

static rxj_vars reused_axes(rxj_context *c, const rxj_stage *stage, rxj_expr *operand) {
    rxj_vars reused = {0}, candidates = rxj_axes_in(c, stage->axes, operand, false);
    RXJ_EACH (axis, candidates)
        if (axis->extent->kind == RXJ_INT && count_of(reused) * axis->extent->integer <= MAX_REUSED)
            RXJ_PUSH(c, reused, axis);
    return reused;
}

rxj_lane_split rxj_column_lanes(const rxj_flat_stage *f, bool are_interleaved) {
    rxj_context *c = f->c;
    const rxj_stage *stage = &f->stage;
    rxj_vars columns = rxj_columns_of(c, stage);
    rxj_var *axis = stage->term ? contiguous_axis(c, stage, columns) : RXJ_LAST(stage->axes);
    if (are_interleaved || !axis)
        return rxj_one_lane(c);
    rxj_expr *accesses =
        stage->term ? stage->term : rxj_tuple(c, RXJ_EXPRS(f->target, stage->value));
    rxj_expr *sizing = stage->term ? largest_operand(c, stage) : accesses;
    return rxj_split_lanes(c, accesses, axis, rxj_lanes_in_vector(c, sizing, axis));
}

/* ---- Sizes ---- */

/* About how many vectors a row has. An only row is all the work that there is, so its teams are
 * made for the longest. */
static int64_t row_length(const rxj_flat_stage *f, const rxj_teams *t) {
    rxj_context *c = f->c;
    rxj_vars columns = rxj_columns_of(c, &f->stage);
    rxj_expr *vectors =
        rxj_count_of(c, rxj_vector_axes(c, columns, rxj_column_lanes(f, t->are_interleaved)));
    return f->stage.term && !f->stage.axes.count ? rxj_largest(vectors) : rxj_estimate(vectors);
}

/* Up to a warp needs only shuffles, so a team is larger only for a reason, and only while each
 * member keeps two vectors. */
static void size_adjacent_teams(const rxj_machine *machine, rxj_teams *t, int64_t length) {
    int64_t rows = count_of(t->rows);
    t->members = rxj_next_power_of_two(length, RXJ_WARP_THREADS);
    while (t->members < MAX_MEMBERS && 4 * t->members <= length &&
           (rows * t->members < rxj_full_device_threads(machine) ||
            length > t->members * rxj_gpu_cost.steps_to_split))
        t->members *= 2;
    t->per_block = rxj_next_power_of_two(rows, RXJ_BLOCK_THREADS / t->members);
}

/* A block is as wide as a cache line, which leaves the most blocks that still read whole lines. */
static void size_interleaved_teams(rxj_teams *t, int64_t length, DLDataType dtype) {
    int64_t bytes = rxj_lane_count(t->lanes) * rxj_dtype_bytes(dtype);
    t->per_block =
        rxj_next_power_of_two(count_of(t->rows), rxj_min(RXJ_LINE_BYTES / bytes, RXJ_WARP_THREADS));
    t->members = rxj_next_power_of_two(length / 4, INTERLEAVED_THREADS / t->per_block);
    t->per_block = rxj_next_power_of_two(count_of(t->rows),
                                         rxj_max(t->per_block, RXJ_BLOCK_THREADS / t->members));
}

static void arrange_reduction(const rxj_flat_stage *f, rxj_expr *operand, rxj_teams *t) {
    rxj_context *c = f->c;
    const rxj_stage *stage = &f->stage;
    t->reused = reused_axes(c, stage, operand);
    t->rows = rxj_axes_without(c, stage->axes, t->reused);
    rxj_var *axis = contiguous_axis(c, stage, rxj_concat_axes(c, t->rows, stage->reduce_axes));
    t->are_interleaved = rxj_index_of(t->rows, axis) < t->rows.count;
    if (!t->are_interleaved)
        return;
    int64_t sums = count_of(t->reused) * (int64_t)stage->totals.count,
            room = MAX_SUMS / rxj_next_power_of_two(sums, MAX_SUMS);
    t->lanes =
        rxj_split_lanes(c, stage->term, axis, rxj_min(rxj_lanes_in_vector(c, operand, axis), room));
    t->rows = rxj_vector_axes(c, t->rows, t->lanes);
}

rxj_teams rxj_choose_teams(const rxj_flat_stage *f) {
    rxj_context *c = f->c;
    const rxj_stage *stage = &f->stage;
    rxj_expr *operand = stage->term ? largest_operand(c, stage) : f->target;
    rxj_teams t = {.lanes = rxj_one_lane(c)};
    if (stage->term) {
        arrange_reduction(f, operand, &t);
    } else {
        t.rows = stage->inner.at[0].axes;
        t.are_interleaved = t.rows.count && RXJ_LAST(t.rows) == RXJ_LAST(stage->axes);
    }
    int64_t length = row_length(f, &t);
    if (t.are_interleaved)
        size_interleaved_teams(&t, length, operand->dtype);
    else
        size_adjacent_teams(f->machine, &t, length);
    t.parts = stage->term
                  ? rxj_parts_for(f->machine, count_of(t.rows) * t.members, length / t.members)
                  : 1;
    t.unrolled_steps = MAX_UNROLLED_TERMS / count_of(t.reused);
    return t;
}

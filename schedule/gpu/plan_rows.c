/* Plans in which teams of threads take rows: reductions, maps with statistics, and scans. A few
 * long rows are split into parts, which takes a second launch. No atomics are involved, so a result
 * is the same in every run. */
#include "ir/arith.h"
#include "schedule/gpu/indices.h"
#include "schedule/gpu/plan.h"

enum { MAX_EARLIER_PARTS = 32 }; /* that one thread of a scan reads before it starts */

static struct rxj_gpu_plan *new_plan(rxj_gpu_scheme scheme, rxj_flat_stage f, rxj_teams teams) {
    rxj_context *c = f.c;
    rxj_var *block = rxj_blocks_of(c, "block", rxj_count_of(c, teams.rows), teams.per_block);
    return RXJ_NEW(c, struct rxj_gpu_plan, scheme, .f = f, .grid = rxj_one_axis(c, block),
                   .threads = teams.members * teams.per_block, .teams = teams);
}

/* For each member of the stage's totals, the element of a new buffer for a `part` of one result. */
static rxj_exprs new_partials(rxj_scheduler *s, const rxj_flat_stage *f, rxj_var *part,
                              rxj_vars columns) {
    rxj_context *c = s->c;
    rxj_vars all = rxj_concat_axes(c, rxj_one_axis(c, part), f->stage.axes);
    rxj_exprs partials = rxj_copy_exprs(c, f->stage.starts);
    for (size_t i = 0; i < partials.count; i++) {
        rxj_vars axes = i + 1 < partials.count ? rxj_axes_without(c, all, columns) : all;
        rxj_buffer *parts =
            rxj_new_scratch(s, "parts", partials.at[i]->dtype, rxj_count_of(c, axes));
        partials.at[i] = rxj_load(
            c, parts, RXJ_EXPRS(rxj_linearize(c, rxj_uses(c, axes), rxj_extents(c, axes))));
    }
    return partials;
}

/* ---- Reductions ---- */

static struct rxj_gpu_plan *plan_sweep(rxj_flat_stage f, rxj_teams teams) {
    struct rxj_gpu_plan *plan = new_plan(RXJ_GPU_TEAMS, f, teams);
    plan->lanes = rxj_column_lanes(&f, teams.are_interleaved);
    plan->part = rxj_fixed_axis(f.c, "part", teams.parts);
    RXJ_PUSH(f.c, plan->grid, plan->part);
    return plan;
}

static struct rxj_gpu_plan *plan_in_one_part(rxj_flat_stage f) {
    rxj_teams teams = rxj_choose_teams(&f);
    teams.parts = 1;
    return plan_sweep(f, teams);
}

struct rxj_gpu_plan *rxj_combine_parts(rxj_scheduler *s, struct rxj_gpu_plan *plan,
                                       rxj_vars columns) {
    rxj_flat_stage f = plan->f;
    plan->partials = new_partials(s, &f, plan->part, columns);
    f.stage.inner = (rxj_stages){0};
    f.stage.term = rxj_from_members(s->c, plan->partials);
    f.stage.reduce_axes = rxj_one_axis(s->c, plan->part);
    struct rxj_gpu_plan *join = plan_in_one_part(f);
    plan->purpose = "reduce each part";
    join->purpose = "combine the parts";
    plan->then = join;
    return join;
}

struct rxj_gpu_plan *rxj_plan_teams(rxj_scheduler *s, rxj_flat_stage f) {
    rxj_context *c = s->c;
    struct rxj_gpu_plan *plan = plan_sweep(f, rxj_choose_teams(&f)), *last = plan;
    RXJ_EACH (inner, f.stage.inner) {
        rxj_flat_stage statistic = rxj_flatten_stage(s, &inner);
        statistic.stage.reduce_axes = rxj_join_axes(&statistic, inner.reduce_axes);
        RXJ_PUSH(c, plan->statistics,
                 {statistic, rxj_column_lanes(&statistic, plan->teams.are_interleaved)});
    }
    if (plan->teams.parts > 1)
        last = rxj_combine_parts(s, plan, (rxj_vars){0});
    last->in_order = rxj_order_matters(&f.stage) ? &plan->f : NULL;
    return plan;
}

/* ---- Scans ---- */

/* The launch that gives `scan` the total of each part. */
static struct rxj_gpu_plan *plan_part_totals(rxj_gpu_plan *scan) {
    rxj_flat_stage f = scan->f;
    rxj_context *c = f.c;
    rxj_var *axis = f.stage.reduce_axes.at[0],
            *step = rxj_new_axis(c, axis->name, scan->part_length);
    rxj_expr *at =
        rxj_add(c, rxj_mul(c, rxj_use(c, scan->part), scan->part_length), rxj_use(c, step));
    rxj_exprs terms = rxj_members_of(c, rxj_replace(c, f.stage.term, axis, at));
    for (size_t i = 0; i < terms.count; i++)
        terms.at[i] =
            rxj_simplify(c, rxj_choose(c, RXJ_IF_THEN_ELSE, rxj_is_below(c, at, axis->extent),
                                       terms.at[i], f.stage.starts.at[i]));
    f.stage.is_scan = false;
    f.stage.axes = scan->teams.rows;
    f.stage.reduce_axes = rxj_one_axis(c, step);
    f.stage.term = rxj_from_members(c, terms);
    f.stage.value = rxj_use(c, f.stage.totals.at[0]);
    f.target = scan->partials.at[0];
    struct rxj_gpu_plan *plan = plan_in_one_part(f);
    plan->purpose = "reduce each part";
    plan->partials = scan->partials;
    plan->then = scan;
    return plan;
}

/* Where rows lie side by side in memory, a team is one thread. Else it is up to a warp. */
static rxj_teams choose_scan_teams(const rxj_flat_stage *f) {
    rxj_var *axis = f->stage.reduce_axes.at[0];
    int64_t rows = rxj_estimate(rxj_count_of(f->c, f->stage.axes)),
            length = f->stage.axes.count ? rxj_estimate(axis->extent) : rxj_largest(axis->extent);
    rxj_teams t = {rxj_is_strided(f->c, f->target, axis) && rows >= RXJ_WARP_THREADS / 4,
                   rxj_one_lane(f->c)};
    t.members = t.are_interleaved ? 1 : rxj_next_power_of_two(length, RXJ_WARP_THREADS);
    t.per_block = RXJ_BLOCK_THREADS / t.members;
    t.parts = rxj_min(rxj_parts_for(f->machine, rows * t.members, length / t.members),
                      MAX_EARLIER_PARTS * t.members);
    return t;
}

struct rxj_gpu_plan *rxj_plan_scan(rxj_scheduler *s, rxj_flat_stage f) {
    rxj_context *c = s->c;
    rxj_teams teams = choose_scan_teams(&f);
    if (teams.members * teams.parts == 1)
        return NULL;
    if (rxj_order_matters(&f.stage)) {
        rxj_decline(c, &s->declined, "a parallel scan",
                    "with a NaN, its result depends on its order");
        return NULL;
    }
    rxj_var *part = rxj_fixed_axis(c, "part", teams.parts);
    teams.rows = rxj_concat_axes(c, rxj_one_axis(c, part), f.stage.axes);
    struct rxj_gpu_plan *plan = new_plan(RXJ_GPU_SCAN, f, teams);
    rxj_expr *steps =
        rxj_ceil_div(c, f.stage.reduce_axes.at[0]->extent, rxj_int(c, teams.members * teams.parts));
    plan->part = part;
    plan->part_length = rxj_fuse_index(c, steps, teams.members, rxj_int(c, 0));
    if (teams.parts == 1)
        return plan;
    plan->purpose = "scan each part, from the total of those before";
    plan->partials = new_partials(s, &f, part, (rxj_vars){0});
    return plan_part_totals(plan);
}

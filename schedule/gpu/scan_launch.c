/* A scan. A team of up to a warp runs along one part of a row, an element for each member at a
 * time:
 *
 *   carry = the totals of the parts before, combined
 *   for each step:
 *       own = term
 *       for distance in 1, 2, 4...: own = own combined with that of the member so far back
 *       out = value(own combined with carry)
 *       carry = that total in the last member
 *
 * Members without an element hold the start, so that no shuffle is under a condition. */
#include "ir/arith.h"
#include "schedule/gpu/indices.h"
#include "schedule/gpu/launch.h"
#include "schedule/lower/loops.h"
#include "schedule/lower/lowering.h"
#include "schedule/lower/serial.h"

typedef struct member {
    rxj_context *c;
    rxj_gpu_plan *plan;
    rxj_expr *team, *rank, *part;
} member;

static rxj_exprs shuffled(const member *m, const char *intrinsic, rxj_exprs values, int64_t lane,
                          rxj_stmts *out) {
    rxj_context *c = m->c;
    rxj_exprs others = {0};
    RXJ_EACH (value, values) {
        rxj_var *other = rxj_new_var(c, "other", value->dtype);
        RXJ_PUSH(c, *out,
                 rxj_let(c, other, rxj_shuffle(c, intrinsic, value, lane, m->plan->teams.members)));
        RXJ_PUSH(c, others, rxj_use(c, other));
    }
    return others;
}

/* Combines each member's `own` with those of all members before it. */
static void scan_members(const member *m, rxj_exprs own, rxj_stmts *out) {
    rxj_context *c = m->c;
    for (int64_t distance = 1; distance < m->plan->teams.members; distance *= 2) {
        rxj_stmts update = {0};
        rxj_accumulate(&m->plan->f, own, shuffled(m, "T.tvm_warp_shuffle_up", own, distance, out),
                       &update);
        rxj_push_all(c, out,
                     rxj_when(c, rxj_binary(c, RXJ_GE, m->rank, rxj_int(c, distance)), update));
    }
}

static void carry_on(const member *m, rxj_exprs carry, rxj_exprs own, rxj_stmts *out) {
    int64_t last = m->plan->teams.members - 1;
    rxj_exprs total = last ? shuffled(m, "T.tvm_warp_shuffle", own, last, out) : own;
    rxj_push_all(m->c, out, rxj_store_all(m->c, carry, total));
}

/* Runs `body` with the team's row, and with `axis` at `index`, if that is below `end`. */
static rxj_stmts at_element(const member *m, rxj_var *axis, rxj_expr *index, rxj_expr *end,
                            rxj_stmts body) {
    rxj_context *c = m->c;
    rxj_vars rows = m->plan->f.stage.axes;
    rxj_expr *row =
        rxj_simplify_index(c, rxj_binary(c, RXJ_FLOOR_MOD, m->team, rxj_count_of(c, rows)));
    rxj_expr *has_row = rxj_is_below(c, m->team, rxj_count_of(c, m->plan->teams.rows));
    body = rxj_let_delinearized(c, rxj_one_axis(c, axis), index, body);
    return rxj_when(c, rxj_binary(c, RXJ_AND, has_row, rxj_is_below(c, index, end)),
                    rxj_let_delinearized(c, rows, row, body));
}

static void add_earlier_parts(const member *m, rxj_exprs carry, rxj_stmts *out) {
    rxj_context *c = m->c;
    rxj_gpu_plan *plan = m->plan;
    rxj_var *step = rxj_blocks_of(c, "step", plan->part->extent, plan->teams.members);
    rxj_expr *earlier = rxj_fuse_index(c, rxj_use(c, step), plan->teams.members, m->rank);
    rxj_stmts update = {0};
    rxj_accumulate(&plan->f, carry, plan->partials, &update);
    RXJ_PUSH(c, *out, rxj_loop_over(c, step, at_element(m, plan->part, earlier, m->part, update)));
    scan_members(m, carry, out);
    carry_on(m, carry, carry, out);
}

static rxj_stmt *scan_part(const member *m, rxj_exprs carry) {
    rxj_context *c = m->c;
    const rxj_flat_stage *f = &m->plan->f;
    int64_t members = m->plan->teams.members;
    rxj_var *axis = f->stage.reduce_axes.at[0],
            *step = rxj_new_axis(c, "step", rxj_outer_index(c, m->plan->part_length, members));
    rxj_expr *index = rxj_add(c, rxj_mul(c, m->part, m->plan->part_length),
                              rxj_fuse_index(c, rxj_use(c, step), members, m->rank));
    rxj_stmts body = {0};
    rxj_exprs own = rxj_start_partial(f, 1, &body);
    rxj_stmts read = rxj_store_all(c, own, rxj_members_of(c, f->stage.term)),
              write = rxj_store_result(f, RXJ_NO_LANES, own);
    rxj_push_all(c, &body, at_element(m, axis, index, axis->extent, read));
    scan_members(m, own, &body);
    rxj_accumulate(f, own, carry, &body);
    rxj_push_all(c, &body, at_element(m, axis, index, axis->extent, write));
    carry_on(m, carry, own, &body);
    return rxj_loop_over(c, step, body);
}

rxj_stmts rxj_scan_launch(rxj_gpu_plan *plan) {
    rxj_context *c = plan->f.c;
    const rxj_teams *teams = &plan->teams;
    rxj_var *thread = rxj_fixed_axis(c, "thread", plan->threads);
    member m = {c, plan, .rank = rxj_inner_index(c, rxj_use(c, thread), teams->members),
                .part = rxj_int(c, 0)};
    m.team = rxj_fuse_index(c, rxj_use(c, plan->grid.at[0]), teams->per_block,
                            rxj_outer_index(c, rxj_use(c, thread), teams->members));
    rxj_stmts body = {0};
    rxj_exprs carry = rxj_start_partial(&plan->f, 1, &body);
    if (teams->parts > 1) {
        m.part = rxj_simplify_index(
            c, rxj_binary(c, RXJ_FLOOR_DIV, m.team, rxj_count_of(c, plan->f.stage.axes)));
        add_earlier_parts(&m, carry, &body);
    }
    RXJ_PUSH(c, body, scan_part(&m, carry));
    return rxj_in_each_block(plan, thread, body);
}

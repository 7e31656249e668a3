/* Reductions, matrix-vector products, softmax and norms. Each team (see teams.h) runs
 *
 *   for each reduction:
 *       sums = identity                       one for each reused row and each lane of rows
 *       for each of this member's columns: sums += term
 *       sums = allreduce(sums)
 *       result = value(sums)                  in each member if it is a statistic, else in memory
 *   for each of this member's columns: out = value(results)          if there were statistics
 *
 * If the reducer has several members, each has its own array of sums. */
#include "ir/arith.h"
#include "schedule/gpu/indices.h"
#include "schedule/gpu/launch.h"
#include "schedule/lower/loops.h"
#include "schedule/lower/serial.h"

/* One thread of a launch. */
typedef struct member {
    rxj_context *c;
    rxj_teams teams;
    rxj_var *block, *part, *team, *rank;
    rxj_expr *row; /* past the last in a team that the last block has too many */
} member;

static member member_of(rxj_gpu_plan *plan) {
    rxj_context *c = plan->f.c;
    member m = {c,
                plan->teams,
                plan->grid.at[0],
                plan->part,
                rxj_fixed_axis(c, "team", plan->teams.per_block),
                rxj_fixed_axis(c, "rank", plan->teams.members)};
    m.row = rxj_add(c, rxj_mul(c, rxj_use(c, m.block), m.team->extent), rxj_use(c, m.team));
    return m;
}

/* A team without a row repeats the last, so that no barrier or shuffle is under a condition. */
static rxj_stmts launch(const member *m, const rxj_flat_stage *f, rxj_stmts body) {
    rxj_context *c = m->c;
    rxj_expr *last = rxj_sub(c, rxj_count_of(c, m->teams.rows), rxj_int(c, 1));
    rxj_expr *row = rxj_simplify_index(c, rxj_binary(c, RXJ_MIN, m->row, last));
    bool interleaves = m->teams.are_interleaved;
    body = rxj_let_delinearized(c, m->teams.rows, row, body);
    body = rxj_thread_loop(c, RXJ_GRID_DIMS, interleaves ? m->team : m->rank, body);
    body = rxj_thread_loop(c, RXJ_GRID_DIMS + 1, interleaves ? m->rank : m->team, body);
    return rxj_lower_stage(f,
                           rxj_thread_loop(c, 0, m->block, rxj_thread_loop(c, 1, m->part, body)));
}

static rxj_stmts when(rxj_context *c, rxj_expr *condition, rxj_stmts body) {
    return rxj_branch(c, rxj_simplify(c, condition), body, (rxj_stmts){0});
}

static rxj_expr *has_row(const member *m) {
    return rxj_binary(m->c, RXJ_LT, m->row, rxj_count_of(m->c, m->teams.rows));
}

/* Runs `body` for those of the `columns` that fall to this member. */
static rxj_stmts sweep(const member *m, rxj_vars columns, rxj_stmts body) {
    rxj_context *c = m->c;
    rxj_expr *count = rxj_count_of(c, columns);
    rxj_expr *stride = rxj_int(c, m->teams.members * m->teams.parts);
    rxj_expr *first =
        rxj_add(c, rxj_mul(c, rxj_use(c, m->part), m->rank->extent), rxj_use(c, m->rank));
    rxj_var *step = rxj_new_axis(c, "step", rxj_simplify_index(c, rxj_ceil_div(c, count, stride)));
    rxj_expr *column = rxj_add(c, rxj_mul(c, rxj_use(c, step), stride), first);
    body = rxj_let_delinearized(c, columns, rxj_simplify_index(c, column), body);
    if (step->extent->kind == RXJ_INT && step->extent->integer <= m->teams.unrolled_steps)
        return rxj_unrolled_nest(c, (rxj_vars){&step, 1, 0},
                                 when(c, rxj_binary(c, RXJ_LT, column, count), body));
    struct rxj_stmt *loop = rxj_loop_over(c, step, body);
    loop->extent = rxj_simplify_index(c, rxj_ceil_div(c, rxj_sub(c, count, first), stride));
    return rxj_one_stmt(c, loop);
}

/* ---- One reduction ---- */

/* Where NaNs depend on the order, any is kept, which marks the row to be done again. */
static rxj_exprs combine(rxj_context *c, const rxj_stage *stage, rxj_exprs a, rxj_exprs b) {
    rxj_exprs combined = rxj_combine(c, stage->reducer, a, b);
    rxj_expr *last = RXJ_LAST(a);
    if (rxj_order_matters(stage))
        RXJ_LAST(combined) =
            rxj_choose(c, RXJ_SELECT, rxj_binary(c, RXJ_EQ, last, last), RXJ_LAST(combined), last);
    return combined;
}

/* sums = sums combined with `term`, in all lanes at once. */
static rxj_stmts update(rxj_context *c, const rxj_stage *stage, rxj_lane_split lanes,
                        rxj_exprs sums, rxj_expr *term) {
    rxj_stmts out = {0};
    sums = rxj_members_of(c, rxj_in_lanes(c, lanes, rxj_from_members(c, sums)));
    rxj_exprs so_far = sums, terms = rxj_members_of(c, rxj_in_lanes(c, lanes, term));
    rxj_name_operands(c, stage->reducer, &so_far, &terms, &out);
    rxj_push_all(c, &out, rxj_store_all(c, sums, combine(c, stage, so_far, terms)));
    return out;
}

static void push_exprs(rxj_context *c, rxj_exprs *onto, rxj_exprs exprs) {
    RXJ_EACH (e, exprs)
        RXJ_PUSH(c, *onto, e);
}

static rxj_exprs new_operand(rxj_context *c, const rxj_stage *stage, const char *name) {
    rxj_exprs operand = {0};
    RXJ_EACH (total, stage->totals)
        RXJ_PUSH(c, operand, rxj_use(c, rxj_new_var(c, name, total->dtype)));
    return operand;
}

/* The T.comm_reducer for `count` sums at once. */
static rxj_expr *reducer_of(rxj_context *c, const rxj_stage *stage, int64_t count) {
    rxj_exprs lambda = {0}, rights = {0}, results = {0}, identities = {0};
    for (int64_t i = 0; i < count; i++) {
        rxj_exprs left = new_operand(c, stage, "left"), right = new_operand(c, stage, "right");
        push_exprs(c, &lambda, left);
        push_exprs(c, &rights, right);
        push_exprs(c, &results, combine(c, stage, left, right));
        push_exprs(c, &identities, stage->starts);
    }
    push_exprs(c, &lambda, rights);
    RXJ_PUSH(c, lambda, rxj_tuple(c, results));
    return rxj_tuple(c, RXJ_EXPRS(rxj_tuple(c, lambda), rxj_tuple(c, identities)));
}

/* T.tvm_thread_allreduce(count, sums..., True, sums..., rank) */
static rxj_stmt *allreduce(const member *m, const rxj_stage *stage, rxj_exprs sums) {
    static const rxj_intrinsic intrinsic = {"T.tvm_thread_allreduce", RXJ_FOREIGN};
    rxj_context *c = m->c;
    int64_t count = sums.at[0]->buffer->shape.at[0]->integer;
    rxj_exprs elements = {0}, args = {0};
    for (int64_t i = 0; i < count; i++)
        RXJ_EACH (sum, sums)
            RXJ_PUSH(c, elements, rxj_element(c, sum->buffer, i));
    RXJ_PUSH(c, args, rxj_int(c, (int64_t)elements.count));
    push_exprs(c, &args, elements);
    RXJ_PUSH(c, args, rxj_number(c, RXJ_BOOL, 1));
    push_exprs(c, &args, elements);
    RXJ_PUSH(c, args, rxj_use(c, m->rank));
    struct rxj_expr *call = rxj_node(c, RXJ_INTRINSIC, RXJ_VOID, args);
    call->intrinsic = &intrinsic;
    return RXJ_STMT(c, RXJ_ATTR, .value = reducer_of(c, stage, count),
                    .body = rxj_one_stmt(c, RXJ_STMT(c, RXJ_EVALUATE, .value = call)));
}

/* The axes over a member's sums. */
static rxj_vars sum_axes(const member *m, rxj_lane_split lanes) {
    rxj_vars axes = m->teams.reused;
    axes.capacity = 0;
    RXJ_PUSH(m->c, axes, lanes.lane);
    return axes;
}

/* targets = values, for each reused row and in all lanes. */
static rxj_stmts store_all(const member *m, rxj_lane_split lanes, rxj_exprs targets,
                           rxj_exprs values) {
    rxj_stmts stores = {0};
    for (size_t i = 0; i < targets.count; i++)
        rxj_push_all(m->c, &stores, rxj_store_lanes(m->c, lanes, targets.at[i], values.at[i]));
    return rxj_unrolled_nest(m->c, m->teams.reused, stores);
}

/* The elements at `sum_axes` of new arrays of the stage's starts. */
static rxj_exprs start_sums(const member *m, const rxj_stage *stage, rxj_lane_split lanes,
                            rxj_stmts *out) {
    rxj_context *c = m->c;
    rxj_vars axes = sum_axes(m, lanes);
    rxj_expr *slot = rxj_linearize(c, rxj_uses(c, axes), rxj_extents(c, axes));
    rxj_exprs sums = rxj_copy_exprs(c, stage->starts);
    for (size_t i = 0; i < sums.count; i++) {
        rxj_buffer *array =
            rxj_local_array(c, "sums", sums.at[i]->dtype, rxj_count_of(c, axes)->integer, out);
        sums.at[i] = rxj_in_lane(c, lanes, rxj_load(c, array, RXJ_EXPRS(slot)));
    }
    rxj_push_all(c, out, store_all(m, lanes, sums, stage->starts));
    return sums;
}

/* Lanes of columns belong to one row. */
static rxj_exprs fold_lanes(const member *m, const rxj_sweep *s, rxj_exprs in_lane,
                            rxj_stmts *out) {
    rxj_context *c = m->c;
    rxj_exprs sums = start_sums(m, &s->f.stage, m->teams.lanes, out);
    rxj_stmts fold = update(c, &s->f.stage, m->teams.lanes, sums, rxj_from_members(c, in_lane));
    rxj_push_all(c, out, rxj_unrolled_nest(c, sum_axes(m, s->lanes), fold));
    return sums;
}

/* Gives every member the team's totals. Returns the elements that hold those at `sum_axes`. */
static rxj_exprs reduce(const member *m, const rxj_sweep *s, rxj_stmts *out) {
    rxj_context *c = m->c;
    const rxj_stage *stage = &s->f.stage;
    rxj_lane_split lanes = m->teams.are_interleaved ? m->teams.lanes : s->lanes;
    rxj_exprs sums = start_sums(m, stage, lanes, out);
    rxj_stmts step =
        rxj_unrolled_nest(c, m->teams.reused, update(c, stage, lanes, sums, stage->term));
    rxj_push_all(c, out, sweep(m, rxj_vector_axes(c, stage->reduce_axes, s->lanes), step));
    if (rxj_lane_count(s->lanes) > 1)
        sums = fold_lanes(m, s, sums, out);
    if (m->teams.members > 1)
        RXJ_PUSH(c, *out, allreduce(m, stage, sums));
    return sums;
}

static rxj_stmts redo_nans(const member *m, const rxj_flat_stage *f, rxj_exprs sums) {
    rxj_context *c = m->c;
    const rxj_stage *stage = &f->stage;
    rxj_stmts step = {0}, redo = rxj_store_all(c, sums, stage->starts);
    rxj_accumulate(f, sums, rxj_members_of(c, rxj_in_lane(c, m->teams.lanes, stage->term)), &step);
    rxj_push_all(c, &redo, rxj_serial_nest(c, stage->reduce_axes, step));
    rxj_expr *is_nan = rxj_apply(c, rxj_find_intrinsic("T.isnan"), RXJ_EXPRS(RXJ_LAST(sums)));
    return rxj_unrolled_nest(c, sum_axes(m, m->teams.lanes), when(c, is_nan, redo));
}

static rxj_stmts epilogue(const member *m, const rxj_flat_stage *f, const rxj_flat_stage *in_order,
                          rxj_exprs sums) {
    rxj_context *c = m->c;
    rxj_stmts out = in_order ? redo_nans(m, in_order, sums) : (rxj_stmts){0};
    rxj_map totals = {0};
    for (size_t i = 0; i < sums.count; i++)
        rxj_put(c, &totals, f->stage.totals.at[i], sums.at[i]);
    rxj_expr *value = rxj_substitute(c, f->stage.value, &totals);
    rxj_push_all(c, &out, store_all(m, m->teams.lanes, RXJ_EXPRS(f->target), RXJ_EXPRS(value)));
    return out;
}

/* ---- The launch ---- */

static rxj_stmts reduce_rows(const member *m, rxj_gpu_plan *plan) {
    rxj_context *c = m->c;
    rxj_stmts body = {0};
    rxj_exprs sums = reduce(m, &(rxj_sweep){plan->f, plan->lanes}, &body);
    rxj_stmts write = plan->partials.count ? store_all(m, m->teams.lanes, plan->partials, sums)
                                           : epilogue(m, &plan->f, plan->in_order, sums);
    rxj_expr *is_first = rxj_binary(c, RXJ_EQ, rxj_use(c, m->rank), rxj_int(c, 0));
    rxj_push_all(c, &body, when(c, rxj_binary(c, RXJ_AND, is_first, has_row(m)), write));
    return body;
}

static rxj_stmts map_rows(const member *m, rxj_gpu_plan *plan) {
    rxj_context *c = m->c;
    const rxj_flat_stage *f = &plan->f;
    rxj_stmts body = {0};
    RXJ_EACH (s, plan->statistics) {
        RXJ_PUSH(c, body, rxj_declare(c, RXJ_ALLOC, s.f.stage.out));
        rxj_exprs sums = reduce(m, &s, &body);
        rxj_push_all(c, &body,
                     epilogue(m, &s.f, rxj_order_matters(&s.f.stage) ? &s.f : NULL, sums));
    }
    rxj_vars columns = rxj_vector_axes(c, rxj_columns_of(c, &f->stage), plan->lanes);
    rxj_stmts store = rxj_store_lanes(c, plan->lanes, f->target, f->stage.value);
    rxj_push_all(c, &body, when(c, has_row(m), sweep(m, columns, store)));
    return body;
}

rxj_stmts rxj_teams_launch(rxj_gpu_plan *plan) {
    member m = member_of(plan);
    return launch(&m, &plan->f, (plan->f.stage.term ? reduce_rows : map_rows)(&m, plan));
}

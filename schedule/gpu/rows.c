/* Reductions, matrix-vector products, softmax and norms. Each team (see teams.h) runs
 *
 *   for each reduction:
 *       sums = identity                       one for each reused row and each lane of rows
 *       for each of this member's columns: sums += term
 *       sums = allreduce(sums)
 *       result = value(sums)                  in each member if it is a statistic, else in memory
 *   for each of this member's columns: out = value(results)          if there were statistics
 *
 * Where several blocks share a row, each writes its sums, and a second launch reduces those. No
 * atomics are involved, so a result is the same in every run. */
#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/gpu/gpu.h"
#include "schedule/gpu/teams.h"
#include "schedule/lower/loops.h"

enum { MAX_UNROLLED_STEPS = 8 };

/* One thread of a launch. */
typedef struct member {
    rxj_context *c;
    rxj_teams teams;
    rxj_var *block, *part, *team, *rank;
    rxj_expr *row; /* past the last in a team that the last block has too many */
} member;

static member member_of(rxj_context *c, rxj_teams teams) {
    rxj_expr *per_block = rxj_int(c, teams.per_block);
    rxj_expr *blocks = rxj_ceil_div(c, rxj_count_of(c, teams.rows), per_block);
    member m = {c,
                teams,
                rxj_new_axis(c, "block", rxj_simplify_index(c, blocks)),
                rxj_new_axis(c, "part", rxj_int(c, teams.parts)),
                rxj_new_axis(c, "team", per_block),
                rxj_new_axis(c, "rank", rxj_int(c, teams.members))};
    m.row = rxj_add(c, rxj_mul(c, rxj_use(c, m.block), per_block), rxj_use(c, m.team));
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
    if (step->extent->kind == RXJ_INT &&
        step->extent->integer <=
            MAX_UNROLLED_STEPS / rxj_estimate(rxj_count_of(c, m->teams.reused)))
        return rxj_unrolled_nest(c, (rxj_vars){&step, 1, 0},
                                 when(c, rxj_binary(c, RXJ_LT, column, count), body));
    struct rxj_stmt *loop = rxj_loop_over(c, step, body);
    loop->extent = rxj_simplify_index(c, rxj_ceil_div(c, rxj_sub(c, count, first), stride));
    return rxj_one_stmt(c, loop);
}

/* ---- One reduction ---- */

/* A minimum or a maximum keeps any NaN, which marks it to be done again in the written order. */
static rxj_expr *combine(rxj_context *c, const rxj_stage *stage, rxj_expr *a, rxj_expr *b) {
    rxj_expr *combined = rxj_combine(c, stage->reducer, RXJ_EXPRS(a), RXJ_EXPRS(b)).at[0];
    return rxj_order_matters(stage)
               ? rxj_choose(c, RXJ_SELECT, rxj_binary(c, RXJ_EQ, a, a), combined, a)
               : combined;
}

/* The T.comm_reducer for `count` sums at once. */
static rxj_expr *reducer_of(rxj_context *c, const rxj_stage *stage, int64_t count) {
    DLDataType dtype = stage->term->dtype;
    rxj_exprs lambda = {0}, right = {0}, results = {0}, identities = {0};
    for (int64_t i = 0; i < count; i++) {
        RXJ_PUSH(c, lambda, rxj_use(c, rxj_new_var(c, "left", dtype)));
        RXJ_PUSH(c, right, rxj_use(c, rxj_new_var(c, "right", dtype)));
        RXJ_PUSH(c, results, combine(c, stage, RXJ_LAST(lambda), RXJ_LAST(right)));
        RXJ_PUSH(c, identities, stage->starts.at[0]);
    }
    RXJ_EACH (operand, right)
        RXJ_PUSH(c, lambda, operand);
    RXJ_PUSH(c, lambda, rxj_tuple(c, results));
    return rxj_tuple(c, RXJ_EXPRS(rxj_tuple(c, lambda), rxj_tuple(c, identities)));
}

/* T.tvm_thread_allreduce(count, sums..., True, sums..., rank) */
static rxj_stmt *allreduce(const member *m, const rxj_stage *stage, rxj_buffer *sums) {
    static const rxj_intrinsic intrinsic = {"T.tvm_thread_allreduce", RXJ_FOREIGN};
    rxj_context *c = m->c;
    int64_t count = sums->shape.at[0]->integer;
    rxj_exprs args = {0};
    RXJ_PUSH(c, args, rxj_int(c, count));
    for (int64_t i = 0; i < count; i++)
        RXJ_PUSH(c, args, rxj_element(c, sums, i));
    RXJ_PUSH(c, args, rxj_number(c, RXJ_BOOL, 1));
    for (int64_t i = 0; i < count; i++)
        RXJ_PUSH(c, args, rxj_element(c, sums, i));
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

/* The element at `sum_axes` of a new array of identities. */
static rxj_expr *start_sums(const member *m, const rxj_stage *stage, rxj_lane_split lanes,
                            rxj_stmts *out) {
    rxj_context *c = m->c;
    rxj_vars axes = sum_axes(m, lanes);
    rxj_buffer *sums =
        rxj_local_array(c, "sums", stage->term->dtype, rxj_count_of(c, axes)->integer, out);
    rxj_expr *slot = rxj_linearize(c, rxj_uses(c, axes), rxj_extents(c, axes));
    rxj_expr *sum = rxj_in_lane(c, lanes, rxj_load(c, sums, RXJ_EXPRS(slot)));
    rxj_expr *identity = stage->starts.at[0];
    rxj_push_all(c, out,
                 rxj_unrolled_nest(c, m->teams.reused, rxj_store_lanes(c, lanes, sum, identity)));
    return sum;
}

/* Lanes of columns belong to one row. */
static rxj_expr *fold_lanes(const member *m, const rxj_stage *stage, rxj_lane_split columns,
                            rxj_expr *in_lane, rxj_stmts *out) {
    rxj_context *c = m->c;
    rxj_expr *sum = start_sums(m, stage, m->teams.lanes, out);
    rxj_stmt *fold = rxj_store(c, sum, combine(c, stage, sum, in_lane));
    rxj_push_all(c, out, rxj_unrolled_nest(c, sum_axes(m, columns), rxj_one_stmt(c, fold)));
    return sum;
}

/* Gives every member the team's totals. Returns the element that holds the one at `sum_axes`. */
static rxj_expr *reduce(const member *m, const rxj_flat_stage *f, rxj_stmts *out) {
    rxj_context *c = m->c;
    const rxj_stage *stage = &f->stage;
    rxj_lane_split columns = rxj_column_lanes(f, m->teams.are_interleaved);
    rxj_lane_split lanes = m->teams.are_interleaved ? m->teams.lanes : columns;
    rxj_expr *sum = start_sums(m, stage, lanes, out);
    rxj_stmts update = rxj_store_lanes(c, lanes, sum, combine(c, stage, sum, stage->term));
    rxj_push_all(c, out,
                 sweep(m, rxj_vector_axes(c, stage->reduce_axes, columns),
                       rxj_unrolled_nest(c, m->teams.reused, update)));
    if (rxj_lane_count(columns) > 1)
        sum = fold_lanes(m, stage, columns, sum, out);
    if (m->teams.members > 1)
        RXJ_PUSH(c, *out, allreduce(m, stage, sum->buffer));
    return sum;
}

static rxj_stmts redo_nans(const member *m, const rxj_flat_stage *f, rxj_expr *sum) {
    rxj_context *c = m->c;
    const rxj_stage *stage = &f->stage;
    rxj_stmts update = {0};
    rxj_accumulate(f, RXJ_EXPRS(sum), RXJ_EXPRS(rxj_in_lane(c, m->teams.lanes, stage->term)),
                   &update);
    rxj_stmts redo = rxj_one_stmt(c, rxj_store(c, sum, stage->starts.at[0]));
    rxj_push_all(c, &redo, rxj_serial_nest(c, stage->reduce_axes, update));
    rxj_expr *is_nan = rxj_apply(c, rxj_find_intrinsic("T.isnan"), RXJ_EXPRS(sum));
    return rxj_unrolled_nest(c, sum_axes(m, m->teams.lanes), when(c, is_nan, redo));
}

static rxj_stmts store_results(const member *m, rxj_expr *target, rxj_expr *value) {
    rxj_context *c = m->c;
    return rxj_unrolled_nest(c, m->teams.reused, rxj_store_lanes(c, m->teams.lanes, target, value));
}

static rxj_stmts epilogue(const member *m, const rxj_flat_stage *f, rxj_expr *sum) {
    rxj_stmts out = rxj_order_matters(&f->stage) ? redo_nans(m, f, sum) : (rxj_stmts){0};
    rxj_expr *value = rxj_replace(m->c, f->stage.value, f->stage.totals.at[0], sum);
    rxj_push_all(m->c, &out, store_results(m, f->target, value));
    return out;
}

static rxj_stmts in_first_member(const member *m, rxj_stmts body) {
    rxj_context *c = m->c;
    rxj_expr *is_first = rxj_binary(c, RXJ_EQ, rxj_use(c, m->rank), rxj_int(c, 0));
    return when(c, rxj_binary(c, RXJ_AND, is_first, has_row(m)), body);
}

/* ---- Launches ---- */

/* Reduces `summed`, which is the stage `f` itself or else its parts, and finishes as `f` does. */
static rxj_stmts launch_totals(const rxj_flat_stage *f, const rxj_flat_stage *summed,
                               rxj_teams teams) {
    member m = member_of(f->c, teams);
    rxj_stmts body = {0};
    rxj_expr *sum = reduce(&m, summed, &body);
    rxj_push_all(f->c, &body, in_first_member(&m, epilogue(&m, f, sum)));
    return launch(&m, f, body);
}

static rxj_stmts launch_in_parts(rxj_scheduler *s, const rxj_flat_stage *f, rxj_teams teams) {
    rxj_context *c = f->c;
    member m = member_of(c, teams);
    rxj_expr *results = rxj_count_of(c, f->stage.axes);
    rxj_buffer *parts =
        rxj_new_scratch(s, "parts", f->stage.term->dtype, rxj_mul(c, m.part->extent, results));
    rxj_expr *index = rxj_add(c, rxj_mul(c, rxj_use(c, m.part), results), f->target->args.at[0]);
    rxj_flat_stage of_parts = *f;
    of_parts.stage.term = rxj_load(c, parts, RXJ_EXPRS(index));
    of_parts.stage.reduce_axes = (rxj_vars){&m.part, 1, 0};

    rxj_stmts body = {0};
    rxj_expr *sum = reduce(&m, f, &body);
    rxj_push_all(c, &body, in_first_member(&m, store_results(&m, of_parts.stage.term, sum)));
    rxj_stmts launches = launch(&m, f, body);
    teams = rxj_choose_teams(&of_parts);
    teams.parts = 1;
    rxj_push_all(c, &launches, launch_totals(f, &of_parts, teams));
    return launches;
}

static rxj_stmts launch_with_statistics(rxj_scheduler *s, const rxj_flat_stage *f) {
    rxj_context *c = f->c;
    member m = member_of(c, rxj_choose_teams(f));
    rxj_stmts body = {0};
    RXJ_EACH (stage, f->stage.inner) {
        rxj_flat_stage statistic = rxj_flatten_stage(s, &stage);
        statistic.stage.reduce_axes = rxj_join_axes(&statistic, stage.reduce_axes);
        RXJ_PUSH(c, body, rxj_declare(c, RXJ_ALLOC, stage.out));
        rxj_expr *sum = reduce(&m, &statistic, &body);
        rxj_push_all(c, &body, epilogue(&m, &statistic, sum));
    }
    rxj_lane_split lanes = rxj_column_lanes(f, m.teams.are_interleaved);
    rxj_vars columns = rxj_vector_axes(c, rxj_columns_of(c, &f->stage), lanes);
    rxj_stmts store = rxj_store_lanes(c, lanes, f->target, f->stage.value);
    rxj_push_all(c, &body, when(c, has_row(&m), sweep(&m, columns, store)));
    return launch(&m, f, body);
}

rxj_stmts rxj_schedule_rows(rxj_scheduler *s, const rxj_flat_stage *f) {
    if (!f->stage.term)
        return launch_with_statistics(s, f);
    rxj_teams teams = rxj_choose_teams(f);
    return teams.parts > 1 ? launch_in_parts(s, f, teams) : launch_totals(f, f, teams);
}

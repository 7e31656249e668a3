/* A matrix-vector product as a launch. A team of threads has a few columns, and its members take
 * their vectors in turn, so that they read whole cache lines. Weights go straight to registers, a
 * chunk of the depth ahead. The block's rows of inputs are in shared memory.
 *
 *   fetch the first chunk's weights
 *   work out the statistics
 *   put the inputs into shared memory; wait                       for each chunk, if they are many
 *   for each chunk:
 *       fetch the next one's weights
 *       sums += inputs times weights
 *   combine the team's sums; each of its first members stores one column
 *
 * Rows and columns past the last repeat it, so no barrier or shuffle is under a condition. */
#include "schedule/gpu/indices.h"
#include "schedule/gpu/launch.h"
#include "schedule/lower/lowering.h"
#include "schedule/lower/serial.h"

enum {
    WARPS = RXJ_MATVEC_THREADS / RXJ_WARP_THREADS,
    LINE_QUADS = RXJ_LINE_BYTES / RXJ_VECTOR_BYTES,
    MOST_UNROLLED_TURNS = 8,
};

typedef struct multiplier {
    rxj_context *c;
    const rxj_matvec *m;
    rxj_var *thread;
    rxj_var *row, *column, *step; /* among the block's, the team's and the member's in a chunk */
    rxj_expr *member;
    rxj_expr *first_row, *first_column;
    rxj_buffer *inputs;
    rxj_map results; /* of the statistics, to their elements for `row` */
} multiplier;

/* ---- Places ---- */

static rxj_expr *clamped(rxj_context *c, rxj_expr *first, rxj_expr *offset, rxj_var *axis) {
    return rxj_simplify_index(c, rxj_binary(c, RXJ_MIN, rxj_add(c, first, offset),
                                            rxj_sub(c, axis->extent, rxj_int(c, 1))));
}

/* `e` for the block's `row`. */
static rxj_expr *in_row(const multiplier *x, rxj_expr *e) {
    rxj_context *c = x->c;
    rxj_expr *row = clamped(c, x->first_row, rxj_use(c, x->row), x->m->row);
    return rxj_simplify(c, rxj_replace(c, e, x->m->row, row));
}

static rxj_expr *with_results(const multiplier *x, rxj_expr *e) {
    return rxj_substitute(x->c, e, &x->results);
}

static rxj_expr *vector_in(const multiplier *x, rxj_expr *chunk) {
    rxj_context *c = x->c;
    return rxj_fuse_index(c, rxj_fuse_index(c, chunk, x->m->steps, rxj_use(c, x->step)),
                          x->m->members, x->member);
}

/* `body` for each step and column in `chunk`, with the product's axes set. */
static rxj_stmts in_steps(const multiplier *x, rxj_expr *chunk, rxj_stmts body) {
    rxj_context *c = x->c;
    rxj_expr *vector = vector_in(x, chunk);
    rxj_stmts all = rxj_one_stmt(c, rxj_let(c, x->m->vector, vector));
    rxj_push_all(c, &all, body);
    return rxj_unrolled_over(c, x->step, NULL,
                             rxj_when(c, rxj_is_below(c, vector, x->m->vector->extent), all));
}

static rxj_stmts in_columns(const multiplier *x, rxj_stmts body) {
    rxj_context *c = x->c;
    rxj_var *column = x->m->column;
    rxj_stmts all = rxj_one_stmt(
        c, rxj_let(c, column, clamped(c, x->first_column, rxj_use(c, x->column), column)));
    rxj_push_all(c, &all, body);
    return rxj_unrolled_over(c, x->column, NULL, all);
}

static rxj_stmts in_rows(const multiplier *x, rxj_stmt *stmt) {
    return rxj_unrolled_over(x->c, x->row, NULL, rxj_one_stmt(x->c, stmt));
}

/* The element for `row` and `column` in a new array of zeros. */
static rxj_expr *new_sums(const multiplier *x, rxj_stmts *out) {
    rxj_context *c = x->c;
    return rxj_vector_at(c, rxj_new_sums(c, RXJ_FLOAT32, x->m->rows * x->m->columns, out),
                         rxj_fuse_index(c, rxj_use(c, x->column), x->m->rows, rxj_use(c, x->row)),
                         1);
}

static rxj_buffer *new_shared(rxj_context *c, const char *name, int64_t count, rxj_stmts *out) {
    struct rxj_buffer *buffer = rxj_new_buffer(c, name, RXJ_FLOAT32, RXJ_EXPRS(rxj_int(c, count)));
    buffer->scope = "shared";
    RXJ_PUSH(c, *out, rxj_declare(c, RXJ_ALLOC, buffer));
    return buffer;
}

static rxj_stmt *increase(rxj_context *c, rxj_expr *sum, rxj_expr *term) {
    return rxj_store(c, sum, rxj_add(c, sum, term));
}

/* Gives each of `count` neighbours the total of their `sum`. */
static rxj_stmts share_total(rxj_context *c, rxj_expr *sum, int64_t count) {
    rxj_stmts out = {0};
    for (int64_t distance = 1; distance < count; distance *= 2)
        RXJ_PUSH(
            c, out,
            increase(c, sum,
                     rxj_shuffle(c, "T.tvm_warp_shuffle_xor", sum, distance, RXJ_WARP_THREADS)));
    return out;
}

/* ---- Inputs ---- */

/* A line of quads is followed by a gap of one, so that members' quads are in different banks. */
static int64_t row_pitch(const rxj_matvec *m) {
    int64_t quads = m->staged / RXJ_QUAD;
    return quads + rxj_divide_up(quads, LINE_QUADS);
}

static rxj_expr *staged_quad(const multiplier *x, rxj_expr *quad) {
    rxj_context *c = x->c;
    rxj_expr *place = rxj_add(c, quad, rxj_outer_index(c, quad, LINE_QUADS));
    place = rxj_fuse_index(c, rxj_use(c, x->row), row_pitch(x->m), place);
    return rxj_vector_at(c, x->inputs, rxj_fuse_index(c, place, RXJ_QUAD, rxj_int(c, 0)), RXJ_QUAD);
}

/* The block's threads take `count` quads of the depth in turn, from `first` on. */
typedef struct sweep {
    rxj_var *turn;
    rxj_expr *offset, *exists;
    rxj_expr *value; /* of that quad in `row` */
} sweep;

static sweep sweep_of(const multiplier *x, rxj_expr *e, rxj_expr *first, int64_t count) {
    rxj_context *c = x->c;
    rxj_var *depth = x->m->depth;
    sweep s = {rxj_fixed_axis(c, "turn", rxj_divide_up(count, RXJ_MATVEC_THREADS))};
    s.offset = rxj_fuse_index(c, rxj_use(c, s.turn), RXJ_MATVEC_THREADS, rxj_use(c, x->thread));
    rxj_expr *start = rxj_fuse_index(c, rxj_add(c, first, s.offset), RXJ_QUAD, rxj_int(c, 0));
    s.exists = rxj_binary(c, RXJ_AND, rxj_is_below(c, s.offset, rxj_int(c, count)),
                          rxj_is_below(c, start, depth->extent));
    s.value = with_results(x, rxj_vector_of(c, in_row(x, e), depth, start, RXJ_QUAD));
    return s;
}

static rxj_stmts run_sweep(const multiplier *x, const sweep *s, rxj_stmt *stmt) {
    struct rxj_stmt *loop =
        rxj_loop_over(x->c, s->turn, rxj_when(x->c, s->exists, in_rows(x, stmt)));
    loop->flavor = s->turn->extent->integer <= MOST_UNROLLED_TURNS ? RXJ_UNROLLED : RXJ_SERIAL;
    return rxj_one_stmt(x->c, loop);
}

static rxj_expr *add_lanes(rxj_context *c, rxj_expr *vector) {
    return rxj_apply(c, rxj_find_intrinsic("T.lanes_add"), RXJ_EXPRS(vector));
}

static void work_out(multiplier *x, const rxj_row_statistic *statistic, rxj_stmts *out) {
    rxj_context *c = x->c;
    rxj_expr *row = rxj_use(c, x->row), *thread = rxj_use(c, x->thread);
    rxj_expr *sum = rxj_vector_at(c, rxj_new_sums(c, RXJ_FLOAT32, x->m->rows, out), row, 1);
    sweep s = sweep_of(x, statistic->term, rxj_int(c, 0), x->m->depth->extent->integer / RXJ_QUAD);
    rxj_push_all(c, out, run_sweep(x, &s, increase(c, sum, add_lanes(c, s.value))));

    rxj_buffer *parts = new_shared(c, "parts", x->m->rows * WARPS, out);
    rxj_expr *own = rxj_fuse_index(c, row, WARPS, rxj_outer_index(c, thread, RXJ_WARP_THREADS)),
             *is_first =
                 rxj_is_below(c, rxj_inner_index(c, thread, RXJ_WARP_THREADS), rxj_int(c, 1));
    rxj_stmts publish = share_total(c, sum, RXJ_WARP_THREADS);
    rxj_push_all(
        c, &publish,
        rxj_when(c, is_first, rxj_one_stmt(c, rxj_store(c, rxj_vector_at(c, parts, own, 1), sum))));
    rxj_push_all(c, out, rxj_unrolled_over(c, x->row, NULL, publish));
    RXJ_PUSH(c, *out, rxj_barrier(c, 0));

    rxj_expr *all = rxj_vector_at(c, parts, rxj_fuse_index(c, row, WARPS, rxj_int(c, 0)), WARPS);
    rxj_expr *value = with_results(x, in_row(x, statistic->value));
    rxj_expr *result =
        rxj_vector_at(c, rxj_local_array(c, "statistics", value->dtype, x->m->rows, out), row, 1);
    rxj_push_all(c, out,
                 in_rows(x, rxj_store(c, result,
                                      rxj_replace(c, value, statistic->total, add_lanes(c, all)))));
    rxj_put(c, &x->results, statistic->result, result);
}

static rxj_stmts stage_inputs(const multiplier *x, rxj_expr *chunk) {
    rxj_context *c = x->c;
    int64_t quads = x->m->staged / RXJ_QUAD;
    sweep s = sweep_of(x, x->m->input, rxj_mul(c, chunk, rxj_int(c, quads)), quads);
    return run_sweep(x, &s, rxj_store(c, staged_quad(x, s.offset), s.value));
}

/* ---- Weights ---- */

/* A chunk's weights arrive in some registers while those before are used from others. */
typedef struct registers {
    rxj_stmts fetch, hand_over; /* for one step and column */
    rxj_map parts;              /* to the registers that they are used from */
} registers;

static void hold_run(const multiplier *x, const rxj_packed_run *run, registers *r, rxj_stmts *out) {
    rxj_context *c = x->c;
    int64_t width = run->value->dtype.lanes, count = x->m->steps * x->m->columns * width;
    DLDataType dtype = rxj_with_lanes(run->value->dtype, 1);
    rxj_buffer *next = rxj_local_array(c, "fetched", dtype, count, out),
               *held = rxj_local_array(c, "weights", dtype, count, out);
    rxj_expr *slot = rxj_fuse_index(c, rxj_use(c, x->step), x->m->columns, rxj_use(c, x->column));
    rxj_expr *first = rxj_fuse_index(c, slot, width, rxj_int(c, 0)),
             *fetched = rxj_vector_at(c, next, first, width);
    RXJ_PUSH(c, r->fetch, rxj_store(c, fetched, run->value));
    RXJ_PUSH(c, r->hand_over, rxj_store(c, rxj_vector_at(c, held, first, width), fetched));
    for (int64_t i = 0; i < width; i++)
        rxj_put(c, &r->parts, run->parts.at[i],
                rxj_vector_at(c, held, rxj_fuse_index(c, slot, width, rxj_int(c, i)), 1));
}

/* ---- Multiplying ---- */

/* Weights that share a scale are summed by themselves first. */
typedef struct accumulator {
    const rxj_unpacking *unpacked;
    rxj_expr *sum, *unscaled;
} accumulator;

static void add_lane(const multiplier *x, const accumulator *a, const rxj_map *parts, size_t lane,
                     rxj_expr *input, rxj_stmts *out) {
    rxj_context *c = x->c;
    rxj_exprs scales = a->unpacked->scales;
    rxj_var *weight = rxj_new_var(c, "weight", RXJ_FLOAT32);
    RXJ_PUSH(c, *out, rxj_let(c, weight, rxj_substitute(c, a->unpacked->weights.at[lane], parts)));
    rxj_expr *term = rxj_mul(c, input, rxj_use(c, weight));
    if (!scales.count) {
        rxj_push_all(c, out, in_rows(x, increase(c, a->sum, term)));
        return;
    }
    rxj_expr *scale = scales.at[lane];
    bool is_first = !lane || scales.at[lane - 1] != scale;
    rxj_push_all(c, out, in_rows(x, (is_first ? rxj_store : increase)(c, a->unscaled, term)));
    if (lane + 1 == scales.count || scales.at[lane + 1] != scale)
        rxj_push_all(
            c, out,
            in_rows(x,
                    increase(c, a->sum, rxj_mul(c, a->unscaled, rxj_substitute(c, scale, parts)))));
}

typedef RXJ_VEC(accumulator) accumulators;

/* One vector of each of the team's columns. `chunk` counts among those in shared memory. */
static rxj_stmts multiply(const multiplier *x, accumulators all, const rxj_map *parts,
                          rxj_expr *chunk) {
    rxj_context *c = x->c;
    int64_t quads = x->m->lanes / RXJ_QUAD;
    rxj_stmts out = {0};
    rxj_buffer *inputs = rxj_local_array(c, "quad", RXJ_FLOAT32, x->m->rows * RXJ_QUAD, &out);
    rxj_expr *first = rxj_fuse_index(c, rxj_use(c, x->row), RXJ_QUAD, rxj_int(c, 0));
    for (int64_t quad = 0; quad < quads; quad++) {
        rxj_expr *place = rxj_fuse_index(c, vector_in(x, chunk), quads, rxj_int(c, quad));
        rxj_push_all(c, &out,
                     in_rows(x, rxj_store(c, rxj_vector_at(c, inputs, first, RXJ_QUAD),
                                          staged_quad(x, place))));
        rxj_stmts each = {0};
        RXJ_EACH (a, all)
            for (int64_t i = 0; i < RXJ_QUAD; i++)
                add_lane(x, &a, parts, (size_t)(quad * RXJ_QUAD + i),
                         rxj_vector_at(c, inputs, rxj_add(c, first, rxj_int(c, i)), 1), &each);
        rxj_push_all(c, &out, in_columns(x, each));
    }
    return out;
}

static void run_over_chunks(const multiplier *x, accumulators all, const registers *r,
                            rxj_stmts *out) {
    rxj_context *c = x->c;
    rxj_var *axis = rxj_blocks_of(c, "chunk", x->m->depth->extent, rxj_matvec_chunk(x->m));
    bool is_whole = rxj_is_int(x->m->depth->extent, x->m->staged);
    rxj_expr *chunk = rxj_use(c, axis), *zero = rxj_int(c, 0);
    rxj_stmts body = rxj_unrolled_over(c, x->step, x->column, r->hand_over),
              *staging = is_whole ? out : &body;
    rxj_push_all(c, staging, stage_inputs(x, is_whole ? zero : chunk));
    if (axis->extent->integer > 1)
        rxj_push_all(c, &body,
                     in_steps(x, rxj_add(c, chunk, rxj_int(c, 1)), in_columns(x, r->fetch)));
    RXJ_PUSH(c, *staging, rxj_barrier(c, 0));
    rxj_push_all(c, &body,
                 in_steps(x, chunk, multiply(x, all, &r->parts, is_whole ? chunk : zero)));
    if (!is_whole)
        RXJ_PUSH(c, body, rxj_barrier(c, 0));
    RXJ_PUSH(c, *out, rxj_loop_over(c, axis, body));
}

/* ---- Results ---- */

/* Scaling a sum gives other infinities and NaNs than scaling its weights would. */
static rxj_stmts redo_if_not_finite(const multiplier *x, rxj_expr *weight, rxj_expr *total) {
    rxj_context *c = x->c;
    rxj_expr *zero = rxj_number(c, RXJ_FLOAT32, 0),
             *term = rxj_mul(c, with_results(x, in_row(x, x->m->input)), weight);
    rxj_stmts redo = rxj_one_stmt(c, rxj_store(c, total, zero));
    RXJ_PUSH(c, redo, rxj_loop_over(c, x->m->depth, rxj_one_stmt(c, increase(c, total, term))));
    return rxj_when(c, rxj_not(c, rxj_binary(c, RXJ_EQ, rxj_mul(c, total, zero), zero)), redo);
}

/* The member's own column of `sum`. */
static rxj_expr *picked(const multiplier *x, rxj_expr *sum) {
    rxj_context *c = x->c;
    rxj_expr *own = rxj_replace(c, sum, x->column, rxj_int(c, 0));
    for (int64_t i = 1; i < x->m->columns; i++)
        own = rxj_choose(c, RXJ_SELECT, rxj_binary(c, RXJ_EQ, x->member, rxj_int(c, i)),
                         rxj_replace(c, sum, x->column, rxj_int(c, i)), own);
    return own;
}

static void write_results(const multiplier *x, accumulators all, rxj_stmts *out) {
    rxj_context *c = x->c;
    const rxj_matvec *m = x->m;
    rxj_expr *column = rxj_add(c, x->first_column, x->member), *value = in_row(x, m->value);
    rxj_stmts write = rxj_one_stmt(c, rxj_let(c, m->column, column));
    for (size_t i = 0; i < all.count; i++) {
        rxj_push_all(
            c, out,
            rxj_unrolled_over(c, x->row, x->column, share_total(c, all.at[i].sum, m->members)));
        rxj_expr *total = rxj_element(c, rxj_local_array(c, "total", RXJ_FLOAT32, 1, &write), 0);
        RXJ_PUSH(c, write, rxj_store(c, total, picked(x, all.at[i].sum)));
        if (all.at[i].unpacked->scales.count)
            rxj_push_all(c, &write, redo_if_not_finite(x, m->sums.at[i].weight, total));
        value = rxj_replace(c, value, m->sums.at[i].total, total);
    }
    RXJ_PUSH(c, write, rxj_store(c, in_row(x, m->target), value));
    rxj_expr *has_row =
                 rxj_is_below(c, rxj_add(c, x->first_row, rxj_use(c, x->row)), m->row->extent),
             *has_column = rxj_binary(c, RXJ_AND, rxj_is_below(c, x->member, x->column->extent),
                                      rxj_is_below(c, column, m->column->extent));
    rxj_push_all(
        c, out,
        rxj_when(c, has_column, rxj_unrolled_over(c, x->row, NULL, rxj_when(c, has_row, write))));
}

rxj_stmts rxj_matvec_launch(rxj_gpu_plan *plan) {
    rxj_context *c = plan->f.c;
    const rxj_matvec *m = plan->matvec;
    multiplier x = {c,
                    m,
                    rxj_fixed_axis(c, "thread", plan->threads),
                    rxj_fixed_axis(c, "row", m->rows),
                    rxj_fixed_axis(c, "column", m->columns),
                    rxj_fixed_axis(c, "step", m->steps)};
    rxj_expr *team = rxj_fuse_index(c, rxj_use(c, plan->grid.at[0]), plan->threads / m->members,
                                    rxj_outer_index(c, rxj_use(c, x.thread), m->members));
    x.member = rxj_inner_index(c, rxj_use(c, x.thread), m->members);
    x.first_column = rxj_fuse_index(c, team, m->columns, rxj_int(c, 0));
    x.first_row = rxj_fuse_index(c, rxj_use(c, plan->grid.at[1]), m->rows, rxj_int(c, 0));

    rxj_stmts body = {0};
    registers r = {0};
    accumulators all = {0};
    x.inputs = new_shared(c, "inputs", m->rows * row_pitch(m) * RXJ_QUAD, &body);
    for (const rxj_matvec_sum *sum = m->sums.at; sum < m->sums.at + m->sums.count; sum++) {
        RXJ_EACH (run, sum->unpacked.runs)
            hold_run(&x, &run, &r, &body);
        accumulator a = {&sum->unpacked, new_sums(&x, &body)};
        a.unscaled = sum->unpacked.scales.count ? new_sums(&x, &body) : NULL;
        RXJ_PUSH(c, all, a);
    }
    rxj_push_all(c, &body, in_steps(&x, rxj_int(c, 0), in_columns(&x, r.fetch)));
    RXJ_EACH (statistic, m->statistics)
        work_out(&x, &statistic, &body);
    run_over_chunks(&x, all, &r, &body);
    write_results(&x, all, &body);
    struct rxj_stmt *launch =
        rxj_copy(c, rxj_in_each_block(plan, x.thread, body).at[0], sizeof *launch);
    launch->attrs = rxj_with_attr(c, NULL, RXJ_RESIDENT_ATTR, rxj_int(c, m->resident));
    return rxj_one_stmt(c, launch);
}

/* Reads a contraction as a matrix-vector product, and shares it out so that each multiprocessor has
 * a block, and each thread enough loads in flight to cover memory's latency. */
#include "ir/arith.h"
#include "schedule/gpu/gemm.h"
#include "schedule/gpu/indices.h"
#include "schedule/gpu/matvec.h"
#include "schedule/stage/contraction.h"
#include "schedule/stage/formula.h"

enum {
    FEW_ROWS = 8,
    MOST_BLOCK_ROWS = 4,
    MOST_LANES = 32,
    MOST_SUMS = 4,       /* of a thread, for each row */
    LOADS_IN_FLIGHT = 8, /* of a thread */
    MOST_INPUTS = 8192,  /* in shared memory */
    LINE_MEMBERS = RXJ_LINE_BYTES / RXJ_VECTOR_BYTES,
};

/* ---- Reading ---- */

static bool can_fetch_early(rxj_context *c, rxj_expr *weight) {
    rxj_exprs loads = rxj_loads_in(c, weight);
    RXJ_EACH (load, loads)
        if (!rxj_has_plain_indices(load))
            return false;
    return !rxj_may_fail(weight);
}

/* The most lanes that the matrix can be read in. */
static bool choose_lanes(rxj_context *c, rxj_matvec *m) {
    rxj_matvec_sum *sum = &m->sums.at[0];
    int64_t depth = m->depth->extent->integer;
    for (m->lanes = MOST_LANES; m->lanes >= RXJ_QUAD; m->lanes /= 2) {
        m->vector = rxj_fixed_axis(c, "vector", depth / m->lanes);
        if (depth % m->lanes == 0 &&
            rxj_unpack(c, sum->weight, m->depth, m->vector, m->lanes, &sum->unpacked))
            return true;
    }
    return false;
}

/* Why it should be planned otherwise, or NULL. */
static const char *objection_to(rxj_scheduler *s, rxj_matvec *m) {
    if (!can_fetch_early(s->c, m->sums.at[0].weight))
        return "the matrix has a guard, or is gathered";
    if (!choose_lanes(s->c, m))
        return "the matrix does not lie along the sum, in aligned runs";
    if (rxj_parts_for(s->machine, rxj_estimate(m->column->extent) * RXJ_WARP_THREADS,
                      m->vector->extent->integer / RXJ_WARP_THREADS) > 1)
        return "a few long sums are better split between blocks";
    return NULL;
}

rxj_matvec *rxj_read_matvec(rxj_scheduler *s, const rxj_stage *stage) {
    rxj_context *c = s->c;
    rxj_contraction product = rxj_analyse_contraction(c, stage);
    rxj_expr *counts[] = {rxj_count_of(c, product.operands[0].axes),
                          rxj_count_of(c, product.operands[1].axes)},
             *depth = rxj_count_of(c, product.depth);
    size_t matrix = rxj_smallest(counts[1]) > rxj_smallest(counts[0]);
    if (!rxj_dtype_equal(stage->term->dtype, RXJ_FLOAT32) || rxj_varying(c, product.batch).count ||
        depth->kind != RXJ_INT || depth->integer < RXJ_QUAD || counts[matrix]->kind != RXJ_INT ||
        counts[matrix]->integer <= FEW_ROWS || rxj_smallest(counts[!matrix]) > FEW_ROWS ||
        rxj_slides_window(c, stage))
        return NULL;
    rxj_flat_stage f = rxj_flatten_stage(s, stage);
    rxj_expr *const *factors = f.stage.term->args.at;
    rxj_map fused = {0};
    const rxj_gemm *g = rxj_new_gemm(
        c,
        (rxj_gemm){.sides = {{product.operands[!matrix].axes, .factor = factors[!matrix]},
                             {product.operands[matrix].axes, .factor = factors[matrix]}}},
        product.depth, &fused);
    rxj_matvec *m =
        RXJ_NEW(c, rxj_matvec, g->sides[RXJ_ROWS].index, g->sides[RXJ_COLUMNS].index, g->depth,
                .input = g->sides[RXJ_ROWS].factor, .target = rxj_over_fused(c, f.target, &fused),
                .value = rxj_over_fused(c, f.stage.value, &fused));
    RXJ_PUSH(c, m->sums, {stage->totals.at[0], g->sides[RXJ_COLUMNS].factor});
    const char *why = objection_to(s, m);
    if (why)
        rxj_decline(c, &s->declined, "a matrix-vector product with wide loads", why);
    return why ? NULL : m;
}

rxj_expr *rxj_has_few_rows(rxj_context *c, const rxj_matvec *m) {
    rxj_expr *rows = m->row->extent;
    int64_t most = rows->kind != RXJ_INT && rxj_largest(rows) == 1 ? 1 : FEW_ROWS;
    return rxj_simplify(c, rxj_binary(c, RXJ_LE, rows, rxj_int(c, most)));
}

/* ---- Folding ---- */

/* The load by which `e` reads `buffer`, if it does so just at `index`. */
static rxj_expr *load_at(rxj_context *c, rxj_expr *e, rxj_buffer *buffer, rxj_expr *index) {
    rxj_exprs loads = rxj_loads_in(c, e);
    RXJ_EACH (load, loads)
        if (load->buffer->data == buffer->data)
            return rxj_has_plain_indices(load) && !rxj_reads(c, e, buffer, load) &&
                           rxj_prove_equal(c, load->args.at[0], index)
                       ? load
                       : NULL;
    return NULL;
}

static bool is_in_matrix(rxj_context *c, const rxj_matvec *m, rxj_buffer *buffer) {
    RXJ_EACH (sum, m->sums)
        if (rxj_reads(c, sum.weight, buffer, NULL))
            return true;
    return false;
}

/* False unless `axes` have as many values as `whole`. Then `values` gets them as its digits. */
static bool put_digits(rxj_context *c, rxj_vars axes, rxj_var *whole, rxj_map *values) {
    rxj_exprs digits = rxj_delinearize(c, rxj_use(c, whole), rxj_extents(c, axes));
    for (size_t i = 0; i < axes.count; i++)
        rxj_put(c, values, axes.at[i], digits.at[i]);
    return rxj_prove_equal(c, rxj_count_of(c, axes), whole->extent);
}

/* `e` from `norm`, in terms of the product's axes and of its statistics so far. */
static rxj_expr *in_product(rxj_scheduler *s, const rxj_matvec *m, const rxj_stage *norm,
                            rxj_expr *e, const rxj_map *values) {
    rxj_context *c = s->c;
    for (size_t i = 0; i < m->statistics.count; i++)
        e = rxj_replace_subexpr(c, e, rxj_stage_target(c, &norm->inner.at[i]),
                                rxj_use(c, m->statistics.at[i].result));
    return rxj_over_fused(c, rxj_flatten(s, e), values);
}

bool rxj_fold_norm(rxj_scheduler *s, rxj_matvec *m, const rxj_stage *norm) {
    rxj_context *c = s->c;
    rxj_matvec folded = *m;
    rxj_vars rows = norm->inner.at[0].axes;
    rxj_map values = {0};
    if (!put_digits(c, rows, m->row, &values) ||
        !put_digits(c, rxj_axes_without(c, norm->axes, rows), m->depth, &values))
        return false;
    rxj_expr *written = in_product(s, m, norm, rxj_stage_target(c, norm), &values),
             *load = load_at(c, m->input, norm->out, written->args.at[0]);
    if (!load || is_in_matrix(c, m, norm->out) || rxj_reads(c, m->value, norm->out, NULL))
        return false;
    RXJ_EACH (inner, norm->inner) {
        rxj_map own = rxj_copy_map(c, &values);
        if (!rxj_is_sum(&inner) || !rxj_dtype_equal(inner.term->dtype, RXJ_FLOAT32) ||
            !put_digits(c, inner.reduce_axes, m->depth, &own))
            return false;
        RXJ_PUSH(c, folded.statistics,
                 {inner.totals.at[0], rxj_new_var(c, "statistic", inner.value->dtype),
                  in_product(s, &folded, norm, inner.term, &own),
                  in_product(s, &folded, norm, inner.value, &own)});
    }
    folded.input =
        rxj_replace_subexpr(c, m->input, load, in_product(s, &folded, norm, norm->value, &values));
    *m = folded;
    return true;
}

bool rxj_fold_partner(rxj_scheduler *s, rxj_matvec *m, const rxj_stage *partner) {
    rxj_context *c = s->c;
    const rxj_matvec *other = rxj_read_matvec(s, partner);
    if (!other)
        return false;
    rxj_var *from[] = {other->row, other->column, other->depth},
            *to[] = {m->row, m->column, m->depth};
    rxj_map values = {0};
    for (size_t i = 0; i < RXJ_COUNT(from); i++)
        if (!put_digits(c, rxj_one_axis(c, from[i]), to[i], &values))
            return false;
    rxj_matvec_sum sum = {other->sums.at[0].total,
                          rxj_over_fused(c, other->sums.at[0].weight, &values)};
    rxj_expr *load =
        load_at(c, m->value, partner->out, rxj_over_fused(c, other->target, &values)->args.at[0]);
    if (!load || is_in_matrix(c, m, partner->out) ||
        rxj_compare(rxj_over_fused(c, other->input, &values), m->input) != 0 ||
        !rxj_unpack(c, sum.weight, m->depth, m->vector, m->lanes, &sum.unpacked))
        return false;
    RXJ_PUSH(c, m->sums, sum);
    m->value = rxj_replace_subexpr(c, m->value, load, rxj_over_fused(c, other->value, &values));
    return true;
}

/* ---- Sizes ---- */

/* A warp, unless a fifth of it would be idle. Fewer still read whole cache lines. */
static int64_t count_members(int64_t vectors) {
    int64_t members = rxj_max(rxj_next_power_of_two(vectors, RXJ_WARP_THREADS), MOST_SUMS);
    while (members > LINE_MEMBERS && 4 * rxj_round_up(vectors, members) > 5 * vectors)
        members /= 2;
    return members;
}

static double blocks_for_each_multiprocessor(const rxj_machine *machine, const rxj_matvec *m) {
    return (double)rxj_divide_up(m->column->extent->integer, rxj_matvec_block_columns(m)) /
           (double)rxj_multiprocessors(machine);
}

/* One chunk is in registers while the next is on its way. Half as much will do if other blocks have
 * loads in flight too, or if the arithmetic for several rows takes as long. */
static int64_t count_steps(const rxj_machine *machine, const rxj_matvec *m) {
    int64_t all = rxj_divide_up(m->vector->extent->integer, m->members),
            most = LOADS_IN_FLIGHT / (m->columns * (int64_t)m->sums.count);
    if (m->rows > 1 || (all > most && blocks_for_each_multiprocessor(machine, m) > 1))
        most /= 2;
    most = rxj_min(most, MOST_INPUTS / (m->rows * m->members * m->lanes));
    return rxj_divide_up(all, rxj_divide_up(all, most));
}

const rxj_matvec *rxj_size_matvec(rxj_scheduler *s, const rxj_matvec *m, int64_t most_rows) {
    rxj_matvec *sized = rxj_copy(s->c, m, sizeof *m);
    int64_t vectors = m->vector->extent->integer, sums = (int64_t)m->sums.count;
    most_rows = rxj_max(rxj_min(most_rows, FEW_ROWS), 1);
    sized->rows = rxj_divide_up(most_rows, rxj_divide_up(most_rows, MOST_BLOCK_ROWS));
    sized->members = count_members(vectors);
    sized->columns = MOST_SUMS / sums;
    while (sized->columns > 1 && blocks_for_each_multiprocessor(s->machine, sized) < 0.9)
        sized->columns /= 2;
    sized->steps = count_steps(s->machine, sized);
    int64_t depth = m->depth->extent->integer;
    sized->staged = sized->rows * depth <= MOST_INPUTS ? depth : rxj_matvec_chunk(sized);
    /* With two, one multiplies while the other waits for its first weights. */
    int64_t held = sized->steps * sized->columns * sums * (rxj_matvec_chunk(sized) < depth ? 2 : 1);
    sized->resident = held <= LOADS_IN_FLIGHT ? 2 : 1;
    return sized;
}

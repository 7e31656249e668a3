#include "schedule/gpu/indices.h"

#include "ir/arith.h"
#include "schedule/lower/serial.h"

rxj_var *rxj_fixed_axis(rxj_context *c, const char *name, int64_t extent) {
    return rxj_new_axis(c, name, rxj_int(c, extent));
}

rxj_var *rxj_blocks_of(rxj_context *c, const char *name, rxj_expr *count, int64_t size) {
    return rxj_new_axis(c, name, rxj_simplify_index(c, rxj_ceil_div(c, count, rxj_int(c, size))));
}

rxj_expr *rxj_fuse_index(rxj_context *c, rxj_expr *outer, int64_t extent, rxj_expr *inner) {
    return rxj_simplify_index(c, rxj_add(c, rxj_mul(c, outer, rxj_int(c, extent)), inner));
}

rxj_expr *rxj_outer_index(rxj_context *c, rxj_expr *e, int64_t extent) {
    return rxj_simplify_index(c, rxj_binary(c, RXJ_FLOOR_DIV, e, rxj_int(c, extent)));
}

rxj_expr *rxj_inner_index(rxj_context *c, rxj_expr *e, int64_t extent) {
    return rxj_simplify_index(c, rxj_binary(c, RXJ_FLOOR_MOD, e, rxj_int(c, extent)));
}

rxj_expr *rxj_is_below(rxj_context *c, rxj_expr *index, rxj_expr *extent) {
    return rxj_simplify(c, rxj_binary(c, RXJ_LT, index, extent));
}

bool rxj_is_multiple(rxj_context *c, rxj_expr *e, int64_t of) {
    return rxj_is_int(rxj_inner_index(c, e, of), 0);
}

int64_t rxj_next_power_of_two(int64_t count, int64_t most) {
    int64_t power = 1;
    while (power < count && power < most)
        power *= 2;
    return power;
}

rxj_expr *rxj_vector_at(rxj_context *c, rxj_buffer *buffer, rxj_expr *first, int64_t width) {
    return rxj_load(c, buffer,
                    RXJ_EXPRS(width > 1 ? rxj_ramp(c, first, rxj_int(c, 1), width) : first));
}

static bool is_aligned_run(rxj_context *c, rxj_expr *load) {
    rxj_expr *index = load->args.at[0];
    return !rxj_mask_of(load) && index->kind == RXJ_RAMP && rxj_is_int(index->args.at[1], 1) &&
           rxj_is_multiple(c, index->args.at[0], load->dtype.lanes);
}

rxj_expr *rxj_vector_of(rxj_context *c, rxj_expr *e, rxj_var *var, rxj_expr *first, int64_t width) {
    if (width == 1)
        return rxj_simplify(c, rxj_replace(c, e, var, first));
    rxj_var *lane = rxj_fixed_axis(c, "lane", width);
    e = rxj_simplify(c, rxj_replace(c, e, var, rxj_add(c, first, rxj_use(c, lane))));
    e = rxj_vectorize(c, e, (rxj_lanes){.lane = lane});
    return e->dtype.lanes > 1 ? e : rxj_broadcast(c, e, width);
}

bool rxj_has_aligned_loads(rxj_context *c, rxj_expr *vector) {
    rxj_exprs loads = rxj_loads_in(c, vector);
    RXJ_EACH (load, loads)
        if (load->dtype.lanes > 1 && !is_aligned_run(c, load))
            return false;
    return !rxj_calls(vector, RXJ_LANES_MAX); /* which tells whether lanes take different arms */
}

static bool is_costly_division(rxj_expr *e) {
    if ((e->kind != RXJ_FLOOR_DIV && e->kind != RXJ_FLOOR_MOD) ||
        !rxj_dtype_equal(e->dtype, RXJ_INT64) || rxj_contains(e, RXJ_LOAD))
        return false;
    rxj_interval divisor = rxj_bounds(e->args.at[1], NULL);
    bool is_shift = divisor.low == divisor.high && __builtin_popcountll((uint64_t)divisor.low) <= 1;
    return !is_shift && divisor.low >= 0 && rxj_bounds(e->args.at[0], NULL).low >= 0;
}

static rxj_expr *hoist_division(rxj_context *c, rxj_expr *e, void *lets) {
    rxj_expr *inner = rxj_rewrite_args(c, e, hoist_division, lets);
    if (!is_costly_division(e))
        return inner;
    int64_t most =
        rxj_max(rxj_bounds(e->args.at[0], NULL).high, rxj_bounds(e->args.at[1], NULL).high);
    DLDataType dtype = {kDLUInt, most <= UINT32_MAX ? 32 : 64, 1};
    /* Where the divisor is 0, so is an extent, and the guard lets nothing through. */
    rxj_expr *divisor = rxj_binary(c, RXJ_MAX, inner->args.at[1], rxj_int(c, 1));
    rxj_expr *value =
        rxj_binary(c, e->kind, rxj_cast(c, dtype, inner->args.at[0]), rxj_cast(c, dtype, divisor));
    rxj_var *digit = rxj_new_var(c, "digit", RXJ_INT64);
    RXJ_PUSH(c, *(rxj_stmts *)lets, rxj_let(c, digit, rxj_cast(c, RXJ_INT64, value)));
    return rxj_use(c, digit);
}

rxj_expr *rxj_hoist_divisions(rxj_context *c, rxj_expr *e, rxj_stmts *lets) {
    return hoist_division(c, e, lets);
}

rxj_expr *rxj_shuffle(rxj_context *c, const char *intrinsic, rxj_expr *value, int64_t lane,
                      int64_t width) {
    return rxj_apply(c, rxj_find_intrinsic(intrinsic),
                     RXJ_EXPRS(rxj_number(c, RXJ_UINT32, UINT32_MAX), value,
                               rxj_number(c, RXJ_INT32, lane), rxj_number(c, RXJ_INT32, width),
                               rxj_number(c, RXJ_INT32, RXJ_WARP_THREADS)));
}

rxj_stmts rxj_unrolled_over(rxj_context *c, rxj_var *outer, rxj_var *inner, rxj_stmts body) {
    struct rxj_stmt *loop =
        rxj_loop_over(c, outer, inner ? rxj_unrolled_over(c, inner, NULL, body) : body);
    loop->flavor = RXJ_UNROLLED;
    return rxj_one_stmt(c, loop);
}

rxj_buffer *rxj_new_sums(rxj_context *c, DLDataType dtype, int64_t count, rxj_stmts *out) {
    rxj_buffer *sums = rxj_local_array(c, "sums", dtype, count, out);
    rxj_var *i = rxj_fixed_axis(c, "i", count);
    rxj_stmt *clear =
        rxj_store(c, rxj_vector_at(c, sums, rxj_use(c, i), 1), rxj_number(c, dtype, 0));
    rxj_push_all(c, out, rxj_unrolled_over(c, i, NULL, rxj_one_stmt(c, clear)));
    return sums;
}

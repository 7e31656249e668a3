#include "schedule/cpu/tile.h"

#include "ir/arith.h"
#include "ir/walk.h"

/* A core that starts two loads and two multiply-adds a cycle, whose results take four cycles: so it
 * is with x86 since Haswell and Zen 2, and with Arm's larger cores. */
static const double issue_width = 2, latency = 4;

/* Each row needs an address register. Past this many vectors nothing more is hidden. */
enum { MAX_ROWS = 8, MAX_VECTORS = 8 };
enum { MATH_CYCLES = 12, DIVISION_CYCLES = 4, HORIZONTAL_CYCLES = 6 };

static int64_t element_bytes(DLDataType dtype) {
    return rxj_is_float(dtype) ? rxj_max(rxj_dtype_bytes(dtype), 4) : rxj_dtype_bytes(dtype);
}

static int64_t widest_data(rxj_expr *e) {
    if (e->kind == RXJ_LOAD) /* its indices are no data */
        return element_bytes(e->dtype);
    int64_t widest = rxj_is_float(e->dtype) ? element_bytes(e->dtype) : 1;
    RXJ_EACH (arg, e->args)
        widest = rxj_max(widest, widest_data(arg));
    return widest;
}

int64_t rxj_lanes_for(const rxj_machine *machine, const rxj_stage *stage) {
    int64_t bytes = stage->term
                        ? rxj_max(element_bytes(stage->term->dtype),
                                  rxj_is_bool(stage->term->dtype) ? widest_data(stage->term) : 1)
                        : rxj_max(element_bytes(stage->out->dtype), widest_data(stage->value));
    return rxj_max(machine->vector_bytes / bytes, 1);
}

int64_t rxj_fit_lanes(int64_t lanes, rxj_var *axis) {
    while (lanes / 2 >= rxj_estimate(axis->extent))
        lanes /= 2;
    return lanes;
}

double rxj_useful_lanes(int64_t lanes, rxj_var *axis) {
    int64_t extent = rxj_estimate(axis->extent), vectors = (extent + lanes - 1) / lanes;
    return (double)extent / (double)vectors;
}

bool rxj_is_contiguous(rxj_context *c, rxj_expr *load, rxj_var *axis, int64_t lanes) {
    rxj_expr *flat = rxj_flat_index(c, load), *stride = rxj_stride_of(c, flat, axis);
    if (!stride) { /* divisions may fall away within one vector */
        rxj_var *vector =
            rxj_new_axis(c, "vector", rxj_ceil_div(c, axis->extent, rxj_int(c, lanes)));
        rxj_var *lane = rxj_new_axis(c, "lane", rxj_int(c, lanes));
        rxj_expr *split =
            rxj_add(c, rxj_mul(c, rxj_use(c, vector), rxj_int(c, lanes)), rxj_use(c, lane));
        stride = rxj_stride_of(c, rxj_simplify_index(c, rxj_replace(c, flat, axis, split)), lane);
    }
    return stride && rxj_is_int(stride, 1);
}

/* For one step of the reduction. A load costs a little even when it is hidden, and a vector's more,
 * since it streams from further away. */
static double step_cycles(int64_t rows, int64_t vectors) {
    double busiest = (double)rxj_max(rows * vectors, rows + vectors) / issue_width;
    return (busiest > latency ? busiest : latency) + 0.05 * (double)rows + 0.3 * (double)vectors;
}

void rxj_size_tile(const rxj_machine *machine, rxj_tile *tile) {
    double row_count = rxj_estimate_count(tile->row_axes), best = 0;
    int64_t all_rows = row_count < INT32_MAX ? (int64_t)row_count : INT32_MAX;
    int64_t columns = rxj_estimate(tile->lane_axis->extent);
    tile->rows = 0;
    for (int64_t rows = 1; rows <= rxj_min(all_rows, MAX_ROWS); rows++) {
        for (int64_t vectors = 1; vectors <= MAX_VECTORS; vectors++) {
            if (rows * vectors + (rows > 1 ? vectors : 0) + 1 > machine->vector_registers ||
                (vectors - 1) * tile->lanes >= columns)
                break;
            int64_t width = vectors * tile->lanes, whole = columns / width;
            int64_t leftover = (columns % width + tile->lanes - 1) / tile->lanes;
            int64_t row_tiles = (all_rows + rows - 1) / rows;
            double cycles = (double)row_tiles * ((double)whole * step_cycles(rows, vectors) +
                                                 (leftover ? step_cycles(rows, leftover) : 0));
            if (tile->rows && cycles >= best)
                continue;
            best = cycles;
            tile->rows = rows;
            tile->vectors = vectors;
        }
    }
}

static int64_t half_cycles(rxj_expr *e) {
    if (e->kind == RXJ_LOAD || !e->args.count)
        return e->kind == RXJ_LOAD;
    bool is_math = rxj_is_intrinsic(e, RXJ_MATH) || rxj_is_intrinsic(e, RXJ_SIGMOID) ||
                   rxj_is_intrinsic(e, RXJ_RSQRT);
    int64_t cost = is_math                              ? 2 * MATH_CYCLES
                   : rxj_kind_is(e->kind, RXJ_DIVISION) ? 2 * DIVISION_CYCLES
                                                        : 1;
    for (size_t i = e->kind == RXJ_IF_THEN_ELSE; i < e->args.count; i++)
        cost += half_cycles(e->args.at[i]);
    return cost;
}

int64_t rxj_cycles(rxj_expr *e) {
    return half_cycles(e) / 2 + 1;
}

bool rxj_is_costly(rxj_expr *e) {
    return rxj_cycles(e) >= MATH_CYCLES;
}

static int64_t stride_in(rxj_context *c, rxj_expr *flat, rxj_var *axis) {
    rxj_expr *stride = rxj_stride_of(c, flat, axis);
    if (!stride || stride->kind != RXJ_INT)
        return INT64_MAX;
    return stride->integer < 0 ? -stride->integer : stride->integer;
}

/* Whether each step along `axis` is known to reach another cache line. */
static bool has_own_lines(rxj_context *c, rxj_expr *load, rxj_var *axis) {
    int64_t stride = stride_in(c, rxj_flat_index(c, load), axis);
    return stride != INT64_MAX && stride >= RXJ_CACHE_LINE / rxj_dtype_bytes(load->dtype);
}

double rxj_vector_cycles(rxj_context *c, rxj_expr *e, rxj_var *axis, int64_t lanes) {
    double cycles = (double)rxj_cycles(e);
    rxj_exprs loads = rxj_distinct_loads(c, e);
    RXJ_EACH (load, loads)
        if (rxj_mentions(load, axis) && !rxj_is_contiguous(c, load, axis, lanes))
            cycles += (double)lanes * (has_own_lines(c, load, axis) ? 2 : 1);
    return cycles;
}

rxj_var *rxj_cheapest_axis(rxj_context *c, const rxj_stage *stage, rxj_expr *target,
                           int64_t lanes) {
    rxj_expr *outside = rxj_tuple(c, RXJ_EXPRS(stage->value, target));
    double steps = stage->term ? rxj_estimate_count(stage->reduce_axes) : 0;
    rxj_expr *term = stage->term ? stage->term : rxj_int(c, 0);
    double scalar_outside = (double)rxj_cycles(outside);
    double best = steps * ((double)rxj_cycles(term) + 1) + scalar_outside + 1;
    rxj_var *cheapest = NULL;
    for (size_t i = 0; i < stage->reduce_axes.count + stage->axes.count; i++) {
        bool reduces = i < stage->reduce_axes.count;
        rxj_var *axis =
            reduces ? stage->reduce_axes.at[i] : stage->axes.at[i - stage->reduce_axes.count];
        int64_t fitted = rxj_fit_lanes(lanes, axis);
        double useful = rxj_useful_lanes(fitted, axis);
        double cycles = steps * rxj_vector_cycles(c, term, axis, fitted) / useful +
                        (reduces ? scalar_outside + (double)HORIZONTAL_CYCLES
                                 : rxj_vector_cycles(c, outside, axis, fitted) / useful);
        if (fitted > 1 && cycles <= best) {
            best = cycles;
            cheapest = axis;
        }
    }
    return cheapest;
}

rxj_vars rxj_order_by_stride(rxj_context *c, rxj_vars axes, rxj_expr *load) {
    rxj_expr *flat = rxj_flat_index(c, load);
    rxj_vars sorted = {0};
    RXJ_EACH (axis, axes) {
        RXJ_PUSH(c, sorted, axis);
        int64_t stride = stride_in(c, flat, axis);
        for (size_t i = sorted.count - 1; i > 0 && stride_in(c, flat, sorted.at[i - 1]) < stride;
             i--) {
            sorted.at[i] = sorted.at[i - 1];
            sorted.at[i - 1] = axis;
        }
    }
    return sorted;
}

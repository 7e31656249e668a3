#include "schedule/cpu/tile.h"

#include "ir/arith.h"
#include "schedule/stage/formula.h"

#include <math.h>

/* Each row needs an address register. Past this many vectors nothing more is hidden. */
enum { MAX_ROWS = 8, MAX_VECTORS = 8 };

rxj_expr *rxj_row_count(rxj_context *c, const rxj_tile *tile) {
    return rxj_product(c, rxj_extents(c, tile->row_axes));
}

rxj_vars rxj_untiled_axes(rxj_context *c, const rxj_stage *stage, const rxj_tile *tile) {
    return rxj_axes_without(c, stage->axes,
                            rxj_concat_axes(c, tile->row_axes, rxj_one_axis(c, tile->lane_axis)));
}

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

/* An index that goes with a selected value takes as many vectors as it needs. */
int64_t rxj_lanes_for(const rxj_machine *machine, const rxj_stage *stage) {
    DLDataType dtype = stage->term ? RXJ_LAST(stage->totals)->dtype : stage->out->dtype;
    rxj_expr *data = !stage->term ? stage->value : rxj_is_bool(dtype) ? stage->term : NULL;
    return rxj_max(
        machine->vector_bytes / rxj_max(element_bytes(dtype), data ? widest_data(data) : 1), 1);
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

/* For one step of the reduction. */
static double step_cycles(const rxj_multiply_add *instruction, int64_t rows, int64_t vectors) {
    double busiest = fmax((double)(rows * vectors) / instruction->per_cycle,
                          (double)(rows + vectors) / rxj_cpu_cost.loads_per_cycle);
    return fmax(busiest, instruction->latency_cycles) +
           rxj_cpu_cost.broadcast_cycles * (double)rows +
           rxj_cpu_cost.stream_cycles * (double)vectors;
}

static const rxj_multiply_add *instruction_of(const rxj_tile *tile, DLDataType sum) {
    return tile->dot ? tile->dot : rxj_multiply_add_for(sum);
}

static bool fits_registers(const rxj_machine *machine, const rxj_tile *tile, DLDataType sum,
                           int64_t rows, int64_t vectors) {
    int64_t operands = (rows > 1 ? vectors : 0) + 1 + instruction_of(tile, sum)->temporaries;
    return rows * vectors + operands <= machine->vector_registers &&
           (!tile->has_blocks || 2 * rows * vectors <= machine->vector_registers);
}

double rxj_size_tile(const rxj_machine *machine, DLDataType sum, rxj_tile *tile) {
    const rxj_multiply_add *instruction = instruction_of(tile, sum);
    double row_count = rxj_estimate_count(tile->row_axes), best = 0;
    int64_t all_rows = row_count < INT32_MAX ? (int64_t)row_count : INT32_MAX;
    int64_t columns = rxj_estimate(tile->lane_axis->extent);
    tile->rows = 0;
    for (int64_t rows = 1; rows <= rxj_min(all_rows, MAX_ROWS); rows++) {
        for (int64_t vectors = 1; vectors <= MAX_VECTORS; vectors++) {
            if (!fits_registers(machine, tile, sum, rows, vectors) ||
                (vectors - 1) * tile->lanes >= columns)
                break;
            int64_t width = vectors * tile->lanes, whole = columns / width;
            int64_t leftover = (columns % width + tile->lanes - 1) / tile->lanes;
            int64_t row_tiles = (all_rows + rows - 1) / rows;
            double cycles =
                (double)row_tiles * ((double)whole * step_cycles(instruction, rows, vectors) +
                                     (leftover ? step_cycles(instruction, rows, leftover) : 0));
            if (tile->rows && cycles >= best)
                continue;
            best = cycles;
            tile->rows = rows;
            tile->vectors = vectors;
        }
    }
    return best;
}

/* The blocks' scales are streams too. */
void rxj_stream_panels(const rxj_machine *machine, DLDataType sum, rxj_tile *tile) {
    int64_t in_panel = tile->panel_width / tile->lanes;
    int64_t panels =
        rxj_min(rxj_divide_up(rxj_estimate(tile->lane_axis->extent), tile->panel_width),
                tile->has_blocks ? RXJ_STREAMS * 2 / 3 : RXJ_STREAMS);
    while (panels > 1 && (panels * in_panel > MAX_VECTORS ||
                          !fits_registers(machine, tile, sum, tile->rows, panels * in_panel)))
        panels--;
    tile->vectors = panels * in_panel;
    tile->is_streamed = panels > 1;
}

/* Whether each step along `axis` is known to reach another cache line. */
static bool has_own_lines(rxj_context *c, rxj_expr *load, rxj_var *axis) {
    int64_t stride = rxj_step_through(c, load, axis);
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
    if (stage->is_scan) /* which stores at each step */
        term = rxj_tuple(c, RXJ_EXPRS(term, outside));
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
                        (reduces ? scalar_outside + rxj_cpu_cost.horizontal_cycles
                                 : rxj_vector_cycles(c, outside, axis, fitted) / useful);
        if (fitted > 1 && cycles <= best && !(reduces && stage->is_scan)) {
            best = cycles;
            cheapest = axis;
        }
    }
    return cheapest;
}

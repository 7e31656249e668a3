/* An unrolled loop, such as a recurrent network's, has a stage for each step. They differ only in
 * the slice that they read, so with its position as an argument they are one kernel:
 *
 *   out[j] = f(x[17, j])    becomes    out[j] = f(x[slice, j])
 */
#include "schedule/stage/slices.h"
#include "ir/arith.h"
#include "ir/walk.h"

enum { LEAST_SLICES = 4 }; /* fewer are the parts of a split, which go to different kernels */

static bool is_only_load(rxj_exprs loads, rxj_expr *load) {
    RXJ_EACH (other, loads)
        if (other->buffer == load->buffer && rxj_compare(other, load) != 0)
            return false;
    return true;
}

static bool picks_slice(rxj_expr *load, size_t d) {
    rxj_expr *size = load->buffer->shape.at[d];
    return load->args.at[d]->kind == RXJ_INT && size->kind == RXJ_INT &&
           size->integer >= LEAST_SLICES;
}

rxj_stage rxj_parameterise_slices(rxj_context *c, const rxj_stage *given, rxj_map *positions) {
    rxj_stage stage = *given;
    rxj_exprs loads = rxj_stage_loads(c, given);
    RXJ_EACH (load, loads) {
        for (size_t d = 0; d < load->buffer->shape.count; d++) {
            if (!picks_slice(load, d) || !is_only_load(loads, load))
                continue;
            rxj_var *slice = rxj_new_var(c, "slice", RXJ_INT64);
            rxj_put(c, positions, slice, rxj_cast(c, RXJ_INT64, load->args.at[d]));
            rxj_exprs indices = rxj_copy_exprs(c, load->args);
            indices.at[d] = rxj_use(c, slice);
            rxj_replace_in_stage(c, &stage, load, rxj_with_args(c, load, indices));
            break;
        }
    }
    return stage;
}

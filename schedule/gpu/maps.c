/* A map: neighbouring threads write neighbouring vectors. Each makes a single store, from which the
 * planner can tell that the kernel may write over an input. */
#include "ir/relax.h"
#include "schedule/gpu/gpu.h"
#include "schedule/gpu/lanes.h"
#include "schedule/lower/loops.h"

rxj_stmts rxj_schedule_map(const rxj_flat_stage *f) {
    rxj_context *c = f->c;
    rxj_vars axes = f->stage.axes;
    rxj_lane_split split = rxj_one_lane(c);
    if (axes.count) {
        rxj_var *axis = RXJ_LAST(axes);
        rxj_expr *accesses = rxj_tuple(c, RXJ_EXPRS(f->target, f->stage.value));
        split = rxj_split_lanes(c, accesses, axis, rxj_lanes_in_vector(c, accesses, axis));
    }
    return rxj_thread_nest(c, rxj_vector_axes(c, axes, split),
                           rxj_store_lanes(c, split, f->target, f->stage.value));
}

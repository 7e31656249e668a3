#include "schedule/cpu/sharing.h"

#include "ir/arith.h"
#include "schedule/cpu/costs.h"
#include "schedule/lower/loops.h"
#include "schedule/machine.h"
#include "schedule/stage/axes.h"

enum { ENOUGH_TASKS = 256 };

static rxj_vars inner_axes(rxj_sharing sharing) {
    return (rxj_vars){sharing.axes.at + sharing.shared, sharing.axes.count - sharing.shared, 0};
}

rxj_sharing rxj_plan_sharing(rxj_context *c, rxj_vars axes, rxj_expr *cycles) {
    rxj_sharing sharing = {axes};
    if (!cycles || !rxj_varying(c, axes).count ||
        rxj_bounds(rxj_product(c, RXJ_EXPRS(rxj_count_of(c, axes), cycles)), NULL).high <
            2 * rxj_cpu_cost.handoff_cycles)
        return sharing;
    for (int64_t tasks = 1; sharing.shared < axes.count && tasks < ENOUGH_TASKS; sharing.shared++)
        tasks *= rxj_smallest(axes.at[sharing.shared]->extent);
    rxj_expr *one = rxj_int(c, 1), *handoff = rxj_int(c, rxj_cpu_cost.handoff_cycles);
    rxj_expr *task_cycles = rxj_product(c, RXJ_EXPRS(rxj_count_of(c, inner_axes(sharing)), cycles));
    sharing.grain = rxj_add(
        c, rxj_binary(c, RXJ_FLOOR_DIV, handoff, rxj_binary(c, RXJ_MAX, task_cycles, one)), one);
    return sharing;
}

rxj_stmts rxj_shared_loops(rxj_context *c, rxj_sharing sharing, rxj_stmts body) {
    if (!sharing.axes.count) /* what the body declares must not be taken for the kernel's scratch */
        return rxj_one_stmt(c, rxj_loop_over(c, rxj_new_axis(c, "once", rxj_int(c, 1)), body));
    body = rxj_serial_nest(c, inner_axes(sharing), body);
    if (!sharing.shared)
        return body;
    rxj_vars outer = {sharing.axes.at, sharing.shared, 0};
    rxj_var *task =
        outer.count == 1 ? outer.at[0] : rxj_new_axis(c, "task", rxj_count_of(c, outer));
    struct rxj_stmt *loop = rxj_loop_over(
        c, task, outer.count == 1 ? body : rxj_let_delinearized(c, outer, rxj_use(c, task), body));
    loop->flavor = RXJ_PARALLEL;
    loop->attrs = rxj_with_attr(c, NULL, RXJ_GRAIN_ATTR, sharing.grain);
    return rxj_one_stmt(c, loop);
}

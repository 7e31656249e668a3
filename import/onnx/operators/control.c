/* If, Loop and Scan. */
#include "import/onnx/families.h"
#include "import/onnx/operators/loops.h"

static rxj_exprs run_branch(rxj_conversion *n, const rxj_onnx_graph *graph) {
    rxj_exprs results = rxj_onnx_run_graph(n->m, n->scope, graph, RXJ_NO_EXPRS);
    RXJ_EACH (result, results)
        if (result->kind == RXJ_LIST || result->kind == RXJ_NULL)
            rxj_onnx_fail(n->m,
                          "a branch that gives a sequence or an optional must be chosen while "
                          "compiling");
    return rxj_onnx_operand(n->m, rxj_tuple(n->c, results))->args;
}

static rxj_expr *branch(rxj_conversion *n) {
    rxj_writer *w = &n->m->writer;
    const rxj_onnx_graph *then = rxj_onnx_graph_arg(n, "then_branch");
    const rxj_onnx_graph *otherwise = rxj_onnx_graph_arg(n, "else_branch");
    rxj_expr *condition = rxj_onnx_condition(n, rxj_onnx_arg(n, "condition"));
    if (condition->kind == RXJ_INT)
        return rxj_tuple(n->c,
                         rxj_onnx_run_graph(n->m, n->scope, condition->integer ? then : otherwise,
                                            RXJ_NO_EXPRS));
    rxj_write_if(w, condition);
    rxj_exprs first = run_branch(n, then);
    rxj_write_else(w, first);
    rxj_exprs second = run_branch(n, otherwise);
    for (size_t i = 0; i < first.count && i < second.count; i++)
        if (rxj_onnx_dims(n->m, first.at[i]).count != rxj_onnx_dims(n->m, second.at[i]).count)
            rxj_onnx_fail(n->m, "its branches give tensors of different ranks\n"
                                "note: if the inputs' shapes choose the branch, fix those");
    return rxj_tuple(n->c, rxj_write_end_if(w, second));
}

/* The body's outputs after the first `skipped`, of which the state comes first. */
static rxj_onnx_turn sort_outputs(rxj_conversion *n, rxj_exprs outputs, size_t skipped,
                                  size_t states) {
    if (outputs.count < skipped + states)
        rxj_onnx_fail(n->m, "its body has too few outputs");
    return (rxj_onnx_turn){.state = rxj_list_part(n->d, outputs, skipped, skipped + states),
                           .rows = rxj_list_part(n->d, outputs, skipped + states, outputs.count)};
}

/* Inside the body the condition always holds. Without one, the body's own is ignored. */
static rxj_onnx_turn loop_turn(rxj_conversion *n, rxj_expr *index, rxj_exprs state,
                               const void *body) {
    /* What the body makes of a turn that varies is data, so that no dim depends on the state. */
    index = index->kind == RXJ_INT
                ? RXJ_EMIT(n, "full([], i)", index)
                : rxj_write_operator(&n->m->writer, "turn", "full",
                                     RXJ_EXPRS(rxj_shape(n->c, RXJ_NO_EXPRS), index), NULL);
    rxj_expr *holds = rxj_onnx_emit(n, "ones(condition.shape if condition else [], 'bool')");
    rxj_exprs outputs = rxj_onnx_run_graph(n->m, n->scope, body,
                                           rxj_list_join(n->d, RXJ_EXPRS(index, holds), state));
    rxj_onnx_turn turn = sort_outputs(n, outputs, 1, state.count);
    turn.goes_on = rxj_onnx_arg(n, "condition") ? outputs.at[0] : NULL;
    return turn;
}

static rxj_expr *loop(rxj_conversion *n) {
    rxj_expr *count = rxj_onnx_arg(n, "turns") ? rxj_onnx_integer_arg(n, "turns") : NULL;
    rxj_onnx_turn start = {rxj_onnx_arg(n, "condition"), rxj_onnx_arg(n, "start")->args};
    if (!count && !start.goes_on)
        rxj_onnx_fail(n->m, "a loop with neither a count nor a condition never ends");
    rxj_onnx_turn last = rxj_onnx_repeat(n, count, start, loop_turn, rxj_onnx_graph_arg(n, "body"));
    return rxj_tuple(n->c, rxj_list_join(n->d, last.state, last.rows));
}

/* Each of `scanned` has its turns along the first axis, in their order. */
static rxj_onnx_turn scan_turn(rxj_conversion *n, rxj_expr *index, rxj_exprs state,
                               const void *scanned) {
    rxj_exprs inputs = rxj_list_join(n->d, state, RXJ_NO_EXPRS);
    RXJ_EACH (tensor, *(const rxj_exprs *)scanned)
        RXJ_PUSH(n->c, inputs, RXJ_EMIT(n, "take(tensor, i, 0)", tensor, index));
    return sort_outputs(n,
                        rxj_onnx_run_graph(n->m, n->scope, rxj_onnx_graph_arg(n, "body"), inputs),
                        0, state.count);
}

/* Moves each tensor's axis to the front and then reverses it, or does the inverse. */
static rxj_exprs turned(rxj_conversion *n, rxj_exprs tensors, bool is_input) {
    static const char reversed[] = "flip(tensor, 0) if is_backward else tensor";
    rxj_exprs axes =
        rxj_onnx_each_arg(n, is_input ? "scan_input_axes" : "scan_output_axes", tensors.count, 0);
    rxj_exprs directions = rxj_onnx_each_arg(
        n, is_input ? "scan_input_directions" : "scan_output_directions", tensors.count, 0);
    for (size_t i = 0; i < tensors.count; i++) {
        rxj_expr *tensor = tensors.at[i];
        size_t rank = rxj_onnx_dims(n->m, tensor).count;
        size_t axis = (size_t)rxj_onnx_axes_in(n, RXJ_EXPRS(axes.at[i]), rank).at[0]->integer;
        rxj_exprs order = rxj_onnx_axis_range(n, 0, rank);
        size_t from = is_input ? axis : 0;
        order = rxj_list_splice(n->d, rxj_list_splice(n->d, order, from, 1, RXJ_NO_EXPRS),
                                axis - from, 0, RXJ_EXPRS(order.at[from]));
        tensor = is_input ? tensor : RXJ_EMIT(n, reversed, tensor, directions.at[i]);
        if (axis)
            tensor = RXJ_EMIT(n, "permute_dims(tensor, order)", tensor, rxj_onnx_list(n, order));
        tensors.at[i] = is_input ? RXJ_EMIT(n, reversed, tensor, directions.at[i]) : tensor;
    }
    return tensors;
}

static rxj_expr *scan(rxj_conversion *n) {
    rxj_exprs all = rxj_onnx_arg(n, "inputs")->args;
    if (n->opset < 9)
        rxj_onnx_fail(n->m, "Scan is supported from opset 9 on");
    size_t states =
        all.count - (size_t)rxj_onnx_bounded_arg(n, "num_scan_inputs", 1, (int64_t)all.count);
    rxj_exprs scanned = turned(n, rxj_list_part(n->d, all, states, all.count), true);
    rxj_expr *count = rxj_onnx_dims(n->m, scanned.at[0]).at[0];
    RXJ_EACH (tensor, scanned) {
        rxj_exprs lengths = RXJ_EXPRS(count, rxj_onnx_dims(n->m, tensor).at[0]);
        rxj_onnx_ensure(n, rxj_formula(n->d, "a == b", lengths),
                        "the scanned inputs have lengths of {} and {}", lengths);
    }
    rxj_onnx_turn start = {.state = rxj_list_part(n->d, all, 0, states)};
    rxj_onnx_turn last = rxj_onnx_repeat(n, count, start, scan_turn, &scanned);
    return rxj_tuple(n->c, rxj_list_join(n->d, last.state, turned(n, last.rows, false)));
}

rxj_onnx_row rxj_onnx_control_rows[] = {
    {"If", "condition", "then_branch else_branch", branch},
    {"Loop", "turns? condition? start*", "body", loop, .traits = RXJ_ONNX_ANY_VALUE},
    {"Scan", "inputs*",
     "body num_scan_inputs scan_input_axes? scan_input_directions? scan_output_axes? "
     "scan_output_directions?",
     scan},
    {0},
};

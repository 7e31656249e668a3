/* Reductions and scans. */
#include "import/onnx/families.h"

/* A row's formula reduces `v` over the axes `over`, which it keeps if `keeps`. */
static rxj_expr *apply(rxj_conversion *n, rxj_expr *x, rxj_exprs axes, bool keeps) {
    bool needs_floats = strstr(n->row->formula, "sqrt") || strstr(n->row->formula, "log");
    if (needs_floats && !rxj_is_float(rxj_onnx_dtype(n->m, x)))
        x = RXJ_EMIT(n, "astype(v, 'float64')", x);
    if (n->row->traits & RXJ_ONNX_WIDENS)
        x = RXJ_EMIT(n, "wide(v)", x);
    return RXJ_EMIT(
        n, "like(total, x)",
        RXJ_EMIT(n, n->row->formula, x, rxj_onnx_list(n, axes), rxj_number(n->c, RXJ_BOOL, keeps)));
}

/* Each axis becomes two, one that is kept and one that is reduced. The host makes either 1. */
static rxj_expr *reduce_chosen_axes(rxj_conversion *n, rxj_exprs dims, rxj_exprs axes, bool keeps) {
    rxj_context *c = n->c;
    rxj_exprs pairs = {0}, over = {0}, kept = {0};
    rxj_expr *one = rxj_int(c, 1);
    for (size_t i = 0; i < dims.count; i++) {
        rxj_exprs both = RXJ_EXPRS(
            rxj_onnx_for_axis(n, axes, i, rxj_list_repeat(n->d, one, axes.count), dims.at[i]),
            rxj_onnx_for_axis(n, axes, i, rxj_list_repeat(n->d, dims.at[i], axes.count), one));
        pairs = rxj_list_join(n->d, pairs, rxj_onnx_named_sizes(n->m, both));
        RXJ_PUSH(c, kept, pairs.at[2 * i]);
        RXJ_PUSH(c, over, rxj_onnx_size(n, 2 * i + 1));
    }
    rxj_expr *totals =
        apply(n, RXJ_EMIT(n, "reshape(x, pairs)", rxj_onnx_list(n, pairs)), over, false);
    if (keeps)
        return totals;
    kept = rxj_onnx_named_sizes(n->m, rxj_onnx_without_axes(n, dims, axes));
    return RXJ_EMIT(n, "reshape(totals, dims)", totals, rxj_onnx_list(n, kept));
}

static rxj_expr *reduce(rxj_conversion *n) {
    rxj_exprs dims = rxj_onnx_shape_of(n, "x");
    rxj_exprs axes = rxj_onnx_axes_in(n, rxj_onnx_integers_arg(n, "axes"), dims.count);
    bool keeps = rxj_onnx_constant_arg(n, "keepdims");
    bool is_all = !rxj_onnx_constant_arg(n, "noop_with_empty_axes") && !axes.count;
    if (is_all || axes.count == dims.count)
        axes = rxj_onnx_axis_range(n, 0, dims.count);
    return rxj_onnx_are_constants(axes) ? apply(n, rxj_onnx_arg(n, "x"), axes, keeps)
                                        : reduce_chosen_axes(n, dims, axes, keeps);
}

/* A row's formula scans `v` along the axis `along`. */
static rxj_expr *scan(rxj_conversion *n) {
    rxj_exprs dims = rxj_onnx_shape_of(n, "x");
    rxj_expr *axis =
        rxj_onnx_axes_in(n, RXJ_EXPRS(rxj_onnx_integer_arg(n, "axis")), dims.count).at[0];
    if (axis->kind == RXJ_INT)
        return RXJ_EMIT(n, n->row->formula, rxj_onnx_arg(n, "x"), axis);
    rxj_exprs around = rxj_onnx_named_sizes(n->m, rxj_onnx_around_axis(n, dims, axis));
    rxj_expr *lines = RXJ_EMIT(n, "reshape(x, around)", rxj_onnx_list(n, around));
    return RXJ_EMIT(n, "reshape(totals, x.shape)",
                    RXJ_EMIT(n, n->row->formula, lines, rxj_int(n->c, 1)));
}

#define REDUCE(name, formula, traits)                                                              \
    {name, "x axes?", "axes? keepdims=True noop_with_empty_axes=False", reduce, formula, traits}
#define EXTREME(name, operator)                                                                    \
    {name, "x", "axis=0 keepdims=True select_last_index=False",                                    \
     .formula = operator "(x, axis, keepdims, select_last_index)"}
#define SCAN(name, operator)                                                                       \
    {name, "x axis", "exclusive=False reverse=False", scan,                                        \
     operator "(v, along, None, exclusive, reverse)"}

rxj_onnx_row rxj_onnx_reduction_rows[] = {
    REDUCE("ReduceSum", "sum(v, over, keeps)", 0),
    REDUCE("ReduceProd", "prod(v, over, keeps)", 0),
    REDUCE("ReduceMax", "max(v, over, keeps)", 0),
    REDUCE("ReduceMin", "min(v, over, keeps)", 0),
    REDUCE("ReduceMean", "mean(v, over, keeps)", 0),
    REDUCE("ReduceL1", "sum(abs(v), over, keeps)", 0),
    REDUCE("ReduceL2", "sqrt(sum(square(v), over, keeps))", RXJ_ONNX_WIDENS),
    REDUCE("ReduceSumSquare", "sum(square(v), over, keeps)", RXJ_ONNX_WIDENS),
    REDUCE("ReduceLogSum", "log(sum(v, over, keeps))", RXJ_ONNX_WIDENS),
    REDUCE("ReduceLogSumExp", "log_sum_exp(v, over, keeps)", 0),
    EXTREME("ArgMax", "argmax"),
    EXTREME("ArgMin", "argmin"),
    SCAN("CumSum", "cumsum"),
    SCAN("CumProd", "cumprod"),
    {"LogCumSumExp", "x", "axis=0", .formula = "log_cumsum_exp(x, axis)"},
    {0},
};

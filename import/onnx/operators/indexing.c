/* Reading and writing at indices that are data, and finding such indices. */
#include "import/onnx/families.h"

static rxj_expr *scatter(rxj_conversion *n) {
    return RXJ_EMIT(n, n->row->formula,
                    rxj_onnx_choice_arg(n, "reduction", "none:update add mul max min mean"));
}

/* Each batch writes its update from its own position on. */
static rxj_expr *tensor_scatter(rxj_conversion *n) {
    rxj_exprs dims = rxj_onnx_shape_of(n, "cache");
    rxj_exprs new_dims = rxj_onnx_ranked_shape(n, "update", dims.count);
    size_t axis = rxj_onnx_axis_arg(n, "axis", dims.count);
    bool wraps = rxj_is(rxj_onnx_choice_arg(n, "mode", "linear circular")->text, "circular");
    rxj_exprs units = rxj_list_repeat(n->d, rxj_int(n->c, 1), dims.count);
    rxj_write_match(&n->m->writer, rxj_onnx_operand(n->m, rxj_onnx_arg(n, "update")),
                    rxj_list_with(n->d, dims, axis, new_dims.at[axis]));
    rxj_expr *at = RXJ_EMIT(n, "reshape(arange(length), along) + reshape(write_indices, across)",
                            new_dims.at[axis],
                            rxj_onnx_list(n, rxj_list_with(n->d, units, axis, new_dims.at[axis])),
                            rxj_onnx_list(n, rxj_list_with(n->d, units, 0, dims.at[0])));
    at = wraps ? RXJ_EMIT(n, "at % size", at, dims.at[axis]) : at;
    return RXJ_EMIT(n, "scatter_elements(cache, broadcast_to(at, update.shape), update, axis)", at);
}

/* Sorted in any case, which is one of the orders that sorted=0 allows. */
static rxj_expr *top_k(rxj_conversion *n) {
    return RXJ_EMIT(n, "topk(x, wanted, axis, 'both', largest, 'int64')",
                    rxj_onnx_integer_arg(n, "k"));
}

rxj_onnx_row rxj_onnx_indexing_rows[] = {
    {"Gather", "x indices", "axis=0", .formula = "take(x, indices, axis, 'signed')"},
    {"GatherElements", "x indices", "axis=0", .formula = "gather_elements(x, indices, axis)"},
    {"GatherND", "x indices", "batch_dims=0", .formula = "gather_nd(x, indices, batch_dims)"},
    {"Scatter", "x indices updates", "axis=0",
     .formula = "scatter_elements(x, indices, updates, axis)"},
    {"ScatterElements", "x indices updates", "axis=0 reduction=none", scatter,
     "scatter_elements(x, indices, updates, axis, how)"},
    {"ScatterND", "x indices updates", "reduction=none", scatter,
     "scatter_nd(x, indices, updates, how)"},
    {"TensorScatter", "cache update write_indices?", "mode=linear axis=-2", tensor_scatter},
    {"Compress", "x condition", "axis?", .formula = "compress(x, condition, axis)"},
    {"NonZero", "x", .formula = "permute_dims(argwhere(x))"},
    {"TopK", "x k?", "axis=-1 k? largest=True", top_k, .ignored = "sorted"},
    {"Unique", "x", "axis? sorted=True", .formula = "unique(x, sorted, True, True, True, axis)"},
    {0},
};

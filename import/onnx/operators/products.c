/* Products of matrices. */
#include "import/onnx/families.h"

/* With its last two axes swapped if the attribute `flag` is set. A vector stays as it is. */
static rxj_expr *factor(rxj_conversion *n, const char *name, const char *flag) {
    size_t rank = rxj_onnx_shape_of(n, name).count;
    if (!rxj_onnx_constant_arg(n, flag) || rank < 2)
        return rxj_onnx_arg(n, name);
    return RXJ_EMIT(n, "permute_dims(matrix, [batch, -1, -2])", rxj_onnx_arg(n, name),
                    rxj_onnx_list(n, rxj_onnx_axis_range(n, 0, rank - 2)));
}

static rxj_expr *times(rxj_conversion *n, rxj_expr *tensor, const char *name) {
    bool is_one = rxj_onnx_real_arg(n, name) == 1;
    return is_one ? tensor : RXJ_EMIT(n, "tensor * k", tensor, rxj_onnx_arg(n, name));
}

static rxj_expr *scaled_product(rxj_conversion *n) {
    rxj_expr *left = factor(n, "a", "transA"), *right = factor(n, "b", "transB");
    DLDataType dtype = rxj_working_dtype(rxj_onnx_dtype(n->m, left));
    return times(n,
                 RXJ_EMIT(n, "matmul(left, right, type)", left, right,
                          rxj_onnx_text(n, rxj_dtype_name(dtype))),
                 "alpha");
}

static rxj_expr *gemm(rxj_conversion *n) {
    rxj_onnx_ranked_shape(n, "b", 2);
    rxj_expr *product = scaled_product(n), *addend = rxj_onnx_emit(n, "wide(c)");
    addend = rxj_onnx_real_arg(n, "beta") != 0 && addend ? times(n, addend, "beta") : NULL;
    return RXJ_EMIT(n, "like(broadcast_to(product + addend, product.shape), a)", product, addend);
}

static rxj_expr *fused_matmul(rxj_conversion *n) {
    return RXJ_EMIT(n, "like(product, a)", scaled_product(n));
}

/* Each row is multiplied by the matrices that it chooses. */
static rxj_expr *grouped_matmul(rxj_conversion *n) {
    return RXJ_EMIT(n,
                    "like(einsum([wide(x), wide(take(w, groups, 0))], equation) + "
                    "wide(take(bias, groups, 0)), x)",
                    rxj_onnx_emit(n, "'mk,msnk->msn' if transB else 'mk,mskn->msn'"));
}

#define SCALED "alpha=1.0 transA=0 transB=0"

rxj_onnx_row rxj_onnx_product_rows[] = {
    {"MatMul", "a b", .formula = "matmul(a, b)"},
    {"Gemm", "a b c?", SCALED " beta=1.0", gemm},
    {"GroupedMatMul", "x w groups bias?", "transB=0", grouped_matmul},
    {"Einsum", "operands*", "equation", .formula = "einsum(operands, equation)"},
    {"Det", "x", .formula = "det(x)"},
    {"com.microsoft.FusedMatMul", "a b", SCALED " transBatchA=0 transBatchB=0", fused_matmul},
    {0},
};

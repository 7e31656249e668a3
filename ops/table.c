/* The table of operators, which has a file for each family. */
#include "ops/families.h"
#include "ops/operator.h"

static const rxj_family families[] = {
    {"Elementwise", rxj_elementwise_rows},
    {"Making tensors", rxj_creation_rows},
    {"Shapes", rxj_shape_rows},
    {"Joining, slicing and padding", rxj_slice_rows},
    {"Gathering", rxj_gather_rows},
    {"Reductions and scans", rxj_reduction_rows},
    {"Products", rxj_product_rows},
    {"Quantised weights", rxj_quantized_rows},
    {"Convolutions", rxj_convolution_rows},
    {"Pooling", rxj_pooling_rows},
    {"Softmax, norms and losses", rxj_norm_rows},
    {"Special functions", rxj_special_rows},
    {"Sorting and searching", rxj_sorting_rows},
    {"Sizes that depend on data", rxj_mask_rows},
    {"Resizing", rxj_resize_rows},
    {"Sampling", rxj_sampling_rows},
    {"Regions of interest", rxj_region_rows},
    {"Suppressing boxes", rxj_suppression_rows},
    {"Single-shot detection", rxj_detection_rows},
    {"Patches and strided views", rxj_patch_rows},
    {"Fourier transforms", rxj_fourier_rows},
    {"Linear algebra", rxj_linear_algebra_rows},
    {"Orthogonal factors", rxj_factorization_rows},
    {"Recurrent layers", rxj_recurrent_rows},
    {"Random numbers", rxj_random_rows},
    {"Collectives", rxj_collective_rows},
};

const rxj_family *rxj_family_at(size_t index) {
    return index < RXJ_COUNT(families) ? &families[index] : NULL;
}

rxj_operator_row *rxj_find_operator(const char *name) {
    for (size_t i = 0; i < RXJ_COUNT(families); i++)
        for (rxj_operator_row *row = families[i].rows; row->name; row++)
            if (rxj_is(row->name, name))
                return row;
    return NULL;
}

rxj_operator_row *rxj_operator_of(rxj_expr *e) {
    bool may_have_row = rxj_is_op(e, RXJ_OP_UNKNOWN) || rxj_is_op(e, RXJ_OP_RESHAPE);
    return may_have_row && rxj_starts_with(e->call->name, "R.")
               ? rxj_find_operator(e->call->name + strlen("R."))
               : NULL;
}

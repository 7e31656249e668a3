/* The table of ONNX's operators, which has a file for each family. */
#include "import/onnx/families.h"

static const rxj_onnx_family families[] = {
    {"Elementwise", rxj_onnx_elementwise_rows},
    {"Making tensors", rxj_onnx_creation_rows},
    {"Shapes", rxj_onnx_shape_rows},
    {"Indexing and sorting", rxj_onnx_indexing_rows},
    {"Reductions and scans", rxj_onnx_reduction_rows},
    {"Softmax, norms and losses", rxj_onnx_norm_rows},
    {"Products", rxj_onnx_product_rows},
    {"Convolutions and pooling", rxj_onnx_window_rows},
    {"Images and signals", rxj_onnx_image_rows},
    {"Recurrent layers", rxj_onnx_recurrent_rows},
    {"Attention", rxj_onnx_attention_rows},
    {"ONNX Runtime's attention", rxj_onnx_fused_attention_rows},
    {"Quantisation", rxj_onnx_quantised_rows},
    {"Packed weights", rxj_onnx_packing_rows},
    {"Control flow", rxj_onnx_control_rows},
    {"Sequences and optionals", rxj_onnx_sequence_rows},
};

const rxj_onnx_family *rxj_onnx_family_at(size_t index) {
    return index < RXJ_COUNT(families) ? &families[index] : NULL;
}

rxj_onnx_row *rxj_onnx_find_row(const char *name) {
    for (size_t i = 0; i < RXJ_COUNT(families); i++)
        for (rxj_onnx_row *row = families[i].rows; row->name; row++)
            if (rxj_is(row->name, name))
                return row;
    return NULL;
}

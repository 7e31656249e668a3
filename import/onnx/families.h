/* Each family's rows. */
#pragma once

#include "import/onnx/converter.h"

extern rxj_onnx_row rxj_onnx_elementwise_rows[];
extern rxj_onnx_row rxj_onnx_creation_rows[];
extern rxj_onnx_row rxj_onnx_shape_rows[];
extern rxj_onnx_row rxj_onnx_indexing_rows[];
extern rxj_onnx_row rxj_onnx_reduction_rows[];
extern rxj_onnx_row rxj_onnx_norm_rows[];
extern rxj_onnx_row rxj_onnx_product_rows[];
extern rxj_onnx_row rxj_onnx_window_rows[];
extern rxj_onnx_row rxj_onnx_image_rows[];
extern rxj_onnx_row rxj_onnx_recurrent_rows[];
extern rxj_onnx_row rxj_onnx_attention_rows[];
extern rxj_onnx_row rxj_onnx_fused_attention_rows[];
extern rxj_onnx_row rxj_onnx_quantised_rows[];
extern rxj_onnx_row rxj_onnx_packing_rows[];
extern rxj_onnx_row rxj_onnx_control_rows[];
extern rxj_onnx_row rxj_onnx_sequence_rows[];

/* Convolutions, for the quantised ones. */
#pragma once

#include "import/onnx/converter.h"

#define RXJ_ONNX_WINDOW "auto_pad=NOTSET pads? strides? dilations? kernel_shape?"

/* By the node's RXJ_ONNX_WINDOW and group. `bias` and `dtype`, that of the result, may be NULL. */
rxj_expr *rxj_onnx_convolve(rxj_conversion *n, rxj_expr *data, rxj_expr *weight, rxj_expr *bias,
                            rxj_expr *dtype);

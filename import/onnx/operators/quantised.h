/* What the operators on quantised and on packed tensors share. */
#pragma once

#include "import/onnx/converter.h"

/* `tensor`, which has an element for each `block` along `axis`, repeated to `length` there. */
rxj_expr *rxj_onnx_by_block(rxj_conversion *n, rxj_expr *tensor, size_t axis, rxj_expr *block,
                            rxj_expr *length);

/* How many bits the elements of an integer tensor had in the file. */
int rxj_onnx_bits_of(rxj_conversion *n, rxj_expr *tensor);

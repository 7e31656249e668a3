/* Each family's rows. */
#pragma once

#include "ops/operator.h"

extern rxj_operator_row rxj_elementwise_rows[];
extern rxj_operator_row rxj_creation_rows[];
extern rxj_operator_row rxj_shape_rows[];
extern rxj_operator_row rxj_slice_rows[];
extern rxj_operator_row rxj_gather_rows[];
extern rxj_operator_row rxj_reduction_rows[];
extern rxj_operator_row rxj_product_rows[];
extern rxj_operator_row rxj_convolution_rows[];
extern rxj_operator_row rxj_pooling_rows[];
extern rxj_operator_row rxj_norm_rows[];

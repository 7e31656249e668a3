/* Each family's rows. */
#pragma once

#include "ops/row.h"

extern rxj_operator_row rxj_elementwise_rows[];
extern rxj_operator_row rxj_creation_rows[];
extern rxj_operator_row rxj_shape_rows[];
extern rxj_operator_row rxj_slice_rows[];
extern rxj_operator_row rxj_gather_rows[];
extern rxj_operator_row rxj_reduction_rows[];
extern rxj_operator_row rxj_product_rows[];
extern rxj_operator_row rxj_quantized_rows[];
extern rxj_operator_row rxj_convolution_rows[];
extern rxj_operator_row rxj_pooling_rows[];
extern rxj_operator_row rxj_norm_rows[];
extern rxj_operator_row rxj_special_rows[];
extern rxj_operator_row rxj_sorting_rows[];
extern rxj_operator_row rxj_mask_rows[];
extern rxj_operator_row rxj_resize_rows[];
extern rxj_operator_row rxj_sampling_rows[];
extern rxj_operator_row rxj_region_rows[];
extern rxj_operator_row rxj_suppression_rows[];
extern rxj_operator_row rxj_detection_rows[];
extern rxj_operator_row rxj_patch_rows[];
extern rxj_operator_row rxj_fourier_rows[];
extern rxj_operator_row rxj_linear_algebra_rows[];
extern rxj_operator_row rxj_factorization_rows[];
extern rxj_operator_row rxj_recurrent_rows[];
extern rxj_operator_row rxj_random_rows[];
extern rxj_operator_row rxj_collective_rows[];

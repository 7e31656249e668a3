/* Numbers as they lie in memory. */
#pragma once

#include "ir/expr.h"

/* A zeroed CPU tensor in the arena. `dims` are constants. */
DLTensor *rxj_new_tensor(rxj_context *c, rxj_loc loc, DLDataType dtype, const int64_t *dims,
                         size_t rank);

/* `number` is an RXJ_INT or an RXJ_FLOAT, and is converted to the tensor's dtype. */
void rxj_set_element(DLTensor *tensor, size_t index, rxj_expr *number);
rxj_expr *rxj_get_element(rxj_context *c, const DLTensor *tensor, size_t index);

/* The bits of the nearest value in a float type of any width, and the inverse. */
uint64_t rxj_float_to_bits(DLDataType dtype, double value);
double rxj_float_from_bits(DLDataType dtype, uint64_t bits);

rxj_expr *rxj_constant(rxj_context *c, const DLTensor *tensor);

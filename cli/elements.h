/* Single elements of compact CPU tensors, whatever their dtype. */
#pragma once

#include "common.h"

#include <stdio.h>

bool is_real(DLDataType dtype);

size_t element_count(const DLTensor *tensor);
void *element_at(const DLTensor *tensor, size_t index);

/* `load_integer` is for integers and bools, and wraps a uint64. `load_real` is for any dtype. */
int64_t load_integer(const DLTensor *tensor, size_t index);
double load_real(const DLTensor *tensor, size_t index);

/* Each is for its own dtypes, and `value` must be in their range. 16-bit floats are truncated. */
void store_integer(const DLTensor *tensor, size_t index, int64_t value);
void store_real(const DLTensor *tensor, size_t index, double value);

void print_element(const DLTensor *tensor, size_t index);

/* Such as "float32 (2, 3)". */
void print_tensor_type(FILE *stream, const DLTensor *tensor);

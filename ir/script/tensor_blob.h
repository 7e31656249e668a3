/* A tensor as TVM serialises it, in base64. */
#pragma once

#include "ir/containers.h"

const DLTensor *rxj_decode_tensor(rxj_context *c, rxj_loc loc, const char *base64, size_t size);
void rxj_encode_tensor(rxj_context *c, const DLTensor *tensor, rxj_string *out);

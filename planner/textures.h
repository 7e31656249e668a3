#pragma once

#include "ir/relax.h"

/* An OpenCL texture's size, with its rows padded. NULL for any other tensor. */
rxj_expr *rxj_texture_bytes(rxj_context *c, rxj_device device, rxj_type *type);

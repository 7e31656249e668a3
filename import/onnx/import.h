/* From an ONNX model to a Relax module, whose function `main` has the weights attached. */
#pragma once

#include "import/onnx/files.h"
#include "ir/relax.h"

/* The context's source has the model's name and no text. Each node becomes a place in it. */
const rxj_program *rxj_import_onnx(rxj_context *c, const rxj_onnx_request *request,
                                   rxj_onnx_files *files);

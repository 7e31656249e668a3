/* The memory that a model's weights lie in: its mapped files, and copies of what is misaligned. */
#pragma once

#include "import/onnx/model.h"

#include <relaxjit/relaxjit.h>

/* Where the model is, and what its inputs' shapes are to be. */
typedef struct rxj_onnx_request {
    const char *path; /* NULL if the model is `bytes` */
    rxj_onnx_bytes bytes;
    const rxj_input_shape *shapes;
    size_t shape_count;
} rxj_onnx_request;

/* It outlasts the import, and belongs to the module. Zeroed, it holds nothing. */
typedef struct rxj_onnx_files {
    struct rxj_onnx_region *regions;
    char *free_start; /* for copies */
    size_t free_bytes;
} rxj_onnx_files;

rxj_onnx_bytes rxj_onnx_map_model(rxj_context *c, rxj_onnx_files *files, const char *path);

/* The file that the model at `path` names as `location`, which must be in the model's folder. */
rxj_onnx_bytes rxj_onnx_map_data(rxj_context *c, rxj_onnx_files *files, const char *path,
                                 const char *location);

/* `bytes`, at a multiple of `alignment`, for as long as `files` and `c` last. */
const void *rxj_onnx_keep(rxj_context *c, rxj_onnx_files *files, rxj_onnx_bytes bytes,
                          size_t alignment);

/* An error if a file that weights lie in has been written to since it was mapped. */
rxj_status rxj_onnx_check_files(const rxj_onnx_files *files);

void rxj_onnx_release_files(rxj_onnx_files *files);

/* What the two tensor file formats share. Their errors leave out the path. */
#pragma once

#include "runtime/dtype.h"

#include <stdio.h>

/* Adds a tensor with the dtype and shape of `like`, for the reader to fill in. `available` is the
 * size of its data in the file, and must agree. */
rxj_status rxj_tensors_add(rxj_tensors *tensors, const char *name, const DLTensor *like,
                           uint64_t available, DLTensor **out);

rxj_status rxj_npz_read(const char *path, rxj_tensors *tensors);
rxj_status rxj_npz_write(const char *path, const char *const *names, const DLTensor *tensors,
                         size_t count);

rxj_status rxj_safetensors_read(const char *path, rxj_tensors *tensors);
rxj_status rxj_safetensors_write(const char *path, const char *const *names,
                                 const DLTensor *tensors, size_t count);

/* The error that errno describes. */
__attribute__((returns_nonnull)) rxj_status rxj_file_error(void);

/* Writes `header` and then the tensors' data beside `path`, and renames the finished file. */
rxj_status rxj_write_whole(const char *path, const char *header, size_t header_bytes,
                           const DLTensor *tensors, size_t count);

/* What the tensor file formats share. Their errors leave out the path. */
#pragma once

#include "runtime/dtype.h"
#include "runtime/files.h"

#include <stdio.h>

/* Adds a tensor with the dtype and shape of `like`, for the reader to fill in. `available` is the
 * size of its data in the file, and must agree. */
rxj_status rxj_tensors_add(rxj_tensors *tensors, const char *name, const DLTensor *like,
                           uint64_t available, DLTensor **out);

/* Adds only a name, for a sound tensor that no module can take. Takes over `refusal`. */
rxj_status rxj_tensors_add_refused(rxj_tensors *tensors, const char *name, rxj_status refusal);

rxj_status rxj_npz_read(const char *path, rxj_tensors *tensors);
rxj_status rxj_npz_write(const char *path, const char *const *names, const DLTensor *tensors,
                         size_t count);

rxj_status rxj_safetensors_read(const char *path, rxj_tensors *tensors);
rxj_status rxj_safetensors_write(const char *path, const char *const *names,
                                 const DLTensor *tensors, size_t count);

/* Reads only the tensors that are keys of `wanted`, each of which the file must have. */
struct json_t;
rxj_status rxj_safetensors_read_some(const char *path, struct json_t *wanted, rxj_tensors *tensors);

/* `path` is the index of a checkpoint in several .safetensors files, or a tensor-cache.json. */
rxj_status rxj_shards_read(const char *path, rxj_tensors *tensors);
rxj_status rxj_tensor_cache_read(const char *path, struct json_t *records, rxj_tensors *tensors);

/* Of a file that the index names, which must be in its folder. The caller frees `*out`. */
rxj_status rxj_shard_path(const char *index, const char *shard, char **out);

/* Writes `header` and then the tensors' data, whole or not at all. */
rxj_status rxj_write_whole(const char *path, const char *header, size_t header_bytes,
                           const DLTensor *tensors, size_t count);

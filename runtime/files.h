/* What every file of tensors shares, whatever its format. The errors leave out the path. */
#pragma once

#include "runtime/draft.h"
#include "runtime/status.h"

/* The error that errno describes. */
__attribute__((returns_nonnull)) rxj_status rxj_file_error(void);

/* A draft is renamed, which over a link or a pipe would put a plain file in its place. So if
 * `*path` exists it must lead to a regular file, and becomes that file's own path, in `resolved`.
 */
rxj_status rxj_resolve_output(const char **path, char resolved[PATH_MAX]);

/* A draft with the permissions of the file that it is to replace. */
rxj_status rxj_begin_tensor_file(const char *path, rxj_draft *out);

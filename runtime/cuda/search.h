/* Where NVIDIA's files are installed: by a toolkit, by pip or by conda. */
#pragma once

#include "runtime/status.h"

#include <limits.h>

/* The folder of the file that this code is in, or NULL. In a wheel it is
 * site-packages/relaxjit/lib. */
const char *rxj_own_folder(char folder[PATH_MAX]);

/* Returns true to end the search. */
typedef bool rxj_path_visitor(void *data, const char *path);

/* Visits each readable `file` of an installation, such as "lib/libcudart.so.12", the best first.
 * Returns whether the search was ended. */
bool rxj_find_cuda_file(const char *file, rxj_path_visitor *visit, void *data);

/* The same for a shared library, which is first visited by its `name` alone, for dlopen to find. */
bool rxj_find_cuda_library(const char *name, rxj_path_visitor *visit, void *data);

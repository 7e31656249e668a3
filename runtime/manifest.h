/* Reads a library's manifest. */
#pragma once

#include "runtime/executable.h"

typedef struct rxj_name_list {
    const char *const *at;
    size_t count;
} rxj_name_list;

/* What a library needs of the runtime and of its host. */
typedef struct rxj_needs {
    rxj_name_list imports, packed;
    rxj_cuda_code *cuda; /* but for the runtime's functions */
} rxj_needs;

/* The first CPU feature that the code needs and this machine lacks, or NULL. */
const char *rxj_lacking_feature(const rxj_library *library);

/* Fills in `executable` from its library and its constants, all but `packed`. */
rxj_status rxj_read_manifest(rxj_executable *executable, rxj_needs *out);

/* Has libzip write a new archive into a draft, and not into a temporary file of its own. */
#pragma once

#include "runtime/draft.h"

#include <zip.h>

typedef struct rxj_zip_sink {
    const rxj_draft *draft;
    zip_uint64_t position, size;
    zip_error_t error;
} rxj_zip_sink;

/* For zip_source_function_create. The caller begins and ends the draft. */
zip_int64_t rxj_serve_zip_sink(void *sink, void *data, zip_uint64_t length,
                               zip_source_cmd_t command);

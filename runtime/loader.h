/* Loads a library: checks that it can run here, and gives it what it imports. */
#pragma once

#include "runtime/executable.h"

/* As rxj_executable_load. `constants` stands in for the library's own. On success the executable
 * takes over `owner`. */
rxj_status rxj_load_library(const rxj_library *library, const void *const *constants,
                            const rxj_packed *functions, size_t count, rxj_code_owner owner,
                            rxj_executable **out);

/* For a library's own entry points: refuses an executable that was not loaded from it. */
rxj_status rxj_require_library(const rxj_executable *executable, const rxj_library *library);

/* Writing text, so that a failed write is noticed and damages nothing. */
#pragma once

#include "common.h"

/* Whether everything that was printed has been written. */
bool flush_stdout(void);

/* Writes to standard output if `path` is NULL. A regular file is replaced whole or not at all. */
bool write_text(const char *path, const rxj_text *text);

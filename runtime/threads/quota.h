/* The CPU time that control groups allow this process. */
#pragma once

#include <stddef.h>

/* The whole cores, at least 1, that the tightest quota on the process's group or on one above it
 * pays for, in version 1 or 2. SIZE_MAX if there is none. `root` goes before each path, and is ""
 * except in tests. */
size_t rxj_quota_cores(const char *root);

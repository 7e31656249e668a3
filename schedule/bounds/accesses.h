/* Goes through the accesses of a kernel, and decides for each index how it is kept in range. */
#pragma once

#include "schedule/bounds/size_checks.h"

/* Checks in the kernel, as it is written, what is neither proved nor added to `on_host`. NULL if
 * such a check would hide an index from an analysis that scheduling needs. */
struct rxj_kernel *rxj_check_written(rxj_kernel *kernel, rxj_size_checks *on_host);

/* Checks only what scheduling does away with, and marks the kernel with RXJ_CHECKED_ATTR for the
 * rest. With `is_strict`, a view must fit its data, and a kernel that is proved is not marked. */
struct rxj_kernel *rxj_defer_checks(rxj_context *c, rxj_kernel *kernel, bool is_strict);

/* The rest, if `written` is marked. Unless that was strict, the body then starts with what the host
 * can check. */
void rxj_check_scheduled(rxj_context *c, struct rxj_kernel *kernel, rxj_kernel *written);

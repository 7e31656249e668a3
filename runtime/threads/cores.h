/* How many threads to use, and on which cores. */
#pragma once

#include <sched.h>
#include <stddef.h>

typedef struct rxj_cores {
    cpu_set_t set;
    size_t count; /* of threads, with the calling one */
} rxj_cores;

/* If `wanted` is 0: a thread for each core of the calling thread, within any quota. Otherwise that
 * many, whatever the calling thread is bound to, but no more than the process has cores. */
rxj_cores rxj_choose_cores(size_t wanted);

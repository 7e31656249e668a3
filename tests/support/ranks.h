/* Ranks as child processes, with a communicator of a host's own, over sockets. */
#pragma once

#include "tests/support/run.h"

#include <relaxjit/ranks.h>

enum { MOST_RANKS = 4 };

typedef struct rank {
    int number, count;
    rxj_world *world; /* a body that releases it leaves NULL here */
    runner r;
} rank;

typedef struct job {
    int ranks, groups;
    rxj_executable *executables[MOST_RANKS]; /* by rank; NULL is the same as rank 0's */
    void (*body)(rank *self);
} job;

/* Gives each rank an instance, and fails unless all come to the end of `body`, or exit with 0. It
 * takes over the executables. */
void run_job(job what);

/* `source` has N for the number of ranks. `key` may be NULL. */
rxj_executable *compile_for_ranks(const char *source, int ranks, const char *key,
                                  const char *value);

/* This process as one of the ranks that a launcher started. */
#pragma once

#include "options.h"

#include <relaxjit/ranks.h>

/* Whether a path has "{rank}" in it, or --groups is given. */
bool asks_for_ranks(const options *asked);

/* Unless `*world` is there already. From then on messages name the rank. */
bool join_world(const options *asked, rxj_world **world);

/* `path` with the rank for each "{rank}", for `free`. NULL stays NULL. */
char *path_of_rank(const char *path, const rxj_world *world);

/* Whether this is the rank that prints. `world` may be NULL. */
bool is_first_rank(const rxj_world *world);

/* Whether it is this rank's job to write `path`: each has its own if "{rank}" is in it. */
bool writes(const rxj_world *world, const char *path);

/* Makes `*choice` that of rank 0 on every rank. */
bool follow_first_rank(rxj_world *world, bool *choice);

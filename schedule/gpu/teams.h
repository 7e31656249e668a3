/* How a stage's rows are shared out. A row is what one result is reduced from, or what one set of
 * statistics applies to. A team of threads takes a row, and its members take the columns in turn.
 */
#pragma once

#include "schedule/gpu/lanes.h"
#include "schedule/stage/flat.h"

typedef struct rxj_teams {
    /* Memory runs along a row axis, so neighbouring threads are in different teams. */
    bool are_interleaved;
    rxj_lane_split lanes; /* of that axis: a team takes a vector of rows */
    rxj_vars reused;      /* short axes that a team takes whole, to read its largest operand once */
    rxj_vars rows;        /* the axes that tell teams apart */
    int64_t members, per_block;
    int64_t parts;          /* how many teams share a row, each in a block of its own */
    int64_t unrolled_steps; /* a member's loop over its columns is unrolled if it has no more */
} rxj_teams;

rxj_teams rxj_choose_teams(const rxj_flat_stage *f);

/* The columns of a reduction, or of a map with statistics. */
rxj_vars rxj_columns_of(rxj_context *c, const rxj_stage *stage);

/* How a member takes a vector of those columns at once. */
rxj_lane_split rxj_column_lanes(const rxj_flat_stage *f, bool are_interleaved);

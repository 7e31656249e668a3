/* A packing in the making. It grows from the bottom up, so all that matters of the pieces placed is
 * the floor that they leave in each section. Every change can be undone. */
#pragma once

#include "planner/packing/effort.h"
#include "planner/packing/problem.h"

/* Of sections, inclusive. */
typedef struct rxj_span {
    size_t first, last;
} rxj_span;

typedef struct rxj_section {
    int64_t floor;
    int64_t unplaced_bytes;
    int64_t ties;     /* how many unplaced pieces it shares with the section before */
    size_t witness;   /* the piece that was last found to be low enough */
    int64_t activity; /* grows with each dead end here, and is not undone */
} rxj_section;

typedef struct rxj_piece_state {
    int64_t lowest;    /* the highest floor under it; once it is placed, its offset */
    int64_t banned_at; /* an offset that has been tried in vain, or -1 */
    int64_t is_placed;
} rxj_piece_state;

typedef struct rxj_board {
    rxj_context *c;
    rxj_effort *effort;
    rxj_problem problem;
    int64_t capacity;
    const rxj_indices *members;
    rxj_section *sections; /* with an empty one after the last */
    rxj_piece_state *states;
    RXJ_VEC(struct rxj_change) trail;
    rxj_span conflict; /* after a dead end: the sections whose state is enough to cause it */
} rxj_board;

rxj_board rxj_make_board(rxj_context *c, rxj_part part, int64_t capacity, rxj_effort *effort);

/* These return false at a dead end. A piece goes to its lowest offset, which must be the floor of
 * all of its sections. Raising a floor gives up the space below. */
bool rxj_board_place(rxj_board *b, size_t piece);
bool rxj_board_raise(rxj_board *b, rxj_span span, int64_t floor);

/* Rules out the piece's lowest offset. */
void rxj_board_ban(rxj_board *b, size_t piece);

/* Goes back to when the trail had `mark` entries. */
void rxj_board_undo(rxj_board *b, size_t mark);

void rxj_bump_activity(rxj_section *section);

static inline rxj_span rxj_span_of(const rxj_slab *piece) {
    return (rxj_span){piece->first, piece->last};
}

static inline rxj_span rxj_hull(rxj_span a, rxj_span b) {
    return (rxj_span){a.first < b.first ? a.first : b.first, a.last > b.last ? a.last : b.last};
}

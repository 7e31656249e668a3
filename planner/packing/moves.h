/* What to do next on a board. */
#pragma once

#include "planner/packing/board.h"

typedef enum rxj_move_kind {
    RXJ_ALL_PLACED,
    RXJ_DEAD_END,
    RXJ_RAISE_FLOOR, /* of `span`, to `floor` */
    RXJ_MUST_PLACE,  /* `piece` */
    RXJ_TRY_PLACING, /* `piece`, and if that fails, ban it there */
    RXJ_BAN,         /* what a failed try turns into */
} rxj_move_kind;

typedef struct rxj_move {
    rxj_move_kind kind;
    rxj_span span;    /* the sections that it changes */
    rxj_span grounds; /* those whose state it follows from */
    size_t piece;
    int64_t floor;
} rxj_move;

/* How guesses are made. No one way suits every problem, so each run of the search has its own. */
typedef struct rxj_heuristic {
    rxj_board *board;
    uint32_t urgency;    /* which rule picks the section */
    double *appeal;      /* of each piece */
    int64_t *more_picks; /* for each section: its candidates, less those of the one before */
} rxj_heuristic;

rxj_heuristic rxj_make_heuristic(rxj_board *board);
void rxj_vary_heuristic(rxj_heuristic *g);

rxj_move rxj_next_move(const rxj_heuristic *g);

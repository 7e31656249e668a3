/* Depth first, with two remedies for an early mistake. A dead end names the sections that caused
 * it, and the search jumps back over every move that changed none of them. And it often starts
 * again, with other tactics, remembering only which sections were to activity. */
#include "planner/packing/search.h"

#include "planner/packing/moves.h"

/* The dead ends that the shortest run may meet. */
enum { RUN_FAILURES = 100 };

typedef struct turn {
    rxj_move move;
    size_t mark; /* of the trail, before the move */
} turn;

typedef struct search {
    rxj_board board;
    rxj_heuristic heuristic;
    RXJ_VEC(turn) turns;
} search;

static void record(search *s, rxj_move move) {
    RXJ_PUSH(s->board.c, s->turns, {move, s->board.trail.count});
}

/* Returns false at a dead end. */
static bool play(search *s, rxj_move move) {
    if (move.kind == RXJ_DEAD_END) {
        s->board.conflict = move.grounds;
        return false;
    }
    record(s, move);
    return move.kind == RXJ_RAISE_FLOOR ? rxj_board_raise(&s->board, move.span, move.floor)
                                        : rxj_board_place(&s->board, move.piece);
}

/* Takes back the latest guess that had a part in the conflict. Returns false if there is none. */
static bool jump_back(search *s) {
    rxj_span conflict = s->board.conflict;
    while (s->turns.count) {
        turn undone = s->turns.at[--s->turns.count];
        rxj_move move = undone.move;
        rxj_board_undo(&s->board, undone.mark);
        if (move.span.last < conflict.first || conflict.last < move.span.first)
            continue;
        conflict = rxj_hull(conflict, move.grounds);
        if (move.kind == RXJ_TRY_PLACING) {
            record(s, (rxj_move){RXJ_BAN, move.span, conflict});
            rxj_board_ban(&s->board, move.piece);
            return true;
        }
    }
    return false;
}

static rxj_outcome run(search *s, int64_t failures) {
    rxj_effort *effort = s->board.effort;
    rxj_board_undo(&s->board, 0);
    s->turns.count = 0;
    rxj_vary_heuristic(&s->heuristic);
    while (failures > 0 && effort->steps > 0) {
        rxj_move move = rxj_next_move(&s->heuristic);
        if (move.kind == RXJ_ALL_PLACED)
            return RXJ_FITS;
        if (play(s, move))
            continue;
        if (!jump_back(s))
            return RXJ_CANNOT_FIT;
        failures--;
        effort->failures--;
    }
    return RXJ_UNDECIDED;
}

static rxj_outcome search_part(rxj_context *c, rxj_part part, int64_t capacity,
                               rxj_effort *effort) {
    search s = {rxj_make_board(c, part, capacity, effort)};
    s.heuristic = rxj_make_heuristic(&s.board);
    rxj_outcome outcome = RXJ_UNDECIDED;
    for (int64_t i = 1; outcome == RXJ_UNDECIDED && effort->failures > 0 && effort->steps > 0; i++)
        outcome = run(&s, RUN_FAILURES * rxj_luby(i));
    for (size_t i = 0; outcome == RXJ_FITS && i < part.slabs.count; i++)
        s.board.problem.origins[i]->offset = s.board.states[i].lowest;
    return outcome;
}

rxj_outcome rxj_search(rxj_context *c, rxj_part whole, int64_t capacity, rxj_effort *effort) {
    rxj_problem problem = rxj_make_problem(c, whole.slabs);
    effort->steps -= (int64_t)whole.slabs.count * 2 * RXJ_STEPS_TO_SORT;
    if (rxj_pair_count(&problem) > RXJ_MAX_PAIRS) {
        effort->steps = 0;
        return RXJ_UNDECIDED;
    }
    rxj_parts parts = rxj_split(c, &problem, whole.base);
    RXJ_EACH (part, parts) {
        rxj_outcome outcome = search_part(c, part, capacity, effort);
        if (outcome != RXJ_FITS)
            return outcome;
    }
    rxj_apply_offsets(&problem);
    return RXJ_FITS;
}

/* One parallel loop after another, handed from a caller to whichever workers turn up.
 *
 * A loop has a share of its iterations for each seat; the caller's seat is 0. A thread works
 * through its own share from the front, so it meets the same part of consecutive loops, and then
 * takes what is left of the others from the back. The caller waits for the pieces that workers have
 * taken, and never for a worker. */
#pragma once

#include "runtime/threads/wait.h"

#include <stdalign.h>
#include <stdbool.h>

enum { RXJ_MOST_SEATS = 256, RXJ_MOST_PIECES_A_SEAT = 16 };

/* Starts as zeros. A late worker may look at it at any time, so it is never freed. */
typedef struct rxj_loop_board {
    /* The caller writes these, and all but `notice` hold only while a piece is unfinished. */
    alignas(RXJ_APART) atomic_uint_least64_t notice; /* the loop's number, and how many seats */
    atomic_uint pieces_a_seat;
    rxj_task *task;
    void *_Atomic closure;
    int64_t count;

    alignas(RXJ_APART) atomic_uint finished; /* by workers, in all loops so far */
    atomic_bool caller_sleeps;

    alignas(RXJ_APART) unsigned taken; /* likewise; only the caller uses it */

    struct {
        alignas(RXJ_APART) atomic_uint_least64_t left; /* a loop's number, and a range of pieces */
    } shares[RXJ_MOST_SEATS];
} rxj_loop_board;

/* The caller's two steps. `count` is at least `seats * pieces_a_seat`. */
void rxj_post_loop(rxj_loop_board *board, rxj_task *task, void *closure, int64_t count,
                   unsigned seats, unsigned pieces_a_seat);
void rxj_finish_loop(rxj_loop_board *board);

/* A worker's part in the loop of `notice`, which may be long over. */
void rxj_help_loop(rxj_loop_board *board, uint64_t notice, unsigned seat);

/* For a child of fork, in which nobody will finish the loop. */
void rxj_abandon_loop(rxj_loop_board *board);

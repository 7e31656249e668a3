/* Posting a loop writes one cache line, however many seats it has. The shares are not reset: each
 * bears the number of the last loop that used it, and the first thread to find an older number
 * fills it. A loop ends only when all its shares bear its number and are empty, so a late worker
 * can take nothing from one that is over. The numbers have 54 bits, and do not wrap. */
#include "runtime/threads/loop.h"

enum {
    PIECE_BITS = 5,
    PIECE_MASK = (1 << PIECE_BITS) - 1,
    NUMBER_SHIFT = 2 * PIECE_BITS, /* in a notice and in a share */
    LOW_MASK = (1 << NUMBER_SHIFT) - 1,
    LEAST_PATIENCE = 20000, /* nanoseconds */
};

_Static_assert(RXJ_MOST_PIECES_A_SEAT < 1 << PIECE_BITS && RXJ_MOST_SEATS < 1 << NUMBER_SHIFT,
               "they fit below the number");

typedef struct pieces {
    unsigned begin, end;
} pieces;

static unsigned seats_of(uint64_t notice) {
    return notice & LOW_MASK;
}

static uint64_t next_notice(rxj_loop_board *board, unsigned seats) {
    return (atomic_load_explicit(&board->notice, memory_order_relaxed) | LOW_MASK) + 1 + seats;
}

/* A third of what is left: few calls of the task, and small pieces for the threads to end on. */
static pieces take(rxj_loop_board *board, uint64_t notice, unsigned seat, bool from_front) {
    atomic_uint_least64_t *share = &board->shares[seat].left;
    uint64_t number = notice & ~(uint64_t)LOW_MASK;
    uint64_t seen = atomic_load_explicit(share, memory_order_relaxed);
    while (seen <= (number | LOW_MASK)) {
        pieces left = {seen >> PIECE_BITS & PIECE_MASK, seen & PIECE_MASK};
        if (seen < number)
            left = (pieces){0, atomic_load_explicit(&board->pieces_a_seat, memory_order_relaxed)};
        unsigned count = (left.end - left.begin + 2) / 3;
        if (!count)
            break;
        unsigned cut = from_front ? left.begin + count : left.end - count;
        pieces front = {left.begin, cut}, back = {cut, left.end}, rest = from_front ? back : front;
        if (atomic_compare_exchange_weak(share, &seen,
                                         number | rest.begin << PIECE_BITS | rest.end))
            return from_front ? front : back;
    }
    return (pieces){0};
}

/* Runs pieces of one share until it is empty, and returns how many. */
static unsigned drain(rxj_loop_board *board, uint64_t notice, unsigned seat, bool is_own) {
    unsigned done = 0;
    for (pieces p; (p = take(board, notice, seat, is_own)).end; done += p.end - p.begin) {
        int64_t each = atomic_load_explicit(&board->pieces_a_seat, memory_order_relaxed);
        int64_t first = seat * each, all = seats_of(notice) * each;
        board->task(atomic_load_explicit(&board->closure, memory_order_relaxed),
                    board->count * (first + p.begin) / all, board->count * (first + p.end) / all);
    }
    return done;
}

void rxj_help_loop(rxj_loop_board *board, uint64_t notice, unsigned seat) {
    unsigned seats = seats_of(notice);
    __builtin_prefetch(atomic_load_explicit(&board->closure, memory_order_relaxed));
    for (unsigned i = 0; seat < seats && i < seats; i++) {
        unsigned done = drain(board, notice, (seat + i) % seats, i == 0);
        if (!done)
            continue;
        board->finished += done;
        if (board->caller_sleeps)
            rxj_wake(&board->finished);
    }
}

void rxj_post_loop(rxj_loop_board *board, rxj_task *task, void *closure, int64_t count,
                   unsigned seats, unsigned pieces_a_seat) {
    rxj_prefetch_for_write(&board->shares[0]);
    uint64_t notice = next_notice(board, seats);
    board->task = task;
    board->count = count;
    atomic_store_explicit(&board->closure, closure, memory_order_relaxed);
    atomic_store_explicit(&board->pieces_a_seat, pieces_a_seat, memory_order_relaxed);
    board->notice = notice;
}

static bool spin_until_finished(rxj_loop_board *board) {
    for (int i = 0; i < RXJ_SPINS; i++) {
        if (board->finished == board->taken)
            return true;
        rxj_pause();
    }
    return false;
}

/* A worker that needs longer for its last pieces than the caller did for all of its own has
 * probably lost its core. Sleeping offers it this one. */
static void wait_for_workers(rxj_loop_board *board, int64_t start) {
    if (spin_until_finished(board))
        return;
    int64_t now = rxj_rt_clock(), end = now + (now - start) + LEAST_PATIENCE;
    while (rxj_rt_clock() < end)
        if (spin_until_finished(board))
            return;
    board->caller_sleeps = true;
    for (unsigned seen; (seen = board->finished) != board->taken;)
        rxj_sleep_while(&board->finished, seen);
    board->caller_sleeps = false;
}

void rxj_finish_loop(rxj_loop_board *board) {
    int64_t start = rxj_rt_clock();
    uint64_t notice = atomic_load_explicit(&board->notice, memory_order_relaxed);
    unsigned seats = seats_of(notice), by_workers = seats * board->pieces_a_seat;
    for (unsigned seat = 0; seat < seats; seat++)
        by_workers -= drain(board, notice, seat, seat == 0);
    board->taken += by_workers;
    if (by_workers)
        wait_for_workers(board, start);
}

void rxj_abandon_loop(rxj_loop_board *board) {
    board->notice = next_notice(board, 0);
    board->taken = board->finished;
    board->caller_sleeps = false;
}

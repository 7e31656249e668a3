/* Cutting a parallel loop into pieces, for the host's pool or for the process's workers. */
#include "runtime/instance.h"

typedef struct parallel_loop {
    rxj_task *task;
    void *closure;
    int64_t count, grain;
    int64_t seats, pieces_a_seat;
} parallel_loop;

/* Whether it is worth sharing. */
static bool cut(parallel_loop *loop, int64_t threads) {
    int64_t pieces = loop->count / loop->grain;
    loop->seats = rxj_min(threads, pieces);
    loop->pieces_a_seat = rxj_min(pieces / loop->seats, RXJ_MOST_PIECES_A_SEAT);
    return loop->seats > 1;
}

static void run_piece(void *context, size_t piece) {
    const parallel_loop *loop = context;
    int64_t index = (int64_t)piece, pieces = loop->seats * loop->pieces_a_seat;
    loop->task(loop->closure, loop->count * index / pieces, loop->count * (index + 1) / pieces);
}

static void run_on_team(const rxj_client *client, const parallel_loop *loop, rxj_task *task,
                        void *closure) {
    rxj_run_on_team(client, task, closure, loop->count, (unsigned)loop->seats,
                    (unsigned)loop->pieces_a_seat);
}

/* ---- In a host that has ThreadSanitizer ---- */

/* It cannot see the atomics of an ordinary build that put each piece after a loop's start and
 * before its end, so it is told. Pieces stay unordered among themselves. */
typedef struct watched_loop {
    const parallel_loop *loop;
    char start, end; /* only their addresses count */
} watched_loop;

static void run_watched_range(void *closure, int64_t begin, int64_t end) {
    watched_loop *watched = closure;
    __tsan_acquire(&watched->start);
    watched->loop->task(watched->loop->closure, begin, end);
    __tsan_release(&watched->end);
}

static void run_watched(const rxj_client *client, const parallel_loop *loop) {
    watched_loop watched = {loop};
    __tsan_release(&watched.start);
    run_on_team(client, loop, run_watched_range, &watched);
    __tsan_acquire(&watched.end);
}

/* A build that has the sanitizer itself tells it nothing, so that it checks those atomics. */
static bool must_tell_sanitizer(void) {
#ifdef __SANITIZE_THREAD__
    return false;
#else
    return __tsan_acquire;
#endif
}

/* ---- Choosing ---- */

static int64_t threads_at_hand(rxj_instance *instance) {
    return instance->options.parallel_for ? (int64_t)instance->options.threads
                                          : rxj_claim_team(&instance->client);
}

void rxj_rt_parallel(rxj_env *env, rxj_task *task, void *closure, int64_t count, int64_t grain) {
    rxj_instance *instance = rxj_instance_of(env);
    const rxj_instance_options *options = &instance->options;
    parallel_loop loop = {task, closure, count, rxj_max(grain, 1)};
    if (count / 2 < loop.grain || !cut(&loop, threads_at_hand(instance)))
        task(closure, 0, count);
    else if (options->parallel_for)
        options->parallel_for(options->parallel_data, run_piece, &loop,
                              (size_t)(loop.seats * loop.pieces_a_seat));
    else if (must_tell_sanitizer())
        run_watched(&instance->client, &loop);
    else
        run_on_team(&instance->client, &loop, task, closure);
}

/* A call holds a team: a board for its loops, and the workers that watch it. A team that is
 * released keeps its workers until another needs them, so calls that follow each other find them
 * awake and in the same seats. Workers never wait for the lock. */
#include "runtime/threads/workers.h"

#include "runtime/threads/forks.h"
#include "runtime/threads/quota.h"

#include <signal.h>

enum {
    MOST_TEAMS = 64, /* further callers work alone */
    MOST_WORKERS = CPU_SETSIZE,
    /* Nanoseconds without a loop, after which a worker lets other threads go first, and sleeps. */
    YIELD_AFTER = 10000,
    SLEEP_AFTER_CALL = 200000,
    SLEEP_WITHIN_CALL = 2000000,
};

typedef struct worker {
    alignas(RXJ_APART) struct rxj_team *_Atomic team; /* NULL for a spare one */
    atomic_uint seat;
    atomic_uint is_asleep;
    atomic_bool must_move, must_end;

    cpu_set_t allowed, bound; /* its own: where it may run, and where it last bound itself */

    pthread_t thread;
    cpu_set_t cores;
    struct worker *next; /* in the seat before, or among the spare ones */
} worker;

typedef struct rxj_team {
    rxj_loop_board board;
    alignas(RXJ_APART) atomic_int callers_core;
    alignas(RXJ_APART) rxj_client *_Atomic holder;
    atomic_uint worker_count;
    atomic_bool may_have_sleepers;

    worker *last;
    size_t most_workers, due_workers;
    cpu_set_t cores;
} team;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static team teams[MOST_TEAMS];
static worker workers[MOST_WORKERS];
static atomic_size_t worker_count;
static unsigned forks;
static bool has_lost_workers; /* in one of those */

static struct pool {
    size_t client_count, team_count;
    cpu_set_t cores; /* of all clients */
    size_t capacity; /* the threads that may run at once, callers included */
    worker *spare;
} pool;

/* A call may come from a packed function of another. */
static _Thread_local rxj_client *calling;

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* ---- A worker ---- */

typedef struct watch {
    team *team;
    uint64_t notice; /* the last that was seen there */
} watch;

static bool has_news(const worker *self, watch seen) {
    return self->team != seen.team || (seen.team && seen.team->board.notice != seen.notice) ||
           self->must_end;
}

/* Whether news came. On a busy core, yielding also makes the worker lose its turn here, where
 * nobody waits for it, rather than in the middle of a piece. */
static bool spin_for_news(const worker *self, watch seen) {
    for (int64_t start = 0;;) {
        for (int i = 0; i < RXJ_SPINS; i++) {
            if (has_news(self, seen))
                return true;
            rxj_pause();
        }
        int64_t now = rxj_rt_clock();
        start = start ? start : now;
        if (now - start > SLEEP_AFTER_CALL &&
            (now - start > SLEEP_WITHIN_CALL || !seen.team->holder))
            return false;
        if (now - start > YIELD_AFTER)
            sched_yield();
    }
}

/* Whoever brings news does so first and looks at these flags second, so one sees the other. */
static void sleep_until_news(worker *self, watch seen) {
    self->is_asleep = true;
    if (seen.team)
        seen.team->may_have_sleepers = true;
    if (!has_news(self, seen))
        rxj_sleep_while(&self->is_asleep, true);
    self->is_asleep = false;
}

static void take_new_cores(worker *self) {
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    self->allowed = self->cores;
    self->must_move = false;
    pthread_mutex_unlock(&lock);
}

/* Linux often wakes a thread on its waker's core, and is slow to part the two. There a worker would
 * only take turns with its caller, so it rules that core out until they meet on another. A binding
 * from outside, as by `taskset -a`, stands. */
static void keep_to_cores(worker *self, const team *t) {
    int avoided = t->callers_core;
    if (!self->must_move && sched_getcpu() != avoided)
        return;
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0 && !CPU_EQUAL(&cores, &self->bound))
        self->allowed = cores;
    if (self->must_move)
        take_new_cores(self);
    cores = self->allowed;
    CPU_CLR((size_t)avoided, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
    sched_getaffinity(0, sizeof self->bound, &self->bound);
}

static void *work(void *data) {
    worker *self = data;
    pthread_setname_np(pthread_self(), "relaxjit");
    while (!self->must_end) {
        watch seen = {self->team};
        if (seen.team) {
            seen.notice = seen.team->board.notice;
            keep_to_cores(self, seen.team);
            rxj_help_loop(&seen.team->board, seen.notice, self->seat);
        }
        if (!seen.team || !spin_for_news(self, seen))
            sleep_until_news(self, seen);
    }
    return NULL;
}

static void wake(worker *w) {
    if (w->is_asleep && atomic_exchange(&w->is_asleep, false))
        rxj_wake(&w->is_asleep);
}

/* ---- Starting and ending workers ---- */

/* Signals for the process go to the host's threads. Faults and profilers' ticks are a thread's. */
static bool start_thread(worker *w) {
    static const int own[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof own / sizeof *own; i++)
        sigdelset(&blocked, own[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    bool has_started = pthread_create(&w->thread, NULL, work, w) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started;
}

static void move_to_cores(worker *w, const cpu_set_t *cores) {
    if (CPU_EQUAL(&w->cores, cores))
        return;
    w->cores = *cores;
    w->must_move = true;
}

static void make_spare(worker *w) {
    w->team = NULL;
    w->next = pool.spare;
    pool.spare = w;
}

/* If there is no thread to be had, the pool stays as large as it is. ThreadSanitizer would end a
 * process that started one after losing some in a fork. */
static bool add_worker(const cpu_set_t *cores) {
    worker *w = &workers[worker_count];
    *w = (worker){.cores = *cores};
    if ((has_lost_workers && __tsan_acquire) || !start_thread(w)) {
        pool.capacity = worker_count + 1;
        return false;
    }
    worker_count++;
    pthread_setaffinity_np(w->thread, sizeof *cores, cores);
    make_spare(w);
    return true;
}

static void forget_workers(void) {
    for (team *t = teams; t < teams + pool.team_count; t++) {
        rxj_abandon_loop(&t->board);
        t->holder = NULL;
        t->worker_count = 0;
        t->last = NULL;
    }
    worker_count = 0;
    pool = (struct pool){0};
}

static void end_workers(void) {
    for (size_t i = 0; i < worker_count; i++) {
        workers[i].must_end = true;
        wake(&workers[i]);
    }
    for (size_t i = 0; i < worker_count; i++)
        pthread_join(workers[i].thread, NULL);
    forget_workers();
}

static void after_fork_in_child(void) {
    forks++;
    has_lost_workers |= worker_count > 0;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER; /* a worker may have had it */
    calling = NULL;
    forget_workers();
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* ---- Dealing ---- */

static void unseat_last(team *t) {
    worker *w = t->last;
    t->last = w->next;
    t->worker_count--;
    make_spare(w);
}

static bool find_spare(const cpu_set_t *cores) {
    for (team *t = teams; !pool.spare && t < teams + pool.team_count; t++)
        if (!t->holder && t->last)
            unseat_last(t);
    return pool.spare || add_worker(cores);
}

static void seat_spare(team *t) {
    worker *w = pool.spare;
    pool.spare = w->next;
    w->next = t->last;
    t->last = w;
    move_to_cores(w, &t->cores);
    w->seat = ++t->worker_count;
    w->team = t;
    t->may_have_sleepers = true;
}

/* The cores that the callers leave go round the teams, one at a time. */
static void count_due_workers(team *const *held, size_t count) {
    size_t left = pool.capacity - least(count, pool.capacity);
    for (size_t i = 0; i < count; i++)
        held[i]->due_workers = 0;
    for (size_t before = 0; left && left != before;) {
        before = left;
        for (size_t i = 0; left && i < count; i++)
            if (held[i]->due_workers < held[i]->most_workers) {
                held[i]->due_workers++;
                left--;
            }
    }
}

static void deal(void) {
    team *held[MOST_TEAMS];
    size_t count = 0;
    for (team *t = teams; t < teams + pool.team_count; t++)
        if (t->holder)
            held[count++] = t;
    count_due_workers(held, count);
    for (size_t i = 0; i < count; i++)
        while (held[i]->worker_count > held[i]->due_workers)
            unseat_last(held[i]);
    for (size_t i = 0; i < count; i++)
        while (held[i]->worker_count < held[i]->due_workers && find_spare(&held[i]->cores))
            seat_spare(held[i]);
}

/* ---- Clients ---- */

static bool is_enrolled(const rxj_client *client) {
    return client->team && client->forks == forks;
}

void rxj_enrol(rxj_client *client, size_t wanted) {
    *client = (rxj_client){wanted, rxj_choose_cores(wanted), .forks = forks};
    size_t threads = client->cores.count = least(client->cores.count, RXJ_MOST_SEATS);
    if (threads == 1)
        return;
    size_t quota = rxj_quota_cores("");
    rxj_lock(&lock);
    client->team = teams;
    pool.client_count++;
    CPU_OR(&pool.cores, &pool.cores, &client->cores.set);
    size_t shared = least((size_t)CPU_COUNT(&pool.cores), quota);
    size_t capacity = shared > threads ? shared : threads;
    pool.capacity = capacity > pool.capacity ? capacity : pool.capacity;
    while (worker_count + 1 < threads && add_worker(&client->cores.set))
        ;
    rxj_unlock(&lock);
}

void rxj_withdraw(rxj_client *client) {
    rxj_release_team(client);
    if (!is_enrolled(client))
        return;
    rxj_lock(&lock);
    if (--pool.client_count == 0)
        end_workers();
    rxj_unlock(&lock);
}

static team *find_free_team(team *preferred) {
    team *t = preferred->holder ? teams : preferred;
    while (t < teams + MOST_TEAMS && t->holder)
        t++;
    if (t == teams + MOST_TEAMS)
        return NULL;
    if (t == teams + pool.team_count)
        pool.team_count++;
    return t;
}

static void hold(rxj_client *client, team *t) {
    client->team = t;
    t->holder = client;
    t->most_workers = client->cores.count - 1;
    if (!CPU_EQUAL(&t->cores, &client->cores.set)) {
        t->cores = client->cores.set;
        for (worker *w = t->last; w; w = w->next)
            move_to_cores(w, &t->cores);
    }
    deal();
}

/* A child of fork may have been given other cores. */
static void begin_calling(rxj_client *client) {
    if (calling)
        rxj_release_team(calling);
    if (client->forks != forks)
        rxj_enrol(client, client->wanted);
    if (!client->team)
        return;
    calling = client;
    rxj_lock(&lock);
    team *t = find_free_team(client->team);
    if (t)
        hold(client, t);
    rxj_unlock(&lock);
}

static bool holds_team(const rxj_client *client) {
    return client->team && client->team->holder == client;
}

unsigned rxj_claim_team(rxj_client *client) {
    if (!holds_team(client) && calling != client)
        begin_calling(client);
    return holds_team(client) ? client->team->worker_count + 1 : 1;
}

void rxj_release_team(rxj_client *client) {
    if (calling == client)
        calling = NULL;
    if (!holds_team(client))
        return;
    rxj_lock(&lock);
    client->team->holder = NULL;
    deal();
    rxj_unlock(&lock);
}

void rxj_run_on_team(const rxj_client *client, rxj_task *task, void *closure, int64_t count,
                     unsigned seats, unsigned pieces_a_seat) {
    team *t = client->team;
    int core = sched_getcpu();
    if (t->callers_core != core)
        t->callers_core = core;
    rxj_post_loop(&t->board, task, closure, count, seats, pieces_a_seat);
    if (t->may_have_sleepers && atomic_exchange(&t->may_have_sleepers, false))
        for (size_t i = 0; i < worker_count; i++)
            if (workers[i].team == t)
                wake(&workers[i]);
    rxj_finish_loop(&t->board);
}

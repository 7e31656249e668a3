/* Races the workers against builds of pthreadpool, on two threads. A call is 24 loops of 32 pieces.
 * usage: bench.pools [LIBRARY]...    such as libpthreadpool.so.0, or PyTorch's libtorch_cpu.so */
#include "runtime/threads/workers.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

enum { THREADS = 2, LOOPS = 24, PIECES = 32, STEPS = 1500, MOST_CALLS = 1 << 16 };

static int steps; /* in a piece */

/* NULL for our own workers. */
static void *(*create)(size_t threads);
static void (*parallelize)(void *pool, void (*task)(void *, size_t), void *, size_t, uint32_t);

typedef struct caller {
    rxj_client client;
    void *pool;
    size_t calls;
    int64_t times[MOST_CALLS]; /* sorted */
} caller;

static void run_piece(void *unused, size_t piece) {
    (void)unused;
    for (int i = 0; i < steps; i++) {
        piece = piece * 3 + 1;
        __asm__ volatile("" : "+r"(piece));
    }
}

static void run_range(void *unused, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++)
        run_piece(unused, (size_t)i);
}

static void call(caller *c) {
    for (int i = 0; i < LOOPS; i++)
        if (create)
            parallelize(c->pool, run_piece, NULL, PIECES, 0);
        else if (rxj_claim_team(&c->client) > 1)
            rxj_run_on_team(&c->client, run_range, NULL, PIECES, THREADS, PIECES / THREADS);
        else
            run_range(NULL, 0, PIECES);
    rxj_release_team(&c->client);
}

static int shorter_first(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void *call_for_a_while(void *data) {
    caller *c = data;
    int64_t end = rxj_rt_clock() + 500000000;
    c->calls = 0;
    for (int64_t start; c->calls < MOST_CALLS && (start = rxj_rt_clock()) < end; c->calls++) {
        call(c);
        c->times[c->calls] = rxj_rt_clock() - start;
    }
    qsort(c->times, c->calls, sizeof *c->times, shorter_first);
    return NULL;
}

static double microseconds(caller *c, size_t percentile) {
    call_for_a_while(c);
    size_t rank = c->calls * percentile / 100;
    return (double)c->times[rank] / 1e3;
}

static pid_t keep_busy(size_t core) {
    pid_t child = fork();
    if (child == 0) {
        cpu_set_t one = {0};
        CPU_SET(core, &one);
        sched_setaffinity(0, sizeof one, &one);
        for (alarm(10);;)
            run_piece(NULL, 0);
    }
    return child;
}

static void race_when_busy(caller *c) {
    rxj_cores cores = rxj_choose_cores(0);
    pid_t children[CPU_SETSIZE];
    for (size_t core = 0; core < CPU_SETSIZE; core++)
        children[core] = CPU_ISSET(core, &cores.set) ? keep_busy(core) : 0;
    double p99 = microseconds(c, 99);
    for (size_t core = 0; core < CPU_SETSIZE; core++)
        if (children[core] > 0 && kill(children[core], SIGKILL) == 0)
            waitpid(children[core], NULL, 0);
    printf("; busy cores %zu calls/s, p99 %.1f ms\n", 2 * c->calls, p99 / 1e3);
}

static void race(const char *name, size_t threads) {
    static caller first, second;
    for (caller *c = &first; c; c = c == &first ? &second : NULL) {
        rxj_enrol(&c->client, create ? 1 : threads);
        c->pool = create ? create(threads) : NULL;
    }
    printf("%s", name);
    steps = STEPS / 10;
    printf(": short loop %.1f us", microseconds(&first, 50) / (double)LOOPS);
    steps = STEPS;
    printf("; long loop %.1f us", microseconds(&first, 50) / (double)LOOPS);
    clock_t before = clock();
    usleep(100000);
    printf("; then idle for %.1f ms of CPU", (double)(clock() - before) * 1e3 / CLOCKS_PER_SEC);
    pthread_t other;
    if (pthread_create(&other, NULL, call_for_a_while, &second) == 0) {
        call_for_a_while(&first);
        pthread_join(other, NULL);
        printf("; two callers %zu calls/s", 2 * (first.calls + second.calls));
    }
    race_when_busy(&first);
    rxj_withdraw(&first.client);
    rxj_withdraw(&second.client);
}

int main(int argc, char **argv) {
    race("one thread", 1);
    race("relaxjit", THREADS);
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_LAZY);
        *(void **)&create = library ? dlsym(library, "pthreadpool_create") : NULL;
        *(void **)&parallelize = create ? dlsym(library, "pthreadpool_parallelize_1d") : NULL;
        if (!parallelize) {
            fprintf(stderr, "%s\n", dlerror());
            return EXIT_FAILURE;
        }
        race(argv[i], THREADS);
    }
}

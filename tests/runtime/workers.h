/* Looking at the process's workers. */
#pragma once

#include "runtime/instance.h"
#include "tests/support/run.h"

#include <dirent.h>
#include <stdlib.h>

static inline int thread_count(void) {
    int count = 0;
    DIR *threads = opendir("/proc/self/task");
    ck_assert(threads);
    for (const struct dirent *thread; (thread = readdir(threads));)
        count += thread->d_name[0] != '.';
    closedir(threads);
    return count;
}

/* A loop of two iterations that ends only if two threads run one each. */
typedef struct pair {
    pthread_barrier_t both_there;
    pthread_t threads[2];
    cpu_set_t cores[2];
} pair;

static inline void meet_other(void *closure, int64_t begin, int64_t end) {
    (void)end;
    pair *p = closure;
    p->threads[begin] = pthread_self();
    sched_getaffinity(0, sizeof p->cores[begin], &p->cores[begin]);
    pthread_barrier_wait(&p->both_there);
}

static inline void run_pair(rxj_instance *instance, pair *p) {
    pthread_barrier_init(&p->both_there, NULL, 2);
    rxj_rt_parallel(&instance->env, meet_other, p, 2, 1);
    pthread_barrier_destroy(&p->both_there);
}

static inline rxj_instance *instance_with(const runner *r, size_t threads) {
    rxj_instance *instance = NULL;
    rxj_instance_options options = {sizeof options, .threads = threads};
    EXPECT_OK(rxj_instance_create(r->executable, &options, &instance));
    return instance;
}

#include "runtime/threads/forks.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <time.h>

/* Threads are counted apart, so that those of different instances share no cache line. */
enum { COUNTERS = 32, CACHE_LINE = 64 };

typedef struct counter {
    alignas(CACHE_LINE) atomic_uint inside;
} counter;

static struct {
    counter counters[COUNTERS];
    atomic_bool is_closed;
} regions[RXJ_REGION_COUNT];

static pthread_mutex_t forking = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint_least64_t last_serial;
static uint64_t last_serial_of_parent, survivor;

static _Thread_local struct {
    uint64_t serial;
    unsigned depth[RXJ_REGION_COUNT];
    unsigned depth_at_fork[RXJ_REGION_COUNT];
} self;

uint64_t rxj_thread_serial(void) {
    if (!self.serial)
        self.serial = ++last_serial;
    return self.serial;
}

bool rxj_was_lost_in_fork(uint64_t serial) {
    return serial <= last_serial_of_parent && serial != survivor;
}

/* ---- Regions ---- */

static atomic_uint *own_counter(rxj_region region) {
    return &regions[region].counters[rxj_thread_serial() % COUNTERS].inside;
}

void rxj_enter_region(rxj_region region) {
    if (self.depth[region]++)
        return;
    atomic_uint *inside = own_counter(region);
    for (++*inside; regions[region].is_closed; ++*inside) {
        --*inside;
        pthread_mutex_lock(&forking);
        pthread_mutex_unlock(&forking);
    }
}

void rxj_leave_region(rxj_region region) {
    if (--self.depth[region] == 0)
        --*own_counter(region);
}

unsigned rxj_step_out(rxj_region region) {
    unsigned depth = self.depth[region];
    if (depth) {
        self.depth[region] = 1;
        rxj_leave_region(region);
    }
    return depth;
}

void rxj_step_back(rxj_region region, unsigned depth) {
    if (depth) {
        rxj_enter_region(region);
        self.depth[region] = depth;
    }
}

static void wait_until_empty(rxj_region region) {
    for (int i = 0; i < COUNTERS; i++)
        while (regions[region].counters[i].inside)
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
}

void rxj_drain_region(rxj_region region) {
    unsigned depth = rxj_step_out(region);
    wait_until_empty(region);
    rxj_step_back(region, depth);
}

void rxj_lock(pthread_mutex_t *mutex) {
    rxj_enter_region(RXJ_IN_LOCK);
    pthread_mutex_lock(mutex);
}

void rxj_unlock(pthread_mutex_t *mutex) {
    pthread_mutex_unlock(mutex);
    rxj_leave_region(RXJ_IN_LOCK);
}

/* ---- Forking ---- */

/* One region after the other, so that calls go on while a compile finishes its step. */
static void before_fork(void) {
    for (rxj_region region = 0; region < RXJ_REGION_COUNT; region++)
        self.depth_at_fork[region] = rxj_step_out(region);
    pthread_mutex_lock(&forking);
    for (rxj_region region = 0; region < RXJ_REGION_COUNT; region++) {
        regions[region].is_closed = true;
        wait_until_empty(region);
    }
}

static void after_fork(void) {
    for (rxj_region region = 0; region < RXJ_REGION_COUNT; region++)
        regions[region].is_closed = false;
    pthread_mutex_unlock(&forking);
    for (rxj_region region = 0; region < RXJ_REGION_COUNT; region++)
        rxj_step_back(region, self.depth_at_fork[region]);
}

/* A thread that was being turned away is still counted. */
static void after_fork_in_child(void) {
    for (rxj_region region = 0; region < RXJ_REGION_COUNT; region++)
        for (int i = 0; i < COUNTERS; i++)
            regions[region].counters[i].inside = 0;
    survivor = rxj_thread_serial();
    last_serial_of_parent = last_serial;
    after_fork();
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

/* A child of fork has all of its parent's memory, and only the thread that forked. So a fork waits
 * until no other thread is where it would leave a lock held. It never waits for a whole call. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* A thread may enter the second from within the first, but not the other way round. */
typedef enum rxj_region {
    RXJ_IN_COMPILER, /* LLVM has locks of its own */
    RXJ_IN_LOCK,
    RXJ_REGION_COUNT,
} rxj_region;

/* These nest. Inside, a thread must not wait for one that has yet to enter. */
void rxj_enter_region(rxj_region region);
void rxj_leave_region(rxj_region region);

/* Around a wait, or a call of the host's code: leaves the region however deep in it the thread is,
 * and comes back to that depth. */
unsigned rxj_step_out(rxj_region region);
void rxj_step_back(rxj_region region, unsigned depth);

/* Returns once each other thread has been seen outside. */
void rxj_drain_region(rxj_region region);

/* For every mutex of the runtime's. */
void rxj_lock(pthread_mutex_t *mutex);
void rxj_unlock(pthread_mutex_t *mutex);

/* Names the calling thread. It is not 0, and no other thread ever gets it. */
uint64_t rxj_thread_serial(void);

/* Whether that thread stayed behind in a parent. */
bool rxj_was_lost_in_fork(uint64_t serial);

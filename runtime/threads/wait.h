/* Waiting for another thread: by spinning for a while, and then asleep. */
#pragma once

#include "runtime/abi.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

/* ThreadSanitizer's, and NULL in a host that does not have it. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
__attribute__((weak)) void __tsan_acquire(void *address);
__attribute__((weak)) void __tsan_release(void *address);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

/* What different threads write lies this far apart: some processors fetch lines in pairs. */
enum { RXJ_APART = 128 };

/* Looks between two readings of the clock. */
enum { RXJ_SPINS = 64 };

static inline void rxj_pause(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Starts to bring a cache line here, to be written. */
static inline void rxj_prefetch_for_write(const void *address) {
#ifdef __x86_64__
    __asm__ volatile("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* May return early. */
static inline void rxj_sleep_while(atomic_uint *word, unsigned value) {
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

static inline void rxj_wake(atomic_uint *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

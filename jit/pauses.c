#include "jit/pauses.h"

#include "runtime/abi.h"
#include "runtime/threads/forks.h"

#include <relaxjit/relaxjit.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* For so many nanoseconds of an exit, other threads' compiles stand still, so that the host sees no
 * error of theirs. If the process outlasts that, its exit is probably waiting for one of them. */
static const int64_t exit_grace = 2000000000;

static atomic_uint_least64_t exiting_thread;
static atomic_int_least64_t end_of_grace;

/* ---- Exiting ---- */

void rxj_end_compiling(void) {
    exiting_thread = rxj_thread_serial();
    rxj_drain_region(RXJ_IN_COMPILER);
    end_of_grace = rxj_rt_clock() + exit_grace;
}

bool rxj_is_exiting(void) {
    return exiting_thread;
}

void rxj_watch_for_exit(void) {
    atexit(rxj_end_compiling);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
extern char __dso_handle __attribute__((visibility("hidden")));
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *library);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

static void on_main_threads_exit(void *unused) {
    (void)unused;
    rxj_end_compiling();
}

/* LLVM makes static objects as it goes, and those are destroyed before any earlier `atexit` runs.
 * But `exit` starts with its own thread's destructors, and nothing else runs the main thread's. */
__attribute__((constructor)) static void watch_main_thread(void) {
    if (gettid() == getpid())
        __cxa_thread_atexit_impl(on_main_threads_exit, NULL, &__dso_handle);
}

/* ---- Pausing ---- */

unsigned rxj_pause_compile(void) {
    return rxj_step_out(RXJ_IN_COMPILER);
}

static rxj_status give_way_to_exit(void) {
    if (!exiting_thread || exiting_thread == rxj_thread_serial())
        return NULL;
    unsigned paused = rxj_pause_compile();
    while (!end_of_grace || rxj_rt_clock() < end_of_grace)
        usleep(10000);
    rxj_step_back(RXJ_IN_COMPILER, paused);
    return rxj_error(RXJ_ERROR_UNAVAILABLE, "cannot compile: the process is exiting");
}

rxj_status rxj_resume_compile(unsigned paused) {
    rxj_step_back(RXJ_IN_COMPILER, paused);
    return give_way_to_exit();
}

void rxj_resume_or_throw(rxj_context *c, unsigned paused, rxj_status status) {
    status = rxj_first_error(status, rxj_resume_compile(paused));
    if (status)
        rxj_throw(c, status);
}

rxj_status rxj_protect_compile(rxj_context *c, void (*work)(rxj_context *, void *), void *data) {
    rxj_enter_region(RXJ_IN_COMPILER);
    rxj_status status = give_way_to_exit();
    status = status ? status : rxj_protect(c, work, data);
    rxj_leave_region(RXJ_IN_COMPILER);
    return status;
}

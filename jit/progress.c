#include "jit/progress.h"

#include "jit/pauses.h"
#include "runtime/abi.h"

enum { REPEAT_AFTER = 20000000 }; /* nanoseconds */

typedef struct report {
    rxj_progress_observer *observer;
    void *data;
    const char *step;
    size_t done, total;
    int64_t told; /* when */
} report;

static void tell(rxj_context *c, report *r) {
    unsigned paused = rxj_pause_compile();
    rxj_resume_or_throw(c, paused,
                        r->observer ? r->observer(r->data, r->step, r->done, r->total) : NULL);
    r->told = rxj_rt_clock();
}

static void repeat(rxj_context *c, void *data) {
    report *r = data;
    if (rxj_rt_clock() - r->told > REPEAT_AFTER)
        tell(c, r);
}

void rxj_tell_progress(const rxj_pass_context *p, const char *step, size_t done, size_t total) {
    report *r =
        RXJ_NEW(p->c, report, p->config.progress, p->config.progress_data, step, done, total);
    tell(p->c, r);
    rxj_poll_with(p->c, repeat, r);
}

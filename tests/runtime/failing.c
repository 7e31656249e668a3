#include "tests/runtime/failing.h"

#include <errno.h>
#include <jansson.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Allocations ---- */

static struct {
    atomic_bool is_in_attempt;
    bool goes_on_failing, json_has_failed;
    atomic_long count, fails_at; /* of those in attempts */

    pthread_mutex_t lock;
    void *live; /* a tree of the addresses that attempts have allocated */
    long live_count;
} heap = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool must_fail(void) {
    if (!heap.is_in_attempt)
        return false;
    long nth = ++heap.count;
    bool fails =
        heap.fails_at && (heap.goes_on_failing ? nth >= heap.fails_at : nth == heap.fails_at);
    errno = fails ? ENOMEM : errno;
    return fails;
}

static int lower_first(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void *note(void *memory) {
    pthread_mutex_lock(&heap.lock);
    heap.live_count += memory && heap.is_in_attempt && tsearch(memory, &heap.live, lower_first);
    pthread_mutex_unlock(&heap.lock);
    return memory;
}

static void *forget(void *memory) {
    pthread_mutex_lock(&heap.lock);
    heap.live_count -= tdelete(memory, &heap.live, lower_first) != NULL;
    pthread_mutex_unlock(&heap.lock);
    return memory;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage) */
#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(malloc);
WRAP(calloc);
WRAP(realloc);
WRAP(posix_memalign);
WRAP(strdup);
WRAP(strndup);
WRAP(vasprintf);
WRAP(free);

void *__wrap_malloc(size_t bytes) {
    return must_fail() ? NULL : note(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t size) {
    return must_fail() ? NULL : note(__real_calloc(count, size));
}

void *__wrap_realloc(void *memory, size_t bytes) {
    return must_fail() ? NULL : note(__real_realloc(forget(memory), bytes));
}

int __wrap_posix_memalign(void **out, size_t alignment, size_t bytes) {
    int error = must_fail() ? ENOMEM : __real_posix_memalign(out, alignment, bytes);
    note(error ? NULL : *out);
    return error;
}

char *__wrap_strdup(const char *text) {
    return must_fail() ? NULL : note(__real_strdup(text));
}

char *__wrap_strndup(const char *text, size_t size) {
    return must_fail() ? NULL : note(__real_strndup(text, size));
}

int __wrap_vasprintf(char **out, const char *format, va_list args) {
    int size = must_fail() ? -1 : __real_vasprintf(out, format, args);
    note(size < 0 ? NULL : *out);
    return size;
}

int __wrap_asprintf(char **out, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int size = __wrap_vasprintf(out, format, args);
    va_end(args);
    return size;
}

void __wrap_free(void *memory) {
    __real_free(forget(memory));
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage) */

static void *allocate_for_json(size_t bytes) {
    void *memory = __wrap_malloc(bytes);
    heap.json_has_failed |= !memory;
    return memory;
}

static void plan_allocation(const fault *self, long nth) {
    heap.goes_on_failing = self == &all_allocations;
    heap.count = 0;
    heap.fails_at = nth;
}

static bool allocation_is_pending(void) {
    return heap.count < heap.fails_at;
}

/* A call may get by, as one does that frees its idle blocks and tries again. jansson does not
 * tell a lack of memory from bad text, so its failure may be any error. */
static void judge_allocation(const fault *self, rxj_status status) {
    const char *message = rxj_status_message(status);
    ck_assert_msg(!status || heap.json_has_failed ||
                      (rxj_status_code(status) == RXJ_ERROR_MEMORY &&
                       (strstr(message, "out of memory") || strstr(message, "allocat"))),
                  "%s failed, but the error is %d: %.500s", self->name, rxj_status_code(status),
                  message);
}

const fault one_allocation = {"one allocation", plan_allocation, allocation_is_pending,
                              judge_allocation},
            all_allocations = {"each allocation from one", plan_allocation, allocation_is_pending,
                               judge_allocation};

/* ---- Runs ---- */

static struct run {
    const fault *fault;
    long nth;
    bool was_pending, had_error;
    uint64_t digest;
} run;

void begin_attempt(void) {
    run.was_pending = run.fault->is_pending();
    heap.is_in_attempt = true;
}

bool attempt_failed(rxj_status status, const char *call) {
    heap.is_in_attempt = false;
    if (run.was_pending && !run.fault->is_pending()) {
        run.fault->plan(run.fault, 0);
        run.fault->judge(run.fault, status);
    } else {
        ck_assert_msg(!status, "%s, number %ld: %s: %.500s", run.fault->name, run.nth, call,
                      rxj_status_message(status));
    }
    bool failed = status;
    rxj_status_release(status);
    run.had_error |= failed;
    return failed;
}

void observe_bytes(const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        run.digest = (run.digest + ((const uint8_t *)bytes)[i] + 1) * UINT64_C(0x100000001B3);
}

void observe(const rxj_value *value) {
    const DLTensor *tensor = &value->tensor;
    observe_bytes(&value->kind, sizeof value->kind);
    for (size_t i = 0; value->kind == RXJ_TUPLE && i < value->tuple.count; i++)
        observe(&value->tuple.fields[i]);
    if (value->kind != RXJ_TENSOR)
        return;
    observe_bytes(tensor->shape, tensor->ndim * sizeof *tensor->shape);
    if (element_count(tensor))
        observe_bytes((char *)tensor->data + tensor->byte_offset,
                      element_count(tensor) * tensor->dtype.bits / 8);
}

/* Returns whether the fault struck. */
static bool run_once(const fault *what, long nth, void (*scenario)(void *), void *data) {
    run = (struct run){what, nth};
    heap.count = 0;
    heap.json_has_failed = false;
    what->plan(what, nth);
    scenario(data);
    bool has_struck = nth && !what->is_pending();
    ck_assert_msg(!heap.live_count, "%s, number %ld: %ld blocks leak", what->name, nth,
                  heap.live_count);
    return has_struck;
}

/* Under AddressSanitizer each of the compiler's nodes is an allocation. To fail every one takes
 * many minutes, so it is done only on request. */
static long stride_for(const fault *what) {
#ifdef __SANITIZE_ADDRESS__
    if (what->plan == plan_allocation && heap.count > 400 && !getenv("FAIL_EVERY_NODE"))
        return heap.count / 40;
#endif
    (void)what;
    return 1;
}

long sweep(const fault *what, void (*scenario)(void *data), void *data) {
    json_set_alloc_funcs(allocate_for_json, __wrap_free);
    run_once(what, 0, scenario, data);
    uint64_t expected = run.digest;
    ck_assert_msg(expected, "the scenario observes nothing");
    long errors = 0, stride = stride_for(what);
    for (long nth = 1; run_once(what, nth, scenario, data); nth += stride) {
        ck_assert_msg(run.digest == expected, "%s, number %ld: an outcome differs", what->name,
                      nth);
        errors += run.had_error;
    }
    what->plan(what, 0);
    return errors;
}

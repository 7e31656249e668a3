/* What every call goes through: the lock, the counts, planned failures and reports. The control
 * functions are here too, since they share that state. */
#include "tests/standin/runtime/environment.h"
#include "tests/standin/runtime/runtime.h"

#include <stdarg.h>

typedef struct call_count {
    const char *name;
    long count;
} call_count;

standin_machine machine;
cudaError_t sticky_error;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(call_count) counts;
static planned_failure failure;
static char report[1024];
static _Thread_local cudaError_t last_error;

/* The call in progress, and the error that it will return whatever it does. */
static const char *call_name;
static cudaError_t call_failure;

static void count_call(const char *name) {
    for (EACH(entry, counts)) {
        if (entry->name == name) {
            entry->count++;
            return;
        }
    }
    PUSH(counts, (call_count){name, 1});
}

static cudaError_t failure_of(const char *name, call_kind kind) {
    if (failure.nth && (!*failure.name || strcmp(failure.name, name) == 0)) {
        if (!--failure.nth)
            return (cudaError_t)failure.error;
    }
    if (kind >= NEEDS_DEVICE && driver_version() / 1000 < machine.runtime_version / 1000)
        return cudaErrorInsufficientDriver;
    if (kind >= NEEDS_DEVICE && !machine.device_count)
        return cudaErrorNoDevice;
    TRY(kind >= NEEDS_CONTEXT ? use_context(current_device) : cudaSuccess);
    return kind >= SEES_STICKY_ERROR ? sticky_error : cudaSuccess;
}

bool begin_call(const char *name, call_kind kind) {
    pthread_mutex_lock(&lock);
    count_call(name);
    call_name = name;
    call_failure = failure_of(name, kind);
    return !call_failure;
}

cudaError_t end_library_call(cudaError_t result) {
    result = call_failure ? call_failure : result;
    pthread_mutex_unlock(&lock);
    return result;
}

cudaError_t end_call(cudaError_t result) {
    result = end_library_call(result);
    if (result && result != cudaErrorNotReady)
        last_error = result;
    return result;
}

bool call_is_failing(void) {
    return call_failure != cudaSuccess;
}

cudaError_t refuse(cudaError_t error, const char *format, ...) {
    int length = snprintf(report, sizeof report, "%s: ", call_name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(report + length, sizeof report - (size_t)length, format, arguments);
    va_end(arguments);
    fprintf(stderr, "stand-in: %s\n", report);
    return error;
}

cudaError_t cudaGetLastError(void) {
    cudaError_t error = CALL_THAT(SEES_STICKY_ERROR, last_error);
    last_error = cudaSuccess;
    return error;
}

/* ---- Control ---- */

#define LOCKED(...)                                                                                \
    do {                                                                                           \
        pthread_mutex_lock(&lock);                                                                 \
        __VA_ARGS__;                                                                               \
        pthread_mutex_unlock(&lock);                                                               \
    } while (0)

static void reset(void) {
    retire_all_handles();
    free_streams();
    ptx_free_all(&memory);
    counts.count = 0;
    clear_counters();
    sticky_error = last_error = cudaSuccess;
    reset_contexts();
    report[0] = '\0';
    failure = failure_from_environment();
    machine = machine_from_environment();
}

void standin_reset(void) {
    LOCKED(reset());
}

standin_machine standin_get_machine(void) {
    standin_machine found;
    LOCKED(found = machine);
    return found;
}

void standin_set_machine(standin_machine new_machine) {
    if (new_machine.device_count > MAX_DEVICES)
        new_machine.device_count = MAX_DEVICES;
    LOCKED(machine = new_machine);
}

static long calls_of(const char *name) {
    long total = 0;
    for (EACH(entry, counts))
        if (!name || strcmp(entry->name, name) == 0)
            total += entry->count;
    return total;
}

long standin_calls(const char *name) {
    long count;
    LOCKED(count = calls_of(name));
    return count;
}

long standin_kernels_run(void) {
    return standin_get_counters(NULL).launches;
}

standin_counters standin_get_counters(const char *kernel) {
    standin_counters sum;
    LOCKED(sum = sum_counters(kernel));
    return sum;
}

void standin_clear_counts(void) {
    LOCKED(counts.count = 0, clear_counters());
}

static standin_live count_live(void) {
    standin_live live = {.streams = count_handles(STREAM),
                         .events = count_handles(EVENT),
                         .graphs = count_handles(GRAPH),
                         .graph_execs = count_handles(GRAPH_EXEC),
                         .libraries = count_handles(LIBRARY),
                         .descriptors = count_handles(LT_HANDLE) + count_handles(LT_LAYOUT) +
                                        count_handles(LT_OPERATION) + count_handles(LT_PREFERENCE) +
                                        count_handles(COMMUNICATOR),
                         .contexts = made_contexts()};
    count_memory(&live);
    return live;
}

standin_live standin_get_live(void) {
    standin_live live;
    LOCKED(live = count_live());
    return live;
}

void standin_fail(const char *name, long nth, int error) {
    planned_failure planned = {.nth = nth, .error = error};
    snprintf(planned.name, sizeof planned.name, "%s", name ? name : "");
    LOCKED(failure = planned);
}

bool standin_failure_is_pending(void) {
    bool is_pending;
    LOCKED(is_pending = failure.nth > 0);
    return is_pending;
}

const char *standin_report(void) {
    return report;
}

/* ---- The process ---- */

__attribute__((constructor)) static void start(void) {
    reset();
}

static void write_counts(FILE *file) {
    for (EACH(entry, counts))
        fprintf(file, "%s %ld\n", entry->name, entry->count);
    fprintf(file, "calls %ld\nkernels %ld\n", calls_of(NULL), sum_counters(NULL).launches);
}

static void write_if_asked(const char *variable, void (*write)(FILE *)) {
    const char *path = getenv(variable);
    if (!path)
        return;
    FILE *file = fopen(path, "w");
    if (file)
        write(file);
    if (!file || fclose(file))
        perror(path);
}

__attribute__((destructor)) static void finish(void) {
    write_if_asked("STANDIN_COUNTS", write_counts);
    write_if_asked("STANDIN_COUNTERS", write_counters);
}

#include "signals.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* ---- Compiling ---- */

/* Seconds. Getting the GIL from a busy thread takes a tenth of that. */
static const double between_looks = 0.05;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static rxj_status look_for_signals(void *data, const char *step, size_t done, size_t total) {
    (void)step, (void)done, (void)total;
    compiling *state = data;
    if (now() - state->looked < between_looks)
        return NULL;
    PyEval_RestoreThread(state->thread);
    bool has_raised = PyErr_CheckSignals() < 0;
    PyEval_SaveThread();
    state->looked = now();
    return has_raised ? rxj_status_create(RXJ_ERROR_UNAVAILABLE, "interrupted") : NULL;
}

/* Python runs handlers on the main thread alone. Any other would be ended in mid-compile, if it
 * asked for the GIL while the interpreter exits. */
void begin_compiling(compiling *state, rxj_config *config) {
    if (gettid() == getpid())
        rxj_config_observe_progress(config, look_for_signals, state);
    *state = (compiling){config, PyEval_SaveThread(), now()};
}

bool end_compiling(compiling *state, rxj_status status) {
    PyEval_RestoreThread(state->thread);
    rxj_config_observe_progress(state->config, NULL, NULL);
    if (!PyErr_Occurred())
        return succeeded(status);
    rxj_status_release(status);
    return false;
}

/* ---- Writing ---- */

/* Any thread may get a signal, so a mask would not do; and only the main one may use Python's
 * `signal`. The GIL guards all but `has_come`. */
static struct {
    int number;
    struct sigaction usual;
    atomic_bool has_come;
} ending[] = {{SIGHUP}, {SIGINT}, {SIGQUIT}, {SIGTERM}};

enum { ENDING_COUNT = sizeof ending / sizeof *ending };

static int writer_count;

static void note_signal(int number) {
    for (int i = 0; i < ENDING_COUNT; i++)
        if (ending[i].number == number)
            ending[i].has_come = true;
}

/* Unless the program has set another meanwhile. */
static void restore_handlers(void) {
    struct sigaction action;
    for (int i = 0; i < ENDING_COUNT; i++)
        if (sigaction(ending[i].number, NULL, &action) == 0 && action.sa_handler == note_signal)
            sigaction(ending[i].number, &ending[i].usual, NULL);
}

static void after_fork_in_child(void) {
    restore_handlers();
    writer_count = 0;
    for (int i = 0; i < ENDING_COUNT; i++)
        ending[i].has_come = false;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

static void put_off_signals(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    const struct sigaction noting = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    for (int i = 0; i < ENDING_COUNT; i++)
        if (sigaction(ending[i].number, NULL, &ending[i].usual) == 0 &&
            ending[i].usual.sa_handler != SIG_IGN)
            sigaction(ending[i].number, &noting, NULL);
}

static void take_signals(void) {
    restore_handlers();
    for (int i = 0; i < ENDING_COUNT; i++)
        if (atomic_exchange(&ending[i].has_come, false))
            kill(getpid(), ending[i].number);
}

METHOD(uninterrupted) {
    PyObject *work = NULL;
    if (!PyArg_ParseTuple(args, "O", &work))
        return NULL;
    if (writer_count++ == 0)
        put_off_signals();
    PyObject *outcome = PyObject_CallNoArgs(work);
    writer_count -= writer_count > 0; /* it is 0 in a child that `work` forked */
    if (!writer_count)
        take_signals();
    return outcome;
}

PyMethodDef signal_methods[] = {ROW(uninterrupted), {0}};

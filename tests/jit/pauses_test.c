/* Exiting and forking while another thread compiles, and stopping in the middle of a step. */
#include "jit/pauses.h"
#include "jit/pipeline.h"
#include "jit/progress.h"
#include "tests/support/run.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MODEL "examples/shapes/model.py"

static pthread_t background;
static atomic_int steps;
static atomic_bool must_end;

static rxj_status count_step(void *unused, const char *step, size_t done, size_t total) {
    (void)unused, (void)done, (void)total;
    steps += strcmp(step, "generating code") == 0;
    return NULL;
}

/* Returns its first error. */
static void *keep_compiling(void *unused) {
    (void)unused;
    rxj_module *module = NULL;
    rxj_config *config = NULL;
    rxj_status status = rxj_module_read(MODEL, &module);
    status = status ? status : rxj_config_create(&config);
    if (!status)
        rxj_config_observe_progress(config, count_step, NULL);
    while (!status && !must_end) {
        rxj_executable *executable = NULL;
        status = rxj_compile(module, config, &executable);
        rxj_executable_release(executable);
    }
    rxj_config_release(config);
    rxj_module_release(module);
    return status;
}

static void *exit_on_error(void *unused) {
    if (keep_compiling(unused))
        _exit(EXIT_FAILURE);
    return NULL;
}

/* Returns once it is in LLVM, or about to be. */
static void start_background(void *(*work)(void *)) {
    if (pthread_create(&background, NULL, work, NULL) != 0)
        _exit(EXIT_FAILURE);
    while (!steps)
        usleep(100);
}

static void expect_child_to_succeed(void (*child_does)(int), int variant) {
    pid_t child = fork();
    if (child == 0) {
        signal(SIGALRM, SIG_DFL);
        alarm(100);
        child_does(variant);
    }
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

/* Gives the other thread time to meet what the exit has destroyed. */
__attribute__((destructor)) static void linger(void) {
    if (steps)
        usleep(50000);
}

static void exit_after(int milliseconds) {
    start_background(exit_on_error);
    usleep(milliseconds * 1000);
    exit(EXIT_SUCCESS);
}

START_TEST(an_exit_waits_until_llvm_is_left) {
    expect_child_to_succeed(exit_after, _i * _i * 10);
}
END_TEST

static void join_background(void) {
    void *status = NULL;
    pthread_join(background, &status);
    _exit(!strstr(rxj_status_message(status), "the process is exiting"));
}

static void exit_and_join(int unused) {
    (void)unused;
    start_background(keep_compiling);
    atexit(join_background);
    exit(EXIT_FAILURE);
}

START_TEST(an_exit_may_wait_for_the_thread_that_compiles) {
    expect_child_to_succeed(exit_and_join, 0);
}
END_TEST

static void compile_once(int unused) {
    (void)unused;
    rxj_module *module = NULL;
    rxj_executable *executable = NULL;
    steps = 0;
    exit(rxj_module_read("tests/runtime/data/linear.py", &module) ||
         rxj_compile(module, NULL, &executable));
}

START_TEST(a_child_forked_during_a_compile_can_compile_and_exit) {
    start_background(keep_compiling);
    for (int i = 0; i < 6; i++)
        expect_child_to_succeed(compile_once, 0);
    must_end = true;
    void *status = NULL;
    pthread_join(background, &status);
    EXPECT_OK(status);
}
END_TEST

static rxj_status stop_at_second(void *calls, const char *step, size_t done, size_t total) {
    ck_assert(strcmp(step, "pondering") == 0 && done == 1 && total == 2);
    return ++*(int *)calls == 2 ? rxj_status_create(RXJ_ERROR_ARGUMENT, "enough") : NULL;
}

static void take_long_step(rxj_context *c, void *config) {
    rxj_pass_context p = rxj_new_pass_context(c, config);
    rxj_tell_progress(&p, "pondering", 1, 2);
    usleep(50000);
    rxj_alloc(rxj_scratch(c), 1, 1);
}

START_TEST(a_long_step_is_told_again_and_can_be_stopped) {
    rxj_config *config = config_with(NULL, NULL);
    int calls = 0;
    rxj_config_observe_progress(config, stop_at_second, &calls);
    rxj_context c = {0};
    EXPECT_ERROR(rxj_protect_compile(&c, take_long_step, config), "enough");
    rxj_context_clear(&c);
    rxj_config_release(config);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, an_exit_waits_until_llvm_is_left, 0, 5);
    tcase_add_test(tests, an_exit_may_wait_for_the_thread_that_compiles);
    tcase_add_test(tests, a_long_step_is_told_again_and_can_be_stopped);
    if (!HAS_ADDRESS_SANITIZER)
        tcase_add_test(tests, a_child_forked_during_a_compile_can_compile_and_exit);
}

/* Forking while another thread is at work. */
#include "tests/runtime/workers.h"

#include <signal.h>
#include <sys/wait.h>

#define LINEAR "tests/runtime/data/linear.py"

typedef bool deed(runner *r);

static void expect_in_child(deed *holds, runner *r) {
    pid_t child = fork();
    if (child == 0) {
        signal(SIGALRM, SIG_DFL);
        alarm(60);
        _exit(!holds(r));
    }
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

static float x[64][256] = {[63][0] = 3}, w[256][256] = {[255][0] = 3};

static bool binds(runner *r) {
    return !rxj_bind(r->instance, rxj_executable_function(r->executable, 0),
                     ARGS(TENSOR(F32, w, 256, 256)));
}

/* It is large enough for workers. */
static bool calls(runner *r) {
    rxj_value result = {0};
    bool is_right = !rxj_call(r->instance, rxj_executable_function(r->executable, 0),
                              ARGS(TENSOR(F32, x, 64, 256)), &result) &&
                    ((float *)result.tensor.data)[64 * 256 - 1] == 9;
    rxj_value_release(&result);
    return is_right;
}

static bool shares_with_new_instance(runner *r) {
    runner twin = {r->executable};
    bool is_right =
        !rxj_instance_create(r->executable, NULL, &twin.instance) &&
        !rxj_share_weights(twin.instance, rxj_executable_function(r->executable, 0), r->instance) &&
        calls(&twin);
    rxj_instance_release(twin.instance);
    return is_right;
}

static bool calls_with_workers_and_stops(runner *r) {
    bool is_right =
        calls(r) && shares_with_new_instance(r) && thread_count() == (int)rxj_choose_cores(0).count;
    if (rxj_choose_cores(0).count > 1)
        run_pair(r->instance, &(pair){0});
    stop(r);
    return is_right;
}

typedef struct background {
    deed *repeated;
    runner *r;
    atomic_int rounds;
    atomic_bool must_end, has_failed;
} background;

static void *repeat(void *data) {
    for (background *b = data; !b->must_end; b->rounds++)
        b->has_failed |= !b->repeated(b->r);
    return NULL;
}

static void fork_during(deed *repeated, deed *in_child, int forks) {
    runner r = start(read_module(LINEAR), NULL);
    ck_assert(binds(&r));
    background b = {repeated, &r};
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, repeat, &b), 0);
    while (!b.rounds)
        usleep(100);
    for (int i = 0; i < forks; i++)
        expect_in_child(in_child, &r);
    b.must_end = true;
    pthread_join(thread, NULL);
    ck_assert(!b.has_failed);
    stop(&r);
}

static deed *const uses[] = {calls, binds, shares_with_new_instance};

START_TEST(a_child_calls_with_workers_whatever_was_going_on) {
    fork_during(uses[_i], calls_with_workers_and_stops, 15);
}
END_TEST

static bool forks_again(runner *r) {
    if (!calls(r))
        return false;
    expect_in_child(calls_with_workers_and_stops, r);
    return true;
}

START_TEST(so_does_a_grandchild) {
    fork_during(calls, forks_again, 2);
}
END_TEST

static bool is_refused(runner *r) {
    rxj_status status = rxj_bind(r->instance, rxj_executable_function(r->executable, 0), NULL, 0);
    return rxj_status_code(status) == RXJ_ERROR_ARGUMENT;
}

static rxj_status fork_within(void *r, rxj_instance *instance, const rxj_value *args,
                              size_t count) {
    (void)instance, (void)args, (void)count;
    expect_in_child(is_refused, r);
    return NULL;
}

START_TEST(the_call_that_forks_is_still_in_progress_in_the_child) {
    rxj_config *config = config_with(NULL, NULL);
    runner r;
    EXPECT_OK(rxj_config_add_function(config, "host.hold", fork_within, &r));
    r = start(read_module("tests/runtime/data/held.py"), config);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2))), 4, 8);
    stop(&r);
}
END_TEST

static pthread_barrier_t gate;
static pid_t parent;

static rxj_status hold(void *unused, rxj_instance *instance, const rxj_value *args, size_t count) {
    (void)unused, (void)instance, (void)args, (void)count;
    for (int i = 0; i < 2 && getpid() == parent; i++)
        pthread_barrier_wait(&gate);
    return NULL;
}

static bool quadruples(runner *r) {
    return !try_call(r, "main", ARGS(VECTOR(1, 2))) && ((float *)r->result.tensor.data)[1] == 8;
}

static void *call_held(void *r) {
    return quadruples(r) ? r : NULL;
}

START_TEST(a_fork_does_not_wait_for_another_threads_call) {
    rxj_config *config = config_with(NULL, NULL);
    EXPECT_OK(rxj_config_add_function(config, "host.hold", hold, NULL));
    runner r = start(read_module("tests/runtime/data/held.py"), config);
    parent = getpid();
    pthread_barrier_init(&gate, NULL, 2);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, call_held, &r), 0);
    pthread_barrier_wait(&gate);
    expect_in_child(quadruples, &r);
    pthread_barrier_wait(&gate);
    void *outcome = NULL;
    ck_assert(pthread_join(thread, &outcome) == 0 && outcome);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_fork_does_not_wait_for_another_threads_call);
    tcase_add_test(tests, the_call_that_forks_is_still_in_progress_in_the_child);
    if (HAS_ADDRESS_SANITIZER)
        return;
    tcase_add_loop_test(tests, a_child_calls_with_workers_whatever_was_going_on, 0,
                        RXJ_COUNT(uses));
    tcase_add_test(tests, so_does_a_grandchild);
}

/* How many workers there are, where they run, and what they do without work. */
#include "tests/runtime/workers.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

/* Compiled, and with no instance yet. */
static runner compiled(void) {
    runner r = start(read_module("tests/runtime/data/linear.py"), NULL);
    rxj_instance_release(r.instance);
    r.instance = NULL;
    return r;
}

static void wait_for_thread_count(int count) {
    while (thread_count() != count) /* a thread is listed for a moment after it is joined */
        usleep(100);
}

START_TEST(instances_share_workers_and_the_last_ends_them) {
    runner r = compiled();
    wait_for_thread_count(1);
    rxj_instance *all[] = {instance_with(&r, 2), instance_with(&r, 2), instance_with(&r, 2)};
    pair first, later;
    for (int i = 0; i < 3; i++) {
        ck_assert_int_eq(thread_count(), 2);
        run_pair(all[i], i ? &later : &first);
        ck_assert(pthread_equal((i ? later : first).threads[1], first.threads[1]));
        rxj_instance_release(all[i]);
    }
    wait_for_thread_count(1);
    stop(&r);
}
END_TEST

START_TEST(a_thread_gets_the_same_part_of_each_loop) {
    runner r = compiled();
    r.instance = instance_with(&r, 2);
    pair p;
    for (int i = 0; i < 20; i++) {
        run_pair(r.instance, &p);
        ck_assert(pthread_equal(p.threads[0], pthread_self()));
    }
    stop(&r);
}
END_TEST

static char state_of(pid_t thread) {
    char path[64], line[256] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    FILE *file = fopen(path, "r");
    ck_assert(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    return strrchr(line, ')')[2];
}

static pid_t other_thread(void) {
    pid_t found = 0;
    DIR *threads = opendir("/proc/self/task");
    ck_assert(threads);
    for (const struct dirent *thread; (!found || found == gettid()) && (thread = readdir(threads));)
        found = (pid_t)strtol(thread->d_name, NULL, 10);
    closedir(threads);
    return found;
}

/* Both between calls and within one. */
START_TEST(an_idle_worker_sleeps_and_the_next_loop_wakes_it) {
    runner r = compiled();
    r.instance = instance_with(&r, 2);
    wait_for_thread_count(2);
    pair p;
    for (int i = 0; i < 4; i++) {
        run_pair(r.instance, &p);
        if (i % 2)
            rxj_release_team(&r.instance->client);
        while (state_of(other_thread()) != 'S')
            usleep(100);
    }
    stop(&r);
}
END_TEST

static atomic_bool is_stuck;

static void get_stuck(int signal) {
    (void)signal;
    for (is_stuck = true; is_stuck;)
        poll(NULL, 0, 1);
}

static void count_iterations(void *total, int64_t begin, int64_t end) {
    *(atomic_long *)total += end - begin;
}

START_TEST(a_worker_that_cannot_run_is_not_waited_for) {
    runner r = compiled();
    r.instance = instance_with(&r, 2);
    pair p;
    run_pair(r.instance, &p);
    signal(SIGPROF, get_stuck);
    pthread_kill(p.threads[1], SIGPROF);
    while (!is_stuck)
        usleep(100);
    atomic_long total = 0;
    for (int i = 0; i < 100; i++)
        rxj_rt_parallel(&r.instance->env, count_iterations, &total, 1000, 1);
    ck_assert_int_eq(total, 100000);
    is_stuck = false;
    run_pair(r.instance, &p);
    stop(&r);
}
END_TEST

static void *claim(void *instance) {
    rxj_claim_team(&((rxj_instance *)instance)->client);
    return NULL;
}

START_TEST(calls_at_once_divide_the_cores) {
    runner r = compiled();
    r.instance = instance_with(&r, 0);
    rxj_instance *other = instance_with(&r, 0);
    unsigned cores = rxj_claim_team(&r.instance->client);
    ck_assert_uint_eq(cores, rxj_choose_cores(0).count);
    pthread_t thread;
    ck_assert(pthread_create(&thread, NULL, claim, other) == 0 && pthread_join(thread, NULL) == 0);
    ck_assert_uint_eq(rxj_claim_team(&r.instance->client), (cores + 1) / 2);
    ck_assert_uint_eq(rxj_claim_team(&other->client), cores / 2);
    rxj_instance_release(other);
    ck_assert_uint_eq(rxj_claim_team(&r.instance->client), cores);
    stop(&r);
}
END_TEST

START_TEST(a_count_is_honoured_on_a_bound_thread) {
    runner r = compiled();
    size_t cores = rxj_choose_cores(SIZE_MAX).count;
    cpu_set_t before, one = {0};
    int own = sched_getcpu();
    CPU_SET(own, &one);
    ck_assert(!sched_getaffinity(0, sizeof before, &before) &&
              !sched_setaffinity(0, sizeof one, &one));
    ck_assert_uint_eq(rxj_choose_cores(0).count, 1);
    ck_assert_uint_eq(rxj_choose_cores(SIZE_MAX).count, cores);
    r.instance = instance_with(&r, 2);
    pair p;
    run_pair(r.instance, &p);
    CPU_CLR(own, &p.cores[1]);
    ck_assert_int_gt(CPU_COUNT(&p.cores[1]), 0);
    sched_setaffinity(0, sizeof before, &before);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    if (rxj_choose_cores(0).count < 2)
        skip_all("there is one core");
    tcase_add_test(tests, instances_share_workers_and_the_last_ends_them);
    tcase_add_test(tests, a_thread_gets_the_same_part_of_each_loop);
    tcase_add_test(tests, an_idle_worker_sleeps_and_the_next_loop_wakes_it);
    tcase_add_test(tests, a_worker_that_cannot_run_is_not_waited_for);
    tcase_add_test(tests, calls_at_once_divide_the_cores);
    tcase_add_test(tests, a_count_is_honoured_on_a_bound_thread);
}

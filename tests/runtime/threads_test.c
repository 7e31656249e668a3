/* What several threads may do at once, and what they may not. `./dev sanitize-threads` runs this
 * under ThreadSanitizer. Only the main thread asserts: the others return a status. */
#include "runtime/instance.h"
#include "runtime/lifecycle.h"
#include "tests/support/run.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define LAYERS "tests/runtime/data/layers.py"
#define DIAGONAL(x) TENSOR(F32, FLOATS(x, 0, 0, 0, 0, x, 0, 0, 0, 0, x, 0, 0, 0, 0, x), 4, 4)

enum { THREADS = 8, MOST_ROWS = 40 };

typedef rxj_status job(void *shared, int index);

typedef struct worker {
    pthread_t thread;
    pthread_barrier_t *start;
    job *work;
    void *shared;
    int index;
    rxj_status status;
} worker;

static void *run_worker(void *data) {
    worker *w = data;
    pthread_barrier_wait(w->start);
    w->status = w->work(w->shared, w->index);
    return NULL;
}

static void all_at_once(job *work, void *shared) {
    pthread_barrier_t start;
    worker workers[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.start = &start, .work = work, .shared = shared, .index = i};
        ck_assert_int_eq(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++)
        EXPECT_OK(workers[i].status);
    pthread_barrier_destroy(&start);
}

static rxj_status require(bool holds, const char *what) {
    return holds ? NULL : rxj_status_create(RXJ_ERROR_INTERNAL, what);
}

/* Whether `status`, which it releases, is an error with `words`. */
static bool says(rxj_status status, const char *words) {
    bool found = strstr(rxj_status_message(status), words);
    rxj_status_release(status);
    return found;
}

static int rounds(void) {
    return strcmp(default_target, "cpu") == 0 ? 2000 : 20;
}

/* Calls "bounded", whose weight is `scale` times the identity, on rows of `seed`. */
static rxj_status check_call(runner *r, int64_t rows, int seed, int scale) {
    float x[MOST_ROWS * 4];
    for (int64_t i = 0; i < rows * 4; i++)
        x[i] = (float)seed;
    rxj_value given = {0}, made = {0};
    RXJ_TRY(rxj_copy_in(r->instance, &TENSOR(F32, x, rows, 4), &given));
    rxj_status status =
        rxj_call(r->instance, rxj_executable_function(r->executable, 0), &given, 1, &made);
    rxj_value_release(&given);
    rxj_value_release(&r->result);
    status = status ? status : rxj_copy_out(r->instance, &made, &r->result);
    rxj_value_release(&made);
    for (int64_t i = 0; !status && i < rows * 4; i++)
        status = require(((float *)r->result.tensor.data)[i] ==
                             (float)((i % 4 + 1) * seed * scale * scale),
                         "the result is wrong");
    return status;
}

static rxj_status bind_scale(const runner *r, int scale) {
    return rxj_bind(r->instance, rxj_executable_function(r->executable, 0), ARGS(DIAGONAL(scale)));
}

/* ---- Compiling ---- */

typedef struct compiling {
    rxj_module *module;
    rxj_config *config, *for_cuda;
    rxj_text ptx[THREADS];
} compiling;

/* Half of the threads share one module. */
static rxj_status compile_and_run(void *shared, int index) {
    compiling *c = shared;
    rxj_module *own = NULL;
    runner r = {0};
    RXJ_TRY(index % 2 ? rxj_module_read(LAYERS, &own) : NULL);
    RXJ_TRY(rxj_compile(own ? own : c->module, c->config, &r.executable));
    RXJ_TRY(rxj_module_emit(own ? own : c->module, "ptx", c->for_cuda, &c->ptx[index]));
    rxj_module_release(own);
    RXJ_TRY(rxj_instance_create(r.executable, NULL, &r.instance));
    RXJ_TRY(bind_scale(&r, index));
    RXJ_TRY(check_call(&r, 3, 5, index));
    stop(&r);
    return NULL;
}

/* These are the process's first compilations, so they also race to set LLVM up. */
START_TEST(eight_threads_compile_at_once) {
    compiling c = {read_module(LAYERS), config_with(NULL, NULL),
                   config_with("relaxjit.target", "cuda")};
    all_at_once(compile_and_run, &c);
    rxj_text alone = {0};
    EXPECT_OK(rxj_module_emit(c.module, "ptx", c.for_cuda, &alone));
    for (int i = 0; i < THREADS; i++) {
        ck_assert_msg(strcmp(c.ptx[i].data, alone.data) == 0, "thread %d wrote other PTX", i);
        rxj_text_release(&c.ptx[i]);
    }
    rxj_text_release(&alone);
    rxj_config_release(c.config);
    rxj_config_release(c.for_cuda);
    rxj_module_release(c.module);
}
END_TEST

/* ---- Running ---- */

typedef struct running {
    runner first;
    pthread_mutex_t lock;
    rxj_value passed_on; /* a result, which the next thread to come by releases */
} running;

static void pass_on(running *all, rxj_value *result) {
    pthread_mutex_lock(&all->lock);
    rxj_value other = all->passed_on;
    all->passed_on = *result;
    pthread_mutex_unlock(&all->lock);
    *result = (rxj_value){0};
    rxj_value_release(&other);
}

/* Odd threads bind weights of their own. Even ones take the first instance's, which thread 0 keeps
 * binding again. */
static rxj_status run_own_instance(void *shared, int index) {
    running *all = shared;
    runner r = {all->first.executable, index ? NULL : all->first.instance};
    const rxj_function *function = rxj_executable_function(r.executable, 0);
    int scale = index % 2 ? index : 2;
    RXJ_TRY(index ? rxj_instance_create(r.executable, NULL, &r.instance) : NULL);
    for (int i = 0; i < rounds(); i++) {
        if (i % 4 == 0)
            RXJ_TRY(index % 2 || !index
                        ? bind_scale(&r, scale)
                        : rxj_share_weights(r.instance, function, all->first.instance));
        RXJ_TRY(check_call(&r, (i * 7 + index) % MOST_ROWS, i, scale));
        pass_on(all, &r.result);
    }
    rxj_instance_release(index ? r.instance : NULL);
    return NULL;
}

START_TEST(eight_instances_of_one_executable_run_at_once) {
    running all = {start(read_module(LAYERS), NULL), PTHREAD_MUTEX_INITIALIZER};
    EXPECT_OK(bind_scale(&all.first, 2));
    all_at_once(run_own_instance, &all);
    stop(&all.first);
    rxj_value_release(&all.passed_on);
}
END_TEST

/* ---- One instance ---- */

typedef struct holding {
    runner r;
    pthread_barrier_t gate;
} holding;

/* Keeps its call in progress from one opening of the gate to the next. */
static rxj_status hold(void *gate, rxj_instance *instance, const rxj_value *args, size_t count) {
    (void)instance, (void)args, (void)count;
    pthread_barrier_wait(gate);
    pthread_barrier_wait(gate);
    return NULL;
}

static bool refuses_all(rxj_instance *instance, const rxj_function *function) {
    static const char words[] = "the instance is in use";
    rxj_value x = VECTOR(7, 7), out = {0};
    return says(rxj_call(instance, function, &x, 1, &out), words) && out.kind == RXJ_NONE &&
           says(rxj_call_into(instance, function, &x, 1, &VECTOR(0, 0), &out), words) &&
           says(rxj_bind(instance, function, NULL, 0), words) &&
           says(rxj_share_weights(instance, function, instance), words) &&
           says(rxj_copy_in(instance, &x, &out), words) &&
           says(rxj_copy_out(instance, &x, &out), words);
}

static rxj_status call_or_intrude(void *shared, int index) {
    holding *h = shared;
    if (index == 0)
        return try_call(&h->r, "main", ARGS(VECTOR(1, 2)));
    pthread_barrier_wait(&h->gate);
    bool refused = refuses_all(h->r.instance, rxj_executable_function(h->r.executable, 0));
    pthread_barrier_wait(&h->gate);
    return require(refused, "a second use was let in");
}

static runner start_held(rxj_packed_function *function, void *data) {
    rxj_config *config = config_with(NULL, NULL);
    EXPECT_OK(rxj_config_add_function(config, "host.hold", function, data));
    return start(read_module("tests/runtime/data/held.py"), config);
}

START_TEST(a_second_call_is_refused_and_the_first_goes_on) {
    holding h;
    pthread_barrier_init(&h.gate, NULL, THREADS);
    h.r = start_held(hold, &h.gate);
    all_at_once(call_or_intrude, &h);
    EXPECT_FLOATS(&h.r.result, 4, 8);
    stop(&h.r);
}
END_TEST

static rxj_status call_back(void *r, rxj_instance *instance, const rxj_value *args, size_t count) {
    (void)args, (void)count;
    return require(refuses_all(instance, function_named(r, "main")), "a second use was let in");
}

START_TEST(so_is_one_from_a_packed_function) {
    runner r = start_held(call_back, &r);
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2))), 4, 8);
    stop(&r);
}
END_TEST

static rxj_status insist(void *shared, int index) {
    const runner *first = shared;
    runner r = {first->executable, first->instance};
    for (int done = 0; done < rounds() / 4;) {
        rxj_status status = check_call(&r, 1 + index, done, 2);
        if (rxj_status_code(status) == RXJ_ERROR_INTERNAL)
            return status;
        done += !status;
        RXJ_TRY(require(!status || says(status, "the instance is in use"), "another error came"));
        sched_yield();
    }
    rxj_value_release(&r.result);
    return NULL;
}

/* Nothing but the instance itself orders these threads. */
START_TEST(threads_that_race_for_an_instance_are_right_or_refused) {
    runner r = start(read_module(LAYERS), NULL);
    EXPECT_OK(bind_scale(&r, 2));
    all_at_once(insist, &r);
    stop(&r);
}
END_TEST

/* ---- One cache ---- */

typedef struct caching {
    runner first;
    rxj_value cache;
} caching;

/* Each thread appends rows of its own index, and looks at all of them in between. */
static rxj_status append_and_view(void *shared, int index) {
    const caching *c = shared;
    runner r = {c->first.executable};
    const rxj_function *append = NULL, *view = NULL;
    rxj_value args[] = {c->cache, {0}};
    RXJ_TRY(rxj_executable_find(r.executable, "append_any", &append));
    RXJ_TRY(rxj_executable_find(r.executable, "view", &view));
    RXJ_TRY(rxj_instance_create(r.executable, NULL, &r.instance));
    RXJ_TRY(rxj_copy_in(r.instance, &TENSOR(F32, FLOATS(index, index), 1, 2), &args[1]));
    for (int done = 0; done < rounds() / 2; sched_yield()) {
        rxj_status status =
            rxj_call(r.instance, done % 2 ? view : append, args, 2 - done % 2, &r.result);
        done += !status;
        RXJ_TRY(require(!status || says(status, "the cache is in use"), "another error came"));
        rxj_value_release(&r.result);
    }
    rxj_value_release(&args[1]);
    rxj_instance_release(r.instance);
    return NULL;
}

START_TEST(instances_that_race_for_a_cache_append_whole_or_are_refused) {
    caching c = {start(read_module("tests/runtime/data/caches.py"), NULL)};
    c.cache = *call(&c.first, "create", ARGS(TENSOR(F32, FLOATS(0, 0), 1, 2), INTEGER(0)));
    c.first.result = (rxj_value){0};
    all_at_once(append_and_view, &c);
    const DLTensor *rows = &call(&c.first, "view", &c.cache, 1)->tensor;
    int counts[THREADS] = {0};
    for (size_t i = 0; i < element_count(rows); i++)
        counts[(size_t)((float *)rows->data)[i] % THREADS]++;
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(counts[i], rounds() / 2);
    rxj_value_release(&c.cache);
    stop(&c.first);
}
END_TEST

/* ---- Workers ---- */

typedef struct meeting {
    pthread_barrier_t all_there;
    int before[THREADS], after[THREADS];
} meeting;

/* Waiting gives each thread one piece, however busy the machine is. It comes between the accesses,
 * so that only the pool orders them with the caller's. */
static void meet(void *closure, int64_t begin, int64_t end) {
    meeting *m = closure;
    int seen = m->before[begin];
    pthread_barrier_wait(&m->all_there);
    m->after[begin] = seen + (int)(end - begin);
}

START_TEST(a_parallel_loop_follows_the_callers_writes_and_precedes_its_reads) {
    runner r = start(read_module(LAYERS), NULL);
    rxj_instance *instance = NULL;
    rxj_instance_options options = {sizeof options, .threads = THREADS};
    EXPECT_OK(rxj_instance_create(r.executable, &options, &instance));
    int threads = (int)instance->options.threads;
    meeting m;
    pthread_barrier_init(&m.all_there, NULL, threads);
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < threads; i++)
            m.before[i] = round * i;
        rxj_rt_parallel(&instance->env, meet, &m, threads, 1);
        for (int i = 0; i < threads; i++)
            ck_assert_int_eq(m.after[i], round * i + 1);
    }
    pthread_barrier_destroy(&m.all_there);
    rxj_instance_release(instance);
    stop(&r);
}
END_TEST

typedef struct tally {
    int visits[200];
} tally;

static void visit(void *closure, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++)
        ((tally *)closure)->visits[i]++;
}

/* Loops of all sizes follow each other closely, so workers come late to many, and are dealt anew
 * all the time. Some threads rest, which leaves cores to deal, and lets workers fall asleep. */
static rxj_status run_many_loops(void *executable, int index) {
    uint64_t seed = (uint64_t)index;
    rxj_instance *instance = NULL;
    RXJ_TRY(rxj_instance_create(executable, NULL, &instance));
    for (int call = 0; call < 200; call++) {
        RXJ_TRY(rxj_begin_use(instance));
        for (int loop = 0; loop < (index ? 5 : 200); loop++) {
            tally t = {0};
            int64_t count = random_below(&seed, RXJ_COUNT(t.visits));
            rxj_rt_parallel(&instance->env, visit, &t, count, random_below(&seed, 20));
            for (int64_t i = 0; i < (int64_t)RXJ_COUNT(t.visits); i++)
                RXJ_TRY(require(t.visits[i] == (i < count), "an iteration did not run once"));
        }
        RXJ_TRY(rxj_end_use(instance, NULL));
        usleep(index ? 1000 : call % 8 ? 0 : 400);
    }
    rxj_instance_release(instance);
    return NULL;
}

START_TEST(each_iteration_runs_once_while_instances_share_the_workers) {
    rxj_module *module = read_module(LAYERS);
    rxj_executable *executable = NULL;
    EXPECT_OK(rxj_compile(module, NULL, &executable));
    all_at_once(run_many_loops, executable);
    rxj_executable_release(executable);
    rxj_module_release(module);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, eight_threads_compile_at_once);
    tcase_add_test(tests, eight_instances_of_one_executable_run_at_once);
    tcase_add_test(tests, a_second_call_is_refused_and_the_first_goes_on);
    tcase_add_test(tests, so_is_one_from_a_packed_function);
    tcase_add_test(tests, threads_that_race_for_an_instance_are_right_or_refused);
    tcase_add_test(tests, instances_that_race_for_a_cache_append_whole_or_are_refused);
    if (strcmp(default_target, "cpu") == 0) {
        tcase_add_test(tests, a_parallel_loop_follows_the_callers_writes_and_precedes_its_reads);
        tcase_add_test(tests, each_iteration_runs_once_while_instances_share_the_workers);
    }
}

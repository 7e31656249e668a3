/* Random modules give the same results compiled as they do when interpreted as written.
 *
 *   RELAXJIT_FUZZ_SECONDS   goes on for so long, from a new seed
 *   RELAXJIT_FUZZ_SEED      starts from this seed; without the seconds, runs only it
 *   RELAXJIT_FUZZ_MODULE    runs this file in the place of the seed's module, to cut a failure down
 */
#include "tests/support/interpreter.h"
#include "tests/support/other_cpus.h"
#include "tests/support/random_module.h"
#include "tests/support/run.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    QUICK_CASES = 100,
    MOST_FAILURES = 10,
    CPU_SECONDS_FOR_A_CASE = 200,
    LEAST_MODULES_WITH_A_FEATURE = 2
};

/* What the modules must reach, and the words by which `explain` shows it. */
static const struct {
    const char *name, *on_cpu, *on_gpu;
} features[] = {
    {"tuple reducers", "argm", "argm"},
    {"scans", "= running ", "scan: "},
    {"variants", "else:\n", "else:\n"},
    {"attention", "= softmax_sum of ", "attention: "},
};

/* What was put to the test, so that a generator whose results say nothing is noticed. */
typedef struct tally {
    int64_t cases, failures, calls, faults, elements, telling_elements;
    int64_t modules_with[RXJ_COUNT(features)];
} tally;

typedef struct trial {
    uint64_t seed;
    random_options options;
    const char *key, *value, *arch; /* of the config */
    int other_cpu;                  /* 1 for a narrower one, 2 for a wider one */
    const char *script;
    tally *tally;
} trial;

static bool is_on_gpu(void) {
    return rxj_is(default_target, "cuda");
}

static trial plan_trial(rxj_context *c, uint64_t seed, tally *counts) {
    static const char *const archs[] = {"sm_75", "sm_80", "sm_90"};
    uint64_t random = ~seed * UINT64_C(0x9E3779B97F4A7C15);
    int64_t scale = random_below(&random, 32), mode = random_below(&random, 12);
    trial t = {
        seed, {{1 + random_below(&random, 40), 1 + random_below(&random, 9)}}, .tally = counts};
    t.options.steps = scale == 0 && seed >= QUICK_CASES ? 12000000 : scale < 6 ? 1500000 : 200000;
    t.options.steps /= is_on_gpu() ? 4 : 1;
    t.key = mode < 2 ? "relaxjit.fuse" : mode < 4 ? "relaxjit.check_bounds" : NULL;
    t.value = mode < 2 ? "false" : "true";
    t.options.may_stray = mode == 2;
    t.other_cpu = !is_on_gpu() && mode >= 10 ? (int)mode - 9 : 0;
    t.arch = archs[random_below(&random, RXJ_COUNT(archs))];
    t.script = random_module(c, seed, t.options);
    return t;
}

static void require_ok(rxj_context *c, rxj_status status) {
    if (status)
        rxj_throw(c, status);
}

#define FAIL(...) rxj_throw(c, rxj_error(RXJ_ERROR_INTERNAL, __VA_ARGS__))

static const char *number_text(rxj_context *c, DLDataType dtype, number x) {
    return rxj_is_float(dtype) ? rxj_format(c, "%.9g", x.real)
                               : rxj_format(c, "%" PRId64, x.integer);
}

static void compare(rxj_context *c, const trial *t, size_t position, const array *expected,
                    const DLTensor *found) {
    DLDataType dtype = expected->dtype;
    if (element_count(found) != expected->count)
        FAIL("result %zu has %zu elements, not %zu", position, element_count(found),
             expected->count);
    for (size_t i = 0; i < expected->count; i++) {
        number right = expected->elements[i], x = read_number(dtype, rxj_tensor_data(found), i);
        if (!is_close(dtype, right, x))
            FAIL("element %zu of result %zu is %s, not %s within %g", i, position,
                 number_text(c, dtype, x), number_text(c, dtype, right), right.slack);
        t->tally->telling_elements +=
            right.slack == 0 || (rxj_is_float(dtype) && right.slack < 0.05 * fabs(right.real));
    }
    t->tally->elements += (int64_t)expected->count;
}

/* Threads may meet a kernel's faults in any order. */
static void expect_fault(rxj_context *c, const outcome *expected, rxj_status status) {
    const char *message = rxj_format(c, "%s", status ? rxj_status_message(status) : "no error");
    rxj_status_release(status);
    RXJ_EACH (fault, expected->faults) {
        if (strstr(message, fault))
            return;
    }
    FAIL("expected a fault such as \"%s\", found \"%s\"", expected->faults.at[0], message);
}

static void check_call(rxj_context *c, const trial *t, const rxj_module *module, runner *r,
                       const int64_t *sizes, bool binds) {
    outcome expected = interpret(c, module, sizes, t->seed);
    if (expected.is_undecided)
        return;
    rxj_func *entry = rxj_find(&module->program->funcs_by_name, "main");
    size_t count = binds ? rxj_input_count(entry) : expected.args.count;
    if (binds)
        require_ok(c, rxj_bind(r->instance, function_named(r, "main"), expected.args.at + count,
                               expected.args.count - count));
    rxj_status status = try_call(r, "main", expected.args.at, count);
    t->tally->calls++;
    t->tally->faults += expected.faults.count > 0;
    if (expected.faults.count) {
        expect_fault(c, &expected, status);
        return;
    }
    require_ok(c, status);
    for (size_t i = 0; i < expected.results.count; i++)
        compare(c, t, i, expected.results.at[i], &r->result.tuple.fields[i].tensor);
}

static void check_calls(rxj_context *c, const trial *t, const rxj_module *module, runner *r) {
    require_ok(c, rxj_instance_create(r->executable, NULL, &r->instance));
    check_call(c, t, module, r, t->options.sizes, false);
    if (t->options.steps >= 1000000 && t->seed % 4)
        return;
    uint64_t random = t->seed;
    int64_t smaller[2];
    for (size_t i = 0; i < 2; i++)
        smaller[i] = random_below(&random, rxj_min(t->options.sizes[i], 9) + 1);
    check_call(c, t, module, r, smaller, !t->options.may_stray);
}

/* In a kernel that binds threads, a buffer of symbolic size is a thread's own, and has no bound. */
static bool is_past_a_limit(rxj_status status) {
    return is_on_gpu() && strstr(rxj_status_message(status), "may need more than the 512 KiB");
}

static const char *words_of(size_t feature) {
    return is_on_gpu() ? features[feature].on_gpu : features[feature].on_cpu;
}

static void count_features(rxj_context *c, const trial *t, const rxj_module *module,
                           const rxj_config *config) {
    rxj_text text = {0};
    require_ok(c, rxj_module_explain(module, "text", config, &text));
    for (size_t i = 0; i < RXJ_COUNT(features); i++)
        t->tally->modules_with[i] += strstr(text.data, words_of(i)) != NULL;
    rxj_text_release(&text);
}

static void run_trial(rxj_context *c, void *data) {
    const trial *t = data;
    const char *path = getenv("RELAXJIT_FUZZ_MODULE");
    rxj_module *module = NULL, *scheduled = NULL;
    require_ok(c, path ? rxj_module_read(path, &module)
                       : rxj_module_parse(t->script, strlen(t->script), "module.py", &module));
    if (t->other_cpu)
        require_ok(c, schedule_for_other_cpu(module, t->other_cpu == 2, &scheduled));
    rxj_config *config = config_with(t->key, t->value);
    if (is_on_gpu())
        require_ok(c, rxj_config_set(config, "relaxjit.arch", t->arch));
    runner r = {0};
    rxj_status status = rxj_compile(scheduled ? scheduled : module, config, &r.executable);
    if (is_past_a_limit(status)) {
        rxj_status_release(status);
    } else {
        require_ok(c, status);
        check_calls(c, t, module, &r);
        count_features(c, t, module, config);
    }
    stop(&r);
    rxj_config_release(config);
    rxj_module_release(scheduled);
    rxj_module_release(module);
}

/* In a process of its own, so that a crash or a hang is reported with its seed too. */
static bool passes(rxj_context *c, trial *t) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS_FOR_A_CASE, CPU_SECONDS_FOR_A_CASE});
        rxj_status status = rxj_protect(c, run_trial, t);
        if (status) {
            fprintf(stderr, "seed %" PRIu64 ": %s\n", t->seed, rxj_status_message(status));
            _exit(EXIT_FAILURE);
        }
        exit(EXIT_SUCCESS); /* a sanitizer looks for leaks here */
    }
    int ending = 0;
    ck_assert_int_eq(waitpid(child, &ending, 0), child);
    if (WIFSIGNALED(ending))
        fprintf(stderr, "seed %" PRIu64 ": %s\n", t->seed, strsignal(WTERMSIG(ending)));
    return ending == 0;
}

static void try_seed(uint64_t seed, tally *counts) {
    rxj_context c = {0};
    trial t = plan_trial(&c, seed, counts);
    counts->cases++;
    if (!passes(&c, &t)) {
        counts->failures++;
        fprintf(stderr,
                "# RELAXJIT_FUZZ_SEED=%" PRIu64 " fails, with n <= %" PRId64 ", m <= %" PRId64
                ", %s=%s, %s\n%s\n",
                seed, t.options.sizes[0], t.options.sizes[1], t.key ? t.key : "relaxjit.verify",
                t.value,
                is_on_gpu() ? t.arch : (const char *[]){"this CPU", "narrow", "wide"}[t.other_cpu],
                t.script);
    }
    rxj_context_clear(&c);
}

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *value = getenv(name);
    return value && *value ? strtoull(value, NULL, 10) : otherwise;
}

START_TEST(scheduling_keeps_results) {
    time_t start = time(NULL), seconds = (time_t)setting("RELAXJIT_FUZZ_SECONDS", 0);
    uint64_t first = setting("RELAXJIT_FUZZ_SEED", seconds ? (uint64_t)start * 1000 : 0);
    int64_t cases = seconds ? 1 : getenv("RELAXJIT_FUZZ_SEED") ? 1 : QUICK_CASES;
    tally *t = mmap(NULL, sizeof *t, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(t != MAP_FAILED);
    while (t->failures < MOST_FAILURES && (t->cases < cases || time(NULL) - start < seconds))
        try_seed(first + t->cases, t);
    printf("%" PRId64 " modules from seed %" PRIu64 ": %" PRId64 " calls, of which %" PRId64
           " fault; %" PRId64 " elements, of which %" PRId64 " are known to 5%%\n",
           t->cases, first, t->calls, t->faults, t->elements, t->telling_elements);
    for (size_t i = 0; i < RXJ_COUNT(features); i++)
        printf("%" PRId64 " modules with %s\n", t->modules_with[i], features[i].name);
    fflush(stdout);
    ck_assert_msg(!t->failures, "%" PRId64 " modules failed", t->failures);
    if (t->cases < QUICK_CASES)
        return;
    ck_assert(t->calls > t->cases && t->telling_elements > t->elements / 2);
    for (size_t i = 0; i < RXJ_COUNT(features); i++)
        ck_assert_msg(t->modules_with[i] >= LEAST_MODULES_WITH_A_FEATURE,
                      "only %" PRId64 " modules have %s", t->modules_with[i], features[i].name);
}
END_TEST

void add_tests(TCase *tests) {
    if (getenv("RELAXJIT_FUZZ_SECONDS"))
        tcase_set_timeout(tests, 0);
    tcase_add_test(tests, scheduling_keeps_results);
}

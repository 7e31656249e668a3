/* Kernels that are compiled on several threads, and the progress that is told meanwhile. */
#include "ir/containers.h"
#include "jit/module.h"
#include "tests/support/run.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { KERNELS = 64, TABLE = 100, LENGTH = 1 << 16 };

static int table_entry(int kernel, int i) {
    return kernel * 7 + i * i % 13;
}

/* Each kernel has a large constant and a small one, shares its loop out, and can fault. */
static void write_kernel(rxj_context *c, rxj_string *text, int k) {
    rxj_appendf(c, text,
                "    @T.prim_func(s_tir=True)\n"
                "    def k%d(x: T.Buffer((%d,), \"int32\"), d: T.Buffer((%d,), \"int32\"), "
                "y: T.Buffer((%d,), \"int32\")):\n        large = T.allocate_const([",
                k, LENGTH, KERNELS, LENGTH);
    for (int i = 0; i < TABLE; i++)
        rxj_appendf(c, text, "%d, ", table_entry(k, i));
    rxj_appendf(c, text,
                "], \"int32\", [%d])\n        small = T.allocate_const([1, %d], \"int32\", [2])\n"
                "        L = T.Buffer((%d,), \"int32\", data=large)\n"
                "        S = T.Buffer((2,), \"int32\", data=small)\n"
                "        for i in range(%d):\n"
                "            y[i] = x[i] // d[%d] + L[i %% %d] * S[i %% 2]\n",
                TABLE, k, TABLE, LENGTH, k, TABLE);
}

static void write_chain(rxj_context *c, void *module) {
    rxj_string text = {0};
    rxj_append(c, &text, "@I.ir_module\nclass Module:\n");
    for (int k = 0; k < KERNELS; k++)
        write_kernel(c, &text, k);
    rxj_appendf(c, &text,
                "    @R.function\n"
                "    def main(x0: R.Tensor((%d,), \"int32\"), d: R.Tensor((%d,), \"int32\")):\n",
                LENGTH, KERNELS);
    for (int k = 0; k < KERNELS; k++)
        rxj_appendf(c, &text,
                    "        x%d = R.call_tir(Module.k%d, (x%d, d), R.Tensor((%d,), \"int32\"))\n",
                    k + 1, k, k, LENGTH);
    rxj_appendf(c, &text, "        return x%d\n", KERNELS);
    *(rxj_module **)module = parse_module(text.at);
}

static rxj_module *chain(void) {
    rxj_context c = {0};
    rxj_module *module = NULL;
    EXPECT_OK(rxj_protect(&c, write_chain, (void *)&module));
    rxj_context_clear(&c);
    return module;
}

static void expect_chain(runner *r) {
    static int32_t x[LENGTH], d[KERNELS];
    for (int i = 0; i < LENGTH; i++)
        x[i] = i;
    for (int k = 0; k < KERNELS; k++)
        d[k] = 1 + k % 2;
    rxj_value args[] = {TENSOR(I32, x, LENGTH), TENSOR(I32, d, KERNELS)};
    const int32_t *y = call(r, "main", args, 2)->tensor.data;
    int wrong = 0;
    for (int i = 0; i < LENGTH; i++) {
        int32_t expected = i;
        for (int k = 0; k < KERNELS; k++)
            expected = expected / d[k] + table_entry(k, i % TABLE) * (i % 2 ? k : 1);
        wrong += y[i] != expected;
    }
    ck_assert_int_eq(wrong, 0);
    d[KERNELS - 2] = 0;
    EXPECT_ERROR(try_call(r, "main", args, 2), "in k62");
}

typedef struct watch {
    pthread_t caller;
    size_t calls, last_call; /* which fails, unless it is 0 */
    const char *step;
    size_t done, total;
} watch;

static rxj_status observe(void *data, const char *step, size_t done, size_t total) {
    watch *seen = data;
    ck_assert(pthread_equal(seen->caller, pthread_self()) && *step);
    ck_assert(done >= seen->done && done <= total);
    if (step == seen->step && done == seen->done && total == seen->total)
        return NULL; /* how often that happens depends on the clock */
    seen->step = step;
    seen->done = done;
    seen->total = total;
    return ++seen->calls == seen->last_call ? rxj_error(RXJ_ERROR_ARGUMENT, "enough") : NULL;
}

static rxj_config *watched(const char *threads, watch *seen) {
    rxj_config *config = config_with("relaxjit.compile_threads", threads);
    EXPECT_OK(rxj_config_set(config, "relaxjit.fuse", "false"));
    rxj_config_observe_progress(config, observe, seen);
    seen->caller = pthread_self();
    return config;
}

START_TEST(any_number_of_threads_gives_the_same_results) {
    const char *threads[] = {"1", "2", "1000"};
    watch seen = {0};
    runner r = start(chain(), watched(threads[_i], &seen));
    ck_assert(seen.total > 2);
    expect_chain(&r);
    stop(&r);
}
END_TEST

START_TEST(the_pieces_come_back_from_the_cache) {
    char folder[] = P_tmpdir "/relaxjit-pieces-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(folder));
    setenv("RELAXJIT_CACHE", folder, 1);
    for (int is_hit = 0; is_hit < 2; is_hit++) {
        watch seen = {0};
        runner r = start(chain(), watched("3", &seen));
        ck_assert(is_hit ? seen.calls == 0 : seen.total > 2);
        expect_chain(&r);
        stop(&r);
    }
    setenv("RELAXJIT_CACHE_LIMIT", "0", 1); /* which empties the folder */
    EXPECT_OK(try_compile(vector_module("float32", "float32", "out[0] = a[0]")));
    ck_assert_int_eq(rmdir(folder), 0);
    unsetenv("RELAXJIT_CACHE_LIMIT");
    setenv("RELAXJIT_CACHE", "off", 1);
}
END_TEST

/* The last of these comes while the other threads are at work. */
START_TEST(the_observer_can_stop_any_step) {
    rxj_module *module = chain();
    watch seen = {0};
    for (size_t calls = 1; !seen.total; calls++) {
        seen = (watch){.last_call = calls};
        rxj_config *config = watched("3", &seen);
        rxj_executable *executable = NULL;
        EXPECT_ERROR(rxj_compile(module, config, &executable), "enough");
        ck_assert_uint_eq(seen.calls, calls);
        rxj_config_release(config);
    }
    rxj_module_release(module);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, any_number_of_threads_gives_the_same_results, 0, 3);
    tcase_add_test(tests, the_pieces_come_back_from_the_cache);
    tcase_add_test(tests, the_observer_can_stop_any_step);
}

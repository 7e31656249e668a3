/* What a profile says that the kernels did. */
#include "tests/support/run.h"

#include <string.h>

#define MODULE "tests/runtime/data/layers.py"

static float zeros[100 * 4];

static const rxj_kernel_time *time_of(const runner *r, const char *prefix) {
    const rxj_kernel_time *time = NULL;
    for (size_t i = 0; (time = rxj_instance_kernel_time(r->instance, i)); i++)
        if (time->calls && strncmp(time->name, prefix, strlen(prefix)) == 0)
            break;
    ck_assert_msg(time, "no kernel %s ran", prefix);
    return time;
}

START_TEST(work_follows_the_sizes_of_each_call) {
    rxj_config *config = config_with("relaxjit.profile", "true");
    EXPECT_OK(rxj_config_set(config, "relaxjit.fuse", _i ? "true" : "false"));
    runner r = start(read_module(MODULE), config);
    call(&r, "unbounded", ARGS(TENSOR(F32, zeros, 100, 4), TENSOR(F32, zeros, 4, 4)));
    call(&r, "unbounded", ARGS(TENSOR(F32, zeros, 20, 4), TENSOR(F32, zeros, 4, 4)));
    const rxj_kernel_time *product = time_of(&r, "matmul"), *sums = time_of(&r, "running_sum");
    ck_assert_double_eq(product->flops, 120 * 4 * 4 * 2);
    ck_assert_double_eq(product->bytes, (120 * 4 * 2 + 2 * 16) * sizeof(float));
    ck_assert_double_eq(sums->flops, 120 * 4);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, work_follows_the_sizes_of_each_call, 0, 2);
}

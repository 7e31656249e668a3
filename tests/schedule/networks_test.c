/* Random networks give their reference results, however they are scheduled. The variable
 * RELAXJIT_SEEDS asks for more of them. */
#include "tests/support/networks.h"
#include "tests/support/other_cpus.h"
#include "tests/support/run.h"

#include <math.h>
#include <stdlib.h>

typedef enum mode { FUSED, UNFUSED, WIDE, NARROW } mode;

static const mode modes[] = {FUSED, UNFUSED, FUSED, UNFUSED, FUSED, WIDE, FUSED, NARROW};

static rxj_module *module_for(const network *net, mode how) {
    rxj_module *module = parse_module(net->script);
    if (how < WIDE || !rxj_is(default_target, "cpu"))
        return module;
    rxj_module *scheduled = NULL;
    EXPECT_OK(schedule_for_other_cpu(module, how == WIDE, &scheduled));
    rxj_module_release(module);
    return scheduled;
}

static void expect_results(const network *net, const rxj_value *result) {
    ck_assert_uint_eq(result->tuple.count, net->results.count);
    for (size_t i = 0; i < net->results.count; i++) {
        const DLTensor *found = &result->tuple.fields[i].tensor;
        const double *expected = net->results.at[i].elements;
        ck_assert_uint_eq(element_count(found), net->results.at[i].count);
        double scale = 1, worst = 0;
        for (size_t j = 0; j < net->results.at[i].count; j++) {
            double error = fabs(((const float *)found->data)[j] - expected[j]);
            scale = fmax(scale, fabs(expected[j]));
            worst = isnan(error) ? INFINITY : fmax(worst, error);
        }
        ck_assert_msg(worst <= 1e-4 * scale, "result %zu is off by %g", i, worst);
    }
}

static void check_network(rxj_context *c, void *seed) {
    network net = random_network(c, *(int *)seed);
    mode how = modes[*(int *)seed % RXJ_COUNT(modes)];
    runner r = start(module_for(&net, how),
                     config_with("relaxjit.fuse", how == UNFUSED ? "false" : "true"));
    expect_results(&net, call(&r, "main", net.args.at, net.args.count));
    EXPECT_OK(rxj_bind(r.instance, function_named(&r, "main"), net.args.at + net.input_count,
                       net.args.count - net.input_count));
    expect_results(&net, call(&r, "main", net.args.at, net.input_count));
    stop(&r);
}

START_TEST(network_matches_its_definition) {
    rxj_context c = {0};
    EXPECT_OK(rxj_protect(&c, check_network, &_i));
    rxj_context_clear(&c);
}
END_TEST

void add_tests(TCase *tests) {
    const char *seeds = getenv("RELAXJIT_SEEDS");
    tcase_add_loop_test(tests, network_matches_its_definition, 0,
                        seeds ? (int)strtol(seeds, NULL, 10) : 160);
}

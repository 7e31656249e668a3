/* The checker catches a plan that is wrong, and poison a lifetime that is. */
#include "jit/module.h"
#include "planner/arena.h"
#include "planner/plan.h"
#include "planner/plan_check.h"
#include "tests/support/programs.h"
#include "tests/support/run.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const planners[] = {"arena", "tokens", "none"};

/* ---- The checker ---- */

/* Puts `moved` where `onto` is, `shift` bytes further on. */
static const struct mistake {
    const char *path, *moved, *onto;
    int64_t shift;
    const char *words;
} mistakes[] = {
    {"frames", "late", "early", 0, "early is used after late has taken its bytes"},
    {"frames", "late", "early", 960, "early is used after late has taken its bytes"},
    {"frames", "inner", "kept", 0, "kept is used after callee has taken its bytes"},
    {"frames", "d", "b", 0, "c is used after d has taken its bytes"},
    {"frames", "late", "late", 4, "late is not aligned, or not inside its storage"},
    {"frames", "late", "late", 4096, "late is not aligned, or not inside its storage"},
    {"faults", "third", "first", 0, "first is used after third has taken its bytes"},
};

static rxj_planned *buffer_named(rxj_plan *plan, const char *name) {
    RXJ_EACH (func, plan->funcs)
        for (size_t i = 0; i < func.buffers.count; i++)
            if (rxj_is(func.buffers.at[i].var->name, name))
                return &func.buffers.at[i];
    ck_abort_msg("the plan has no %s", name);
    return NULL;
}

static rxj_string check_with(rxj_context *c, const rxj_program *program, const void *data) {
    const struct mistake *wrong = data;
    rxj_config config = rxj_config_or_default(NULL);
    rxj_plan *plan = rxj_make_plan(c, program, &config);
    rxj_check_plan(c, program, rxj_place_in_arena(c, program, plan), false);
    int64_t target = buffer_named(plan, wrong->onto)->offset;
    buffer_named(plan, wrong->moved)->offset = target + wrong->shift;
    plan->arena_bytes *= 2;
    rxj_check_plan(c, program, rxj_place_in_arena(c, program, plan), false);
    return rxj_plan_text(c, plan);
}

static rxj_module *lowered_by(rxj_module *module, const char *passes) {
    rxj_module *lowered = NULL;
    EXPECT_OK(rxj_module_lower(module, passes, NULL, &lowered));
    rxj_module_release(module);
    return lowered;
}

static rxj_module *with_allocations(const char *name) {
    char path[100];
    snprintf(path, sizeof path, "tests/planner/data/%s.py", name);
    return lowered_by(read_module(path), "ToNonDataflow,RemovePurityChecking,CallTIRRewrite");
}

START_TEST(the_checker_catches_a_wrong_offset) {
    rxj_module *module = with_allocations(mistakes[_i].path);
    EXPECT_ERROR(rxj_module_text(module, check_with, &mistakes[_i], &(rxj_text){0}),
                 mistakes[_i].words);
    rxj_module_release(module);
}
END_TEST

static void plan_random_program(rxj_context *c, void *seed) {
    rxj_module *module = parse_module(random_program(c, ~(uint64_t)*(int *)seed));
    for (size_t i = 0; i < RXJ_COUNT(planners); i++) {
        rxj_config *config = config_with("relaxjit.planner", planners[i]);
        rxj_text text = {0};
        EXPECT_OK(rxj_config_set(config, "relaxjit.fuse", *(int *)seed % 2 ? "true" : "false"));
        EXPECT_OK(rxj_module_plan(module, "json", config, &text));
        rxj_text_release(&text);
        rxj_config_release(config);
    }
    rxj_module_release(module);
}

/* Nothing is compiled, so this can afford many more programs than running them can. */
START_TEST(the_checker_accepts_each_planner) {
    rxj_context c = {0};
    EXPECT_OK(rxj_protect(&c, plan_random_program, &_i));
    rxj_context_clear(&c);
}
END_TEST

/* ---- Poison ---- */

/* Adds a read of `early` that `passes` did not know of. */
static rxj_module *with_early_death(const char *passes) {
    static const char script[] =
        "@I.ir_module\nclass Module:\n"
        "    @T.prim_func(s_tir=True)\n"
        "    def copy(a: T.Buffer((2,)), out: T.Buffer((2,))):\n"
        "        for i in range(2):\n"
        "            out[i] = a[i]\n"
        "    @R.function(pure=False)\n"
        "    def main(x: R.Tensor((2,), 'float32')):\n"
        "        early = R.builtin.alloc_tensor(R.shape([2]), 'float32', 0)\n"
        "        Module.copy(x, early)\n"
        "        out = R.builtin.alloc_tensor(R.shape([2]), 'float32', 0)\n"
        "        Module.copy(x, out)\n"
        "        return out\n";
    rxj_module *module = lowered_by(parse_module(script), passes);
    rxj_text text = {0};
    EXPECT_OK(rxj_module_print(module, &text));
    rxj_module_release(module);
    const char *call_site = strstr(text.data, "copy(x, out)");
    char *edited = NULL;
    ck_assert_ptr_nonnull(call_site);
    ck_assert_int_gt(asprintf(&edited, "%.*scopy(early%s", (int)(call_site - text.data), text.data,
                              call_site + strlen("copy(x")),
                     0);
    module = parse_module(edited);
    free(edited);
    rxj_text_release(&text);
    return module;
}

START_TEST(a_read_past_a_lifetime_finds_poison) {
    runner r = start(with_early_death(""), config_with("relaxjit.planner", planners[_i]));
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2))), 1, 2);
    stop(&r);
    r = start(with_early_death("PoisonDeadTensors"), config_with("relaxjit.planner", planners[_i]));
    EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(1, 2))), NAN, NAN);
    stop(&r);
}
END_TEST

static size_t count_poisonings(const char *planner, const char *target) {
    rxj_module *module = read_module("tests/planner/data/frames.py");
    rxj_config *config = config_with("relaxjit.poison", "true");
    rxj_text text = {0};
    size_t count = 0;
    EXPECT_OK(rxj_config_set(config, "relaxjit.planner", planner));
    EXPECT_OK(rxj_config_set(config, "relaxjit.target", target));
    EXPECT_OK(rxj_module_emit(module, "tir", config, &text));
    for (const char *at = text.data; (at = strstr(at, ".poison")); at++)
        count++;
    rxj_text_release(&text);
    rxj_config_release(config);
    rxj_module_release(module);
    return count;
}

/* There are ten temporaries, but only one of the two that the arms hand on exists. */
START_TEST(each_temporary_is_poisoned_on_both_targets) {
    ck_assert_uint_eq(count_poisonings(planners[_i], "cpu"), 9);
    ck_assert_uint_eq(count_poisonings(planners[_i], "cuda"), 9);
}
END_TEST

void add_tests(TCase *tests) {
    const char *seeds = getenv("RELAXJIT_SEEDS");
    tcase_add_loop_test(tests, the_checker_catches_a_wrong_offset, 0, RXJ_COUNT(mistakes));
    tcase_add_loop_test(tests, the_checker_accepts_each_planner, 0,
                        seeds ? (int)strtol(seeds, NULL, 10) : 100);
    tcase_add_loop_test(tests, a_read_past_a_lifetime_finds_poison, 0, RXJ_COUNT(planners));
    tcase_add_loop_test(tests, each_temporary_is_poisoned_on_both_targets, 0, RXJ_COUNT(planners));
}

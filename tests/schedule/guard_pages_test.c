/* Random modules, called with random sizes on tensors between guard pages. A call is refused just
 * if the interpreter finds an index out of range, and else gives its results. On CUDA it is the
 * stand-in that reports an access outside an allocation.
 *
 *   RELAXJIT_SEEDS       tries so many modules
 *   RELAXJIT_FUZZ_SEED   starts from this seed
 */
#include "tests/support/guard_pages.h"
#include "tests/support/interpreter.h"
#include "tests/support/random_strays.h"

#include <stdio.h>
#include <stdlib.h>

enum { MODULES = 60, CALLS = 40, MAX_SIZE = 7, TENSORS = 4 };

static rxj_status call_guarded(runner *r, guarded memory, const outcome *expected, int64_t *sizes,
                               uint64_t *random) {
    rxj_value *args = expected->args.at, y = TENSOR(F32, NULL, sizes[0], sizes[1]);
    if (!rxj_is(default_target, "cpu"))
        return try_call(r, "main", args, expected->args.count);
    for (size_t i = 0; i < TENSORS; i++)
        move_to_edge(memory, i, i ? &args[i].tensor : &y.tensor, random_below(random, 2));
    rxj_value_release(&r->result);
    return rxj_call_into(r->instance, function_named(r, "main"), args, expected->args.count,
                         &(rxj_value){.kind = RXJ_TUPLE, .tuple = {&y, 1}}, &r->result);
}

/* NULL if nothing is. */
static const char *what_is_wrong(rxj_context *c, const outcome *expected, rxj_status status,
                                 const rxj_value *result) {
    const char *message = rxj_format(c, "%s", status ? rxj_status_message(status) : "no error");
    if (expected->faults.count)
        return rxj_status_code(status) == RXJ_ERROR_ARGUMENT && strstr(message, "module.py:") &&
                       strstr(message, "is out of range")
                   ? NULL
                   : rxj_format(c, "expected \"%s\", found %s", expected->faults.at[0], message);
    if (status)
        return message;
    const array *right = expected->results.at[0];
    const void *found = rxj_tensor_data(&result->tuple.fields[0].tensor);
    for (size_t i = 0; i < right->count; i++)
        if (!is_close(F32, right->elements[i], read_number(F32, found, i)))
            return rxj_format(c, "element %zu should be %g", i, right->elements[i].real);
    return NULL;
}

/* One module in four is printed after scheduling and read back, and one is not fused. */
static runner compile(const char *script, uint64_t variant) {
    rxj_config *config = config_with(variant == 1 ? "relaxjit.fuse" : NULL, "false");
    rxj_module *module = parse_module(script);
    if (variant == 2) {
        rxj_text text = {0};
        EXPECT_OK(rxj_module_emit(module, "tir", config, &text));
        rxj_module_release(module);
        module = parse_module(text.data);
        rxj_text_release(&text);
    }
    return start(module, config);
}

typedef struct tally {
    int right, refused, wrong;
} tally;

static void try_module(uint64_t seed, guarded memory, tally *counts) {
    rxj_context c = {0};
    uint64_t random = seed;
    const char *script = random_straying_module(&c, seed), *wrong = NULL;
    tcase_fn_start(script, "seed", (int)seed); /* so that a crash shows the module */
    rxj_module *module = parse_module(script);
    runner r = compile(script, seed / 10 % 4);
    for (int call = 0; call < CALLS && !wrong; call++) {
        int64_t sizes[STRAY_SYMBOLS];
        for (size_t i = 0; i < STRAY_SYMBOLS; i++)
            sizes[i] = random_below(&random, MAX_SIZE + 1);
        outcome expected = interpret(&c, module, sizes, random);
        rxj_status status = call_guarded(&r, memory, &expected, sizes, &random);
        wrong = what_is_wrong(&c, &expected, status, &r.result);
        ++*(wrong ? &counts->wrong : status ? &counts->refused : &counts->right);
        rxj_status_release(status);
        if (wrong)
            fprintf(stderr, "# RELAXJIT_FUZZ_SEED=%d, sizes %d %d %d %d: %s\n%s\n", (int)seed,
                    (int)sizes[0], (int)sizes[1], (int)sizes[2], (int)sizes[3], wrong, script);
    }
    stop(&r);
    rxj_module_release(module);
    rxj_context_clear(&c);
}

START_TEST(each_call_is_right_or_refused) {
    const char *seeds = getenv("RELAXJIT_SEEDS"), *first = getenv("RELAXJIT_FUZZ_SEED");
    uint64_t count = seeds ? strtoull(seeds, NULL, 10) : MODULES;
    guarded memory = map_pages(TENSORS);
    tally counts = {0};
    for (uint64_t i = 0; i < count; i++)
        try_module(i + (first ? strtoull(first, NULL, 10) : 0), memory, &counts);
    unmap_pages(memory);
    printf("%d calls were right, and %d were refused\n", counts.right, counts.refused);
    fflush(stdout);
    ck_assert_int_eq(counts.wrong, 0);
    if (count >= MODULES)
        ck_assert(counts.right > counts.refused / 4 && counts.refused > counts.right / 4);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, each_call_is_right_or_refused);
}

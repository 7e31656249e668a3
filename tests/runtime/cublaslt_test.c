/* All that is declared of cuBLASLt, against NVIDIA's own header. */
#include "runtime/cuda/cublaslt.h"
#include "tests/support/test.h"

#if __has_include(<cublasLt.h>)
#include <cublasLt.h>

#define SAME_PLACE(member, theirs)                                                                 \
    ck_assert(                                                                                     \
        offsetof(rxj_lt_choice, member) == offsetof(cublasLtMatmulHeuristicResult_t, theirs) &&    \
        sizeof((rxj_lt_choice){0}.member) == sizeof((cublasLtMatmulHeuristicResult_t){0}.theirs))

START_TEST(a_heuristics_result_has_the_headers_layout) {
    ck_assert_uint_eq(sizeof(rxj_lt_choice), sizeof(cublasLtMatmulHeuristicResult_t));
    SAME_PLACE(algorithm, algo);
    SAME_PLACE(workspace_bytes, workspaceSize);
    SAME_PLACE(state, state);
    SAME_PLACE(waves, wavesCount);
}
END_TEST

#define SAME_VALUE(ours, theirs, value) ck_assert_int_eq(ours, theirs);

START_TEST(the_constants_have_the_headers_values){RXJ_LT_CONSTANTS(SAME_VALUE)} END_TEST

/* These are opaque, or compared above. */
#define rxj_lt_layout cublasLtMatrixLayoutOpaque_t
#define rxj_lt_operation cublasLtMatmulDescOpaque_t
#define rxj_lt_preference cublasLtMatmulPreferenceOpaque_t
#define rxj_lt_algorithm cublasLtMatmulAlgo_t
#define rxj_lt_choice cublasLtMatmulHeuristicResult_t
#define HAS_TYPE(name, type) __builtin_types_compatible_p(__typeof__(name), type)
#define SAME_TYPE(name, ...)                                                                       \
    ck_assert_msg(HAS_TYPE(name, unsigned(__VA_ARGS__)), #name " has another type");

    START_TEST(the_functions_have_the_headers_types) {
    RXJ_LT_FUNCTIONS(SAME_TYPE)
    ck_assert(HAS_TYPE(cublasLtGetStatusName, const char *(unsigned)));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_heuristics_result_has_the_headers_layout);
    tcase_add_test(tests, the_constants_have_the_headers_values);
    tcase_add_test(tests, the_functions_have_the_headers_types);
}
#else
void add_tests(TCase *tests) {
    (void)tests;
    skip_all("cublasLt.h was not found");
}
#endif

/* All that is declared of NCCL, against NVIDIA's own header. */
#include "runtime/cuda/nccl.h"
#include "tests/support/test.h"

#if __has_include(<nccl.h>) && __has_include(<cuda_runtime.h>)
#include <nccl.h>

START_TEST(an_id_has_the_headers_layout) {
    ck_assert_uint_eq(sizeof(rxj_nccl_id), sizeof(ncclUniqueId));
    ck_assert_uint_eq(_Alignof(rxj_nccl_id), _Alignof(ncclUniqueId));
}
END_TEST

#define SAME_VALUE(ours, theirs, value) ck_assert_int_eq(ours, theirs);

START_TEST(the_constants_have_the_headers_values){RXJ_NCCL_CONSTANTS(SAME_VALUE)} END_TEST

/* These are opaque, or compared above. */
#define rxj_nccl_config ncclConfig_t
#define rxj_nccl_id ncclUniqueId
#define HAS_TYPE(name, type) __builtin_types_compatible_p(__typeof__(name), type)
#define SAME_TYPE(name, ...)                                                                       \
    ck_assert_msg(HAS_TYPE(name, unsigned(__VA_ARGS__)), #name " has another type");

    START_TEST(the_functions_have_the_headers_types) {
    RXJ_NCCL_FUNCTIONS(SAME_TYPE)
    ck_assert(HAS_TYPE(ncclGetErrorString, const char *(unsigned)));
    ck_assert(HAS_TYPE(ncclGetLastError, const char *(rxj_nccl_comm)));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, an_id_has_the_headers_layout);
    tcase_add_test(tests, the_constants_have_the_headers_values);
    tcase_add_test(tests, the_functions_have_the_headers_types);
}
#else
void add_tests(TCase *tests) {
    (void)tests;
    skip_all("nccl.h was not found");
}
#endif

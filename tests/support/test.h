/* What every test program shares. It runs in the project's root. */
#pragma once

#include <check.h>
#include <relaxjit/relaxjit.h>

/* Each program defines this. */
void add_tests(TCase *tests);

/* Ends the program so that CTest reports it as skipped. Call it from add_tests. */
_Noreturn void skip_all(const char *why);

/* Its allocator can be left locked in a child of fork, if another thread was allocating. */
#ifdef __SANITIZE_ADDRESS__
#define HAS_ADDRESS_SANITIZER 1
#else
#define HAS_ADDRESS_SANITIZER 0
#endif

#define EXPECT_OK(call)                                                                            \
    do {                                                                                           \
        rxj_status status_ = (call);                                                               \
        ck_assert_msg(!status_, "%.1500s", rxj_status_message(status_));                           \
    } while (0)

/* Requires an error whose message has `words`, and releases it. */
#define EXPECT_ERROR(call, words) expect_error(call, words, __FILE__, __LINE__)
void expect_error(rxj_status status, const char *words, const char *file, int line);

/* These fail the test on an error. The caller owns the module. */
rxj_module *parse_module(const char *text);
rxj_module *read_module(const char *path);

/* Fails with the first difference. */
void expect_equal_modules(const rxj_module *a, const rxj_module *b);

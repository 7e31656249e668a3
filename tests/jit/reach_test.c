/* Code reaches its data, wherever the address space has room. */
#include "tests/support/run.h"

#include <llvm-c/OrcEE.h>
#include <relaxjit/llvm.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ISLANDS = 64, ISLAND_BYTES = 1 << 20 };

static const size_t gap = (size_t)5 << 30;

/* It has constants, messages, and a call of libm. */
static rxj_module *module(void) {
    return vector_module("float32", "float32",
                         "for i in range(n): out[i] = T.pow(a[i], b[i]) * T.float32(2.5)");
}

static void expect_results(runner *r) {
    EXPECT_FLOATS(call(r, "main", ARGS(VECTOR(2, 1), VECTOR(0, 7))), 2.5F, 2.5F);
    EXPECT_ERROR(try_call(r, "main", ARGS(VECTOR(2, 1), VECTOR(0))), "main");
}

static char *reserve(size_t bytes) {
    char *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert(start != MAP_FAILED);
    return start;
}

/* The system gives out the highest room that fits. That is now single pages, far apart. */
static void leave_scattered_pages(void) {
    size_t page = (size_t)getpagesize();
    char *all = reserve(ISLANDS * gap);
    for (size_t bytes = gap; bytes >= page; bytes /= 2) {
        char *filler = NULL;
        while ((filler = reserve(bytes / page * page)) > all)
            ;
        munmap(filler, bytes / page * page);
    }
    for (size_t i = 1; i < ISLANDS; i++)
        munmap(all + i * gap, page);
}

START_TEST(in_a_scattered_address_space) {
    rxj_module *parsed = module();
    leave_scattered_pages();
    runner r = start(parsed, NULL);
    expect_results(&r);
    stop(&r);
}
END_TEST

static uint8_t *place_code(void *next, uintptr_t bytes, unsigned alignment, unsigned section,
                           const char *name) {
    (void)alignment, (void)section, (void)name;
    char *island = *(char **)next;
    *(char **)next += gap;
    /* NOLINTNEXTLINE(clang-analyzer-security.MmapWriteExec) */
    int failed = mprotect(island, ISLAND_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC);
    ck_assert(bytes <= ISLAND_BYTES && !failed);
    return (uint8_t *)island;
}

static uint8_t *place_data(void *next, uintptr_t bytes, unsigned alignment, unsigned section,
                           const char *name, LLVMBool is_read_only) {
    (void)is_read_only;
    return place_code(next, bytes, alignment, section, name);
}

static void *same(void *next) {
    return next;
}

static LLVMBool finish(void *next, char **error) {
    (void)next, (void)error;
    return false;
}

static void release(void *next) {
    (void)next;
}

static LLVMOrcObjectLayerRef scattering_layer(void *next, LLVMOrcExecutionSessionRef session,
                                              const char *triple) {
    (void)triple;
    return LLVMOrcCreateRTDyldObjectLinkingLayerWithMCJITMemoryManagerLikeCallbacks(
        session, next, same, release, place_code, place_data, finish, release);
}

START_TEST(in_a_hosts_jit_that_scatters_sections) {
    char *next = reserve(ISLANDS * gap);
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVMOrcLLJITRef jit = NULL;
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, scattering_layer, (void *)&next);
    ck_assert_ptr_null(LLVMOrcCreateLLJIT(&jit, builder));
    LLVMOrcResourceTrackerRef tracker =
        LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit));
    rxj_module *parsed = module();
    EXPECT_OK(rxj_module_add_to_jit(parsed, NULL, "far_", jit, tracker));
    LLVMOrcExecutorAddress library = 0;
    ck_assert_ptr_null(LLVMOrcLLJITLookup(jit, &library, "far_library"));
    runner r = {0};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    EXPECT_OK(rxj_executable_load((const rxj_library *)library, NULL, 0, &r.executable));
    EXPECT_OK(rxj_instance_create(r.executable, NULL, &r.instance));
    expect_results(&r);
    stop(&r);
    rxj_module_release(parsed);
    LLVMOrcReleaseResourceTracker(tracker);
    ck_assert_ptr_null(LLVMOrcDisposeLLJIT(jit));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, in_a_scattered_address_space);
    tcase_add_test(tests, in_a_hosts_jit_that_scatters_sections);
}

/* Modules in a host's own JIT, and in its own LLVM context. */
#include "runtime/library.h"
#include "tests/runtime/bytes_in_use.h"
#include "tests/support/run.h"

#include <llvm-c/Core.h>
#include <llvm-c/Linker.h>
#include <relaxjit/llvm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LLVM_OK(call) ck_assert_ptr_null(call)

static rxj_module *combining(const char *how) {
    char body[128];
    snprintf(body, sizeof body, "for i in range(n): out[i] = a[i] %s b[i]", how);
    return vector_module("float32", "float32", body);
}

static LLVMOrcLLJITRef new_jit(void) {
    LLVMOrcLLJITRef jit = NULL;
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVM_OK(LLVMOrcCreateLLJIT(&jit, NULL));
    return jit;
}

/* NULL if it is not there. */
static void *look_up(LLVMOrcLLJITRef jit, const char *prefix, const char *name) {
    char symbol[64];
    LLVMOrcExecutorAddress address = 0;
    snprintf(symbol, sizeof symbol, "%s%s", prefix, name);
    LLVMConsumeError(LLVMOrcLLJITLookup(jit, &address, symbol));
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

typedef struct added {
    LLVMOrcResourceTrackerRef tracker;
    runner r;
    rxj_entry_point *main;
} added;

static added add(LLVMOrcLLJITRef jit, const rxj_module *module, const char *prefix) {
    added a = {LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit))};
    EXPECT_OK(rxj_module_add_to_jit(module, NULL, prefix, jit, a.tracker));
    EXPECT_OK(rxj_executable_load(look_up(jit, prefix, "library"), NULL, 0, &a.r.executable));
    EXPECT_OK(rxj_instance_create(
        a.r.executable, &(rxj_instance_options){sizeof(rxj_instance_options), 1}, &a.r.instance));
    a.main = (rxj_entry_point *)look_up(jit, prefix, "main");
    return a;
}

static void expect_result(added *a, float expected) {
    EXPECT_OK(a->main(a->r.instance, ARGS(VECTOR(6), VECTOR(3)), &a->r.result));
    EXPECT_FLOATS(&a->r.result, expected);
    rxj_value_release(&a->r.result);
}

static void unload(added *a) {
    stop(&a->r);
    LLVM_OK(LLVMOrcResourceTrackerRemove(a->tracker));
    LLVMOrcReleaseResourceTracker(a->tracker);
}

START_TEST(modules_with_the_same_names_coexist_and_unload_alone) {
    LLVMOrcLLJITRef jit = new_jit();
    rxj_module *sum = combining("+"), *product = combining("*");
    added first = add(jit, sum, "first_"), second = add(jit, product, "second_");
    expect_result(&first, 9);
    EXPECT_ERROR(first.main(second.r.instance, NULL, 0, &first.r.result), "of another library");
    EXPECT_ERROR(rxj_module_add_to_jit(sum, NULL, "second_", jit, first.tracker), "second_");
    EXPECT_ERROR(rxj_module_add_to_jit(sum, NULL, "2nd", jit, first.tracker), "C identifier");
    unload(&first);
    ck_assert_ptr_null(look_up(jit, "first_", "main"));
    expect_result(&second, 18);
    unload(&second);
    LLVM_OK(LLVMOrcDisposeLLJIT(jit));
    rxj_module_release(sum);
    rxj_module_release(product);
}
END_TEST

START_TEST(compiling_and_unloading_leaves_memory_flat) {
    enum { WARM_UP = 50, ROUNDS = 1000, MOST_BYTES_A_ROUND = 64 };
    LLVMOrcLLJITRef jit = new_jit();
    rxj_module *module = parse_module("@I.ir_module\nclass Module:\n    @R.function\n"
                                      "    def main(x: R.Any, y: R.Any):\n        return y\n");
    long before = 0;
    for (int round = 0; round < WARM_UP + ROUNDS; round++) {
        before = round == WARM_UP ? bytes_in_use() : before;
        added a = add(jit, module, "again_");
        expect_result(&a, 3);
        unload(&a);
    }
    ck_assert_int_lt(bytes_in_use() - before, (long)ROUNDS * MOST_BYTES_A_ROUND);
    LLVM_OK(LLVMOrcDisposeLLJIT(jit));
    rxj_module_release(module);
}
END_TEST

START_TEST(a_host_links_and_compiles_the_ir_itself) {
    LLVMOrcLLJITRef jit = new_jit();
    LLVMContextRef context = LLVMContextCreate();
    LLVMModuleRef linked[2];
    for (int i = 0; i < 2; i++) {
        rxj_module *module = combining(i ? "-" : "/");
        EXPECT_OK(rxj_module_to_llvm(module, NULL, i ? "b_" : "a_", context, &linked[i]));
        rxj_module_release(module);
    }
    ck_assert(!LLVMLinkModules2(linked[0], linked[1]));
    LLVMTargetRef target = NULL;
    LLVMMemoryBufferRef object = NULL;
    const char *triple = LLVMOrcLLJITGetTripleString(jit);
    ck_assert(!LLVMGetTargetFromTriple(triple, &target, NULL));
    LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
        target, triple, "", "", LLVMCodeGenLevelLess, LLVMRelocPIC, LLVMCodeModelDefault);
    ck_assert(
        !LLVMTargetMachineEmitToMemoryBuffer(machine, linked[0], LLVMObjectFile, NULL, &object));
    LLVM_OK(LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), object));
    for (int i = 0; i < 2; i++) {
        runner r = {0};
        EXPECT_OK(
            rxj_executable_load(look_up(jit, i ? "b_" : "a_", "library"), NULL, 0, &r.executable));
        EXPECT_OK(rxj_instance_create(r.executable, NULL, &r.instance));
        EXPECT_FLOATS(call(&r, "main", ARGS(VECTOR(6), VECTOR(3))), i ? 3 : 2);
        stop(&r);
    }
    LLVMDisposeTargetMachine(machine);
    LLVMContextDispose(context);
    LLVM_OK(LLVMOrcDisposeLLJIT(jit));
}
END_TEST

START_TEST(a_library_that_cannot_run_here_is_refused) {
    LLVMOrcLLJITRef jit = new_jit();
    rxj_module *module = combining("+");
    added a = add(jit, module, "real_");
    const rxj_library *real = look_up(jit, "real_", "library");
    rxj_library changed = *real;
    rxj_executable *executable = NULL;
    changed.abi_version++;
    EXPECT_ERROR(rxj_executable_load(&changed, NULL, 0, &executable),
                 "built for runtime ABI 4, but this is ABI 3");
    changed.abi_version = 1;
    EXPECT_ERROR(rxj_executable_load(&changed, NULL, 0, &executable), "built for runtime ABI 1");
    changed = (rxj_library){"other"};
    EXPECT_ERROR(rxj_executable_load(&changed, NULL, 0, &executable), "not a library");

    /* A list of one name, at the place of the CPU features and then of the imports. */
    char manifest[256] = {0};
    changed = *real;
    changed.manifest = manifest;
    memcpy(manifest, "\1\0\0\0\0\0\0\0avx9000", 16);
    EXPECT_ERROR(rxj_executable_load(&changed, NULL, 0, &executable),
                 "a CPU with avx9000, which this one lacks");
    memcpy(manifest, "\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0rxj_rt_next", 28);
    EXPECT_ERROR(rxj_executable_load(&changed, NULL, 0, &executable),
                 "rxj_rt_next, which only a later runtime has");
    unload(&a);
    LLVM_OK(LLVMOrcDisposeLLJIT(jit));
    rxj_module_release(module);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, modules_with_the_same_names_coexist_and_unload_alone);
    tcase_add_test(tests, compiling_and_unloading_leaves_memory_flat);
    tcase_add_test(tests, a_host_links_and_compiles_the_ir_itself);
    tcase_add_test(tests, a_library_that_cannot_run_here_is_refused);
}

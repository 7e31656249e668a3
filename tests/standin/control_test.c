/* The simulated machine, the counts, planned failures, and use from several threads. */
#include "tests/standin/harness.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static int attribute(enum cudaDeviceAttr which) {
    int value = 0;
    OK(cudaDeviceGetAttribute(&value, which, 0));
    return value;
}

START_TEST(dlopen_finds_this_instance) {
    ck_assert(standin_is_present());
    // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the path is CTest's
    void *library = dlopen(getenv("RELAXJIT_CUDART"), RTLD_NOW);
    ck_assert_ptr_nonnull(library);
    ck_assert_ptr_eq(dlsym(library, "standin_report"), (void *)standin_report);
    dlclose(library);
}
END_TEST

START_TEST(the_device_has_its_generations_limits) {
    ck_assert_int_eq(attribute(cudaDevAttrComputeCapabilityMajor), 9);
    ck_assert_int_eq(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin), 227 << 10);
    CHANGE_MACHINE(compute_capability, 75);
    ck_assert_int_eq(attribute(cudaDevAttrComputeCapabilityMinor), 5);
    ck_assert_int_eq(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin), 64 << 10);
    EXPECT_REPORT(cudaSetDevice(1), cudaErrorInvalidDevice, "no device 1");
}
END_TEST

START_TEST(a_machine_may_lack_a_device_or_a_driver) {
    int count = -1, version = -1;
    CHANGE_MACHINE(device_count, 0);
    ck_assert_int_eq(cudaGetDeviceCount(&count), cudaErrorNoDevice);
    ck_assert_int_eq(count, 0);
    CHANGE_MACHINE(has_driver, false);
    ck_assert_int_eq(cudaDeviceSynchronize(), cudaErrorInsufficientDriver);
    OK(cudaDriverGetVersion(&version));
    ck_assert_int_eq(version, 0);
    OK(cudaRuntimeGetVersion(&version));
    ck_assert_int_eq(version, CUDART_VERSION);
}
END_TEST

START_TEST(the_last_error_is_given_once) {
    ck_assert_int_eq(cudaSetDevice(-1), cudaErrorInvalidDevice);
    OK(cudaSetDevice(0));
    ck_assert_str_eq(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidDevice");
    ck_assert_str_eq(cudaGetErrorString(cudaGetLastError()), "no error");
}
END_TEST

START_TEST(calls_and_live_objects_are_counted) {
    device_bytes(10);
    OK(cudaFree(device_bytes(200)));
    OK(append(new_stream(cudaStreamDefault), device_bytes(3000), 1));
    standin_live expected = {
        .allocations = 2, .bytes = 3010, .streams = 1, .libraries = 1, .contexts = 1};
    standin_live live = standin_get_live();
    ck_assert_mem_eq(&live, &expected, sizeof live);
    ck_assert_int_eq(standin_calls("cudaMalloc"), 3);
    ck_assert_int_eq(standin_calls(NULL), 8);
    standin_clear_counts();
    ck_assert_int_eq(standin_calls(NULL), 0);
    standin_reset();
    live = standin_get_live();
    ck_assert_mem_eq(&live, &(standin_live){0}, sizeof live);
}
END_TEST

START_TEST(the_chosen_call_fails_once) {
    void *pointer = NULL;
    standin_fail("cudaMalloc", 2, cudaErrorMemoryAllocation);
    OK(cudaFree(device_bytes(1)));
    ck_assert(standin_failure_is_pending());
    ck_assert_int_eq(cudaMalloc(&pointer, 1), cudaErrorMemoryAllocation);
    ck_assert(!standin_failure_is_pending());
    standin_fail(NULL, 2, cudaErrorUnknown);
    OK(cudaMalloc(&pointer, 1));
    ck_assert_int_eq(cudaFree(pointer), cudaErrorUnknown);
    ck_assert_int_eq(standin_get_live().allocations, 0);
}
END_TEST

START_TEST(a_reset_reads_the_environment) {
    setenv("STANDIN_CAPABILITY", "86", true);
    setenv("STANDIN_FAIL", "cudaSetDevice:2:999", true);
    standin_reset();
    unsetenv("STANDIN_CAPABILITY");
    unsetenv("STANDIN_FAIL");
    ck_assert_int_eq(attribute(cudaDevAttrComputeCapabilityMinor), 6);
    OK(cudaSetDevice(0));
    ck_assert_int_eq(cudaSetDevice(0), cudaErrorUnknown);
}
END_TEST

START_TEST(the_counts_are_written_at_exit) {
    char path[] = "/tmp/standin-XXXXXX", text[128] = "";
    int file = mkstemp(path);
    OK(cudaSetDevice(0));
    if (!fork()) {
        setenv("STANDIN_COUNTS", path, true);
        exit(EXIT_SUCCESS);
    }
    wait(NULL);
    unlink(path);
    ck_assert_int_gt(read(file, text, sizeof text - 1), 0);
    close(file);
    ck_assert_str_eq(text, "cudaSetDevice 1\ncalls 1\nkernels 0\n");
}
END_TEST

enum { ROUNDS = 200 };

static void *work_on_second_device(void *total) {
    cudaKernel_t kernel;
    cudaLibrary_t library;
    void *number;
    cudaSetDevice(1);
    load(&library, APPEND_PTX);
    cudaLibraryGetKernel(&kernel, library, "append");
    for (int round = 0, result = 0; round < ROUNDS; round++, *(int *)total += result) {
        cudaMalloc(&number, sizeof(int));
        cudaMemset(number, 0, sizeof(int));
        cudaLaunchKernel(kernel, line_of(1), line_of(1), (void *[]){(void *)&number, &(int){3}}, 0,
                         NULL);
        cudaMemcpy(&result, number, sizeof(int), cudaMemcpyDeviceToHost);
        cudaFree(number);
    }
    return NULL;
}

START_TEST(threads_share_the_runtime_but_not_the_current_device) {
    CHANGE_MACHINE(device_count, 2);
    pthread_t threads[4];
    int totals[4] = {0}, device = -1;
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work_on_second_device, &totals[i]), 0);
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(totals[i], 3L * ROUNDS);
    }
    OK(cudaGetDevice(&device));
    ck_assert_int_eq(device, 0);
}
END_TEST

void add_tests(TCase *tests) {
    reset_before_each(tests);
    tcase_add_test(tests, dlopen_finds_this_instance);
    tcase_add_test(tests, the_device_has_its_generations_limits);
    tcase_add_test(tests, a_machine_may_lack_a_device_or_a_driver);
    tcase_add_test(tests, the_last_error_is_given_once);
    tcase_add_test(tests, calls_and_live_objects_are_counted);
    tcase_add_test(tests, the_chosen_call_fails_once);
    tcase_add_test(tests, a_reset_reads_the_environment);
    tcase_add_test(tests, the_counts_are_written_at_exit);
    tcase_add_test(tests, threads_share_the_runtime_but_not_the_current_device);
}

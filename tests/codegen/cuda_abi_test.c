/* What host code assumes of the CUDA runtime, against the toolkit's own headers. */
#include "codegen/cuda_abi.h"
#include "tests/support/test.h"

#if __has_include(<cuda_runtime_api.h>)
#include <cuda_runtime_api.h>

#define HAS_TYPE(function, type) __builtin_types_compatible_p(__typeof__(function), type)

START_TEST(the_launch_config_has_the_toolkits_layout) {
    ck_assert_uint_eq(sizeof(rxj_launch_config), sizeof(cudaLaunchConfig_t));
    ck_assert_uint_eq(offsetof(rxj_launch_config, grid), offsetof(cudaLaunchConfig_t, gridDim));
    ck_assert_uint_eq(offsetof(rxj_launch_config, block), offsetof(cudaLaunchConfig_t, blockDim));
    ck_assert_uint_eq(offsetof(rxj_launch_config, dynamic_shared_bytes),
                      offsetof(cudaLaunchConfig_t, dynamicSmemBytes));
    ck_assert_uint_eq(offsetof(rxj_launch_config, stream), offsetof(cudaLaunchConfig_t, stream));
    ck_assert_uint_eq(offsetof(rxj_launch_config, attribute_count),
                      offsetof(cudaLaunchConfig_t, numAttrs));
    ck_assert_int_eq(RXJ_HOST_TO_DEVICE, cudaMemcpyHostToDevice);
    ck_assert_int_eq(RXJ_DEVICE_TO_HOST, cudaMemcpyDeviceToHost);
}
END_TEST

START_TEST(the_functions_take_what_host_code_passes) {
    ck_assert(HAS_TYPE(cudaLaunchKernelExC,
                       cudaError_t(const cudaLaunchConfig_t *, const void *, void **)));
    ck_assert(HAS_TYPE(cudaMalloc, cudaError_t(void **, size_t)));
    ck_assert(HAS_TYPE(cudaMemsetAsync, cudaError_t(void *, int, size_t, cudaStream_t)));
    ck_assert(HAS_TYPE(cudaMemcpyAsync, cudaError_t(void *, const void *, size_t,
                                                    enum cudaMemcpyKind, cudaStream_t)));
#if CUDART_VERSION >= 12080
    ck_assert(
        HAS_TYPE(cudaLibraryGetKernel, cudaError_t(cudaKernel_t *, cudaLibrary_t, const char *)));
    ck_assert(HAS_TYPE(cudaLibraryLoadData,
                       cudaError_t(cudaLibrary_t *, const void *, enum cudaJitOption *, void **,
                                   unsigned, enum cudaLibraryOption *, void **, unsigned)));
#endif
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_launch_config_has_the_toolkits_layout);
    tcase_add_test(tests, the_functions_take_what_host_code_passes);
}
#else
void add_tests(TCase *tests) {
    (void)tests;
    skip_all("the CUDA toolkit's headers were not found");
}
#endif

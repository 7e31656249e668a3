/* All that is declared of the CUDA runtime, against the toolkit's own headers. */
#include "runtime/cuda/cudart.h"
#include "tests/support/test.h"

#if __has_include(<cuda_runtime_api.h>)
#include <cuda.h>
#include <cuda_runtime_api.h>
#endif

#if defined(CUDART_VERSION) && CUDART_VERSION >= 12080

#define SAME_PLACE(ours, member, theirs, their_member)                                             \
    ck_assert(offsetof(ours, member) == offsetof(theirs, their_member) &&                          \
              sizeof((ours){0}.member) == sizeof((theirs){0}.their_member))

/* NOLINTBEGIN(bugprone-sizeof-expression) */
START_TEST(the_launch_config_has_the_toolkits_layout) {
    ck_assert_uint_eq(sizeof(rxj_launch_config), sizeof(cudaLaunchConfig_t));
    SAME_PLACE(rxj_launch_config, grid, cudaLaunchConfig_t, gridDim);
    SAME_PLACE(rxj_launch_config, block, cudaLaunchConfig_t, blockDim);
    SAME_PLACE(rxj_launch_config, shared_bytes, cudaLaunchConfig_t, dynamicSmemBytes);
    SAME_PLACE(rxj_launch_config, stream, cudaLaunchConfig_t, stream);
    SAME_PLACE(rxj_launch_config, attributes, cudaLaunchConfig_t, attrs);
    SAME_PLACE(rxj_launch_config, attribute_count, cudaLaunchConfig_t, numAttrs);
}
END_TEST

START_TEST(a_nodes_parameters_have_the_toolkits_layout) {
    typedef struct cudaKernelNodeParams theirs;
    ck_assert_uint_eq(sizeof(rxj_node_params), sizeof(theirs));
    SAME_PLACE(rxj_node_params, kernel, theirs, func);
    SAME_PLACE(rxj_node_params, grid, theirs, gridDim);
    SAME_PLACE(rxj_node_params, block, theirs, blockDim);
    SAME_PLACE(rxj_node_params, shared_bytes, theirs, sharedMemBytes);
    SAME_PLACE(rxj_node_params, arguments, theirs, kernelParams);
    SAME_PLACE(rxj_node_params, extra, theirs, extra);
}
END_TEST

START_TEST(an_edges_data_has_the_toolkits_layout) {
    ck_assert_uint_eq(sizeof(rxj_edge_data), sizeof(cudaGraphEdgeData));
    SAME_PLACE(rxj_edge_data, from_port, cudaGraphEdgeData, from_port);
    SAME_PLACE(rxj_edge_data, to_port, cudaGraphEdgeData, to_port);
    SAME_PLACE(rxj_edge_data, type, cudaGraphEdgeData, type);
}
END_TEST
/* NOLINTEND(bugprone-sizeof-expression) */

START_TEST(the_constants_have_the_toolkits_values) {
    ck_assert_int_eq(RXJ_CUDA_NO_MEMORY, cudaErrorMemoryAllocation);
    ck_assert_int_eq(RXJ_CUDA_STUB_DRIVER, cudaErrorStubLibrary);
    ck_assert_int_eq(RXJ_CUDA_OLD_DRIVER, cudaErrorInsufficientDriver);
    ck_assert_int_eq(RXJ_CUDA_NO_DEVICE, cudaErrorNoDevice);
    ck_assert_int_eq(RXJ_HOST_TO_DEVICE, cudaMemcpyHostToDevice);
    ck_assert_int_eq(RXJ_DEVICE_TO_HOST, cudaMemcpyDeviceToHost);
    ck_assert_int_eq(RXJ_DEVICE_TO_DEVICE, cudaMemcpyDeviceToDevice);
    ck_assert_int_eq(RXJ_CUDA_PROGRAMMATIC_PORT, cudaGraphKernelNodePortProgrammatic);
    ck_assert_int_eq(RXJ_CUDA_PROGRAMMATIC_EDGE, cudaGraphDependencyTypeProgrammatic);
    ck_assert_int_eq(RXJ_CUDA_MAPPED, cudaHostAllocMapped);
    ck_assert_int_eq(RXJ_CUDA_NON_BLOCKING, cudaStreamNonBlocking);
    ck_assert_int_eq(RXJ_CUDA_UNTIMED, cudaEventDisableTiming);
    ck_assert_int_eq(RXJ_CUDA_RELAXED_CAPTURE, cudaStreamCaptureModeRelaxed);
    ck_assert_int_eq(RXJ_CUDA_MULTIPROCESSORS, cudaDevAttrMultiProcessorCount);
    ck_assert_int_eq(RXJ_CUDA_MAJOR, cudaDevAttrComputeCapabilityMajor);
    ck_assert_int_eq(RXJ_CUDA_MINOR, cudaDevAttrComputeCapabilityMinor);
    ck_assert_int_eq(RXJ_CUDA_MOST_DYNAMIC_SHARED, cudaFuncAttributeMaxDynamicSharedMemorySize);
}
END_TEST

/* The structs are compared above. */
#define rxj_launch_config cudaLaunchConfig_t
#define rxj_node_params struct cudaKernelNodeParams
#define rxj_edge_data cudaGraphEdgeData
#if CUDART_VERSION < 13000
#define cudaGraphAddDependencies cudaGraphAddDependencies_v2
#endif
#define HAS_TYPE(name, type) __builtin_types_compatible_p(__typeof__(name), type)
#define ROW(name, ...) {#name, HAS_TYPE(name, unsigned(__VA_ARGS__))},

START_TEST(the_functions_have_the_toolkits_types) {
    static const struct {
        const char *name;
        bool agrees;
    } functions[] = {RXJ_CUDA_FUNCTIONS(ROW) RXJ_DRIVER_FUNCTIONS(ROW)};
    for (size_t i = 0; i < RXJ_COUNT(functions); i++)
        ck_assert_msg(functions[i].agrees, "%s has another type", functions[i].name);
    ck_assert(HAS_TYPE(cudaGetErrorName, const char *(unsigned)));
    ck_assert(HAS_TYPE(cudaGetErrorString, const char *(unsigned)));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_launch_config_has_the_toolkits_layout);
    tcase_add_test(tests, a_nodes_parameters_have_the_toolkits_layout);
    tcase_add_test(tests, an_edges_data_has_the_toolkits_layout);
    tcase_add_test(tests, the_constants_have_the_toolkits_values);
    tcase_add_test(tests, the_functions_have_the_toolkits_types);
}
#else
void add_tests(TCase *tests) {
    (void)tests;
    skip_all("the headers of a CUDA toolkit, 12.8 or later, were not found");
}
#endif

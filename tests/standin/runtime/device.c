/* Versions, devices and their attributes. */
#include "tests/standin/runtime/runtime.h"

typedef struct device_model {
    int compute_capability, multiprocessors, threads_each, shared_kib_each, shared_opt_in_kib;
} device_model;

/* A typical device of each generation, oldest first. */
static const device_model models[] = {
    {75, 40, 1024, 64, 64},     {80, 108, 2048, 164, 163}, {86, 84, 1536, 100, 99},
    {87, 16, 1536, 164, 163},   {89, 128, 1536, 100, 99},  {90, 132, 2048, 228, 227},
    {100, 148, 2048, 228, 227}, {120, 170, 1536, 100, 99},
};

static const device_model *current_model(void) {
    const device_model *found = models + COUNT_OF(models) - 1;
    while (found > models && found->compute_capability > machine.compute_capability)
        found--;
    return found;
}

size_t shared_opt_in_bytes(void) {
    return (size_t)current_model()->shared_opt_in_kib << 10;
}

int driver_version(void) {
    if (!machine.has_driver)
        return 0;
    return machine.driver_version ? machine.driver_version : machine.runtime_version;
}

cudaError_t check_device(int device) {
    REQUIRE(device >= 0 && device < machine.device_count, cudaErrorInvalidDevice,
            "there is no device %d", device);
    return cudaSuccess;
}

static cudaError_t give(int *out, int value) {
    REQUIRE_POINTER(out);
    *out = value;
    return cudaSuccess;
}

static cudaError_t set_device(int device) {
    TRY(check_device(device));
    return use_context(device);
}

static cudaError_t get_attribute(int *value, enum cudaDeviceAttr attribute, int device) {
    TRY(check_device(device));
    const device_model *model = current_model();
    switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return give(value, machine.compute_capability / 10);
    case cudaDevAttrComputeCapabilityMinor: return give(value, machine.compute_capability % 10);
    case cudaDevAttrMultiProcessorCount: return give(value, model->multiprocessors);
    case cudaDevAttrMaxThreadsPerMultiProcessor: return give(value, model->threads_each);
    case cudaDevAttrMaxThreadsPerBlock: return give(value, MAX_THREADS);
    case cudaDevAttrWarpSize: return give(value, 32);
    case cudaDevAttrMaxSharedMemoryPerBlock: return give(value, DEFAULT_SHARED_BYTES);
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return give(value, (int)shared_opt_in_bytes());
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
        return give(value, model->shared_kib_each << 10);
    case cudaDevAttrCanMapHostMemory:
    case cudaDevAttrUnifiedAddressing: return give(value, true);
    default: return refuse(cudaErrorInvalidValue, "the stand-in lacks attribute %d", attribute);
    }
}

static cudaError_t synchronise(void) {
    TRY(check_device_not_capturing(current_device));
    return run_device(current_device);
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion) {
    return CALL_THAT(NEEDS_NOTHING, give(runtimeVersion, machine.runtime_version));
}

cudaError_t cudaDriverGetVersion(int *driverVersion) {
    return CALL_THAT(NEEDS_NOTHING, give(driverVersion, driver_version()));
}

cudaError_t cudaGetDeviceCount(int *count) {
    if (count)
        *count = 0;
    return CALL_THAT(NEEDS_DEVICE, give(count, machine.device_count));
}

cudaError_t cudaGetDevice(int *device) {
    return CALL_THAT(NEEDS_DEVICE, give(device, current_device));
}

cudaError_t cudaSetDevice(int device) {
    return CALL_THAT(NEEDS_DEVICE, set_device(device));
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device) {
    return CALL_THAT(NEEDS_DEVICE, get_attribute(value, attr, device));
}

cudaError_t cudaDeviceSynchronize(void) {
    return CALL(synchronise());
}

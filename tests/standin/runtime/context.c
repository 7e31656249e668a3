/* Each device's primary context, and the driver's functions that make one current. */
#include "tests/standin/runtime/runtime.h"

#include <cuda.h>

_Thread_local int current_device;

static _Thread_local bool has_context; /* that of `current_device`, which is 0 without one */
static bool is_made[MAX_DEVICES];      /* a context's handle is the address of its flag */

void reset_contexts(void) {
    memset(is_made, 0, sizeof is_made);
    has_context = false;
    current_device = 0;
}

unsigned made_contexts(void) {
    unsigned devices = 0;
    for (int i = 0; i < MAX_DEVICES; i++)
        devices |= (unsigned)is_made[i] << i;
    return devices;
}

cudaError_t use_context(int device) {
    REQUIRE(!(machine.taken_devices >> device & 1), cudaErrorDevicesUnavailable,
            "device %d is in exclusive mode, and another process has it", device);
    has_context = is_made[device] = true;
    current_device = device;
    return cudaSuccess;
}

static cudaError_t get_current(CUcontext *context) {
    REQUIRE_POINTER(context);
    *context = has_context ? (CUcontext)&is_made[current_device] : NULL;
    return cudaSuccess;
}

static cudaError_t set_current(CUcontext context) {
    uintptr_t device = context ? (uintptr_t)context - (uintptr_t)is_made : 0;
    REQUIRE(!context || (device < MAX_DEVICES && is_made[device]), cudaErrorDeviceUninitialized,
            "%p is not a context", (void *)context);
    has_context = context != NULL;
    current_device = (int)device;
    return cudaSuccess;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    return (CUresult)CALL_THAT(NEEDS_DEVICE, get_current(pctx));
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    return (CUresult)CALL_THAT(NEEDS_DEVICE, set_current(ctx));
}

static cudaError_t find_entry_point(const char *symbol, void **function, unsigned version) {
    REQUIRE_POINTER(function);
    REQUIRE((int)version <= driver_version(), cudaErrorInvalidValue,
            "version %u is newer than the driver", version);
    void (*found)(void) = strcmp(symbol, "cuCtxGetCurrent") == 0   ? (void (*)(void))cuCtxGetCurrent
                          : strcmp(symbol, "cuCtxSetCurrent") == 0 ? (void (*)(void))cuCtxSetCurrent
                                                                   : NULL;
    REQUIRE(found, cudaErrorNotSupported, "the stand-in lacks %s", symbol);
    memcpy((void *)function, (void *)&found, sizeof found);
    return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr,
                                             unsigned int cudaVersion, unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus) {
    (void)flags;
    if (driverStatus)
        *driverStatus = cudaDriverEntryPointSuccess;
    return CALL_THAT(NEEDS_DEVICE, find_entry_point(symbol, funcPtr, cudaVersion));
}

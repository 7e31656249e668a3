/* What host code assumes of the CUDA runtime. A test compares it with the toolkit's headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* cudaLaunchConfig_t. Launches go through cudaLaunchKernelExC, which takes no struct by value. */
typedef struct rxj_launch_config {
    uint32_t grid[3], block[3];
    size_t dynamic_shared_bytes;
    void *stream;
    void *attributes;
    uint32_t attribute_count;
} rxj_launch_config;

/* cudaMemcpyKind */
enum { RXJ_HOST_TO_DEVICE = 1, RXJ_DEVICE_TO_HOST = 2 };

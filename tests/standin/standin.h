/* Controls the stand-in libcudart from a test; see docs/internals/stand-in.md.
 *
 * The functions are weak, so that a test also runs with the real library. There they are null:
 * ask standin_is_present first. All of them may be called from any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define STANDIN_API __attribute__((weak, visibility("default")))

typedef struct standin_machine {
    bool has_driver;
    int device_count;       /* 0 to 8 */
    int runtime_version;    /* 12080 is 12.8 */
    int compute_capability; /* 90 is 9.0 */
    size_t memory_bytes;    /* of each device */
    int driver_version;     /* 0 for the runtime's */
    unsigned taken_devices; /* a bit for each that another process has, in exclusive mode */
} standin_machine;

/* What has been made and not released. Allocations and bytes are cudaMalloc's. */
typedef struct standin_live {
    long allocations, bytes, host_allocations, streams, events, graphs, graph_execs, libraries;
    long descriptors; /* cuBLASLt's, with its handles, and NCCL's communicators */
    long contexts;    /* a bit for each device that has one */
} standin_live;

/* A request is one instruction of one warp. Memory serves it in whole sectors. */
enum { STANDIN_SECTOR_BYTES = 32 };

typedef struct standin_traffic {
    long requests;
    long sectors;        /* summed over requests, as if nothing were cached */
    long used_bytes;     /* of those sectors: what some lane of the request asked for */
    long distinct_bytes; /* the least that could move: each byte once in each launch */
} standin_traffic;

/* Shared memory serves a request in passes. A conflict is a pass that other banks would save. */
typedef struct standin_banks {
    long requests, passes, conflicts;
} standin_banks;

/* What kernels did: counts, which are not times. An atomic update counts as a store, and a
 * cp.async as a global load and a shared store. */
typedef struct standin_counters {
    long launches;
    long instructions;    /* of PTX, once for each warp */
    long matrix_products; /* those of them that are mma or wmma.mma */
    long local_requests;
    standin_traffic global_loads, global_stores;
    standin_banks shared_loads, shared_stores;
} standin_counters;

/* Releases everything, drops queued work, and forgets the counts, the report and the sticky error.
 * The machine and the planned failure become those of the environment: by default, none fails. */
STANDIN_API void standin_reset(void);

STANDIN_API standin_machine standin_get_machine(void);
STANDIN_API void standin_set_machine(standin_machine new_machine);

/* How often `name`, such as "cudaMalloc", was called. NULL counts all calls. */
STANDIN_API long standin_calls(const char *name);

/* How many kernels have started, from graphs too. Queued ones have not. */
STANDIN_API long standin_kernels_run(void);

/* The sums over all launches so far of the kernels named `kernel`, or of all if it is NULL. */
STANDIN_API standin_counters standin_get_counters(const char *kernel);

/* Zeroes the two counts above, and the counters. */
STANDIN_API void standin_clear_counts(void);

STANDIN_API standin_live standin_get_live(void);

/* Makes the `nth` next call of `name`, or of any name if it is NULL, return `error`, a cudaError_t.
 * `nth` counts from 1, and 0 cancels. The call does nothing, unless it releases something or ends
 * a capture: that still happens, so that what stays live is the caller's leak. */
STANDIN_API void standin_fail(const char *name, long nth, int error);

/* Whether that call is still to come. */
STANDIN_API bool standin_failure_is_pending(void);

/* The last broken rule or kernel fault, or "". The next report overwrites the text. */
STANDIN_API const char *standin_report(void);

static inline bool standin_is_present(void) {
    return standin_reset != NULL;
}

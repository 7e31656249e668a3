/* All that plans for a GPU are chosen by, besides the costs of its matrix instructions, which are
 * in their table (schedule/lower/matrices.h). The figures are reasoned, not measured. */
#pragma once

#include "schedule/machine.h"

/* Rates are those of one multiprocessor. */
typedef struct rxj_gpu_costs {
    double bytes_per_cycle;  /* from global memory */
    double fmas_per_cycle;   /* without tensor cores */
    double step_cycles;      /* to wait for a tile, however small it is */
    double launch_cycles;    /* for one more kernel */
    int64_t threads_to_fill; /* with a vector in flight each, they cover memory's latency */
    int64_t steps_to_split;  /* of a thread: fewer take less time than another launch */
    int64_t steps_of_a_part; /* fewer would not pay for writing the part's result */
} rxj_gpu_costs;

extern const rxj_gpu_costs rxj_gpu_cost;

int64_t rxj_multiprocessors(const rxj_machine *machine);
int64_t rxj_full_device_threads(const rxj_machine *machine);

/* The shared memory that a block can have on any such device. */
int64_t rxj_shared_bytes(const rxj_machine *machine);

/* Into how many parts to split the work of `threads`, if each has `steps` to take. */
int64_t rxj_parts_for(const rxj_machine *machine, int64_t threads, int64_t steps);

enum {
    RXJ_VECTOR_BYTES = 16, /* the most that a thread moves at once */
    RXJ_SECTOR_BYTES = 32, /* the least that global memory does */
    RXJ_LINE_BYTES = 128,  /* of the cache, and of all of shared memory's banks */
    RXJ_BANK_BYTES = 4,
    RXJ_STATIC_SHARED_BYTES = 48 << 10,
    RXJ_BLOCK_THREADS = 128, /* where nothing asks for another number */
    RXJ_ASYNC_COPY_CAPABILITY = 80,
};

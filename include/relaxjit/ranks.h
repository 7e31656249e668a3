/* Several processes that run one module together. Each is a rank, and all of them are a world.
 *
 * A call of a function that has collectives is made by every rank. It ends when all have ended
 * theirs, and it fails on all if it fails on one. The next call may then be made as usual. */
#ifndef RELAXJIT_RANKS_H
#define RELAXJIT_RANKS_H

#include <relaxjit/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Worlds ---- */

/* One thread at a time may use it, or call collectives on the instances that were given it. */
typedef struct rxj_world rxj_world;

/* The ranks that mpirun or srun started, which all call this, as `groups` pipeline stages of equal
 * size. It loads librelaxjit_mpi. Without a launcher the world has one rank, and nothing is loaded.
 * The caller owns `*out`. */
RXJ_API rxj_status rxj_world_join(int32_t groups, rxj_world **out);

/* Leaves the world, and waits until the others have. Any collective that they or this rank's
 * instances call from now on is an error. */
RXJ_API void rxj_world_release(rxj_world *world);

RXJ_API int32_t rxj_world_rank(const rxj_world *world);
RXJ_API int32_t rxj_world_size(const rxj_world *world);
RXJ_API int32_t rxj_world_groups(const rxj_world *world);

enum { RXJ_MOST_SHARED_BYTES = 2048 };

/* Every rank gives as many `bytes`, and gets those of all in `all`, in the order of the ranks. */
RXJ_API rxj_status rxj_world_share(rxj_world *world, const void *own, size_t bytes, void *all);

/* Every rank gives the status of some work of its own, which this consumes. If any is an error, all
 * get one that names its rank. An error also fails a call that the others have begun. */
RXJ_API rxj_status rxj_world_settle(rxj_world *world, rxj_status status);

/* Whether the code has collectives or asks for its rank, so that its instances want a world. */
RXJ_API int rxj_executable_uses_ranks(const rxj_executable *executable);

/* ---- What carries a world's data: relaxjit/mpi.h, or a host's own ---- */

/* A part is `count` elements. The root is the first of the ranks that take part. */
typedef enum rxj_collective_kind {
    RXJ_ALL_REDUCE, /* a part from each; each gets them combined */
    RXJ_ALL_GATHER, /* a part from each; each gets them all, in order */
    RXJ_BROADCAST,  /* a part from the root; each gets it */
    RXJ_SCATTER,    /* `ranks` parts from the root; each gets its own */
    RXJ_GATHER,     /* a part from each; the root gets them all */
    RXJ_SEND,       /* a part to `peer` */
    RXJ_RECEIVE,    /* a part from `peer` */
} rxj_collective_kind;

typedef enum rxj_reduction {
    RXJ_REDUCE_SUM,
    RXJ_REDUCE_PRODUCT,
    RXJ_REDUCE_MINIMUM,
    RXJ_REDUCE_MAXIMUM,
    RXJ_REDUCE_MEAN,
} rxj_reduction;

typedef struct rxj_collective {
    int32_t kind;      /* an rxj_collective_kind */
    int32_t reduction; /* an rxj_reduction */
    int32_t in_group;  /* whether this rank's group takes part, rather than the world */
    int32_t ranks;     /* how many those are */
    int32_t peer;      /* a rank of the world */
    DLDataType dtype;
    int64_t count; /* from 1 to INT32_MAX */
    /* NULL where this rank gives or gets nothing. They are apart, or else one and the same part. */
    const void *input;
    void *output;
} rxj_collective;

enum { RXJ_MOST_MESSAGE_BYTES = 4000 };

/* Each function returns NULL, or why it failed, as a text that lasts until the next call. The world
 * is then broken: this rank tries to tell the others, and its further collectives are refused. */
typedef struct rxj_communicator {
    size_t size; /* sizeof(rxj_communicator), so that members can be added */
    int32_t rank, ranks;
    int32_t groups; /* each of `ranks / groups` consecutive ranks */
    void *data;

    /* Messages between two ranks, which arrive in order. By these the ranks agree on each
     * collective, and carry a small one whole. `send` copies, and does not wait for the receiver.
     * `receive` waits, has room for the longest, and fails if that rank is gone. */
    const char *(*send)(void *data, int32_t to, const void *message, size_t bytes);
    const char *(*receive)(void *data, int32_t from, void *message);

    /* Runs a collective on the CPU, which all who take part have agreed on. The only reductions are
     * sums of 32-bit and 64-bit types. */
    const char *(*run)(void *data, const rxj_collective *collective);

    /* Puts one on a cudaStream_t, which may be capturing. If this is NULL, NCCL does. */
    const char *(*enqueue)(void *data, const rxj_collective *collective, void *stream);

    /* May be NULL. If `is_broken`, other ranks may be waiting for this one: it must not wait for
     * them, and the job has to be ended. */
    void (*release)(void *data, int is_broken);
} rxj_communicator;

/* Every rank calls this. It copies `communicator` and takes over its data, also on an error. The
 * caller owns `*out`. */
RXJ_API rxj_status rxj_world_create(const rxj_communicator *communicator, rxj_world **out);

#ifdef __cplusplus
}
#endif

#endif

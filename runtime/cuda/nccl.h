/* The part of NCCL that is used, declared here so that building needs none of it. A test compares
 * all of it with NVIDIA's header. */
#pragma once

#include "runtime/cuda/cudart.h"
#include "runtime/dtype.h"

#include <relaxjit/ranks.h>

typedef struct ncclComm *rxj_nccl_comm;
typedef struct rxj_nccl_config rxj_nccl_config;

/* ncclUniqueId */
typedef struct rxj_nccl_id {
    char internal[128];
} rxj_nccl_id;

/* Our name, the header's, and the value of each constant. */
#define RXJ_NCCL_CONSTANTS(X)                                                                      \
    X(RXJ_NCCL_SUM, ncclSum, 0)                                                                    \
    X(RXJ_NCCL_PRODUCT, ncclProd, 1)                                                               \
    X(RXJ_NCCL_MAXIMUM, ncclMax, 2)                                                                \
    X(RXJ_NCCL_MINIMUM, ncclMin, 3)                                                                \
    X(RXJ_NCCL_MEAN, ncclAvg, 4)                                                                   \
    X(RXJ_NCCL_INT8, ncclInt8, 0)                                                                  \
    X(RXJ_NCCL_UINT8, ncclUint8, 1)                                                                \
    X(RXJ_NCCL_INT32, ncclInt32, 2)                                                                \
    X(RXJ_NCCL_UINT32, ncclUint32, 3)                                                              \
    X(RXJ_NCCL_INT64, ncclInt64, 4)                                                                \
    X(RXJ_NCCL_UINT64, ncclUint64, 5)                                                              \
    X(RXJ_NCCL_FLOAT16, ncclFloat16, 6)                                                            \
    X(RXJ_NCCL_FLOAT32, ncclFloat32, 7)                                                            \
    X(RXJ_NCCL_FLOAT64, ncclFloat64, 8)                                                            \
    X(RXJ_NCCL_BFLOAT16, ncclBfloat16, 9)

#define RXJ_CONSTANT(ours, theirs, value) ours = (value),
enum { RXJ_NCCL_CONSTANTS(RXJ_CONSTANT) };
#undef RXJ_CONSTANT

/* Name and parameters of each function that returns an ncclResult_t. The newest is from 2.18. */
#define RXJ_NCCL_FUNCTIONS(X)                                                                      \
    X(ncclGetUniqueId, rxj_nccl_id *)                                                              \
    X(ncclCommInitRank, rxj_nccl_comm *, int, rxj_nccl_id, int)                                    \
    X(ncclCommSplit, rxj_nccl_comm, int, int, rxj_nccl_comm *, rxj_nccl_config *)                  \
    X(ncclCommAbort, rxj_nccl_comm)                                                                \
    X(ncclGroupStart, void)                                                                        \
    X(ncclGroupEnd, void)                                                                          \
    X(ncclAllReduce, const void *, void *, size_t, unsigned, unsigned, rxj_nccl_comm,              \
      rxj_cuda_stream)                                                                             \
    X(ncclAllGather, const void *, void *, size_t, unsigned, rxj_nccl_comm, rxj_cuda_stream)       \
    X(ncclBroadcast, const void *, void *, size_t, unsigned, int, rxj_nccl_comm, rxj_cuda_stream)  \
    X(ncclSend, const void *, size_t, unsigned, int, rxj_nccl_comm, rxj_cuda_stream)               \
    X(ncclRecv, void *, size_t, unsigned, int, rxj_nccl_comm, rxj_cuda_stream)

/* The library is never unloaded. */
typedef struct rxj_nccl {
#define RXJ_MEMBER(name, ...) unsigned (*name)(__VA_ARGS__); /* NOLINT(*-macro-parentheses) */
    RXJ_NCCL_FUNCTIONS(RXJ_MEMBER)
#undef RXJ_MEMBER
    const char *(*ncclGetErrorString)(unsigned);
    const char *(*ncclGetLastError)(rxj_nccl_comm);
} rxj_nccl;

rxj_status rxj_load_nccl(const rxj_cudart *cuda, rxj_nccl *out);

/* NULL if `code` is success. */
rxj_status rxj_nccl_status(const rxj_nccl *api, unsigned code, const char *call);

#define RXJ_NCCL(api, name, ...) rxj_nccl_status(api, (api)->name(__VA_ARGS__), #name)

/* A world's communicators. `group` is NULL if there is one group. */
typedef struct rxj_nccl_world {
    rxj_nccl api;
    rxj_nccl_comm all, group;
    int device;
} rxj_nccl_world;

/* Every rank opens them together, on its current device. Closing waits for no other rank, and
 * stops any collective that is running. */
rxj_status rxj_open_nccl(rxj_nccl_world *nccl, const rxj_communicator *place,
                         const rxj_nccl_id *id);
void rxj_close_nccl(rxj_nccl_world *nccl);

rxj_status rxj_check_nccl_takes(const rxj_collective *c);
rxj_status rxj_enqueue_nccl(const rxj_nccl_world *nccl, const rxj_collective *c,
                            rxj_cuda_stream stream);

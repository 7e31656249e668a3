/* Loads NCCL, and puts collectives in its terms. */
#include "runtime/cuda/nccl.h"

#include "runtime/cuda/companion.h"

static const char library_name[] = "libnccl.so.2";

rxj_status rxj_load_nccl(const rxj_cudart *cuda, rxj_nccl *out) {
#define ROW(name, ...) {#name, offsetof(rxj_nccl, name)},
    static const rxj_wanted_function functions[] = {
        RXJ_NCCL_FUNCTIONS(ROW) ROW(ncclGetErrorString, ) ROW(ncclGetLastError, ){0}};
#undef ROW
    return rxj_load_beside_cudart(cuda, library_name, functions, out)
               ? NULL
               : rxj_error(RXJ_ERROR_UNAVAILABLE,
                           "collectives on a GPU need %s, 2.18 or later, which was not found\n"
                           "note: pip install nvidia-nccl-cu%d",
                           library_name, cuda->version / 1000);
}

rxj_status rxj_nccl_status(const rxj_nccl *api, unsigned code, const char *call) {
    if (!code)
        return NULL;
    const char *detail = api->ncclGetLastError(NULL);
    return rxj_error(RXJ_ERROR_DEVICE, "%s failed: %s%s%s", call, api->ncclGetErrorString(code),
                     *detail ? "\nnote: " : "", detail);
}

/* ---- Communicators ---- */

rxj_status rxj_open_nccl(rxj_nccl_world *nccl, const rxj_communicator *place,
                         const rxj_nccl_id *id) {
    RXJ_TRY(RXJ_NCCL(&nccl->api, ncclCommInitRank, &nccl->all, place->ranks, *id, place->rank));
    int group = place->rank / (place->ranks / place->groups);
    return place->groups > 1 ? RXJ_NCCL(&nccl->api, ncclCommSplit, nccl->all, group, place->rank,
                                        &nccl->group, NULL)
                             : NULL;
}

/* ncclCommDestroy would wait for the other ranks of the machine. */
void rxj_close_nccl(rxj_nccl_world *nccl) {
    if (nccl->group)
        nccl->api.ncclCommAbort(nccl->group);
    if (nccl->all)
        nccl->api.ncclCommAbort(nccl->all);
    nccl->all = nccl->group = NULL;
}

/* ---- Collectives ---- */

rxj_status rxj_check_nccl_takes(const rxj_collective *c) {
    bool is_integer = c->dtype.code == kDLInt || c->dtype.code == kDLUInt;
    return c->kind == RXJ_ALL_REDUCE && is_integer && c->dtype.bits == 16
               ? rxj_error(RXJ_ERROR_UNAVAILABLE, "NCCL cannot reduce %s", rxj_dtype_name(c->dtype))
               : NULL;
}

static unsigned type_of(DLDataType dtype) {
    bool is_signed = dtype.code == kDLInt;
    if (dtype.code == kDLBfloat)
        return RXJ_NCCL_BFLOAT16;
    if (dtype.code == kDLFloat)
        return dtype.bits == 16   ? RXJ_NCCL_FLOAT16
               : dtype.bits == 32 ? RXJ_NCCL_FLOAT32
                                  : RXJ_NCCL_FLOAT64;
    switch (dtype.bits) {
    case 8: return is_signed ? RXJ_NCCL_INT8 : RXJ_NCCL_UINT8;
    case 32: return is_signed ? RXJ_NCCL_INT32 : RXJ_NCCL_UINT32;
    default: return is_signed ? RXJ_NCCL_INT64 : RXJ_NCCL_UINT64;
    }
}

/* A scatter or a gather: the root's transfers with each rank, and each rank's with the root. */
static rxj_status transfer_parts(const rxj_nccl *api, rxj_nccl_comm comm, const rxj_collective *c,
                                 size_t bytes, rxj_cuda_stream stream) {
    bool scatters = c->kind == RXJ_SCATTER;
    int sends = !c->input ? 0 : scatters ? c->ranks : 1;
    int receives = !c->output ? 0 : scatters ? 1 : c->ranks;
    for (int rank = 0; rank < sends; rank++)
        RXJ_TRY(RXJ_NCCL(api, ncclSend, (const char *)c->input + (size_t)rank * bytes, bytes,
                         RXJ_NCCL_UINT8, rank, comm, stream));
    for (int rank = 0; rank < receives; rank++)
        RXJ_TRY(RXJ_NCCL(api, ncclRecv, (char *)c->output + (size_t)rank * bytes, bytes,
                         RXJ_NCCL_UINT8, rank, comm, stream));
    return NULL;
}

/* What only moves, moves as bytes. */
rxj_status rxj_enqueue_nccl(const rxj_nccl_world *nccl, const rxj_collective *c,
                            rxj_cuda_stream stream) {
    static const unsigned reductions[] = {[RXJ_REDUCE_SUM] = RXJ_NCCL_SUM,
                                          [RXJ_REDUCE_PRODUCT] = RXJ_NCCL_PRODUCT,
                                          [RXJ_REDUCE_MINIMUM] = RXJ_NCCL_MINIMUM,
                                          [RXJ_REDUCE_MAXIMUM] = RXJ_NCCL_MAXIMUM,
                                          [RXJ_REDUCE_MEAN] = RXJ_NCCL_MEAN};
    const rxj_nccl *api = &nccl->api;
    rxj_nccl_comm comm = c->in_group ? nccl->group : nccl->all;
    size_t bytes = (size_t)(c->count * rxj_dtype_bytes(c->dtype));
    switch (c->kind) {
    case RXJ_ALL_REDUCE:
        return RXJ_NCCL(api, ncclAllReduce, c->input, c->output, (size_t)c->count,
                        type_of(c->dtype), reductions[c->reduction], comm, stream);
    case RXJ_ALL_GATHER:
        return RXJ_NCCL(api, ncclAllGather, c->input, c->output, bytes, RXJ_NCCL_UINT8, comm,
                        stream);
    case RXJ_BROADCAST:
        return RXJ_NCCL(api, ncclBroadcast, c->input, c->output, bytes, RXJ_NCCL_UINT8, 0, comm,
                        stream);
    case RXJ_SEND:
        return RXJ_NCCL(api, ncclSend, c->input, bytes, RXJ_NCCL_UINT8, c->peer, comm, stream);
    case RXJ_RECEIVE:
        return RXJ_NCCL(api, ncclRecv, c->output, bytes, RXJ_NCCL_UINT8, c->peer, comm, stream);
    default: break;
    }
    RXJ_TRY(RXJ_NCCL(api, ncclGroupStart, ));
    rxj_status status = transfer_parts(api, comm, c, bytes, stream);
    return rxj_first_error(status, RXJ_NCCL(api, ncclGroupEnd, ));
}

/* NCCL's communicators and calls, by the rules of its header and its manual. Each rank is a process
 * with a stand-in of its own, and a communicator is a folder that they share (collective.c). */
#if __has_include(<nccl.h>)
#include "tests/standin/ptx/program.h"
#include "tests/standin/runtime/runtime.h"

#pragma GCC visibility push(default)
#include <nccl.h>
#pragma GCC visibility pop

#include <sys/stat.h>
#include <unistd.h>

/* Within this file an ncclResult_t is carried as a cudaError_t. */
/* NOLINTBEGIN(*EnumCastOutOfRange) */
#define NCCL_CALL(action)                                                                          \
    (ncclResult_t) end_library_call(begin_call(__func__, NEEDS_DEVICE) ? (action) : cudaSuccess)
#define INVALID ((cudaError_t)ncclInvalidArgument)
#define MISUSED ((cudaError_t)ncclInvalidUsage)
#define BROKEN ((cudaError_t)ncclSystemError)

/* ---- Communicators ---- */

#define FOLDER P_tmpdir "/standin-nccl-"

/* The folder is made again by the first to join, so an id that nobody uses leaves none. */
static cudaError_t make_id(ncclUniqueId *id) {
    REQUIRE(id, INVALID, "a pointer is null");
    *id = (ncclUniqueId){FOLDER "XXXXXX"};
    REQUIRE(mkdtemp(id->internal) && rmdir(id->internal) == 0, BROKEN, "cannot make %s",
            id->internal);
    return cudaSuccess;
}

static cudaError_t open_communicator(ncclComm_t *out, communicator place) {
    REQUIRE(out && place.rank >= 0 && place.rank < place.ranks && place.ranks <= MAX_DEVICES,
            INVALID, "there is no rank %d among %d", place.rank, place.ranks);
    int devices[MAX_DEVICES];
    place.device = current_device;
    REQUIRE(!share_number(&place, place.device, devices), BROKEN, "a rank did not join");
    for (int rank = 0; rank < place.ranks; rank++)
        REQUIRE(rank == place.rank || devices[rank] != place.device, MISUSED,
                "ranks %d and %d both have device %d", place.rank, rank, place.device);
    *out = new_handle(COMMUNICATOR, duplicate(&place, sizeof place), free);
    return cudaSuccess;
}

static cudaError_t join(ncclComm_t *out, int ranks, const ncclUniqueId *id, int rank) {
    communicator place = {.rank = rank, .ranks = ranks, .colour = -1};
    snprintf(place.folder, sizeof place.folder, "%.*s", (int)sizeof place.folder - 1, id->internal);
    REQUIRE(strncmp(place.folder, FOLDER, strlen(FOLDER)) == 0, INVALID,
            "the id is not from ncclGetUniqueId");
    mkdir(place.folder, S_IRWXU);
    return open_communicator(out, place);
}

static cudaError_t split(ncclComm_t handle, int colour, int key, ncclComm_t *out) {
    communicator *whole = find_object(handle, COMMUNICATOR);
    int colours[MAX_DEVICES], keys[MAX_DEVICES];
    REQUIRE(whole && colour >= 0 && whole->colour < 0, INVALID, "the stand-in lacks this split");
    REQUIRE(!share_number(whole, colour, colours) && !share_number(whole, key, keys), BROKEN,
            "a rank did not split");
    communicator part = {.colour = colour};
    memcpy(part.folder, whole->folder, sizeof part.folder);
    for (int rank = 0; rank < whole->ranks; rank++) {
        bool is_before = keys[rank] < key || (keys[rank] == key && rank < whole->rank);
        part.ranks += colours[rank] == colour;
        part.rank += colours[rank] == colour && is_before;
    }
    return open_communicator(out, part);
}

/* The folder can go once it is empty, which it is when every rank has had its messages. */
static cudaError_t abort_communicator(ncclComm_t handle) {
    const communicator *own = find_object(handle, COMMUNICATOR);
    if (!own)
        return INVALID;
    rmdir(own->folder);
    retire_handle(handle);
    return cudaSuccess;
}

/* ---- Collectives ---- */

/* The calls between ncclGroupStart and ncclGroupEnd, whose sends go before their receives. */
static _Thread_local struct {
    int depth;
    cuda_stream *stream;
    work_item sends, receives;
} grouped;

static const struct {
    ncclDataType_t type;
    ptx_type format;
} formats[] = {{ncclInt8, PTX_S8},      {ncclUint8, PTX_U8},    {ncclInt32, PTX_S32},
               {ncclUint32, PTX_U32},   {ncclInt64, PTX_S64},   {ncclUint64, PTX_U64},
               {ncclFloat16, PTX_F16},  {ncclFloat32, PTX_F32}, {ncclFloat64, PTX_F64},
               {ncclBfloat16, PTX_BF16}};

static cudaError_t describe(collective_work *w, ncclDataType_t type, communicator *own) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        w->format = formats[i].type == type ? &ptx_types[formats[i].format] : w->format;
    REQUIRE(w->format, INVALID, "the stand-in lacks type %d", type);
    REQUIRE(w->peer >= 0 && w->peer < own->ranks, INVALID, "there is no rank %d", w->peer);
    long *calls = w->kind == SEND      ? &own->sends[w->peer]
                  : w->kind == RECEIVE ? &own->receives[w->peer]
                                       : &own->collectives;
    w->call = ++*calls;
    return cudaSuccess;
}

static cudaError_t issue(collective_work w, ncclDataType_t type, ncclComm_t handle,
                         cudaStream_t stream_handle) {
    communicator *own = find_object(handle, COMMUNICATOR);
    cuda_stream *stream = NULL;
    if (!own || find_stream(stream_handle, &stream))
        return INVALID;
    REQUIRE(stream->device == own->device, INVALID, "the stream is of device %d, not %d",
            stream->device, own->device);
    w.communicator = handle;
    TRY(describe(&w, type, own));
    work_item work = {COLLECTIVE, .collective = w};
    bool is_with_itself = (w.kind == SEND || w.kind == RECEIVE) && w.peer == own->rank;
    REQUIRE(grouped.depth || !is_with_itself, MISUSED, "a rank waits for itself outside a group");
    if (!grouped.depth)
        return submit(stream, work) ? BROKEN : cudaSuccess;
    REQUIRE(!grouped.stream || grouped.stream == stream, MISUSED, "a group has two streams");
    grouped.stream = stream;
    work_item *list = w.kind == SEND ? &grouped.sends : &grouped.receives;
    PUSH(list->children, work);
    return cudaSuccess;
}

static cudaError_t end_group(void) {
    REQUIRE(grouped.depth, MISUSED, "no group was started");
    if (--grouped.depth || !grouped.stream)
        return cudaSuccess;
    work_item all = {CHILD};
    PUSH(all.children, grouped.sends);
    PUSH(all.children, grouped.receives);
    cuda_stream *stream = grouped.stream;
    memset(&grouped, 0, sizeof grouped);
    return submit(stream, all) ? BROKEN : cudaSuccess;
}

/* ---- The library's functions ---- */

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId) {
    return NCCL_CALL(make_id(uniqueId));
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank) {
    return NCCL_CALL(join(comm, nranks, &commId, rank));
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *newcomm,
                           ncclConfig_t *config) {
    return NCCL_CALL(config ? INVALID : split(comm, color, key, newcomm));
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
    return (ncclResult_t)end_library_call(
        (begin_call(__func__, NEEDS_DEVICE), abort_communicator(comm)));
}

ncclResult_t ncclGroupStart(void) {
    return NCCL_CALL((grouped.depth++, cudaSuccess));
}

ncclResult_t ncclGroupEnd(void) {
    return NCCL_CALL(end_group());
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
    static const collective_kind kinds[] = {[ncclSum] = SUM,
                                            [ncclProd] = PRODUCT,
                                            [ncclMax] = MAXIMUM,
                                            [ncclMin] = MINIMUM,
                                            [ncclAvg] = MEAN};
    return NCCL_CALL(
        (size_t)op < COUNT_OF(kinds)
            ? issue((collective_work){kinds[op], sendbuff, recvbuff, count}, datatype, comm, stream)
            : INVALID);
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
    return NCCL_CALL(issue((collective_work){ALL_GATHER, sendbuff, recvbuff, sendcount}, datatype,
                           comm, stream));
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
    return NCCL_CALL(issue((collective_work){BROADCAST, sendbuff, recvbuff, count, root}, datatype,
                           comm, stream));
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
    return NCCL_CALL(
        issue((collective_work){SEND, sendbuff, NULL, count, peer}, datatype, comm, stream));
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
    return NCCL_CALL(
        issue((collective_work){RECEIVE, NULL, recvbuff, count, peer}, datatype, comm, stream));
}

const char *ncclGetErrorString(ncclResult_t result) {
    return result == ncclInvalidUsage      ? "invalid usage"
           : result == ncclInvalidArgument ? "invalid argument"
                                           : "unhandled system error";
}

const char *ncclGetLastError(ncclComm_t comm) {
    (void)comm;
    return standin_report();
}

/* NOLINTEND(*EnumCastOutOfRange) */
#endif

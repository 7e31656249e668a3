/* librelaxjit_mpi: an rxj_communicator over MPI. Each MPI has an ABI of its own, so this is one
 * file that needs nothing of relaxjit's but the headers, and builds with any `mpicc -shared`. */
#include <relaxjit/mpi.h>

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MESSAGE_TAG, TENSOR_TAG };

/* A rank that has waited this long is waiting for more than a collective, and naps between looks.
 */
static const double spin_seconds = 0.05;
static const struct timespec nap = {.tv_nsec = 500000};

/* A copy of a message, which MPI has until the request is complete. */
typedef struct outgoing {
    struct outgoing *next;
    MPI_Request request;
    char bytes[RXJ_MOST_MESSAGE_BYTES];
} outgoing;

typedef struct engine {
    MPI_Comm world, group;
    outgoing *outgoing;
    bool finalises;
} engine;

static const char *failure(int code) {
    static _Thread_local char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    if (code == MPI_SUCCESS)
        return NULL;
    return MPI_Error_string(code, text, &length) == MPI_SUCCESS ? text : "MPI failed";
}

#define TRY(call)                                                                                  \
    do {                                                                                           \
        int code = (call);                                                                         \
        if (code != MPI_SUCCESS)                                                                   \
            return failure(code);                                                                  \
    } while (0)

/* ---- Messages ---- */

/* NOLINTBEGIN(*MPI-Checker): it knows of no way but MPI_Wait to complete a request */

static const char *send_message(void *data, int32_t to, const void *message, size_t bytes) {
    engine *e = data;
    outgoing *copy = e->outgoing;
    for (int is_free = false; copy; copy = copy->next) {
        TRY(MPI_Test(&copy->request, &is_free, MPI_STATUS_IGNORE));
        if (is_free)
            break;
    }
    if (!copy) {
        copy = malloc(sizeof *copy);
        if (!copy)
            return "out of memory";
        copy->next = e->outgoing;
        copy->request = MPI_REQUEST_NULL;
        e->outgoing = copy;
    }
    memcpy(copy->bytes, message, bytes);
    return failure(
        MPI_Isend(copy->bytes, (int)bytes, MPI_BYTE, to, MESSAGE_TAG, e->world, &copy->request));
}

static const char *receive_message(void *data, int32_t from, void *message) {
    const engine *e = data;
    MPI_Request request = MPI_REQUEST_NULL;
    TRY(MPI_Irecv(message, RXJ_MOST_MESSAGE_BYTES, MPI_BYTE, from, MESSAGE_TAG, e->world,
                  &request));
    for (double start = MPI_Wtime();;) {
        int has_come = false;
        TRY(MPI_Test(&request, &has_come, MPI_STATUS_IGNORE));
        if (has_come)
            return NULL;
        if (MPI_Wtime() - start > spin_seconds)
            nanosleep(&nap, NULL);
    }
}

/* ---- Collectives ---- */

/* Any type of that width moves an element, and integers add up alike with a sign and without. */
static MPI_Datatype type_of(DLDataType dtype) {
    switch (dtype.bits) {
    case 8: return MPI_UINT8_T;
    case 16: return MPI_UINT16_T;
    case 32: return dtype.code == kDLFloat ? MPI_FLOAT : MPI_UINT32_T;
    default: return dtype.code == kDLFloat ? MPI_DOUBLE : MPI_UINT64_T;
    }
}

static const char *run(void *data, const rxj_collective *c) {
    const engine *e = data;
    MPI_Comm ranks = c->in_group ? e->group : e->world;
    MPI_Datatype type = type_of(c->dtype);
    int count = (int)c->count;
    switch (c->kind) {
    case RXJ_ALL_REDUCE:
        return failure(MPI_Allreduce(c->input == c->output ? MPI_IN_PLACE : c->input, c->output,
                                     count, type, MPI_SUM, ranks));
    case RXJ_ALL_GATHER:
        return failure(MPI_Allgather(c->input, count, type, c->output, count, type, ranks));
    case RXJ_BROADCAST:
        if (c->input)
            memmove(c->output, c->input, (size_t)count * (c->dtype.bits / 8));
        return failure(MPI_Bcast(c->output, count, type, 0, ranks));
    case RXJ_SCATTER:
        return failure(MPI_Scatter(c->input, count, type, c->output, count, type, 0, ranks));
    case RXJ_GATHER:
        return failure(MPI_Gather(c->input, count, type, c->output, count, type, 0, ranks));
    case RXJ_SEND: return failure(MPI_Send(c->input, count, type, c->peer, TENSOR_TAG, e->world));
    case RXJ_RECEIVE:
        return failure(
            MPI_Recv(c->output, count, type, c->peer, TENSOR_TAG, e->world, MPI_STATUS_IGNORE));
    default: return "librelaxjit_mpi is older than the runtime, and lacks this collective";
    }
}

/* ---- Starting and ending ---- */

/* A launcher ends the job when a rank exits without MPI_Finalize. Until then, MPI may still read
 * what a broken world has sent. */
static void release(void *data, int is_broken) {
    engine *e = data;
    int is_over = false;
    MPI_Finalized(&is_over);
    if (is_broken && !is_over)
        return;
    while (e->outgoing) {
        outgoing *copy = e->outgoing;
        if (!is_over)
            MPI_Wait(&copy->request, MPI_STATUS_IGNORE);
        e->outgoing = copy->next;
        free(copy);
    }
    if (!is_over) {
        MPI_Comm_free(&e->group);
        MPI_Comm_free(&e->world);
    }
    if (!is_over && e->finalises)
        MPI_Finalize();
    free(e);
}

/* NOLINTEND(*MPI-Checker) */

/* The runtime refuses a number of groups that does not divide the ranks, or that they differ in. */
static const char *duplicate(MPI_Comm ranks, engine *e, rxj_communicator *out) {
    TRY(MPI_Comm_dup(ranks, &e->world));
    TRY(MPI_Comm_set_errhandler(e->world, MPI_ERRORS_RETURN));
    TRY(MPI_Comm_rank(e->world, &out->rank));
    TRY(MPI_Comm_size(e->world, &out->ranks));
    int group = out->groups > 0 ? (int)((int64_t)out->rank * out->groups / out->ranks) : 0;
    return failure(MPI_Comm_split(e->world, group, out->rank, &e->group));
}

const char *rxj_mpi_communicator(MPI_Comm ranks, int32_t groups, rxj_communicator *out) {
    engine *e = calloc(1, sizeof *e);
    if (!e)
        return "out of memory";
    *out = (rxj_communicator){.size = sizeof *out,
                              .groups = groups,
                              .data = e,
                              .send = send_message,
                              .receive = receive_message,
                              .run = run,
                              .release = release};
    const char *why = duplicate(ranks, e, out);
    if (why)
        free(e);
    return why;
}

const char *rxj_mpi_start(int32_t groups, rxj_communicator *out) {
    int is_started = false, is_over = false, level = 0;
    TRY(MPI_Initialized(&is_started));
    TRY(MPI_Finalized(&is_over));
    if (is_over)
        return "MPI has been finalised, and cannot start again";
    if (!is_started)
        TRY(MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level));
    const char *why = rxj_mpi_communicator(MPI_COMM_WORLD, groups, out);
    if (!why)
        ((engine *)out->data)->finalises = !is_started;
    return why;
}

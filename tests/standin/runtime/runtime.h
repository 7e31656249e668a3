/* The state of the stand-in runtime. One lock guards all of it, and is held for a whole call. */
#pragma once

#include "tests/standin/ptx/ptx.h"
#include "tests/standin/standin.h"

#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#include <library_types.h>
#pragma GCC visibility pop

#include <pthread.h>

enum { MAX_DEVICES = 8, MAX_THREADS = 1024, DEFAULT_SHARED_BYTES = 48 << 10 };

/* ---- calls.c ---- */

extern standin_machine machine;

typedef enum call_kind {
    NEEDS_NOTHING,
    NEEDS_DEVICE,
    SEES_STICKY_ERROR,
    NEEDS_CONTEXT, /* so it makes one, if the thread has none */
} call_kind;

/* The body of every exported function. `action` is skipped if the call must fail anyway. */
#define CALL_THAT(kind, action) end_call(begin_call(__func__, kind) ? (action) : cudaSuccess)
#define CALL(action) CALL_THAT(NEEDS_CONTEXT, action)

/* A release happens even then, so that what stays live is the caller's leak. */
#define RELEASING_CALL(action) (begin_call(__func__, NEEDS_CONTEXT), end_call(action))

bool begin_call(const char *name, call_kind kind);
cudaError_t end_call(cudaError_t result);
cudaError_t end_library_call(cudaError_t result); /* which leaves the last error as it is */
bool call_is_failing(void);

/* Reports a broken rule, and returns `error`. */
__attribute__((format(printf, 2, 3))) cudaError_t refuse(cudaError_t error, const char *format,
                                                         ...);

/* Returns from the function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        cudaError_t error_ = (call);                                                               \
        if (error_)                                                                                \
            return error_;                                                                         \
    } while (0)

/* Returns the refusal from the function, unless `condition` holds. */
#define REQUIRE(condition, error, ...)                                                             \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return refuse(error, __VA_ARGS__), error;                                              \
    } while (0)

#define REQUIRE_POINTER(pointer) REQUIRE(pointer, cudaErrorInvalidValue, "a pointer is null")

/* The error of the first queued work that faulted. No work runs after it. */
extern cudaError_t sticky_error;

/* ---- counters.c ---- */

/* Zeros at first. The pointer holds until the next of these calls. */
standin_counters *counters_for(const char *kernel);
standin_counters sum_counters(const char *kernel);
void clear_counters(void);
void write_counters(FILE *file);

/* ---- context.c ---- */

extern _Thread_local int current_device;

/* Makes the device's context, if it has none yet, and makes that current. */
cudaError_t use_context(int device);
unsigned made_contexts(void);
void reset_contexts(void);

/* ---- device.c ---- */

int driver_version(void);
cudaError_t check_device(int device);
size_t shared_opt_in_bytes(void);

/* ---- handles.c ---- */

typedef enum handle_kind {
    STREAM,
    EVENT,
    LIBRARY,
    KERNEL,
    GRAPH,
    NODE,
    GRAPH_EXEC,
    LT_HANDLE,
    LT_LAYOUT,
    LT_OPERATION,
    LT_PREFERENCE,
    COMMUNICATOR
} handle_kind;

/* A handle is a number that is never used again, so a stale one is always found out. Retiring it
 * passes the object to `destroy`, if there is one. */
void *new_handle(handle_kind kind, void *object, void (*destroy)(void *object));
void retire_handle(const void *handle);
void retire_all_handles(void);
long count_handles(handle_kind kind);

/* NULL, with a report, unless the handle is live and of that kind. */
void *find_object(const void *handle, handle_kind kind);

/* For a handle that was once found. NULL if it has been retired since. */
void *peek_object(const void *handle);

/* ---- memory.c ---- */

extern ptx_memory memory;

void count_memory(standin_live *live);

/* ---- Work ---- */

typedef struct launch_work {
    const void *kernel; /* a handle, since the library may be unloaded before it runs */
    ptx_launch grid;
    size_t parameter_bytes;
    uint32_t earlier_in_graph; /* how many kernels of its graph's launch run before it */
} launch_work;

/* A copy, or without a source a fill. */
typedef struct transfer_work {
    void *to;
    const void *from;
    void *staged; /* what `from` points at, if the work owns that */
    size_t size;
    int value;
} transfer_work;

/* It lies by columns. */
typedef struct matrix {
    const void *data;
    cudaDataType type;
    int64_t rows, columns, leading;
    int32_t batch;
    int64_t batch_stride;
} matrix;

size_t element_bytes(const matrix *m);

/* D = alpha op(A) op(B) + beta C + bias */
typedef struct matmul_work {
    matrix a, b, c, d;
    float alpha, beta;
    const void *bias;
    void *workspace;
    size_t workspace_bytes;
    bool transposes_a, transposes_b, has_relu, rounds_to_tf32, splits_in_output_type;
} matmul_work;

/* One rank's end of one of NCCL's. */
typedef struct communicator {
    char folder[64];
    int colour; /* -1 unless it was split off */
    int rank, ranks, device;
    long collectives, sends[MAX_DEVICES], receives[MAX_DEVICES]; /* calls so far */
    long posted[MAX_DEVICES], fetched[MAX_DEVICES];              /* messages so far */
    bool has_unwritten; /* the collective that is running has had such bytes */
} communicator;

typedef enum collective_kind {
    SUM,
    PRODUCT,
    MAXIMUM,
    MINIMUM,
    MEAN,
    ALL_GATHER,
    BROADCAST,
    SEND,
    RECEIVE
} collective_kind;

typedef struct collective_work {
    collective_kind kind;
    const void *input;
    void *output;
    size_t count;
    int peer; /* or the root */
    const struct ptx_type_info *format;
    const void *communicator; /* a handle */
    long call;                /* its number among those with the same partners */
} collective_work;

/* Every rank gives a number, and gets them all. */
cudaError_t share_number(communicator *c, int own, int *all);

typedef enum work_kind { WAIT, LAUNCH, TRANSFER, RECORD, CHILD, MATMUL, COLLECTIVE } work_kind;

/* One entry of a stream, or one node of a graph. */
typedef struct work_item {
    work_kind kind;
    launch_work launch;
    transfer_work transfer;
    const void *event;
    matmul_work matmul;
    collective_work collective;
    VECTOR(struct work_item)
    children; /* a graph within a graph, in an order that its edges allow */

    uint64_t ticket;             /* its place among the work of all streams */
    struct cuda_stream *awaited; /* another stream, which first runs up to `awaited_ticket` */
    uint64_t awaited_ticket;
} work_item;

typedef struct cuda_stream {
    int device;
    unsigned long long id;
    bool is_legacy, is_blocking;
    VECTOR(work_item) queue;
    size_t done; /* how many of them have run */

    enum cudaStreamCaptureStatus capture;
    enum cudaStreamCaptureMode capture_mode;
    pthread_t thread; /* that began the capture, or whose per-thread stream it is */
    bool is_per_thread;
    VECTOR(work_item) captured;
} cuda_stream;

/* ---- queue.c ---- */

/* Streams outlive their handles, since queued work may refer to them. */
typedef VECTOR(cuda_stream *) stream_list;
extern stream_list streams;

cuda_stream *new_stream(cuda_stream initial);
void free_streams(void);

work_item copy_work(const work_item *original);
void free_work(work_item *work);

/* Takes the work, and returns its ticket. Nothing runs until something waits for it, as another
 * process does for a collective. */
uint64_t enqueue(cuda_stream *stream, work_item work);

/* These run queued work, and return the sticky error. */
cudaError_t run_until(cuda_stream *stream, uint64_t ticket);
cudaError_t run_stream(cuda_stream *stream);
cudaError_t run_device(int device);

/* ---- stream.c ---- */

cudaError_t find_stream(cudaStream_t handle, cuda_stream **found);

/* Queues or captures the work. It takes it, also on an error. */
cudaError_t submit(cuda_stream *stream, work_item work);

/* ---- capture.c ---- */

/* Each refuses, and invalidates the capture, if one forbids what the call does. */
cudaError_t check_unsafe_call(void);
cudaError_t check_not_capturing(cuda_stream *stream);
cudaError_t check_implicit_wait(const cuda_stream *stream);
cudaError_t check_device_not_capturing(int device);

void drop_capture(cuda_stream *stream);

/* ---- library.c and launch.c ---- */

typedef struct cuda_kernel {
    const ptx_function *function;
    size_t dynamic_shared_limits[MAX_DEVICES];
} cuda_kernel;

/* Checks a launch on the current device, and copies its arguments. */
cudaError_t prepare_launch(const struct cudaKernelNodeParams *request, work_item *prepared);

/* ---- What each kind of work does. An error becomes the sticky one. ---- */

cudaError_t run_launch(const launch_work *launch);
cudaError_t run_transfer(const transfer_work *transfer);
cudaError_t run_matmul(const matmul_work *w);
cudaError_t run_collective(const collective_work *w);
void run_record(const void *handle, uint64_t ticket);

/* ---- graph.c ---- */

/* Makes a graph in which each node follows the one before. It copies the work. */
cudaGraph_t new_chain(const work_item *chain, size_t count);

/* Runs queued work as late as the rules allow: only when something waits for it. A program that
 * relies on an order which it has not asked for therefore goes wrong every time. */
#include "tests/standin/runtime/runtime.h"

stream_list streams;

static uint64_t last_ticket;

work_item copy_work(const work_item *original) {
    work_item copy = *original;
    copy.launch.grid.parameters =
        duplicate(original->launch.grid.parameters, original->launch.parameter_bytes);
    copy.children.items = NULL;
    copy.children.count = 0;
    for (EACH(child, original->children))
        PUSH(copy.children, copy_work(child));
    return copy;
}

void free_work(work_item *work) {
    free(work->launch.grid.parameters);
    free(work->transfer.staged);
    for (EACH(child, work->children))
        free_work(child);
    free(work->children.items);
}

cuda_stream *new_stream(cuda_stream initial) {
    static unsigned long long last_id;
    initial.id = ++last_id;
    cuda_stream *made = duplicate(&initial, sizeof initial);
    PUSH(streams, made);
    return made;
}

void free_streams(void) {
    for (EACH(each, streams)) {
        cuda_stream *stream = *each;
        for (size_t i = stream->done; i < stream->queue.count; i++)
            free_work(&stream->queue.items[i]);
        drop_capture(stream);
        free(stream->queue.items);
        free(stream);
    }
    streams.count = 0;
}

static bool has_collective(const work_item *work) {
    for (EACH(child, work->children))
        if (has_collective(child))
            return true;
    return work->kind == COLLECTIVE;
}

uint64_t enqueue(cuda_stream *stream, work_item work) {
    work.ticket = ++last_ticket;
    PUSH(stream->queue, work);
    if (has_collective(&work))
        run_until(stream, work.ticket);
    return work.ticket;
}

static cudaError_t run_work(const work_item *work) {
    for (EACH(child, work->children))
        TRY(run_work(child));
    switch (work->kind) {
    case LAUNCH: return run_launch(&work->launch);
    case TRANSFER: return run_transfer(&work->transfer);
    case MATMUL: return run_matmul(&work->matmul);
    case COLLECTIVE: return run_collective(&work->collective);
    case RECORD: run_record(work->event, work->ticket); return cudaSuccess;
    default: return cudaSuccess;
    }
}

/* A device's legacy stream and its blocking streams wait for each other's earlier work. */
static void run_predecessors(const cuda_stream *own, const work_item *work) {
    if (work->awaited)
        run_until(work->awaited, work->awaited_ticket);
    if (!own->is_legacy && !own->is_blocking)
        return;
    for (EACH(other, streams))
        if ((*other)->device == own->device &&
            (own->is_legacy ? (*other)->is_blocking : (*other)->is_legacy))
            run_until(*other, work->ticket);
}

/* Work only ever waits for lower tickets, so this does not come back to the entry that it is at. */
cudaError_t run_until(cuda_stream *stream, uint64_t ticket) {
    while (stream->done < stream->queue.count &&
           stream->queue.items[stream->done].ticket <= ticket) {
        work_item *next = &stream->queue.items[stream->done];
        run_predecessors(stream, next);
        if (!sticky_error)
            sticky_error = run_work(next);
        free_work(next);
        if (++stream->done == stream->queue.count)
            stream->done = stream->queue.count = 0;
    }
    return sticky_error;
}

cudaError_t run_stream(cuda_stream *stream) {
    return run_until(stream, enqueue(stream, (work_item){WAIT}));
}

/* Of the streams that have work, the one that got its next piece last. */
static cuda_stream *latest_stream(int device) {
    cuda_stream *latest = NULL;
    uint64_t latest_ticket = 0;
    for (EACH(each, streams)) {
        cuda_stream *other = *each;
        uint64_t ticket = other->queue.count ? other->queue.items[other->done].ticket : 0;
        if (other->device == device && ticket > latest_ticket)
            latest = other, latest_ticket = ticket;
    }
    return latest;
}

/* Against the order of submission, which is what a missing dependency would rely on. */
cudaError_t run_device(int device) {
    for (cuda_stream *next; (next = latest_stream(device));)
        run_until(next, last_ticket);
    return sticky_error;
}

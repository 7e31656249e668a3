/* The table behind every handle. */
#include "tests/standin/runtime/runtime.h"

typedef struct entry {
    handle_kind kind;
    void *object; /* NULL once retired */
    void (*destroy)(void *object);
} entry;

/* Clear of the special streams, and of every address that the host can use. */
static const uintptr_t first_handle = (uintptr_t)0x5d << 56;

static VECTOR(entry) entries;

void *new_handle(handle_kind kind, void *object, void (*destroy)(void *object)) {
    PUSH(entries, (entry){kind, object, destroy});
    return (void *)(first_handle + entries.count - 1); // NOLINT(performance-no-int-to-ptr)
}

static void retire(size_t index) {
    entry retired = entries.items[index];
    entries.items[index].object = NULL;
    if (retired.object && retired.destroy)
        retired.destroy(retired.object);
}

void retire_handle(const void *handle) {
    retire((uintptr_t)handle - first_handle);
}

void retire_all_handles(void) {
    for (size_t index = 0; index < entries.count; index++)
        retire(index);
}

long count_handles(handle_kind kind) {
    long count = 0;
    for (EACH(item, entries))
        count += item->kind == kind && item->object;
    return count;
}

void *find_object(const void *handle, handle_kind kind) {
    static const char *const names[][2] = {
        [STREAM] = {"a stream", "the stream has been destroyed"},
        [EVENT] = {"an event", "the event has been destroyed"},
        [LIBRARY] = {"a library", "the library has been unloaded"},
        [KERNEL] = {"a kernel", "the kernel's library has been unloaded"},
        [GRAPH] = {"a graph", "the graph has been destroyed"},
        [NODE] = {"a node", "the node's graph has been destroyed"},
        [GRAPH_EXEC] = {"an executable graph", "the executable graph has been destroyed"},
        [LT_HANDLE] = {"a cuBLASLt handle", "the cuBLASLt handle has been destroyed"},
        [LT_LAYOUT] = {"a matrix layout", "the matrix layout has been destroyed"},
        [LT_OPERATION] = {"a matmul descriptor", "the matmul descriptor has been destroyed"},
        [LT_PREFERENCE] = {"a matmul preference", "the matmul preference has been destroyed"},
        [COMMUNICATOR] = {"a communicator", "the communicator has been destroyed"},
    };
    size_t index = (uintptr_t)handle - first_handle;
    if (index >= entries.count || entries.items[index].kind != kind) {
        refuse(cudaErrorInvalidResourceHandle, "%p is not %s", handle, names[kind][0]);
        return NULL;
    }
    if (!entries.items[index].object)
        refuse(cudaErrorInvalidResourceHandle, "%s", names[kind][1]);
    return entries.items[index].object;
}

void *peek_object(const void *handle) {
    return entries.items[(uintptr_t)handle - first_handle].object;
}

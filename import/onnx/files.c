#include "import/onnx/files.h"

#include "runtime/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Large copies share blocks, so that they get huge pages. */
enum { SMALL_BYTES = 16 << 10, BLOCK_BYTES = 32 << 20, STRIDE_BYTES = 4 << 20 };

typedef struct rxj_onnx_region {
    struct rxj_onnx_region *next;
    uint8_t *start;
    size_t size;
    const char *path; /* without links; NULL for a block of copies */
    struct stat about;
    bool has_weights;
} region;

static region *add_region(rxj_context *c, rxj_onnx_files *files) {
    return files->regions = RXJ_NEW(c, region, files->regions);
}

/* ---- Mapping ---- */

static _Noreturn void fail(rxj_context *c, const char *name, const char *reason) {
    rxj_throw(c, rxj_error(RXJ_ERROR_FILE, "%s: %s", name, reason));
}

static const char *without_links(rxj_context *c, const char *path, const char *name) {
    char resolved[PATH_MAX];
    if (!realpath(path, resolved))
        fail(c, name, strerror(errno));
    return rxj_format(c, "%s", resolved);
}

/* Why it cannot be, or NULL. */
static const char *map_open_file(int file, region *mapped) {
    if (file < 0 || fstat(file, &mapped->about) != 0)
        return strerror(errno);
    if (!S_ISREG(mapped->about.st_mode))
        return "it is not a regular file";
    size_t size = (size_t)mapped->about.st_size;
    void *start = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;
    if (start == MAP_FAILED)
        return strerror(errno);
    mapped->start = start;
    mapped->size = size;
    return NULL;
}

static rxj_onnx_bytes map(rxj_context *c, rxj_onnx_files *files, const char *path,
                          const char *name) {
    region *mapped = files->regions;
    while (mapped && !rxj_is(mapped->path, path))
        mapped = mapped->next;
    if (!mapped) {
        mapped = add_region(c, files);
        mapped->path = path;
        int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe would wait */
        const char *reason = map_open_file(file, mapped);
        if (file >= 0)
            close(file);
        if (reason)
            fail(c, name, reason);
    }
    return (rxj_onnx_bytes){mapped->size ? mapped->start : (const uint8_t *)"", mapped->size};
}

rxj_onnx_bytes rxj_onnx_map_model(rxj_context *c, rxj_onnx_files *files, const char *path) {
    return map(c, files, without_links(c, path, path), path);
}

static const char *folder_of(rxj_context *c, const char *path) {
    return dirname(rxj_format(c, "%s", path));
}

static bool is_inside(const char *path, const char *folder) {
    return rxj_starts_with(path, folder) && (path[strlen(folder)] == '/' || rxj_is(folder, "/"));
}

/* A link may also lead to where the model's own does: Hugging Face's cache keeps its files so. */
rxj_onnx_bytes rxj_onnx_map_data(rxj_context *c, rxj_onnx_files *files, const char *path,
                                 const char *location) {
    static const char outside[] = "it is outside the model's folder";
    const char *name = rxj_format(c, "%s: the external data \"%s\"", path, location);
    if (*location == '/' || strstr(rxj_format(c, "/%s/", location), "/../"))
        fail(c, name, outside);
    const char *folder = without_links(c, folder_of(c, path), name);
    const char *data = without_links(c, rxj_format(c, "%s/%s", folder, location), name);
    if (!is_inside(data, folder) &&
        !rxj_is(folder_of(c, data), folder_of(c, without_links(c, path, name))))
        fail(c, name, outside);
    return map(c, files, data, name);
}

/* ---- Keeping ---- */

static region *mapping_of(const rxj_onnx_files *files, const uint8_t *address) {
    region *at = files->regions;
    while (at && (!at->path || (uintptr_t)address - (uintptr_t)at->start >= at->size))
        at = at->next;
    return at;
}

static char *room_for(rxj_context *c, rxj_onnx_files *files, size_t bytes) {
    bytes = (size_t)rxj_round_up((int64_t)bytes, RXJ_ALIGNMENT);
    if (bytes > files->free_bytes) {
        region *block = add_region(c, files);
        block->size = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;
        block->start = rxj_allocate_aligned(block->size);
        if (!block->start)
            rxj_throw(c, rxj_out_of_memory());
        files->free_start = (char *)block->start;
        files->free_bytes = block->size;
    }
    files->free_bytes -= bytes;
    files->free_start += bytes;
    return files->free_start - bytes;
}

/* The pages that were copied are given back, so that the process does not hold them twice. */
static void drop_pages(const region *mapped, const uint8_t *from, size_t bytes) {
    size_t offset = (size_t)(from - mapped->start), spare = offset % (size_t)getpagesize();
    madvise(mapped->start + offset - spare, bytes + spare, MADV_DONTNEED);
}

const void *rxj_onnx_keep(rxj_context *c, rxj_onnx_files *files, rxj_onnx_bytes bytes,
                          size_t alignment) {
    if (bytes.count <= SMALL_BYTES)
        return rxj_copy(c, bytes.at, bytes.count);
    region *mapped = mapping_of(files, bytes.at);
    if (mapped && (uintptr_t)bytes.at % alignment == 0) {
        mapped->has_weights = true;
        return bytes.at;
    }
    char *copy = room_for(c, files, bytes.count);
    for (size_t done = 0; done < bytes.count; done += STRIDE_BYTES) {
        size_t part = bytes.count - done < STRIDE_BYTES ? bytes.count - done : STRIDE_BYTES;
        memcpy(copy + done, bytes.at + done, part);
        if (mapped)
            drop_pages(mapped, bytes.at + done, part);
    }
    return copy;
}

/* One that was removed or replaced is still mapped as it was. */
static bool is_rewritten(const region *mapped) {
    const struct stat *then = &mapped->about;
    struct stat now;
    return stat(mapped->path, &now) == 0 && now.st_dev == then->st_dev &&
           now.st_ino == then->st_ino &&
           (now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != then->st_mtim.tv_nsec);
}

rxj_status rxj_onnx_check_files(const rxj_onnx_files *files) {
    for (const region *at = files->regions; at; at = at->next)
        if (at->has_weights && is_rewritten(at))
            return rxj_error(RXJ_ERROR_ARGUMENT, "%s has changed since it was read; read it again",
                             at->path);
    return NULL;
}

void rxj_onnx_release_files(rxj_onnx_files *files) {
    for (const region *at = files->regions; at; at = at->next)
        if (!at->path)
            free(at->start);
        else if (at->size)
            munmap(at->start, at->size);
    *files = (rxj_onnx_files){0};
}

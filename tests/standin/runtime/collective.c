/* Runs one of NCCL's collectives. A message between two ranks is a file in their folder.
 *
 * Where a GPU would hang or give garbage, this faults: when a partner does not come, has other
 * arguments, or launches what another call has captured. */
#include "tests/standin/ptx/formats.h"
#include "tests/standin/runtime/runtime.h"

#include <limits.h>
#include <unistd.h>

enum { NAP_MICROSECONDS = 500, MOST_NAPS = 60 * 1000000 / NAP_MICROSECONDS };

/* ---- Messages ---- */

/* What both ends must have, */
typedef struct heading {
    long kind, call, bytes;
    long is_unwritten; /* but for this: some of the sender's bytes are, as after a kernel's fault */
} heading;

static void name_file(char path[PATH_MAX], const communicator *c, int from, int to, long number) {
    snprintf(path, PATH_MAX, "%s/%d.%d.%d.%ld", c->folder, c->colour, from, to, number);
}

static cudaError_t post(communicator *c, int to, heading head, const void *data) {
    char path[PATH_MAX], draft[PATH_MAX];
    name_file(path, c, c->rank, to, ++c->posted[to]);
    name_file(draft, c, c->rank, to, 0);
    FILE *file = fopen(draft, "wbe");
    bool is_written = file && fwrite(&head, sizeof head, 1, file) == 1 &&
                      fwrite(data, 1, (size_t)head.bytes, file) == (size_t)head.bytes;
    is_written = file && fclose(file) == 0 && is_written && rename(draft, path) == 0;
    REQUIRE(is_written, cudaErrorLaunchFailure, "cannot write %s", path);
    return cudaSuccess;
}

static cudaError_t fetch(communicator *c, int from, heading wanted, void *data) {
    char path[PATH_MAX];
    name_file(path, c, from, c->rank, ++c->fetched[from]);
    FILE *file = NULL;
    for (int naps = 0; naps < MOST_NAPS && !(file = fopen(path, "rbe")); naps++)
        usleep(NAP_MICROSECONDS);
    REQUIRE(file, cudaErrorLaunchTimeout, "rank %d would wait for ever for rank %d", c->rank, from);
    heading found = {0};
    bool agrees = fread(&found, sizeof found, 1, file) == 1 &&
                  memcmp(&found, &wanted, offsetof(heading, is_unwritten)) == 0 &&
                  fread(data, 1, (size_t)found.bytes, file) == (size_t)found.bytes;
    fclose(file);
    unlink(path);
    c->has_unwritten |= found.is_unwritten != 0;
    REQUIRE(agrees, cudaErrorLaunchFailure,
            "rank %d runs its call %ld, of %ld bytes, but rank %d its call %ld, of %ld", c->rank,
            wanted.call, wanted.bytes, from, found.call, found.bytes);
    return cudaSuccess;
}

static cudaError_t gather(communicator *c, heading head, const void *own, uint8_t *all) {
    for (int rank = 0; rank < c->ranks; rank++)
        TRY(post(c, rank, head, own));
    for (int rank = 0; rank < c->ranks; rank++)
        TRY(fetch(c, rank, head, all + rank * head.bytes));
    return cudaSuccess;
}

cudaError_t share_number(communicator *c, int own, int *all) {
    return gather(c, (heading){-1, 0, sizeof own}, &own, (uint8_t *)all);
}

/* ---- Reductions ---- */

static uint64_t reduce_floats(const collective_work *w, const uint64_t *terms, int count) {
    double total = ptx_decode(terms[0], w->format);
    for (int i = 1; i < count; i++) {
        double term = ptx_decode(terms[i], w->format);
        total = w->kind == PRODUCT   ? total * term
                : w->kind == MAXIMUM ? fmax(total, term)
                : w->kind == MINIMUM ? fmin(total, term)
                                     : total + term;
    }
    return ptx_encode(w->kind == MEAN ? total / count : total, w->format, PTX_NEAREST);
}

static uint64_t reduce_integers(const collective_work *w, const uint64_t *terms, int count) {
    unsigned spare = 64 - w->format->bits;
    uint64_t flip = w->format->sign ? UINT64_C(1) << 63 : 0, total = terms[0];
    for (int i = 1; i < count; i++) {
        bool is_less = (terms[i] << spare ^ flip) < (total << spare ^ flip);
        total = w->kind == PRODUCT                  ? total * terms[i]
                : w->kind == SUM || w->kind == MEAN ? total + terms[i]
                : is_less == (w->kind == MINIMUM)   ? terms[i]
                                                    : total;
    }
    if (w->kind != MEAN)
        return total;
    return flip ? (uint64_t)(((int64_t)(total << spare) >> spare) / count)
                : (total << spare >> spare) / (uint64_t)count;
}

/* Into the first of `all`. */
static void reduce(const collective_work *w, uint8_t *all, int ranks) {
    size_t width = (size_t)w->format->bits / 8;
    for (size_t i = 0; i < w->count; i++) {
        uint64_t terms[MAX_DEVICES] = {0};
        for (int rank = 0; rank < ranks; rank++)
            memcpy(&terms[rank], all + ((size_t)rank * w->count + i) * width, width);
        uint64_t total =
            (w->format->fraction_bits ? reduce_floats : reduce_integers)(w, terms, ranks);
        memcpy(all + i * width, &total, width);
    }
}

/* ---- Running ---- */

static cudaError_t find_bytes(const communicator *c, const void *data, size_t size, uint8_t **bytes,
                              uint8_t **written) {
    uintptr_t address = (uintptr_t)data;
    const ptx_region *region = ptx_find_region(&memory, address);
    REQUIRE(region && !region->is_freed && !region->is_pinned && region->device == c->device &&
                ptx_region_holds(region, address, size),
            cudaErrorIllegalAddress, "a collective's %zu bytes are not on device %d", size,
            c->device);
    *bytes = region->data + (address - region->address);
    *written = region->written + (address - region->address);
    return cudaSuccess;
}

/* `all` has room for a part from each rank. What this rank gets is left at its start. */
static cudaError_t exchange(const collective_work *w, communicator *c, size_t size, uint8_t *all) {
    heading head = {w->kind == RECEIVE ? SEND : w->kind, w->call, (long)size};
    uint8_t *input = all, *written = NULL;
    if (w->kind == RECEIVE)
        return fetch(c, w->peer, head, all);
    if (w->kind != BROADCAST || w->peer == c->rank) {
        TRY(find_bytes(c, w->input, size, &input, &written));
        head.is_unwritten = memchr(written, 0, size) != NULL;
    }
    if (w->kind == SEND)
        return post(c, w->peer, head, input);
    TRY(gather(c, head, input, all));
    if (w->kind == BROADCAST)
        memmove(all, all + (size_t)w->peer * size, size);
    else if (w->kind != ALL_GATHER)
        reduce(w, all, c->ranks);
    return cudaSuccess;
}

cudaError_t run_collective(const collective_work *w) {
    communicator *c = find_object(w->communicator, COMMUNICATOR);
    if (!c)
        return cudaErrorLaunchFailure;
    size_t size = w->count * (size_t)w->format->bits / 8,
           taken = w->kind == ALL_GATHER ? size * (size_t)c->ranks : size;
    uint8_t *output = NULL, *written = NULL;
    TRY(w->kind == SEND ? cudaSuccess : find_bytes(c, w->output, taken, &output, &written));
    uint8_t *all = zeroed(size * (size_t)c->ranks);
    c->has_unwritten = false;
    cudaError_t error = exchange(w, c, size, all);
    if (!error && output) {
        memcpy(output, all, taken);
        memset(written, c->has_unwritten ? 0 : PTX_WRITTEN, taken);
    }
    free(all);
    return error;
}

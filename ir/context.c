#include "ir/context.h"

#include "runtime/pool.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

/* Page faults would take a third of the time to read a module, so a context that has outgrown a few
 * small chunks takes huge pages. A vast block is left to calloc, which touches none of it. */
enum { CHUNK_BYTES = 256 << 10, VAST_BYTES = 64 << 20 };

/* Under AddressSanitizer each allocation is a chunk, so that an overrun shows. */
#ifdef __SANITIZE_ADDRESS__
static const size_t own_chunk_from = 0;
#else
static const size_t own_chunk_from = CHUNK_BYTES / 8;
#endif

struct rxj_chunk {
    struct rxj_chunk *next;
    alignas(16) char bytes[];
};

struct rxj_cleanup {
    struct rxj_cleanup *next;
    void (*release)(void *);
    void *resource;
};

static rxj_context *root_of(rxj_context *c) {
    return c->parent ? root_of(c->parent) : c;
}

rxj_status rxj_protect(rxj_context *c, void (*work)(rxj_context *, void *), void *data) {
    jmp_buf escape;
    c->escape = &escape;
    c->status = NULL;
    if (setjmp(escape) == 0)
        work(c, data);
    c->escape = NULL;
    c->poll = NULL;
    for (; c->cleanups; c->cleanups = c->cleanups->next)
        if (c->cleanups->resource)
            c->cleanups->release(c->cleanups->resource);
    return c->status;
}

void rxj_poll_with(rxj_context *c, void (*poll)(rxj_context *, void *), void *data) {
    c = root_of(c);
    c->poll = poll;
    c->poll_data = data;
}

const char *rxj_attempt(rxj_context *c, void (*work)(rxj_context *, void *), void *data) {
    rxj_context *root = root_of(c);
    jmp_buf escape, *outer = root->escape;
    root->escape = &escape;
    if (setjmp(escape) == 0)
        work(c, data);
    root->escape = outer;
    if (!root->status)
        return NULL;
    if (rxj_status_code(root->status) != RXJ_ERROR_SOURCE)
        rxj_throw(c, root->status);
    char message[4096];
    snprintf(message, sizeof message, "%s", rxj_status_message(root->status));
    rxj_status_release(root->status);
    root->status = NULL;
    return rxj_format(c, "%s", message);
}

void rxj_throw(rxj_context *c, rxj_status status) {
    c = root_of(c);
    c->status = status;
    longjmp(*c->escape, 1);
}

void rxj_fail(rxj_context *c, rxj_loc loc, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *message = rxj_format_list(c, format, args);
    va_end(args);
    rxj_throw(c, rxj_error(RXJ_ERROR_SOURCE, "%s", rxj_diagnostic(c, loc, "error", message)));
}

void rxj_rewind(rxj_context *c, const rxj_context *mark) {
    bool is_same_chunk =
        (uintptr_t)c->free_start + c->free_bytes == (uintptr_t)mark->free_start + mark->free_bytes;
    size_t used = mark->free_bytes - (is_same_chunk ? c->free_bytes : 0);
    if (mark->free_start)
        memset(mark->free_start, 0, used);
    while (c->chunks != mark->chunks) {
        struct rxj_chunk *chunk = c->chunks;
        c->chunks = chunk->next;
        free(chunk);
    }
    c->free_start = mark->free_start;
    c->free_bytes = mark->free_bytes;
    c->taken_bytes = mark->taken_bytes;
}

void rxj_context_clear(rxj_context *c) {
    rxj_rewind(c, &(rxj_context){0});
}

void **rxj_defer(rxj_context *c, void (*release)(void *)) {
    c = root_of(c);
    c->cleanups = RXJ_NEW(c, struct rxj_cleanup, .next = c->cleanups, .release = release);
    return &c->cleanups->resource;
}

static void clear_scratch(void *scratch) {
    rxj_context_clear(scratch);
}

rxj_context *rxj_scratch(rxj_context *c) {
    rxj_context *scratch = RXJ_NEW(root_of(c), rxj_context, .parent = c, .source = c->source);
    *rxj_defer(c, clear_scratch) = scratch;
    return scratch;
}

static char *add_chunk(rxj_context *c, size_t bytes) {
    rxj_context *root = root_of(c);
    if (root->poll)
        root->poll(root, root->poll_data);
    size_t whole = sizeof(struct rxj_chunk) + bytes;
    bool is_huge = whole >= RXJ_HUGE_PAGE && whole < VAST_BYTES;
    struct rxj_chunk *chunk = is_huge ? rxj_allocate_aligned(whole) : calloc(1, whole);
    if (!chunk)
        rxj_throw(c, rxj_out_of_memory());
    if (is_huge)
        memset(chunk, 0, whole);
    c->taken_bytes += whole;
    chunk->next = c->chunks;
    c->chunks = chunk;
    return chunk->bytes;
}

void *rxj_alloc(rxj_context *c, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > RXJ_MAX_BYTES)
        rxj_throw(c, rxj_out_of_memory());
    if (bytes >= own_chunk_from)
        return add_chunk(c, bytes);
    bytes = (bytes + 15) / 16 * 16;
    if (bytes >= c->free_bytes) {
        size_t room = c->taken_bytes < RXJ_HUGE_PAGE / 4 ? CHUNK_BYTES
                                                         : RXJ_HUGE_PAGE - sizeof(struct rxj_chunk);
        c->free_start = add_chunk(c, room);
        c->free_bytes = room;
    }
    c->free_bytes -= bytes;
    c->free_start += bytes;
    return c->free_start - bytes;
}

void *rxj_copy(rxj_context *c, const void *from, size_t bytes) {
    void *to = rxj_alloc(c, bytes, 1);
    return bytes ? memcpy(to, from, bytes) : to;
}

char *rxj_copy_text(rxj_context *c, const char *text, size_t size) {
    char *copy = rxj_alloc(c, size + 1, 1);
    return size ? memcpy(copy, text, size) : copy;
}

char *rxj_format_list(rxj_context *c, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    char start[128];
    size_t size = (size_t)vsnprintf(start, sizeof start, format, again) + 1;
    va_end(again);
    if (size && size <= sizeof start)
        return rxj_copy_text(c, start, size - 1);
    char *text = rxj_alloc(c, size + 1, 1);
    vsnprintf(text, size, format, args);
    return text;
}

char *rxj_format(rxj_context *c, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = rxj_format_list(c, format, args);
    va_end(args);
    return text;
}

const char *rxj_as_identifier(rxj_context *c, const char *text) {
    char *copy = rxj_format(c, "%s", text);
    for (char *at = copy; *(at += strspn(at, RXJ_IDENTIFIER_BYTES));)
        *at = '_';
    return copy;
}

bool rxj_is_one_of(const char *word, const char *words) {
    size_t size = word ? strlen(word) : 0;
    for (const char *at = words; size && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (at[size] == ' ' || at[size] == '\0'))
            return true;
    return false;
}

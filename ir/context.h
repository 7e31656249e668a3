/* What every part of the compiler works in: an arena, the source text, and a way out on errors.
 *
 * rxj_fail jumps to the enclosing rxj_protect. Nothing leaks, since all memory is the arena's and
 * every other resource is registered with rxj_defer. */
#pragma once

#include "runtime/dtype.h"

#include <setjmp.h>
#include <string.h>

/* A position in the source: its byte offset plus one. 0 is nowhere. */
typedef size_t rxj_loc;

typedef struct rxj_source {
    const char *name;
    const char *text; /* followed by a NUL */
    size_t size;
    const size_t *line_starts;
    size_t line_count;
    const char **places; /* the names of the positions past the text's end */
    size_t place_count, place_capacity;
    const struct rxj_source_file {
        const char *name;
        size_t start, first_place;
    } *files; /* if it was joined from several */
    size_t file_count;
} rxj_source;

/* How the positions of a source move when it is joined with others. Zeroed, it moves none. */
typedef struct rxj_source_shift {
    rxj_loc first_place;
    size_t of_text, of_places;
} rxj_source_shift;

static inline rxj_loc rxj_shifted(rxj_source_shift shift, rxj_loc loc) {
    return !loc ? 0 : loc + (loc < shift.first_place ? shift.of_text : shift.of_places);
}

typedef struct rxj_context {
    struct rxj_chunk *chunks;
    char *free_start;
    size_t free_bytes, taken_bytes;
    struct rxj_cleanup *cleanups;
    struct rxj_context *parent; /* of a scratch context */
    const rxj_source *source;
    uint32_t var_count;
    jmp_buf *escape;
    rxj_status status;
    void (*poll)(struct rxj_context *, void *);
    void *poll_data;
} rxj_context;

/* Runs `work`, then its deferred cleanups, and returns its error if it failed. Does not nest. */
rxj_status rxj_protect(rxj_context *c, void (*work)(rxj_context *, void *), void *data);

/* Until rxj_protect ends, calls `poll` whenever the context or a scratch one needs a new chunk. It
 * may throw, as running out of memory would. */
void rxj_poll_with(rxj_context *c, void (*poll)(rxj_context *, void *), void *data);

/* Runs `work` inside rxj_protect. If that refuses the module, returns the message; else NULL. */
const char *rxj_attempt(rxj_context *c, void (*work)(rxj_context *, void *), void *data);

/* Frees the arena. A zeroed context is ready for use. */
void rxj_context_clear(rxj_context *c);

/* Frees what was allocated since `mark` was copied from `c`. Nothing was deferred meanwhile. */
void rxj_rewind(rxj_context *c, const rxj_context *mark);

/* The same, unless that would free a chunk: work that is done often would only take it again. */
static inline void rxj_trim(rxj_context *c, const rxj_context *mark) {
    if (c->chunks == mark->chunks)
        rxj_rewind(c, mark);
}

/* Makes room for a resource: `release` gets what is stored there, unless that is NULL, when
 * rxj_protect ends. Call this before acquiring the resource. */
void **rxj_defer(rxj_context *c, void (*release)(void *));

/* A context whose memory lasts until rxj_protect ends. */
rxj_context *rxj_scratch(rxj_context *c);

/* Zeroed memory. */
__attribute__((returns_nonnull)) void *rxj_alloc(rxj_context *c, size_t count, size_t size);
__attribute__((returns_nonnull)) void *rxj_copy(rxj_context *c, const void *from, size_t bytes);
__attribute__((returns_nonnull)) char *rxj_copy_text(rxj_context *c, const char *text, size_t size);
__attribute__((returns_nonnull)) char *rxj_format(rxj_context *c, const char *format, ...)
    RXJ_PRINTF(2, 3);
char *rxj_format_list(rxj_context *c, const char *format, va_list args) RXJ_PRINTF(2, 0);

/* A struct in the arena, from its initialisers. */
#define RXJ_NEW(c, type, ...) ((type *)rxj_copy(c, &(type){__VA_ARGS__}, sizeof(type)))

_Noreturn void rxj_throw(rxj_context *c, rxj_status status);

/* Refuses the module. What follows a newline in the message is shown below the caret. */
_Noreturn void rxj_fail(rxj_context *c, rxj_loc loc, const char *format, ...) RXJ_PRINTF(3, 4);

/* Takes `text` as the source, and finds its lines. */
void rxj_set_source(rxj_context *c, const char *name, const char *text, size_t size);

/* Takes these, one after the other, as the source. Positions still name their own files. */
void rxj_join_sources(rxj_context *c, const rxj_source *const *sources, size_t count,
                      rxj_source_shift *shifts);

/* A position for what has no text, such as "node /encoder/Add_3". Only for the source's maker. */
rxj_loc rxj_name_place(rxj_context *c, const char *name);

/* The name of such a position, or NULL for any other. */
const char *rxj_place_name(rxj_context *c, rxj_loc loc);

/* "file:line:column", "file: place", or just the file. */
const char *rxj_where(rxj_context *c, rxj_loc loc);

/* A line of the source. Its text is trimmed, clipped, and safe to show on a terminal. */
typedef struct rxj_source_line {
    const char *file;
    size_t number; /* 0 for a place, whose name is then the text */
    const char *text;
} rxj_source_line;

/* `loc` must be somewhere. */
rxj_source_line rxj_line_at(rxj_context *c, rxj_loc loc);

/* The position, "`severity`: `message`", the source line and a caret. */
const char *rxj_diagnostic(rxj_context *c, rxj_loc loc, const char *severity, const char *message);

static inline bool rxj_is(const char *a, const char *b) {
    return a && strcmp(a, b) == 0;
}

static inline bool rxj_starts_with(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

/* What an identifier is made of, in C and in PTX. It does not start with a digit. */
#define RXJ_IDENTIFIER_BYTES "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static inline bool rxj_is_identifier(const char *text) {
    return *text > '9' && !text[strspn(text, RXJ_IDENTIFIER_BYTES)];
}

/* A copy of `text` with an underscore for each byte that an identifier cannot hold. */
const char *rxj_as_identifier(rxj_context *c, const char *text);

/* Whether `word` is one of `words`, which have a space between them. */
bool rxj_is_one_of(const char *word, const char *words);

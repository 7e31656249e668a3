/* Writing text, so that a failed write is noticed and damages nothing. */
#pragma once

#include "common.h"

/* Whether everything that was printed has been written. */
bool flush_stdout(void);

/* Writes to standard output if `path` is NULL. A regular file is replaced whole or not at all. */
bool write_text(const char *path, const rxj_text *text);

/* A file that is written aside, and takes the place of `path` only when it is committed. */
typedef struct draft {
    const char *path;
    char *file;            /* where to write; it does not look like a flag, if it is aside */
    char *target, *folder; /* NULL for a device or a pipe, which is written directly */
} draft;

/* The caller ends `*out` in any case, which removes what was not committed. */
bool begin_draft(const char *path, draft *out);
bool fill_draft(const draft *file, const rxj_text *text);
bool commit_draft(const draft *file);
void end_draft(draft *file);

/* Whether a signal is waiting to end the command, as soon as no draft is left. */
bool is_interrupted(void);

/* Runs a program that writes drafts, and passes such a signal on to it. Returns 0 or an errno. */
int run_on_drafts(const char *program, const char *const *words, int *status);

/* Prints each outcome to standard error, as LLVM's tools do. */
rxj_pass_observer print_after_pass;

/* A file that is written aside, and takes the place of another only when it is complete. However
 * the process ends meanwhile, nothing is left: the draft has no name. Where a file system cannot do
 * that, it has one, and the thread puts off the signals that ask a process to end. */
#pragma once

#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define RXJ_DRAFT_SUFFIX ".part"

typedef struct rxj_draft {
    const char *path;
    int file;
    bool has_name;
    char name[PATH_MAX]; /* `path`, a dot, 16 hexadecimal digits and the suffix */
    sigset_t usual_signals;
} rxj_draft;

/* These three set errno when they fail. A draft that was begun must be ended, on the same thread.
 */
bool rxj_begin_draft(const char *path, mode_t mode, rxj_draft *out);
bool rxj_write_draft(const rxj_draft *draft, off_t offset, const void *bytes, size_t size);

/* Whether it has replaced `path`. If not `is_complete` it is dropped, and errno stays as it is. */
bool rxj_end_draft(rxj_draft *draft, bool is_complete);

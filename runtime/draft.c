#include "runtime/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void put_off_signals(rxj_draft *draft) {
    static const int ending[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof ending / sizeof *ending; i++)
        sigaddset(&signals, ending[i]);
    pthread_sigmask(SIG_BLOCK, &signals, &draft->usual_signals);
}

static bool choose_name(rxj_draft *draft) {
    uint64_t unique = 0; /* containers that share a folder have the same process numbers */
    if (getentropy(&unique, sizeof unique) != 0)
        return false;
    errno = ENAMETOOLONG;
    return snprintf(draft->name, sizeof draft->name, "%s.%016" PRIx64 RXJ_DRAFT_SUFFIX, draft->path,
                    unique) < (int)sizeof draft->name;
}

/* Only through /proc can it be given a name later. */
static int open_unnamed(const char *path, mode_t mode) {
    char folder[PATH_MAX];
    const char *slash = strrchr(path, '/');
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    return access("/proc/self/fd", F_OK) == 0 ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)
                                              : -1;
}

bool rxj_begin_draft(const char *path, mode_t mode, rxj_draft *out) {
    *out = (rxj_draft){path};
    if (!choose_name(out))
        return false;
    out->file = open_unnamed(path, mode);
    if (out->file >= 0)
        return true;
    put_off_signals(out);
    out->file = open(out->name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    out->has_name = out->file >= 0;
    if (!out->has_name)
        pthread_sigmask(SIG_SETMASK, &out->usual_signals, NULL);
    return out->has_name;
}

bool rxj_write_draft(const rxj_draft *draft, off_t offset, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written =
            pwrite(draft->file, (const char *)bytes + done, size - done, offset + (off_t)done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written < 0 ? 0 : (size_t)written;
    }
    return true;
}

static bool link_as(const rxj_draft *draft, const char *name) {
    char own[32];
    snprintf(own, sizeof own, "/proc/self/fd/%d", draft->file);
    return linkat(AT_FDCWD, own, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
}

/* A link replaces nothing, so over an earlier file the draft needs its name for a moment. */
static bool link_in(rxj_draft *draft) {
    if (link_as(draft, draft->path))
        return true;
    draft->has_name = link_as(draft, draft->name);
    return draft->has_name;
}

bool rxj_end_draft(rxj_draft *draft, bool is_complete) {
    if (!draft->has_name) {
        put_off_signals(draft);
        is_complete = is_complete && link_in(draft);
    }
    int error = errno;
    bool is_closed = close(draft->file) == 0; /* a network's file system may fail only now */
    if (is_complete && draft->has_name && (!is_closed || rename(draft->name, draft->path) != 0)) {
        is_complete = false;
        error = errno;
    }
    if (!is_complete && draft->has_name)
        unlink(draft->name);
    pthread_sigmask(SIG_SETMASK, &draft->usual_signals, NULL);
    errno = error;
    return is_complete;
}

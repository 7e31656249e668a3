#include "output.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool flush_stdout(void) {
    if (fflush(stdout) != 0 || ferror(stdout))
        return fail("cannot write to standard output: %s", strerror(errno));
    return true;
}

static bool put(FILE *stream, const rxj_text *text) {
    return text->size == 0 || fwrite(text->data, text->size, 1, stream) == 1;
}

/* This and `replace` leave the reason for a failure in errno. */
static bool overwrite(const char *path, const rxj_text *text) {
    FILE *file = fopen(path, "wbe");
    if (!file)
        return false;
    bool written = put(file, text);
    return fclose(file) == 0 && written;
}

static bool replace(const char *path, const rxj_text *text) {
    char *draft = NULL;
    if (asprintf(&draft, "%s.%d.part", path, (int)getpid()) < 0)
        return false;
    bool written = overwrite(draft, text) && rename(draft, path) == 0;
    int reason = errno;
    if (!written)
        unlink(draft);
    free(draft);
    errno = reason;
    return written;
}

/* Renaming over a device, a pipe or a link would put a plain file in its place. */
static bool write_file(const char *path, const rxj_text *text) {
    struct stat about;
    if (stat(path, &about) != 0)
        return replace(path, text);
    if (!S_ISREG(about.st_mode))
        return overwrite(path, text);
    char *resolved = realpath(path, NULL);
    bool written = resolved && replace(resolved, text);
    free(resolved);
    return written;
}

bool write_text(const char *path, const rxj_text *text) {
    if (path)
        return write_file(path, text) || fail("%s: %s", path, strerror(errno));
    put(stdout, text);
    return flush_stdout();
}

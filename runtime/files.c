#include "runtime/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

rxj_status rxj_file_error(void) {
    return rxj_error(RXJ_ERROR_FILE, "%s", strerror(errno));
}

/* Only root may keep another's ownership. A group's rights must not pass to another group. */
static void copy_permissions(const struct stat *earlier, int file) {
    bool keeps_group = fchown(file, earlier->st_uid, earlier->st_gid) == 0 ||
                       fchown(file, (uid_t)-1, earlier->st_gid) == 0;
    mode_t kept = keeps_group ? ACCESSPERMS : S_IRWXU | S_IRWXO;
    fchmod(file, earlier->st_mode & kept); /* not every file system has modes */
}

rxj_status rxj_begin_tensor_file(const char *path, rxj_draft *out) {
    struct stat earlier;
    bool replaces = stat(path, &earlier) == 0;
    if (!rxj_begin_draft(path, replaces ? S_IRUSR | S_IWUSR : DEFFILEMODE, out))
        return rxj_file_error();
    if (replaces)
        copy_permissions(&earlier, out->file);
    return NULL;
}

rxj_status rxj_resolve_output(const char **path, char resolved[PATH_MAX]) {
    struct stat about;
    if (stat(*path, &about) != 0)
        return NULL;
    if (!S_ISREG(about.st_mode))
        return rxj_error(RXJ_ERROR_FILE, "it is not a regular file");
    if (!realpath(*path, resolved))
        return rxj_file_error();
    *path = resolved;
    return NULL;
}

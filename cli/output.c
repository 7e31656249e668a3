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

static bool refuse(const draft *file) {
    fail("%s: %s", file->path, strerror(errno));
    return false;
}

/* Renaming over a device, a pipe or a link would put a plain file in its place. */
bool begin_draft(const char *path, draft *out) {
    struct stat about;
    bool exists = stat(path, &about) == 0;
    *out = (draft){path};
    if (exists && !S_ISREG(about.st_mode)) {
        out->file = text_of("%s", path);
        return true;
    }
    out->target = exists ? realpath(path, NULL) : text_of("%s%s", *path == '/' ? "" : "./", path);
    if (!out->target)
        return refuse(out);
    out->folder = text_of("%.*s/.relaxjit-XXXXXX", (int)(strrchr(out->target, '/') - out->target),
                          out->target);
    if (!mkdtemp(out->folder))
        return refuse(out);
    out->file = text_of("%s/draft", out->folder);
    return true;
}

bool fill_draft(const draft *file, const rxj_text *text) {
    FILE *stream = fopen(file->file, "wbe");
    bool written = stream && put(stream, text);
    return (stream && fclose(stream) == 0 && written) || refuse(file);
}

bool commit_draft(const draft *file) {
    struct stat earlier;
    if (!file->target)
        return true;
    if (stat(file->target, &earlier) == 0)
        chmod(file->file, earlier.st_mode & ACCESSPERMS); /* not every file system has modes */
    return rename(file->file, file->target) == 0 || refuse(file);
}

void end_draft(draft *file) {
    if (file->folder && file->file) {
        unlink(file->file);
        rmdir(file->folder);
    }
    free(file->target);
    free(file->folder);
    free(file->file);
}

bool write_text(const char *path, const rxj_text *text) {
    if (!path) {
        put(stdout, text);
        return flush_stdout();
    }
    draft file;
    bool ok = begin_draft(path, &file) && fill_draft(&file, text) && commit_draft(&file);
    end_draft(&file);
    return ok;
}

rxj_status print_after_pass(void *unused, const char *pass, double seconds,
                            const rxj_module *outcome) {
    (void)unused;
    (void)seconds;
    rxj_text text = {0};
    rxj_status status = rxj_module_print(outcome, &text);
    if (!status)
        fprintf(stderr, "# *** IR Dump After %s ***\n%s\n", pass, text.data);
    rxj_text_release(&text);
    return status;
}

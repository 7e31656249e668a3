#include "output.h"

#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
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

/* ---- Signals ---- */

/* While there are drafts, the signals that would end the command wait until those are removed. Its
 * other threads take none. */
static int draft_count;
static sigset_t usual_mask, put_off;

static void put_off_signals(void) {
    static const int ending[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE};
    if (draft_count++)
        return;
    pthread_sigmask(SIG_BLOCK, NULL, &usual_mask);
    sigemptyset(&put_off);
    struct sigaction action;
    for (size_t i = 0; i < COUNT(ending); i++)
        if (sigaction(ending[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN &&
            !sigismember(&usual_mask, ending[i]))
            sigaddset(&put_off, ending[i]);
    pthread_sigmask(SIG_BLOCK, &put_off, NULL);
}

static void take_signals(void) {
    if (--draft_count == 0)
        pthread_sigmask(SIG_SETMASK, &usual_mask, NULL);
}

bool is_interrupted(void) {
    sigset_t pending;
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&pending, number) == 1 && sigismember(&put_off, number) == 1)
            return true;
    return false;
}

/* Each signal goes on to the child, and is raised again for the command itself. */
static int wait_for(pid_t child, int *status) {
    static const struct timespec moment = {.tv_nsec = 2000000};
    int last = 0;
    pid_t ended = 0;
    while (!(ended = waitpid(child, status, WNOHANG))) {
        int number = sigtimedwait(&put_off, NULL, &moment);
        if (number > 0)
            kill(child, last = number);
    }
    int error = ended < 0 ? errno : 0;
    if (last)
        raise(last);
    return error;
}

int run_on_drafts(const char *program, const char *const *words, int *status) {
    posix_spawnattr_t how;
    posix_spawnattr_init(&how);
    posix_spawnattr_setflags(&how, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&how, &usual_mask);
    pid_t child = 0;
    int error = posix_spawn(&child, program, NULL, &how, (char *const *)words, environ);
    posix_spawnattr_destroy(&how);
    return error ? error : wait_for(child, status);
}

/* ---- Drafts ---- */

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
    put_off_signals();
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

/* A linker that was stopped may have left files of its own. */
static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind, (void)place;
    return remove(path);
}

void end_draft(draft *file) {
    if (file->folder && file->file)
        nftw(file->folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    if (file->folder)
        take_signals();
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
    bool ok = begin_draft(path, &file) && fill_draft(&file, text) && !is_interrupted() &&
              commit_draft(&file);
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

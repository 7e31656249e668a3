/* A process that is ended in the middle of a write leaves the folder as it was. */
#include "tests/support/run.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int signal_in_write;
static bool has_unnamed_files = true;

/* These two take the places of the C library's. */
ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset) {
    ssize_t written = syscall(SYS_pwrite64, fd, buf, n, offset);
    if (signal_in_write)
        raise(signal_in_write);
    return written;
}

/* NOLINTNEXTLINE(misc-use-internal-linkage) */
int choosy_open(const char *path, int flags, int mode) __asm__("open");

int choosy_open(const char *path, int flags, int mode) {
    errno = EOPNOTSUPP;
    return has_unnamed_files || (flags & O_TMPFILE) != O_TMPFILE
               ? openat(AT_FDCWD, path, flags, mode)
               : -1;
}

static rxj_status write_number(const char *path, float number) {
    return rxj_tensors_write(path, (const char *[]){"x"}, &VECTOR(number).tensor, 1);
}

static void expect_number(const char *path, float number) {
    rxj_tensors *file = NULL;
    EXPECT_OK(rxj_tensors_read(path, &file));
    ck_assert_float_eq(*(float *)rxj_tensors_at(file, 0)->data, number);
    rxj_tensors_release(file);
}

static void write_tensors(const char *path) {
    rxj_status_release(write_number(path, 2));
}

static void fill_cache(const char *folder) {
    setenv("RELAXJIT_CACHE", folder, 1);
    rxj_status_release(try_compile(vector_module("float32", "float32", "out[0] = a[0]")));
}

/* Without unnamed files the signal is put off, so the write is complete. */
static void end_within(void (*write)(const char *), const char *path, bool is_unnamed) {
    int number = is_unnamed ? SIGKILL : SIGTERM, status = 0;
    pid_t child = fork();
    if (child == 0) {
        signal(SIGTERM, SIG_DFL);
        signal_in_write = number;
        has_unnamed_files = is_unnamed;
        write(path);
        _exit(EXIT_SUCCESS);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == number);
}

START_TEST(of_a_tensor_file) {
    char folder[] = P_tmpdir "/relaxjit-draft-XXXXXX", path[64];
    ck_assert(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/out.%s", folder, _i / 2 ? "npz" : "safetensors");
    EXPECT_OK(write_number(path, 1));
    end_within(write_tensors, path, _i % 2);
    expect_number(path, _i % 2 ? 1 : 2);
    ck_assert(unlink(path) == 0 && rmdir(folder) == 0);
}
END_TEST

START_TEST(of_an_entry_in_the_cache) {
    char folder[] = P_tmpdir "/relaxjit-draft-XXXXXX", entries[64];
    ck_assert(mkdtemp(folder));
    end_within(fill_cache, folder, _i);
    snprintf(entries, sizeof entries, "%s/*.rxj", folder);
    glob_t found = {0};
    ck_assert_int_eq(glob(entries, 0, NULL, &found), _i ? GLOB_NOMATCH : 0);
    ck_assert((_i || unlink(found.gl_pathv[0]) == 0) && rmdir(folder) == 0);
    globfree(&found);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, of_a_tensor_file, 0, 4);
    tcase_add_loop_test(tests, of_an_entry_in_the_cache, 0, 2);
}

/* Runs the command as a user would. Each test has an empty folder of its own, in which `data` and
 * `shapes` lead to the test modules and the example. */
#pragma once

#include "tests/support/test.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define SIGNATURES "data/signatures.py"
#define EXAMPLE "shapes/model.py"
#define EXAMPLE_FILES "--inputs shapes/inputs.npz --weights shapes/weights.safetensors"

enum { MOST_WORDS = 32, MOST_TEXT = 1 << 20 };

static char program[PATH_MAX], project[PATH_MAX], folder[PATH_MAX];

/* What the last command wrote. */
static char out[MOST_TEXT], err[MOST_TEXT];

#define EXPECT_IN(text, words)                                                                     \
    ck_assert_msg(strstr(text, words), "no \"%s\" in \"%.1500s\"", words, text)

static inline void read_text(const char *path, char *text) {
    FILE *file = fopen(path, "rbe");
    ck_assert_msg(file, "cannot read %s", path);
    size_t size = fread(text, 1, MOST_TEXT - 1, file);
    text[size] = '\0';
    fclose(file);
}

static inline void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "wbe");
    ck_assert_msg(file, "cannot write %s", path);
    fputs(text, file);
    ck_assert_int_eq(fclose(file), 0);
}

static inline bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

static inline int spawn(char **argv, const char *output) {
    int mode = O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY, status = 0;
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, output, mode, 0600);
    posix_spawn_file_actions_addopen(&streams, STDERR_FILENO, "stderr", mode, 0600);
    pid_t child = 0;
    ck_assert_int_eq(posix_spawn(&child, program, &streams, NULL, argv, environ), 0);
    posix_spawn_file_actions_destroy(&streams);
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* Requires an exit status of the command `line`, whose words have spaces between. */
static inline void relaxjit_into(const char *output, int expected, const char *line) {
    char *words = strdup(line), *rest = NULL, *argv[MOST_WORDS + 1] = {program};
    for (size_t i = 1; i < MOST_WORDS; i++)
        argv[i] = strtok_r(i == 1 ? words : NULL, " ", &rest);
    int status = spawn(argv, output);
    free(words);
    read_text("stderr", err);
    /* A sanitizer's exit status is that of a refusal. */
    bool is_clean = !strstr(err, "Sanitizer") && !strstr(err, "runtime error");
    ck_assert_msg(status == expected && is_clean, "relaxjit %s: exit %d: %.1500s", line, status,
                  err);
}

static inline void relaxjit(int expected, const char *line) {
    relaxjit_into("stdout", expected, line);
    read_text("stdout", out);
}

static inline void link_to_project(const char *name, const char *path) {
    char target[2 * PATH_MAX];
    snprintf(target, sizeof target, "%s/%s", project, path);
    ck_assert_int_eq(symlink(target, name), 0);
}

static inline void enter_folder(void) {
    const char *command = getenv("RELAXJIT");
    ck_assert_msg(command && realpath(command, program), "$RELAXJIT must name the command");
    ck_assert_ptr_nonnull(getcwd(project, sizeof project));
    snprintf(folder, sizeof folder, P_tmpdir "/relaxjit-cli-XXXXXX");
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    link_to_project("data", "tests/cli/data");
    link_to_project("shapes", "examples/shapes");
}

static inline int remove_entry(const char *path, const struct stat *about, int kind,
                               struct FTW *place) {
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static inline void leave_folder(void) {
    ck_assert_int_eq(chdir(project), 0);
    ck_assert_int_eq(nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

/* An output file is written whole or not at all. */
#include "tests/cli/command.h"

#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define LARGE "run " SIGNATURES " --function symbolic --random-inputs --dim n=900 --dim m=900"

static char saved[MOST_TEXT];

static const struct {
    const char *command, *file;
} writers[] = {
    {"print " EXAMPLE, "made.py"},
    {"plan " EXAMPLE " --html", "made.html"},
    {"build " SIGNATURES, "made.o"},
    {"build " SIGNATURES, "made.so"},
    {LARGE, "made.npz"},
    {LARGE, "made.safetensors"},
};

static void write_to(int status, int writer, const char *path) {
    char line[256];
    snprintf(line, sizeof line, "%s --output %s", writers[writer].command, path);
    relaxjit(status, line);
}

static size_t files_here(void) {
    glob_t all = {0};
    ck_assert_int_eq(glob("*", GLOB_PERIOD, NULL, &all), 0);
    size_t count = all.gl_pathc;
    globfree(&all);
    return count;
}

static bool is_as_it_was(const char *path) {
    read_text(path, saved);
    return strcmp(saved, "earlier") == 0;
}

/* The command inherits a limit on the size of files, which stands in for a full disk. */
START_TEST(a_write_that_fails_halfway_changes_nothing) {
    write_text(writers[_i].file, "earlier");
    write_text("made.h", "earlier");
    relaxjit(0, "--version");
    size_t count = files_here();
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, usual.rlim_max}), 0);
    write_to(1, _i, writers[_i].file);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &usual), 0);
    EXPECT_IN(err, writers[_i].file);
    EXPECT_IN(err, "File too large");
    ck_assert(is_as_it_was(writers[_i].file) && is_as_it_was("made.h"));
    ck_assert_uint_eq(files_here(), count);
}
END_TEST

START_TEST(a_link_is_written_through_and_permissions_are_kept) {
    write_text("real", "earlier");
    ck_assert(chmod("real", 0640) == 0 && symlink("real", writers[_i].file) == 0);
    write_to(0, _i, writers[_i].file);
    struct stat about;
    ck_assert(!is_as_it_was("real") && stat("real", &about) == 0);
    ck_assert_uint_eq(about.st_mode & 0666, 0640);
}
END_TEST

START_TEST(code_is_not_replaced_without_its_header) {
    write_text("made.o", "earlier");
    ck_assert_int_eq(mkdir("made.h", 0700), 0);
    relaxjit(1, "build " SIGNATURES " --output made.o");
    EXPECT_IN(err, "made.h: Is a directory");
    ck_assert(is_as_it_was("made.o"));
}
END_TEST

static const char *const signals[] = {"INT", "TERM", "HUP"};

/* The linker leaves a file of its own, signals the command alone, and would then hang. */
START_TEST(a_signal_during_a_write_leaves_nothing) {
    char linker[128];
    snprintf(linker, sizeof linker, ": >\"$4.own\"; kill -%s $PPID; exec sleep 1000", signals[_i]);
    write_text("linker", linker);
    write_text("made.so", "earlier");
    relaxjit(0, "--version");
    size_t count = files_here();
    signal(SIGINT, SIG_DFL); /* a shell has its background jobs ignore these */
    signal(SIGHUP, SIG_DFL);
    setenv("CC", "sh linker", 1);
    relaxjit(-1, "build " SIGNATURES " --output made.so");
    unsetenv("CC");
    ck_assert_str_eq(err, "");
    ck_assert(is_as_it_was("made.so"));
    ck_assert_uint_eq(files_here(), count);
}
END_TEST

START_TEST(a_refusal_leaves_the_output_file_as_it_was) {
    write_text("typo.py", "@R.function\ndef main(): return typo");
    relaxjit(1, "print typo.py --output made.py");
    ck_assert(!exists("made.py"));
    write_text("made.py", "earlier");
    relaxjit(1, "print typo.py --output made.py");
    ck_assert(is_as_it_was("made.py"));
}
END_TEST

START_TEST(a_pipe_is_written_into) {
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    ck_assert_int_ge(reader, 0);
    write_text("small.py", "@R.function\ndef main(x: R.Any): return x");
    relaxjit(0, "print small.py --output pipe");
    char received[4096] = "";
    ck_assert_int_gt(read(reader, received, sizeof received - 1), 0);
    EXPECT_IN(received, "@I.ir_module");
    close(reader);
    ck_assert_int_eq(symlink("pipe", "pipe.npz"), 0);
    relaxjit(1, "run " SIGNATURES " --random-inputs --output pipe.npz");
    EXPECT_IN(err, "pipe.npz: it is not a regular file");
}
END_TEST

static const char *const printing[] = {"--help", "print " EXAMPLE,
                                       "run " SIGNATURES " --random-inputs"};

START_TEST(a_failed_write_to_standard_output_is_an_error) {
    relaxjit_into("/dev/full", 1, printing[_i]);
    EXPECT_IN(err, "standard output: No space left");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    tcase_add_loop_test(tests, a_write_that_fails_halfway_changes_nothing, 0, COUNT(writers));
    tcase_add_loop_test(tests, a_link_is_written_through_and_permissions_are_kept, 0,
                        COUNT(writers));
    tcase_add_test(tests, code_is_not_replaced_without_its_header);
    tcase_add_loop_test(tests, a_signal_during_a_write_leaves_nothing, 0, COUNT(signals));
    tcase_add_test(tests, a_refusal_leaves_the_output_file_as_it_was);
    tcase_add_test(tests, a_pipe_is_written_into);
    tcase_add_loop_test(tests, a_failed_write_to_standard_output_is_an_error, 0, COUNT(printing));
}

/* The object cache. Each test has an empty folder, which stands in for the home folder too. */
#include "jit/cache.h"
#include "jit/module.h"
#include "jit/pipeline.h"
#include "tests/support/run.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <relaxjit/builder.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CACHE "deep/cache"
#define SOME_KEY "0123456789abcdef0123456789abcdef"

enum { MISS, HIT };
enum { NOBODY = 65534 };

static char project[PATH_MAX], home[PATH_MAX];
static size_t disk_room = SIZE_MAX;

/* These two take the places of relaxjit's and LLVM's, as other builds would. */
char this_build[] __asm__("rxj_sources_digest") = "1"; // NOLINT(misc-use-internal-linkage)
static unsigned llvm_patch;

void LLVMGetVersion(unsigned *Major, unsigned *Minor, unsigned *Patch) {
    *Major = *Minor = 1;
    *Patch = llvm_patch;
}

/* Takes the place of the C library's, as a disk that fills up. */
ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset) {
    errno = ENOSPC;
    n = n < disk_room ? n : disk_room;
    disk_room -= n;
    return n ? syscall(SYS_pwrite64, fd, buf, n, offset) : -1;
}

static void enter_home(void) {
    snprintf(home, sizeof home, P_tmpdir "/relaxjit-cache-XXXXXX");
    ck_assert(getcwd(project, sizeof project) && mkdtemp(home) && chdir(home) == 0);
    setenv("HOME", home, 1);
    setenv("RELAXJIT_CACHE", CACHE, 1);
    unsetenv("RELAXJIT_CACHE_LIMIT");
    unsetenv("XDG_CACHE_HOME");
    disk_room = SIZE_MAX;
}

static int remove_file(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static void leave_home(void) {
    ck_assert(chdir(project) == 0 && nftw(home, remove_file, 4, FTW_DEPTH | FTW_PHYS) == 0);
}

/* The path of the first one is left in `entry`. */
static char entry[PATH_MAX];

static size_t count_files(const char *pattern) {
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;
    snprintf(entry, sizeof entry, "%s", count ? found.gl_pathv[0] : "");
    globfree(&found);
    return count;
}

static off_t size_of_only_entry(void) {
    struct stat about;
    ck_assert(count_files(CACHE "/*") == 1 && stat(entry, &about) == 0);
    return about.st_size;
}

static void write_at(const char *path, off_t offset, const char *text) {
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    ck_assert(file >= 0 && pwrite(file, text, strlen(text), offset) > 0 && close(file) == 0);
}

/* [20, 40] // x + [offset, 0]. The code has no need of the first constant. */
static rxj_module *affine_module(const char *name, int offset) {
    char text[1024];
    snprintf(text, sizeof text,
             "@I.ir_module\nclass Module:\n    @T.prim_func(s_tir=True)\n"
             "    def affine(x: T.Buffer((2,), \"int32\"), a: T.Buffer((2,), \"int32\"), "
             "b: T.Buffer((2,), \"int32\"), y: T.Buffer((2,), \"float32\")):\n"
             "        for i in range(2):\n"
             "            y[i] = T.Cast(\"float32\", a[i] // x[i] + b[i])\n"
             "    @R.function\n    def same(x: R.Tensor((\"n\",), \"int32\")):\n        return x\n"
             "    @R.function\n    def main(x: R.Tensor((2,), \"int32\")):\n"
             "        unused = R.const([7, 7], \"int32\")\n"
             "        return R.call_tir(Module.affine, (x, R.const([20, 40], \"int32\"), "
             "R.const([%d, 0], \"int32\")), R.Tensor((2,), \"float32\"))\n",
             offset);
    rxj_module *module = NULL;
    EXPECT_OK(rxj_module_parse(text, strlen(text), name, &module));
    return module;
}

static rxj_status note_step(void *outcome, const char *step, size_t done, size_t total) {
    (void)step, (void)done, (void)total;
    *(int *)outcome = MISS;
    return NULL;
}

static runner start_noting(rxj_module *module, rxj_config *config, int *outcome) {
    *outcome = HIT;
    config = config ? config : config_with(NULL, NULL);
    rxj_config_observe_progress(config, note_step, outcome);
    return start(module, config);
}

/* Requires the right result of what is, or was lowered from, an affine module. */
static int run_module(rxj_module *module, int offset, rxj_config *config) {
    int outcome = 0;
    runner r = start_noting(module, config, &outcome);
    EXPECT_FLOATS(call(&r, "main", ARGS(TENSOR(I32, ((int32_t[]){2, 5}), 2))), 10 + offset, 8);
    stop(&r);
    return outcome;
}

static int run_with(const char *key, const char *value) {
    return run_module(affine_module("affine.py", 1), 1, config_with(key, value));
}

static int run(int offset) {
    return run_module(affine_module("affine.py", offset), offset, NULL);
}

#define EXPECT(outcome, call) ck_assert_int_eq(call, outcome)

START_TEST(the_second_compile_is_a_hit) {
    EXPECT(MISS, run(1));
    EXPECT(HIT, run(1));
    EXPECT(MISS, run(2));
    EXPECT(HIT, run(1));
    EXPECT(HIT, run(2));
    ck_assert_uint_eq(count_files(CACHE "/*"), 2);
}
END_TEST

START_TEST(a_fault_names_the_file_that_was_compiled) {
    const char *names[] = {"one.py", "other.py", "one.py"};
    for (int i = 0, outcome = 0; i < 3; i++) {
        runner r = start_noting(affine_module(names[i], 1), NULL, &outcome);
        EXPECT(i == 2 ? HIT : MISS, outcome);
        EXPECT_ERROR(try_call(&r, "main", ARGS(TENSOR(I32, ((int32_t[]){0, 0}), 2))), names[i]);
        stop(&r);
    }
}
END_TEST

START_TEST(options_count_if_they_bear_on_the_code) {
    EXPECT(MISS, run(1));
    EXPECT(MISS, run_with("relaxjit.fuse", "false"));
    EXPECT(MISS, run_with("relaxjit.cpu", "generic"));
    EXPECT(MISS, run_with("relaxjit.bound.n", "4"));
    EXPECT(MISS, run_with("relaxjit.bound.n", "5"));
    EXPECT(MISS, run_with("relaxjit.memory_limit", "1MiB"));
    EXPECT(MISS, run_with("relaxjit.extern", "host.f"));
    EXPECT(HIT, run_with("relaxjit.fuse", "false"));
    EXPECT(HIT, run_with("relaxjit.compile_threads", "3"));
    EXPECT(HIT, run_with("relaxjit.cache_limit", "1GiB"));
}
END_TEST

START_TEST(another_build_of_relaxjit_or_llvm_is_a_miss) {
    EXPECT(MISS, run(1));
    this_build[0]++;
    EXPECT(MISS, run(1));
    llvm_patch++;
    EXPECT(MISS, run(1));
    EXPECT(HIT, run(1));
}
END_TEST

static void compare_cpus(rxj_context *c, void *module) {
    rxj_pass_context p = rxj_new_pass_context(c, NULL);
    const char *key = rxj_find_cache_slot(&p, module).key;
    rxj_cpu cpus[] = {*p.cpu, *p.cpu, *p.cpu, *p.cpu, *p.cpu};
    cpus[1].features = rxj_format(c, "%s,+new", p.cpu->features);
    cpus[2].name = "next";
    cpus[3].machine.l1_bytes *= 2;
    cpus[4].machine.l2_bytes *= 2;
    for (size_t i = 0; i < RXJ_COUNT(cpus); i++) {
        p.cpu = &cpus[i];
        ck_assert_int_eq(rxj_is(rxj_find_cache_slot(&p, module).key, key), i == 0);
    }
}

START_TEST(another_cpu_has_another_key) {
    rxj_module *module = affine_module("affine.py", 1);
    EXPECT_OK(rxj_work_on(module, compare_cpus, module));
    rxj_module_release(module);
}
END_TEST

static int run_lowered(const char *passes) {
    rxj_module *module = affine_module("affine.py", 1), *lowered = NULL;
    EXPECT_OK(rxj_module_lower(module, passes, NULL, &lowered));
    rxj_module_release(module);
    return run_module(lowered, 1, NULL);
}

START_TEST(a_lowered_module_is_not_its_source) {
    EXPECT(MISS, run(1));
    EXPECT(MISS, run_lowered("RemoveDeadBindings"));
    EXPECT(MISS, run_lowered("relax.lower"));
    EXPECT(HIT, run_lowered("RemoveDeadBindings"));
}
END_TEST

static int run_built(float value) {
    rxj_builder *b = NULL;
    rxj_module *module = NULL;
    EXPECT_OK(rxj_builder_create("built", &b));
    rxj_build_function(b, "main");
    rxj_term *i = rxj_build_axis(b, "i", rxj_build_integer(b, 1));
    rxj_term *y = rxj_build_map(b, "y", &i, 1, rxj_build_real(b, F32, value));
    rxj_build_return(b, &y, 1);
    EXPECT_OK(rxj_builder_finish(b, &module));
    int outcome = 0;
    runner r = start_noting(module, NULL, &outcome);
    EXPECT_FLOATS(call(&r, "main", NULL, 0), value);
    stop(&r);
    return outcome;
}

START_TEST(built_modules_are_told_apart) {
    EXPECT(MISS, run_built(1));
    EXPECT(MISS, run_built(1.0000001F));
    EXPECT(HIT, run_built(1));
}
END_TEST

static rxj_status replace_module(void *offset, const rxj_module *module, rxj_module **out) {
    (void)module;
    *out = affine_module("affine.py", *(int *)offset);
    return NULL;
}

START_TEST(a_pass_of_the_host_always_runs) {
    EXPECT(MISS, run(1));
    for (int offset = 2; offset < 4; offset++) {
        rxj_config *config = config_with(NULL, NULL);
        EXPECT_OK(rxj_config_add_pass(config, RXJ_BEFORE_FUSION, replace_module, &offset));
        EXPECT(MISS, run_module(affine_module("affine.py", 1), offset, config));
    }
    EXPECT(HIT, run(1));
}
END_TEST

START_TEST(the_folder_is_the_options_or_the_environments_or_the_users) {
    EXPECT(MISS, run_with("relaxjit.cache", "off"));
    setenv("RELAXJIT_CACHE", "0", 1);
    EXPECT(MISS, run(1));
    ck_assert_uint_eq(count_files("*") + count_files(".c*"), 0);
    EXPECT(MISS, run_with("relaxjit.cache", "~/my cache/"));
    ck_assert_uint_eq(count_files("my cache/*.rxj"), 1);
    EXPECT(MISS, run_with("relaxjit.cache", "on"));
    ck_assert_uint_eq(count_files(".cache/relaxjit/*.rxj"), 1);
    unsetenv("RELAXJIT_CACHE");
    EXPECT(HIT, run(1));
    setenv("XDG_CACHE_HOME", home, 1);
    EXPECT(MISS, run(1));
    ck_assert_uint_eq(count_files("relaxjit/*.rxj"), 1);
    unsetenv("XDG_CACHE_HOME");
    unsetenv("HOME");
    EXPECT(MISS, run(1));
}
END_TEST

START_TEST(a_setting_that_cannot_be_meant_is_refused) {
    setenv("RELAXJIT_CACHE_LIMIT", "plenty", 1);
    EXPECT_ERROR(try_compile(affine_module("affine.py", 1)), "RELAXJIT_CACHE_LIMIT is a whole");
    write_at("notes.txt", 0, "mine");
    setenv("RELAXJIT_CACHE", "notes.txt", 1);
    EXPECT_ERROR(try_compile(affine_module("affine.py", 1)), "notes.txt is a file");
}
END_TEST

START_TEST(a_damaged_entry_is_a_miss_and_is_replaced) {
    EXPECT(MISS, run(1));
    off_t size = size_of_only_entry(), places[] = {0, 40, 64, size / 2, size - 1, size};
    for (size_t i = 0; i < RXJ_COUNT(places); i++) {
        write_at(entry, places[i], "\xA5\xA5");
        EXPECT(MISS, run(1));
        ck_assert_int_eq(truncate(entry, places[i] - (places[i] == size)), 0);
        EXPECT(MISS, run(1));
    }
    EXPECT(HIT, run(1));
}
END_TEST

START_TEST(an_entry_under_another_name_is_a_miss) {
    EXPECT(MISS, run(1));
    ck_assert(size_of_only_entry() && rename(entry, "first") == 0);
    EXPECT(MISS, run(2));
    ck_assert(size_of_only_entry() && rename("first", entry) == 0);
    EXPECT(MISS, run(2));
}
END_TEST

START_TEST(an_entry_that_others_could_write_is_a_miss) {
    EXPECT(MISS, run(1));
    ck_assert(size_of_only_entry() && chmod(entry, 0666) == 0);
    EXPECT(MISS, run(1));
    if (chown(entry, NOBODY, NOBODY) == 0 && geteuid() != NOBODY)
        EXPECT(MISS, run(1));
    EXPECT(HIT, run(1));
}
END_TEST

/* The file system's clock is coarse. */
static void age_entries(void) {
    glob_t found = {0};
    ck_assert_int_eq(glob(CACHE "/*", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat about;
        ck_assert_int_eq(stat(found.gl_pathv[i], &about), 0);
        about.st_mtim.tv_sec -= 60;
        utimensat(AT_FDCWD, found.gl_pathv[i], (struct timespec[]){about.st_mtim, about.st_mtim},
                  0);
    }
    globfree(&found);
}

START_TEST(the_limit_removes_what_was_used_longest_ago) {
    char limit[32];
    EXPECT(MISS, run(1));
    snprintf(limit, sizeof limit, "%lld", (long long)size_of_only_entry() * 5 / 2);
    setenv("RELAXJIT_CACHE_LIMIT", limit, 1);
    const int offsets[] = {2, 1, 3, 1, 2, 1}, outcomes[] = {MISS, HIT, MISS, HIT, MISS, HIT};
    for (size_t i = 0; i < RXJ_COUNT(offsets); i++) {
        age_entries();
        EXPECT(outcomes[i], run(offsets[i]));
        ck_assert_uint_eq(count_files(CACHE "/*"), 2);
    }
}
END_TEST

START_TEST(the_limit_removes_abandoned_entries_but_no_file_of_the_users) {
    EXPECT(MISS, run(1));
    write_at(CACHE "/" SOME_KEY ".rxj.0123456789abcdef.part", 4096, "half");
    write_at(CACHE "/" SOME_KEY ".txt", 4096, "mine");
    write_at(CACHE "/model.rxj", 4096, "mine");
    EXPECT(MISS, run_with("relaxjit.cache_limit", "1kB"));
    ck_assert_uint_eq(count_files(CACHE "/*"), 2);
    ck_assert_uint_eq(count_files(CACHE "/*.txt") + count_files(CACHE "/model.rxj"), 2);
}
END_TEST

START_TEST(a_full_disk_leaves_nothing_behind) {
    for (size_t room = 0; room <= 1000; room += 1000) {
        disk_room = room;
        EXPECT(MISS, run(1));
        ck_assert_uint_eq(disk_room + count_files(CACHE "/*"), 0);
    }
    disk_room = SIZE_MAX;
    EXPECT(MISS, run(1));
    EXPECT(HIT, run(1));
}
END_TEST

START_TEST(a_limit_on_the_size_of_files_does_not_end_the_process) {
    rxj_module *module = affine_module("affine.py", 1);
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
    /* The assertions write to a file too, so there is none meanwhile. */
    int refused = setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max});
    rxj_status status = try_compile(module);
    setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_OK(status);
    ck_assert(!refused && count_files(CACHE "/*") == 0);
}
END_TEST

START_TEST(a_read_only_folder_gives_what_it_has) {
    uid_t user = geteuid();
    EXPECT(MISS, run(1));
    ck_assert(size_of_only_entry() && chmod(entry, 0444) == 0);
    ck_assert(chmod(".", 0755) == 0 && chmod("deep", 0555) == 0 && chmod(CACHE, 0555) == 0);
    ck_assert(user != 0 || seteuid(NOBODY) == 0); /* root may write anywhere */
    EXPECT(HIT, run(1));
    EXPECT(MISS, run(2));
    EXPECT(MISS, run(2));
    EXPECT(MISS, run_with("relaxjit.cache", "deep/another"));
    ck_assert_uint_eq(count_files("deep/*/*"), 1);
    ck_assert(seteuid(user) == 0 && chmod("deep", 0700) == 0 && chmod(CACHE, 0700) == 0);
}
END_TEST

/* There is room for two of the three modules, so each process removes what the others read. */
START_TEST(processes_share_a_folder) {
    enum { PROCESSES = 4, ROUNDS = 12 };
    char limit[32];
    EXPECT(MISS, run(0));
    snprintf(limit, sizeof limit, "%lld", (long long)size_of_only_entry() * 5 / 2);
    setenv("RELAXJIT_CACHE_LIMIT", limit, 1);
    for (uint64_t seed = 0; seed < PROCESSES; seed++) {
        if (fork() != 0)
            continue;
        for (int i = 0; i < ROUNDS; i++)
            run((int)random_below(&seed, 3));
        _exit(EXIT_SUCCESS);
    }
    for (int i = 0, status = 0; i < PROCESSES; i++)
        ck_assert(wait(&status) > 0 && status == 0);
    ck_assert_uint_le(count_files(CACHE "/*"), 2);
    ck_assert_uint_eq(count_files(CACHE "/*.rxj.*"), 0);
    run(0);
    EXPECT(HIT, run(0));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_home, leave_home);
    tcase_add_test(tests, the_second_compile_is_a_hit);
    tcase_add_test(tests, a_fault_names_the_file_that_was_compiled);
    tcase_add_test(tests, options_count_if_they_bear_on_the_code);
    tcase_add_test(tests, another_build_of_relaxjit_or_llvm_is_a_miss);
    tcase_add_test(tests, another_cpu_has_another_key);
    tcase_add_test(tests, a_lowered_module_is_not_its_source);
    tcase_add_test(tests, built_modules_are_told_apart);
    tcase_add_test(tests, a_pass_of_the_host_always_runs);
    tcase_add_test(tests, the_folder_is_the_options_or_the_environments_or_the_users);
    tcase_add_test(tests, a_setting_that_cannot_be_meant_is_refused);
    tcase_add_test(tests, a_damaged_entry_is_a_miss_and_is_replaced);
    tcase_add_test(tests, an_entry_under_another_name_is_a_miss);
    tcase_add_test(tests, an_entry_that_others_could_write_is_a_miss);
    tcase_add_test(tests, the_limit_removes_what_was_used_longest_ago);
    tcase_add_test(tests, the_limit_removes_abandoned_entries_but_no_file_of_the_users);
    tcase_add_test(tests, a_full_disk_leaves_nothing_behind);
    tcase_add_test(tests, a_limit_on_the_size_of_files_does_not_end_the_process);
    tcase_add_test(tests, a_read_only_folder_gives_what_it_has);
    tcase_add_test(tests, processes_share_a_folder);
}

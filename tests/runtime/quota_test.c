/* Control groups' quotas, read from a made-up /proc and /sys. */
#include "runtime/threads/quota.h"
#include "tests/support/test.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MOUNTS "proc/self/mountinfo", "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
#define GROUPS "proc/self/cgroup"
#define V2 "30 22 0:26 / /cg rw,nosuid shared:4 master:2 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1(group, folder) "31 22 0:27 " group " " folder " rw - cgroup cgroup rw,cpu,cpuacct\n"
#define CPUSET "32 22 0:28 / /set rw - cgroup cgroup rw,cpuset\n"
#define V1_QUOTA(folder, quota)                                                                    \
    folder "/cpu.cfs_quota_us", quota "\n", folder "/cpu.cfs_period_us", "50000\n"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): mounts are joined into one text */
static const struct {
    size_t cores;
    const char *files[20]; /* each path, and then its text */
} machines[] = {
    {SIZE_MAX, {NULL}},
    {SIZE_MAX, {MOUNTS V2, GROUPS, "0::/a\n", "cg/a/cpu.max", "max 100000\n"}},
    {3, {MOUNTS V2, GROUPS, "0::/a\n", "cg/a/cpu.max", "350000 100000\n"}},
    {1, {MOUNTS V2, GROUPS, "0::/a\n", "cg/a/cpu.max", "1000 100000\n"}},
    /* In a namespace of its own. */
    {2, {MOUNTS V2, GROUPS, "0::/\n", "cg/cpu.max", "200000 100000\n"}},
    /* The tightest is above, and a sibling's does not count. */
    {2,
     {MOUNTS V2, GROUPS, "0::/a/b:c/d\n", "cg/a/b:c/d/cpu.max", "800000 100000\n", "cg/a/cpu.max",
      "20000 10000\n", "cg/a/e/cpu.max", "100000 100000\n"}},
    {SIZE_MAX, {MOUNTS V1("/", "/cpu"), GROUPS, "4:cpu,cpuacct:/a\n", V1_QUOTA("cpu/a", "-1")}},
    {4,
     {MOUNTS V1("/", "/cpu"), GROUPS, "4:cpu,cpuacct:/a/b\n", V1_QUOTA("cpu/a/b", "-1"),
      V1_QUOTA("cpu/a", "200000")}},
    /* A container that has only its own group mounted. */
    {2,
     {MOUNTS V1("/docker/1f", "/my\\040cpu"), GROUPS, "4:cpu,cpuacct:/docker/1f/job\n",
      V1_QUOTA("my cpu", "300000"), V1_QUOTA("my cpu/job", "100000")}},
    {SIZE_MAX,
     {MOUNTS V1("/docker/1", "/cpu"), GROUPS, "4:cpu,cpuacct:/docker/1f\n",
      V1_QUOTA("cpu", "50000")}},
    /* Both versions, and controllers whose names start alike. */
    {6,
     {MOUNTS CPUSET V2 V1("/", "/cpu"), GROUPS, "4:cpu,cpuacct:/a\n3:cpuset:/b\n0::/b\n",
      V1_QUOTA("cpu/a", "300000"), V1_QUOTA("cpu/b", "50000"), V1_QUOTA("set/a", "50000")}},
    {SIZE_MAX, {MOUNTS "1 - cgroup2\n - \n" V2, GROUPS, "\n0:\n0::/\n", "cg/cpu.max", "5 0"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

static void put_file(const char *root, const char *name, const char *text) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_one(const char *path, const struct stat *about, int kind, struct FTW *where) {
    (void)about, (void)kind, (void)where;
    return remove(path);
}

START_TEST(the_tightest_quota_counts) {
    char root[] = "/tmp/relaxjit-quota-XXXXXX";
    ck_assert(mkdtemp(root));
    for (const char *const *file = machines[_i].files; *file; file += 2)
        put_file(root, file[0], file[1]);
    size_t cores = rxj_quota_cores(root);
    nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    ck_assert_uint_eq(cores, machines[_i].cores);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_tightest_quota_counts, 0, sizeof machines / sizeof *machines);
}

/* The formats are those of proc(5), cgroups(7) and the kernel's documents on CPU bandwidth. */
#include "runtime/threads/quota.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A mounted hierarchy that may limit the CPU. */
typedef struct hierarchy {
    bool is_unified;    /* version 2 */
    const char *group;  /* the one that is mounted: in a container, often not the topmost */
    const char *folder; /* where */
} hierarchy;

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* The file's word at `position`. It is not above 0 for "max", for "-1" and if there is no file. */
static long long read_number(const char *folder, const char *name, int position) {
    char line[64] = "", *rest = line;
    FILE *file = open_in(folder, name);
    if (!file)
        return 0;
    const char *word = fgets(line, sizeof line, file);
    fclose(file);
    for (int i = 0; word && i <= position; i++)
        word = strsep(&rest, " ");
    return word ? strtoll(word, NULL, 10) : 0;
}

/* Rounded down, since a group that overspends is stopped for the rest of the period. */
static size_t cores_of_group(const char *folder, bool is_unified) {
    long long quota = read_number(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    long long period =
        read_number(folder, is_unified ? "cpu.max" : "cpu.cfs_period_us", is_unified);
    if (quota <= 0 || period <= 0)
        return SIZE_MAX;
    return quota < period ? 1 : (size_t)(quota / period);
}

static size_t cores_from_group_up(const char *root, const hierarchy *h, const char *group) {
    size_t mounted = strcmp(h->group, "/") == 0 ? 0 : strlen(h->group);
    if (strncmp(group, h->group, mounted) != 0 || (group[mounted] && group[mounted] != '/'))
        return SIZE_MAX;
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s/", root, h->folder, group + mounted) >=
        (int)sizeof folder)
        return SIZE_MAX;
    char *below = folder + strlen(root) + strlen(h->folder);
    size_t cores = SIZE_MAX;
    for (char *slash; (slash = strrchr(below, '/'));) {
        *slash = '\0';
        cores = least(cores, cores_of_group(folder, h->is_unified));
    }
    return cores;
}

static bool lists_cpu(char *names) {
    for (const char *name; (name = strsep(&names, ",\n"));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* A line is NUMBER:CONTROLLERS:GROUP. Version 2 has no controllers there. */
static size_t cores_of_hierarchy(const char *root, const hierarchy *h) {
    FILE *file = open_in(root, "proc/self/cgroup");
    char *line = NULL;
    size_t cores = SIZE_MAX;
    for (size_t room = 0; file && getline(&line, &room, file) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (group && (h->is_unified ? !*controllers : lists_cpu(controllers)))
            cores = cores_from_group_up(root, h, group);
    }
    free(line);
    if (file)
        fclose(file);
    return cores;
}

/* A space, for one, is written \040. */
static const char *unescape(char *path) {
    char *to = path;
    for (const char *from = path; *from; to++) {
        bool is_escaped = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = (char)(is_escaped ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0')
                                : *from);
        from += is_escaped ? 4 : 1;
    }
    *to = '\0';
    return path;
}

/* A line is ID PARENT DEVICE GROUP FOLDER ... - TYPE SOURCE OPTIONS. */
static bool read_mount(char *line, hierarchy *out) {
    char *rest = strstr(line, " - "), *before[5], *after[4];
    if (!rest)
        return false;
    *rest++ = '\0';
    for (int i = 0; i < 5; i++)
        before[i] = strsep(&line, " ");
    for (int i = 0; i < 4; i++)
        after[i] = strsep(&rest, " ");
    if (!before[4] || !after[3])
        return false;
    *out = (hierarchy){strcmp(after[1], "cgroup2") == 0, unescape(before[3]), unescape(before[4])};
    return out->is_unified || (strcmp(after[1], "cgroup") == 0 && lists_cpu(after[3]));
}

size_t rxj_quota_cores(const char *root) {
    FILE *file = open_in(root, "proc/self/mountinfo");
    char *line = NULL;
    size_t cores = SIZE_MAX;
    hierarchy h;
    for (size_t room = 0; file && getline(&line, &room, file) > 0;)
        if (read_mount(line, &h))
            cores = least(cores, cores_of_hierarchy(root, &h));
    free(line);
    if (file)
        fclose(file);
    return cores;
}

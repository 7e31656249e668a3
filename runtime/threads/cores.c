/* Linux binds threads, and has no record of what the process as a whole was given. So that is
 * pieced together, in a way that stays inside a `taskset`. */
#include "runtime/threads/cores.h"

#include "runtime/threads/quota.h"

#include <dirent.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static cpu_set_t when_loaded;

__attribute__((constructor)) static void note_first_cores(void) {
    sched_getaffinity(0, sizeof when_loaded, &when_loaded);
}

static size_t count_of(const cpu_set_t *set) {
    return (size_t)CPU_COUNT(set);
}

static void add_cores_of_all_threads(cpu_set_t *set) {
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return;
    cpu_set_t own;
    for (const struct dirent *thread; (thread = readdir(threads));)
        if (sched_getaffinity((pid_t)strtol(thread->d_name, NULL, 10), sizeof own, &own) == 0)
            CPU_OR(set, set, &own);
    closedir(threads);
}

/* Then it binds the first thread as it is loaded, which may be before this library is. */
static bool openmp_binds(void) {
    const char *binding = getenv("OMP_PROC_BIND"), *intel = getenv("KMP_AFFINITY");
    if (intel && !strstr(intel, "none") && !strstr(intel, "disabled"))
        return true;
    return binding ? strcasecmp(binding, "false") != 0
                   : getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY");
}

static void widen_to_process(cpu_set_t *set, size_t wanted) {
    CPU_OR(set, set, &when_loaded);
    add_cores_of_all_threads(set);
    if (count_of(set) >= wanted || !openmp_binds())
        return;
    size_t all = (size_t)sysconf(_SC_NPROCESSORS_CONF);
    for (size_t core = 0; core < all; core++)
        CPU_SET(core, set);
}

rxj_cores rxj_choose_cores(size_t wanted) {
    rxj_cores chosen = {0};
    sched_getaffinity(0, sizeof chosen.set, &chosen.set);
    if (wanted ? count_of(&chosen.set) < wanted : openmp_binds())
        widen_to_process(&chosen.set, wanted);
    size_t most = wanted ? wanted : rxj_quota_cores(""), cores = count_of(&chosen.set);
    chosen.count = cores > most ? most : cores ? cores : 1;
    return chosen;
}

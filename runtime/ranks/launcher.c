/* The world that a launcher started, through librelaxjit_mpi. */
#include "runtime/cuda/search.h"
#include "runtime/shared_library.h"

#include <relaxjit/ranks.h>

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "librelaxjit_mpi.so"

/* Open MPI's variable, MPICH's and Slurm's with PMI-2, and Slurm's with PMIx. */
static bool has_other_ranks(void) {
    const char *size = getenv("OMPI_COMM_WORLD_SIZE");
    size = size ? size : getenv("PMI_SIZE");
    size = size || !getenv("PMIX_RANK") ? size : getenv("SLURM_STEP_NUM_TASKS");
    return size ? strtol(size, NULL, 10) > 1 : getenv("PMIX_RANK") != NULL;
}

static rxj_status explain_missing(const char *folder, const char *why) {
    return rxj_error(
        RXJ_ERROR_UNAVAILABLE,
        "several ranks need " LIBRARY ": %s\n"
        "note: install MPI (on Debian, openmpi-bin and libopenmpi-dev), and build it:\n"
        "  cd '%s' && mpicc -O2 -shared -fPIC -I../include "
        "../share/relaxjit/relaxjit_mpi.c -o " LIBRARY "\n"
        "note: RELAXJIT_MPI can name one that is elsewhere",
        why, folder);
}

/* Open MPI's plugins find their symbols among the global ones, and it cannot be unloaded. */
static rxj_status load_mpi(int32_t groups, rxj_communicator *out) {
    char folder[PATH_MAX] = ".", beside[sizeof folder + sizeof LIBRARY];
    const char *named = secure_getenv("RELAXJIT_MPI");
    bool is_placed = rxj_own_folder(folder) != NULL;
    snprintf(beside, sizeof beside, "%s/" LIBRARY, folder);
    void *library = rxj_open_shared_library(named && *named ? named
                                            : is_placed     ? beside
                                                            : LIBRARY,
                                            RTLD_NOW | RTLD_GLOBAL);
    void *address = library ? dlsym(library, "rxj_mpi_start") : NULL;
    if (!address) {
        const char *why = dlerror();
        return explain_missing(folder, why ? why : "a static program cannot load it");
    }
    const char *(*start)(int32_t, rxj_communicator *) = NULL;
    memcpy((void *)&start, (void *)&address, sizeof start);
    const char *why = start(groups, out);
    return why ? rxj_error(RXJ_ERROR_RANKS, "MPI cannot start: %s", why) : NULL;
}

rxj_status rxj_world_join(int32_t groups, rxj_world **out) {
    rxj_communicator link = {.size = sizeof link, .ranks = 1, .groups = groups};
    RXJ_TRY(has_other_ranks() ? load_mpi(groups, &link) : NULL);
    return rxj_world_create(&link, out);
}

/* Worlds over MPI. This is librelaxjit_mpi, the only part of relaxjit that links MPI. */
#ifndef RELAXJIT_MPI_H
#define RELAXJIT_MPI_H

#include <mpi.h>
#include <relaxjit/ranks.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Fills in `*out` for rxj_world_create, or returns why it cannot. Every rank of `ranks` calls it.
 * It works on a duplicate, so the host's messages stay apart. Release the world before
 * MPI_Finalize. */
RXJ_API const char *rxj_mpi_communicator(MPI_Comm ranks, int32_t groups, rxj_communicator *out);

/* The same for MPI_COMM_WORLD. If MPI is not initialised, this does so, and the world's release
 * finalises it. rxj_world_join calls it. */
RXJ_API const char *rxj_mpi_start(int32_t groups, rxj_communicator *out);

#ifdef __cplusplus
}
#endif

#endif

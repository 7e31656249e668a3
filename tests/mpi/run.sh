#!/bin/sh
# Open MPI's mpirun for tests: on this machine alone, on however few cores, and never for long.
exec mpirun --allow-run-as-root --oversubscribe --bind-to none --timeout 600 \
  --mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0 --mca plm isolated \
  --mca pml ob1 --mca btl self,vader --mca osc sm --mca btl_vader_single_copy_mechanism none \
  --mca oob_tcp_if_include lo "$@"

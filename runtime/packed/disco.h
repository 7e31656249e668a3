/* TVM's "runtime.disco" functions: the collectives, and a rank's id. */
#pragma once

#include "runtime/status.h"

rxj_packed_function rxj_disco_allreduce, rxj_disco_allgather, rxj_disco_broadcast,
    rxj_disco_scatter, rxj_disco_gather, rxj_disco_send, rxj_disco_receive,
    rxj_disco_receive_from_first, rxj_disco_send_to_next_group,
    rxj_disco_receive_from_previous_group, rxj_disco_worker_id, rxj_disco_worker_rank,
    rxj_disco_world_size;

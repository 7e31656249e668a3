/* How ranks keep in step, so that a difference between them is an error and never a hang.
 *
 * Before a collective, each rank tells its partners what it is about to do, and hears the same from
 * them. A small tensor travels in that notice, so the check costs no second exchange. At the end of
 * a call, failed or not, each rank tells all the others so, and reads on until it has heard their
 * ends. So whoever waits for a rank hears from it, and no message is left for the next call. */
#pragma once

#include "runtime/ranks/state.h"

/* Steps of the runtime's own, which follow the rxj_collective_kinds. */
enum { RXJ_SHARE = RXJ_RECEIVE + 1, RXJ_START_NCCL };

typedef enum rxj_venue { RXJ_ON_CPU, RXJ_ON_STREAM, RXJ_IN_GRAPH } rxj_venue;

/* What partners must have in common. */
typedef struct rxj_step {
    uint64_t module; /* its digest */
    uint64_t shape;  /* a hash of it, where it must be the same */
    int64_t count;
    DLDataType dtype;
    int32_t kind, reduction, ranks, venue;
    int32_t function; /* its index; only the ranks of a group call the same one */
} rxj_step;

typedef enum rxj_notice_kind {
    RXJ_STEP_NOTICE,
    RXJ_LAUNCH_NOTICE,  /* it may now wait for the device, so its partners must launch theirs */
    RXJ_END_NOTICE,     /* the payload is why it failed, or an empty text */
    RXJ_LEAVING_NOTICE, /* the last of all; the payload is why */
} rxj_notice_kind;

typedef struct rxj_notice {
    int64_t kind;
    rxj_step step;
    char payload[];
} rxj_notice;

enum { RXJ_MOST_PAYLOAD = RXJ_MOST_MESSAGE_BYTES - sizeof(rxj_notice) };

/* What a rank tells its partners. */
typedef struct rxj_proposal {
    rxj_step step;
    rxj_rank_range partners;
    const void *payload;
    size_t bytes;
    rxj_status (*launch)(void *data); /* for RXJ_LAUNCH_NOTICE; may be NULL */
    void *data;
} rxj_proposal;

/* Joint work, such as a call, lies between these. Ending takes this rank's outcome and gives that
 * of all. Only a share needs no end, since all the ranks see that it succeeded. */
rxj_status rxj_begin_joint_work(rxj_world *world);
rxj_status rxj_end_joint_work(rxj_world *world, rxj_status status);

/* Succeeds if all the partners propose the same. Their payloads then last until the next step. */
rxj_status rxj_agree(rxj_world *world, const rxj_proposal *proposal);

static inline const void *rxj_payload_of(const rxj_world *world, int32_t rank) {
    return world->peers[rank].latest->payload;
}

rxj_status rxj_announce_launch(rxj_world *world, rxj_rank_range partners);

/* For an error in a step that was agreed: the partners may wait in it for ever. */
rxj_status rxj_break_world(rxj_world *world, rxj_status status);

/* The same for what one of the communicator's functions returned. */
rxj_status rxj_link_status(rxj_world *world, const char *why);

/* Tells the others that this rank is leaving, and reads until they all are. */
void rxj_leave_world(rxj_world *world);

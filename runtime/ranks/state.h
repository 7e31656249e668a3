/* A world, as one of its ranks knows it. */
#pragma once

#include "runtime/cuda/nccl.h"

#include <stdatomic.h>
#include <sys/types.h>

/* The work of another rank's, as this one follows it. */
typedef struct rxj_peer {
    struct rxj_notice *latest; /* the last message from it */
    bool has_ended;            /* the joint work in progress */
    bool has_left;
} rxj_peer;

struct rxj_world {
    atomic_size_t references; /* its creator's, and one for each instance */
    atomic_bool is_in_use;
    rxj_communicator link;
    pid_t process;
    bool has_left;
    rxj_status breakage; /* why the ranks are out of step for good, or NULL */

    int32_t place_on_machine; /* among the ranks there */
    int32_t sharers;          /* how many ranks may run on this one's cores, with itself */

    rxj_peer *peers;         /* by rank; this rank's own has what it sends */
    const void **parts;      /* room for one of each rank's */
    rxj_status others_error; /* of the first rank that was heard to fail in this joint work */
    rxj_nccl_world nccl;
    int64_t captures; /* the highest number that a captured collective has been given */
};

/* The consecutive ranks that take part in a collective, or else this rank's one partner. */
typedef struct rxj_rank_range {
    int32_t first, count;
} rxj_rank_range;

static inline int32_t rxj_group_size(const rxj_world *world) {
    return world->link.ranks / world->link.groups;
}

static inline bool rxj_is_between_two(int32_t kind) {
    return kind == RXJ_SEND || kind == RXJ_RECEIVE;
}

static inline rxj_rank_range rxj_partners_in(const rxj_world *world, const rxj_collective *c) {
    return rxj_is_between_two(c->kind)
               ? (rxj_rank_range){c->peer, 1}
               : (rxj_rank_range){world->link.rank / c->ranks * c->ranks, c->ranks};
}

#include "runtime/ranks/world.h"

#include "runtime/ranks/agreement.h"
#include "runtime/threads/cores.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Sharing ---- */

rxj_status rxj_world_share(rxj_world *world, const void *own, size_t bytes, void *all) {
    int32_t ranks = world->link.ranks;
    if (bytes > RXJ_MOST_SHARED_BYTES)
        return rxj_world_settle(world, rxj_error(RXJ_ERROR_ARGUMENT,
                                                 "%zu bytes are shared, but the most is %d", bytes,
                                                 RXJ_MOST_SHARED_BYTES));
    rxj_step step = {
        .kind = RXJ_SHARE, .count = (int64_t)bytes, .dtype = {kDLUInt, 8, 1}, .ranks = ranks};
    RXJ_TRY(rxj_begin_joint_work(world));
    rxj_status status = rxj_agree(world, &(rxj_proposal){step, {0, ranks}, own, bytes});
    if (status)
        return rxj_end_joint_work(world, status);
    for (int32_t rank = 0; bytes && rank < ranks; rank++)
        memcpy((char *)all + (size_t)rank * bytes, rxj_payload_of(world, rank), bytes);
    atomic_store(&world->is_in_use, false);
    return NULL;
}

rxj_status rxj_world_settle(rxj_world *world, rxj_status status) {
    if (world->link.ranks == 1)
        return status;
    rxj_status refusal = rxj_begin_joint_work(world);
    return refusal ? rxj_first_error(status, refusal) : rxj_end_joint_work(world, status);
}

/* ---- Who shares a machine ---- */

/* Containers on one kernel have host names of their own, but they share its cores. */
typedef struct whereabouts {
    char machine[40];
    cpu_set_t cores;
    int32_t groups;
} whereabouts;

static void find_whereabouts(whereabouts *out) {
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file || !fgets(out->machine, sizeof out->machine, file))
        gethostname(out->machine, sizeof out->machine - 1);
    if (file)
        fclose(file);
    out->cores = rxj_choose_cores(0).set;
}

static rxj_status place_among(rxj_world *world, const whereabouts *all) {
    const rxj_communicator *link = &world->link;
    const whereabouts *own = &all[link->rank];
    for (int32_t rank = 0; rank < link->ranks; rank++) {
        if (all[rank].groups != all[0].groups)
            return rxj_error(RXJ_ERROR_RANKS, "rank 0 has %d groups, but rank %d has %d",
                             all[0].groups, rank, all[rank].groups);
        if (strcmp(all[rank].machine, own->machine) != 0)
            continue;
        cpu_set_t common;
        CPU_AND(&common, &all[rank].cores, &own->cores);
        world->place_on_machine += rank < link->rank;
        world->sharers += rank != link->rank && CPU_COUNT(&common);
    }
    if (own->groups < 1 || link->ranks % own->groups)
        return rxj_error(RXJ_ERROR_ARGUMENT, "%d ranks do not make %d groups of one size",
                         link->ranks, own->groups);
    world->link.groups = own->groups;
    return NULL;
}

static rxj_status meet(rxj_world *world, int32_t groups) {
    whereabouts own, *all = calloc((size_t)world->link.ranks, sizeof *all);
    if (!all)
        return rxj_world_settle(world, rxj_out_of_memory());
    memset(&own, 0, sizeof own);
    own.groups = groups;
    find_whereabouts(&own);
    rxj_status status = rxj_world_share(world, &own, sizeof own, all);
    status = status ? status : place_among(world, all);
    free(all);
    return status;
}

/* ---- Lifetime ---- */

static rxj_status check_communicator(const rxj_communicator *link) {
    if (link->rank < 0 || link->rank >= link->ranks)
        return rxj_error(RXJ_ERROR_ARGUMENT, "there is no rank %d among %d", link->rank,
                         link->ranks);
    if (link->ranks > 1 && !(link->send && link->receive && link->run))
        return rxj_error(RXJ_ERROR_ARGUMENT, "a communicator needs send, receive and run");
    return NULL;
}

static rxj_world *allocate(const rxj_communicator *link) {
    size_t ranks = (size_t)link->ranks;
    rxj_world *world = malloc(sizeof *world);
    if (!world)
        return NULL;
    *world = (rxj_world){.references = 1,
                         .link = *link,
                         .process = getpid(),
                         .sharers = 1,
                         .peers = calloc(ranks, sizeof *world->peers),
                         .parts = (const void **)calloc(ranks, sizeof *world->parts)};
    world->link.groups = 1;
    bool is_whole = world->peers && world->parts;
    for (size_t rank = 0; is_whole && rank < ranks; rank++) {
        world->peers[rank].latest = calloc(1, RXJ_MOST_MESSAGE_BYTES);
        is_whole = world->peers[rank].latest != NULL;
    }
    if (!is_whole)
        rxj_world_drop(world);
    return is_whole ? world : NULL;
}

rxj_status rxj_world_create(const rxj_communicator *communicator, rxj_world **out) {
    if (communicator->size != sizeof *communicator)
        return rxj_error(RXJ_ERROR_ARGUMENT, "communicator.size is not sizeof(rxj_communicator)");
    rxj_status status = check_communicator(communicator);
    rxj_world *world = status ? NULL : allocate(communicator);
    if (!world) {
        if (communicator->release)
            communicator->release(communicator->data, true);
        return status ? status : rxj_out_of_memory();
    }
    status = meet(world, communicator->groups);
    if (status)
        rxj_world_release(world);
    else
        *out = world;
    return status;
}

/* A thread that is still in a call, as at an exit, keeps the communicator. */
void rxj_world_release(rxj_world *world) {
    if (!world)
        return;
    const rxj_communicator *link = &world->link;
    if (world->process == getpid() && !atomic_exchange(&world->is_in_use, true)) {
        if (!world->breakage)
            rxj_leave_world(world);
        if (link->release)
            link->release(link->data, world->breakage != NULL);
        world->has_left = true;
        atomic_store(&world->is_in_use, false);
    }
    rxj_world_drop(world);
}

rxj_world *rxj_world_retain(rxj_world *world) {
    if (world)
        atomic_fetch_add(&world->references, 1);
    return world;
}

void rxj_world_drop(rxj_world *world) {
    if (!world || atomic_fetch_sub(&world->references, 1) > 1)
        return;
    if (world->process == getpid())
        rxj_close_nccl(&world->nccl);
    for (int32_t rank = 0; world->peers && rank < world->link.ranks; rank++)
        free(world->peers[rank].latest);
    rxj_status_release(world->breakage);
    free(world->peers);
    free((void *)world->parts);
    free(world);
}

int32_t rxj_world_rank(const rxj_world *world) {
    return world->link.rank;
}

int32_t rxj_world_size(const rxj_world *world) {
    return world->link.ranks;
}

int32_t rxj_world_groups(const rxj_world *world) {
    return world->link.groups;
}

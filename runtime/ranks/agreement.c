#include "runtime/ranks/agreement.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* ---- Notices ---- */

static rxj_status copy_of(rxj_status status) {
    return rxj_status_create(rxj_status_code(status), rxj_status_message(status));
}

rxj_status rxj_break_world(rxj_world *world, rxj_status status) {
    if (status && !world->breakage)
        world->breakage = copy_of(status);
    return status;
}

rxj_status rxj_link_status(rxj_world *world, const char *why) {
    return why ? rxj_break_world(world, rxj_error(RXJ_ERROR_RANKS, "%s", why)) : NULL;
}

static rxj_status lose_touch(rxj_world *world, int32_t rank, const char *why) {
    return why ? rxj_break_world(
                     world, rxj_error(RXJ_ERROR_RANKS, "rank %d cannot be reached: %s", rank, why))
               : NULL;
}

/* A failure only breaks the world: the others must still hear, and the rank that is gone may have
 * said why. */
static void tell(rxj_world *world, rxj_rank_range ranks, const rxj_notice *notice,
                 size_t payload_bytes) {
    const rxj_communicator *link = &world->link;
    for (int32_t rank = ranks.first; rank < ranks.first + ranks.count; rank++)
        if (rank != link->rank)
            rxj_status_release(lose_touch(
                world, rank, link->send(link->data, rank, notice, sizeof *notice + payload_bytes)));
}

static rxj_status hear(rxj_world *world, int32_t rank) {
    rxj_peer *peer = &world->peers[rank];
    RXJ_TRY(lose_touch(world, rank, world->link.receive(world->link.data, rank, peer->latest)));
    peer->has_ended = peer->latest->kind == RXJ_END_NOTICE;
    peer->has_left = peer->latest->kind == RXJ_LEAVING_NOTICE;
    return NULL;
}

static rxj_notice *own_notice(rxj_world *world, rxj_notice_kind kind) {
    rxj_notice *notice = world->peers[world->link.rank].latest;
    notice->kind = kind;
    return notice;
}

rxj_status rxj_announce_launch(rxj_world *world, rxj_rank_range partners) {
    tell(world, partners, &(rxj_notice){RXJ_LAUNCH_NOTICE}, 0);
    return copy_of(world->breakage);
}

/* ---- Differences ---- */

enum { LONGEST_DESCRIPTION = 128 };

static const char *describe(const rxj_step *step, char text[LONGEST_DESCRIPTION]) {
    static const char *const kinds[] = {[RXJ_ALL_GATHER] = "an all-gather",
                                        [RXJ_BROADCAST] = "a broadcast",
                                        [RXJ_SCATTER] = "a scatter",
                                        [RXJ_GATHER] = "a gather",
                                        [RXJ_SEND] = "a send",
                                        [RXJ_RECEIVE] = "a receive",
                                        [RXJ_SHARE] = "a share",
                                        [RXJ_START_NCCL] = "NCCL's start"};
    static const char *const reductions[] = {[RXJ_REDUCE_SUM] = "a sum",
                                             [RXJ_REDUCE_PRODUCT] = "a product",
                                             [RXJ_REDUCE_MINIMUM] = "a minimum",
                                             [RXJ_REDUCE_MAXIMUM] = "a maximum",
                                             [RXJ_REDUCE_MEAN] = "a mean"};
    if (step->kind == RXJ_START_NCCL)
        return kinds[step->kind];
    snprintf(text, LONGEST_DESCRIPTION, "%s of %" PRId64 " %s among %d ranks",
             step->kind == RXJ_ALL_REDUCE ? reductions[step->reduction] : kinds[step->kind],
             step->count, rxj_dtype_name(step->dtype), step->ranks);
    return text;
}

static int32_t counterpart(int32_t kind) {
    return kind == RXJ_SEND ? RXJ_RECEIVE : kind == RXJ_RECEIVE ? RXJ_SEND : kind;
}

static rxj_status compare(const rxj_world *world, const rxj_step *own, int32_t rank) {
    static const char *const venues[] = {[RXJ_ON_CPU] = "on the CPU",
                                         [RXJ_ON_STREAM] = "on a CUDA stream",
                                         [RXJ_IN_GRAPH] = "in a CUDA graph"};
    const rxj_step *other = &world->peers[rank].latest->step;
    char texts[2][LONGEST_DESCRIPTION];
    int32_t self = world->link.rank, group_size = rxj_group_size(world);
    if (own->module && other->module && own->module != other->module)
        return rxj_error(RXJ_ERROR_RANKS, "rank %d runs another module than rank %d", rank, self);
    if (other->kind != counterpart(own->kind) || other->reduction != own->reduction ||
        other->count != own->count || other->ranks != own->ranks ||
        !rxj_dtype_equal(other->dtype, own->dtype))
        return rxj_error(RXJ_ERROR_RANKS, "rank %d is at %s, but rank %d is at %s", self,
                         describe(own, texts[0]), rank, describe(other, texts[1]));
    if (other->shape != own->shape)
        return rxj_error(RXJ_ERROR_RANKS, "rank %d has a tensor of another shape than rank %d",
                         rank, self);
    if (other->venue != own->venue)
        return rxj_error(RXJ_ERROR_RANKS, "rank %d runs it %s, but rank %d %s", self,
                         venues[own->venue], rank, venues[other->venue]);
    if (other->function != own->function && !rxj_is_between_two(own->kind) &&
        rank / group_size == self / group_size)
        return rxj_error(RXJ_ERROR_RANKS, "rank %d has called another function than rank %d", rank,
                         self);
    return NULL;
}

/* Notes the error of a rank that has ended or left, unless one was heard before. */
static void note_outcome(rxj_world *world, int32_t rank) {
    const char *why = world->peers[rank].latest->payload;
    if (!world->others_error && *why)
        world->others_error = rxj_error(RXJ_ERROR_RANKS, "%s", why);
}

/* ---- Steps ---- */

static rxj_status await_step(rxj_world *world, const rxj_proposal *proposal, int32_t rank) {
    const rxj_peer *peer = &world->peers[rank];
    while (!peer->has_ended && !peer->has_left) {
        RXJ_TRY(hear(world, rank));
        if (peer->latest->kind == RXJ_STEP_NOTICE)
            return compare(world, &proposal->step, rank);
        if (peer->latest->kind == RXJ_LAUNCH_NOTICE && proposal->launch)
            RXJ_TRY(proposal->launch(proposal->data));
    }
    char text[LONGEST_DESCRIPTION];
    note_outcome(world, rank);
    return rxj_error(RXJ_ERROR_RANKS, "rank %d is at %s, but rank %d has ended its call",
                     world->link.rank, describe(&proposal->step, text), rank);
}

rxj_status rxj_agree(rxj_world *world, const rxj_proposal *proposal) {
    rxj_rank_range partners = proposal->partners;
    rxj_notice *notice = own_notice(world, RXJ_STEP_NOTICE);
    notice->step = proposal->step;
    if (proposal->bytes)
        memcpy(notice->payload, proposal->payload, proposal->bytes);
    tell(world, partners, notice, proposal->bytes);
    for (int32_t rank = partners.first; rank < partners.first + partners.count; rank++)
        if (rank != world->link.rank)
            RXJ_TRY(await_step(world, proposal, rank));
    return copy_of(world->breakage);
}

/* ---- Joint work ---- */

static rxj_status require_usable(const rxj_world *world) {
    if (world->has_left)
        return rxj_error(RXJ_ERROR_ARGUMENT, "this rank has left its world");
    if (world->process != getpid())
        return rxj_error(RXJ_ERROR_ARGUMENT, "a child of fork is not a rank");
    return rxj_error_in("the ranks are out of step since an earlier error",
                        copy_of(world->breakage));
}

rxj_status rxj_begin_joint_work(rxj_world *world) {
    if (atomic_exchange(&world->is_in_use, true))
        return rxj_error(RXJ_ERROR_ARGUMENT, "the world is in use: it runs one call at a time");
    rxj_status status = require_usable(world);
    if (status)
        atomic_store(&world->is_in_use, false);
    return status;
}

static rxj_status signed_by_rank(const rxj_world *world, rxj_status status) {
    char name[sizeof "rank -2147483648"];
    snprintf(name, sizeof name, "rank %d", world->link.rank);
    return rxj_error_in(name, status);
}

static void tell_all(rxj_world *world, rxj_notice_kind kind, const char *why) {
    rxj_notice *notice = own_notice(world, kind);
    snprintf(notice->payload, RXJ_MOST_PAYLOAD, "%s", why);
    tell(world, (rxj_rank_range){0, world->link.ranks}, notice, strlen(notice->payload) + 1);
}

static rxj_status await_ends(rxj_world *world) {
    for (int32_t rank = 0; rank < world->link.ranks; rank++) {
        rxj_peer *peer = &world->peers[rank];
        if (rank == world->link.rank)
            continue;
        while (!peer->has_ended && !peer->has_left)
            RXJ_TRY(hear(world, rank));
        note_outcome(world, rank);
        peer->has_ended = false;
    }
    return NULL;
}

/* An error that another rank's has caused gives way to that one. A rank that is out of step leaves,
 * and waits for nobody. */
rxj_status rxj_end_joint_work(rxj_world *world, rxj_status status) {
    if (world->others_error) {
        rxj_status_release(status);
        status = copy_of(world->others_error);
    } else if (status) {
        status = signed_by_rank(world, status);
    }
    rxj_status failure = NULL;
    if (!world->breakage) {
        tell_all(world, RXJ_END_NOTICE, rxj_status_message(status));
        failure = await_ends(world);
        failure = rxj_first_error(failure, copy_of(world->breakage));
    }
    status = rxj_first_error(status, rxj_first_error(world->others_error, failure));
    if (world->breakage)
        tell_all(world, RXJ_LEAVING_NOTICE, rxj_status_message(status));
    world->others_error = NULL;
    atomic_store(&world->is_in_use, false);
    return status;
}

void rxj_leave_world(rxj_world *world) {
    char why[sizeof "rank -2147483648 has left the job"];
    snprintf(why, sizeof why, "rank %d has left the job", world->link.rank);
    tell_all(world, RXJ_LEAVING_NOTICE, why);
    for (int32_t rank = 0; rank < world->link.ranks; rank++)
        while (!world->breakage && rank != world->link.rank && !world->peers[rank].has_left)
            rxj_status_release(hear(world, rank));
}

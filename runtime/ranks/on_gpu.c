/* A collective on a GPU. The hosts agree on it, and it then joins the queue as a captured graph.
 *
 * NCCL has two rules for graphs. Partners launch graphs from one and the same capture, so they
 * reuse one only if all have it. And a device waits until its partners' have launched theirs, so a
 * host must not hold a queued collective while it waits for a host that is waiting for its device.
 * Hence the queue has only collectives among the same partners, who hear when it is launched. */
#include "runtime/instance.h"
#include "runtime/ranks/exchange.h"

#include <stdlib.h>
#include <string.h>

/* A call that finds more than this many starts with none. */
enum { MOST_CAPTURES = 1024 };

typedef struct capture {
    struct capture *next;
    rxj_collective collective;
    void *unused_output;
    rxj_collective_operands operands;
} capture;

typedef struct rxj_gpu_exchanges {
    rxj_world *world;
    capture *captures; /* the latest first */
    size_t capture_count;
    rxj_rank_range queued; /* the partners of the collectives in the queue, if it has any */
} exchanges;

/* What a rank adds to its proposal. */
typedef struct capture_offer {
    int64_t held;    /* the number of its capture of this collective, or 0 */
    int64_t highest; /* of any capture of its own */
} capture_offer;

/* ---- Launching ---- */

rxj_status rxj_announce_collectives(rxj_gpu *gpu, rxj_status status) {
    exchanges *e = gpu->exchanges;
    if (!e || !e->queued.count)
        return status;
    rxj_rank_range partners = e->queued;
    e->queued.count = 0;
    return status ? rxj_break_world(e->world, status) : rxj_announce_launch(e->world, partners);
}

/* The partner who asks has told all the others. */
static rxj_status launch_when_asked(void *data) {
    rxj_gpu *gpu = data;
    exchanges *e = gpu->exchanges;
    if (!e->queued.count)
        return NULL;
    e->queued.count = 0;
    return rxj_break_world(e->world, rxj_submit(gpu));
}

/* ---- Captures ---- */

static void drop_captures(rxj_gpu *gpu) {
    exchanges *e = gpu->exchanges;
    for (; e->captures; e->capture_count--) {
        capture *first = e->captures;
        e->captures = first->next;
        if (first->operands.graph)
            rxj_status_release(RXJ_CUDA(gpu->cuda, cudaGraphDestroy, first->operands.graph));
        free(first);
    }
}

void rxj_close_exchanges(rxj_gpu *gpu) {
    if (gpu->exchanges)
        drop_captures(gpu);
    free(gpu->exchanges);
}

static const capture *find_capture(const exchanges *e, const rxj_exchange *x) {
    const capture *c = e->captures;
    while (c && (memcmp(&c->collective, &x->collective, sizeof x->collective) != 0 ||
                 c->unused_output != x->unused_output))
        c = c->next;
    return c;
}

static rxj_status enqueue(const rxj_exchange *x, const rxj_gpu *gpu, rxj_cuda_stream stream) {
    const rxj_communicator *link = &x->world->link;
    if (x->unused_output)
        RXJ_TRY(RXJ_CUDA(gpu->cuda, cudaMemsetAsync, x->unused_output, 0,
                         rxj_output_bytes(&x->collective), stream));
    return link->enqueue
               ? rxj_link_status(x->world, link->enqueue(link->data, &x->collective, stream))
               : rxj_enqueue_nccl(&x->world->nccl, &x->collective, stream);
}

static rxj_status add_capture(const rxj_exchange *x, rxj_gpu *gpu, int64_t number) {
    exchanges *e = gpu->exchanges;
    capture *added = malloc(sizeof *added);
    if (!added)
        return rxj_out_of_memory();
    *added = (capture){e->captures, x->collective, x->unused_output, {.number = number}};
    e->captures = added;
    e->capture_count++;
    x->world->captures = number;
    RXJ_TRY(rxj_lend_stream(gpu, true));
    rxj_status status = enqueue(x, gpu, gpu->lent_stream);
    return rxj_first_error(status, rxj_reclaim_stream(gpu, &added->operands.graph));
}

/* Each writes to the world, as it were, so that they keep their order in a graph that branches. */
static rxj_status push(const rxj_exchange *x, rxj_gpu *gpu, const capture *chosen) {
    const rxj_collective *c = &x->collective;
    const void *output = c->output ? c->output : x->unused_output;
    const rxj_device_access accesses[] = {
        {c->input, c->input ? (int64_t)rxj_input_bytes(c) : 0, false},
        {output, output ? (int64_t)rxj_output_bytes(c) : 0, true},
        {x->world, 1, true}};
    rxj_command head = {RXJ_COLLECTIVE_COMMAND, RXJ_COUNT(accesses), sizeof chosen->operands};
    gpu->exchanges->queued = x->proposal.partners;
    return rxj_push_command(&gpu->queue, &head, accesses, &chosen->operands);
}

static rxj_status queue(const rxj_exchange *x, rxj_gpu *gpu, const capture *held,
                        capture_offer own) {
    rxj_rank_range partners = x->proposal.partners;
    for (int32_t rank = partners.first; rank < partners.first + partners.count; rank++) {
        const capture_offer *other = rxj_payload_of(x->world, rank);
        held = other->held == own.held ? held : NULL;
        own.highest = rxj_max(own.highest, other->highest);
    }
    if (held)
        return push(x, gpu, held);
    RXJ_TRY(add_capture(x, gpu, own.highest + 1));
    return push(x, gpu, gpu->exchanges->captures);
}

/* ---- A collective ---- */

static bool must_launch_first(const exchanges *e, const rxj_exchange *x, bool is_recording) {
    rxj_rank_range partners = x->proposal.partners;
    return e->queued.count && (!is_recording || e->queued.first != partners.first ||
                               e->queued.count != partners.count);
}

rxj_status rxj_exchange_on_gpu(rxj_exchange *x) {
    rxj_gpu *gpu = x->instance->gpu;
    bool is_recording = gpu->env->is_recording;
    RXJ_TRY(x->world->link.enqueue ? NULL : rxj_check_nccl_takes(&x->collective));
    if (must_launch_first(gpu->exchanges, x, is_recording))
        RXJ_TRY(rxj_break_world(x->world, rxj_submit(gpu)));
    const capture *held = find_capture(gpu->exchanges, x);
    capture_offer offer = {held ? held->operands.number : 0, x->world->captures};
    rxj_proposal proposal = {x->proposal.step, x->proposal.partners, &offer,
                             sizeof offer,     launch_when_asked,    gpu};
    proposal.step.venue = is_recording ? RXJ_IN_GRAPH : RXJ_ON_STREAM;
    RXJ_TRY(rxj_agree(x->world, &proposal));
    if (!x->collective.count)
        return NULL;
    gpu->launched++;
    gpu->last_kernel = "a collective";
    return rxj_break_world(x->world, is_recording ? queue(x, gpu, held, offer)
                                                  : enqueue(x, gpu, gpu->env->stream));
}

/* ---- A call ---- */

/* The ranks first agree, so that none waits in NCCL for one that could not load it. */
static rxj_status start_nccl(rxj_world *world, const rxj_gpu *gpu) {
    const rxj_communicator *link = &world->link;
    rxj_nccl_world *nccl = &world->nccl;
    rxj_nccl_id id = {0};
    RXJ_TRY(rxj_load_nccl(gpu->cuda, &nccl->api));
    RXJ_TRY(link->rank ? NULL : RXJ_NCCL(&nccl->api, ncclGetUniqueId, &id));
    rxj_step step = {.kind = RXJ_START_NCCL, .ranks = link->ranks};
    RXJ_TRY(rxj_agree(world, &(rxj_proposal){step, {0, link->ranks}, &id, sizeof id}));
    nccl->device = gpu->id;
    return rxj_break_world(world, rxj_open_nccl(nccl, link, rxj_payload_of(world, 0)));
}

rxj_status rxj_begin_gpu_exchanges(rxj_instance *instance) {
    rxj_gpu *gpu = instance->gpu;
    rxj_world *world = instance->options.world;
    gpu->exchanges = gpu->exchanges ? gpu->exchanges : calloc(1, sizeof *gpu->exchanges);
    if (!gpu->exchanges)
        return rxj_out_of_memory();
    gpu->exchanges->world = world;
    if (gpu->exchanges->capture_count > MOST_CAPTURES)
        drop_captures(gpu);
    if (world->link.enqueue)
        return NULL;
    if (world->nccl.all && world->nccl.device != gpu->id)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "this rank's collectives are on CUDA device %d, not %d",
                         world->nccl.device, gpu->id);
    return world->nccl.all ? NULL : start_nccl(world, gpu);
}

static bool has_lost_partner(const exchanges *e) {
    bool has_lost = false;
    for (int32_t i = 0; e && i < e->queued.count; i++)
        has_lost |= e->world->peers[e->queued.first + i].has_left;
    return has_lost;
}

/* What was agreed on is launched even in a call that has failed, since the partners launch it.
 * After a failure of CUDA's, there is no telling what has been. */
rxj_status rxj_end_gpu_exchanges(rxj_instance *instance, rxj_status status) {
    rxj_gpu *gpu = instance->gpu;
    rxj_world *world = instance->options.world;
    if (rxj_status_code(status) == RXJ_ERROR_DEVICE || has_lost_partner(gpu->exchanges))
        status = rxj_break_world(world, status);
    if (!world->breakage && gpu->exchanges && gpu->exchanges->queued.count)
        status = rxj_first_error(status, rxj_break_world(world, rxj_submit(gpu)));
    if (world->breakage) /* or the wait that ends a failed call might never end */
        rxj_close_nccl(&world->nccl);
    if (gpu->exchanges)
        gpu->exchanges->queued.count = 0;
    return status;
}

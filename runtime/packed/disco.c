#include "runtime/packed/disco.h"

#include "runtime/packed/packed.h"
#include "runtime/ranks/exchange.h"
#include "runtime/ranks/joint.h"
#include "runtime/transfer.h"

#include <inttypes.h>

/* An instance without a world is the only rank. */
static rxj_communicator place_of(const rxj_instance *instance) {
    const rxj_world *world = instance->options.world;
    return world ? world->link : (rxj_communicator){.ranks = 1, .groups = 1};
}

/* ---- Checking and running ---- */

typedef struct request {
    rxj_collective collective; /* its kind, and what the arguments other than tensors say */
    const DLTensor *input, *output;
} request;

static int64_t count_of(const DLTensor *tensor) {
    return rxj_tensor_bytes(tensor) / rxj_dtype_bytes(tensor->dtype);
}

static uint64_t hash_of_shape(const DLTensor *tensor) {
    uint64_t hash = 0;
    for (int d = 0; d < tensor->ndim; d++)
        hash = (hash + (uint64_t)tensor->shape[d] + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

static rxj_status check_buffers(const request *r) {
    const rxj_collective *c = &r->collective;
    if (c->count > INT32_MAX)
        return rxj_error(RXJ_ERROR_ARGUMENT, "a rank's part has %" PRId64 " elements, over %d",
                         c->count, INT32_MAX);
    if (!r->input || !r->output)
        return NULL;
    if (!rxj_dtype_equal(r->input->dtype, r->output->dtype))
        return rxj_error(RXJ_ERROR_ARGUMENT, "the input is %s, but the output is %s",
                         rxj_dtype_name(r->input->dtype), rxj_dtype_name(r->output->dtype));
    size_t given = rxj_input_bytes(c), taken = rxj_output_bytes(c);
    if (rxj_tensor_bytes(r->input) != (int64_t)given ||
        rxj_tensor_bytes(r->output) != (int64_t)taken)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "an input of %" PRId64 " elements and an output of %" PRId64
                         " do not fit %d rank%s",
                         count_of(r->input), count_of(r->output), c->ranks,
                         c->ranks == 1 ? "\nnote: mpirun -n starts several" : "s");
    uintptr_t input = (uintptr_t)c->input, output = (uintptr_t)c->output;
    if (input < output + taken && output < input + given && (input != output || given != taken))
        return rxj_error(RXJ_ERROR_ARGUMENT, "the input and the output overlap");
    return NULL;
}

/* Bools stay 0 or 1. */
static rxj_status settle_reduction(rxj_collective *c) {
    if (c->kind != RXJ_ALL_REDUCE || c->dtype.code != RXJ_DL_BOOL)
        return NULL;
    if (c->reduction == RXJ_REDUCE_MEAN)
        return rxj_error(RXJ_ERROR_ARGUMENT, "bools have no mean");
    bool is_any = c->reduction == RXJ_REDUCE_SUM || c->reduction == RXJ_REDUCE_MAXIMUM;
    c->reduction = is_any ? RXJ_REDUCE_MAXIMUM : RXJ_REDUCE_MINIMUM;
    return NULL;
}

static rxj_status exchange(rxj_instance *instance, const request *r, const DLTensor *part) {
    const rxj_collective *c = &r->collective;
    rxj_world *world = instance->options.world;
    rxj_step step = {.module = instance->joint.module,
                     .shape = rxj_is_between_two(c->kind) ? 0 : hash_of_shape(part),
                     .count = c->count,
                     .dtype = c->dtype,
                     .kind = c->kind,
                     .reduction = c->reduction,
                     .ranks = c->ranks,
                     .function = instance->joint.function};
    rxj_exchange x = {instance, world, *c, {step, rxj_partners_in(world, c)}};
    bool is_root = world->link.rank == x.proposal.partners.first;
    if (!is_root && (c->kind == RXJ_BROADCAST || c->kind == RXJ_SCATTER))
        x.collective.input = NULL;
    if (!is_root && c->kind == RXJ_GATHER) {
        x.unused_output = c->output;
        x.collective.output = NULL;
    }
    return instance->gpu ? rxj_exchange_on_gpu(&x) : rxj_exchange_on_cpu(&x);
}

/* `part` is the one of its tensors that has the size of a rank's part. */
static rxj_status run(rxj_instance *instance, request r, const DLTensor *part) {
    rxj_collective *c = &r.collective;
    RXJ_TRY(rxj_join_call(instance, NULL));
    RXJ_TRY(r.input ? rxj_tensor_check_type(r.input) : NULL);
    RXJ_TRY(r.output ? rxj_tensor_check_type(r.output) : NULL);
    c->dtype = part->dtype;
    c->count = count_of(part);
    c->input = r.input ? rxj_tensor_data(r.input) : NULL;
    c->output = r.output ? rxj_tensor_data(r.output) : NULL;
    RXJ_TRY(check_buffers(&r));
    RXJ_TRY(settle_reduction(c));
    if (c->ranks > 1)
        return exchange(instance, &r, part);
    return c->input == c->output
               ? NULL
               : rxj_copy_data(instance, c->output, instance->env.device, r.input);
}

/* ---- Among a group, or the world ---- */

static rxj_collective among(const rxj_instance *instance, int32_t kind, const rxj_value *in_group) {
    rxj_communicator place = place_of(instance);
    bool is_in_group = in_group->integer && place.groups > 1;
    return (rxj_collective){.kind = kind,
                            .in_group = is_in_group,
                            .ranks = is_in_group ? place.ranks / place.groups : place.ranks};
}

rxj_status rxj_disco_allreduce(void *data, rxj_instance *instance, const rxj_value *args,
                               size_t count) {
    (void)data, (void)count;
    const int64_t *reduction = args[1].shape.dims;
    if (args[1].shape.rank != 1 || *reduction < RXJ_REDUCE_SUM || *reduction > RXJ_REDUCE_MEAN)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the reduction must be one number from 0 to %d",
                         RXJ_REDUCE_MEAN);
    request r = {among(instance, RXJ_ALL_REDUCE, &args[2]), &args[0].tensor, &args[3].tensor};
    r.collective.reduction = (int32_t)*reduction;
    return run(instance, r, r.input);
}

/* The arguments are an input, in_group and an output. The one at `optional` is the root's, and the
 * others may give None for it. */
static rxj_status move(rxj_instance *instance, const rxj_value *args, int32_t kind,
                       size_t optional) {
    request r = {among(instance, kind, &args[1]), &args[0].tensor, &args[2].tensor};
    if (args[optional].kind == RXJ_NONE && place_of(instance).rank % r.collective.ranks)
        *(optional ? &r.output : &r.input) = NULL;
    else
        RXJ_TRY(rxj_expect_arguments(instance, args, 3, "TIW"));
    return run(instance, r, &args[2 - optional].tensor);
}

#define PACKED(name)                                                                               \
    rxj_status rxj_disco_##name(__attribute__((unused)) void *data, rxj_instance *instance,        \
                                __attribute__((unused)) const rxj_value *args,                     \
                                __attribute__((unused)) size_t count)

PACKED(allgather) {
    request r = {among(instance, RXJ_ALL_GATHER, &args[1]), &args[0].tensor, &args[2].tensor};
    return run(instance, r, r.input);
}

PACKED(broadcast) {
    return move(instance, args, RXJ_BROADCAST, 0);
}

PACKED(scatter) {
    return move(instance, args, RXJ_SCATTER, 0);
}

PACKED(gather) {
    const rxj_value all[] = {args[0], args[1], count > 2 ? args[2] : (rxj_value){0}};
    return move(instance, all, RXJ_GATHER, 2);
}

/* ---- Between two ranks ---- */

static rxj_status pass(rxj_instance *instance, int32_t kind, const DLTensor *tensor, int64_t peer) {
    rxj_communicator place = place_of(instance);
    if (peer < 0 || peer >= place.ranks || peer == place.rank)
        return rxj_error(RXJ_ERROR_ARGUMENT, "%" PRId64 " is not another of the %d ranks", peer,
                         place.ranks);
    rxj_collective c = {.kind = kind, .ranks = 2, .peer = (int32_t)peer};
    request r = kind == RXJ_SEND ? (request){c, tensor, NULL} : (request){c, NULL, tensor};
    return run(instance, r, tensor);
}

/* With the rank that has the same place in the group before or after. */
static rxj_status pass_on(rxj_instance *instance, int32_t kind, const DLTensor *tensor) {
    rxj_communicator place = place_of(instance);
    int32_t size = place.ranks / place.groups,
            peer = place.rank + (kind == RXJ_SEND ? size : -size);
    if (peer < 0 || peer >= place.ranks)
        return rxj_error(RXJ_ERROR_ARGUMENT, "this rank is in the %s of %d groups",
                         peer < 0 ? "first" : "last", place.groups);
    return pass(instance, kind, tensor, peer);
}

PACKED(send) {
    return pass(instance, RXJ_SEND, &args[0].tensor, args[1].integer);
}

PACKED(receive) {
    return pass(instance, RXJ_RECEIVE, &args[0].tensor, args[1].integer);
}

PACKED(receive_from_first) {
    return pass(instance, RXJ_RECEIVE, &args[0].tensor, 0);
}

PACKED(send_to_next_group) {
    return pass_on(instance, RXJ_SEND, &args[0].tensor);
}

PACKED(receive_from_previous_group) {
    return pass_on(instance, RXJ_RECEIVE, &args[0].tensor);
}

/* ---- Who this is ---- */

PACKED(worker_id) {
    return rxj_return(instance,
                      &(rxj_value){RXJ_SHAPE, .shape = {&(int64_t){place_of(instance).rank}, 1}});
}

PACKED(worker_rank) {
    return rxj_return(instance, &(rxj_value){RXJ_INTEGER, .integer = place_of(instance).rank});
}

PACKED(world_size) {
    return rxj_return(instance, &(rxj_value){RXJ_INTEGER, .integer = place_of(instance).ranks});
}

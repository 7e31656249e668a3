/* A collective on the CPU: within the ranks' notices if it is small, and else by the engine. */
#include "runtime/instance.h"
#include "runtime/ranks/combine.h"
#include "runtime/ranks/exchange.h"

#include <string.h>

static rxj_combination combination_of(const rxj_exchange *x, int32_t part_count) {
    const rxj_collective *c = &x->collective;
    return (rxj_combination){(rxj_reduction)c->reduction,
                             c->ranks,
                             x->world->parts,
                             part_count,
                             c->dtype,
                             c->dtype,
                             c->count};
}

static rxj_status exchange_in_notices(rxj_exchange *x) {
    const rxj_collective *c = &x->collective;
    const void **parts = x->world->parts;
    rxj_rank_range partners = x->proposal.partners;
    size_t bytes = rxj_part_bytes(c);
    x->proposal.payload = c->input;
    x->proposal.bytes = c->input ? rxj_input_bytes(c) : 0;
    RXJ_TRY(rxj_agree(x->world, &x->proposal));
    if (!c->output || !bytes)
        return NULL;
    for (int32_t i = 0; i < partners.count; i++)
        parts[i] = rxj_payload_of(x->world, partners.first + i);
    if (c->kind == RXJ_SCATTER)
        parts[0] = (const char *)parts[0] + bytes * (size_t)(x->world->link.rank - partners.first);
    if (c->kind == RXJ_ALL_REDUCE) {
        rxj_combination all = combination_of(x, partners.count);
        rxj_reduce_parts(&all, c->output);
        return NULL;
    }
    for (size_t i = 0; i < rxj_output_bytes(c) / bytes; i++)
        memcpy((char *)c->output + i * bytes, parts[i], bytes);
    return NULL;
}

static rxj_status run(rxj_exchange *x, rxj_collective collective) {
    const rxj_communicator *link = &x->world->link;
    RXJ_TRY(rxj_agree(x->world, &x->proposal));
    return rxj_link_status(x->world, link->run(link->data, &collective));
}

/* 16-bit floats are summed as float32, in `wide`. */
static rxj_status reduce_by_sum(rxj_exchange *x, void *wide) {
    rxj_collective sum = x->collective;
    rxj_combination conversion = combination_of(x, 1);
    sum.reduction = RXJ_REDUCE_SUM;
    if (wide) {
        sum.dtype = (DLDataType){kDLFloat, 32, 1};
        rxj_reduce_parts(&(rxj_combination){RXJ_REDUCE_SUM, 1, &x->collective.input, 1,
                                            conversion.from, sum.dtype, sum.count},
                         wide);
        sum.input = sum.output = wide;
    }
    RXJ_TRY(run(x, sum));
    x->world->parts[0] = sum.output;
    conversion.from = sum.dtype;
    if (wide || conversion.reduction == RXJ_REDUCE_MEAN)
        rxj_reduce_parts(&conversion, x->collective.output);
    return NULL;
}

/* Engines differ over NaNs, and over sums of short integers. */
static rxj_status reduce_by_gathering(rxj_exchange *x, char *all) {
    rxj_collective gather = x->collective;
    rxj_combination combination = combination_of(x, gather.ranks);
    gather.kind = RXJ_ALL_GATHER;
    gather.output = all;
    RXJ_TRY(run(x, gather));
    for (int32_t i = 0; i < gather.ranks; i++)
        x->world->parts[i] = all + (size_t)i * rxj_part_bytes(&gather);
    rxj_reduce_parts(&combination, x->collective.output);
    return NULL;
}

/* Memory is taken before the ranks agree, after which nothing may fail. */
static rxj_status reduce(rxj_exchange *x) {
    const rxj_collective *c = &x->collective;
    bool is_narrow = rxj_is_narrow_float(c->dtype),
         is_sum = (c->reduction == RXJ_REDUCE_SUM || c->reduction == RXJ_REDUCE_MEAN) &&
                  (is_narrow || c->dtype.bits >= 32);
    if (is_sum && !is_narrow)
        return reduce_by_sum(x, NULL);
    rxj_object *room = NULL;
    RXJ_TRY(rxj_pool_take(x->instance->pool, rxj_part_bytes(c) * (size_t)(is_sum ? 2 : c->ranks),
                          &room));
    rxj_status status =
        is_sum ? reduce_by_sum(x, room->payload) : reduce_by_gathering(x, room->payload);
    rxj_pool_give_back(room);
    return status;
}

rxj_status rxj_exchange_on_cpu(rxj_exchange *x) {
    const rxj_collective *c = &x->collective;
    if (x->unused_output)
        memset(x->unused_output, 0, rxj_output_bytes(c));
    if (rxj_input_bytes(c) <= RXJ_MOST_PAYLOAD)
        return exchange_in_notices(x);
    return c->kind == RXJ_ALL_REDUCE ? reduce(x) : run(x, *c);
}

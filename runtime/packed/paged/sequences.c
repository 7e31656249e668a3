/* The builtins that change or show a paged cache's sequences, between forward passes. */
#include "runtime/packed/paged/paged.h"

#include <inttypes.h>

static rxj_page_table *table_of(const rxj_state_call *call) {
    return &((rxj_paged_cache *)call->state)->table;
}

static rxj_status return_integer(const rxj_state_call *call, int64_t integer) {
    rxj_value value = rxj_integer_value(integer);
    return rxj_return(call->instance, &value);
}

rxj_status rxj_paged_clear(const rxj_state_call *call) {
    rxj_clear_sequences(table_of(call));
    return NULL;
}

rxj_status rxj_paged_add(const rxj_state_call *call) {
    return rxj_add_sequence(table_of(call), call->args[0].integer);
}

rxj_status rxj_paged_remove(const rxj_state_call *call) {
    return rxj_remove_sequence(table_of(call), call->args[0].integer);
}

rxj_status rxj_paged_fork(const rxj_state_call *call) {
    const rxj_value *args = call->args;
    return rxj_fork_sequence(table_of(call), args[0].integer, args[1].integer, args[2].integer);
}

rxj_status rxj_paged_pop(const rxj_state_call *call) {
    return rxj_pop_tokens(table_of(call), call->args[0].integer, call->args[1].integer);
}

/* Hosts ask for a window if only some layers are local too. The others need every key. */
rxj_status rxj_paged_set_window(const rxj_state_call *call) {
    rxj_paged_cache *cache = call->state;
    const rxj_value *args = call->args;
    if (cache->has_local_layers)
        return rxj_find_sequence(&cache->table, args[0].integer, &(rxj_sequence *){0});
    if (!cache->has_windows)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the cache was made without sliding windows");
    return rxj_set_window(&cache->table, args[0].integer, args[1].integer, args[2].integer);
}

rxj_status rxj_paged_is_empty(const rxj_state_call *call) {
    return return_integer(call, table_of(call)->sequence_count == 0);
}

rxj_status rxj_paged_available_pages(const rxj_state_call *call) {
    return return_integer(call, rxj_available_pages(table_of(call)));
}

rxj_status rxj_paged_total_length(const rxj_state_call *call) {
    const rxj_page_table *table = table_of(call);
    int64_t total = 0;
    for (size_t i = 0; i < table->sequence_count; i++)
        total += table->sequences[i]->length;
    return return_integer(call, total);
}

/* ---- Token trees ---- */

static rxj_status check_leaf(const rxj_page_table *table, const int64_t *ids, size_t index,
                             int64_t leaf) {
    rxj_sequence *s = NULL;
    RXJ_TRY(rxj_find_sequence(table, ids[index], &s));
    for (size_t i = 0; i < index; i++)
        if (ids[i] == s->id)
            return rxj_error(RXJ_ERROR_ARGUMENT, "sequence %" PRId64 " is given twice", s->id);
    if (leaf < -1 || leaf >= s->parents.count)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "sequence %" PRId64 " has a tree of %" PRId64
                         " nodes to commit, which has no node %" PRId64,
                         s->id, s->parents.count, leaf);
    return NULL;
}

/* Moves each node on the path to the place of its depth. That is never a later place, and the
 * kernel copies in order, so no node is overwritten before it has moved. */
static rxj_status straighten(rxj_instance *instance, rxj_paged_cache *cache, const rxj_sequence *s,
                             int64_t leaf) {
    int64_t count = rxj_node_depth(s, leaf) + 1, root = s->length - s->parents.count;
    if (count == leaf + 1)
        return NULL;
    RXJ_TRY(rxj_reserve_integers(&cache->staged, 2 + 2 * count));
    int32_t *ends = cache->staged.at, *from = ends + 2, *to = from + count;
    ends[0] = 0;
    ends[1] = (int32_t)count;
    for (int64_t node = leaf, depth = count - 1; node >= 0; node = s->parents.at[node], depth--) {
        from[depth] = (int32_t)rxj_slot_of(&cache->table, s, root + node);
        to[depth] = (int32_t)rxj_slot_of(&cache->table, s, root + depth);
    }
    RXJ_TRY(rxj_upload_indices(instance, ends, 2 + 2 * count, &cache->indices));
    for (int64_t layer = 0; layer < cache->layer_count; layer++)
        RXJ_TRY(
            rxj_run_kernel(instance, "moving tokens", &cache->args[RXJ_PAGED_COMPACT],
                           RXJ_ARGUMENTS(cache->pages[layer], RXJ_INDICES(cache, 0, 2),
                                         RXJ_INDICES(cache, 2, 2, count), rxj_integer_value(1))));
    return rxj_wait(instance);
}

/* The sequences, and for each the last accepted node, or -1 for none. */
rxj_status rxj_paged_commit(const rxj_state_call *call) {
    rxj_page_table *table = table_of(call);
    const int64_t *ids = call->args[0].shape.dims, *leaves = call->args[1].shape.dims;
    size_t count = call->args[0].shape.rank;
    RXJ_TRY(rxj_require_one_each(&call->args[0], &call->args[1], "nodes"));
    for (size_t i = 0; i < count; i++)
        RXJ_TRY(check_leaf(table, ids, i, leaves[i]));
    rxj_end_pass(table);
    for (size_t i = 0; i < count; i++) {
        rxj_sequence *s = NULL;
        RXJ_TRY(rxj_find_sequence(table, ids[i], &s));
        RXJ_TRY(straighten(call->instance, call->state, s, leaves[i]));
        rxj_accept_path(table, s, leaves[i]);
    }
    return NULL;
}

/* ---- Reading ---- */

/* The kernel takes the keys and the values, or the one tensor of a latent cache. */
static rxj_status read_layers(const rxj_state_call *call, const rxj_value *slots, int64_t count) {
    const rxj_paged_cache *cache = call->state;
    size_t outputs = call->count - 3;
    rxj_value args[5] = {[1] = rxj_view(slots, 0, &count, 1), call->args[3]};
    args[1 + outputs] = call->args[2 + outputs];
    for (int64_t layer = 0; layer < cache->layer_count; layer++) {
        args[0] = cache->pages[layer];
        args[2 + outputs] = rxj_integer_value(layer);
        RXJ_TRY(rxj_run_kernel(call->instance, "reading", &cache->args[RXJ_PAGED_READ], args,
                               3 + outputs));
    }
    return rxj_wait(call->instance);
}

/* A sequence, a range of its tokens, and tensors for them: [layer][token][head][feature]. */
rxj_status rxj_paged_read(const rxj_state_call *call) {
    rxj_paged_cache *cache = call->state;
    rxj_sequence *s = NULL;
    RXJ_TRY(rxj_find_sequence(&cache->table, call->args[0].integer, &s));
    int64_t begin = call->args[1].integer, end = call->args[2].integer;
    if (begin < 0 || begin >= end || end > s->length)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "sequence %" PRId64 " has %" PRId64 " tokens, so %" PRId64 " to %" PRId64
                         " is no range of them",
                         s->id, s->length, begin, end);
    RXJ_TRY(rxj_reserve_integers(&cache->staged, end - begin));
    for (int64_t i = begin; i < end; i++)
        cache->staged.at[i - begin] = (int32_t)rxj_slot_of(&cache->table, s, i);
    rxj_value slots = {0};
    rxj_status status = rxj_upload_indices(call->instance, cache->staged.at, end - begin, &slots);
    status = status ? status : read_layers(call, &slots, end - begin);
    rxj_value_release(&slots);
    return status;
}

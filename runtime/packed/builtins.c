/* The packed functions that are built in. */
#include "runtime/packed/disco.h"
#include "runtime/packed/packed.h"
#include "runtime/packed/paged/paged.h"
#include "runtime/packed/rnn_state.h"
#include "runtime/packed/sampling.h"

#include <string.h>

#define VM(name) "vm.builtin." name
#define CACHE(name) "vm.builtin.attention_kv_cache_" name
#define DISCO(name) "runtime.disco." name

enum {
    ONLY_LAUNCHES = RXJ_NEEDS_NO_WAIT | RXJ_CALLS_BACK,
    ASKS_RANK = RXJ_NEEDS_NO_WAIT | RXJ_USES_RANKS,
    COLLECTIVE = ASKS_RANK | RXJ_IS_COLLECTIVE,
};

typedef struct row {
    rxj_builtin builtin; /* first, so that its address leads here */
    rxj_packed_function *function;
    rxj_state_method *methods[RXJ_STATE_KINDS];
} row;

static const row rows[] = {
    {{"tvm.contrib.sort.sort", "TWII"}, rxj_sort},
    {{"tvm.contrib.sort.argsort", "TWII"}, rxj_argsort},
    {{"tvm.contrib.sort.topk", "TW????|?"}, rxj_topk},
    {{"relax.run.nonzero", "T"}, rxj_nonzero},
    {{"relaxjit.random_key", "I", RXJ_NEEDS_NO_WAIT}, rxj_random_key},

    {{CACHE("create"), "TSI", RXJ_NEEDS_NO_WAIT}, rxj_kv_cache_create},
    {{CACHE("append"), "OT", RXJ_NEEDS_NO_WAIT}, rxj_kv_cache_append},
    {{CACHE("update"), "OT", RXJ_NEEDS_NO_WAIT}, rxj_kv_cache_update},
    {{CACHE("window_override"), "OTI", RXJ_NEEDS_NO_WAIT}, rxj_kv_cache_slide},
    {{CACHE("window_override_with_sinks"), "OTII", RXJ_NEEDS_NO_WAIT}, rxj_kv_cache_slide},
    {{CACHE("view"), "O|S", RXJ_NEEDS_NO_WAIT}, rxj_kv_cache_view},
    {{CACHE("array_popn"), "UI", RXJ_NEEDS_NO_WAIT}, rxj_kv_caches_pop},
    {{CACHE("array_clear"), "U", RXJ_NEEDS_NO_WAIT}, rxj_kv_caches_pop},

    {{RXJ_PAGED_CREATE, "SSIIIISIIRR?T??UUUUUUUUU????|?", RXJ_CALLS_BACK}, rxj_paged_create},
    {{VM("rnn_state_create"), "IIIUUU"}, rxj_rnn_create},

    {{VM("kv_state_clear"), "O"}, .methods = {rxj_paged_clear, rxj_rnn_clear}},
    {{VM("kv_state_add_sequence"), "OI"}, .methods = {rxj_paged_add, rxj_rnn_add}},
    {{VM("kv_state_remove_sequence"), "OI"}, .methods = {rxj_paged_remove, rxj_rnn_remove}},
    {{VM("kv_state_fork_sequence"), "OIII"}, .methods = {rxj_paged_fork, rxj_rnn_fork}},
    {{VM("kv_state_popn"), "OII"}, .methods = {rxj_paged_pop, rxj_rnn_pop}},
    {{VM("kv_state_begin_forward"), "OSS|S", RXJ_NEEDS_NO_WAIT},
     .methods = {rxj_paged_begin, rxj_rnn_begin}},
    {{VM("kv_state_end_forward"), "O", RXJ_NEEDS_NO_WAIT}, .methods = {rxj_paged_end, rxj_rnn_end}},

    {{CACHE("enable_sliding_window_for_seq"), "OIII"}, .methods = {rxj_paged_set_window}},
    {{CACHE("commit_accepted_token_tree_nodes"), "OSS", RXJ_CALLS_BACK},
     .methods = {rxj_paged_commit}},
    {{CACHE("empty"), "O", RXJ_NEEDS_NO_WAIT}, .methods = {rxj_paged_is_empty}},
    {{CACHE("get_num_available_pages"), "O", RXJ_NEEDS_NO_WAIT},
     .methods = {rxj_paged_available_pages}},
    {{CACHE("get_total_sequence_length"), "O", RXJ_NEEDS_NO_WAIT},
     .methods = {rxj_paged_total_length}},
    {{CACHE("get_query_positions"), "O", RXJ_NEEDS_NO_WAIT}, .methods = {rxj_paged_positions}},
    {{CACHE("debug_get_kv"), "OIIIWW", RXJ_CALLS_BACK}, .methods = {rxj_paged_read}},
    {{CACHE("debug_get_kv_mla"), "OIIIW", RXJ_CALLS_BACK}, .methods = {rxj_paged_read}},
    {{CACHE("attention_with_fused_qkv"), "OIRTW", ONLY_LAUNCHES}, .methods = {rxj_paged_attend}},
    {{CACHE("self_attention"), "OIRTTTWW", ONLY_LAUNCHES}, .methods = {rxj_paged_attend_to_new}},
    {{CACHE("cross_attention"), "OIRTWW", ONLY_LAUNCHES}, .methods = {rxj_paged_attend_to_cached}},
    {{CACHE("append_mla_kv"), "OIT", ONLY_LAUNCHES}, .methods = {rxj_paged_append_latent}},
    {{CACHE("merge_attn_output_inplace"), "OWWTT", ONLY_LAUNCHES}, .methods = {rxj_paged_merge}},

    {{VM("rnn_state_get"), "OIIW", ONLY_LAUNCHES}, .methods[RXJ_RNN_STATE] = rxj_rnn_get},
    {{VM("rnn_state_set"), "OIIT", ONLY_LAUNCHES}, .methods[RXJ_RNN_STATE] = rxj_rnn_set},
    {{VM("rnn_state_debug_get"), "OIII", RXJ_NEEDS_NO_WAIT},
     .methods[RXJ_RNN_STATE] = rxj_rnn_read},

    {{VM("sample_top_p_from_logits"), "TRRR", RXJ_NEEDS_NO_WAIT}, rxj_sample_from_logits},
    {{VM("sample_top_p_from_prob"), "TRR", RXJ_NEEDS_NO_WAIT}, rxj_sample_from_probabilities},
    {{VM("multinomial_from_uniform"), "TT", RXJ_NEEDS_NO_WAIT}, rxj_sample_each_row},
    {{VM("apply_repetition_penalty"), "WTR", RXJ_NEEDS_NO_WAIT}, rxj_penalise_repetition},
    {{VM("apply_presence_and_frequency_penalty"), "WTTRR", RXJ_NEEDS_NO_WAIT},
     rxj_penalise_presence},
    {{VM("apply_softmax_with_temperature"), "WR", RXJ_NEEDS_NO_WAIT}, rxj_softmax_in_place},

    {{DISCO("allreduce"), "TSIW", COLLECTIVE}, rxj_disco_allreduce},
    {{DISCO("allgather"), "TIW", COLLECTIVE}, rxj_disco_allgather},
    {{DISCO("broadcast_from_worker0"), "?IW", COLLECTIVE}, rxj_disco_broadcast},
    {{DISCO("scatter_from_worker0"), "?IW", COLLECTIVE}, rxj_disco_scatter},
    {{DISCO("gather_to_worker0"), "TI|W", COLLECTIVE}, rxj_disco_gather},
    {{DISCO("send_to_worker"), "TI", COLLECTIVE}, rxj_disco_send},
    {{DISCO("recv_from_worker"), "WI", COLLECTIVE}, rxj_disco_receive},
    {{DISCO("recv_from_worker0"), "W", COLLECTIVE}, rxj_disco_receive_from_first},
    {{DISCO("send_to_next_group"), "T", COLLECTIVE}, rxj_disco_send_to_next_group},
    {{DISCO("recv_from_prev_group"), "W", COLLECTIVE}, rxj_disco_receive_from_previous_group},
    {{DISCO("worker_id"), "", ASKS_RANK}, rxj_disco_worker_id},
    {{DISCO("worker_rank"), "", ASKS_RANK}, rxj_disco_worker_rank},
    {{DISCO("world_size"), "", ASKS_RANK}, rxj_disco_world_size},
};

const rxj_builtin *rxj_find_builtin(const char *name) {
    for (size_t i = 0; i < RXJ_COUNT(rows); i++)
        if (strcmp(rows[i].builtin.name, name) == 0)
            return &rows[i].builtin;
    return NULL;
}

const char *rxj_refused_feature(const char *name) {
    static const struct {
        const char *prefix, *feature;
    } refused[] = {{VM("kv_cache_disagg_"), "disaggregation"},
                   {DISCO("cuda_ipc."), "TVM's own all-reduce over CUDA IPC"},
                   {DISCO("nvshmem."), "NVSHMEM"}};
    for (size_t i = 0; i < RXJ_COUNT(refused); i++)
        if (strncmp(name, refused[i].prefix, strlen(refused[i].prefix)) == 0)
            return refused[i].feature;
    return NULL;
}

rxj_status rxj_run_builtin(void *builtin, rxj_instance *instance, const rxj_value *args,
                           size_t count) {
    const row *r = builtin;
    RXJ_TRY(rxj_expect_arguments(instance, args, count, r->builtin.parameters));
    return r->function ? r->function(NULL, instance, args, count)
                       : rxj_call_state(instance, r->methods, args, count);
}

rxj_status rxj_builtin_parameters(const char *name, const char **out) {
    const rxj_builtin *builtin = rxj_find_builtin(name);
    if (rxj_refused_feature(name))
        return rxj_error(RXJ_ERROR_UNAVAILABLE, "%s: %s is not supported", name,
                         rxj_refused_feature(name));
    if (!builtin)
        return rxj_error(RXJ_ERROR_ARGUMENT, "no built-in function is named %s", name);
    *out = builtin->parameters;
    return NULL;
}

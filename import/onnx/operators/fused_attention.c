/* The attention operators that ONNX Runtime's optimiser and its model builder write. */
#include "import/onnx/families.h"
#include "import/onnx/operators/attention.h"

/* 0 stands for the default. */
static rxj_expr *nonzero_arg(rxj_conversion *n, const char *name) {
    return rxj_onnx_real_arg(n, name) != 0 ? rxj_onnx_arg(n, name) : NULL;
}

/* A mask has a bool for each key, or for each pair. Or it has each sequence's end, and perhaps
 * after those each one's start. */
static rxj_expr *unmasked(rxj_conversion *n, const rxj_onnx_attention *a) {
    rxj_exprs dims = rxj_onnx_shape_of(n, "mask");
    rxj_expr *batch = rxj_onnx_dims(n->m, a->q).at[0], *j = RXJ_EMIT(n, "arange(t.shape[2])", a->k);
    if (dims.count == 2 || dims.count == 3)
        return rxj_onnx_emit(n, dims.count == 2 ? "expand_dims(mask, [1, 2]) > 0"
                                                : "expand_dims(mask, 1) > 0");
    if (dims.count != 1)
        rxj_onnx_fail(n->m, "a mask of %zu dimensions is not supported", dims.count);
    rxj_expr *limits = rxj_onnx_emit(n, "astype(mask, 'int64')");
    if (!rxj_prove_equal(n->c, dims.at[0], RXJ_INDEX(n->d, "2 * batch", batch)))
        return RXJ_EMIT(n, "j < reshape(limits, [batch, 1, 1, 1])", j, limits, batch);
    return RXJ_EMIT(n, "j < take(limits, 0, 0) and j >= take(limits, 1, 0)", j,
                    RXJ_EMIT(n, "reshape(limits, [2, batch, 1, 1, 1])", limits, batch));
}

/* What is masked is not hidden, but has mask_filter_value added. */
static rxj_expr *attend_with_past(rxj_conversion *n, rxj_onnx_attention *a, rxj_expr *past_keys,
                                  rxj_expr *past_values) {
    static const char joined[] = "concat([earlier, new], 2) if earlier else new";
    a->k = RXJ_EMIT(n, joined, past_keys, a->k);
    a->v = RXJ_EMIT(n, joined, past_values, a->v);
    a->scale = nonzero_arg(n, "scale");
    a->bias = rxj_onnx_emit(n, "astype(attention_bias, 'float32')");
    rxj_expr *filter = rxj_onnx_arg(n, "mask_filter_value");
    if (rxj_onnx_arg(n, "mask"))
        a->bias = RXJ_EMIT(n, "added + where(sees, zeros([], 'float32'), filter)", a->bias,
                           unmasked(n, a), filter);
    if (rxj_onnx_constant_arg(n, "unidirectional")) {
        rxj_expr *offset = RXJ_EMIT(n, "t.shape[2] if t else None", past_keys);
        a->sees = RXJ_EMIT(n, "gaps >= 0", rxj_onnx_distances(n, a, offset));
    }
    return rxj_onnx_join_heads(n, rxj_onnx_attend(n, a).result);
}

static rxj_expr *heads_arg(rxj_conversion *n, const char *name) {
    return rxj_int(n->c, rxj_onnx_bounded_arg(n, name, 1, INT32_MAX));
}

/* It projects its input to the queries, the keys and the values itself. */
static rxj_expr *attention(rxj_conversion *n) {
    rxj_onnx_ranked_shape(n, "x", 3);
    rxj_expr *heads = heads_arg(n, "num_heads"), *third = rxj_onnx_emit(n, "w.shape[1] // 3");
    rxj_exprs sizes = rxj_onnx_arg(n, "qkv_hidden_sizes")
                          ? rxj_onnx_each_arg(n, "qkv_hidden_sizes", 3, 0)
                          : rxj_list_repeat(n->d, third, 3);
    rxj_exprs parts = rxj_onnx_split(n, rxj_onnx_emit(n, "matmul(x, w) + bias"), 2, sizes);
    rxj_onnx_attention a = {rxj_onnx_split_heads(n, parts.at[0], heads),
                            rxj_onnx_split_heads(n, parts.at[1], heads),
                            rxj_onnx_split_heads(n, parts.at[2], heads)};
    rxj_expr *y = attend_with_past(n, &a, rxj_onnx_emit(n, "take(past, 0, 0)"),
                                   rxj_onnx_emit(n, "take(past, 1, 0)"));
    return RXJ_OUTPUTS(n, y, rxj_onnx_wants(n, 1) ? RXJ_EMIT(n, "stack([a, b])", a.k, a.v) : NULL);
}

/* Part `index` of a tensor of (batch, position, head, part, feature), with its heads joined. */
static rxj_expr *packed_part(rxj_conversion *n, const char *name, int64_t index) {
    return RXJ_EMIT(n, "reshape(take(t, i, 3), [t.shape[:2], t.shape[2] * t.shape[4]])",
                    rxj_onnx_arg(n, name), rxj_int(n->c, index));
}

/* Keys and values that have their heads apart already come from a cache, and have had the bias. */
static rxj_expr *multi_head_attention(rxj_conversion *n) {
    rxj_expr *heads = heads_arg(n, "num_heads");
    bool is_all_packed = rxj_onnx_shape_of(n, "q").count == 5;
    bool is_pair_packed = !is_all_packed && rxj_onnx_shape_of(n, "k").count == 5;
    rxj_expr *parts[] = {is_all_packed ? packed_part(n, "q", 0) : rxj_onnx_arg(n, "q"), NULL, NULL};
    for (int64_t i = 1; i < 3; i++)
        parts[i] = is_all_packed    ? packed_part(n, "q", i)
                   : is_pair_packed ? packed_part(n, "k", i - 1)
                                    : rxj_onnx_required(n, i == 1 ? "k" : "v");
    rxj_expr *first = rxj_int(n->c, 0);
    for (size_t i = 0; i < RXJ_COUNT(parts); i++) {
        if (i && rxj_onnx_dims(n->m, parts[i]).count == 4)
            continue;
        rxj_expr *end = RXJ_EMIT(n, "first + t.shape[2]", first, parts[i]);
        parts[i] = RXJ_EMIT(n, "t + strided_slice(bias, 0, first, end, assume_inbound=True)",
                            parts[i], first, end);
        parts[i] = rxj_onnx_split_heads(n, parts[i], heads);
        first = end;
    }
    rxj_onnx_attention a = {parts[0], parts[1], parts[2]};
    rxj_expr *y =
        attend_with_past(n, &a, rxj_onnx_arg(n, "past_key"), rxj_onnx_arg(n, "past_value"));
    return RXJ_OUTPUTS(n, y, a.k, a.v);
}

/* `positions` is (batch or 1, position). */
static rxj_expr *rotated(rxj_conversion *n, rxj_expr *tensor, rxj_expr *positions,
                         const char *interleaved) {
    return rxj_onnx_rotate(n, tensor, RXJ_EMIT(n, "take(cos_cache, at, 0)", positions),
                           RXJ_EMIT(n, "take(sin_cache, at, 0)", positions),
                           rxj_onnx_constant_arg(n, interleaved));
}

/* One position stands for that of the first token. */
static rxj_expr *rotary_embedding(rxj_conversion *n) {
    bool has_heads = rxj_onnx_shape_of(n, "x").count == 4;
    rxj_expr *x = rxj_onnx_arg(n, "x");
    rxj_expr *heads =
        rxj_onnx_emit(n, "num_heads if num_heads else x.shape[-1] // (2 * cos_cache.shape[1])");
    x = has_heads ? x : rxj_onnx_split_heads(n, x, heads);
    rxj_expr *sizes = RXJ_EMIT(
        n, "[2 * cos_cache.shape[1], rotary_embedding_dim if rotary_embedding_dim else t.shape[3]]",
        x);
    rxj_onnx_ensure(n, rxj_formula(n->d, "a == b", sizes->args),
                    "the caches are for {} features, but {} are to turn", sizes->args);
    rxj_expr *positions = RXJ_EMIT(n,
                                   "position_ids if position_ids.rank == 2 else "
                                   "reshape(position_ids, [1, 1]) + arange(t.shape[2])",
                                   x);
    rxj_expr *y = rotated(n, x, positions, "interleaved");
    return has_heads ? y : rxj_onnx_join_heads(n, y);
}

/* ---- GroupQueryAttention. Each sequence has a length of its own, within one cache. ---- */

static rxj_onnx_attention read_groups(rxj_conversion *n) {
    rxj_expr *heads = heads_arg(n, "num_heads"), *shared = heads_arg(n, "kv_num_heads");
    rxj_exprs parts = RXJ_EXPRS(rxj_onnx_arg(n, "q"), rxj_onnx_arg(n, "k"), rxj_onnx_arg(n, "v"));
    rxj_onnx_ranked_shape(n, "q", 3);
    if (!parts.at[1] || !parts.at[2]) {
        rxj_expr *each = rxj_onnx_emit(n, "q.shape[2] // (num_heads + 2 * kv_num_heads)");
        parts = rxj_onnx_split(
            n, parts.at[0], 2,
            RXJ_EMIT(n, "[num_heads * each, kv_num_heads * each, kv_num_heads * each]", each)
                ->args);
    }
    rxj_onnx_attention a = {rxj_onnx_split_heads(n, parts.at[0], heads),
                            rxj_onnx_split_heads(n, parts.at[1], shared),
                            rxj_onnx_split_heads(n, parts.at[2], shared), nonzero_arg(n, "scale"),
                            nonzero_arg(n, "softcap")};
    a.q = RXJ_EMIT(n, "nn.rms_norm(t, q_norm, -1, qk_norm_epsilon) if q_norm else t", a.q);
    a.k = RXJ_EMIT(n, "nn.rms_norm(t, k_norm, -1, qk_norm_epsilon) if k_norm else t", a.k);
    a.sink = rxj_onnx_emit(
        n,
        "head_sink if smooth_softmax != 1 else head_sink if head_sink else zeros([1], 'float32')");
    return a;
}

/* The cache of `size` positions, with each sequence's new tokens after its `before` old ones, and
 * zeros after those. */
static rxj_expr *appended(rxj_conversion *n, rxj_expr *cache, rxj_expr *new, rxj_expr *before,
                          rxj_expr *size) {
    rxj_expr *i = RXJ_EMIT(n, "expand_dims(arange(size), 1) - before", size, before);
    rxj_expr *fresh = RXJ_EMIT(n,
                               "where(i < t.shape[2], gather_elements(t, broadcast_to(clip(i, 0, "
                               "t.shape[2] - 1), [t.shape[:2], size, t.shape[3]]), 2), 0)",
                               i, new, size);
    return RXJ_EMIT(n,
                    "where(i < 0, nn.pad(old, [0, 0, 0, 0, 0, size - old.shape[2], 0, 0]), fresh) "
                    "if old else fresh",
                    i, cache, size, fresh);
}

/* A prompt's count on from the very first that is given. */
static rxj_expr *positions_of(rxj_conversion *n, rxj_expr *is_prompt, rxj_expr *before) {
    if (!rxj_onnx_arg(n, "position_ids"))
        return RXJ_EMIT(n, "reshape(before, [q.shape[0], 1]) + arange(q.shape[1])", before);
    return RXJ_EMIT(n, "where(is_prompt, take(position_ids, 0) + arange(q.shape[1]), position_ids)",
                    is_prompt);
}

/* A prompt has nothing before it, however it is padded. */
static rxj_expr *group_query_attention(rxj_conversion *n) {
    rxj_onnx_attention a = read_groups(n);
    rxj_expr *total = rxj_onnx_integer_arg(n, "total_length");
    rxj_expr *held = rxj_onnx_emit(n, "past_key.shape[2] if past_key else 0");
    rxj_expr *size =
        rxj_onnx_named_sizes(n->m, RXJ_EXPRS(RXJ_INDEX(n->d, "max(a, b)", total, held))).at[0];
    rxj_expr *lengths =
        rxj_onnx_emit(n, "reshape(astype(last_positions, 'int64'), [q.shape[0], 1, 1, 1]) + 1");
    rxj_expr *is_prompt = rxj_onnx_emit(n, "reshape(total_length, []) == q.shape[1]");
    rxj_expr *before = RXJ_EMIT(n, "where(is_prompt, 0, lengths - q.shape[1])", is_prompt, lengths);
    rxj_write_check(&n->m->writer,
                    RXJ_EMIT(n,
                             "min(before >= 0 and before <= held and before + q.shape[1] <= size)",
                             before, held, size),
                    "a sequence's length does not fit the cache", RXJ_NO_EXPRS);
    if (rxj_onnx_constant_arg(n, "do_rotary")) {
        rxj_expr *positions = positions_of(n, is_prompt, before);
        a.q = rotated(n, a.q, positions, "rotary_interleaved");
        a.k = rotated(n, a.k, positions, "rotary_interleaved");
    }
    a.k = appended(n, rxj_onnx_arg(n, "past_key"), a.k, before, size);
    a.v = appended(n, rxj_onnx_arg(n, "past_value"), a.v, before, size);
    rxj_expr *distances = rxj_onnx_distances(n, &a, before);
    a.sees = RXJ_EMIT(n,
                      "arange(size) < lengths and (gaps >= 0 if causal else None) and "
                      "(gaps < local_window_size if local_window_size >= 0 else None)",
                      size, lengths, distances);
    a.bias =
        RXJ_EMIT(n,
                 "nn.pad(attention_bias, [0, 0, 0, 0, 0, 0, 0, size - attention_bias.shape[3]]) "
                 "if attention_bias else None",
                 size);
    return RXJ_OUTPUTS(n, rxj_onnx_join_heads(n, rxj_onnx_attend(n, &a).result), a.k, a.v);
}

#define MASKED "num_heads scale=0.0 mask_filter_value=-10000.0 unidirectional=False"

rxj_onnx_row rxj_onnx_fused_attention_rows[] = {
    {"com.microsoft.Attention", "x w bias? mask? past? attention_bias?",
     MASKED " qkv_hidden_sizes? do_rotary=False past_present_share_buffer=0", attention},
    {"com.microsoft.MultiHeadAttention",
     "q k? v? bias? mask? attention_bias? past_key? past_value?", MASKED, multi_head_attention},
    {"com.microsoft.GroupQueryAttention",
     "q k? v? past_key? past_value? last_positions total_length cos_cache? sin_cache? "
     "position_ids? "
     "attention_bias? head_sink? k_scale? v_scale? q_norm? k_norm?",
     "num_heads kv_num_heads scale=0.0 softcap=0.0 causal=True local_window_size=-1 "
     "do_rotary=False "
     "rotary_interleaved=False smooth_softmax=-1 qk_norm_epsilon=1e-06 qk_output=0 "
     "sliding_window_cache=0 k_quant_type=NONE v_quant_type=NONE",
     group_query_attention},
    {"com.microsoft.RotaryEmbedding", "x position_ids cos_cache sin_cache",
     "num_heads=0 rotary_embedding_dim=0 interleaved=False scale=1.0 is_packed_batching=0",
     rotary_embedding},
    {0},
};

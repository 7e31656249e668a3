/* Attention, as products and a softmax. The scheduler finds it in those. */
#include "import/onnx/operators/attention.h"

#include "import/onnx/families.h"
#include "ops/fold.h"

rxj_expr *rxj_onnx_split_heads(rxj_conversion *n, rxj_expr *tensor, rxj_expr *heads) {
    if (tensor && (rxj_onnx_dims(n->m, tensor).count != 3 || rxj_bounds(heads, NULL).high < 1))
        rxj_onnx_fail(n->m, "an input needs 3 dimensions and a number of heads, or else 4");
    return RXJ_EMIT(n,
                    "permute_dims(reshape(t, [t.shape[:2], heads, t.shape[2] // heads]), "
                    "[0, 2, 1, 3]) if t else None",
                    tensor, heads);
}

rxj_expr *rxj_onnx_join_heads(rxj_conversion *n, rxj_expr *tensor) {
    return RXJ_EMIT(
        n,
        "reshape(permute_dims(t, [0, 2, 1, 3]), [t.shape[0], t.shape[2], t.shape[1] * t.shape[3]])",
        tensor);
}

rxj_expr *rxj_onnx_distances(rxj_conversion *n, const rxj_onnx_attention *a, rxj_expr *offset) {
    return RXJ_EMIT(n, "expand_dims(arange(rows.shape[2]), 1) + first - arange(columns.shape[2])",
                    a->q, offset, a->k);
}

rxj_expr *rxj_onnx_usual_scale(rxj_conversion *n, rxj_expr *depth) {
    return rxj_fold_number(n->c, RXJ_FORMULA(n->d, "1 / sqrt(float64(depth))", depth));
}

/* With a head for each of the queries'. */
static rxj_expr *shared(rxj_conversion *n, const rxj_onnx_attention *a, rxj_expr *tensor) {
    if (rxj_onnx_dims(n->m, tensor).count != 4 || rxj_onnx_dims(n->m, a->q).count != 4)
        rxj_onnx_fail(n->m, "the queries, the keys and the values must have one rank");
    rxj_exprs heads = RXJ_EXPRS(rxj_onnx_dims(n->m, a->q).at[1], rxj_onnx_dims(n->m, tensor).at[1]);
    if (rxj_prove_equal(n->c, heads.at[0], heads.at[1]))
        return tensor;
    rxj_onnx_ensure(n, rxj_formula(n->d, "all % max(own, 1) == 0 and own > 0", heads),
                    "{} heads cannot share {} keys", heads);
    return RXJ_EMIT(n, "repeat(t, all // own, 1)", tensor, heads.at[0], heads.at[1]);
}

static rxj_expr *scaled_products(rxj_conversion *n, const rxj_onnx_attention *a) {
    rxj_expr *keys = shared(n, a, a->k), *depth = rxj_onnx_dims(n->m, a->q).at[3];
    DLDataType working = rxj_working_dtype(rxj_onnx_dtype(n->m, a->q));
    return RXJ_EMIT(n, "matmul(rows, permute_dims(columns, [0, 1, 3, 2]), type) * factor", a->q,
                    keys, a->dtype ? a->dtype : rxj_onnx_text(n, rxj_dtype_name(working)),
                    a->scale ? a->scale : rxj_onnx_usual_scale(n, depth));
}

static rxj_expr *weighted_values(rxj_conversion *n, const rxj_onnx_attention *a,
                                 rxj_expr *weights) {
    return RXJ_EMIT(n, "like(matmul(p, values, p.dtype), rows)", weights, shared(n, a, a->v), a->q);
}

rxj_onnx_attended rxj_onnx_attend(rxj_conversion *n, const rxj_onnx_attention *a) {
    rxj_onnx_attended t = {scaled_products(n, a)};
    t.capped = RXJ_EMIT(n, "tanh(s / cap) * cap if cap else s", t.products, a->softcap);
    t.scores = RXJ_EMIT(n, "broadcast_to(s + like(added, s), s.shape)", t.capped, a->bias);
    if (a->sees)
        t.scores = RXJ_EMIT(n, "broadcast_to(where(sees, s, -inf), s.shape)", a->sees, t.scores);
    t.weights = a->sink ? RXJ_EMIT(n,
                                   "exp(s - log_add_exp(log_sum_exp(s, 3, True), "
                                   "reshape(like(sink, s), [-1, 1, 1])))",
                                   t.scores, a->sink)
                        : RXJ_EMIT(n, "nn.softmax(s)", t.scores);
    t.result = weighted_values(n, a, t.weights);
    return t;
}

rxj_expr *rxj_onnx_rotate(rxj_conversion *n, rxj_expr *tensor, rxj_expr *cosines, rxj_expr *sines,
                          bool is_interleaved) {
    static const char by_pair[] = "expand_dims(wide(t), [1, pair])";
    rxj_expr *pair = rxj_int(n->c, is_interleaved ? 4 : 3),
             *half = RXJ_EMIT(n, "t.shape[2]", cosines);
    rxj_expr *pairs =
        RXJ_EMIT(n,
                 "reshape(strided_slice(wide(t), 3, 0, 2 * half, assume_inbound=True), "
                 "[t.shape[:3], [half, 2] if pair == 4 else [2, half]])",
                 tensor, half, pair);
    rxj_expr *signs = RXJ_EMIT(
        n, "reshape(arange(-1, 2, 2, pairs.dtype), [2] if pair == 4 else [2, 1])", pairs, pair);
    rxj_expr *turned = RXJ_EMIT(n, "pairs * a + flip(pairs, pair) * (b * signs)", pairs,
                                RXJ_EMIT(n, by_pair, cosines, pair), pair,
                                RXJ_EMIT(n, by_pair, sines, pair), signs);
    turned = RXJ_EMIT(n, "like(reshape(turned, [t.shape[:3], 2 * half]), t)", turned, tensor, half);
    if (rxj_prove_equal(n->c, rxj_onnx_dims(n->m, turned).at[3], rxj_onnx_dims(n->m, tensor).at[3]))
        return turned;
    return RXJ_EMIT(n, "concat([turned, strided_slice(t, 3, 2 * half, t.shape[3])], 3)", turned,
                    tensor, half);
}

/* ---- The operators ---- */

/* Any other precision is met by the working dtype. */
static rxj_expr *precision_arg(rxj_conversion *n) {
    rxj_expr *dtype = rxj_onnx_dtype_arg(n, "softmax_precision", rxj_onnx_text(n, ""));
    return rxj_is(dtype->text, "float64") ? dtype : NULL;
}

static rxj_expr *heads_of(rxj_conversion *n, const char *name, const char *count) {
    rxj_expr *tensor = rxj_onnx_arg(n, name), *heads = rxj_onnx_integer_arg(n, count);
    return rxj_onnx_shape_of(n, "q").count == 4 ? tensor : rxj_onnx_split_heads(n, tensor, heads);
}

/* A mask that is shorter than the keys hides the rest. */
static void read_mask(rxj_conversion *n, rxj_onnx_attention *a) {
    rxj_expr *mask = rxj_onnx_arg(n, "mask");
    if (!mask)
        return;
    bool has_bools = rxj_is_bool(rxj_onnx_dtype(n->m, mask));
    rxj_expr *lack = RXJ_EMIT(n, "keys.shape[2] - mask.shape[-1]", a->k);
    if (!rxj_is_int(lack, 0)) {
        rxj_onnx_ensure(n, RXJ_FORMULA(n->d, "lack >= 0", lack), "the mask is longer than the keys",
                        RXJ_NO_EXPRS);
        rxj_exprs zeros =
            rxj_list_repeat(n->d, rxj_int(n->c, 0), 2 * rxj_onnx_dims(n->m, mask).count - 1);
        mask = RXJ_EMIT(n,
                        has_bools ? "nn.pad(mask, [zeros, lack], pad_value=False)"
                                  : "nn.pad(wide(mask), [zeros, lack], pad_value=-inf)",
                        rxj_onnx_list(n, zeros), lack);
    }
    *(has_bools ? &a->sees : &a->bias) = mask;
}

static void limit_view(rxj_conversion *n, rxj_onnx_attention *a) {
    rxj_expr *valid = rxj_onnx_emit(n, "reshape(nonpad_kv_seqlen, [-1, 1, 1, 1])");
    int64_t left = rxj_onnx_bounded_arg(n, "left_window_size", -1, INT64_MAX);
    int64_t right = rxj_onnx_bounded_arg(n, "right_window_size", -1, INT64_MAX);
    right = rxj_onnx_constant_arg(n, "is_causal") ? 0 : right;
    if (valid)
        a->sees = RXJ_EMIT(n, "sees and arange(keys.shape[2]) < valid", a->sees, a->k, valid);
    if (left < 0 && right < 0)
        return;
    rxj_expr *offset =
        RXJ_EMIT(n, "past_key.shape[2] if past_key else valid - rows.shape[2] if valid else None",
                 valid, a->q);
    rxj_expr *distances = rxj_onnx_distances(n, a, offset);
    if (left >= 0)
        a->sees = RXJ_EMIT(n, "sees and gaps <= most", a->sees, distances, rxj_int(n->c, left));
    if (right >= 0)
        a->sees = RXJ_EMIT(n, "sees and gaps >= -most", a->sees, distances, rxj_int(n->c, right));
}

/* Whether each query sees no key at all, or NULL if that cannot be. Its result is then 0. */
static rxj_expr *blind_queries(rxj_conversion *n, const rxj_onnx_attention *a) {
    if (!rxj_onnx_emit(n, "mask if mask else nonpad_kv_seqlen") &&
        rxj_onnx_constant_arg(n, "left_window_size") < 0)
        return NULL;
    return RXJ_EMIT(n, "not max(sees and (added != -inf if added else None), -1, True)", a->sees,
                    a->bias);
}

static rxj_expr *attention(rxj_conversion *n) {
    static const char joined[] = "concat([past, new], 2) if past else new";
    static const char guarded[] = "where(blind, 0, t) if blind else t";
    rxj_onnx_attention a = {heads_of(n, "q", "q_num_heads"), .scale = rxj_onnx_arg(n, "scale"),
                            .dtype = precision_arg(n)};
    a.k = RXJ_EMIT(n, joined, rxj_onnx_arg(n, "past_key"), heads_of(n, "k", "kv_num_heads"));
    a.v = RXJ_EMIT(n, joined, rxj_onnx_arg(n, "past_value"), heads_of(n, "v", "kv_num_heads"));
    a.softcap = rxj_onnx_real_arg(n, "softcap") > 0 ? rxj_onnx_arg(n, "softcap") : NULL;
    read_mask(n, &a);
    limit_view(n, &a);
    rxj_onnx_attended t = rxj_onnx_attend(n, &a);
    rxj_expr *blind = blind_queries(n, &a), *y = RXJ_EMIT(n, guarded, blind, t.result);
    rxj_expr *steps[] = {t.products, t.capped, t.scores, t.weights};
    int64_t mode = rxj_onnx_bounded_arg(n, "qk_matmul_output_mode", 0, 3);
    rxj_expr *shown =
        rxj_onnx_wants(n, 3) ? RXJ_EMIT(n, guarded, mode == 3 ? blind : NULL, steps[mode]) : NULL;
    return RXJ_OUTPUTS(n, rxj_onnx_shape_of(n, "q").count == 4 ? y : rxj_onnx_join_heads(n, y), a.k,
                       a.v, RXJ_EMIT(n, "like(shown, q)", shown));
}

static rxj_expr *modified(rxj_conversion *n, const char *name, rxj_expr *tensor) {
    const rxj_onnx_graph *graph = rxj_onnx_graph_arg(n, name);
    if (!graph)
        return tensor;
    rxj_expr *dtype = rxj_onnx_dtype_arg(n, "softmax_precision", RXJ_EMIT(n, "t.dtype", tensor));
    rxj_exprs outputs = rxj_onnx_run_graph(
        n->m, n->scope, graph, RXJ_EXPRS(RXJ_EMIT(n, "astype(t, type)", tensor, dtype)));
    if (outputs.count != 1)
        rxj_onnx_fail(n->m, "%s must have one output", name);
    return RXJ_EMIT(n, "like(changed, t)", outputs.at[0], tensor);
}

static rxj_expr *flex_attention(rxj_conversion *n) {
    rxj_onnx_attention a = {rxj_onnx_arg(n, "q"), rxj_onnx_arg(n, "k"), rxj_onnx_arg(n, "v"),
                            rxj_onnx_arg(n, "scale"), .dtype = precision_arg(n)};
    rxj_expr *scores = modified(n, "score_mod", scaled_products(n, &a));
    return weighted_values(n, &a, modified(n, "prob_mod", RXJ_EMIT(n, "nn.softmax(s)", scores)));
}

static rxj_expr *rotary_embedding(rxj_conversion *n) {
    static const char angles[] = "take(table, positions, 0) if positions else table";
    bool has_heads = rxj_onnx_shape_of(n, "x").count == 4;
    rxj_expr *heads = rxj_onnx_integer_arg(n, "num_heads"), *x = rxj_onnx_arg(n, "x");
    x = has_heads ? x : rxj_onnx_split_heads(n, x, heads);
    rxj_expr *cosines = RXJ_EMIT(n, angles, rxj_onnx_arg(n, "cos_cache"));
    rxj_expr *sizes = RXJ_EMIT(
        n, "[2 * table.shape[2], rotary_embedding_dim if rotary_embedding_dim else t.shape[3]]",
        cosines, x);
    rxj_onnx_ensure(n, rxj_formula(n->d, "a == b", sizes->args),
                    "the caches are for {} features, but {} are to turn", sizes->args);
    rxj_expr *y = rxj_onnx_rotate(n, x, cosines, RXJ_EMIT(n, angles, rxj_onnx_arg(n, "sin_cache")),
                                  rxj_onnx_constant_arg(n, "interleaved"));
    return has_heads ? y : rxj_onnx_join_heads(n, y);
}

rxj_onnx_row rxj_onnx_attention_rows[] = {
    {"Attention", "q k v mask? past_key? past_value? nonpad_kv_seqlen?",
     "q_num_heads=0 kv_num_heads=0 scale? is_causal=False left_window_size=-1 right_window_size=-1 "
     "softcap=0.0 softmax_precision? qk_matmul_output_mode=0",
     attention},
    {"ai.onnx.preview.FlexAttention", "q k v", "scale? softmax_precision? score_mod? prob_mod?",
     flex_attention},
    {"RotaryEmbedding", "x cos_cache sin_cache positions?",
     "num_heads=0 rotary_embedding_dim=0 interleaved=False", rotary_embedding},
    {0},
};

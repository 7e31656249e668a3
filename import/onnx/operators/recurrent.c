/* Recurrent layers. */
#include "import/onnx/families.h"
#include "import/onnx/operators/attention.h"
#include "import/onnx/operators/loops.h"

/* Layout 1 has the batch first. */
static rxj_expr *batch_second(rxj_conversion *n, rxj_expr *tensor) {
    return RXJ_EMIT(n, "permute_dims(tensor, [1, 0, 2]) if layout else tensor", tensor);
}

/* As one string, or NULL. */
static rxj_expr *activation_names(rxj_conversion *n) {
    rxj_expr *given = rxj_onnx_arg(n, "activations");
    rxj_string names = {0};
    RXJ_EACH (name, given ? given->args : RXJ_NO_EXPRS) {
        if (name->kind != RXJ_STRING)
            rxj_onnx_fail(n->m, "the attribute activations must have strings");
        rxj_appendf(n->c, &names, "%s%s", names.count ? " " : "", name->text);
    }
    return names.count ? rxj_onnx_text(n, names.at) : NULL;
}

/* A row's formula begins the call, up to the arguments that all three layers have. */
static rxj_expr *layer(rxj_conversion *n) {
    rxj_context *c = n->c;
    rxj_exprs sizes = RXJ_EXPRS(rxj_onnx_ranked_shape(n, "r", 3).at[2], NULL);
    sizes.at[1] =
        rxj_onnx_arg(n, "hidden_size") ? rxj_onnx_integer_arg(n, "hidden_size") : sizes.at[0];
    rxj_onnx_ensure(n, rxj_formula(n->d, "a == b", sizes),
                    "the weights have a hidden size of {}, but hidden_size is {}", sizes);
    rxj_exprs values = {0};
    RXJ_PUSH(c, values, batch_second(n, rxj_onnx_arg(n, "x")));
    if (rxj_onnx_find_argument(n, "initial_c"))
        RXJ_PUSH(c, values, batch_second(n, rxj_onnx_arg(n, "initial_c")));
    RXJ_PUSH(c, values, batch_second(n, rxj_onnx_arg(n, "initial_h")));
    RXJ_PUSH(c, values, activation_names(n));
    const char *call = rxj_format(c,
                                  "%s, bias=bias, lengths=lengths, h0=h, direction=direction, "
                                  "activations=names, alphas=activation_alpha, "
                                  "betas=activation_beta, clip=clip)",
                                  n->row->formula);
    rxj_exprs outputs = rxj_copy_exprs(c, rxj_onnx_formula(n, call, values)->args);
    outputs.at[0] = RXJ_EMIT(n, "permute_dims(y, [2, 0, 1, 3]) if layout else y", outputs.at[0]);
    for (size_t i = 1; i < outputs.count; i++)
        outputs.at[i] = batch_second(n, outputs.at[i]);
    return rxj_tuple(c, outputs);
}

/* ---- Linear attention. Each head's state is a matrix of keys by values. ---- */

/* In float32, as (batch, token, head, feature). `decay` and `rate` may be NULL. */
typedef struct tokens {
    rxj_expr *q, *k, *v, *decay, *rate;
} tokens;

static rxj_expr *token_at(rxj_conversion *n, rxj_expr *all, rxj_expr *index) {
    return RXJ_EMIT(n, "take(all, i, 1)", all, index);
}

static rxj_onnx_turn attend_to_token(rxj_conversion *n, rxj_expr *index, rxj_exprs state,
                                     const void *data) {
    const tokens *all = data;
    rxj_expr *k = RXJ_EMIT(n, "expand_dims(k, 3)", token_at(n, all->k, index));
    rxj_expr *v = token_at(n, all->v, index), *rate = token_at(n, all->rate, index);
    rxj_expr *s =
        RXJ_EMIT(n, "s * exp(expand_dims(logs, 3))", state.at[0], token_at(n, all->decay, index));
    v = rate ? RXJ_EMIT(n, "rate * (v - sum(s * k, 2))", rate, v, s, k) : v;
    s = RXJ_EMIT(n, "s + k * expand_dims(v, 2)", s, k, v);
    rxj_expr *y = RXJ_EMIT(n, "sum(expand_dims(q, 3) * repeat(s, q.shape[1] // s.shape[1], 1), 2)",
                           token_at(n, all->q, index), s);
    return (rxj_onnx_turn){.state = rxj_copy_exprs(n->c, RXJ_EXPRS(s)),
                           .rows =
                               rxj_list_part(n->d, RXJ_EXPRS(y, s), 0, 1 + rxj_onnx_wants(n, 2))};
}

/* NULL if the input is absent. */
static rxj_expr *by_head(rxj_conversion *n, const char *name, rxj_expr *heads, int64_t times) {
    if (!rxj_onnx_arg(n, name))
        return NULL;
    rxj_onnx_ranked_shape(n, name, 3);
    return RXJ_EMIT(n,
                    "repeat(reshape(astype(t, 'float32'), [query.shape[:2], heads, "
                    "t.shape[2] // heads]), times, 2)",
                    rxj_onnx_arg(n, name), heads, rxj_int(n->c, times));
}

static tokens read_tokens(rxj_conversion *n) {
    rxj_context *c = n->c;
    int64_t queries = rxj_onnx_bounded_arg(n, "q_num_heads", 1, INT32_MAX);
    int64_t keys = rxj_onnx_bounded_arg(n, "kv_num_heads", 1, queries);
    int64_t values = rxj_onnx_bounded_arg(n, "v_num_heads", 0, INT32_MAX);
    if (values ? queries != keys || values % keys : queries % keys)
        rxj_onnx_fail(n->m, "the numbers of heads do not fit each other");
    values = values ? values : keys;
    const char *rule =
        rxj_onnx_choice_arg(n, "update_rule", "linear gated delta gated_delta")->text;
    if (!strstr(rule, "gated") != !rxj_onnx_arg(n, "decay") ||
        !strstr(rule, "delta") != !rxj_onnx_arg(n, "beta"))
        rxj_onnx_fail(n->m, "a gated rule takes decay, a delta rule takes beta, and no other does");
    return (tokens){by_head(n, "query", rxj_int(c, queries), values / keys),
                    by_head(n, "key", rxj_int(c, keys), values / keys),
                    by_head(n, "value", rxj_int(c, values), 1),
                    by_head(n, "decay", rxj_int(c, values), 1),
                    rxj_onnx_emit(n, "expand_dims(astype(beta, 'float32'), 3)")};
}

static rxj_expr *linear_attention(rxj_conversion *n) {
    tokens all = read_tokens(n);
    rxj_expr *dims = RXJ_EMIT(n, "[v.shape[0], v.shape[2], k.shape[3], v.shape[3]]", all.v, all.k);
    rxj_expr *start = RXJ_EMIT(
        n, "reshape(astype(past, 'float32'), dims) if past else zeros(dims, 'float32')", dims);
    rxj_onnx_turn last =
        rxj_onnx_repeat(n, rxj_onnx_emit(n, "query.shape[1]"),
                        (rxj_onnx_turn){.state = RXJ_EXPRS(start)}, attend_to_token, &all);
    rxj_expr *factor = rxj_onnx_real_arg(n, "scale") != 0
                           ? rxj_onnx_arg(n, "scale")
                           : rxj_onnx_usual_scale(n, dims->args.at[2]);
    return RXJ_OUTPUTS(
        n,
        RXJ_EMIT(
            n,
            "like(reshape(permute_dims(y, [1, 0, 2, 3]), [query.shape[:2], count(y.shape[2:])]) "
            "* factor, query)",
            last.rows.at[0], factor),
        RXJ_EMIT(n, "like(s, past if past else query)", last.state.at[0]),
        RXJ_EMIT(n, "like(permute_dims(s, [1, 0, 2, 3, 4]), past if past else query)",
                 last.rows.count > 1 ? last.rows.at[1] : NULL));
}

#define INPUTS "x w r bias? lengths? initial_h?"
#define ATTRIBUTES                                                                                 \
    "hidden_size? direction=forward layout=False activations? activation_alpha? activation_beta? " \
    "clip?"

rxj_onnx_row rxj_onnx_recurrent_rows[] = {
    {"RNN", INPUTS, ATTRIBUTES, layer, "nn.rnn(steps, w, r", RXJ_ONNX_FROM_7},
    {"GRU", INPUTS, ATTRIBUTES " linear_before_reset=0", layer,
     "nn.gru(steps, w, r, linear_before_reset=linear_before_reset", RXJ_ONNX_FROM_7},
    {"LSTM", INPUTS " initial_c? peepholes?", ATTRIBUTES " input_forget=False", layer,
     "nn.lstm(steps, w, r, c0=cell, peepholes=peepholes, input_forget=input_forget",
     RXJ_ONNX_FROM_7},
    {"LinearAttention", "query key value past? decay? beta?",
     "q_num_heads kv_num_heads v_num_heads=0 update_rule=gated_delta scale=0.0", linear_attention,
     .ignored = "chunk_size"},
    {0},
};

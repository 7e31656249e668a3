#include "schedule/paged/calls.h"

#include "ir/arith.h"
#include "schedule/paged/formulas.h"

enum { MAX_ROLES = 16 };

#define OVER_PAGES(lengths)                                                                        \
    RXJ_PAGES, RXJ_PAGE_STARTS, RXJ_PAGE_NUMBERS, lengths, RXJ_FIRST_POSITIONS, RXJ_POSITIONS,     \
        RXJ_ATTENDED, RXJ_LOG_SUMS
#define OVER_NEW_KEYS RXJ_NEW_KEYS, RXJ_NEW_VALUES, RXJ_KEY_STARTS, RXJ_POSITIONS
#define SCALARS RXJ_ROTATES, RXJ_ROPE_SCALE, RXJ_ROPE_THETA, RXJ_SCORE_SCALE

static const rxj_role signatures[][MAX_ROLES + 1] = {
    [RXJ_PAGED_RAGGED] = {RXJ_QUERIES, RXJ_TOKEN_STARTS, OVER_NEW_KEYS, RXJ_FIRST_POSITIONS,
                          RXJ_ATTENDED, RXJ_LOG_SUMS, RXJ_IS_CAUSAL, SCALARS},
    [RXJ_PAGED_PREFILL] = {RXJ_QUERIES, RXJ_TOKEN_STARTS, OVER_PAGES(RXJ_LAST_PAGES), RXJ_IS_CAUSAL,
                           SCALARS},
    [RXJ_PAGED_DECODE] = {RXJ_QUERIES, OVER_PAGES(RXJ_LAST_PAGES), SCALARS},
    [RXJ_PAGED_SLIDING_PREFILL] = {RXJ_QUERIES, RXJ_TOKEN_STARTS, OVER_PAGES(RXJ_WINDOWS),
                                   RXJ_IS_CAUSAL, SCALARS},
    [RXJ_PAGED_SLIDING_DECODE] = {RXJ_QUERIES, OVER_PAGES(RXJ_WINDOWS), SCALARS},
    [RXJ_PAGED_TREE] = {RXJ_QUERIES, RXJ_TOKEN_STARTS, OVER_PAGES(RXJ_LAST_PAGES), SCALARS,
                        RXJ_NODE_STARTS, RXJ_TREE_ORDER},
    [RXJ_PAGED_RAGGED_TREE] = {RXJ_QUERIES, RXJ_TOKEN_STARTS, OVER_NEW_KEYS, RXJ_NODE_STARTS,
                               RXJ_TREE_ORDER, RXJ_ATTENDED, RXJ_LOG_SUMS, SCALARS},
    [RXJ_PAGED_MERGES] = {RXJ_ATTENDED, RXJ_LOG_SUMS, RXJ_OTHER_ATTENDED, RXJ_OTHER_LOG_SUMS},
};

static rxj_expr *plus_one(rxj_context *c, rxj_expr *e) {
    return rxj_add(c, e, rxj_int(c, 1));
}

static rxj_expr *new_below(rxj_context *c, const char *name, rxj_expr *limit) {
    return rxj_use(c, rxj_new_axis(c, name, limit));
}

/* Each sequence of a pass has a new token and a page, and no page twice. */
static void make_symbols(rxj_paged_call *call) {
    rxj_context *c = call->c;
    rxj_expr **sizes[] = {&call->sequences,   &call->tokens,     &call->pages,
                          &call->first_token, &call->first_page, &call->full_pages,
                          &call->first_node,  &call->node_count, &call->sinks,
                          &call->gap_end};
    for (size_t i = 0; i < RXJ_COUNT(sizes); i++)
        *sizes[i] = rxj_new_size(c, "size");
    call->scale = rxj_use(c, rxj_new_var(c, "scale", RXJ_FLOAT32));
    call->tokens = call->tensors[RXJ_TOKEN_STARTS] ? call->tokens : call->sequences;
    call->token_count = plus_one(c, new_below(c, "more_tokens", call->tokens));
    call->key_count =
        call->tensors[RXJ_PAGES]
            ? new_below(c, "keys", plus_one(c, rxj_mul(c, call->pages, call->page_size)))
            : call->token_count;
}

/* ---- Arguments ---- */

static rxj_buffer *tensor_for(const rxj_paged_call *call, rxj_role role) {
    rxj_context *c = call->c;
    rxj_heads h = call->heads;
    rxj_expr *heads = rxj_int(c, h.kv_heads * h.group), *kv_heads = rxj_int(c, h.kv_heads),
             *size = rxj_int(c, h.size), *two = rxj_int(c, 2);
#define TENSOR(dtype, ...) rxj_new_buffer(c, "argument", dtype, RXJ_EXPRS(__VA_ARGS__))
    switch (role) {
    case RXJ_QUERIES:
    case RXJ_ATTENDED:
    case RXJ_OTHER_ATTENDED: return TENSOR(h.dtype, call->tokens, heads, size);
    case RXJ_NEW_KEYS:
    case RXJ_NEW_VALUES: return TENSOR(h.dtype, call->tokens, kv_heads, size);
    case RXJ_LOG_SUMS:
    case RXJ_OTHER_LOG_SUMS: return TENSOR(RXJ_FLOAT32, call->tokens, heads);
    case RXJ_PAGES: return TENSOR(h.dtype, call->pages, two, kv_heads, call->page_size, size);
    case RXJ_PAGE_NUMBERS: return TENSOR(RXJ_INT32, rxj_new_size(c, "numbers"));
    case RXJ_TREE_ORDER: return TENSOR(RXJ_INT32, rxj_new_size(c, "nodes"), two);
    case RXJ_POSITIONS: return TENSOR(RXJ_INT32, call->tokens);
    case RXJ_TOKEN_STARTS:
    case RXJ_KEY_STARTS:
    case RXJ_PAGE_STARTS:
    case RXJ_NODE_STARTS: return TENSOR(RXJ_INT32, plus_one(c, call->sequences));
    case RXJ_LAST_PAGES:
    case RXJ_FIRST_POSITIONS: return TENSOR(RXJ_INT32, call->sequences);
    case RXJ_WINDOWS: return TENSOR(RXJ_INT32, rxj_int(c, 3), call->sequences);
    default: return NULL;
    }
#undef TENSOR
}

static rxj_expr *scalar_for(const rxj_paged_call *call, rxj_role role) {
    rxj_context *c = call->c;
    if (role == RXJ_IS_CAUSAL || role == RXJ_ROTATES)
        return rxj_int(c, role == RXJ_IS_CAUSAL ? call->is_causal : call->rotation != NULL);
    if (role == RXJ_SCORE_SCALE)
        return call->scale;
    return rxj_use(c, !call->rotation          ? rxj_new_var(c, "unused", RXJ_FLOAT32)
                      : role == RXJ_ROPE_SCALE ? call->rotation->scale
                                               : call->rotation->theta);
}

/* Whether the dimension `declared` is `given`. A symbol that has no value yet gets one. */
static bool bind_dimension(rxj_context *c, rxj_expr *declared, rxj_expr *given, rxj_map *values) {
    rxj_var_set symbols = {.c = c};
    rxj_walk(declared, rxj_collect_var, &symbols);
    rxj_var *symbol = symbols.vars.count == 1 ? symbols.vars.at[0] : NULL;
    if (symbol && !rxj_get(values, symbol))
        rxj_put(c, values, symbol,
                rxj_sub(c, given, rxj_replace(c, declared, symbol, rxj_int(c, 0))));
    return rxj_prove_equal(c, rxj_substitute(c, declared, values), given);
}

static bool bind_param(const rxj_paged_call *call, rxj_role role, rxj_kernel_param param,
                       rxj_map *values) {
    rxj_buffer *given = tensor_for(call, role), *declared = param.buffer;
    if (!given && param.scalar) {
        rxj_expr *scalar = scalar_for(call, role);
        rxj_put(call->c, values, param.scalar, scalar);
        return rxj_is_float(scalar->dtype) ? rxj_is_float(param.scalar->dtype)
                                           : rxj_is_integer(param.scalar->dtype);
    }
    bool fits = given && declared && rxj_dtype_equal(given->dtype, declared->dtype) &&
                given->shape.count == declared->shape.count && !declared->strides.count &&
                !declared->offset;
    for (size_t d = 0; fits && d < given->shape.count; d++)
        fits = bind_dimension(call->c, declared->shape.at[d], given->shape.at[d], values);
    return fits;
}

/* ---- Tables ---- */

/* The sequence's entry in a table, and then the next one's or those in the other rows. */
static rxj_exprs entries_of(const rxj_paged_call *call, rxj_buffer *table) {
    rxj_context *c = call->c;
    rxj_buffer *const *all = call->tensors;
    rxj_expr *last = rxj_sub(c, call->key_count, rxj_mul(c, call->full_pages, call->page_size));
#define RANGE(first, count) rxj_copy_exprs(c, RXJ_EXPRS(first, rxj_add(c, first, count)))
    if (table == all[RXJ_TOKEN_STARTS] || table == all[RXJ_KEY_STARTS])
        return RANGE(call->first_token, call->token_count);
    if (table == all[RXJ_PAGE_STARTS])
        return RANGE(call->first_page, plus_one(c, call->full_pages));
    if (table == all[RXJ_NODE_STARTS])
        return RANGE(call->first_node, call->node_count);
#undef RANGE
    if (table == all[RXJ_WINDOWS])
        return rxj_copy_exprs(c, RXJ_EXPRS(rxj_add(c, last, rxj_sub(c, call->gap_end, call->sinks)),
                                           call->gap_end, call->sinks));
    return rxj_copy_exprs(c, table == all[RXJ_LAST_PAGES] ? RXJ_EXPRS(last) : RXJ_NO_EXPRS);
}

static rxj_expr *look_up(rxj_context *c, rxj_expr *load, void *data) {
    rxj_paged_call *call = data;
    rxj_exprs entries = entries_of(call, load->buffer);
    bool has_rows = load->args.count > 1;
    for (int64_t i = 0; i < (int64_t)entries.count; i++) {
        rxj_expr *sequence =
            rxj_simplify_index(c, rxj_sub(c, RXJ_LAST(load->args), rxj_int(c, has_rows ? 0 : i)));
        if (sequence->kind != RXJ_VAR || !sequence->var->extent ||
            !rxj_prove_equal(c, sequence->var->extent, call->sequences) ||
            (has_rows && !rxj_prove_equal(c, load->args.at[0], rxj_int(c, i))))
            continue;
        call->sequence = call->sequence ? call->sequence : sequence;
        if (call->sequence->var == sequence->var)
            return rxj_cast(c, load->dtype, entries.at[i]);
    }
    return load;
}

rxj_summary rxj_summarise_call(rxj_paged_call *call, rxj_paged_argument which, rxj_kernel *kernel) {
    const rxj_role *roles = signatures[which];
    size_t count = 0;
    while (roles[count])
        count++;
    if (count != kernel->params.count)
        return (rxj_summary){.obstacle = "it has other parameters than the cache passes"};
    for (size_t i = 0; i < count; i++)
        call->tensors[roles[i]] = kernel->params.at[i].buffer;
    make_symbols(call);
    rxj_map values = {0};
    for (size_t i = 0; i < count; i++)
        if (!bind_param(call, roles[i], kernel->params.at[i], &values))
            return (rxj_summary){.obstacle = "its parameters have other types than the cache's"};
    return rxj_summarise(call->c, kernel, values, look_up, call);
}

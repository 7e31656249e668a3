/* The kernel's summary is compared with the definition, written out in the call's symbols:
 *
 *   score[j] = log2(e) * scale * sum(query * key[j]) if the query sees key j, else hidden
 *   top = max(score), weight = sum(2 ** (score - top))
 *   attended = sum(value * 2 ** (score - top)) / weight, log_sum = top + log2(weight)
 *
 * A kernel may take the top first, or rescale its sums at each key. Either way it starts with one
 * more hidden key, so that it divides by no zero where it sees none. */
#include "schedule/paged/prove.h"

#include "ir/arith.h"
#include "schedule/paged/formulas.h"
#include "schedule/stage/axes.h"
#include "schedule/stage/formula.h"

#include <math.h>

static const double highest_hidden_score = -50000;

typedef struct prover {
    rxj_context *c;
    rxj_paged_call call;
    rxj_summary summary;
    rxj_rotation rotation;
    rxj_expr *hidden;

    /* The current result's. `query` counts within the sequence, and `feature` may be NULL. */
    rxj_expr *token, *query, *head, *feature;
} prover;

/* ---- The definition ---- */

static rxj_expr *load(const prover *p, rxj_role role, rxj_exprs indices) {
    return rxj_load(p->c, p->call.tensors[role], indices);
}

static rxj_expr *widen(const prover *p, rxj_expr *e) {
    return rxj_cast(p->c, RXJ_FLOAT32, e);
}

static rxj_expr *apply(const prover *p, const char *name, rxj_expr *x) {
    return rxj_apply(p->c, rxj_find_intrinsic(name), RXJ_EXPRS(x));
}

/* 2 ** (score - top) */
static rxj_expr *weigh(const prover *p, rxj_expr *score, rxj_expr *top) {
    return apply(p, "T.exp2", rxj_sub(p->c, score, top));
}

/* An element of the key or of the value `j`. */
static rxj_expr *cached(const prover *p, rxj_role role, rxj_expr *j, rxj_expr *feature) {
    rxj_context *c = p->c;
    const rxj_paged_call *call = &p->call;
    rxj_expr *head = rxj_binary(c, RXJ_FLOOR_DIV, p->head, rxj_int(c, call->heads.group));
    if (!call->tensors[RXJ_PAGES])
        return load(p, role, RXJ_EXPRS(rxj_add(c, call->first_token, j), head, feature));
    if (call->tensors[RXJ_WINDOWS])
        j = rxj_choose(c, RXJ_SELECT, rxj_binary(c, RXJ_LT, j, call->sinks), j,
                       rxj_add(c, j, rxj_sub(c, call->gap_end, call->sinks)));
    rxj_expr *page = rxj_add(c, call->first_page, rxj_binary(c, RXJ_FLOOR_DIV, j, call->page_size));
    return load(p, RXJ_PAGES,
                RXJ_EXPRS(load(p, RXJ_PAGE_NUMBERS, RXJ_EXPRS(page)),
                          rxj_int(c, role == RXJ_NEW_VALUES), head,
                          rxj_binary(c, RXJ_FLOOR_MOD, j, call->page_size), feature));
}

/* `element` is one of a vector, at `depth`. */
static rxj_expr *rotate(const prover *p, rxj_expr *element, rxj_var *depth, rxj_expr *position) {
    rxj_context *c = p->c;
    rxj_expr *d = rxj_use(c, depth), *half = rxj_int(c, p->call.heads.size / 2);
    rxj_expr *other = rxj_choose(c, RXJ_SELECT, rxj_binary(c, RXJ_LT, d, half), rxj_add(c, d, half),
                                 rxj_sub(c, d, half));
    rxj_map values = {0};
    rxj_put(c, &values, p->rotation.position, position);
    rxj_put(c, &values, p->rotation.feature, d);
    rxj_expr *sum =
        rxj_add(c, rxj_mul(c, rxj_substitute(c, p->rotation.cosine, &values), widen(p, element)),
                rxj_mul(c, rxj_substitute(c, p->rotation.sine, &values),
                        widen(p, rxj_replace(c, element, depth, other))));
    return rxj_cast(c, element->dtype, sum);
}

static rxj_expr *product(const prover *p, rxj_expr *j) {
    rxj_context *c = p->c;
    rxj_var *depth = rxj_new_axis(c, "depth", rxj_int(c, p->call.heads.size));
    rxj_expr *query = load(p, RXJ_QUERIES, RXJ_EXPRS(p->token, p->head, rxj_use(c, depth))),
             *key = cached(p, RXJ_NEW_KEYS, j, rxj_use(c, depth));
    if (p->call.rotation) {
        query = rotate(p, query, depth, load(p, RXJ_POSITIONS, RXJ_EXPRS(p->token)));
        key = rotate(p, key, depth,
                     rxj_add(c, load(p, RXJ_FIRST_POSITIONS, RXJ_EXPRS(p->call.sequence)), j));
    }
    return rxj_reduction(c, RXJ_ADD, depth, rxj_mul(c, widen(p, query), widen(p, key)));
}

/* The queries are the last keys, and so are a tree's nodes. A node sees those above it. */
static rxj_expr *sees(const prover *p, rxj_expr *j) {
    rxj_context *c = p->c;
    const rxj_paged_call *call = &p->call;
    rxj_expr *own = rxj_add(c, rxj_sub(c, call->key_count, call->token_count), p->query);
    if (!call->tensors[RXJ_TREE_ORDER])
        return call->is_causal ? rxj_binary(c, RXJ_LE, j, own) : rxj_number(c, RXJ_BOOL, true);
    rxj_expr *root = rxj_sub(c, call->key_count, call->node_count),
             *to_node = rxj_sub(c, call->first_node, root), *node = rxj_add(c, j, to_node),
             *order = load(p, RXJ_TREE_ORDER, RXJ_EXPRS(rxj_add(c, own, to_node), rxj_int(c, 0))),
             *from = load(p, RXJ_TREE_ORDER, RXJ_EXPRS(node, rxj_int(c, 0))),
             *until = load(p, RXJ_TREE_ORDER, RXJ_EXPRS(node, rxj_int(c, 1)));
    return rxj_binary(c, RXJ_OR, rxj_binary(c, RXJ_LT, j, root),
                      rxj_binary(c, RXJ_AND, rxj_binary(c, RXJ_LE, from, order),
                                 rxj_binary(c, RXJ_LT, order, until)));
}

static rxj_expr *score_of(const prover *p, rxj_expr *j, rxj_expr *hidden) {
    rxj_context *c = p->c;
    rxj_expr *scale = rxj_mul(c, p->call.scale, rxj_float(c, RXJ_FLOAT32, M_LOG2E));
    return rxj_choose(c, RXJ_SELECT, sees(p, j), rxj_mul(c, product(p, j), scale), hidden);
}

static rxj_expr *value_of(const prover *p, rxj_expr *j) {
    return widen(p, cached(p, RXJ_NEW_VALUES, j, p->feature));
}

/* ---- Comparing ---- */

static rxj_expr *mark_hidden(rxj_context *c, rxj_expr *e, void *hidden) {
    bool is_hidden = e->kind == RXJ_FLOAT && rxj_dtype_equal(e->dtype, RXJ_FLOAT32) &&
                     e->real <= highest_hidden_score && isfinite((float)e->real);
    return is_hidden ? hidden : rxj_rewrite_args(c, e, mark_hidden, hidden);
}

static bool is(const prover *p, rxj_expr *written, rxj_expr *defined) {
    rxj_expr *both = rxj_tuple(p->c, RXJ_EXPRS(written, rxj_cast(p->c, written->dtype, defined)));
    both = mark_hidden(p->c, both, (void *)p->hidden);
    return rxj_prove_same(p->c, both->args.at[0], both->args.at[1]);
}

static rxj_expr *log_sum(const prover *p, rxj_expr *top, rxj_expr *weight) {
    return rxj_add(p->c, top, apply(p, "T.log2", weight));
}

static bool takes_the_top_first(const prover *p, rxj_expr *written, rxj_expr *hidden) {
    rxj_context *c = p->c;
    rxj_var *j = rxj_new_axis(c, "key", p->call.key_count);
    rxj_expr *score = score_of(p, rxj_use(c, j), hidden),
             *top = rxj_binary(c, RXJ_MAX, p->hidden, rxj_reduction(c, RXJ_MAX, j, score)),
             *weight = rxj_add(c, weigh(p, p->hidden, top),
                               rxj_reduction(c, RXJ_ADD, j, weigh(p, score, top)));
    if (!p->feature)
        return is(p, written, log_sum(p, top, weight));
    rxj_expr *share = rxj_binary(c, RXJ_DIV, weigh(p, score, top), weight);
    return is(p, written,
              rxj_reduction(c, RXJ_ADD, j, rxj_mul(c, value_of(p, rxj_use(c, j)), share)));
}

typedef RXJ_VEC(rxj_recurrence) recurrences;

/* Those over the sequence's keys. */
static recurrences recurrences_in(const prover *p, rxj_expr *e) {
    recurrences found = {0};
    rxj_exprs loads = rxj_distinct_loads(p->c, e);
    RXJ_EACH (element, loads) {
        rxj_recurrence r = rxj_recurrence_of(p->c, &p->summary, element);
        if (r.axis && rxj_prove_equal(p->c, r.axis->extent, p->call.key_count))
            RXJ_PUSH(p->c, found, r);
    }
    return found;
}

/* A variable that each step leaves equal to the top is the top. If the first key is hidden it is
 * still an earlier query's, which shifts all scores alike and so changes no softmax. */
static bool steps_to(const prover *p, rxj_recurrence r, rxj_recurrence top, rxj_expr *defined) {
    recurrences others = recurrences_in(p, r.next);
    RXJ_EACH (other, others)
        if (rxj_compare(other.next, top.next) == 0 && other.start->kind == RXJ_LOAD &&
            rxj_recurrence_of(p->c, &p->summary, other.start).axis)
            r.next = rxj_replace_subexpr(p->c, r.next, other.before, top.before);
    return r.axis == top.axis && is(p, r.next, defined);
}

static bool rescales_by(const prover *p, rxj_expr *written, rxj_recurrence top,
                        rxj_recurrence weight) {
    rxj_context *c = p->c;
    if (!is(p, top.start, p->hidden) || !is(p, weight.start, rxj_float(c, RXJ_FLOAT32, 1)))
        return false;
    rxj_expr *j = rxj_use(c, top.axis), *score = score_of(p, j, p->hidden),
             *new_top = rxj_choose(c, RXJ_SELECT, sees(p, j),
                                   rxj_binary(c, RXJ_MAX, top.before, score), top.before),
             *kept = weigh(p, top.before, new_top), *added = weigh(p, score, new_top);
    if (!steps_to(p, top, top, new_top) ||
        !steps_to(p, weight, top, rxj_add(c, rxj_mul(c, weight.before, kept), added)))
        return false;
    if (!p->feature)
        return is(p, written, log_sum(p, top.after, weight.after));
    recurrences sums = recurrences_in(p, written);
    RXJ_EACH (sum, sums)
        if (is(p, written, rxj_binary(c, RXJ_DIV, sum.after, weight.after)) &&
            is(p, sum.start, rxj_float(c, RXJ_FLOAT32, 0)) &&
            steps_to(p, sum, top,
                     rxj_add(c, rxj_mul(c, sum.before, kept), rxj_mul(c, value_of(p, j), added))))
            return true;
    return false;
}

static bool attends(const prover *p, rxj_expr *written) {
    recurrences weights = recurrences_in(p, written);
    RXJ_EACH (weight, weights) {
        recurrences tops = recurrences_in(p, weight.next);
        RXJ_EACH (top, tops)
            if (rescales_by(p, written, top, weight))
                return true;
    }
    return takes_the_top_first(p, written, rxj_mul(p->c, p->hidden, p->call.scale)) ||
           takes_the_top_first(p, written, p->hidden);
}

/* Attention over two sets of keys, from that over each. */
static bool merges(const prover *p, rxj_expr *written) {
    rxj_context *c = p->c;
    rxj_exprs row = RXJ_EXPRS(p->token, p->head), at = RXJ_EXPRS(p->token, p->head, p->feature);
    rxj_expr *logs[] = {load(p, RXJ_LOG_SUMS, row), load(p, RXJ_OTHER_LOG_SUMS, row)}, *parts[2];
    rxj_expr *top = rxj_binary(c, RXJ_MAX, logs[0], logs[1]),
             *weight = rxj_add(c, weigh(p, logs[0], top), weigh(p, logs[1], top));
    if (!p->feature)
        return is(p, written, log_sum(p, top, weight));
    for (size_t i = 0; i < RXJ_COUNT(parts); i++)
        parts[i] = rxj_mul(c, widen(p, load(p, i ? RXJ_OTHER_ATTENDED : RXJ_ATTENDED, at)),
                           rxj_binary(c, RXJ_DIV, weigh(p, logs[i], top), weight));
    return is(p, written, rxj_add(c, parts[0], parts[1]));
}

/* ---- The rotation. It is only guessed here, and proved with the rest. ---- */

static bool find_product(rxj_expr *e, void *found) {
    if (rxj_is_reduction(e)) /* the last is an innermost one */
        *(rxj_expr **)found = e;
    return true;
}

static rxj_expr *as_factor(rxj_context *c, rxj_expr *e, void *data) {
    const prover *p = data;
    if (e->kind == RXJ_LOAD && e->buffer == p->call.tensors[RXJ_POSITIONS])
        return rxj_use(c, p->rotation.position);
    return e->kind == RXJ_LOAD ? rxj_number(c, e->dtype, 1)
                               : rxj_rewrite_args(c, e, as_factor, data);
}

static bool guess_rotation(prover *p, rxj_expr *written) {
    rxj_context *c = p->c;
    rxj_rotation *r = &p->rotation;
    rxj_buffer *queries = p->call.tensors[RXJ_QUERIES];
    recurrences carried = recurrences_in(p, written);
    rxj_expr *dot = NULL;
    rxj_walk(carried.count ? carried.at[0].next : written, find_product, (void *)&dot);
    rxj_expr *term = dot ? rxj_decide(c, dot->args.at[0]) : NULL;
    if (!term || term->kind != RXJ_MUL)
        return false;
    rxj_expr *sum = rxj_without_casts(term->args.at[rxj_reads(c, term->args.at[1], queries, NULL)]);
    if (sum->kind != RXJ_ADD)
        return false;
    rxj_expr *own = load(p, RXJ_QUERIES, RXJ_EXPRS(p->token, p->head, dot->args.at[1]));
    size_t sine = rxj_reads(c, rxj_simplify(c, sum->args.at[1]), queries, rxj_simplify(c, own));
    sum = rxj_replace(c, sum, dot->args.at[1]->var, rxj_use(c, r->feature));
    r->cosine = as_factor(c, sum->args.at[!sine], p);
    r->sine = as_factor(c, sum->args.at[sine], p);
    rxj_var_set used = {.c = c};
    rxj_walk(rxj_add(c, r->cosine, r->sine), rxj_collect_var, &used);
    RXJ_EACH (var, used.vars)
        if (var != r->position && var != r->feature && var != r->scale && var != r->theta)
            return false;
    return rxj_dtype_equal(sum->dtype, RXJ_FLOAT32) && p->call.heads.size % 2 == 0;
}

/* ---- Results ---- */

/* `index`, if it takes each value below `extent`. Its axis is then taken out of `axes`. */
static rxj_expr *take_axis(rxj_context *c, rxj_vars *axes, rxj_expr *index, rxj_expr *extent) {
    index = index ? rxj_simplify_index(c, index) : NULL;
    if (!index || rxj_is_int(extent, 1))
        return index && rxj_is_int(index, 0) ? index : NULL;
    if (index->kind != RXJ_VAR || !rxj_has_axis(*axes, index->var) ||
        !rxj_prove_equal(c, index->var->extent, extent))
        return NULL;
    *axes = rxj_axes_without(c, *axes, rxj_one_axis(c, index->var));
    return index;
}

/* Whether it stores to each element once. */
static bool read_indices(prover *p, rxj_result result) {
    rxj_context *c = p->c;
    const rxj_paged_call *call = &p->call;
    rxj_exprs at = result.target->args;
    rxj_vars *axes = &result.axes;
    p->token = at.at[0];
    if (call->tensors[RXJ_TOKEN_STARTS]) {
        p->query = take_axis(c, axes, rxj_sub(c, p->token, call->first_token), call->token_count);
        if (!p->query || !take_axis(c, axes, call->sequence, call->sequences))
            return false;
    } else {
        p->query = rxj_int(c, 0);
        if (!take_axis(c, axes, p->token, call->tokens) ||
            (call->tensors[RXJ_PAGES] &&
             !(call->sequence && rxj_prove_equal(c, p->token, call->sequence))))
            return false;
    }
    p->head = take_axis(c, axes, at.at[1], rxj_int(c, call->heads.kv_heads * call->heads.group));
    p->feature = at.count > 2 ? take_axis(c, axes, at.at[2], rxj_int(c, call->heads.size)) : NULL;
    return p->head && (p->feature || at.count == 2) && !axes->count;
}

static const char *obstacle_in(prover *p, rxj_role role) {
    rxj_buffer *tensor = p->call.tensors[role];
    rxj_result result = p->summary.results.at[p->summary.results.at[0].target->buffer != tensor];
    if (result.target->buffer != tensor || !read_indices(p, result))
        return rxj_format(p->c, "it is not proved to write each element of %s once", tensor->name);
    if (p->call.rotation && !p->rotation.cosine && !guess_rotation(p, result.value))
        return "its RoPE does not pair the two halves of a head";
    if (p->call.tensors[RXJ_QUERIES] ? attends(p, result.value) : merges(p, result.value))
        return NULL;
    return rxj_format(p->c,
                      "what it writes to %s differs from plain attention in a mask, an index, "
                      "a bound or its arithmetic%s",
                      tensor->name, p->call.rotation ? ", or from the other kernels in RoPE" : "");
}

const char *rxj_attention_obstacle(rxj_paged_call call, rxj_paged_argument which,
                                   rxj_kernel *kernel) {
    rxj_context *c = call.c;
    prover p = {c, call, .hidden = rxj_use(c, rxj_new_var(c, "hidden", RXJ_FLOAT32))};
    p.rotation = call.rotation ? *call.rotation : p.rotation;
    p.summary = rxj_summarise_call(&p.call, which, kernel);
    if (p.summary.obstacle)
        return p.summary.obstacle;
    if (p.summary.results.count != 2)
        return "it does not store to its two results in one place each";
    const char *obstacle = obstacle_in(&p, RXJ_ATTENDED);
    obstacle = obstacle ? obstacle : obstacle_in(&p, RXJ_LOG_SUMS);
    if (call.rotation && !obstacle)
        *call.rotation = p.rotation;
    return obstacle;
}

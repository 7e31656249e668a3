#include "schedule/paged/formulas.h"

#include "ir/arith.h"
#include "ir/walk.h"

#include <math.h>

/* Comparisons that a proof may try both ways, one within the other. */
enum { MAX_CASE_DEPTH = 6 };

static const rxj_intrinsic sum = {"sum", RXJ_FOREIGN, 3}, maximum = {"maximum", RXJ_FOREIGN, 3};

rxj_expr *rxj_new_size(rxj_context *c, const char *name) {
    struct rxj_var *size = rxj_new_var(c, name, RXJ_INT64);
    size->is_size = true;
    return rxj_use(c, size);
}

rxj_expr *rxj_reduction(rxj_context *c, rxj_expr_kind kind, rxj_var *axis, rxj_expr *term) {
    rxj_expr *own = rxj_use(c, rxj_new_axis(c, axis->name, axis->extent));
    struct rxj_expr *e = rxj_node(c, RXJ_INTRINSIC, term->dtype,
                                  RXJ_EXPRS(rxj_replace(c, term, axis, own), own, axis->extent));
    e->intrinsic = kind == RXJ_ADD ? &sum : &maximum;
    return e;
}

bool rxj_is_reduction(rxj_expr *e) {
    return e->kind == RXJ_INTRINSIC && (e->intrinsic == &sum || e->intrinsic == &maximum);
}

static bool is_index(rxj_expr *e) {
    return e->dtype.code == kDLInt && e->dtype.bits >= RXJ_INT32.bits;
}

/* ---- Cases ---- */

/* An integer that is taken not to be negative. */
typedef const struct assumption {
    rxj_expr *room;
    const struct assumption *outer;
} assumption;

typedef struct decider {
    assumption *assumed;
    rxj_expr *open; /* the room of the first comparison that is left */
} decider;

/* It is not negative just where `room` is. */
static rxj_expr *opposite(rxj_context *c, rxj_expr *room) {
    return rxj_sub(c, rxj_int(c, -1), room);
}

static bool follows(rxj_context *c, assumption *assumed, rxj_expr *room) {
    for (; assumed; assumed = assumed->outer)
        if (rxj_prove_at_most(c, assumed->room, room))
            return true;
    return rxj_prove_at_most(c, rxj_int(c, 0), room);
}

/* low + gap <= high */
static rxj_expr *decide_order(rxj_context *c, decider *d, rxj_expr *low, int64_t gap,
                              rxj_expr *high) {
    rxj_expr *room = rxj_sub(c, rxj_sub(c, rxj_cast(c, RXJ_INT64, high), low), rxj_int(c, gap));
    bool holds = follows(c, d->assumed, room);
    if (holds || follows(c, d->assumed, opposite(c, room)))
        return rxj_number(c, RXJ_BOOL, holds);
    d->open = d->open ? d->open : room;
    return rxj_binary(c, gap ? RXJ_LT : RXJ_LE, low, high);
}

static rxj_expr *decide(rxj_context *c, rxj_expr *e, void *data) {
    decider *d = data;
    e = rxj_rewrite_args(c, e, decide, d);
    if (!rxj_is_comparison(e->kind) || !is_index(e->args.at[0]))
        return e;
    rxj_expr *a = e->args.at[0], *b = e->args.at[1];
    if (e->kind == RXJ_LT || e->kind == RXJ_LE)
        return decide_order(c, d, a, e->kind == RXJ_LT, b);
    if (e->kind == RXJ_GT || e->kind == RXJ_GE)
        return decide_order(c, d, b, e->kind == RXJ_GT, a);
    rxj_expr *at_most = decide_order(c, d, a, 0, b), *at_least = decide_order(c, d, b, 0, a);
    rxj_expr *equal = rxj_binary(c, RXJ_AND, at_most, at_least);
    return e->kind == RXJ_EQ ? equal : rxj_not(c, equal);
}

rxj_expr *rxj_decide(rxj_context *c, rxj_expr *e) {
    return decide(c, e, &(decider){0});
}

/* ---- The canonical form ---- */

/* Adds the operands of a chain of `kind` to `operands`, in order. */
static void gather(rxj_context *c, rxj_expr *e, rxj_expr_kind kind, rxj_exprs *operands) {
    if (e->kind == kind) {
        RXJ_EACH (arg, e->args)
            gather(c, arg, kind, operands);
        return;
    }
    RXJ_PUSH(c, *operands, e);
    for (size_t i = operands->count - 1; i && rxj_compare(operands->at[i - 1], e) > 0; i--) {
        operands->at[i] = operands->at[i - 1];
        operands->at[i - 1] = e;
    }
}

static rxj_expr *sort_chain(rxj_context *c, rxj_expr *e) {
    rxj_exprs operands = {0};
    gather(c, e, e->kind, &operands);
    rxj_expr *chain = NULL, *last = NULL;
    RXJ_EACH (operand, operands) {
        bool is_neutral = e->kind == RXJ_MAX
                              ? last && rxj_compare(last, operand) == 0
                              : operand->kind == RXJ_FLOAT && operand->real == (e->kind == RXJ_MUL);
        if (!is_neutral)
            chain = chain ? rxj_binary(c, e->kind, chain, operand) : operand;
        last = operand;
    }
    return chain ? chain : last;
}

static rxj_expr *without_remainders(rxj_context *c, rxj_expr *e, void *unused) {
    e = rxj_rewrite_args(c, e, without_remainders, unused);
    if (e->kind != RXJ_FLOOR_MOD || !is_index(e))
        return e;
    rxj_expr *a = e->args.at[0], *b = e->args.at[1];
    return rxj_sub(c, a, rxj_mul(c, rxj_binary(c, RXJ_FLOOR_DIV, a, b), b));
}

static rxj_expr *canonical(rxj_context *c, rxj_expr *e, void *unused) {
    if (is_index(e))
        return rxj_simplify_index(c, without_remainders(c, e, NULL));
    if (e->kind == RXJ_FLOAT && rxj_dtype_equal(e->dtype, RXJ_FLOAT32))
        return rxj_float(c, e->dtype, (double)(float)e->real);
    e = rxj_rewrite_args(c, e, canonical, unused);
    if (!rxj_is_float(e->dtype))
        return e;
    rxj_expr *inner = e->kind == RXJ_CAST ? e->args.at[0] : e;
    if (inner != e && inner->kind == RXJ_FLOAT && fabs(inner->real) == 1)
        return rxj_float(c, e->dtype, inner->real);
    /* A change of sign is exact in any type. */
    if (inner != e && inner->kind == RXJ_MUL && inner->args.at[0]->kind == RXJ_FLOAT &&
        inner->args.at[0]->real == -1)
        e = rxj_mul(c, rxj_float(c, e->dtype, -1), rxj_cast(c, e->dtype, inner->args.at[1]));
    return e->kind == RXJ_ADD || e->kind == RXJ_MUL || e->kind == RXJ_MAX ? sort_chain(c, e) : e;
}

/* Neither has a reduction. */
static bool agree(rxj_context *c, rxj_expr *a, rxj_expr *b, assumption *assumed, int depth) {
    decider d = {assumed};
    a = decide(c, a, &d);
    b = decide(c, b, &d);
    if (rxj_compare(canonical(c, a, NULL), canonical(c, b, NULL)) == 0)
        return true;
    return d.open && depth < MAX_CASE_DEPTH &&
           agree(c, a, b, &(assumption){d.open, assumed}, depth + 1) &&
           agree(c, a, b, &(assumption){opposite(c, d.open), assumed}, depth + 1);
}

/* ---- Reductions ---- */

/* Reductions with the same extent and as many levels of others in them are given the same axis.
 * They are then equal if their terms are, and one symbol stands for all of those. */
typedef struct named {
    const rxj_intrinsic *reducer;
    size_t levels;
    rxj_var *axis;
    rxj_expr *term, *symbol;
} named;

typedef RXJ_VEC(named) names;

static size_t levels_in(rxj_expr *e) {
    size_t most = 0;
    RXJ_EACH (arg, e->args) {
        size_t levels = levels_in(arg);
        most = levels > most ? levels : most;
    }
    return most + rxj_is_reduction(e);
}

static rxj_expr *name_reductions(rxj_context *c, rxj_expr *e, void *data) {
    names *all = data;
    if (!rxj_is_reduction(e))
        return rxj_rewrite_args(c, e, name_reductions, all);
    named own = {e->intrinsic, levels_in(e)};
    RXJ_EACH (other, *all)
        if (other.levels == own.levels && rxj_prove_equal(c, other.axis->extent, e->args.at[2]))
            own.axis = other.axis;
    own.axis = own.axis ? own.axis : rxj_new_axis(c, "step", e->args.at[2]);
    own.term = name_reductions(
        c, rxj_replace(c, e->args.at[0], e->args.at[1]->var, rxj_use(c, own.axis)), all);
    RXJ_EACH (other, *all)
        if (other.reducer == own.reducer && other.axis == own.axis &&
            agree(c, other.term, own.term, NULL, 0))
            return other.symbol;
    own.symbol = rxj_use(c, rxj_new_var(c, own.reducer->name, e->dtype));
    RXJ_PUSH(c, *all, own);
    return own.symbol;
}

bool rxj_prove_same(rxj_context *c, rxj_expr *a, rxj_expr *b) {
    names all = {0};
    a = name_reductions(c, a, &all);
    return agree(c, a, name_reductions(c, b, &all), NULL, 0);
}

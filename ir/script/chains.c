#include "ir/script/chains.h"

#include "ir/arith.h"
#include "ir/walk.h"

/* A shorter chain stays as it is written. */
enum { LONG_CHAIN = 256, CALLEE_TOKENS = 4 /* T . if_then_else ( */ };

/* ---- Parsing ---- */

static bool is(const rxj_token *token, const char *text) {
    return rxj_sees(&(rxj_parser){.at = token}, text);
}

/* The comma or the bracket that ends an argument, or the end of the line. */
static const rxj_token *end_of_argument(const rxj_token *token) {
    for (size_t depth = 0; !rxj_ends_line(token); token++) {
        if (token->kind != RXJ_TOKEN_SYMBOL)
            continue;
        if (!depth && strchr(",)]}", *token->text))
            break;
        depth += strchr("([{", *token->text) != NULL;
        depth -= strchr(")]}", *token->text) != NULL;
    }
    return token;
}

static bool calls_again(const rxj_token *token, rxj_syntax *callee) {
    return is(token, callee->head->text) && is(token + 1, ".") && is(token + 2, callee->text) &&
           is(token + 3, "(");
}

/* How many calls end together. 0 if they do not. */
static size_t count_links(const rxj_token *token, rxj_syntax *callee) {
    size_t links = 0;
    for (bool goes_on = true; goes_on; links++) {
        for (int argument = 0; argument < 2; argument++) {
            token = end_of_argument(token);
            if (!is(token++, ","))
                return 0;
        }
        goes_on = calls_again(token, callee);
        token = goes_on ? token + CALLEE_TOKENS : end_of_argument(token);
    }
    for (size_t i = 0; i < links; i++) {
        token += is(token, ",");
        if (!is(token++, ")"))
            return 0;
    }
    return links;
}

bool rxj_parse_chain(rxj_parser *p, struct rxj_syntax *call) {
    rxj_syntax *callee = call->head;
    bool chooses = callee->kind == RXJ_PY_MEMBER && callee->head->kind == RXJ_PY_NAME &&
                   rxj_is_one_of(callee->text, "if_then_else Select");
    size_t links = chooses ? count_links(p->at, callee) : 0;
    if (links < LONG_CHAIN)
        return false;
    for (size_t i = 0; i < 2 * links; i++) {
        p->at += i && i % 2 == 0 ? CALLEE_TOKENS : 0;
        RXJ_PUSH(p->c, call->items, rxj_parse_expression(p));
        rxj_expect(p, ",");
    }
    RXJ_PUSH(p->c, call->items, rxj_parse_expression(p));
    for (size_t i = 0; i < links; i++) {
        rxj_accept(p, ",");
        rxj_expect(p, ")");
    }
    call->text = RXJ_CHAIN;
    return true;
}

/* ---- Balancing ---- */

/* A part of a chain: `value` is what it gives if `applies`. */
typedef struct part {
    rxj_expr *applies, *value;
} part;

/* low <= x and x <= high. Either end may be NULL. */
typedef struct span {
    rxj_expr *low, *x, *high;
} span;

static span span_of(rxj_expr *e) {
    rxj_expr *const *args = e->args.at;
    if (e->kind == RXJ_EQ && args[1]->kind == RXJ_INT)
        return (span){args[1], args[0], args[1]};
    if (e->kind == RXJ_LE || e->kind == RXJ_GE)
        return (span){args[e->kind == RXJ_GE], args[e->kind == RXJ_LE], NULL};
    bool is_between = e->kind == RXJ_AND && args[0]->kind == RXJ_LE && args[1]->kind == RXJ_LE &&
                      rxj_compare(args[0]->args.at[1], args[1]->args.at[0]) == 0;
    return is_between ? (span){args[0]->args.at[0], args[0]->args.at[1], args[1]->args.at[1]}
                      : (span){0};
}

static bool ends_before(span a, span b) {
    return a.high && a.high->kind == RXJ_INT && b.high && b.low->kind == RXJ_INT &&
           a.high->integer < b.low->integer && a.high->integer + 1 == b.low->integer &&
           a.low->kind == RXJ_INT && a.low->integer <= a.high->integer && b.high->kind == RXJ_INT &&
           b.low->integer <= b.high->integer;
}

/* `a` or `b`, as one comparison if a join has them, so that the tree is a binary search. */
static rxj_expr *either(rxj_context *c, rxj_expr *a, rxj_expr *b) {
    span first = span_of(a), second = span_of(b);
    if (!first.x || !second.x || first.x->dtype.code != kDLInt || first.x->dtype.lanes > 1 ||
        rxj_compare(first.x, second.x) != 0)
        return rxj_binary(c, RXJ_OR, a, b);
    if (!first.high && !second.high && rxj_prove_at_most(c, second.low, first.low))
        return b;
    bool rises = ends_before(first, second);
    if (!rises && !ends_before(second, first))
        return rxj_binary(c, RXJ_OR, a, b);
    return rxj_binary(c, RXJ_AND, rxj_binary(c, RXJ_LE, (rises ? first : second).low, first.x),
                      rxj_binary(c, RXJ_LE, first.x, (rises ? second : first).high));
}

static part balance(rxj_context *c, rxj_expr_kind kind, rxj_expr *const *items, size_t links) {
    if (links == 1)
        return (part){items[0], items[1]};
    size_t half = links / 2;
    part first = balance(c, kind, items, half),
         second = balance(c, kind, items + 2 * half, links - half);
    return (part){either(c, first.applies, second.applies),
                  rxj_choose(c, kind, first.applies, first.value, second.value)};
}

rxj_expr *rxj_balance_chain(rxj_context *c, rxj_expr_kind kind, rxj_exprs items) {
    part all = balance(c, kind, items.at, items.count / 2);
    return rxj_choose(c, kind, all.applies, all.value, RXJ_LAST(items));
}

/* Formulas: scalar expressions in Python's syntax. They are our own text, so they are right. */
#include "ir/script/notation.h"
#include "ir/script/syntax.h"
#include "ops/define/define.h"

#include <math.h>
#include <stdlib.h>

typedef struct operand {
    rxj_expr *e;
    bool is_literal; /* and so takes the dtype of what it meets */
} operand;

typedef struct evaluator {
    rxj_definition *d;
    const rxj_table *values;
} evaluator;

/* Not by strtod, which follows the host program's locale. */
static rxj_expr *number(rxj_context *c, const char *text) {
    char *end = NULL;
    uint64_t digits = strtoull(text, &end, text[1] == 'x' ? 16 : 10);
    if (!*end)
        return rxj_int(c, (int64_t)digits);
    long exponent = 0;
    for (end += *end == '.'; *end >= '0' && *end <= '9'; end++, exponent--)
        digits = digits * 10 + (uint64_t)(*end - '0');
    exponent += *end ? strtol(end + 1, NULL, 10) : 0;
    long double scale = powl(10, (long double)labs(exponent)), whole = (long double)digits;
    return rxj_float(c, RXJ_FLOAT64, (double)(exponent < 0 ? whole / scale : whole * scale));
}

static rxj_expr *adopted(rxj_context *c, operand a, operand other) {
    if (!a.is_literal || other.is_literal)
        return a.e;
    if (rxj_is_float(a.e->dtype) && !rxj_is_float(other.e->dtype))
        return rxj_cast(c, RXJ_FLOAT32, a.e);
    return rxj_is_bool(other.e->dtype) ? a.e : rxj_cast(c, other.e->dtype, a.e);
}

static rxj_expr *extremum(rxj_context *c, bool is_max, rxj_expr *a, rxj_expr *b) {
    rxj_expr_kind kind = is_max ? RXJ_MAX : RXJ_MIN;
    if (rxj_is_bool(a->dtype))
        return rxj_binary(c, is_max ? RXJ_OR : RXJ_AND, a, b);
    if (!rxj_is_float(a->dtype) || (a->kind == RXJ_FLOAT && !isnan(a->real)))
        return rxj_binary(c, kind, a, b);
    if (b->kind == RXJ_FLOAT && !isnan(b->real))
        return rxj_binary(c, kind, b, a);
    rxj_expr *keeps = rxj_binary(c, RXJ_OR, rxj_binary(c, is_max ? RXJ_GT : RXJ_LT, a, b),
                                 rxj_binary(c, RXJ_NE, a, a));
    return rxj_choose(c, RXJ_SELECT, keeps, a, b);
}

static rxj_expr *intrinsic(rxj_context *c, const char *name, rxj_exprs args) {
    return rxj_apply(c, rxj_find_intrinsic(rxj_format(c, "T.%s", name)), args);
}

static rxj_expr *binary(rxj_context *c, const char *name, rxj_expr *a, rxj_expr *b) {
    static const char *const bit_operations[][2] = {{"&", "bitwise_and"},
                                                    {"|", "bitwise_or"},
                                                    {"^", "bitwise_xor"},
                                                    {"<<", "shift_left"},
                                                    {">>", "shift_right"}};
    if (rxj_is(name, "/") && !rxj_is_float(a->dtype) && !rxj_is_float(b->dtype))
        a = rxj_cast(c, RXJ_FLOAT32, a);
    if (rxj_is_one_of(name, "maximum minimum"))
        return extremum(c, rxj_is(name, "maximum"), a, b);
    const char *call = rxj_format(c, "T.%s", name);
    for (size_t kind = 0; kind < RXJ_COUNT(rxj_notations); kind++) {
        const rxj_notation *notation = &rxj_notations[kind];
        if (rxj_is(notation->symbol, name) ||
            (notation->calls && rxj_is_one_of(call, notation->calls)))
            return rxj_binary(c, (rxj_expr_kind)kind, a, b);
    }
    for (size_t i = 0; i < RXJ_COUNT(bit_operations); i++)
        if (rxj_is(name, bit_operations[i][0]))
            name = bit_operations[i][1];
    return intrinsic(c, name, RXJ_EXPRS(a, b));
}

static rxj_expr *unary(rxj_context *c, const char *name, rxj_expr *a) {
    DLDataType dtype;
    if (rxj_is(name, "-") && rxj_is_float(a->dtype))
        return a->kind == RXJ_FLOAT ? rxj_float(c, a->dtype, -a->real)
                                    : rxj_mul(c, a, rxj_number(c, a->dtype, -1));
    if (rxj_is(name, "-"))
        return rxj_sub(c, rxj_number(c, a->dtype, 0), a);
    if (rxj_is(name, "not") || (rxj_is(name, "~") && rxj_is_bool(a->dtype)))
        return rxj_not(c, a);
    if (rxj_dtype_parse(name, &dtype))
        return rxj_cast(c, dtype, a);
    return intrinsic(c, rxj_is(name, "~") ? "bitwise_not" : name, RXJ_EXPRS(a));
}

static rxj_expr *constant_named(rxj_context *c, const char *name) {
    if (!rxj_is_one_of(name, "inf nan pi"))
        return NULL;
    return rxj_float(c, RXJ_FLOAT64,
                     *name == 'p'   ? M_PI
                     : *name == 'i' ? (double)INFINITY
                                    : (double)NAN);
}

static operand evaluate(const evaluator *v, rxj_syntax *node);

static operand evaluate_unary(const evaluator *v, const char *name, rxj_syntax *node) {
    operand a = evaluate(v, node);
    DLDataType dtype;
    return (operand){unary(v->d->c, name, a.e), a.is_literal && !rxj_dtype_parse(name, &dtype)};
}

/* With a condition, a choice of this kind between the two. */
static operand evaluate_pair(const evaluator *v, const char *name, rxj_syntax *condition,
                             rxj_syntax *first, rxj_syntax *second) {
    rxj_context *c = v->d->c;
    operand a = evaluate(v, first), b = evaluate(v, second);
    rxj_expr *x = adopted(c, a, b), *y = adopted(c, b, a);
    return (operand){condition
                         ? rxj_choose(c, rxj_is(name, "select") ? RXJ_SELECT : RXJ_IF_THEN_ELSE,
                                      evaluate(v, condition).e, x, y)
                         : binary(c, name, x, y),
                     a.is_literal && b.is_literal};
}

static operand evaluate(const evaluator *v, rxj_syntax *node) {
    rxj_context *c = v->d->c;
    rxj_syntax *const *args = node->items.at;
    rxj_expr *constant = node->kind == RXJ_PY_NAME ? constant_named(c, node->text) : NULL;
    switch (node->kind) {
    case RXJ_PY_NUMBER: return (operand){number(c, node->text), true};
    case RXJ_PY_NAME:
        return (operand){constant ? constant : rxj_find(v->values, node->text), constant != NULL};
    case RXJ_PY_UNARY: return evaluate_unary(v, node->text, node->head);
    case RXJ_PY_BINARY: return evaluate_pair(v, node->text, NULL, node->head, node->value);
    case RXJ_PY_CONDITION: return evaluate_pair(v, "if", node->note, node->head, node->value);
    default:
        if (node->items.count == 1)
            return evaluate_unary(v, node->head->text, args[0]);
        return evaluate_pair(v, node->head->text, node->items.count == 3 ? args[0] : NULL,
                             args[node->items.count - 2], args[node->items.count - 1]);
    }
}

static rxj_expr *evaluate_tokens(rxj_definition *d, const rxj_token *tokens,
                                 const rxj_table *values) {
    return evaluate(&(evaluator){d, values}, rxj_parse_expression(&(rxj_parser){d->c, tokens})).e;
}

rxj_expr *rxj_formula_of(rxj_definition *d, const char *text, const rxj_table *values) {
    return evaluate_tokens(d, rxj_tokenize(d->c, text, strlen(text), 1), values);
}

rxj_expr *rxj_formula(rxj_definition *d, const char *text, rxj_exprs values) {
    const rxj_token *tokens = rxj_tokenize(d->c, text, strlen(text), 1);
    rxj_table named = {0};
    size_t count = 0;
    for (const rxj_token *at = tokens; at->kind != RXJ_TOKEN_END; at++) {
        if (at->kind != RXJ_TOKEN_NAME || at->text[at->size] == '(')
            continue;
        const char *name = rxj_copy_text(d->c, at->text, at->size);
        if (rxj_find(&named, name) || rxj_is_one_of(name, "and or not if else inf nan pi"))
            continue;
        if (count < values.count)
            rxj_enter(d->c, &named, name, values.at[count]);
        count++;
    }
    if (count != values.count)
        rxj_reject(d, "the formula \"%s\" does not take %zu values", text, values.count);
    return evaluate_tokens(d, tokens, &named);
}

/* Reads numbers, and the arithmetic on them that Python does before TVM sees it. */
#include "ir/script/reader.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

/* Whatever locale the host program has set. */
static bool parse_real(rxj_context *c, const char *text, double *out) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        rxj_throw(c, rxj_out_of_memory());
    char *end = NULL;
    *out = strtod_l(text, &end, plain);
    freelocale(plain);
    return *text && !*end;
}

/* An int64, a uint64 if it is larger, or a float64. */
static rxj_expr *parse_number(rxj_reader *r, rxj_syntax *node) {
    char *text = rxj_format(r->scratch, "%s", node->text), *end = text;
    for (const char *at = text; *at; at++)
        if (*at != '_')
            *end++ = *at;
    *end = '\0';
    const char *letter = text[0] == '0' && text[1] ? strchr("xob", text[1] | 0x20) : NULL;
    int base = !letter ? 10 : *letter == 'x' ? 16 : *letter == 'o' ? 8 : 2;
    errno = 0;
    uint64_t integer = strtoull(text + (letter ? 2 : 0), &end, base);
    if (!*end && !errno)
        return rxj_number(r->c, integer > INT64_MAX ? (DLDataType){kDLUInt, 64, 1} : RXJ_INT64,
                          (int64_t)integer);
    double real = 0;
    if (!parse_real(r->c, text, &real))
        rxj_fail(r->c, node->loc, "this is not a number");
    return rxj_float(r->c, RXJ_FLOAT64, real);
}

static double real_of(rxj_expr *e) {
    if (e->kind == RXJ_FLOAT)
        return e->real;
    return e->dtype.code == kDLUInt ? (double)(uint64_t)e->integer : (double)e->integer;
}

static rxj_expr *fold_reals(rxj_context *c, const char *op, double a, double b) {
    if (!rxj_is_one_of(op, "+ - * / **"))
        return NULL;
    double result = op[1]        ? pow(a, b)
                    : *op == '+' ? a + b
                    : *op == '-' ? a - b
                    : *op == '*' ? a * b
                                 : a / b;
    return rxj_float(c, RXJ_FLOAT64, result);
}

static rxj_expr *fold_integers(rxj_context *c, const char *op, rxj_expr *a, rxj_expr *b) {
    static const struct {
        const char *op;
        rxj_expr_kind kind;
    } exact[] = {{"+", RXJ_ADD},
                 {"-", RXJ_SUB},
                 {"*", RXJ_MUL},
                 {"//", RXJ_FLOOR_DIV},
                 {"%", RXJ_FLOOR_MOD}};
    rxj_expr *result = NULL;
    for (size_t i = 0; i < RXJ_COUNT(exact); i++)
        if (rxj_is(op, exact[i].op))
            result = rxj_binary(c, exact[i].kind, a, b);
    if (rxj_is_one_of(op, "** <<") && b->integer >= 0 && b->integer < 64) {
        result = *op == '*' ? rxj_int(c, 1) : a;
        for (int64_t i = 0; i < b->integer; i++)
            result = rxj_mul(c, result, *op == '*' ? a : rxj_int(c, 2));
    }
    return result && result->kind == RXJ_INT ? result : NULL;
}

static rxj_expr *evaluate(rxj_reader *r, rxj_syntax *node);

static rxj_expr *evaluate_expanded(rxj_reader *r, rxj_syntax *node) {
    double real = 0;
    if (node->kind == RXJ_PY_NUMBER)
        return parse_number(r, node);
    if (node->kind == RXJ_PY_CALL && node->head->kind == RXJ_PY_NAME &&
        rxj_is(node->head->text, "float") && node->items.count == 1 &&
        node->items.at[0]->kind == RXJ_PY_STRING &&
        parse_real(r->c, node->items.at[0]->text, &real))
        return rxj_float(r->c, RXJ_FLOAT64, real);
    if (node->kind == RXJ_PY_UNARY && rxj_is_one_of(node->text, "+ -")) {
        rxj_expr *a = evaluate(r, node->head);
        if (!a || *node->text == '+')
            return a;
        return a->kind == RXJ_FLOAT ? rxj_float(r->c, RXJ_FLOAT64, -a->real)
                                    : rxj_int(r->c, (int64_t)(0 - (uint64_t)a->integer));
    }
    rxj_expr *b = node->kind == RXJ_PY_BINARY ? evaluate(r, node->value) : NULL;
    rxj_expr *a = b ? evaluate(r, node->head) : NULL;
    if (!a)
        return NULL;
    if (a->kind == RXJ_INT && b->kind == RXJ_INT && !rxj_is(node->text, "/"))
        return fold_integers(r->c, node->text, a, b);
    return fold_reals(r->c, node->text, real_of(a), real_of(b));
}

static rxj_expr *evaluate(rxj_reader *r, rxj_syntax *node) {
    rxj_descend(r, node->loc);
    rxj_expr *e = evaluate_expanded(r, rxj_expand(r, node));
    rxj_ascend(r);
    return e;
}

rxj_expr *rxj_read_literal(rxj_reader *r, rxj_syntax *node) {
    rxj_expr *e = evaluate(r, node);
    if (!e || r->integer_dtype.bits == 64)
        return e;
    if (e->kind == RXJ_FLOAT)
        return rxj_cast(r->c, RXJ_FLOAT32, e);
    bool fits = e->dtype.code == kDLInt && e->integer >= INT32_MIN && e->integer <= INT32_MAX;
    return fits ? rxj_cast(r->c, RXJ_INT32, e) : e;
}

rxj_expr *rxj_read_number(rxj_reader *r, rxj_syntax *node, DLDataType dtype) {
    double real = 0;
    if (node->kind == RXJ_PY_STRING && rxj_is_float(dtype) && parse_real(r->c, node->text, &real))
        return rxj_float(r->c, dtype, real);
    rxj_expr *e = evaluate(r, node);
    if (!e)
        return rxj_cast(r->c, dtype, rxj_read_value(r, node));
    if (rxj_is_float(dtype))
        return rxj_float(r->c, dtype, real_of(e));
    bool is_whole = e->kind == RXJ_INT || (fabs(e->real) < 0x1p63 && e->real == trunc(e->real));
    int64_t value = e->kind == RXJ_INT ? e->integer : is_whole ? (int64_t)e->real : 0;
    bool keeps_sign = value >= 0 || (e->dtype.code == kDLUInt) == (dtype.code == kDLUInt);
    if (!is_whole || !keeps_sign ||
        rxj_number(r->c, rxj_with_lanes(dtype, 1), value)->integer != value)
        rxj_fail(r->c, node->loc, "this number does not fit %s", rxj_dtype_text(r->c, dtype));
    return rxj_number(r->c, dtype, value);
}

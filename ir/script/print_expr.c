/* Prints names and expressions. */
#include "ir/constant.h"
#include "ir/script/notation.h"
#include "ir/script/printer.h"
#include "ir/script/script.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { NOT_LEVEL = 3, COMPARISON_LEVEL = 4 };

static const char reserved[] =
    "T R I tvm cls Module metadata range float True False None and as assert async await break "
    "class continue def del elif else except finally for from global if import in is lambda "
    "nonlocal not or pass raise return try while with yield";

void rxj_write(rxj_printer *p, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *text = strchr(format, '%') ? rxj_format_list(p->c, format, args) : format;
    va_end(args);
    rxj_append(p->c, p->out, text);
}

void rxj_line(rxj_printer *p, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *text = rxj_format_list(p->c, format, args);
    va_end(args);
    rxj_appendf(p->c, p->out, "\n%*s%s", 4 * p->indent, "", text);
}

const char *rxj_give_name(rxj_printer *p, const void *node, const char *hint) {
    /* A weight that came with a linked callee is CALLEE.weight. */
    hint = p->is_anonymous ? "v" : strchr(hint, '.') ? rxj_as_identifier(p->c, hint) : hint;
    const char *name = hint;
    size_t *suffix = rxj_find(&p->suffixes, hint);
    if (!suffix) {
        suffix = rxj_alloc(p->c, 1, sizeof *suffix);
        rxj_enter(p->c, &p->suffixes, hint, suffix);
    }
    while (rxj_find(&p->taken, name) || rxj_is_one_of(name, reserved))
        name = rxj_format(p->c, "%s_%zu", hint, ++*suffix);
    rxj_enter(p->c, &p->taken, name, name);
    RXJ_PUSH(p->c, p->in_scope, name);
    rxj_put(p->c, &p->names, node, name);
    return name;
}

void rxj_free_names(rxj_printer *p, size_t mark) {
    while (p->in_scope.count > mark)
        rxj_enter(p->c, &p->taken, p->in_scope.at[--p->in_scope.count], NULL);
}

static const char *name_or(const rxj_printer *p, const void *node, const char *otherwise) {
    const char *name = rxj_get(&p->names, node);
    return name ? name : otherwise;
}

void rxj_print_string(rxj_printer *p, const char *text) {
    rxj_write(p, "\"");
    for (const char *at = text; *at; at++) {
        if (*at == '"' || *at == '\\')
            rxj_write(p, "\\%c", *at);
        else if (*at == '\n')
            rxj_write(p, "\\n");
        else if ((unsigned char)*at < ' ')
            rxj_write(p, "\\x%02x", (unsigned)*at);
        else
            rxj_append_bytes(p->c, p->out, at, 1);
    }
    rxj_write(p, "\"");
}

/* With the fewest digits that give the same double, which is what TVM compares. */
static void print_real(rxj_printer *p, rxj_expr *e) {
    if (!isfinite(e->real)) {
        rxj_write(p, isnan(e->real) ? "\"nan\"" : e->real < 0 ? "\"-inf\"" : "\"inf\"");
        return;
    }
    char text[40];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, e->real);
        if (strtod(text, NULL) == e->real)
            break;
    }
    char *comma = strchr(text, ','); /* the host program's locale may have put it there */
    if (comma)
        *comma = '.';
    rxj_write(p, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

void rxj_print_number(rxj_printer *p, rxj_expr *number) {
    if (number->kind == RXJ_FLOAT)
        print_real(p, number);
    else if (rxj_is_bool(number->dtype))
        rxj_write(p, number->integer ? "True" : "False");
    else if (number->dtype.code == kDLUInt)
        rxj_write(p, "%llu", (unsigned long long)number->integer);
    else
        rxj_write(p, "%lld", (long long)number->integer);
}

static void print_literal(rxj_printer *p, rxj_expr *e) {
    bool is_bare = rxj_dtype_equal(e->dtype, p->in_tir && !p->in_attr ? RXJ_INT32 : RXJ_INT64) ||
                   (p->in_attr && rxj_is_bool(e->dtype)) ||
                   (p->in_attr && rxj_dtype_equal(e->dtype, RXJ_FLOAT64) && isfinite(e->real));
    if (!is_bare)
        rxj_write(p, "T.%s(", rxj_dtype_text(p->c, e->dtype));
    rxj_print_number(p, e);
    rxj_write(p, is_bare ? "" : ")");
}

void rxj_print_list(rxj_printer *p, rxj_exprs items) {
    for (size_t i = 0; i < items.count; i++) {
        rxj_write(p, i ? ", " : "");
        rxj_print_expr(p, items.at[i]);
    }
}

static void print_enclosed(rxj_printer *p, const char *open, rxj_exprs items, const char *close) {
    rxj_append(p->c, p->out, open);
    rxj_print_list(p, items);
    rxj_append(p->c, p->out, close);
}

void rxj_print_tuple(rxj_printer *p, rxj_exprs items) {
    print_enclosed(p, "(", items, items.count == 1 ? ",)" : ")");
}

/* 0 if it is not printed with an operator. */
static int level_of(rxj_expr *e) {
    if (e->kind == RXJ_NOT)
        return NOT_LEVEL;
    bool is_call = !rxj_is_binary(e->kind) || (e->kind == RXJ_DIV && !rxj_is_float(e->dtype));
    return is_call ? 0 : rxj_notations[e->kind].level;
}

static void print_operand(rxj_printer *p, rxj_expr *e, int lowest) {
    bool needs_brackets = level_of(e) && level_of(e) < lowest;
    print_enclosed(p, needs_brackets ? "(" : "", RXJ_EXPRS(e), needs_brackets ? ")" : "");
}

static void print_binary(rxj_printer *p, rxj_expr *e) {
    const rxj_notation *notation = &rxj_notations[e->kind];
    int level = level_of(e);
    if (!level) {
        rxj_write(p, "%.*s", (int)strcspn(notation->calls, " "), notation->calls);
        print_enclosed(p, "(", e->args, ")");
        return;
    }
    print_operand(p, e->args.at[0], level + (level == COMPARISON_LEVEL));
    rxj_write(p, " %s ", notation->symbol);
    print_operand(p, e->args.at[1], level + 1);
}

static void print_load(rxj_printer *p, rxj_expr *e) {
    rxj_exprs indices = {e->args.at, e->buffer->shape.count, 0};
    rxj_write(p, "%s", name_or(p, e->buffer, e->buffer->name));
    if (rxj_mask_of(e)) {
        print_enclosed(p, ".vload([", indices, "], ");
        print_enclosed(p, "predicate=", RXJ_EXPRS(rxj_mask_of(e)), ")");
    } else if (!rxj_get(&p->scalars, e->buffer)) {
        print_enclosed(p, indices.count ? "[" : "[()", indices, "]");
    }
}

/* The data of a buffer is named `buffer.data`. This prints only `buffer`. */
static void print_owner(rxj_printer *p, rxj_var *data) {
    const char *name = name_or(p, data, data->name);
    rxj_append_bytes(p->c, p->out, name, strcspn(name, "."));
}

/* An attribute names buffers, not their data. */
static void print_var(rxj_printer *p, rxj_var *var) {
    if (p->in_attr)
        print_owner(p, var);
    else
        rxj_append(p->c, p->out, name_or(p, var, var->name));
}

/* The foreign intrinsics that are not written as calls. False for any other. */
static bool print_special_form(rxj_printer *p, rxj_expr *e) {
    const char *name = e->intrinsic->name;
    if (*name == '.') {
        print_owner(p, e->args.at[0]->var);
        rxj_write(p, "%s", name);
    } else if (rxj_is(name, "lambda")) {
        print_enclosed(p, "lambda ", (rxj_exprs){e->args.at, e->args.count - 1, 0}, ": ");
        rxj_print_expr(p, RXJ_LAST(e->args));
    } else if (rxj_starts_with(name, RXJ_LAMBDA_PARAMETER)) {
        rxj_write(p, "%s", name);
    } else {
        return false;
    }
    return true;
}

static void print_intrinsic(rxj_printer *p, rxj_expr *e) {
    const char *name = e->intrinsic->name, *dtype = rxj_dtype_text(p->c, e->dtype);
    if (print_special_form(p, e))
        return;
    rxj_write(p, "%s(", name);
    if (e->intrinsic->id == RXJ_REINTERPRET)
        rxj_write(p, "\"%s\", ", dtype);
    rxj_print_list(p, e->args);
    if (e->intrinsic->id == RXJ_FOREIGN && e->dtype.bits)
        rxj_write(p, "%sdtype=\"%s\"", e->args.count ? ", " : "", dtype);
    rxj_write(p, ")");
}

static void print_dict(rxj_printer *p, rxj_expr *e) {
    /* A foreign intrinsic's keyword argument is a dict of one key, which starts with "=". */
    if (e->args.count == 2 && e->args.at[0]->text[0] == '=') {
        rxj_write(p, "%s=", e->args.at[0]->text + 1);
        rxj_print_attr(p, e->args.at[1]);
        return;
    }
    rxj_write(p, "{");
    for (size_t i = 0; i < e->args.count; i++) {
        rxj_write(p, i % 2 ? ": " : i ? ", " : "");
        rxj_print_attr(p, e->args.at[i]);
    }
    rxj_write(p, "}");
}

/* "nan" says neither a sign nor a payload. */
static bool is_unusual_nan(rxj_context *c, const DLTensor *scalar) {
    rxj_expr *value = rxj_get_element(c, scalar, 0);
    if (value->kind != RXJ_FLOAT || !isnan(value->real))
        return false;
    uint64_t usual = rxj_float_to_bits(scalar->dtype, (double)NAN);
    return memcmp(scalar->data, &usual, scalar->dtype.bits / 8U) != 0;
}

static void print_constant(rxj_printer *p, const DLTensor *tensor) {
    if (tensor->ndim == 0 && !p->in_attr && !is_unusual_nan(p->c, tensor)) {
        rxj_write(p, "R.const(");
        rxj_print_number(p, rxj_get_element(p->c, tensor, 0));
        rxj_write(p, ", \"%s\")", rxj_dtype_name(tensor->dtype));
        return;
    }
    rxj_metadata *metadata = &p->metadata[p->in_attr];
    if (!rxj_get(&metadata->references, tensor)) {
        rxj_put(p->c, &metadata->references, tensor,
                rxj_format(p->c, "metadata[\"%s\"][%zu]", rxj_metadata_kind(p->in_attr),
                           metadata->tensors.count));
        RXJ_PUSH(p->c, metadata->tensors, tensor);
    }
    rxj_write(p, "%s", (const char *)rxj_get(&metadata->references, tensor));
}

static void print_text(rxj_printer *p, rxj_expr *e) {
    bool is_bare = e->kind == RXJ_STRING && (p->in_tir || p->in_attr || p->in_signature);
    if (!is_bare)
        rxj_write(p, e->kind == RXJ_STRING  ? "R.str("
                     : e->kind == RXJ_DTYPE ? "R.dtype("
                                            : "R.ExternFunc(");
    rxj_print_string(p, e->text);
    rxj_write(p, is_bare ? "" : ")");
}

/* TVM does not convert the arms to one type, and takes a bare number for an int32. */
static void print_select(rxj_printer *p, rxj_expr *select) {
    for (size_t i = 0; i < select->args.count; i++) {
        rxj_expr *arg = select->args.at[i];
        rxj_write(p, i ? ", " : "T.Select(");
        if (!p->in_tir && arg->kind == RXJ_INT && rxj_dtype_equal(arg->dtype, RXJ_INT64))
            rxj_write(p, "T.int64(%lld)", (long long)arg->integer);
        else
            rxj_print_expr(p, arg);
    }
    rxj_write(p, ")");
}

void rxj_print_expr(rxj_printer *p, rxj_expr *e) {
    rxj_context *c = p->c;
    switch (e->kind) {
    case RXJ_INT:
    case RXJ_FLOAT: print_literal(p, e); break;
    case RXJ_VAR: print_var(p, e->var); break;
    case RXJ_NOT:
        rxj_write(p, "not ");
        print_operand(p, e->args.at[0], COMPARISON_LEVEL + 1);
        break;
    case RXJ_CAST:
        print_enclosed(p, rxj_format(c, "T.Cast(\"%s\", ", rxj_dtype_text(c, e->dtype)), e->args,
                       ")");
        break;
    case RXJ_SELECT: print_select(p, e); break;
    case RXJ_IF_THEN_ELSE: print_enclosed(p, "T.if_then_else(", e->args, ")"); break;
    case RXJ_LOAD: print_load(p, e); break;
    case RXJ_INTRINSIC: print_intrinsic(p, e); break;
    case RXJ_RAMP:
    case RXJ_BROADCAST:
        print_enclosed(p, e->kind == RXJ_RAMP ? "T.Ramp(" : "T.Broadcast(", e->args,
                       rxj_format(c, ", %d)", e->dtype.lanes));
        break;
    case RXJ_SLICE:
        print_enclosed(p, "", RXJ_EXPRS(e->args.at[0]), ":");
        rxj_print_expr(p, e->args.at[1]);
        break;
    case RXJ_STRING:
    case RXJ_DTYPE:
    case RXJ_EXTERN: print_text(p, e); break;
    case RXJ_GLOBAL: rxj_write(p, "%s.%s", p->has_cls ? "cls" : "Module", e->text); break;
    case RXJ_NULL: rxj_write(p, "None"); break;
    case RXJ_LIST: print_enclosed(p, "[", e->args, "]"); break;
    case RXJ_DICT: print_dict(p, e); break;
    case RXJ_FIELDS:
        if (!e->args.count && !p->in_tir && !p->in_attr)
            rxj_write(p, "R.tuple");
        rxj_print_tuple(p, e->args);
        break;
    case RXJ_ITEM:
        if (e->args.at[0]->kind == RXJ_FIELDS)
            print_enclosed(p, "R.TupleGetItem(", e->args,
                           rxj_format(c, ", %lld)", (long long)e->integer));
        else
            print_enclosed(p, "", e->args, rxj_format(c, "[%lld]", (long long)e->integer));
        break;
    case RXJ_DIMS: print_enclosed(p, "R.shape([", e->args, "])"); break;
    case RXJ_CONSTANT: print_constant(p, e->constant); break;
    case RXJ_CALL: rxj_print_call(p, e); break;
    default: print_binary(p, e);
    }
}

void rxj_print_attr(rxj_printer *p, rxj_expr *e) {
    bool outer = p->in_attr;
    p->in_attr = true;
    rxj_print_expr(p, e);
    p->in_attr = outer;
}

void rxj_print_attrs_line(rxj_printer *p, const char *callee, rxj_expr *attrs) {
    if (!attrs)
        return;
    rxj_line(p, "%s(", callee);
    rxj_print_attr(p, attrs);
    rxj_write(p, ")");
}

void rxj_print_keywords(rxj_printer *p, rxj_expr *dict) {
    for (size_t i = 0; dict && i < dict->args.count; i += 2) {
        rxj_write(p, "%s%s=", RXJ_LAST(*p->out) == '(' ? "" : ", ", dict->args.at[i]->text);
        rxj_print_attr(p, dict->args.at[i + 1]);
    }
}

rxj_printer rxj_message_printer(rxj_context *c) {
    return (rxj_printer){.c = c,
                         .out = rxj_alloc(c, 1, sizeof(rxj_string)),
                         .metadata = rxj_alloc(c, 2, sizeof(rxj_metadata))};
}

const char *rxj_expr_text(rxj_context *c, rxj_expr *e) {
    rxj_printer p = rxj_message_printer(c);
    rxj_print_expr(&p, e);
    return p.out->at;
}

const char *rxj_type_text(rxj_context *c, rxj_type *type) {
    rxj_printer p = rxj_message_printer(c);
    rxj_print_type(&p, type);
    return p.out->at;
}

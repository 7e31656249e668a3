/* Formulas on tensors. They are our own text, but their values come from a file. */
#include "import/onnx/converter.h"

#include "ir/script/syntax.h"
#include "ops/fold.h"

typedef struct parsed {
    rxj_syntax *syntax;
    rxj_onnx_texts names; /* in the order of their first use */
} parsed;

typedef struct evaluator {
    rxj_conversion *n;
    const parsed *formula;
    rxj_expr **values; /* for those of its names that are not arguments */
} evaluator;

static rxj_expr *evaluate(const evaluator *v, rxj_syntax *node);

/* ---- Names ---- */

static size_t position_of(rxj_onnx_texts names, const char *name) {
    size_t i = 0;
    while (i < names.count && !rxj_is(names.at[i], name))
        i++;
    return i;
}

static bool is_value_name(const rxj_token *token, bool is_first, const char *name) {
    const char *next = token->text + token->size;
    bool is_keyword = next[0] == '=' && next[1] != '=';
    return *next != '(' && !is_keyword && (is_first || token->text[-1] != '.') &&
           !rxj_is_one_of(name, "and or not if else None True False inf nn image vision random");
}

static const parsed *parse(rxj_importer *m, const char *text) {
    rxj_context *c = m->c;
    parsed *formula = rxj_get(&m->formulas, text);
    if (formula)
        return formula;
    const rxj_token *tokens = rxj_tokenize(c, text, strlen(text), 1);
    formula = RXJ_NEW(c, parsed, rxj_parse_expression(&(rxj_parser){c, tokens}));
    for (const rxj_token *at = tokens; at->kind != RXJ_TOKEN_END; at++) {
        const char *name = rxj_copy_text(c, at->text, at->size);
        if (at->kind == RXJ_TOKEN_NAME && is_value_name(at, at == tokens, name) &&
            position_of(formula->names, name) == formula->names.count)
            RXJ_PUSH(c, formula->names, name);
    }
    rxj_put(c, &m->formulas, text, formula);
    return formula;
}

static rxj_expr *value_named(const evaluator *v, const char *name) {
    size_t position = position_of(v->formula->names, name);
    if (position < v->formula->names.count)
        return rxj_onnx_find_argument(v->n, name) ? rxj_onnx_arg(v->n, name) : v->values[position];
    if (rxj_is_one_of(name, "True False"))
        return rxj_number(v->n->c, RXJ_BOOL, *name == 'T');
    return rxj_is(name, "inf") ? rxj_formula(v->n->d, name, RXJ_NO_EXPRS) : NULL;
}

/* ---- Lists ---- */

static rxj_expr *evaluate_list(const evaluator *v, rxj_syntax *node) {
    rxj_exprs items = {0};
    RXJ_EACH (written, node->items) {
        rxj_expr *item = evaluate(v, written);
        rxj_exprs more = item && item->kind == RXJ_LIST ? item->args : RXJ_EXPRS(item);
        RXJ_EACH (each, more)
            if (each)
                RXJ_PUSH(v->n->c, items, each);
    }
    return rxj_onnx_list(v->n, items);
}

static int64_t evaluate_position(const evaluator *v, rxj_syntax *node, size_t count,
                                 size_t otherwise) {
    rxj_expr *given = node ? evaluate(v, node) : rxj_onnx_size(v->n, otherwise);
    if (!given || given->kind != RXJ_INT)
        rxj_onnx_fail(v->n->m, "an axis must be a constant");
    return given->integer + (given->integer < 0 ? (int64_t)count : 0);
}

static rxj_expr *evaluate_index(const evaluator *v, rxj_syntax *node) {
    rxj_expr *list = evaluate(v, node->head);
    rxj_syntax *index = node->items.at[0];
    bool is_slice = index->kind == RXJ_PY_SLICE;
    size_t count = list && list->kind == RXJ_LIST ? list->args.count : 0;
    int64_t first = evaluate_position(v, is_slice ? index->head : index, count, 0);
    int64_t end = is_slice ? evaluate_position(v, index->note, count, count) : first;
    if (!list || first < 0 || end < first || end > (int64_t)count - !is_slice)
        rxj_onnx_fail(v->n->m, "an input has %zu dimensions, which are too few", count);
    return is_slice
               ? rxj_onnx_list(v->n, rxj_list_part(v->n->d, list->args, (size_t)first, (size_t)end))
               : list->args.at[first];
}

static rxj_expr *dtype_name(rxj_conversion *n, DLDataType dtype) {
    return rxj_onnx_text(n, rxj_dtype_name(dtype));
}

static rxj_expr *evaluate_member(const evaluator *v, rxj_syntax *node) {
    rxj_conversion *n = v->n;
    rxj_expr *tensor = evaluate(v, node->head);
    if (rxj_is(node->text, "dtype"))
        return dtype_name(n, rxj_onnx_dtype(n->m, tensor));
    rxj_exprs dims = rxj_onnx_dims(n->m, tensor);
    return rxj_is(node->text, "rank") ? rxj_onnx_size(n, dims.count) : rxj_onnx_list(n, dims);
}

/* ---- Operators ---- */

static rxj_expr *on_numbers(rxj_conversion *n, const char *text, rxj_exprs numbers) {
    rxj_expr *e = rxj_formula(n->d, text, numbers);
    return rxj_is_integer(e->dtype) ? rxj_simplify_index(n->c, e)
                                    : rxj_simplify(n->c, rxj_fold_number(n->c, e));
}

static rxj_expr *evaluate_unary(const evaluator *v, rxj_syntax *node) {
    rxj_expr *a = evaluate(v, node->head);
    bool is_minus = *node->text == '-';
    if (!a)
        return NULL;
    if (rxj_is_number(a->dtype))
        return on_numbers(v->n, is_minus ? "-a" : "not a", RXJ_EXPRS(a));
    return rxj_onnx_apply(v->n->m, is_minus ? "negative" : "logical_not", RXJ_EXPRS(a), NULL);
}

static rxj_expr *evaluate_binary(const evaluator *v, rxj_syntax *node) {
    static const char *const operators[][2] = {
        {"+", "add"},
        {"-", "subtract"},
        {"*", "multiply"},
        {"/", "divide"},
        {"//", "floor_divide"},
        {"%", "floor_mod"},
        {"**", "power"},
        {"==", "equal"},
        {"!=", "not_equal"},
        {"<", "less"},
        {"<=", "less_equal"},
        {">", "greater"},
        {">=", "greater_equal"},
        {"and", "logical_and"},
        {"or", "logical_or"},
        {"&", "bitwise_and"},
        {"|", "bitwise_or"},
        {"<<", "left_shift"},
        {">>", "right_shift"},
    };
    rxj_conversion *n = v->n;
    rxj_expr *a = evaluate(v, node->head), *b = evaluate(v, node->value);
    if (!a || !b)
        return a ? a : b;
    if (rxj_is_number(a->dtype) && rxj_is_number(b->dtype))
        return on_numbers(n, rxj_format(n->c, "a %s b", node->text), RXJ_EXPRS(a, b));
    size_t i = 0;
    while (!rxj_is(operators[i][0], node->text))
        i++;
    return rxj_onnx_apply(n->m, operators[i][1], RXJ_EXPRS(a, b), NULL);
}

static const char *callee_name(rxj_context *c, rxj_syntax *node) {
    return node->kind == RXJ_PY_MEMBER ? rxj_format(c, "%s.%s", node->head->text, node->text)
                                       : node->text;
}

static rxj_expr *evaluate_call(const evaluator *v, rxj_syntax *node) {
    rxj_conversion *n = v->n;
    rxj_context *c = n->c;
    const char *name = callee_name(c, node->head);
    rxj_exprs args = {0};
    rxj_expr *keywords = NULL, *none = rxj_node(c, RXJ_NULL, RXJ_VOID, RXJ_NO_EXPRS);
    RXJ_EACH (item, node->items) {
        rxj_expr *value = evaluate(v, item->kind == RXJ_PY_KEYWORD ? item->head : item);
        if (item->kind == RXJ_PY_KEYWORD)
            keywords = value ? rxj_with_attr(c, keywords, item->text, value) : keywords;
        else if (value || args.count)
            RXJ_PUSH(c, args, value ? value : none);
        else
            return NULL;
    }
    rxj_expr *first = args.count ? args.at[0] : none;
    if (rxj_is(name, "count"))
        return rxj_simplify_index(c, rxj_product(c, first->args));
    if (rxj_is_one_of(name, "like wide")) {
        DLDataType dtype = rxj_onnx_dtype(n->m, args.count > 1 ? args.at[1] : first);
        dtype = *name == 'w' ? rxj_working_dtype(dtype) : dtype;
        return rxj_onnx_apply(n->m, "astype", RXJ_EXPRS(first, dtype_name(n, dtype)), NULL);
    }
    return rxj_onnx_apply(n->m, name, args, keywords);
}

static bool holds(const evaluator *v, rxj_syntax *node) {
    rxj_expr *condition = evaluate(v, node);
    if (condition && rxj_is_number(condition->dtype) && !rxj_is_float(condition->dtype) &&
        condition->kind != RXJ_INT)
        rxj_onnx_fail(v->n->m, "a setting depends on a symbol, but must be a constant");
    return condition && !rxj_is_int(condition, 0);
}

static rxj_expr *evaluate(const evaluator *v, rxj_syntax *node) {
    switch (node->kind) {
    case RXJ_PY_NAME: return value_named(v, node->text);
    case RXJ_PY_NUMBER: return rxj_formula(v->n->d, node->text, RXJ_NO_EXPRS);
    case RXJ_PY_STRING: return rxj_onnx_text(v->n, node->text);
    case RXJ_PY_LIST: return evaluate_list(v, node);
    case RXJ_PY_INDEX: return evaluate_index(v, node);
    case RXJ_PY_MEMBER: return evaluate_member(v, node);
    case RXJ_PY_UNARY: return evaluate_unary(v, node);
    case RXJ_PY_BINARY: return evaluate_binary(v, node);
    case RXJ_PY_CONDITION: return evaluate(v, holds(v, node->note) ? node->head : node->value);
    default: return evaluate_call(v, node);
    }
}

rxj_expr *rxj_onnx_formula(rxj_conversion *n, const char *text, rxj_exprs values) {
    const parsed *formula = parse(n->m, text);
    evaluator v = {n, formula,
                   (rxj_expr **)rxj_alloc(n->c, formula->names.count, sizeof *v.values)};
    size_t used = 0;
    for (size_t i = 0; i < formula->names.count; i++)
        if (!rxj_onnx_find_argument(n, formula->names.at[i]) && used++ < values.count)
            v.values[i] = values.at[used - 1];
    if (used != values.count)
        rxj_throw(n->c, rxj_error(RXJ_ERROR_INTERNAL, "%s: the formula \"%s\" takes %zu values",
                                  n->row->name, text, used));
    return evaluate(&v, formula->syntax);
}

rxj_expr *rxj_onnx_emit(rxj_conversion *n, const char *text) {
    return rxj_onnx_formula(n, text, RXJ_NO_EXPRS);
}

/* Parses Python's expressions. */
#include "ir/script/chains.h"

enum { OR_LEVEL = 1, NOT_LEVEL = 3, COMPARISON_LEVEL = 4, SIGN_LEVEL = 11, POWER_LEVEL = 12 };

static const struct {
    const char *text;
    int level;
} binary_operators[] = {
    {"+", 9},  {"*", 10}, {"-", 9},  {"//", 10}, {"%", 10}, {"/", 10},  {"and", 2},
    {"or", 1}, {"<", 4},  {"<=", 4}, {">", 4},   {">=", 4}, {"==", 4},  {"!=", 4},
    {"|", 5},  {"^", 6},  {"&", 7},  {"<<", 8},  {">>", 8}, {"**", 12},
};

static _Noreturn void unexpected(const rxj_parser *p, const char *wanted) {
    if (rxj_ends_line(p->at))
        rxj_fail(p->c, p->at->loc, "expected %s before the end of the line", wanted);
    rxj_fail(p->c, p->at->loc, "expected %s, found '%.*s'", wanted,
             (int)rxj_min((int64_t)strcspn(p->at->text, "\r\n"), rxj_min((int64_t)p->at->size, 40)),
             p->at->text);
}

bool rxj_sees(const rxj_parser *p, const char *text) {
    return *p->at->text == *text && p->at->size == strlen(text) &&
           memcmp(p->at->text, text, p->at->size) == 0;
}

bool rxj_accept(rxj_parser *p, const char *text) {
    bool seen = rxj_sees(p, text);
    p->at += seen;
    return seen;
}

void rxj_expect(rxj_parser *p, const char *text) {
    if (!rxj_accept(p, text))
        unexpected(p, rxj_format(p->c, "'%s'", text));
}

static const char *take_text(rxj_parser *p) {
    p->at++;
    return rxj_copy_text(p->c, p->at[-1].text, p->at[-1].size);
}

const char *rxj_expect_name(rxj_parser *p) {
    if (p->at->kind != RXJ_TOKEN_NAME)
        unexpected(p, "a name");
    return take_text(p);
}

void rxj_expect_newline(rxj_parser *p) {
    if (p->at->kind != RXJ_TOKEN_NEWLINE)
        unexpected(p, "the end of the line");
    p->at++;
}

static _Noreturn void too_deep(const rxj_parser *p) {
    rxj_fail(p->c, p->at->loc, "this is nested more deeply than the limit of %d", RXJ_MAX_NESTING);
}

struct rxj_syntax *rxj_begin_syntax(rxj_parser *p, rxj_syntax_kind kind) {
    if (++p->nesting > RXJ_MAX_NESTING)
        too_deep(p);
    return RXJ_NEW(p->c, struct rxj_syntax, .kind = kind, .loc = p->at->loc,
                   .is_outer = p->is_outer);
}

static void deepen(struct rxj_syntax *node, rxj_syntax *child) {
    if (child && child->depth >= node->depth)
        node->depth = (int16_t)(child->depth + 1);
}

rxj_syntax *rxj_end_syntax(rxj_parser *p, struct rxj_syntax *node) {
    p->nesting--;
    deepen(node, node->head);
    deepen(node, node->note);
    deepen(node, node->value);
    RXJ_EACH (item, node->items)
        deepen(node, item);
    RXJ_EACH (stmt, node->body)
        deepen(node, stmt);
    if (node->depth > RXJ_MAX_NESTING)
        too_deep(p);
    return node;
}

/* A node that goes on from `head`. */
static struct rxj_syntax *begin_after(rxj_parser *p, rxj_syntax_kind kind, rxj_syntax *head) {
    struct rxj_syntax *node = rxj_begin_syntax(p, kind);
    node->head = head;
    node->loc = head->loc;
    return node;
}

/* items: [item ("," item)* [","]] closing. Returns whether there was a comma. */
static bool parse_items(rxj_parser *p, rxj_syntax *(*parse_item)(rxj_parser *), const char *closing,
                        struct rxj_syntax *into) {
    bool has_comma = false;
    while (!rxj_accept(p, closing)) {
        RXJ_PUSH(p->c, into->items, parse_item(p));
        if (rxj_accept(p, ","))
            has_comma = true;
        else if (!rxj_sees(p, closing))
            unexpected(p, rxj_format(p->c, "',' or '%s'", closing));
    }
    return has_comma;
}

static rxj_syntax *parse_starred(rxj_parser *p, rxj_syntax *(*parse)(rxj_parser *)) {
    if (!rxj_sees(p, "*"))
        return parse(p);
    struct rxj_syntax *starred = rxj_begin_syntax(p, RXJ_PY_STARRED);
    p->at++;
    starred->head = parse(p);
    return rxj_end_syntax(p, starred);
}

/* element: ["*"] expression */
static rxj_syntax *parse_element(rxj_parser *p) {
    return parse_starred(p, rxj_parse_expression);
}

static void refuse_repeated_keywords(rxj_parser *p, rxj_syntaxes arguments) {
    rxj_table seen = {0};
    rxj_syntax *previous = NULL; /* entered only now, since most calls have no second keyword */
    RXJ_EACH (argument, arguments) {
        if (argument->kind != RXJ_PY_KEYWORD)
            continue;
        if (previous)
            rxj_enter(p->c, &seen, previous->text, previous);
        if (rxj_find(&seen, argument->text))
            rxj_fail(p->c, argument->loc, "the argument '%s' is repeated", argument->text);
        previous = argument;
    }
}

/* argument: NAME "=" expression | element */
static rxj_syntax *parse_argument(rxj_parser *p) {
    if (p->at->kind != RXJ_TOKEN_NAME || !rxj_sees(&(rxj_parser){.at = p->at + 1}, "="))
        return parse_element(p);
    struct rxj_syntax *keyword = rxj_begin_syntax(p, RXJ_PY_KEYWORD);
    keyword->text = take_text(p);
    p->at++;
    keyword->head = rxj_parse_expression(p);
    return rxj_end_syntax(p, keyword);
}

static rxj_syntax *parse_slice_part(rxj_parser *p) {
    return rxj_sees(p, ":") || rxj_sees(p, ",") || rxj_sees(p, "]") ? NULL
                                                                    : rxj_parse_expression(p);
}

/* subscript: element | [expression] ":" [expression] [":" [expression]] */
static rxj_syntax *parse_subscript(rxj_parser *p) {
    rxj_syntax *start = rxj_sees(p, ":") ? NULL : parse_element(p);
    if (!rxj_sees(p, ":"))
        return start;
    struct rxj_syntax *slice = rxj_begin_syntax(p, RXJ_PY_SLICE);
    p->at++;
    slice->head = start;
    slice->note = parse_slice_part(p);
    slice->value = rxj_accept(p, ":") ? parse_slice_part(p) : NULL;
    return rxj_end_syntax(p, slice);
}

/* dict: "{" [expression ":" expression ("," ...)* [","]] "}" */
static void parse_dict(rxj_parser *p, struct rxj_syntax *dict) {
    while (!rxj_accept(p, "}")) {
        RXJ_PUSH(p->c, dict->items, rxj_parse_expression(p));
        rxj_expect(p, ":");
        RXJ_PUSH(p->c, dict->items, rxj_parse_expression(p));
        if (!rxj_sees(p, "}"))
            rxj_expect(p, ",");
    }
}

static const char *parse_strings(rxj_parser *p) {
    rxj_string text = rxj_string_value(p->c, p->at++);
    while (p->at->kind == RXJ_TOKEN_STRING)
        rxj_append(p->c, &text, rxj_string_value(p->c, p->at++).at);
    return text.at;
}

/* atom: NAME | NUMBER | STRING+ | "..." | "(" items ")" | "[" items "]" | dict */
static rxj_syntax *parse_atom(rxj_parser *p) {
    struct rxj_syntax *atom = rxj_begin_syntax(p, RXJ_PY_TUPLE);
    if (p->at->kind == RXJ_TOKEN_NAME || p->at->kind == RXJ_TOKEN_NUMBER) {
        atom->kind = p->at->kind == RXJ_TOKEN_NAME ? RXJ_PY_NAME : RXJ_PY_NUMBER;
        atom->text = take_text(p);
    } else if (p->at->kind == RXJ_TOKEN_STRING) {
        atom->kind = RXJ_PY_STRING;
        atom->text = parse_strings(p);
    } else if (rxj_accept(p, "(")) {
        if (!parse_items(p, parse_element, ")", atom) && atom->items.count)
            return rxj_end_syntax(p, atom)->items.at[0];
    } else if (rxj_accept(p, "[")) {
        atom->kind = RXJ_PY_LIST;
        parse_items(p, parse_element, "]", atom);
    } else if (rxj_accept(p, "{")) {
        atom->kind = RXJ_PY_DICT;
        parse_dict(p, atom);
    } else if (rxj_accept(p, "...")) {
        atom->kind = RXJ_PY_ELLIPSIS;
    } else {
        unexpected(p, "an expression");
    }
    return rxj_end_syntax(p, atom);
}

/* primary: atom ("." NAME | "(" arguments ")" | "[" subscripts "]")* */
static rxj_syntax *parse_primary(rxj_parser *p) {
    rxj_syntax *primary = parse_atom(p);
    for (;;) {
        struct rxj_syntax *next = NULL;
        if (rxj_accept(p, ".")) {
            next = begin_after(p, RXJ_PY_MEMBER, primary);
            next->text = rxj_expect_name(p);
        } else if (rxj_accept(p, "(")) {
            next = begin_after(p, RXJ_PY_CALL, primary);
            if (!rxj_parse_chain(p, next))
                parse_items(p, parse_argument, ")", next);
            refuse_repeated_keywords(p, next->items);
        } else if (rxj_accept(p, "[")) {
            next = begin_after(p, RXJ_PY_INDEX, primary);
            parse_items(p, parse_subscript, "]", next);
            if (next->items.count == 1 && next->items.at[0]->kind == RXJ_PY_TUPLE)
                next->items = next->items.at[0]->items;
        } else {
            return primary;
        }
        primary = rxj_end_syntax(p, next);
    }
}

static int level_of_operator(const rxj_parser *p) {
    for (size_t i = 0; i < RXJ_COUNT(binary_operators); i++)
        if (rxj_sees(p, binary_operators[i].text))
            return binary_operators[i].level;
    return 0;
}

static rxj_syntax *parse_binary(rxj_parser *p, int lowest);

/* unary: ("not" | "-" | "+" | "~") operand | primary */
static rxj_syntax *parse_unary(rxj_parser *p) {
    bool is_not = rxj_sees(p, "not");
    if (!is_not && !rxj_sees(p, "-") && !rxj_sees(p, "+") && !rxj_sees(p, "~"))
        return parse_primary(p);
    struct rxj_syntax *unary = rxj_begin_syntax(p, RXJ_PY_UNARY);
    unary->text = take_text(p);
    unary->head = parse_binary(p, is_not ? NOT_LEVEL : SIGN_LEVEL);
    return rxj_end_syntax(p, unary);
}

/* binary: unary (OPERATOR binary)*, by precedence. a < b < c is a < b and b < c. */
static rxj_syntax *parse_binary(rxj_parser *p, int lowest) {
    rxj_syntax *left = parse_unary(p), *compared = NULL;
    for (int level; (level = level_of_operator(p)) >= lowest;) {
        bool chains = compared && level == COMPARISON_LEVEL;
        struct rxj_syntax *binary = begin_after(p, RXJ_PY_BINARY, chains ? compared : left);
        binary->text = take_text(p);
        binary->value = parse_binary(p, level == POWER_LEVEL ? SIGN_LEVEL : level + 1);
        compared = level == COMPARISON_LEVEL ? binary->value : NULL;
        if (chains) {
            rxj_syntax *second = rxj_end_syntax(p, binary);
            binary = begin_after(p, RXJ_PY_BINARY, left);
            binary->text = "and";
            binary->value = second;
        }
        left = rxj_end_syntax(p, binary);
    }
    return left;
}

/* lambda: "lambda" [NAME ("," NAME)*] ":" expression */
static rxj_syntax *parse_lambda(rxj_parser *p) {
    struct rxj_syntax *lambda = rxj_begin_syntax(p, RXJ_PY_LAMBDA);
    p->at++;
    parse_items(p, parse_atom, ":", lambda);
    lambda->value = rxj_parse_expression(p);
    return rxj_end_syntax(p, lambda);
}

/* expression: lambda | binary ["if" binary "else" expression] */
rxj_syntax *rxj_parse_expression(rxj_parser *p) {
    if (rxj_sees(p, "lambda"))
        return parse_lambda(p);
    rxj_syntax *first = parse_binary(p, OR_LEVEL);
    if (!rxj_accept(p, "if"))
        return first;
    struct rxj_syntax *choice = begin_after(p, RXJ_PY_CONDITION, first);
    choice->note = parse_binary(p, OR_LEVEL);
    rxj_expect(p, "else");
    choice->value = rxj_parse_expression(p);
    return rxj_end_syntax(p, choice);
}

static rxj_syntax *parse_target(rxj_parser *p) {
    return parse_starred(p, parse_primary);
}

/* expressions: element ("," element)* [","] */
rxj_syntax *rxj_parse_expressions(rxj_parser *p, bool as_targets) {
    rxj_syntax *(*parse_item)(rxj_parser *) = as_targets ? parse_target : parse_element;
    rxj_syntax *first = parse_item(p);
    if (!rxj_sees(p, ","))
        return first;
    struct rxj_syntax *tuple = rxj_begin_syntax(p, RXJ_PY_TUPLE);
    tuple->loc = first->loc;
    RXJ_PUSH(p->c, tuple->items, first);
    while (rxj_accept(p, ",") && p->at->kind != RXJ_TOKEN_NEWLINE && !rxj_sees(p, "=") &&
           !rxj_sees(p, "in"))
        RXJ_PUSH(p->c, tuple->items, parse_item(p));
    return rxj_end_syntax(p, tuple);
}

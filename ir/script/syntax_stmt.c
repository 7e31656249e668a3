/* Parses Python's statements. */
#include "ir/script/syntax.h"

static void parse_statement(rxj_parser *p, rxj_syntaxes *into);

static bool at_statement_end(const rxj_parser *p) {
    return p->at->kind == RXJ_TOKEN_NEWLINE || rxj_sees(p, ";");
}

bool rxj_is_augmented_assignment(const rxj_token *token) {
    if (token->kind != RXJ_TOKEN_SYMBOL || token->size < 2 || token->text[token->size - 1] != '=')
        return false;
    return token->size > 2 || !strchr("<>=!:", token->text[0]);
}

rxj_syntaxes rxj_targets_of(rxj_syntax *stmt) {
    if (stmt->kind != RXJ_PY_ASSIGN)
        return (rxj_syntaxes){0};
    return stmt->head->kind == RXJ_PY_TUPLE ? stmt->head->items
                                            : (rxj_syntaxes){(rxj_syntax **)&stmt->head, 1, 0};
}

const rxj_token *rxj_end_of_block(const rxj_token *header) {
    const rxj_token *at = header;
    while (!rxj_ends_line(at))
        at++;
    for (at++; at->indent > header->indent; at++)
        continue;
    return at;
}

/* assignment: expressions [":" expression] [("=" | OPERATOR "=") expressions] */
static void parse_assignment(rxj_parser *p, struct rxj_syntax *stmt) {
    stmt->head = rxj_parse_expressions(p, false);
    if (rxj_accept(p, ":"))
        stmt->note = rxj_parse_expression(p);
    if (rxj_accept(p, "=")) {
        stmt->value = rxj_parse_expressions(p, false);
    } else if (rxj_is_augmented_assignment(p->at)) {
        struct rxj_syntax *binary = rxj_begin_syntax(p, RXJ_PY_BINARY);
        binary->text = rxj_copy_text(p->c, p->at->text, p->at->size - 1);
        p->at++;
        binary->head = stmt->head;
        binary->value = rxj_parse_expression(p);
        stmt->value = rxj_end_syntax(p, binary);
    } else if (!stmt->note) {
        *stmt = (struct rxj_syntax){RXJ_PY_EVALUATE, .loc = stmt->loc, .value = stmt->head};
    }
}

/* simple: "pass" | "break" | "continue" | "return" [expressions]
 *       | "assert" expression ["," expression] | assignment */
static rxj_syntax *parse_simple(rxj_parser *p) {
    struct rxj_syntax *stmt = rxj_begin_syntax(p, RXJ_PY_SIMPLE);
    if (rxj_sees(p, "pass") || rxj_sees(p, "break") || rxj_sees(p, "continue")) {
        stmt->text = rxj_expect_name(p);
    } else if (rxj_sees(p, "return")) {
        stmt->text = rxj_expect_name(p);
        stmt->value = at_statement_end(p) ? NULL : rxj_parse_expressions(p, false);
    } else if (rxj_sees(p, "assert")) {
        stmt->text = rxj_expect_name(p);
        stmt->value = rxj_parse_expression(p);
        stmt->note = rxj_accept(p, ",") ? rxj_parse_expression(p) : NULL;
    } else {
        stmt->kind = RXJ_PY_ASSIGN;
        parse_assignment(p, stmt);
    }
    return rxj_end_syntax(p, stmt);
}

/* Docstrings, `pass` and `...` mean nothing. */
static bool is_filler(rxj_syntax *stmt) {
    if (stmt->kind == RXJ_PY_EVALUATE)
        return stmt->value->kind == RXJ_PY_STRING || stmt->value->kind == RXJ_PY_ELLIPSIS;
    return stmt->kind == RXJ_PY_SIMPLE && rxj_is(stmt->text, "pass");
}

/* line: simple (";" simple)* [";"] NEWLINE */
static void parse_line(rxj_parser *p, rxj_syntaxes *into) {
    do {
        rxj_syntax *stmt = parse_simple(p);
        if (!is_filler(stmt))
            RXJ_PUSH(p->c, *into, stmt);
    } while (rxj_accept(p, ";") && p->at->kind != RXJ_TOKEN_NEWLINE);
    rxj_expect_newline(p);
}

/* suite: ":" (line | NEWLINE INDENT statement+ DEDENT) */
static rxj_syntaxes parse_suite(rxj_parser *p) {
    rxj_syntaxes body = {0};
    int32_t outer = p->at->indent;
    rxj_expect(p, ":");
    if (p->at->kind != RXJ_TOKEN_NEWLINE) {
        parse_line(p, &body);
        return body;
    }
    int32_t inner = (++p->at)->indent;
    if (inner <= outer)
        rxj_fail(p->c, p->at->loc, "expected an indented block");
    while (p->at->indent == inner)
        parse_statement(p, &body);
    if (p->at->indent > outer)
        rxj_fail(p->c, p->at->loc, "this line's indentation matches no open block");
    return body;
}

/* if: ("if" | "elif") expression suite [if | "else" suite] */
static rxj_syntax *parse_if(rxj_parser *p) {
    struct rxj_syntax *stmt = rxj_begin_syntax(p, RXJ_PY_IF);
    int32_t indent = (p->at++)->indent;
    stmt->value = rxj_parse_expression(p);
    stmt->body = parse_suite(p);
    if (p->at->indent == indent && rxj_sees(p, "elif"))
        RXJ_PUSH(p->c, stmt->items, parse_if(p));
    else if (p->at->indent == indent && rxj_accept(p, "else"))
        stmt->items = parse_suite(p);
    return rxj_end_syntax(p, stmt);
}

/* loop: "for" targets "in" expression suite | "while" expression suite */
static rxj_syntax *parse_loop(rxj_parser *p) {
    struct rxj_syntax *stmt = rxj_begin_syntax(p, RXJ_PY_WHILE);
    if (!rxj_accept(p, "while")) {
        p->at++;
        stmt->kind = RXJ_PY_FOR;
        stmt->head = rxj_parse_expressions(p, true);
        rxj_expect(p, "in");
    }
    stmt->value = rxj_parse_expression(p);
    stmt->body = parse_suite(p);
    return rxj_end_syntax(p, stmt);
}

/* with: ("with" | ",") expression ["as" expression] (with | suite) */
static rxj_syntax *parse_with(rxj_parser *p) {
    struct rxj_syntax *stmt = rxj_begin_syntax(p, RXJ_PY_WITH);
    p->at++;
    stmt->value = rxj_parse_expression(p);
    stmt->head = rxj_accept(p, "as") ? rxj_parse_expression(p) : NULL;
    if (rxj_sees(p, ","))
        RXJ_PUSH(p->c, stmt->body, parse_with(p));
    else
        stmt->body = parse_suite(p);
    return rxj_end_syntax(p, stmt);
}

/* parameters: [NAME [":" expression] ("," ...)* [","]] closing */
static rxj_syntaxes parse_parameters(rxj_parser *p, const char *closing) {
    rxj_syntaxes params = {0};
    rxj_table seen = {0};
    while (!rxj_accept(p, closing)) {
        struct rxj_syntax *param = rxj_begin_syntax(p, RXJ_PY_PARAM);
        param->text = rxj_expect_name(p);
        if (rxj_find(&seen, param->text))
            rxj_fail(p->c, param->loc, "the parameter '%s' is repeated", param->text);
        rxj_enter(p->c, &seen, param->text, param);
        param->note = rxj_accept(p, ":") ? rxj_parse_expression(p) : NULL;
        RXJ_PUSH(p->c, params, rxj_end_syntax(p, param));
        if (!rxj_sees(p, closing))
            rxj_expect(p, ",");
    }
    return params;
}

/* signature: ["[" parameters "]"] "(" parameters ")" ["->" expression] */
static void parse_signature(rxj_parser *p, struct rxj_syntax *def) {
    if (rxj_accept(p, "[")) {
        struct rxj_syntax *symbols = rxj_begin_syntax(p, RXJ_PY_LIST);
        symbols->items = parse_parameters(p, "]");
        def->value = rxj_end_syntax(p, symbols);
    }
    rxj_expect(p, "(");
    def->items = parse_parameters(p, ")");
    def->note = rxj_accept(p, "->") ? rxj_parse_expression(p) : NULL;
}

/* definition: ("@" expression NEWLINE)* ("def" NAME signature | "class" NAME ["(" ... ")"]) suite
 */
rxj_syntax *rxj_parse_definition(rxj_parser *p) {
    struct rxj_syntax *def = rxj_begin_syntax(p, RXJ_PY_CLASS);
    while (rxj_accept(p, "@")) {
        def->head = rxj_parse_expression(p);
        rxj_expect_newline(p);
    }
    if (!rxj_accept(p, "class")) {
        def->kind = RXJ_PY_DEF;
        rxj_expect(p, "def");
    }
    def->loc = p->at->loc;
    def->token = p->at;
    def->text = rxj_expect_name(p);
    if (def->kind == RXJ_PY_DEF)
        parse_signature(p, def);
    else if (rxj_sees(p, "("))
        rxj_parse_expression(p);
    def->body = parse_suite(p);
    return rxj_end_syntax(p, def);
}

static void parse_statement(rxj_parser *p, rxj_syntaxes *into) {
    if (rxj_sees(p, "if"))
        RXJ_PUSH(p->c, *into, parse_if(p));
    else if (rxj_sees(p, "for") || rxj_sees(p, "while"))
        RXJ_PUSH(p->c, *into, parse_loop(p));
    else if (rxj_sees(p, "with"))
        RXJ_PUSH(p->c, *into, parse_with(p));
    else if (rxj_sees(p, "@") || rxj_sees(p, "def") || rxj_sees(p, "class"))
        RXJ_PUSH(p->c, *into, rxj_parse_definition(p));
    else
        parse_line(p, into);
}

/* The part of Python's grammar that TVMScript uses. The readers give it its meaning. */
#pragma once

#include "ir/script/lexer.h"

/* How deeply expressions and statements may nest, so that walking them fits a small stack. */
enum { RXJ_MAX_NESTING = 600 };

typedef const struct rxj_syntax rxj_syntax;
typedef RXJ_VEC(rxj_syntax *) rxj_syntaxes;

typedef enum rxj_syntax_kind {
    RXJ_PY_NAME,   /* text */
    RXJ_PY_NUMBER, /* text */
    RXJ_PY_STRING, /* text */
    RXJ_PY_ELLIPSIS,
    RXJ_PY_MEMBER,    /* head.text */
    RXJ_PY_CALL,      /* head(items) */
    RXJ_PY_KEYWORD,   /* text=head */
    RXJ_PY_STARRED,   /* *head */
    RXJ_PY_INDEX,     /* head[items] */
    RXJ_PY_SLICE,     /* head:note:value, each of which may be NULL */
    RXJ_PY_TUPLE,     /* items */
    RXJ_PY_LIST,      /* items */
    RXJ_PY_DICT,      /* items: keys and values in turn */
    RXJ_PY_UNARY,     /* text head */
    RXJ_PY_BINARY,    /* head text value */
    RXJ_PY_CONDITION, /* head if note else value */
    RXJ_PY_LAMBDA,    /* lambda items: value */

    RXJ_PY_ASSIGN,   /* head: note = value, in which `note` or `value` may be NULL */
    RXJ_PY_EVALUATE, /* value */
    RXJ_PY_SIMPLE,   /* text value, note: pass, break, continue, return or assert */
    RXJ_PY_FOR,      /* for head in value: body */
    RXJ_PY_WHILE,    /* while value: body */
    RXJ_PY_IF,       /* if value: body else: items */
    RXJ_PY_WITH,     /* with value as head: body */
    RXJ_PY_DEF,      /* @head def text[value](items) -> note: body */
    RXJ_PY_PARAM,    /* text: note */
    RXJ_PY_CLASS,    /* @head class text: body */
} rxj_syntax_kind;

struct rxj_syntax {
    rxj_syntax_kind kind;
    int16_t depth;
    bool is_outer; /* written outside the module, so it sees no function's names */
    rxj_loc loc;
    const char *text;
    const rxj_token *token; /* of a def: its name */
    rxj_syntax *head, *note, *value;
    rxj_syntaxes items, body;
};

static inline bool rxj_is_sequence(rxj_syntax *node) {
    return node->kind == RXJ_PY_LIST || node->kind == RXJ_PY_TUPLE;
}

typedef struct rxj_parser {
    rxj_context *c;
    const rxj_token *at;
    int32_t nesting;
    bool is_outer;
} rxj_parser;

bool rxj_sees(const rxj_parser *p, const char *text);
bool rxj_accept(rxj_parser *p, const char *text);
void rxj_expect(rxj_parser *p, const char *text);
const char *rxj_expect_name(rxj_parser *p);
void rxj_expect_newline(rxj_parser *p);

/* A node that starts at the current token; and the same node once its children are set. */
struct rxj_syntax *rxj_begin_syntax(rxj_parser *p, rxj_syntax_kind kind);
rxj_syntax *rxj_end_syntax(rxj_parser *p, struct rxj_syntax *node);

rxj_syntax *rxj_parse_expression(rxj_parser *p);

/* A tuple, if there is a comma. With `as_targets`, it stops before `in`. */
rxj_syntax *rxj_parse_expressions(rxj_parser *p, bool as_targets);

/* What an assignment assigns to. None for any other statement. */
rxj_syntaxes rxj_targets_of(rxj_syntax *stmt);

/* As += is. */
bool rxj_is_augmented_assignment(const rxj_token *token);

/* The first token past the line of `header` and the lines that are indented under it. */
const rxj_token *rxj_end_of_block(const rxj_token *header);

/* A decorated def or class. */
rxj_syntax *rxj_parse_definition(rxj_parser *p);

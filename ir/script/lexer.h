/* Python's tokens. */
#pragma once

#include "ir/containers.h"

typedef enum rxj_token_kind {
    RXJ_TOKEN_NAME,
    RXJ_TOKEN_NUMBER,
    RXJ_TOKEN_STRING, /* with its prefix and quotes */
    RXJ_TOKEN_SYMBOL,
    RXJ_TOKEN_NEWLINE, /* the end of a logical line that is not blank */
    RXJ_TOKEN_END,
} rxj_token_kind;

typedef struct rxj_token {
    rxj_token_kind kind;
    int32_t indent; /* of its logical line; -1 at the end */
    rxj_loc loc;
    const char *text;
    size_t size;
} rxj_token;

static inline bool rxj_ends_line(const rxj_token *token) {
    return token->kind == RXJ_TOKEN_NEWLINE || token->kind == RXJ_TOKEN_END;
}

/* The tokens of `text`, which stands at `loc` and is followed by a NUL. The last
 * two are a newline, unless there is no other, and the end. */
const rxj_token *rxj_tokenize(rxj_context *c, const char *text, size_t size, rxj_loc loc);

/* The text of a string token, with its escapes resolved. */
rxj_string rxj_string_value(rxj_context *c, const rxj_token *token);

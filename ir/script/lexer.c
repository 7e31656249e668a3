#include "ir/script/lexer.h"

#include <stdlib.h>

typedef struct lexer {
    rxj_context *c;
    const char *start, *at, *end;
    rxj_loc start_loc;
    int32_t indent;
    RXJ_VEC(rxj_token) tokens;
    RXJ_VEC(const char *) brackets;
} lexer;

static const char *const long_symbols[] = {
    "**=", "//=", ">>=", "<<=", "...", "->", "**", "//", "<<", ">>", "<=", ">=",
    "==",  "!=",  "+=",  "-=",  "*=",  "/=", "%=", "&=", "|=", "^=", ":=",
};

static bool is_digit(char ch) {
    return ch >= '0' && ch <= '9';
}

static bool is_name_byte(char ch) {
    return is_digit(ch) || ch == '_' || ((ch | 0x20) >= 'a' && (ch | 0x20) <= 'z') || (ch & 0x80);
}

static bool is_line_end(char ch) {
    return ch == '\n' || ch == '\r';
}

static bool is_quote(char ch) {
    return ch == '"' || ch == '\'';
}

/* Latin-1's signs and the general punctuation: the no-break spaces, curly quotes and dashes that
 * web pages and word processors put in. No name has them. */
static bool is_typographic(const char *at) {
    return rxj_starts_with(at, "\xC2") || rxj_starts_with(at, "\xE2\x80");
}

static size_t quote_size(const char *at) {
    return at[1] == at[0] && at[2] == at[0] ? 3 : 1;
}

static rxj_loc loc_of(const lexer *l, const char *at) {
    return l->start_loc + (size_t)(at - l->start);
}

static void add(lexer *l, rxj_token_kind kind, const char *start) {
    RXJ_PUSH(l->c, l->tokens, {kind, l->indent, loc_of(l, start), start, (size_t)(l->at - start)});
}

static void end_line(lexer *l) {
    if (l->tokens.count && RXJ_LAST(l->tokens).kind != RXJ_TOKEN_NEWLINE)
        add(l, RXJ_TOKEN_NEWLINE, l->at);
}

static void measure_indent(lexer *l) {
    l->indent = 0;
    for (; l->at < l->end && (*l->at == ' ' || *l->at == '\t') && l->indent < INT32_MAX - 8;
         l->at++)
        l->indent = *l->at == ' ' ? l->indent + 1 : l->indent / 8 * 8 + 8;
}

static void lex_string(lexer *l, const char *start) {
    const char *opening = l->at;
    size_t size = quote_size(opening);
    const char stops[] = {*opening, '\\', size == 3 ? '\0' : '\r', '\n', '\0'};
    for (l->at += size; (l->at += strcspn(l->at, stops)) < l->end && !is_line_end(*l->at);
         l->at++) {
        if (*l->at == '\\' && l->at[1]) {
            l->at += rxj_starts_with(l->at + 1, "\r\n") ? 2 : 1;
        } else if (strncmp(l->at, opening, size) == 0) {
            l->at += size;
            add(l, RXJ_TOKEN_STRING, start);
            return;
        }
    }
    rxj_fail(l->c, loc_of(l, start), "this string never ends");
}

static void lex_number(lexer *l) {
    const char *start = l->at;
    bool is_hex = (start[1] | 0x20) == 'x';
    while (is_name_byte(*l->at) || *l->at == '.' ||
           ((*l->at == '+' || *l->at == '-') && (l->at[-1] | 0x20) == 'e' && !is_hex))
        l->at++;
    add(l, RXJ_TOKEN_NUMBER, start);
}

static void lex_name(lexer *l) {
    const char *start = l->at;
    while (is_name_byte(*l->at) && !is_typographic(l->at))
        l->at++;
    size_t size = (size_t)(l->at - start);
    if (size == 0)
        rxj_fail(l->c, loc_of(l, start),
                 "a typographic space, quote or dash is not Python\nnote: retype this character");
    if (l->at < l->end && is_quote(*l->at) && size <= 2 && strspn(start, "rbufRBUF") == size)
        lex_string(l, start);
    else
        add(l, RXJ_TOKEN_NAME, start);
}

static void lex_symbol(lexer *l) {
    const char *start = l->at++;
    if (*start == '\x1B')
        rxj_fail(l->c, loc_of(l, start),
                 "this is a terminal's colour code\nnote: save what mod.script() returns, not what "
                 "mod.show() prints");
    for (size_t i = 0; l->at == start + 1 && i < RXJ_COUNT(long_symbols); i++)
        if (*start == long_symbols[i][0] && rxj_starts_with(start, long_symbols[i]))
            l->at = start + strlen(long_symbols[i]);
    if (strchr("([{", *start))
        RXJ_PUSH(l->c, l->brackets, start);
    if (strchr(")]}", *start) && l->brackets.count)
        l->brackets.count--;
    add(l, RXJ_TOKEN_SYMBOL, start);
}

static void lex_next(lexer *l) {
    char ch = *l->at;
    if (is_line_end(ch) && !l->brackets.count) {
        end_line(l);
        l->at++;
        measure_indent(l);
    } else if (ch == ' ' || ch == '\t' || ch == '\f' || is_line_end(ch)) {
        l->at++;
    } else if (ch == '#') {
        l->at += strcspn(l->at, "\r\n");
    } else if (ch == '\\' && is_line_end(l->at[1])) {
        l->at += rxj_starts_with(l->at + 1, "\r\n") ? 3 : 2;
    } else if (is_quote(ch)) {
        lex_string(l, l->at);
    } else if (is_digit(ch) || (ch == '.' && is_digit(l->at[1]))) {
        lex_number(l);
    } else if (is_name_byte(ch)) {
        lex_name(l);
    } else {
        lex_symbol(l);
    }
}

const rxj_token *rxj_tokenize(rxj_context *c, const char *text, size_t size, rxj_loc loc) {
    const char *end = text + size;
    if (memchr(text, '\0', size))
        rxj_fail(c, 0, "this is not UTF-8 text: it has NUL bytes\nnote: save the module as UTF-8");
    lexer l = {.c = c, .start = text, .at = text, .end = end, .start_loc = loc};
    measure_indent(&l);
    while (l.at < end)
        lex_next(&l);
    if (l.brackets.count)
        rxj_fail(c, loc_of(&l, RXJ_LAST(l.brackets)), "this bracket is never closed");
    l.at = end;
    end_line(&l);
    l.indent = -1;
    add(&l, RXJ_TOKEN_END, end);
    return l.tokens.at;
}

/* Appends what the escape after a backslash stands for, and returns its end. */
static const char *unescape(rxj_context *c, const char *at, rxj_string *out) {
    static const char letters[] = "\\'\"ntrabfv", meanings[] = "\\'\"\n\t\r\a\b\f\v";
    const char *letter = strchr(letters, *at);
    char digits[3] = "";
    if (letter) {
        rxj_append_bytes(c, out, &meanings[letter - letters], 1);
        return at + 1;
    }
    if (is_line_end(*at))
        return at + (rxj_starts_with(at, "\r\n") ? 2 : 1);
    if (*at == 'x' && strspn(at + 1, "0123456789abcdefABCDEF") >= 2) {
        char byte = (char)strtol(memcpy(digits, at + 1, 2), NULL, 16);
        rxj_append_bytes(c, out, &byte, 1);
        return at + 3;
    }
    rxj_append(c, out, "\\");
    return at;
}

rxj_string rxj_string_value(rxj_context *c, const rxj_token *token) {
    size_t prefix = strcspn(token->text, "\"'"), quotes = quote_size(token->text + prefix);
    bool is_raw = memchr(token->text, 'r', prefix) || memchr(token->text, 'R', prefix);
    const char *at = token->text + prefix + quotes, *end = token->text + token->size - quotes;
    rxj_string out = {rxj_alloc(c, token->size + 1, 1), 0, token->size + 1};
    while (at < end) {
        const char *escape = is_raw ? NULL : memchr(at, '\\', (size_t)(end - at));
        rxj_append_bytes(c, &out, at, (size_t)((escape ? escape : end) - at));
        at = escape ? unescape(c, escape + 1, &out) : end;
    }
    return out;
}

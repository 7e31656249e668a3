#include "sizes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SIZE = 8, UNKNOWN = -1 };

/* What the signature says of one dimension's text. */
typedef struct uses {
    bool any;
    int64_t size;  /* in a value that is already there, or UNKNOWN */
    int64_t small; /* a default within every bound */
} uses;

static int64_t size_in(const rxj_value *value, int rank, int axis) {
    if (value->kind == RXJ_TENSOR && value->tensor.ndim == rank)
        return value->tensor.shape[axis];
    if (value->kind == RXJ_SHAPE && value->shape.rank == (size_t)rank)
        return value->shape.dims[axis];
    return UNKNOWN;
}

static uses find_uses(const signature *opened, const char *text) {
    uses found = {.size = UNKNOWN, .small = DEFAULT_SIZE};
    for (size_t i = 0; i < opened->count; i++) {
        const rxj_parameter *parameter = opened->parameters[i];
        for (int axis = 0; parameter->dims && axis < parameter->count; axis++) {
            const rxj_dimension *dim = &parameter->dims[axis];
            if (dim->size >= 0 || strcmp(dim->text, text) != 0)
                continue;
            found.any = true;
            if (found.size == UNKNOWN)
                found.size = size_in(&opened->values[i], parameter->count, axis);
            if (dim->bound >= 0 && dim->bound < found.small)
                found.small = dim->bound;
        }
    }
    return found;
}

bool check_chosen_sizes(const signature *opened, const options *asked) {
    for (size_t i = 0; i < asked->dim_count; i++)
        if (!find_uses(opened, asked->dims[i].name).any)
            return fail("--dim: no parameter of %s has a dimension '%s'", opened->function->name,
                        asked->dims[i].name);
    return true;
}

typedef struct formula {
    const signature *opened;
    const options *asked;
    const char *at;
    bool failed;
} formula;

static int64_t known_size(const formula *f, const char *text) {
    int64_t size = find_uses(f->opened, text).size;
    for (size_t i = f->asked->dim_count; size == UNKNOWN && i-- > 0;)
        if (strcmp(f->asked->dims[i].name, text) == 0)
            size = f->asked->dims[i].size;
    return size;
}

static bool consume(formula *f, const char *token) {
    f->at += strspn(f->at, " ");
    if (strncmp(f->at, token, strlen(token)) != 0)
        return false;
    f->at += strlen(token);
    return true;
}

static int64_t sum(formula *f);

/* factor = "(" sum ")" | number | symbol */
static int64_t factor(formula *f) {
    if (consume(f, "(")) {
        int64_t inner = sum(f);
        if (!consume(f, ")"))
            f->failed = true;
        return inner;
    }
    const char *start = f->at;
    while (isalnum((unsigned char)*f->at) || *f->at == '_')
        f->at++;
    f->failed |= f->at == start;
    if (isdigit((unsigned char)*start))
        return strtoll(start, NULL, 10);
    char *symbol = need(strndup(start, (size_t)(f->at - start)));
    int64_t size = known_size(f, symbol);
    if (size == UNKNOWN)
        size = find_uses(f->opened, symbol).small;
    free(symbol);
    return size;
}

static int64_t apply(formula *f, char operation, int64_t a, int64_t b) {
    int64_t result = 0;
    switch (operation) {
    case '+': f->failed |= __builtin_add_overflow(a, b, &result); return result;
    case '-': f->failed |= __builtin_sub_overflow(a, b, &result); return result;
    case '*': f->failed |= __builtin_mul_overflow(a, b, &result); return result;
    default:
        /* C's division is Python's only where neither side is negative. */
        f->failed |= a < 0 || b <= 0;
        return b > 0 ? a / b : 0;
    }
}

/* product = factor {("*" | "//") factor} */
static int64_t product(formula *f) {
    int64_t value = factor(f);
    for (;;) {
        if (consume(f, "*"))
            value = apply(f, '*', value, factor(f));
        else if (consume(f, "//"))
            value = apply(f, '/', value, factor(f));
        else
            return value;
    }
}

/* sum = product {("+" | "-") product} */
static int64_t sum(formula *f) {
    int64_t value = product(f);
    for (;;) {
        if (consume(f, "+"))
            value = apply(f, '+', value, product(f));
        else if (consume(f, "-"))
            value = apply(f, '-', value, product(f));
        else
            return value;
    }
}

bool choose_size(const signature *opened, const options *asked, const rxj_parameter *parameter,
                 int axis, int64_t *out) {
    if (!parameter->dims) {
        *out = DEFAULT_SIZE;
        return true;
    }
    const rxj_dimension *dim = &parameter->dims[axis];
    formula f = {opened, asked, dim->text};
    *out = dim->size >= 0 ? dim->size : known_size(&f, dim->text);
    if (*out >= 0)
        return true;
    *out = sum(&f);
    if (f.failed || *f.at || *out < 0)
        return fail("%s: cannot choose a size for %s's dimension %s; give --dim '%s=SIZE'",
                    opened->function->name, parameter->name, dim->text, dim->text);
    return true;
}

/* What the table of operators has for each, and what a definition needs of the module around it. */
#pragma once

#include "ir/relax.h"

typedef struct rxj_definition rxj_definition;

typedef enum rxj_operator_trait {
    RXJ_EXTENSION = 1 << 0,   /* TVM has no operator of this name */
    RXJ_GIVES_TUPLE = 1 << 1, /* even of one tensor */
    RXJ_RANDOM = 1 << 2,      /* two calls with the same arguments differ */
} rxj_operator_trait;

typedef const struct rxj_operator_row {
    const char *name;       /* without "R." */
    const char *parameters; /* as Python has them: "x axis=None keepdims=False" */
    /* Returns the result, or else what rxj_results returns. */
    rxj_buffer *(*define)(rxj_definition *d);
    int variant;             /* for a definition that serves several rows */
    const char *on_floats;   /* an elementwise operator's formula, in terms of its parameters */
    const char *on_integers; /* and for integers and bools, if it takes them */
    unsigned traits;
} rxj_operator_row;

/* On a kernel: its threads are independent only if what it writes overlaps no other argument. Where
 * that cannot be arranged, one thread runs it. */
#define RXJ_ASSUMES_APART_ATTR "relaxjit.assumes_apart"

/* Where the code for a call goes. */
typedef struct rxj_site {
    /* Gives a kernel its place in the module, and returns the global that names it. */
    rxj_expr *(*add_kernel)(struct rxj_kernel *kernel, void *data);
    void *data;
    rxj_program *program; /* which gets a function for each loop of the host's */
    rxj_func *func;       /* which has the call */
    bool is_on_gpu;
} rxj_site;

/* Several modules as one. */
#pragma once

#include "ir/relax.h"

typedef struct rxj_link_part {
    const rxj_program *program;
    const rxj_source *source;
    const char *name; /* for its `main`, and before its other public names; or NULL */
} rxj_link_part;

/* Gives `c` a source that has all of theirs. The outcome shares their texts and constants. */
const rxj_program *rxj_link(rxj_context *c, const rxj_link_part *parts, size_t count);

/* What a module offers to the others. A name that two prim funcs had stands for no kernel. */
typedef struct rxj_export {
    const char *symbol;
    rxj_func *func;
    rxj_kernel *kernel;
} rxj_export;

/* Makes each call of a packed function whose name is among `exports` a call within the module. */
const rxj_program *rxj_resolve_calls(rxj_context *c, const rxj_program *program,
                                     const rxj_table *exports);

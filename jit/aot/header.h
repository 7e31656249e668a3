/* The C header of a built library. */
#pragma once

#include "jit/aot/level.h"

typedef struct rxj_header_facts {
    const char *prefix;
    rxj_levels levels;
    const rxj_executable *signatures;
    rxj_names entries;        /* what follows the prefix in each entry point's symbol */
    const rxj_table *stored;  /* the entry points whose weights the library has, by name */
    const char *weights_file; /* NULL if there is none */
} rxj_header_facts;

rxj_string rxj_write_header(rxj_context *c, const rxj_header_facts *facts);

/* Makes the host module a library (runtime/library.h): one that describes itself, reaches the
 * runtime through imports, and exports only names with a prefix. */
#pragma once

#include "codegen/codegen.h"
#include "runtime/library.h"

typedef RXJ_VEC(const DLTensor *) rxj_tensor_list;

typedef struct rxj_library_contents {
    rxj_string manifest;
    rxj_names functions; /* by their symbols so far */
    rxj_names entries;   /* what follows the prefix in each entry point's symbol */
    rxj_tensor_list constants;

    /* Of a built library. The first level's store is that of all. */
    const struct rxj_library_contents *better;
    const rxj_pack_site *store;
    RXJ_VEC(int64_t) constant_offsets;
} rxj_library_contents;

/* Gives a body to each function of the runtime that the module declares, and returns their names.
 */
rxj_names rxj_emit_imports(rxj_unit *unit);

/* Defines `prefix`library, and the entry points. */
void rxj_emit_library(rxj_unit *unit, const char *prefix, const rxj_library_contents *contents);

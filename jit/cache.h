/* The object cache: what compiling a module gave, kept on disk for the next process. */
#pragma once

#include "codegen/host/library.h"
#include "jit/cache_folder.h"
#include "jit/pieces.h"

/* A library, ready to be loaded. */
typedef struct rxj_compiled {
    rxj_objects objects;
    rxj_tensor_list constants; /* they stay in the module, out of the objects */
} rxj_compiled;

/* The place of one module, with one config, on this CPU. */
typedef struct rxj_cache_slot {
    rxj_cache_folder folder;
    const char *key;           /* NULL if the outcome is not to be cached */
    rxj_tensor_list constants; /* all that the module has */
} rxj_cache_slot;

rxj_cache_slot rxj_find_cache_slot(const rxj_pass_context *p, const rxj_module *module);

/* There are no objects on a miss. */
rxj_compiled rxj_fetch_compiled(rxj_context *c, const rxj_cache_slot *slot);
void rxj_keep_compiled(rxj_context *c, const rxj_cache_slot *slot, rxj_compiled compiled);

/* Of the sources that this library was built from. The build writes it. */
extern const char rxj_sources_digest[];

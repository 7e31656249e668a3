/* Gathers what a built library keeps in its pack: the constants, and the weights of each level. */
#pragma once

#include "jit/aot/level.h"
#include "runtime/weights/writer.h"

typedef struct rxj_storing {
    rxj_context *c;
    const rxj_build_options *options;
    rxj_pack_writer *writer;
    rxj_string digests; /* of all that it has */
    bool *taken;        /* for each of the given tensors */
    bool mixes;         /* a function has both given and attached weights */
    bool is_empty;
    rxj_table stored; /* the functions whose weights it has, by their entry points' names */
} rxj_storing;

rxj_storing rxj_begin_storing(rxj_context *c, const rxj_build_options *options);

/* Stores what the level needs, and returns all of its description but `entries`. */
rxj_library_contents rxj_store_level(rxj_storing *s, const rxj_level *level,
                                     const rxj_executable *signatures, rxj_names imports);

/* Where the library finds the pack, or NULL if that is empty. Also adds any warning. */
const rxj_pack_site *rxj_end_storing(rxj_storing *s, rxj_string *warnings);

/* Gives a pack that is not inside the library to the host. */
void rxj_hand_over_store(const rxj_storing *s);

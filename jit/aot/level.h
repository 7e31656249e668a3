/* The code for one of the CPUs that a library is built for. */
#pragma once

#include "jit/generate.h"
#include "jit/manifest.h"
#include "runtime/executable.h"

typedef struct rxj_level {
    rxj_pass_context p;
    const rxj_program *source;
    rxj_generated made;
    const char *suffix; /* of its functions' symbols */
} rxj_level;

typedef RXJ_VEC(rxj_level *) rxj_levels;

/* One for each CPU that the config names, with the least demanding first. All their code ends up in
 * that one's module, optimised. */
rxj_levels rxj_generate_levels(rxj_context *c, const rxj_program *program,
                               const rxj_config *config);

/* As rxj_describe_library, for a `program` that is the level's own but for its attributes. */
rxj_library_contents rxj_describe_level(const rxj_level *level, const rxj_program *program,
                                        rxj_names imports);

/* What a loader would make of the level, but without code. It lasts until rxj_protect ends. */
const rxj_executable *rxj_signatures_of(const rxj_level *level);

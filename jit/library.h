/* Compiled modules as libraries, for each way of loading one. */
#pragma once

#include "jit/manifest.h"
#include "jit/module.h"
#include "jit/pipeline.h"

/* Lowers and generates a library that has its constants inside it, and a symbol for each entry
 * point. */
rxj_generated rxj_generate_library(rxj_pass_context *p, const rxj_program *program,
                                   const char *prefix);

/* What follows the prefix in those symbols. */
rxj_names rxj_entry_symbols(rxj_context *c, const rxj_program *program);

void rxj_require_prefix(rxj_context *c, const char *prefix);

/* Code reaches its data through 32-bit offsets, so a library holds only so many bytes. */
#define RXJ_MOST_INSIDE ((int64_t)3 << 29)
void rxj_require_room(rxj_context *c, int64_t bytes);

/* Throws `status`, if it is an error. */
static inline void rxj_check(rxj_context *c, rxj_status status) {
    if (status)
        rxj_throw(c, status);
}

/* Refuses a CPU whose code this process could not even load. */
void rxj_require_this_architecture(const rxj_pass_context *p);

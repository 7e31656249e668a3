/* Tells whether weights that one piece of code has packed are what another expects. */
#pragma once

#include "ir/relax.h"

/* A module of all that `func` calls, with no entry point. */
rxj_program *rxj_callees_of(rxj_context *c, const rxj_program *program, rxj_func *func);

/* A digest of `facts`, and of all that decides what the lowered bind step gives for its weights.
 * `bind` may be NULL. */
const char *rxj_fingerprint(rxj_context *c, const rxj_program *program, rxj_func *bind,
                            rxj_string facts);

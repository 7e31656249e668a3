#pragma once

#include "ir/relax.h"

/* Refuses a module that later stages could not trust: a name used where it has no value, a call
 * that can never fit its callee, a tensor past the end of its storage or read after its kill. */
void rxj_verify(rxj_context *c, const rxj_program *program);

/* The same for one prim func. */
void rxj_verify_kernel(rxj_context *c, rxj_kernel *kernel);

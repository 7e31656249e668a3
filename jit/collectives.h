/* What the runtime has to know of a module to keep its ranks in step. */
#pragma once

#include "codegen/codegen.h"

/* Whether a lowered function, or any that it names, calls one of the runtime's collectives. */
bool rxj_has_collectives(rxj_context *c, const rxj_unit *unit, rxj_func *func);

/* Never 0. It is the same on every machine, whatever the weights and the file's name. */
int64_t rxj_module_digest(rxj_context *c, const rxj_program *source);

#pragma once

#include "codegen/codegen.h"

/* Exports each entry point by tvm-ffi's convention too. `library` is the rxj_library's symbol.
 * Code that `runs_here` knows where this machine's runtime is, and looks there last. */
void rxj_emit_tvm_ffi(rxj_unit *unit, const char *library, rxj_names entries, bool runs_here);

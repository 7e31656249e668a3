/* Writes the manifest that runtime/library.h lays out. */
#pragma once

#include "codegen/host/library.h"
#include "jit/generate.h"

/* All but `entries`. */
rxj_library_contents rxj_describe_library(const rxj_program *source, const rxj_generated *made,
                                          const rxj_config *config, rxj_names imports);

/* The name under which callers find a public function. */
const char *rxj_entry_name(rxj_func *entry);

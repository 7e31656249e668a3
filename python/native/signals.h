/* Letting signals stop a compile, and keeping them from stopping a write. */
#pragma once

#include "binding.h"

typedef struct compiling {
    rxj_config *config;
    PyThreadState *thread;
    double looked; /* when, for signals */
} compiling;

/* Around a function that takes `config`, which runs without the GIL. Meanwhile Python's signal
 * handlers run, and an exception of theirs ends it. Ending is as `resumed`. */
void begin_compiling(compiling *state, rxj_config *config);
bool end_compiling(compiling *state, rxj_status status);

extern PyMethodDef signal_methods[];

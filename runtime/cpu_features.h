#pragma once

#include <stdbool.h>

/* Whether this machine has a feature that a library may need, by LLVM's name for it. */
bool rxj_cpu_has(const char *feature);

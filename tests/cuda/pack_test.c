/* The same tests as on the CPU. */
#include "tests/cuda/as_default_target.h"

#include "tests/runtime/pack_test.c" /* NOLINT(bugprone-suspicious-include) */

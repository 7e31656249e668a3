/* The same tests as on the CPU. */
#include "tests/cuda/as_default_target.h"

#include "tests/aot/weights_test.c" /* NOLINT(bugprone-suspicious-include) */

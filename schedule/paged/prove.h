/* Proves that a module's kernel computes the attention that ours does. */
#pragma once

#include "schedule/paged/calls.h"

/* NULL if `kernel`, called as the argument `which` of the cache, is proved to do its part of that;
 * or else what stands in the way. The first five members of `call` are set. If it has a rotation
 * without a cosine, a proof leaves the kernel's own there; else the kernel's must be that one.
 *
 * A score of -50,000 or less that the kernel gives to a hidden key counts as minus infinity. */
const char *rxj_attention_obstacle(rxj_paged_call call, rxj_paged_argument which,
                                   rxj_kernel *kernel);

/* Runs a bind step while building. The library's own code may be for a CPU that is not here, so the
 * step is compiled once more, as it was scheduled, for this machine. */
#pragma once

#include "jit/aot/level.h"
#include "runtime/instance.h"

/* Binds `weights` to the public function `func`, whose signature `entry` has. Unless `packs`, they
 * are only checked, and stay as they are given. The caller releases `*made` in any case. */
void rxj_bind_here(const rxj_level *level, rxj_func *func, const rxj_entry *entry,
                   const rxj_value *weights, bool packs, rxj_bound *made);

/* Telling the host how far a compile is, which is also where it can be stopped. */
#pragma once

#include "jit/target.h"

/* Pauses, tells the config's observer if it has one, and fails with its error. While the step goes
 * on taking memory from the context, the same is done again now and then. */
void rxj_tell_progress(const rxj_pass_context *p, const char *step, size_t done, size_t total);

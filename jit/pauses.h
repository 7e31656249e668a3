/* A thread that is inside LLVM may hold its locks, and uses its static objects. So `fork` and
 * `exit` wait until each compile comes to a pause: between two steps, or in the host's own code. */
#pragma once

#include "ir/context.h"

/* rxj_protect, for work that may use LLVM. */
rxj_status rxj_protect_compile(rxj_context *c, void (*work)(rxj_context *, void *), void *data);

/* Around a wait, or a call of the host's code. Resuming fails if another thread has begun to exit.
 */
unsigned rxj_pause_compile(void);
rxj_status rxj_resume_compile(unsigned paused);

/* Resumes, and throws `status` or else resuming's own error. */
void rxj_resume_or_throw(rxj_context *c, unsigned paused, rxj_status status);

/* Whether any thread has begun to exit, so that LLVM's static objects may be gone. */
bool rxj_is_exiting(void);

/* Has an exit from any thread wait before it destroys the static objects that LLVM has by now. */
void rxj_watch_for_exit(void);

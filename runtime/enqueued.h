/* The memory of calls that return before they have run.
 *
 * A block goes back to its pool while work on it may be pending. That is safe as long as it is next
 * used on the same stream, so each stream has a pool of its own. A captured call can be replayed at
 * any time, so it keeps a pool, an arena and its weights to itself. */
#pragma once

#include "runtime/instance.h"

/* Gives the call in progress its memory. `weights` is the kept tuple that it reads. */
rxj_status rxj_begin_enqueued(rxj_instance *instance, const rxj_value *weights);

/* Launches the rest. It waits only if the call uses memory that another instance could reuse. */
rxj_status rxj_finish_enqueued(rxj_instance *instance);

/* Gives the instance its own memory back, whether or not the call has begun. */
void rxj_end_enqueued(rxj_instance *instance);

void rxj_release_stream_memory(rxj_instance *instance);

/* An instance's resources, and the bracket around each use of them. */
#pragma once

#include "runtime/instance.h"

/* Around each use of an instance. Ending takes the status of that use, and gives the final one. */
rxj_status rxj_begin_use(rxj_instance *instance);
rxj_status rxj_end_use(rxj_instance *instance, rxj_status status);

/* The two halves of ending, for a change that must wait until nothing more can fail. */
rxj_status rxj_clean_up_use(rxj_instance *instance, rxj_status status);
void rxj_unlock_instance(rxj_instance *instance);

void rxj_reset_times(rxj_instance *instance);

/* A use that enqueues on a CUDA stream, if one is given. */
rxj_status rxj_begin_use_on(rxj_instance *instance, void *stream);

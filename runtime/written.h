/* Bound weights that calls write to. They are an instance's state, so no two instances share one.
 * The caller releases what these make in any case. */
#pragma once

#include "runtime/instance.h"

/* Before the bind step, while `prepared` has the weights as given: gives those that may be written
 * data of their own, which the step passes on, and lists them in `written`. */
rxj_status rxj_list_written(rxj_instance *instance, const rxj_function *function, rxj_bound *bound);

/* For weights that are passed with a call, once it is done: the data of those that it may have
 * written goes back from `gathered`, their tuple on the device, to the tensors of `given` that are
 * elsewhere. */
rxj_status rxj_write_back(rxj_instance *instance, const rxj_function *function,
                          const rxj_value *given, const rxj_value *gathered);

/* The same weights as `from`, with copies of those that may be written. */
rxj_status rxj_bound_copy(rxj_instance *instance, const rxj_bound *from, rxj_bound *made);

void rxj_bound_release(rxj_bound *bound);

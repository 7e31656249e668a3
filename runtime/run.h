/* The way into compiled code, for a call or a bind step. */
#pragma once

#include "runtime/instance.h"

/* These begin a use of the instance, as rxj_begin_use_on does, that is a call. */
rxj_status rxj_begin_call(rxj_instance *instance, void *stream);
rxj_status rxj_enter_function(rxj_instance *instance, const rxj_function *function, void *stream);

/* What is called from here may use a little of the stack without a check. */
void rxj_trust_stack(rxj_instance *instance);

/* Runs `code` on `args`, followed by the fields of `tuple`. */
rxj_status rxj_run(rxj_instance *instance, rxj_native *code, const rxj_value *args, size_t count,
                   const rxj_value *tuple, rxj_value *result);

/* Finds a function's weights among named tensors. */
#pragma once

#include "runtime/status.h"

typedef struct rxj_found_weights {
    rxj_value *values;         /* one for each weight, and then the fields of tuples */
    size_t given, defaulted;   /* how many are from the tensors, and how many are attached ones */
    const rxj_parameter *lack; /* the first for which there is neither, or NULL */
} rxj_found_weights;

/* `tensors` may be NULL. The values borrow from them, and the caller frees `out->values` in any
 * case. If `ever_taken` is not NULL, it gets a true for each tensor that is used. */
rxj_status rxj_find_weights(const rxj_function *function, const rxj_tensors *tensors,
                            bool *ever_taken, rxj_found_weights *out);

/* An error unless it lacks none. */
rxj_status rxj_require_all_weights(const rxj_function *function, const rxj_found_weights *found);

/* Functions that take the same weights, as a decoder's prefill and its step do, hold them once. */
#pragma once

#include "runtime/instance.h"

/* Points each tensor in `prepared`, which is to be the binding of `entry`, at the data of an equal
 * one that another function of the instance has bound. Only on the CPU, and only for functions that
 * write to no weight. */
void rxj_drop_duplicates(rxj_instance *instance, const rxj_entry *entry, rxj_value *prepared);

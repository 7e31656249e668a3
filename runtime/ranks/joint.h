/* What an instance's calls do about its world. */
#pragma once

#include "runtime/executable.h"

/* Makes the use in progress joint work, unless it is already or the instance is alone. `entry` is
 * NULL for a collective that is reached in another way than through an entry that has one. */
rxj_status rxj_join_call(rxj_instance *instance, const rxj_entry *entry);

/* Gives the outcome of all the ranks, if the use is joint work. */
rxj_status rxj_end_joint_call(rxj_instance *instance, rxj_status status);

/* The defaults that give ranks on one machine equal shares of it: `threads` if that is not 0, and
 * `device` if that is not RXJ_CURRENT_DEVICE. */
size_t rxj_threads_of_rank(const struct rxj_world *world, size_t threads);
rxj_status rxj_device_of_rank(const struct rxj_world *world, const rxj_cudart *cuda, int *device);

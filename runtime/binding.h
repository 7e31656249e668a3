/* The ways in which an instance gets its weights. */
#pragma once

#include "runtime/instance.h"

static inline rxj_bound *rxj_binding_of(rxj_instance *instance, const rxj_entry *entry) {
    return &instance->bindings[entry - instance->executable->entries];
}

/* A tuple of the weights on the device, which may share their data. The caller releases it in any
 * case. */
rxj_status rxj_gather_weights(rxj_instance *instance, const rxj_entry *entry,
                              const rxj_value *weights, rxj_value *gathered);

/* Turns the gathered weights into the tuple that the entry takes after its inputs. */
rxj_status rxj_prepare_weights(rxj_instance *instance, const rxj_entry *entry, rxj_value *prepared);

/* Binds the weights that the executable itself has, during a use of the instance. */
rxj_status rxj_bind_own(rxj_instance *instance, const rxj_entry *entry);

/* Makes a binding that the instance does not keep, so `entry` need not be its executable's. The
 * caller releases `*made` in any case. */
rxj_status rxj_bind_aside(rxj_instance *instance, const rxj_entry *entry, const rxj_value *weights,
                          rxj_bound *made);

/* Tensors' data: where it is allocated, and its copies within and between the host and a device.
 * On a device a copy is only started, so whoever asks for one also calls rxj_wait. */
#pragma once

#include "runtime/instance.h"

/* A storage on `device`, which is the CPU or the instance's. */
rxj_status rxj_storage_create(rxj_instance *instance, DLDevice device, int64_t bytes,
                              rxj_value *out);

/* `to` is on `device`, and has room. */
rxj_status rxj_copy_data(rxj_instance *instance, void *to, DLDevice device, const DLTensor *from);

/* Refuses a value with a tensor that the instance cannot read: one that is not compact, or is
 * neither on the CPU nor on its device. */
rxj_status rxj_check_readable(rxj_instance *instance, const rxj_value *value);

/* Gives a kept tensor a copy of its data, on `device`. */
rxj_status rxj_copy_tensor(rxj_instance *instance, DLDevice device, rxj_value *kept);

/* A copy of all of `value` on `device`, which is ready. The caller releases it in any case. */
rxj_status rxj_copy_value(rxj_instance *instance, DLDevice device, const rxj_value *value,
                          rxj_value *made);

/* Copies to `device` the tensors of a kept value that are elsewhere. */
rxj_status rxj_bring(rxj_instance *instance, DLDevice device, rxj_value *kept);

/* Copies the tensors of a kept value whose data is somebody else's: an argument's, a constant's, a
 * weight's or another result's. */
rxj_status rxj_publish(rxj_instance *instance, rxj_value *kept);

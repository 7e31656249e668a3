/* From a pack to an instance's binding. */
#pragma once

#include "runtime/instance.h"
#include "runtime/weights/reader.h"

/* On the CPU the tensors stay in the pack, but for those that calls may write to. `owner` keeps the
 * pack alive; it is taken over in any case, and so is released with the last such tensor. The
 * caller releases `*made` in any case. */
rxj_status rxj_read_binding(rxj_instance *instance, rxj_pack_cursor section, rxj_foreign owner,
                            rxj_bound *made);

/* The same from a file, which is mapped. */
rxj_status rxj_map_binding(rxj_instance *instance, const rxj_entry *entry, const char *path,
                           rxj_bound *made);

rxj_status rxj_save_binding(rxj_instance *instance, const rxj_entry *entry, const rxj_bound *bound,
                            const char *path);

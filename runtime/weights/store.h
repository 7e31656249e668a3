/* A built library's pack, which has its constants and its weights. */
#pragma once

#include "runtime/executable.h"

/* Finds the pack, and gives `executable` its constants. `path` may name the pack's file. */
rxj_status rxj_open_store(rxj_executable *executable, const char *path);

/* Gives an entry any weights that the pack has for it. */
rxj_status rxj_find_stored_weights(rxj_executable *executable, rxj_entry *entry);

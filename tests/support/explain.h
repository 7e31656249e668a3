/* Looking things up in what `explain --json` reports. */
#pragma once

#include "tests/support/run.h"

#include <jansson.h>

/* The list of kernels, which the caller owns. It borrows `module`, and takes over `config`. */
json_t *explained(const rxj_module *module, rxj_config *config);

/* Whether a line of some kernel's plan starts with `words`, its indentation aside. It borrows
 * `module`, and takes over `config`. */
bool plan_has(const rxj_module *module, rxj_config *config, const char *words);

/* The text of `key` in item `index` of the kernel's `list`; "" if there is none. */
const char *explained_text(const json_t *kernel, const char *list, size_t index, const char *key);

/* The way from a module to its lowered form, for a target. */
#pragma once

#include "jit/target.h"

rxj_pass_context rxj_new_pass_context(rxj_context *c, const rxj_config *config);

/* Leaves every kernel scheduled, and every tensor an R.builtin.alloc_tensor of its own. */
const rxj_program *rxj_optimise_for_target(rxj_pass_context *p, const rxj_program *program);

/* Writes in place and poisons, as far as the config asks for that. */
const rxj_program *rxj_prepare_for_planner(rxj_pass_context *p, const rxj_program *optimised);

/* Both of those, then the memory plan: a module that codegen/ takes. */
const rxj_program *rxj_lower_for_target(rxj_pass_context *p, const rxj_program *program);

/* The part of that after rxj_prepare_for_planner. What is planned already stays as it is. */
const rxj_program *rxj_lower_prepared(rxj_pass_context *p, const rxj_program *program);

/* Fails unless `format` is one of the words in `formats`. */
void rxj_require_format(rxj_context *c, const char *format, const char *formats);

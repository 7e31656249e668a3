/* The passes that a host has added to the pipeline. */
#pragma once

#include "planner/pass.h"

/* Runs those at `point`. `p->adopted` then holds what the outcome's constants live in. */
const rxj_program *rxj_run_host_passes(rxj_pass_context *p, const rxj_program *program,
                                       rxj_pass_point point);

/* Calls the config's observer of passes, and fails with its error. */
void rxj_show_outcome(const rxj_pass_context *p, const char *pass, double seconds,
                      const rxj_program *outcome);

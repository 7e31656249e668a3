/* Every pass, by its name. */
#pragma once

#include "planner/pass.h"

/* Runs the passes in `names`, which have commas between them. relax.lower stands for its passes. */
const rxj_program *rxj_run_passes(rxj_pass_context *p, const rxj_program *program,
                                  const char *names);

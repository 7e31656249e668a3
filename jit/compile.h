#pragma once

#include "planner/pass.h"

/* Compiles a lowered module for this process. The executable lasts until rxj_protect ends. */
rxj_executable *rxj_load_lowered(rxj_pass_context *p, const rxj_program *lowered);

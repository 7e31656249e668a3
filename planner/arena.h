/* Makes the memory plan of a whole module. */
#pragma once

#include "planner/frame.h"

/* Places what R.builtin.alloc_tensor makes, above any arena that the module already has. */
rxj_plan *rxj_make_plan(rxj_context *c, const rxj_program *program, const rxj_config *config);

/* As rxj_make_plan, with each frame laid out by `lay_out`. */
rxj_plan *rxj_make_plan_with(rxj_context *c, const rxj_program *program, const rxj_config *config,
                             rxj_frame_layout *lay_out);

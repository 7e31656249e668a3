#pragma once

#include "schedule/stage/stage.h"

/* The stage with a symbol wherever a constant index picks one of a tensor's slices. `positions`
 * gets the symbols' values. */
rxj_stage rxj_parameterise_slices(rxj_context *c, const rxj_stage *given, rxj_map *positions);

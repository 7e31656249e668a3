#pragma once

#include "schedule/stage/stage.h"

/* Splits the channel of a grouped convolution into an axis for the group and one within it, so that
 * each group is a plain contraction. Does nothing to any other stage. */
void rxj_split_groups(rxj_context *c, rxj_stage *stage);

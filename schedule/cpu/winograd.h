#pragma once

#include "schedule/cpu/panel.h"

/* NULL unless the stage is a convolution that would gain from Winograd's method. Else its tile is
 * changed to suit. */
rxj_winograd *rxj_choose_winograd(const rxj_panel *p);

/* Adds the stage that transforms the panel, which has been packed. */
void rxj_use_winograd(const rxj_panel *p, rxj_winograd *w);

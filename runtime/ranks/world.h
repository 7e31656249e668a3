/* An instance's hold on its world. */
#pragma once

#include <relaxjit/ranks.h>

/* These accept NULL. */
rxj_world *rxj_world_retain(rxj_world *world);
void rxj_world_drop(rxj_world *world);

/* The pass that keeps each access of each kernel in range. */
#pragma once

#include "planner/pass.h"

rxj_pass_function rxj_check_bounds;

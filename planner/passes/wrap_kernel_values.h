/* The pass that lets a prim func be a value. */
#pragma once

#include "planner/pass.h"

rxj_pass_function rxj_wrap_kernel_values;

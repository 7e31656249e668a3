/* The passes that keep the work of built-in packed functions on a GPU. */
#pragma once

#include "planner/pass.h"

rxj_pass_function rxj_add_samplers, rxj_dispatch_sorts;

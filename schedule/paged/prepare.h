/* The pass for TVM's paged key-value cache. */
#pragma once

#include "planner/pass.h"

rxj_pass_function rxj_prepare_paged_caches;

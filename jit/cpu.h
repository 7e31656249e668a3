/* Chooses the CPU that host code and CPU kernels are compiled for. */
#pragma once

#include "jit/target.h"

/* This very machine, unless `config` names a triple or a CPU. */
const rxj_cpu *rxj_choose_cpu(rxj_context *c, const rxj_config *config);

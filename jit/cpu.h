/* The CPU that host code and CPU kernels are compiled for. */
#pragma once

#include "codegen/codegen.h"
#include "schedule/schedule.h"

typedef struct rxj_cpu {
    const char *triple, *name, *features, *tuning; /* as LLVM takes them */
    rxj_names needs; /* the features that a loader checks; none for this very machine */
    bool runs_here;  /* its architecture is this machine's */
    rxj_machine machine;
} rxj_cpu;

/* This very machine, unless `config` names a triple or a CPU. */
const rxj_cpu *rxj_choose_cpu(rxj_context *c, const rxj_config *config);

#pragma once

#include "ir/context.h"

#include <relaxjit/relaxjit.h>

struct rxj_config {
    bool for_cuda;
    char arch[16];
    bool fuse, profile, verify;
};

/* A copy of `config`, or the defaults if it is NULL. */
rxj_config rxj_config_or_default(const rxj_config *config);

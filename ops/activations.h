/* The activations of recurrent layers, by ONNX's names. */
#pragma once

#include "ops/define/define.h"

typedef struct rxj_activation {
    const char *formula; /* in x, alpha and beta */
    rxj_expr *alpha, *beta;
    rxj_expr *clip; /* the bound on x, or NULL */
} rxj_activation;

typedef RXJ_VEC(rxj_activation) rxj_activations;

/* From the arguments "activations", or else `usual`, and "alphas", "betas" and "clip". Each
 * function that has a parameter takes the next from its list, as long as there is one. */
rxj_activations rxj_activations_arg(rxj_definition *d, const char *usual);

rxj_expr *rxj_activate(rxj_definition *d, rxj_activation f, rxj_expr *x);

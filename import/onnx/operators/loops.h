/* Loops whose turns are written by a function. */
#pragma once

#include "import/onnx/converter.h"

typedef struct rxj_onnx_turn {
    rxj_expr *goes_on; /* a tensor of one bool, or NULL if only the count ends the loop */
    rxj_exprs state;
    rxj_exprs rows; /* tensors that are stacked, one from each turn */
} rxj_onnx_turn;

/* `index` is an int64. It is called several times, to learn what varies. */
typedef rxj_onnx_turn rxj_onnx_turn_writer(rxj_conversion *n, rxj_expr *index, rxj_exprs state,
                                           const void *data);

/* Runs up to `count` turns, which is NULL for no limit. Gives the last state and the stacks. */
rxj_onnx_turn rxj_onnx_repeat(rxj_conversion *n, rxj_expr *count, rxj_onnx_turn start,
                              rxj_onnx_turn_writer *write, const void *data);

/* The one element of a tensor, as a bool that the host knows. */
rxj_expr *rxj_onnx_condition(rxj_conversion *n, rxj_expr *tensor);

/* What ONNX's attention and ONNX Runtime's share. Tensors are (batch, head, position, feature). */
#pragma once

#include "import/onnx/converter.h"

typedef struct rxj_onnx_attention {
    rxj_expr *q, *k, *v; /* keys and values may have fewer heads, which the queries then share */

    /* Any of these may be NULL. */
    rxj_expr *scale, *softcap; /* numbers */
    rxj_expr *dtype;           /* of the scores, if the working one will not do */
    rxj_expr *bias, *sees;     /* both broadcast to the scores; `sees` has bools */
    rxj_expr *sink;            /* one more score for each head, which has no value */
} rxj_onnx_attention;

/* The steps, in their order. */
typedef struct rxj_onnx_attended {
    rxj_expr *products, *capped, *scores, *weights, *result;
} rxj_onnx_attended;

rxj_onnx_attended rxj_onnx_attend(rxj_conversion *n, const rxj_onnx_attention *a);

/* What scales the products of this many features, if the node has no say. */
rxj_expr *rxj_onnx_usual_scale(rxj_conversion *n, rxj_expr *depth);

/* From (batch, position, all heads' features), and back. NULL stays NULL. */
rxj_expr *rxj_onnx_split_heads(rxj_conversion *n, rxj_expr *tensor, rxj_expr *heads);
rxj_expr *rxj_onnx_join_heads(rxj_conversion *n, rxj_expr *tensor);

/* How far each query is past each key. The first query is at `offset`: a number, a tensor of
 * (batch, 1, 1, 1), or NULL for 0. */
rxj_expr *rxj_onnx_distances(rxj_conversion *n, const rxj_onnx_attention *a, rxj_expr *offset);

/* Turns pairs of the first features by angles, whose `cosines` and `sines` are (batch, position,
 * pair). A pair is neighbours if `is_interleaved`, and else half the turned features apart. */
rxj_expr *rxj_onnx_rotate(rxj_conversion *n, rxj_expr *tensor, rxj_expr *cosines, rxj_expr *sines,
                          bool is_interleaved);

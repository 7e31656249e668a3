/* The functions by which the sampling builtins work on a GPU. The compiler adds those that a module
 * may need as its last entry points, and the loader keeps them from the host's view. */
#pragma once

#define RXJ_HELPER_PREFIX "relaxjit."

/* Tensors are of float32 and scalars of float64, unless they are tokens or counts. Those that give
 * one token give a vector of one int64, which is -1 if the builtin has to fail. */
#define RXJ_LIKELIEST RXJ_HELPER_PREFIX "likeliest"           /* logits */
#define RXJ_SAMPLE_LOGITS RXJ_HELPER_PREFIX "sample_logits"   /* logits, scale, top_p, uniform */
#define RXJ_SAMPLE_NUCLEUS RXJ_HELPER_PREFIX "sample_nucleus" /* probabilities, top_p, uniform */

/* These fault, and change nothing, if the builtin has to fail. */
#define RXJ_SAMPLE_ROWS RXJ_HELPER_PREFIX "sample_rows" /* a matrix, and a uniform for each row */
#define RXJ_SOFTMAX RXJ_HELPER_PREFIX "softmax"         /* logits, scale */
#define RXJ_PENALISE                                                                               \
    RXJ_HELPER_PREFIX "penalise" /* logits, tokens, counts, repetition, presence, frequency */

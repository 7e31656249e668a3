/* Contractions whose factors are packed several to a word, for the CPU's dot instructions. */
#pragma once

#include "schedule/cpu/panel.h"

/* How one factor is read. */
typedef struct rxj_word_operand {
    rxj_expr *element; /* an integer, or the bits of a bfloat16; for quantising, a float */
    rxj_expr *zero;    /* what is added to it, so that the instruction takes it */
} rxj_word_operand;

typedef struct rxj_word_product {
    const rxj_multiply_add *instruction;
    rxj_word_operand input, weight;
    int64_t weight_bits; /* as they are stored */
    bool tests_range;    /* of the weights, at bind time, for the instruction's `for_narrow` */
    rxj_vars depth;      /* the reduce axes whose elements share words */

    rxj_vars positions; /* in the input, each for one index along which a window slides */
    rxj_exprs slides;   /* those indices */

    /* With these, the input is rounded in blocks, and a weight is (element - real_zero) * scale. */
    int64_t block;
    rxj_expr *scale, *real_zero;
} rxj_word_product;

/* Its instruction is NULL if the panel's contraction can use none. */
rxj_word_product rxj_choose_words(const rxj_panel *p, rxj_var *columns);

/* Adds the stages that make the words, and has the contraction sum their dot products. With
 * `tests_range`, its term is then a T.if_then_else of whether the weights are narrow. The first arm
 * counts only where the last reduce axis is 0. */
void rxj_use_words(const rxj_panel *p, const rxj_word_product *product);

/* A total order of expressions, in which variables and buffers equal only themselves. */
#pragma once

#include "ir/expr.h"

/* Negative, zero or positive. 0 if `a` and `b` are alike. */
int rxj_compare(rxj_expr *a, rxj_expr *b);

/* Item by item. A list comes before its own prefixes. */
int rxj_compare_lists(rxj_exprs a, rxj_exprs b);

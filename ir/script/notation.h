/* How operations are written. */
#pragma once

#include "ir/expr.h"

/* A lambda is a foreign intrinsic, of its parameters and its body. So is each parameter, named by
 * this and its position. */
#define RXJ_LAMBDA_PARAMETER "_axis"

typedef struct rxj_notation {
    const char *symbol; /* NULL if it has only the form of a call */
    int level;          /* Python's precedence; higher binds tighter */
    const char *calls;  /* the first is the one that is printed */
    const char *relax;  /* what the symbol means between tensors */
} rxj_notation;

/* Of the binary kinds. */
static const rxj_notation rxj_notations[] = {
    [RXJ_ADD] = {"+", 5, "T.Add", "R.add"},
    [RXJ_SUB] = {"-", 5, "T.Sub", "R.subtract"},
    [RXJ_MUL] = {"*", 6, "T.Mul", "R.multiply"},
    [RXJ_DIV] = {"/", 6, "T.Div T.truncdiv T.div", "R.divide"},
    [RXJ_MOD] = {NULL, 0, "T.truncmod T.Mod", NULL},
    [RXJ_FLOOR_DIV] = {"//", 6, "T.FloorDiv T.floordiv T.indexdiv", "R.floor_divide"},
    [RXJ_FLOOR_MOD] = {"%", 6, "T.FloorMod T.floormod T.indexmod", "R.floor_mod"},
    [RXJ_MIN] = {NULL, 0, "T.min T.Min", NULL},
    [RXJ_MAX] = {NULL, 0, "T.max T.Max", NULL},
    [RXJ_AND] = {"and", 2, "T.And T.all", NULL},
    [RXJ_OR] = {"or", 1, "T.Or T.any", NULL},
    [RXJ_EQ] = {"==", 4, "T.EQ", "R.equal"},
    [RXJ_NE] = {"!=", 4, "T.NE", "R.not_equal"},
    [RXJ_LT] = {"<", 4, "T.LT", "R.less"},
    [RXJ_LE] = {"<=", 4, "T.LE", "R.less_equal"},
    [RXJ_GT] = {">", 4, "T.GT", "R.greater"},
    [RXJ_GE] = {">=", 4, "T.GE", "R.greater_equal"},
};

/* How a reduction combines its terms. A partial result is a tuple, often of one member, and
 * combining two of them is associative and commutative. */
#pragma once

#include "ir/expr.h"

typedef enum rxj_reducer_trait {
    RXJ_IDEMPOTENT = 1 << 0,     /* a term may be taken twice, so any start may be repeated */
    RXJ_NANS_ORDER = 1 << 1,     /* among terms with a NaN, the order decides the result */
    RXJ_WIDENS = 1 << 2,         /* 16-bit floats are combined in float32 */
    RXJ_TAKES_FLOATS = 1 << 3,   /* and nothing else */
    RXJ_TAKES_INTEGERS = 1 << 4, /* or bools */
} rxj_reducer_trait;

typedef const struct rxj_reducer rxj_reducer;

struct rxj_reducer {
    const char *name;
    size_t members;
    unsigned traits;

    /* Writes the members of `a` combined with `b`. A module's reduction is recognised by being
     * written just so, but for the order of its members and of commutative operands. */
    void (*combine)(rxj_context *c, rxj_reducer *row, rxj_expr *const *a, rxj_expr *const *b,
                    rxj_expr **out);
    rxj_expr_kind root;     /* of the first member's formula */
    rxj_expr_kind prefers;  /* for a selection: `a` stays if it compares so with `b` */
    rxj_expr_kind ties;     /* and between equal values, if its index does so */
    const char *intrinsic;  /* the root, if that is a call */
    const char *over_lanes; /* the intrinsic that combines a vector's lanes, if there is one */
};

/* NULL if there is no such row, and past the last. */
rxj_reducer *rxj_find_reducer(const char *name);
rxj_reducer *rxj_reducer_at(size_t index);

rxj_exprs rxj_combine(rxj_context *c, rxj_reducer *reducer, rxj_exprs a, rxj_exprs b);

/* What leaves any term as it is, for a reducer of one member. NULL for a selection. */
rxj_expr *rxj_reducer_identity(rxj_context *c, rxj_reducer *reducer, DLDataType dtype);

/* The same for an associative operator. */
rxj_expr *rxj_identity(rxj_context *c, rxj_expr_kind kind, DLDataType dtype);

/* The reducer for which `updates` combine `totals` with some terms, in this order of the members;
 * NULL if there is none. Gives those terms. */
rxj_reducer *rxj_match_reducer(rxj_context *c, rxj_exprs totals, rxj_exprs updates,
                               rxj_exprs *terms);

/* A tuple's members, or just `e`; and the inverse. */
rxj_exprs rxj_members_of(rxj_context *c, rxj_expr *e);
rxj_expr *rxj_from_members(rxj_context *c, rxj_exprs members);

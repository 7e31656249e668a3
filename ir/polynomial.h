/* The canonical form behind ir/arith.h: a sum of terms, each a coefficient times some atoms.
 * An atom is any int64 expression that is not a sum or a product. */
#pragma once

#include "ir/compare.h"

typedef struct rxj_term {
    int64_t coefficient;
    rxj_exprs atoms; /* sorted; none in the constant term */
} rxj_term;

/* Sorted by atoms, with the constant last. No coefficient is 0. */
typedef RXJ_VEC(rxj_term) rxj_poly;

typedef struct rxj_algebra {
    rxj_context *c;
    bool gave_up; /* a coefficient overflowed, or there were too many terms: discard the result */
} rxj_algebra;

rxj_poly rxj_poly_term(rxj_algebra *m, int64_t coefficient, rxj_exprs atoms);
rxj_poly rxj_poly_constant(rxj_algebra *m, int64_t value);

/* a + scale * b */
rxj_poly rxj_poly_add(rxj_algebra *m, rxj_poly a, int64_t scale, rxj_poly b);
rxj_poly rxj_poly_mul(rxj_algebra *m, rxj_poly a, rxj_poly b);

/* Writes p = `*quotient` * divisor + `*rest`, moving each term that `divisor` divides. */
void rxj_poly_split(rxj_algebra *m, rxj_poly p, rxj_term divisor, rxj_poly *quotient,
                    rxj_poly *rest);

bool rxj_poly_is_constant(rxj_poly p, int64_t *value);
rxj_expr *rxj_poly_expr(rxj_algebra *m, rxj_poly p);

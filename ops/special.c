/* Functions that libm and libdevice do not both have. They are worked out in float64. */
#include "ops/define/define.h"
#include "ops/families.h"

/* Winitzki's estimate is within a few parts in a thousand, and each of Halley's steps cubes that.
 * Near 1, only erfc keeps the residual's digits. */
static rxj_buffer *inverse_erf(rxj_definition *d) {
    enum { STEPS = 3 };
    rxj_buffer *x = rxj_float_arg(d, "x");
    rxj_exprs at = rxj_axes_over(d, x->shape);
    rxj_expr *given = RXJ_FORMULA(d, "float64(x)", rxj_fetch(d, x, at));
    rxj_expr *y = RXJ_FORMULA(d, "fabs(x)", given);
    rxj_expr *w = rxj_tabulated(d, at, RXJ_FORMULA(d, "log((1 - y) * (1 + y))", y));
    rxj_expr *root =
        rxj_tabulated(d, at,
                      RXJ_FORMULA(d, "y * 0.886 if y < 0.01 else sqrt(sqrt(m * m - w / 0.147) - m)",
                                  y, RXJ_FORMULA(d, "4.3307 + w / 2", w), w));
    for (int i = 0; i < STEPS; i++) {
        rxj_expr *residual = RXJ_FORMULA(d, "erf(r) - y if y < 0.5 else 1 - y - erfc(r)", root, y);
        residual = rxj_tabulated(d, at, residual);
        root = rxj_tabulated(
            d, at,
            RXJ_FORMULA(d, "r - e / (1.1283791670955126 * exp(-r * r) + r * e)", root, residual));
    }
    return rxj_compute_as(d, x->dtype, at,
                          RXJ_FORMULA(d, "copysign(select(y == 1, inf, r), x)", y, root, given));
}

/* The asymptotic series at x + 10, brought back by the recurrence. A negative x is reflected. */
static rxj_buffer *digamma(rxj_definition *d) {
    enum { SHIFT = 10 };
    rxj_buffer *x = rxj_float_arg(d, "x");
    rxj_exprs at = rxj_axes_over(d, x->shape);
    rxj_expr *given = RXJ_FORMULA(d, "float64(x)", rxj_fetch(d, x, at));
    rxj_expr *z = rxj_tabulated(d, at, RXJ_FORMULA(d, "select(x < 0, 1 - x, x)", given));
    rxj_expr *far = RXJ_FORMULA(d, "z + shift", z, rxj_int(d->c, SHIFT));
    rxj_expr *sum = RXJ_FORMULA(d,
                                "log(z) - 0.5 / z - s * (1.0 / 12 - s * (1.0 / 120 - s * (1.0 / 252"
                                " - s * (1.0 / 240 - s * (1.0 / 132 - s * 691 / 32760)))))",
                                far, rxj_tabulated(d, at, RXJ_FORMULA(d, "1 / (z * z)", far)));
    for (int k = SHIFT; k-- > 1;)
        sum = RXJ_FORMULA(d, "sum - 1 / (z + k)", sum, z, rxj_int(d->c, k));
    return rxj_compute_as(d, x->dtype, at,
                          RXJ_FORMULA(d,
                                      "sum - 1 / z - (0 if x >= 0 else nan if x == floor(x) else "
                                      "pi / tan(pi * (x - trunc(x))))",
                                      sum, z, given));
}

rxj_operator_row rxj_special_rows[] = {
    {"erfinv", "x", inverse_erf, .traits = RXJ_EXTENSION},
    {"digamma", "x", digamma, .traits = RXJ_EXTENSION},
    {0},
};

#include "ops/filters.h"

rxj_filter rxj_filter_arg(rxj_definition *d, const char *choices) {
    const char *method = rxj_choice_arg(d, "method", choices);
    return (rxj_filter){strstr(method, "cubic")    ? 2
                        : strstr(method, "linear") ? 1
                                                   : 0,
                        rxj_float(d->c, RXJ_FLOAT64, -0.75)};
}

/* The cubic is Keys's. */
rxj_expr *rxj_filter_weight(rxj_definition *d, rxj_filter filter, rxj_expr *distance) {
    rxj_expr *t = RXJ_FORMULA(d, "fabs(t)", distance);
    if (filter.radius == 1)
        return RXJ_FORMULA(d, "max(0, 1 - t)", t);
    return RXJ_FORMULA(d,
                       "select(t >= 2, 0, select(t <= 1, ((a + 2) * t - (a + 3)) * t * t + 1, "
                       "(((t - 5) * t + 8) * t - 4) * a))",
                       t, rxj_cast(d->c, t->dtype, filter.alpha));
}

rxj_expr *rxj_floor_index(rxj_definition *d, rxj_expr *x) {
    return RXJ_FORMULA(d, "int64(floor(min(max(x, -1e15), 1e15)))", x);
}

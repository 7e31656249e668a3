#include "ops/boxes.h"

rxj_corners rxj_corners_at(rxj_definition *d, rxj_buffer *boxes, rxj_exprs outer, int64_t first,
                           rxj_box_form form) {
    static const char *const formulas[][2] = {
        [RXJ_ANY_CORNERS] = {"min(a, b)", "max(a, b)"},
        [RXJ_CENTRE_THEN_SIZE] = {"a - b / 2", "a + b / 2"},
    };
    rxj_corners box;
    for (int64_t i = 0; i < 2; i++) {
        rxj_expr *a =
            rxj_fetch(d, boxes, rxj_list_join(d, outer, RXJ_EXPRS(rxj_int(d->c, first + i))));
        rxj_expr *b =
            rxj_fetch(d, boxes, rxj_list_join(d, outer, RXJ_EXPRS(rxj_int(d->c, first + i + 2))));
        bool is_ready = form == RXJ_LOW_THEN_HIGH;
        box.low[i] = rxj_named(d, "low", is_ready ? a : RXJ_FORMULA(d, formulas[form][0], a, b));
        box.high[i] = rxj_named(d, "high", is_ready ? b : RXJ_FORMULA(d, formulas[form][1], a, b));
    }
    return box;
}

static rxj_expr *area(rxj_definition *d, const rxj_corners *box) {
    return rxj_named(
        d, "area",
        RXJ_FORMULA(d, "(b - a) * (d - c)", box->high[0], box->low[0], box->high[1], box->low[1]));
}

rxj_expr *rxj_overlap(rxj_definition *d, const rxj_corners *a, const rxj_corners *b) {
    rxj_expr *sides[2];
    for (size_t i = 0; i < 2; i++)
        sides[i] = RXJ_FORMULA(d, "max(min(a, b) - max(c, d), 0)", a->high[i], b->high[i],
                               a->low[i], b->low[i]);
    rxj_expr *both = rxj_named(d, "both", rxj_mul(d->c, sides[0], sides[1]));
    rxj_expr *first = area(d, a);
    return rxj_named(
        d, "overlap",
        RXJ_FORMULA(d, "both / (a + b - both) if both > 0 else 0", both, first, area(d, b)));
}

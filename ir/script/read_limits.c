/* Keeps what is read in proportion to its text. A name that is used twice in the next name's
 * definition doubles the work, and a few dozen such lines would never finish. */
#include "ir/script/reader.h"

enum { FREE_STEPS = 1 << 21, STEPS_PER_BYTE = 8, MAX_NODES = 1 << 20 };

void rxj_descend(rxj_reader *r, rxj_loc loc) {
    if (++r->file->depth > RXJ_MAX_NESTING)
        rxj_fail(r->c, loc, "this is nested more deeply than the limit of %d, or defined by itself",
                 RXJ_MAX_NESTING);
}

void rxj_ascend(rxj_reader *r) {
    r->file->depth--;
}

static _Noreturn void too_large(rxj_reader *r, rxj_loc loc) {
    rxj_fail(r->c, loc, "this is too large once the names in it are written out");
}

void rxj_charge_steps(rxj_reader *r, rxj_loc loc, size_t steps) {
    r->file->steps += steps;
    if (r->file->steps > FREE_STEPS + STEPS_PER_BYTE * r->c->source->size)
        too_large(r, loc);
}

typedef struct gauge {
    rxj_reader *r;
    rxj_loc loc;
    size_t nodes;
} gauge;

static void enter_node(gauge *g) {
    if (++g->nodes > MAX_NODES)
        too_large(g->r, g->loc);
    rxj_descend(g->r, g->loc);
}

static void measure_expr(gauge *g, rxj_expr *e) {
    enter_node(g);
    RXJ_EACH (arg, e->args)
        measure_expr(g, arg);
    rxj_ascend(g->r);
}

static void measure_type(gauge *g, rxj_type *type) {
    enter_node(g);
    RXJ_EACH (dim, type->dims)
        measure_expr(g, dim);
    RXJ_EACH (field, type->fields)
        measure_type(g, field);
    if (type->result)
        measure_type(g, type->result);
    rxj_ascend(g->r);
}

rxj_expr *rxj_limit_expr(rxj_reader *r, rxj_loc loc, rxj_expr *e) {
    measure_expr(&(gauge){r, loc}, e);
    return e;
}

rxj_type *rxj_limit_type(rxj_reader *r, rxj_loc loc, rxj_type *type) {
    measure_type(&(gauge){r, loc}, type);
    return type;
}

/* Statements, in the order in which they are to run. */
#include "ir/walk.h"
#include "ops/define/steps.h"

static void add(rxj_definition *d, rxj_stmts stmts) {
    struct rxj_steps *s = d->steps;
    rxj_push_all(
        d->c, s->open.count ? &RXJ_LAST(s->open).body : &rxj_current_step(d, RXJ_LOOPS_STEP)->body,
        stmts);
}

void rxj_add_statement(rxj_definition *d, struct rxj_stmt stmt) {
    stmt.loc = d->steps->loc;
    add(d, rxj_one_stmt(d->c, rxj_copy(d->c, &stmt, sizeof stmt)));
}

rxj_buffer *rxj_output(rxj_definition *d, DLDataType dtype, rxj_exprs shape) {
    return rxj_made_tensor(d, RXJ_LOOPS_STEP, dtype, shape);
}

static void open_nest(rxj_definition *d, rxj_exprs at) {
    rxj_open_block nest = {.nest = rxj_serial_nest};
    RXJ_EACH (axis, at)
        RXJ_PUSH(d->c, nest.axes, axis->var);
    RXJ_PUSH(d->c, d->steps->open, nest);
}

rxj_exprs rxj_for_all(rxj_definition *d, rxj_exprs shape) {
    rxj_exprs at = rxj_axes_over(d, shape);
    /* Even one turn is a loop, so that what it declares is not the kernel's. */
    open_nest(d, at.count ? at : RXJ_EXPRS(rxj_axis_over(d, rxj_int(d->c, 1))));
    return at;
}

rxj_expr *rxj_for(rxj_definition *d, rxj_expr *extent) {
    /* Proofs take an extent to stay as it is. */
    rxj_expr *axis =
        rxj_axis_over(d, rxj_contains(extent, RXJ_LOAD) ? rxj_named(d, "count", extent) : extent);
    open_nest(d, RXJ_EXPRS(axis));
    return axis;
}

rxj_expr *rxj_for_range(rxj_definition *d, rxj_expr *first, rxj_expr *end) {
    return rxj_add(d->c, first, rxj_for(d, rxj_sub(d->c, end, first)));
}

static void open_test(rxj_definition *d, rxj_stmt_kind kind, rxj_expr *condition) {
    RXJ_PUSH(d->c, d->steps->open,
             {.stmt = RXJ_NEW(d->c, struct rxj_stmt, .kind = kind, .loc = d->steps->loc,
                              .value = condition)});
}

void rxj_while(rxj_definition *d, rxj_expr *condition) {
    open_test(d, RXJ_WHILE, condition);
}

void rxj_if(rxj_definition *d, rxj_expr *condition) {
    open_test(d, RXJ_IF, condition);
}

void rxj_else(rxj_definition *d) {
    rxj_open_block *block = &RXJ_LAST(d->steps->open);
    block->stmt->body = block->body;
    *block = (rxj_open_block){.stmt = block->stmt, .is_else = true};
}

void rxj_end(rxj_definition *d) {
    rxj_open_block block = d->steps->open.at[--d->steps->open.count];
    if (!block.stmt) {
        add(d, block.nest(d->c, block.axes, block.body));
        return;
    }
    *(block.is_else ? &block.stmt->other : &block.stmt->body) = block.body;
    add(d, rxj_one_stmt(d->c, block.stmt));
}

rxj_expr *rxj_variable(rxj_definition *d, const char *name, rxj_expr *start) {
    rxj_buffer *scalar = rxj_new_buffer(d->c, name, start->dtype, RXJ_NO_EXPRS);
    rxj_add_statement(d,
                      (struct rxj_stmt){RXJ_DECLARE, RXJ_SCALAR, .buffer = scalar, .value = start});
    return rxj_load(d->c, scalar, RXJ_NO_EXPRS);
}

rxj_expr *rxj_named(rxj_definition *d, const char *name, rxj_expr *value) {
    rxj_var *var = rxj_new_var(d->c, name, value->dtype);
    rxj_add_statement(d, *rxj_let(d->c, var, value));
    return rxj_use(d->c, var);
}

void rxj_assign(rxj_definition *d, rxj_expr *target, rxj_expr *value) {
    rxj_add_statement(d, *rxj_store(d->c, target, value));
}

void rxj_update(rxj_definition *d, const char *text, rxj_exprs values) {
    rxj_assign(d, values.at[0], rxj_formula(d, text, values));
}

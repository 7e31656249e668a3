#include "schedule/stage/print.h"

rxj_stage_printer rxj_new_stage_printer(rxj_context *c, bool is_canonical) {
    return (rxj_stage_printer){rxj_message_printer(c), is_canonical};
}

const char *rxj_printed_text(const rxj_stage_printer *p) {
    return p->script.out->count ? p->script.out->at + 1 : "";
}

static void name_var(rxj_stage_printer *p, rxj_var *var) {
    rxj_give_name(&p->script, var, p->is_canonical ? "v" : var->name);
    if (p->is_canonical)
        rxj_line(&p->script, "%s %s %d %lld", rxj_axis_name(p, var),
                 rxj_dtype_text(p->script.c, var->dtype), var->is_size, (long long)var->bound);
}

static void name_buffer(rxj_stage_printer *p, rxj_buffer *buffer) {
    rxj_context *c = p->script.c;
    const char *name = rxj_give_name(&p->script, buffer, p->is_canonical ? "b" : buffer->name);
    if (p->is_canonical)
        rxj_line(&p->script, "%s %s %s", name, rxj_dtype_text(c, buffer->dtype),
                 rxj_formula_text(p, rxj_tuple(c, buffer->shape)));
}

static bool give_names(rxj_expr *e, void *printer) {
    rxj_stage_printer *p = printer;
    if (e->kind == RXJ_VAR && !rxj_get(&p->script.names, e->var))
        name_var(p, e->var);
    if (e->kind == RXJ_LOAD && !rxj_get(&p->script.names, e->buffer))
        name_buffer(p, e->buffer);
    return true;
}

const char *rxj_formula_text(rxj_stage_printer *p, rxj_expr *e) {
    rxj_walk(e, give_names, p);
    rxj_string text = {0}, *lines = p->script.out;
    p->script.out = &text;
    rxj_print_expr(&p->script, e);
    p->script.out = lines;
    return text.at;
}

const char *rxj_axis_name(rxj_stage_printer *p, rxj_var *axis) {
    return rxj_formula_text(p, rxj_use(p->script.c, axis));
}

const char *rxj_axes_text(rxj_stage_printer *p, rxj_vars axes) {
    rxj_string text = {0};
    RXJ_EACH (axis, axes) {
        const char *name = rxj_axis_name(p, axis);
        rxj_appendf(p->script.c, &text, "%s%s < %s", text.count ? ", " : "", name,
                    rxj_formula_text(p, axis->extent));
    }
    return text.count ? text.at : "";
}

static void print_reduction(rxj_stage_printer *p, const rxj_stage *stage) {
    rxj_context *c = p->script.c;
    const char *totals = rxj_formula_text(p, rxj_from_members(c, rxj_uses(c, stage->totals)));
    const char *term = rxj_formula_text(p, stage->term),
               *steps = rxj_axes_text(p, stage->reduce_axes);
    bool shows_start = p->is_canonical || stage->reducer->members > 1 || rxj_order_matters(stage);
    const char *start = rxj_formula_text(p, rxj_from_members(c, stage->starts));
    rxj_line(&p->script, "%s = %s%s of %s for %s%s%s%s", totals, stage->is_scan ? "running " : "",
             stage->reducer->name, term, steps, shows_start ? ", from " : "",
             shows_start ? start : "", stage->skips_zeros ? ", skipping zeros" : "");
}

/* `outer` are the axes that the stage around it has written already. */
static void print_within(rxj_stage_printer *p, const rxj_stage *stage, rxj_vars outer) {
    rxj_context *c = p->script.c;
    rxj_vars axes = rxj_axes_without(c, p->is_canonical ? stage->axes : rxj_varying(c, stage->axes),
                                     p->is_canonical ? (rxj_vars){0} : outer);
    if (axes.count)
        rxj_line(&p->script, "for %s:", rxj_axes_text(p, axes));
    p->script.indent += axes.count > 0;
    RXJ_EACH (inner, stage->inner)
        print_within(p, &inner, stage->axes);
    if (stage->term)
        print_reduction(p, stage);
    const char *target = rxj_formula_text(p, rxj_stage_target(c, stage));
    rxj_line(&p->script, "%s = %s", target, rxj_formula_text(p, stage->value));
    p->script.indent -= axes.count > 0;
}

void rxj_print_stage(rxj_stage_printer *p, const rxj_stage *stage) {
    print_within(p, stage, (rxj_vars){0});
}

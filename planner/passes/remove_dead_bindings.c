/* RemoveDeadBindings: takes fields straight from the tuples that were made of them, and then drops
 * the pure bindings that nothing uses. Front ends wrap results so, with outputs that nobody reads.
 *
 *   pair = (y, unused)
 *   z = pair[0]
 * becomes
 *   z = y
 */
#include "ir/walk.h"
#include "planner/rewriter.h"

static void forward(rxj_rewriter *w, rxj_binding *binding) {
    rxj_map *tuples = w->data;
    rxj_expr *value = binding->value;
    rxj_expr *source = value->kind == RXJ_ITEM ? value->args.at[0] : value;
    rxj_expr *tuple = source->kind == RXJ_VAR ? rxj_get(tuples, source->var) : NULL;
    if (tuple && value->kind == RXJ_ITEM && (size_t)value->integer < tuple->args.count)
        value = tuple->args.at[value->integer];
    /* A field may be killed, or be local to its dataflow block, while its tuple lives on. */
    if (binding->kind == RXJ_BIND && !binding->is_output)
        rxj_put(w->c, tuples, binding->var,
                value->kind == RXJ_FIELDS ? value
                : value->kind == RXJ_VAR  ? rxj_get(tuples, value->var)
                                          : NULL);
    if (rxj_is_kill(value))
        *tuples = (rxj_map){0};
    rxj_rebind(w, binding, value);
}

static bool is_pure(rxj_binding *binding) {
    rxj_expr *value = binding->value;
    return binding->kind == RXJ_BIND &&
           (value->kind != RXJ_CALL || rxj_is_op(value, RXJ_OP_CALL_TIR));
}

static rxj_body drop_unused(rxj_rewriter *w, rxj_body body) {
    rxj_var_set used = {.c = w->c};
    rxj_walk(body.result, rxj_collect_var, &used);
    for (size_t i = body.bindings.count; i-- > 0;) {
        rxj_binding *binding = body.bindings.at[i];
        if (is_pure(binding) && !rxj_get(&used.members, binding->var))
            continue;
        rxj_walk_binding(binding, rxj_collect_var, &used);
        rxj_include(&used, binding->var);
    }
    RXJ_EACH (binding, body.bindings)
        if (rxj_get(&used.members, binding->var))
            rxj_keep(w, binding);
    return (rxj_body){w->out, body.result};
}

const rxj_program *rxj_remove_dead_bindings(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){NULL, forward, drop_unused},
                               &(rxj_map){0});
}

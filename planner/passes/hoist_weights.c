/* HoistWeights: moves what depends only on weights and constants into a bind step that runs once.
 *
 *   def main(x, w):
 *       t = R.call_tir(cls.transpose, (w,))
 *       return R.call_tir(cls.matmul, (x, t))
 * becomes
 *   def main_bind(w):
 *       return (R.call_tir(cls.transpose, (w,)),)
 *   def main(x, t):
 *       return R.call_tir(cls.matmul, (x, t))
 */
#include "ir/infer.h"
#include "ir/walk.h"
#include "planner/liveness.h"
#include "planner/passes/link_params.h"
#include "planner/weight_sizes.h"

/* Below this, memory is no reason to compute anything on every call. */
enum { SMALL_BYTES = 16 << 10 };

bool rxj_is_expansion(int64_t input_bytes, int64_t result_bytes) {
    return result_bytes > SMALL_BYTES && result_bytes / 2 > input_bytes;
}

typedef struct hoister {
    rxj_context *c;
    rxj_rewriter *w;
    const rxj_liveness *liveness;
    rxj_var_set symbols; /* that the weights define */
    struct rxj_func *entry, *bind;
} hoister;

/* -1 if the bind step cannot know the size. */
static int64_t bytes_of(const hoister *h, rxj_type *type) {
    return rxj_bytes_at_bind_time(h->c, type, &h->symbols.members);
}

static int64_t input_bytes(const hoister *h, rxj_expr *call) {
    rxj_kernel *kernel = rxj_kernel_of(h->w->from, call->args.at[0]);
    return bytes_of(h, rxj_type_of(h->c, NULL, call->args.at[1])) +
           (kernel ? rxj_linked_bytes(kernel) : 0);
}

static bool can_hoist(const hoister *h, const rxj_map *fixed, rxj_binding *binding) {
    rxj_context *c = h->c;
    rxj_expr *value = binding->value;
    bool computes = rxj_is_op(value, RXJ_OP_CALL_TIR);
    bool selects = value->kind == RXJ_ITEM || value->kind == RXJ_VAR || value->kind == RXJ_FIELDS ||
                   value->kind == RXJ_CONSTANT || rxj_is_op(value, RXJ_OP_RESHAPE);
    int64_t bytes = bytes_of(h, binding->var->type);
    if (binding->kind != RXJ_BIND || (!computes && !selects) || bytes < 0 ||
        binding->var->type->kind == RXJ_SCALAR_TYPE ||
        !rxj_is_stable(h->liveness, rxj_use(c, binding->var)))
        return false;
    rxj_var_set used = {.c = c};
    rxj_walk_binding(binding, rxj_collect_var, &used);
    RXJ_EACH (var, used.vars)
        if (!rxj_get(fixed, var) && !rxj_get(&h->symbols.members, var))
            return false;
    return !computes || !rxj_is_expansion(input_bytes(h, value), bytes);
}

static rxj_binding *outside_dataflow(rxj_context *c, rxj_binding *binding) {
    return RXJ_NEW(c, struct rxj_binding, RXJ_BIND, binding->loc, binding->var, binding->value);
}

/* Leaves in `entry` what must run on every call, and returns the variables that may pass to it. */
static rxj_vars split(const hoister *h) {
    struct rxj_func *entry = h->entry, *bind = h->bind;
    rxj_context *c = h->c;
    rxj_var_set fixed = {.c = c};
    rxj_vars passed = {0};
    for (size_t i = rxj_input_count(entry); i < entry->params.count; i++) {
        rxj_var *weight = entry->params.at[i];
        RXJ_PUSH(c, bind->params, weight);
        RXJ_PUSH(c, passed, weight);
        if (bytes_of(h, weight->type) >= 0 && weight->type->kind != RXJ_SCALAR_TYPE &&
            rxj_is_stable(h->liveness, rxj_use(c, weight)))
            rxj_include(&fixed, weight);
    }
    rxj_bindings all = entry->body.bindings;
    entry->body.bindings = (rxj_bindings){0};
    RXJ_EACH (binding, all) {
        if (!can_hoist(h, &fixed.members, binding)) {
            RXJ_PUSH(c, entry->body.bindings, binding);
            continue;
        }
        rxj_include(&fixed, binding->var);
        RXJ_PUSH(c, bind->body.bindings, outside_dataflow(c, binding));
        RXJ_PUSH(c, passed, binding->var);
    }
    return passed;
}

/* The bind step does not have the inputs' symbols. It passes such a weight on for the entry to
 * check. */
static rxj_var *without_symbols(rxj_context *c, struct rxj_func *bind, size_t index) {
    rxj_var *var = bind->params.at[index];
    bind->params.at[index] =
        rxj_new_value(c, var->name, rxj_resolve_type(c, var->type, NULL), var->loc);
    return bind->params.at[index];
}

/* `passed` starts with the weights, and only those can have the inputs' symbols. The entry gets the
 * weights' own symbols as a shape. */
static void link_steps(const hoister *h, rxj_vars passed) {
    rxj_context *c = h->c;
    struct rxj_func *entry = h->entry, *bind = h->bind;
    rxj_var_set used = {.c = c};
    rxj_exprs results = {0};
    rxj_walk_body(entry->body, rxj_collect_var, &used);
    entry->params = (rxj_vars){entry->params.at, rxj_input_count(entry), 0};
    rxj_expr *inputs = rxj_int(c, (int64_t)entry->params.count);
    if (h->symbols.vars.count) {
        RXJ_PUSH(c, results, rxj_shape(c, rxj_uses(c, h->symbols.vars)));
        RXJ_PUSH(c, entry->params,
                 rxj_new_value(c, "weight_sizes", rxj_type_of(c, NULL, results.at[0]), entry->loc));
    }
    for (size_t i = 0; i < passed.count; i++) {
        rxj_var *var = passed.at[i];
        bool is_symbolic = bytes_of(h, var->type) < 0 || var->type->kind == RXJ_SCALAR_TYPE;
        if (!is_symbolic && !rxj_get(&used.members, var))
            continue;
        RXJ_PUSH(c, entry->params, var);
        RXJ_PUSH(c, results, rxj_use(c, is_symbolic ? without_symbols(c, bind, i) : var));
    }
    bind->body.result = rxj_tuple(c, results);
    bind->result_type = rxj_resolve_type(c, rxj_type_of(c, NULL, bind->body.result), NULL);
    bind->attrs = rxj_with_attr(c, NULL, RXJ_IS_BIND_ATTR, rxj_number(c, RXJ_BOOL, 1));
    bind->attrs = rxj_with_attr(c, bind->attrs, "num_input", rxj_int(c, 0));
    bind->attrs = rxj_with_attr(c, bind->attrs, "params", rxj_attr(entry->attrs, "params"));
    entry->attrs =
        rxj_with_attr(c, rxj_with_attr(c, entry->attrs, "params", NULL), "num_input", inputs);
    entry->attrs =
        rxj_with_attr(c, entry->attrs, RXJ_BIND_ATTR, rxj_text_node(c, RXJ_STRING, bind->name));
}

/* A function that the module itself calls must keep its parameters. */
static void begin(rxj_rewriter *w) {
    const rxj_liveness *liveness = rxj_liveness_of(w->data, w->old_func);
    if (w->func->is_private || liveness->is_called || rxj_attr(w->func->attrs, RXJ_BIND_ATTR))
        return;
    struct rxj_func *bind = RXJ_NEW(w->c, struct rxj_func, .loc = w->func->loc, .is_private = true);
    hoister h = {w->c, w, liveness, rxj_weight_symbols(w->c, w->func), w->func, bind};
    rxj_vars passed = split(&h);
    if (!passed.count)
        return;
    bind->name = rxj_fresh_global(w, rxj_format(w->c, "%s_bind", w->func->name));
    link_steps(&h, passed);
    rxj_add_func(w->c, w->to, bind);
}

const rxj_program *rxj_hoist_weights(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.begin = begin},
                               rxj_analyse(p->c, program));
}

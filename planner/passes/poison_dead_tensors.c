/* PoisonDeadTensors: fills each temporary with bytes of 0xFF after its last use, so that a lifetime
 * that is too short gives a wrong result. As a float of any width, that is a NaN.
 *
 *   cls.f(t, u)
 * becomes
 *   cls.f(t, u)
 *   bytes = R.memory.view(t, R.shape([size]), "uint8")
 *   cls.poison(bytes)
 *
 * Nothing is allocated in between, so the same tensors can share memory as before. */
#include "ir/infer.h"
#include "ir/walk.h"
#include "planner/liveness.h"
#include "planner/rewriter.h"

typedef struct poisoner {
    rxj_analysis *analysis;
    rxj_map own;     /* variables */
    rxj_vars *dying; /* by step */
    size_t step;
    rxj_var_set gone; /* out of scope, or killed */
    rxj_expr *kernel;
} poisoner;

static struct rxj_kernel *poison_kernel(rxj_context *c) {
    struct rxj_kernel *kernel = RXJ_NEW(c, struct rxj_kernel, "poison", .is_private = true);
    rxj_buffer *bytes = rxj_new_buffer(c, "bytes", RXJ_UINT8, rxj_fresh_dims(c, 1));
    rxj_var *axis = rxj_new_axis(c, "i", bytes->shape.at[0]);
    rxj_stmt *store = rxj_store(c, rxj_load(c, bytes, RXJ_EXPRS(rxj_use(c, axis))),
                                rxj_number(c, RXJ_UINT8, UINT8_MAX));
    RXJ_PUSH(c, kernel->params, {bytes, NULL});
    kernel->body = rxj_one_stmt(c, rxj_loop_over(c, axis, rxj_one_stmt(c, store)));
    return kernel;
}

static void poison(rxj_rewriter *w, rxj_expr *value) {
    rxj_context *c = w->c;
    poisoner *p = w->data;
    rxj_type *type = rxj_type_of(c, NULL, value);
    for (size_t i = 0; type->kind == RXJ_TUPLE_TYPE && i < type->fields.count; i++)
        poison(w, rxj_emit(w, "field", rxj_item(c, value, (int64_t)i)));
    rxj_expr *size = rxj_type_bytes(c, type);
    if (!size)
        return;
    rxj_exprs args = RXJ_EXPRS(value, rxj_shape(c, RXJ_EXPRS(size)),
                               rxj_text_node(c, RXJ_DTYPE, "uint8"), rxj_int(c, 0));
    rxj_expr *bytes = rxj_emit(w, "bytes", rxj_new_call(c, RXJ_OP_VIEW, args, NULL));
    if (!p->kernel)
        p->kernel = rxj_intern_kernel(w, poison_kernel(c));
    rxj_emit(w, "_", rxj_new_call(c, RXJ_OP_CALL, RXJ_EXPRS(p->kernel, bytes), NULL));
}

/* Whether `e` is surely made of tensors that this function has allocated. */
static bool is_own(const poisoner *p, rxj_expr *e) {
    if (rxj_is_op(e, RXJ_OP_RESHAPE) || e->kind == RXJ_ITEM)
        return is_own(p, e->args.at[0]);
    if (e->kind != RXJ_FIELDS)
        return rxj_is_op(e, RXJ_OP_ALLOC) || (e->kind == RXJ_VAR && rxj_get(&p->own, e->var));
    RXJ_EACH (field, e->args)
        if (!is_own(p, field))
            return false;
    return true;
}

static void note_death(rxj_context *c, poisoner *p, const rxj_liveness *liveness, rxj_var *var) {
    rxj_roots roots = rxj_roots_of(liveness, rxj_use(c, var));
    size_t last = 0;
    RXJ_EACH (root, roots) {
        if (root->is_returned || root->escapes)
            return;
        last = root->last > last ? root->last : last;
    }
    RXJ_PUSH(c, p->dying[last], var);
}

/* What an arm hands on is out of scope when it dies, and is reached by the branch's variable. */
static void note_deaths(rxj_context *c, poisoner *p, const rxj_liveness *liveness,
                        rxj_bindings bindings) {
    RXJ_EACH (binding, bindings) {
        const rxj_body *arms = binding->arms;
        bool is_branch = binding->kind == RXJ_BRANCH;
        note_deaths(c, p, liveness, arms[0].bindings);
        note_deaths(c, p, liveness, arms[1].bindings);
        if (is_branch ? !is_own(p, arms[0].result) || !is_own(p, arms[1].result)
                      : !is_own(p, binding->value))
            continue;
        rxj_put(c, &p->own, binding->var, binding);
        if (is_branch || rxj_is_op(binding->value, RXJ_OP_ALLOC))
            note_death(c, p, liveness, binding->var);
    }
}

static void begin(rxj_rewriter *w) {
    poisoner *p = w->data;
    const rxj_liveness *liveness = rxj_liveness_of(p->analysis, w->old_func);
    p->dying = rxj_alloc(w->c, liveness->step_count + 1, sizeof *p->dying);
    p->step = 0;
    p->own = (rxj_map){0};
    note_deaths(w->c, p, liveness, w->old_func->body.bindings);
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    poisoner *p = w->data;
    rxj_keep(w, binding);
    if (rxj_is_kill(binding->value))
        rxj_walk(binding->value, rxj_collect_var, &p->gone);
    RXJ_EACH (var, p->dying[p->step])
        if (!rxj_get(&p->gone.members, var))
            poison(w, rxj_use(w->c, var));
    p->step++;
}

static rxj_body leave_scope(rxj_rewriter *w, rxj_body body) {
    RXJ_EACH (binding, body.bindings)
        rxj_include(&((poisoner *)w->data)->gone, binding->var);
    return body;
}

const rxj_program *rxj_poison_dead_tensors(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){begin, rewrite, leave_scope},
                               &(poisoner){rxj_analyse(p->c, program), .gone.c = p->c});
}

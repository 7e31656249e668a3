/* CopyWrittenConstants: constants are shared by all calls and threads, so one that a kernel may
 * write is copied first.
 *
 *   y = R.call_tir_inplace(cls.update, (R.const(...),), ...)
 * becomes
 *   c = R.call_tir(cls.copy, (R.const(...),))
 *   y = R.call_tir_inplace(cls.update, (c,), ...)
 */
#include "ir/infer.h"
#include "ir/walk.h"
#include "planner/liveness.h"
#include "planner/rewriter.h"

typedef struct copier {
    rxj_analysis *analysis;
    bool has_copied;
} copier;

/* Liveness follows variables, so each constant is given one. */
static rxj_expr *name_constants(rxj_context *c, rxj_expr *e, void *rewriter) {
    if (e->kind == RXJ_CONSTANT)
        return rxj_emit(rewriter, "constant", e);
    return rxj_rewrite_args(c, e, name_constants, rewriter);
}

static void name_in_binding(rxj_rewriter *w, rxj_binding *binding) {
    bool is_named = binding->kind == RXJ_BIND && binding->value->kind == RXJ_CONSTANT;
    rxj_rebind(w, binding, is_named ? binding->value : name_constants(w->c, binding->value, w));
}

static rxj_body name_in_result(rxj_rewriter *w, rxj_body body) {
    w->out = body.bindings;
    rxj_expr *result = name_constants(w->c, body.result, w);
    return (rxj_body){w->out, result};
}

static struct rxj_kernel *copy_kernel(rxj_context *c, rxj_type *type, rxj_loc loc) {
    struct rxj_kernel *kernel = RXJ_NEW(c, struct rxj_kernel, "copy", loc, .is_private = true);
    rxj_buffer *from = rxj_new_buffer(c, "constant", type->dtype, type->dims);
    rxj_buffer *to = rxj_new_buffer(c, "copy", type->dtype, type->dims);
    RXJ_PUSH(c, kernel->params, {from, NULL});
    RXJ_PUSH(c, kernel->params, {to, NULL});
    rxj_vars axes = {0};
    RXJ_EACH (dim, type->dims)
        RXJ_PUSH(c, axes, rxj_new_axis(c, "i", dim));
    rxj_exprs at = rxj_uses(c, axes);
    kernel->body = rxj_serial_nest(
        c, axes, rxj_one_stmt(c, rxj_store(c, rxj_load(c, to, at), rxj_load(c, from, at))));
    return kernel;
}

static void copy_if_written(rxj_rewriter *w, rxj_binding *binding) {
    rxj_context *c = w->c;
    copier *pass = w->data;
    rxj_expr *value = binding->value;
    if (value->kind == RXJ_CONSTANT &&
        rxj_roots_of(rxj_liveness_of(pass->analysis, w->old_func), rxj_use(c, binding->var))
            .at[0]
            ->is_mutated) {
        rxj_type *type = rxj_type_of(c, NULL, value);
        rxj_expr *kernel = rxj_intern_kernel(w, copy_kernel(c, type, binding->loc));
        value = rxj_new_call(c, RXJ_OP_CALL_TIR, RXJ_EXPRS(kernel, rxj_tuple(c, RXJ_EXPRS(value))),
                             type);
        pass->has_copied = true;
    }
    rxj_rebind(w, binding, value);
}

const rxj_program *rxj_copy_written_constants(rxj_pass_context *p, const rxj_program *program) {
    const rxj_program *named = rxj_rewrite_program(
        p->c, program, (rxj_rewrite){NULL, name_in_binding, name_in_result}, NULL);
    copier pass = {.analysis = rxj_analyse(p->c, named)};
    const rxj_program *copied =
        rxj_rewrite_program(p->c, named, (rxj_rewrite){.binding = copy_if_written}, &pass);
    return pass.has_copied ? copied : program;
}

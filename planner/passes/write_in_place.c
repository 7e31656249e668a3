/* WriteInPlace: lets an elementwise kernel write over a temporary that dies there.
 *
 *   y = R.builtin.alloc_tensor(shape, dtype)
 *   cls.f(x, y)                  def f(a, out):
 * becomes
 *   y = R.reshape(x, shape)
 *   cls.f_1(y)                   def f_1(out): a = T.decl_buffer(..., data=out.data)
 *
 * The two are one parameter of a kernel of its own, so the arguments stay as disjoint as they were,
 * and other calls keep the kernel that they had. */
#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/walk.h"
#include "planner/elementwise.h"
#include "planner/liveness.h"
#include "planner/plan.h"
#include "planner/rewriter.h"

typedef struct merger {
    rxj_analysis *analysis;
    const rxj_liveness *liveness;
    size_t step;
    rxj_table merged; /* by kernel and pair of parameters, a `merged_kernel` */
} merger;

typedef struct merged_kernel {
    struct rxj_kernel *kernel; /* NULL if it would not be safe */
    rxj_expr *global;          /* once it is called */
} merged_kernel;

/* ---- The kernel ---- */

typedef struct mover {
    rxj_var *from, *to;
    rxj_map buffers;
} mover;

static rxj_buffer *moved(rxj_context *c, mover *m, rxj_buffer *buffer) {
    struct rxj_buffer *view = rxj_copy(c, buffer, sizeof *buffer);
    view->data = m->to;
    rxj_put(c, &m->buffers, buffer, view);
    return view;
}

static rxj_expr *move_loads(rxj_context *c, rxj_expr *e, void *data) {
    return rxj_substitute(c, e, &((mover *)data)->buffers);
}

static void move_data(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    mover *m = data;
    struct rxj_stmt *copy = rxj_rewrite_operands(c, stmt, move_loads, m);
    if (stmt->kind == RXJ_DECLARE && stmt->buffer->data == m->from)
        copy->buffer = moved(c, m, stmt->buffer);
    RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, copy, move_data, m));
}

static struct rxj_kernel *merge_params(rxj_context *c, rxj_kernel *kernel, size_t in, size_t out) {
    rxj_buffer *input = kernel->params.at[in].buffer, *output = kernel->params.at[out].buffer;
    if (input->strides.count || input->offset || !rxj_is_elementwise(c, kernel, input, output))
        return NULL;
    mover m = {input->data, output->data};
    struct rxj_kernel *merged = rxj_copy(c, kernel, sizeof *kernel);
    merged->params.count = merged->params.capacity = 0;
    for (size_t i = 0; i < kernel->params.count; i++)
        if (i != in)
            RXJ_PUSH(c, merged->params, kernel->params.at[i]);
    merged->body = rxj_one_stmt(c, rxj_declare(c, RXJ_VIEW, moved(c, &m, input)));
    rxj_push_all(c, &merged->body, rxj_rewrite_stmts(c, kernel->body, move_data, &m));
    merged->is_private = true;
    merged->overwritable = (rxj_vars){0};
    merged->attrs = rxj_with_attr(c, kernel->attrs, "global_symbol", NULL);
    return merged;
}

static merged_kernel *merged_of(rxj_rewriter *w, rxj_kernel *kernel, size_t in, size_t out) {
    merger *pass = w->data;
    const char *key = rxj_format(w->c, "%s %zu %zu", kernel->name, in, out);
    if (!rxj_find(&pass->merged, key))
        rxj_enter(w->c, &pass->merged, key,
                  RXJ_NEW(w->c, merged_kernel, merge_params(w->c, kernel, in, out)));
    return rxj_find(&pass->merged, key);
}

/* ---- The call ---- */

/* The temporary that argument `index` is the whole of, if no other argument may refer to it. */
static const rxj_root *temporary_at(rxj_rewriter *w, rxj_exprs args, size_t index) {
    const rxj_liveness *liveness = ((const merger *)w->data)->liveness;
    rxj_roots roots = rxj_roots_of(liveness, args.at[index]);
    const rxj_root *root = roots.count == 1 ? roots.at[0] : NULL;
    if (!root || !root->binding || !rxj_is_plain_alloc(root->binding->value) || root->is_returned ||
        root->escapes)
        return NULL;
    for (size_t i = 0; i < args.count; i++) {
        rxj_roots others = rxj_roots_of(liveness, args.at[i]);
        RXJ_EACH (other, others)
            if (i != index && rxj_roots_meet(other, root))
                return NULL;
    }
    return root;
}

static bool have_one_size(rxj_context *c, rxj_type *a, rxj_type *b) {
    rxj_expr *x = rxj_type_bytes(c, a), *y = rxj_type_bytes(c, b);
    return x && y && rxj_prove_equal(c, x, y);
}

/* Where `root` is bound among the allocations that come right before the call, or NULL. Nothing can
 * have used those. */
static rxj_binding **fresh_binding(rxj_rewriter *w, const rxj_root *root) {
    for (size_t i = w->out.count; i > 0 && rxj_is_op(w->out.at[i - 1]->value, RXJ_OP_ALLOC); i--)
        if (w->out.at[i - 1] == root->binding)
            return &w->out.at[i - 1];
    return NULL;
}

/* Whether the other arguments still tell each of the kernel's symbols, and the dropped one needs no
 * check. */
static bool can_drop(rxj_context *c, rxj_kernel *kernel, rxj_kernel *merged, rxj_expr *call,
                     rxj_expr *shorter) {
    rxj_map before = {0}, after = {0};
    return rxj_match_kernel(c, kernel, rxj_kernel_arg_types(c, call), &before) &&
           rxj_match_kernel(c, merged, rxj_kernel_arg_types(c, shorter), &after) &&
           before.count == after.count;
}

static rxj_expr *without_arg(rxj_context *c, rxj_expr *call, rxj_expr *callee, size_t dropped) {
    rxj_exprs operands = {0};
    RXJ_PUSH(c, operands, callee);
    for (size_t i = 1; i < call->args.count; i++)
        if (i - 1 != dropped)
            RXJ_PUSH(c, operands, call->args.at[i]);
    return rxj_new_call(c, RXJ_OP_CALL, operands, NULL);
}

/* The call that replaces `call`, or NULL. */
static rxj_expr *write_over(rxj_rewriter *w, rxj_kernel *kernel, rxj_expr *call, size_t in,
                            size_t out) {
    rxj_context *c = w->c;
    const merger *pass = w->data;
    rxj_exprs args = rxj_exprs_from(call->args, 1);
    const rxj_root *dying = temporary_at(w, args, in), *born = temporary_at(w, args, out);
    rxj_binding **alloc = born ? fresh_binding(w, born) : NULL;
    if (!alloc || !dying || dying->last != pass->step || fresh_binding(w, dying) ||
        !have_one_size(c, dying->var->type, born->var->type) ||
        !have_one_size(c, dying->var->type, rxj_type_of(c, NULL, args.at[in])))
        return NULL;
    merged_kernel *merged = merged_of(w, kernel, in, out);
    if (!merged->kernel ||
        !can_drop(c, kernel, merged->kernel, call, without_arg(c, call, call->args.at[0], in)))
        return NULL;
    struct rxj_binding *view = rxj_copy(c, *alloc, sizeof **alloc);
    view->value = rxj_new_call(c, RXJ_OP_RESHAPE,
                               RXJ_EXPRS(args.at[in], rxj_shape(c, born->var->type->dims)), NULL);
    *alloc = view;
    if (!merged->global)
        merged->global = rxj_intern_kernel(w, merged->kernel);
    return without_arg(c, call, merged->global, in);
}

static rxj_expr *in_place(rxj_rewriter *w, rxj_kernel *kernel, rxj_expr *call) {
    const merger *pass = w->data;
    for (size_t out = 0; out < kernel->params.count; out++) {
        if (!kernel->params.at[out].buffer || !rxj_kernel_writes(pass->analysis, kernel, out))
            continue;
        for (size_t in = 0; in < kernel->params.count; in++) {
            rxj_expr *replacement =
                kernel->params.at[in].buffer ? write_over(w, kernel, call, in, out) : NULL;
            if (replacement)
                return replacement;
        }
    }
    return NULL;
}

static void begin(rxj_rewriter *w) {
    merger *pass = w->data;
    pass->liveness = rxj_liveness_of(pass->analysis, w->old_func);
    pass->step = 0;
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    rxj_expr *call = binding->value;
    rxj_kernel *kernel =
        rxj_is_op(call, RXJ_OP_CALL) ? rxj_kernel_of(w->from, call->args.at[0]) : NULL;
    rxj_expr *replacement = kernel ? in_place(w, kernel, call) : NULL;
    if (replacement)
        rxj_rebind(w, binding, replacement);
    else
        rxj_keep(w, binding);
    ((merger *)w->data)->step++;
}

const rxj_program *rxj_write_in_place(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){begin, rewrite, NULL},
                               &(merger){rxj_analyse(p->c, program)});
}

/* RewriteDataflowReshape: a kernel that only copies elements in their order needs no memory.
 *
 *   y = R.call_tir(cls.reshape, (x,), out_ty=R.Tensor(shape))
 * becomes, inside a dataflow block and unless it is an output,
 *   y = R.reshape(x, shape)
 *
 * Unlike TVM, it keeps the copy if either tensor may be written afterwards.
 */
#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/nest.h"
#include "ir/walk.h"
#include "planner/liveness.h"
#include "planner/rewriter.h"

/* Whether each index is its digit of `flat`, in either way of taking one out. */
static bool spells_out(rxj_context *c, rxj_expr *access, rxj_expr *flat) {
    rxj_exprs shape = access->buffer->shape;
    for (size_t d = 0; d < shape.count; d++) {
        rxj_expr *step = rxj_product(c, rxj_exprs_from(shape, d + 1));
        rxj_expr *below = rxj_binary(c, RXJ_FLOOR_MOD, flat, rxj_mul(c, shape.at[d], step));
        rxj_expr *above = rxj_binary(c, RXJ_FLOOR_DIV, flat, step);
        rxj_expr *index = access->args.at[d];
        if (!rxj_prove_equal(c, index, rxj_binary(c, RXJ_FLOOR_DIV, below, step)) &&
            !rxj_prove_equal(c, index, rxj_binary(c, RXJ_FLOOR_MOD, above, shape.at[d])))
            return false;
    }
    return !access->buffer->strides.count && !access->buffer->offset;
}

/* Whether the loops of `nest` reach each element of `target` once, and in order. */
static bool covers(rxj_context *c, const rxj_nest *nest, rxj_expr *target) {
    rxj_exprs extents = {0};
    RXJ_EACH (axis, nest->axes)
        RXJ_PUSH(c, extents, axis->extent);
    rxj_expr *flat = rxj_linearize(c, rxj_uses(c, nest->axes), extents);
    return rxj_prove_equal(c, rxj_product(c, extents), rxj_product(c, target->buffer->shape)) &&
           (rxj_prove_equal(c, rxj_flat_index(c, target), flat) || spells_out(c, target, flat));
}

/* TVM looks only at a store that is alone in a block of spatial axes, under nothing but loops.
 * Returns that block, or NULL. `around` is the block whose body `stmts` is, if any. */
static rxj_stmt *plain_block(rxj_stmts stmts, rxj_stmt *around) {
    rxj_stmt *stmt = stmts.count == 1 ? stmts.at[0] : NULL;
    if (!stmt || stmt->kind == RXJ_STORE)
        return stmt ? around : NULL;
    if (stmt->kind != RXJ_FOR && stmt->kind != RXJ_BLOCK)
        return NULL;
    RXJ_EACH (axis, stmt->other)
        if (axis->flavor != RXJ_SPATIAL)
            return NULL;
    return plain_block(stmt->body, stmt->kind == RXJ_BLOCK ? stmt : NULL);
}

/* The block's store in a loop for each axis, however a schedule has split, fused or bound the real
 * loops. An element that those leave out is undefined, so a view may give it any value. */
static rxj_stmt *unscheduled(rxj_context *c, rxj_stmt *block) {
    rxj_stmt *nest = block->body.at[0];
    for (size_t i = block->other.count; i-- > 0;) {
        rxj_stmt *axis = block->other.at[i];
        nest = RXJ_STMT(c, RXJ_FOR, RXJ_SERIAL, axis->loc, .var = axis->var, .min = axis->min,
                        .extent = axis->extent, .body = rxj_one_stmt(c, nest));
    }
    return nest;
}

/* The position of the kernel's first buffer, if `loops` reshape it into its last. Else SIZE_MAX. */
static size_t input_reshaped_by(rxj_context *c, rxj_kernel *kernel, rxj_stmt *loops) {
    rxj_nest nest;
    if (!rxj_read_nest(c, loops, &(rxj_map){0}, &nest) || nest.stores.count != 1)
        return SIZE_MAX;
    size_t first = 0;
    while (first + 1 < kernel->params.count && !kernel->params.at[first].buffer)
        first++;
    rxj_expr *target = nest.stores.at[0]->target, *source = nest.stores.at[0]->value;
    bool is_reshape = source->kind == RXJ_LOAD && source->dtype.lanes == 1 &&
                      !rxj_mask_of(source) && first + 1 < kernel->params.count &&
                      source->buffer == kernel->params.at[first].buffer &&
                      target->buffer == RXJ_LAST(kernel->params).buffer &&
                      covers(c, &nest, target) && covers(c, &nest, source);
    return is_reshape ? first : SIZE_MAX;
}

static size_t reshaped_input(rxj_context *c, rxj_kernel *kernel) {
    rxj_stmt *block = plain_block(kernel->body, NULL);
    if (!block)
        return SIZE_MAX;
    size_t index = input_reshaped_by(c, kernel, kernel->body.at[0]);
    return index != SIZE_MAX ? index : input_reshaped_by(c, kernel, unscheduled(c, block));
}

/* A writer is a call that may write a tensor which already has a value. */
typedef struct reshaper {
    rxj_context *c;
    const rxj_program *program;
    rxj_analysis *analysis;
    bool has_writers;             /* anywhere in the module */
    const rxj_liveness *liveness; /* NULL unless it has */
    rxj_map last_writers;         /* by root, the last that is given it */
    rxj_map passed;               /* the writers before the current binding */
    rxj_expr *last_writer;
} reshaper;

static bool is_writer(const reshaper *r, rxj_expr *e) {
    if (rxj_is_op(e, RXJ_OP_CALL))
        return e->args.at[0]->kind == RXJ_EXTERN || rxj_kernel_of(r->program, e->args.at[0]) ||
               r->has_writers;
    if (rxj_is_op(e, RXJ_OP_INVOKE_CLOSURE) || rxj_is_op(e, RXJ_OP_INVOKE_PURE_CLOSURE))
        return r->has_writers;
    return rxj_is_op(e, RXJ_OP_CALL_TIR_INPLACE) || rxj_is_op(e, RXJ_OP_CALL_INPLACE_PACKED) ||
           rxj_is_op(e, RXJ_OP_CALL_PACKED) || rxj_is_op(e, RXJ_OP_CALL_BUILTIN);
}

static bool find_writer(rxj_expr *e, void *data) {
    reshaper *r = data;
    r->has_writers |= is_writer(r, e);
    return false;
}

static bool note_writer(rxj_expr *e, void *data) {
    reshaper *r = data;
    if (!is_writer(r, e))
        return false;
    rxj_var_set given = {.c = r->c};
    rxj_walk(e, rxj_collect_var, &given);
    RXJ_EACH (var, given.vars) {
        rxj_roots roots = rxj_roots_of(r->liveness, rxj_use(r->c, var));
        RXJ_EACH (root, roots)
            rxj_put(r->c, &r->last_writers, root, e);
    }
    r->last_writer = e;
    return false;
}

static void begin(rxj_rewriter *w) {
    reshaper *r = w->data;
    if (!r->has_writers)
        return;
    r->liveness = rxj_liveness_of(r->analysis, w->old_func);
    rxj_walk_body(w->func->body, note_writer, r);
}

/* A parameter may be written under another's name, and a result by the caller. */
static bool is_written_later(const reshaper *r, rxj_expr *e) {
    rxj_roots roots = r->liveness ? rxj_roots_of(r->liveness, e) : (rxj_roots){0};
    RXJ_EACH (root, roots) {
        bool has_one_name = root->binding && !root->is_bundled;
        rxj_expr *writer = has_one_name ? rxj_get(&r->last_writers, root) : r->last_writer;
        if ((root->is_mutated && writer && !rxj_get(&r->passed, writer)) ||
            (root->is_returned && r->liveness->is_called))
            return true;
    }
    return false;
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    reshaper *r = w->data;
    rxj_context *c = w->c;
    rxj_expr *call = binding->value;
    if (is_writer(r, call))
        rxj_put(c, &r->passed, call, call);
    bool is_candidate = binding->dataflow && !binding->is_output &&
                        rxj_is_op(call, RXJ_OP_CALL_TIR) &&
                        rxj_type_of(c, NULL, call)->kind == RXJ_TENSOR_TYPE;
    rxj_kernel *kernel = is_candidate ? rxj_kernel_of(w->from, call->args.at[0]) : NULL;
    size_t index = kernel ? reshaped_input(c, kernel) : SIZE_MAX;
    if (index != SIZE_MAX &&
        rxj_match_kernel(c, kernel, rxj_kernel_arg_types(c, call), &(rxj_map){0})) {
        rxj_expr *input = rxj_action_of(c, call).operands.at[index + 1];
        rxj_expr *shape = rxj_shape(c, rxj_type_of(c, NULL, call)->dims);
        if (input->kind != RXJ_ITEM && !is_written_later(r, input) &&
            !is_written_later(r, rxj_use(c, binding->var)))
            call = rxj_new_call(c, RXJ_OP_RESHAPE, RXJ_EXPRS(input, shape), NULL);
    }
    rxj_rebind(w, binding, call);
}

const rxj_program *rxj_rewrite_dataflow_reshape(rxj_pass_context *p, const rxj_program *program) {
    reshaper r = {p->c, program, rxj_analyse(p->c, program)};
    RXJ_EACH (func, program->funcs)
        rxj_walk_body(func->body, find_writer, &r);
    const rxj_program *made = rxj_rewrite_program(p->c, program, (rxj_rewrite){begin, rewrite}, &r);
    return rxj_refresh_types(p->c, program, made, RXJ_SEES_FUNCTION);
}

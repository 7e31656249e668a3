/* CheckBounds: keeps each access of each kernel in range.
 *
 *   for i in range(4): y[i] = x[n - 4 + i] + x[i * i // k[0]]
 *
 * An index is proved in range if it can be. One that follows from the kernel's symbols, as the
 * first does, is tested by a kernel of its own that the host runs before the call. So the call is
 * fused and tiled as ever. Any other, as the second, becomes a T.checked_index.
 *
 * Where that would get in the way of scheduling, the kernel is marked, is neither fused nor tiled,
 * and gets its checks afterwards. With relaxjit.check_bounds, each kernel that needs any is. */
#include "schedule/bounds/check_bounds.h"

#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/walk.h"
#include "planner/rewriter.h"
#include "schedule/bounds/accesses.h"

/* Layers repeat, so a call is often like one of the last few. */
enum { CALLS_REMEMBERED = 8 };

#define MAX_COUNT (INT64_C(1) << 62)

/* A kernel that counts on the host. */
typedef struct reliant {
    rxj_kernel *written;
    rxj_size_checks checks;
    rxj_stmts tests;
    rxj_vars symbols;         /* that those mention */
    rxj_expr *tester, *spare; /* the names of two kernels that are made when they are needed */
} reliant;

/* What has been done in one body, and so for all that follows in it. */
typedef struct history {
    rxj_map calls;    /* a reliant to the rxj_exprs of the tuples that it was tested on */
    rxj_exprs sizes;  /* asserted not to be negative */
    rxj_exprs counts; /* known not to overflow */
} history;

static bool is_recent(rxj_exprs done, rxj_expr *e) {
    for (size_t i = 0; i < done.count && i < CALLS_REMEMBERED; i++)
        if (rxj_compare(done.at[done.count - 1 - i], e) == 0)
            return true;
    return false;
}

static void emit_effect(rxj_rewriter *w, rxj_expr *call) {
    if (!w->func->is_impure)
        w->func->attrs =
            rxj_with_attr(w->c, w->func->attrs, "relax.force_pure", rxj_number(w->c, RXJ_BOOL, 1));
    rxj_emit(w, "_", call);
}

/* ---- Sizes ---- */

static void emit_assertion(rxj_rewriter *w, rxj_expr *holds, const char *format, rxj_expr *shown) {
    rxj_expr *call = rxj_new_call(w->c, RXJ_OP_ASSERT, RXJ_EXPRS(holds, shown), NULL);
    emit_effect(w, rxj_with_keyword(w->c, call, "format", rxj_text_node(w->c, RXJ_STRING, format)));
}

static void require_size(rxj_rewriter *w, history *done, rxj_expr *size) {
    rxj_context *c = w->c;
    if (rxj_bounds(size, NULL).low >= 0 || is_recent(done->sizes, size))
        return;
    RXJ_PUSH(c, done->sizes, size);
    rxj_expr *holds = rxj_binary(c, RXJ_GE, size, rxj_number(c, size->dtype, 0));
    if (!rxj_is_int(rxj_simplify(c, holds), 1))
        emit_assertion(w, holds, "a dimension must be at least 0, but is {}", size);
}

/* NULL unless the type is of a tensor whose elements are not known to be few enough. */
static rxj_expr *open_count(rxj_context *c, rxj_type *type) {
    rxj_expr *count = type->kind == RXJ_TENSOR_TYPE ? rxj_product(c, type->dims) : NULL;
    return count && rxj_bounds(count, NULL).high == INT64_MAX ? count : NULL;
}

/* An argument is in memory, which leaves room for a large multiple of its elements. */
static history history_of_arguments(rxj_rewriter *w) {
    history done = {0};
    RXJ_EACH (param, w->func->params) {
        rxj_expr *count = open_count(w->c, param->type);
        count = count ? rxj_mul(w->c, count, rxj_int(w->c, MAX_COUNT / RXJ_MAX_BYTES)) : NULL;
        if (count && !is_recent(done.counts, count))
            RXJ_PUSH(w->c, done.counts, count);
    }
    return done;
}

static void require_count(rxj_rewriter *w, history *done, rxj_types inputs, rxj_type *output) {
    rxj_context *c = w->c;
    rxj_expr *count = open_count(c, output);
    if (!count || count->kind == RXJ_VAR)
        return;
    RXJ_EACH (input, inputs)
        if (open_count(c, input) && rxj_prove_at_most(c, count, rxj_product(c, input->dims)))
            return;
    for (size_t i = 0; i < done->counts.count && i < CALLS_REMEMBERED; i++)
        if (rxj_prove_at_most(c, count, done->counts.at[done->counts.count - 1 - i]))
            return;
    RXJ_PUSH(c, done->counts, count);
    emit_assertion(w, rxj_binary(c, RXJ_LE, count, rxj_int(c, MAX_COUNT)),
                   "a tensor cannot have {} elements", count);
}

/* The proofs take it that no size is negative, and that no count of elements overflows. Allocating
 * a tensor checks both, but fusion may do away with the tensor, and a scalar has none. */
static void require_sizes(rxj_rewriter *w, history *done, rxj_kernel *kernel, rxj_expr *call) {
    rxj_types types = rxj_kernel_arg_types(w->c, call);
    rxj_types inputs = {types.at, rxj_action_of(w->c, call).operands.count - 1, 0};
    for (size_t i = 0; i < types.count && i < kernel->params.count; i++) {
        rxj_var *scalar = kernel->params.at[i].scalar;
        if (scalar ? !scalar->is_size : i < inputs.count)
            continue;
        RXJ_EACH (dim, types.at[i]->dims)
            require_size(w, done, dim);
        require_count(w, done, inputs, types.at[i]);
    }
}

/* ---- Calls ---- */

static rxj_expr *add_kernel(rxj_rewriter *w, struct rxj_kernel *kernel, const char *suffix) {
    kernel->title = rxj_title_of(kernel);
    kernel->name = rxj_fresh_global(w, rxj_format(w->c, "%s_%s", kernel->name, suffix));
    kernel->is_private = true;
    kernel->attrs = rxj_with_attr(w->c, kernel->attrs, "global_symbol", NULL);
    rxj_add_kernel(w->c, w->to, kernel);
    return rxj_text_node(w->c, RXJ_GLOBAL, kernel->name);
}

static rxj_expr *tester_of(rxj_rewriter *w, reliant *r) {
    if (r->tester)
        return r->tester;
    struct rxj_kernel *tester =
        RXJ_NEW(w->c, struct rxj_kernel, r->written->name, r->written->loc, .is_disjoint = true,
                .body = r->tests, .title = r->written->title);
    RXJ_EACH (symbol, r->symbols)
        RXJ_PUSH(w->c, tester->params, {NULL, symbol});
    return r->tester = add_kernel(w, tester, "sizes");
}

/* The call, of a copy of the kernel that checks itself. */
static rxj_expr *call_spare(rxj_rewriter *w, reliant *r, rxj_expr *call) {
    if (!r->spare)
        r->spare = add_kernel(w, rxj_defer_checks(w->c, r->written, false), "checked");
    rxj_exprs args = rxj_copy_exprs(w->c, call->args);
    args.at[0] = r->spare;
    return rxj_with_args(w->c, call, args);
}

/* Returns the call to make. */
static rxj_expr *test_before(rxj_rewriter *w, history *done, reliant *r, rxj_expr *call) {
    rxj_context *c = w->c;
    rxj_map values = {0};
    rxj_exprs args = {0}, *tested = rxj_get(&done->calls, r);
    rxj_match_kernel(c, r->written, rxj_kernel_arg_types(c, call), &values);
    RXJ_EACH (symbol, r->symbols) {
        if (!rxj_get(&values, symbol))
            return call_spare(w, r, call);
        RXJ_PUSH(c, args, rxj_substitute(c, rxj_use(c, symbol), &values));
    }
    if (tested && is_recent(*tested, rxj_tuple(c, args)))
        return call;
    rxj_verdict verdict = rxj_judge_call(&r->checks, &values);
    if (verdict == RXJ_KERNEL_DECIDES)
        return call_spare(w, r, call);
    if (!tested)
        rxj_put(c, &done->calls, r, tested = rxj_alloc(c, 1, sizeof *tested));
    RXJ_PUSH(c, *tested, rxj_tuple(c, args));
    if (verdict == RXJ_HOLDS)
        return call;
    rxj_exprs operands = rxj_copy_exprs(c, RXJ_EXPRS(tester_of(w, r)));
    RXJ_EACH (arg, args)
        RXJ_PUSH(c, operands, arg);
    emit_effect(w, rxj_new_call(c, RXJ_OP_CALL, operands, NULL));
    return call;
}

static rxj_body check_calls(rxj_rewriter *w, rxj_body body) {
    history done = history_of_arguments(w);
    RXJ_EACH (binding, body.bindings) {
        rxj_expr *call = binding->value;
        bool is_call = call->kind == RXJ_CALL && call->args.count;
        rxj_kernel *kernel = is_call ? rxj_kernel_of(w->from, call->args.at[0]) : NULL;
        reliant *r = kernel ? rxj_get(w->data, kernel) : NULL;
        w->current = binding;
        if (kernel)
            require_sizes(w, &done, kernel, call);
        rxj_rebind(w, binding, r ? test_before(w, &done, r, call) : call);
    }
    return (rxj_body){w->out, body.result};
}

/* ---- Kernels ---- */

static rxj_kernel *check_kernel(rxj_context *c, rxj_map *reliants, rxj_kernel *written) {
    rxj_size_checks checks = rxj_new_size_checks(c, written);
    rxj_kernel *checked = rxj_check_written(written, &checks);
    if (!checked)
        return rxj_defer_checks(c, written, false);
    if (!checks.list.count)
        return checked;
    reliant *r = RXJ_NEW(c, reliant, written, checks, rxj_size_check_stmts(&checks));
    rxj_var_set used = {.c = c};
    rxj_walk_all(r->tests, rxj_collect_var, &used);
    RXJ_EACH (var, used.vars)
        if (!var->extent)
            RXJ_PUSH(c, r->symbols, var);
    rxj_put(c, reliants, checked, r);
    return checked;
}

const rxj_program *rxj_check_bounds(rxj_pass_context *p, const rxj_program *program) {
    rxj_context *c = p->c;
    rxj_map reliants = {0}; /* by their checked kernels */
    program = rxj_to_non_dataflow(p, program);
    rxj_program *checked = rxj_new_program(c, program);
    RXJ_EACH (kernel, program->kernels)
        rxj_add_kernel(c, checked,
                       kernel->is_disjoint      ? kernel /* it was checked, and is scheduled */
                       : p->config.check_bounds ? rxj_defer_checks(c, kernel, true)
                                                : check_kernel(c, &reliants, kernel));
    RXJ_EACH (func, program->funcs)
        rxj_add_func(c, checked, func);
    return rxj_rewrite_program(c, checked, (rxj_rewrite){.body = check_calls}, &reliants);
}

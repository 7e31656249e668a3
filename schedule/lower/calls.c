/* One spelling for each atomic and barrier.
 *
 *   T.call_extern("int32", "atomicMax", T.tvm_access_ptr(..., a.data, i, ...), x)
 * becomes
 *   T.atomic_max(T.address_of(a[i]), x)
 */
#include "schedule/lower/lowering.h"

#include <ctype.h>

typedef struct respeller {
    rxj_context *c;
    rxj_buffers buffers;
} respeller;

static bool is_call_of(rxj_expr *e, const char *names) {
    return e->kind == RXJ_INTRINSIC && rxj_is_one_of(e->intrinsic->name, names);
}

static const char *text_at(rxj_exprs args, size_t i) {
    return i < args.count && args.at[i]->kind == RXJ_STRING ? args.at[i]->text : "";
}

/* The element that a pointer is to, or NULL. */
static rxj_expr *element_at(const respeller *r, rxj_expr *pointer) {
    rxj_expr *data = pointer, *offset = rxj_int(r->c, 0);
    const char *dtype = "";
    if (is_call_of(pointer, "T.tvm_access_ptr") && pointer->args.count == 5) {
        rxj_expr *type = pointer->args.at[0];
        dtype =
            rxj_is_number(type->dtype) ? rxj_dtype_text(r->c, type->dtype) : text_at(type->args, 0);
        data = pointer->args.at[1];
        offset = pointer->args.at[2];
    }
    if (data->kind != RXJ_VAR || !rxj_is_integer(offset->dtype) || offset->dtype.lanes > 1)
        return rxj_pointee(pointer);
    RXJ_EACH (buffer, r->buffers)
        if (buffer->data == data->var && !buffer->strides.count && !buffer->offset &&
            (!*dtype || rxj_is(dtype, rxj_dtype_text(r->c, buffer->dtype))))
            return rxj_at(r->c, pointer->loc,
                          rxj_load(r->c, buffer, rxj_delinearize(r->c, offset, buffer->shape)));
    return NULL;
}

/* `operands` start with the pointer. */
static rxj_expr *respell_atomic(const respeller *r, rxj_expr *call, const rxj_intrinsic *atomic,
                                rxj_exprs operands) {
    rxj_context *c = r->c;
    if (operands.count != atomic->arity)
        rxj_fail(c, call->loc, "%s takes %zu arguments", atomic->c_name, atomic->arity);
    rxj_expr *element = element_at(r, operands.at[0]);
    if (!element)
        rxj_fail(c, call->loc,
                 "%s needs the address of a buffer's element\nnote: write T.address_of(a[i]) here",
                 atomic->c_name);
    rxj_exprs args = rxj_copy_exprs(c, operands);
    args.at[0] = rxj_apply(c, rxj_find_intrinsic("T.address_of"), RXJ_EXPRS(element));
    for (size_t i = 1; i < args.count; i++)
        args.at[i] = rxj_cast(c, element->dtype, args.at[i]);
    rxj_expr *e = rxj_at(c, call->loc, rxj_apply(c, atomic, args));
    return rxj_is_number(call->dtype) ? rxj_cast(c, call->dtype, e) : e;
}

/* The 2023 spelling has no dtype before the name. */
static rxj_expr *respell_named_call(const respeller *r, rxj_expr *call) {
    size_t position = call->intrinsic->id == RXJ_NAMED_CALL;
    const char *name = text_at(call->args, position), *dot = strchr(name, '.');
    const rxj_intrinsic *known =
        dot ? rxj_find_intrinsic(rxj_format(r->c, "T%s", dot)) : rxj_find_atomic(name);
    if (rxj_is(name, "__syncthreads"))
        return rxj_barrier(r->c, call->loc)->value;
    return known && known->id == RXJ_ATOMIC
               ? respell_atomic(r, call, known, rxj_exprs_from(call->args, position + 1))
               : call;
}

/* The string that is given by `keyword`, or else at `position`. */
static const char *option_of(rxj_context *c, rxj_expr *call, const char *keyword, size_t position) {
    RXJ_EACH (arg, call->args) {
        rxj_expr *value = rxj_attr(arg, rxj_format(c, "=%s", keyword));
        if (value)
            return text_at(RXJ_EXPRS(value), 0);
    }
    return text_at(call->args, position);
}

/* Ours are relaxed, and work on the element's own dtype. Any other stays foreign. */
static rxj_expr *respell_ptx_atomic(const respeller *r, rxj_expr *call) {
    rxj_context *c = r->c;
    const char *order = option_of(c, call, "sem", 3), *op = option_of(c, call, "op", 6),
               *type = option_of(c, call, "ptx_type", 7);
    rxj_expr *element = *op && call->args.count > 2 ? element_at(r, call->args.at[0]) : NULL;
    if (!element || (*order && !rxj_is(order, "relaxed")))
        return call;
    const char *kinds = rxj_is_float(element->dtype)    ? "f"
                        : element->dtype.code == kDLInt ? "sb"
                                                        : "ub";
    const rxj_intrinsic *atomic =
        rxj_find_atomic(rxj_format(c, "atomic%c%s", toupper((unsigned char)*op), op + 1));
    if (!atomic || !*type || !strchr(kinds, *type) ||
        !rxj_is(type + 1, rxj_format(c, "%d", element->dtype.bits)))
        return call;
    return respell_atomic(r, call, atomic, (rxj_exprs){call->args.at, 2, 0});
}

static rxj_expr *respell_barrier(rxj_context *c, rxj_expr *call) {
    const char *scope = text_at(call->args, 0);
    if (rxj_is(scope, "warp"))
        return rxj_at(c, call->loc,
                      rxj_apply(c, rxj_find_intrinsic("T.cuda.warp_sync"), RXJ_NO_EXPRS));
    if (!rxj_is_one_of(scope, "shared shared.dyn"))
        rxj_fail(c, call->loc,
                 "a barrier's scope must be \"shared\", \"shared.dyn\" or \"warp\"\n"
                 "note: for blocks to wait for each other, end their loop and start another");
    return rxj_barrier(c, call->loc)->value;
}

static rxj_expr *respell(rxj_context *c, rxj_expr *e, void *data) {
    e = rxj_rewrite_args(c, e, respell, data);
    if (rxj_is_intrinsic(e, RXJ_ATOMIC))
        return respell_atomic(data, e, e->intrinsic, e->args);
    if (is_call_of(e, "T.call_extern T.call_pure_extern T.call_intrin"))
        return respell_named_call(data, e);
    if (is_call_of(e, "T.ptx.atom_scalar T.ptx.red_scalar"))
        return respell_ptx_atomic(data, e);
    return is_call_of(e, "T.tvm_storage_sync") ? respell_barrier(c, e) : e;
}

static bool refuse_as_value(rxj_expr *e, void *c) {
    if (rxj_is_intrinsic(e, RXJ_BARRIER) || rxj_is_matrix_call(e))
        rxj_fail(c, e->loc, "%s must be a statement of its own",
                 rxj_is_matrix_call(e) ? e->intrinsic->name : "a barrier");
    return true;
}

/* Buffers are listed while they are in scope. */
static void respell_stmt(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    respeller *r = data;
    if (stmt->kind == RXJ_DECLARE && stmt->flavor != RXJ_MATCH)
        RXJ_PUSH(c, r->buffers, stmt->buffer);
    size_t in_scope = r->buffers.count;
    if (stmt->kind != RXJ_DECLARE || stmt->flavor == RXJ_SCALAR)
        stmt = rxj_rewrite_operands(c, stmt, respell, r);
    if (stmt->kind == RXJ_EVALUATE)
        rxj_walk(rxj_tuple(c, stmt->value->args), refuse_as_value, c);
    else
        rxj_walk_operands(stmt, refuse_as_value, c);
    RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, stmt, respell_stmt, r));
    r->buffers.count = in_scope;
}

rxj_stmts rxj_normalise_gpu_calls(rxj_context *c, rxj_kernel *kernel) {
    respeller r = {.c = c};
    RXJ_EACH (param, kernel->params)
        if (param.buffer)
            RXJ_PUSH(c, r.buffers, param.buffer);
    rxj_stmts body = rxj_distribute_fragments(c, r.buffers, kernel->body);
    return rxj_rewrite_stmts(c, body, respell_stmt, &r);
}

/* Recognises stages in TIR. */
#include "ir/arith.h"
#include "ir/nest.h"
#include "ir/walk.h"
#include "schedule/bounds/checks.h"
#include "schedule/stage/stage.h"

static bool is_scalar_arithmetic(rxj_expr *e) {
    bool is_plain = e->dtype.lanes == 1 && rxj_is_number(e->dtype) &&
                    !rxj_is_intrinsic(e, RXJ_FOREIGN) && !(e->kind == RXJ_LOAD && rxj_mask_of(e));
    RXJ_EACH (arg, e->args)
        is_plain = is_plain && is_scalar_arithmetic(arg);
    return is_plain;
}

bool rxj_reads(rxj_context *c, rxj_expr *e, rxj_buffer *buffer, rxj_expr *except) {
    rxj_exprs loads = rxj_loads_in(c, e);
    RXJ_EACH (load, loads)
        if (load->buffer->data == buffer->data && (!except || rxj_compare(load, except) != 0))
            return true;
    return false;
}

/* Each dimension must be one whole spatial axis, and each of those a dimension. */
static bool read_axes(rxj_context *c, const rxj_nest *nest, rxj_expr *target, rxj_vars *axes) {
    size_t used = 0;
    for (size_t d = 0; d < target->args.count; d++) {
        rxj_expr *index = target->args.at[d], *dim = target->buffer->shape.at[d];
        bool is_single = rxj_is_int(dim, 1) && rxj_is_int(index, 0);
        rxj_var *axis = index->kind == RXJ_VAR ? index->var : NULL;
        if (!is_single &&
            (!axis || rxj_index_of(nest->axes, axis) == nest->axes.count ||
             rxj_index_of(nest->reduce_axes, axis) < nest->reduce_axes.count ||
             rxj_index_of(*axes, axis) < axes->count || !rxj_prove_equal(c, axis->extent, dim)))
            return false;
        RXJ_PUSH(c, *axes, is_single ? rxj_new_axis(c, "unit", dim) : axis);
        used += !is_single;
    }
    return used + nest->reduce_axes.count == nest->axes.count && !target->buffer->strides.count;
}

/* Sums of 16-bit floats are kept in float32. */
static rxj_expr *widen(rxj_context *c, rxj_expr_kind combiner, rxj_expr *term) {
    if (combiner != RXJ_ADD || !rxj_is_float(term->dtype) || term->dtype.bits > 16)
        return term;
    if (term->kind != RXJ_MUL)
        return rxj_cast(c, RXJ_FLOAT32, term);
    return rxj_mul(c, rxj_cast(c, RXJ_FLOAT32, term->args.at[0]),
                   rxj_cast(c, RXJ_FLOAT32, term->args.at[1]));
}

static bool read_reduction(rxj_context *c, const rxj_nest *nest, rxj_stmt *init, rxj_stmt *update,
                           rxj_stage *stage) {
    rxj_expr *value = update->value, *target = update->target;
    rxj_expr_kind kind = value->kind;
    bool combines = rxj_kind_is(kind, RXJ_ASSOCIATIVE);
    if (!combines || rxj_compare(init->target, target) != 0 || !is_scalar_arithmetic(init->value))
        return false;
    size_t own = rxj_compare(value->args.at[0], target) == 0 ? 0 : 1;
    rxj_expr *term = value->args.at[1 - own];
    /* Such a reduction forgets all that came before a NaN, even its init. */
    bool order_matters = rxj_is_float(value->dtype) && (kind == RXJ_MIN || kind == RXJ_MAX);
    if (rxj_compare(value->args.at[own], target) != 0 ||
        (order_matters && (own == 1 || init->value->kind != RXJ_FLOAT)) ||
        rxj_reads(c, term, stage->out, NULL) || rxj_reads(c, init->value, stage->out, NULL))
        return false;
    rxj_expr *start = init->value;
    RXJ_EACH (axis, nest->reduce_axes) {
        /* A block's init is inside its loops, so it does not run if they are empty. Its buffer is
         * then undefined, and the init is as good a value as any. */
        start = rxj_replace(c, start, axis, rxj_int(c, 0));
    }
    rxj_expr *total = term;
    if (nest->reduce_axes.count) {
        stage->combiner = kind;
        stage->start = order_matters ? start : NULL;
        stage->term = rxj_check_indices(c, widen(c, kind, term));
        stage->total = rxj_new_var(c, "total", stage->term->dtype);
        RXJ_EACH (axis, nest->axes)
            if (rxj_index_of(nest->reduce_axes, axis) < nest->reduce_axes.count)
                RXJ_PUSH(c, stage->reduce_axes, axis);
        total = rxj_use(c, stage->total);
    }
    bool starts_plain =
        stage->term && rxj_compare(start, rxj_start_of(c, stage, start->dtype)) == 0;
    stage->value =
        rxj_cast(c, target->dtype, starts_plain ? total : rxj_binary(c, kind, start, total));
    return true;
}

static bool read_stage(rxj_context *c, const rxj_nest *nest, size_t index, rxj_stage *stage) {
    rxj_stmt *store = nest->stores.at[index];
    stage->out = store->target->buffer;
    stage->value = store->value;
    if (!is_scalar_arithmetic(store->target) || !is_scalar_arithmetic(store->value) ||
        !read_axes(c, nest, store->target, &stage->axes))
        return false;
    for (size_t i = 0; i < nest->stores.count; i++) {
        rxj_buffer *other = nest->stores.at[i]->target->buffer;
        if (i != index &&
            (other->data == stage->out->data || rxj_reads(c, store->value, other, NULL) ||
             (nest->inits.count && rxj_reads(c, nest->inits.at[index]->value, other, NULL))))
            return false;
    }
    if (nest->inits.count ? !read_reduction(c, nest, nest->inits.at[index], store, stage)
                          : rxj_reads(c, store->value, stage->out, store->target))
        return false;
    stage->value = rxj_check_indices(c, stage->value);
    return true;
}

bool rxj_read_stages(rxj_context *c, rxj_stmt *stmt, const char *name, rxj_map *values,
                     rxj_stages *out) {
    rxj_nest nest;
    if (!rxj_read_nest(c, stmt, values, &nest) ||
        (nest.inits.count && nest.inits.count != nest.stores.count))
        return false;
    for (size_t i = 0; i < nest.stores.count; i++) {
        rxj_stage stage = {name, stmt->loc};
        if (!read_stage(c, &nest, i, &stage))
            return false;
        RXJ_PUSH(c, *out, stage);
    }
    return true;
}

static bool is_compact(rxj_buffer *buffer) {
    return !buffer || (!buffer->strides.count && !buffer->offset);
}

/* Whether each buffer is written at most once and before it is read, and each temporary is. */
static bool flows_forward(rxj_context *c, rxj_stages stages, rxj_map *unwritten) {
    rxj_map seen = {0};
    RXJ_EACH (stage, stages) {
        rxj_exprs loads = rxj_stage_loads(c, &stage);
        RXJ_EACH (load, loads) {
            if (rxj_get(unwritten, load->buffer))
                return false;
            rxj_put(c, &seen, load->buffer, load);
        }
        if (rxj_get(&seen, stage.out))
            return false;
        rxj_put(c, &seen, stage.out, stage.out);
        rxj_put(c, unwritten, stage.out, NULL);
    }
    return true;
}

bool rxj_read_kernel_stages(rxj_context *c, rxj_kernel *kernel, rxj_map *values, rxj_stages *out) {
    rxj_map unwritten = {0};
    if (rxj_attr_is_true(kernel->attrs, RXJ_CHECKED_ATTR))
        return false;
    RXJ_EACH (param, kernel->params)
        if (!is_compact(param.buffer))
            return false;
    RXJ_EACH (stmt, kernel->body) {
        if (stmt->kind != RXJ_DECLARE) {
            if (!rxj_read_stages(c, stmt, kernel->name, values, out))
                return false;
            continue;
        }
        rxj_buffer *old = stmt->buffer;
        if ((stmt->flavor != RXJ_BLOCK_ALLOC && stmt->flavor != RXJ_ALLOC) || !is_compact(old) ||
            rxj_contains(rxj_tuple(c, old->shape), RXJ_LOAD))
            return false;
        struct rxj_buffer *temporary =
            rxj_new_buffer(c, old->name, old->dtype, rxj_substitute_all(c, old->shape, values));
        temporary->loc = old->loc;
        rxj_put(c, values, old, temporary);
        rxj_put(c, &unwritten, temporary, old);
    }
    return flows_forward(c, *out, &unwritten);
}

#include "schedule/stage/read.h"

#include "ir/arith.h"
#include "ir/nest.h"
#include "schedule/bounds/checks.h"
#include "schedule/stage/formula.h"
#include "schedule/stage/read_scan.h"

/* ---- Reductions ---- */

/* The stores from `first` on, of which there are `count`, as one recurrence. */
static rxj_recurrence recurrence_of(rxj_context *c, const rxj_nest *nest, size_t first,
                                    size_t count) {
    rxj_recurrence written = {0};
    rxj_map at_start = {0};
    RXJ_EACH (axis, nest->axes) {
        if (!rxj_has_axis(nest->reduce_axes, axis))
            continue;
        RXJ_PUSH(c, written.steps, axis);
        /* A block's init is inside its loops, so it does not run if they are empty. Its buffer is
         * then undefined, and the init is as good a value as any. */
        rxj_put(c, &at_start, axis, rxj_int(c, 0));
    }
    for (size_t i = first; i < first + count; i++) {
        RXJ_PUSH(c, written.targets, nest->stores.at[i]->target);
        RXJ_PUSH(c, written.updates, nest->stores.at[i]->value);
        RXJ_PUSH(c, written.starts, rxj_substitute(c, nest->inits.at[i]->value, &at_start));
    }
    return written;
}

/* Stores that read each other's targets are one reduction, and each is a stage that has it all. */
static bool read_reduction(rxj_stage_reader *r, const rxj_nest *nest, size_t index, bool is_joint,
                           rxj_stage *stage) {
    rxj_context *c = r->c;
    size_t first = is_joint ? 0 : index;
    rxj_recurrence written = recurrence_of(c, nest, first, is_joint ? nest->stores.count : 1);
    for (size_t i = 0; !written.steps.count && i < written.targets.count; i++)
        stage->value =
            rxj_replace_subexpr(c, stage->value, written.targets.at[i], written.starts.at[i]);
    rxj_exprs held = written.steps.count ? rxj_read_recurrence(r, written, stage) : RXJ_NO_EXPRS;
    if (held.count)
        stage->value = held.at[index - first];
    return held.count || !written.steps.count;
}

/* ---- Nests ---- */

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

/* Whether `e` reads what any store but the one at `index` writes. */
static bool reads_others(rxj_context *c, const rxj_nest *nest, size_t index, rxj_expr *e) {
    for (size_t i = 0; i < nest->stores.count; i++)
        if (i != index && rxj_reads(c, e, nest->stores.at[i]->target->buffer, NULL))
            return true;
    return false;
}

static bool are_joint(rxj_context *c, const rxj_nest *nest) {
    for (size_t i = 0; i < nest->stores.count; i++)
        if (reads_others(c, nest, i, nest->stores.at[i]->value))
            return true;
    return false;
}

static bool read_stage(rxj_stage_reader *r, const rxj_nest *nest, size_t index, rxj_stage *stage) {
    rxj_context *c = r->c;
    rxj_stmt *store = nest->stores.at[index],
             *init = nest->inits.count ? nest->inits.at[index] : NULL;
    stage->out = store->target->buffer;
    stage->value = store->value;
    if (!rxj_is_scalar_arithmetic(store->target) || !rxj_is_scalar_arithmetic(store->value) ||
        (init && !rxj_is_scalar_arithmetic(init->value)))
        return rxj_is_no_stage(r, "it has vectors or foreign calls");
    if (!read_axes(c, nest, store->target, &stage->axes) ||
        (init && rxj_compare(init->target, store->target) != 0))
        return rxj_is_no_stage(r, "its loops are not the dimensions of what it stores");
    for (size_t i = 0; i < index; i++)
        if (nest->stores.at[i]->target->buffer->data == stage->out->data)
            return rxj_is_no_stage(r, "it stores to one buffer twice");
    if (init && !read_reduction(r, nest, index, are_joint(c, nest), stage))
        return false;
    if (reads_others(c, nest, index, stage->value) ||
        rxj_reads(c, stage->value, stage->out, init ? NULL : store->target))
        return rxj_is_no_stage(r, "an iteration reads what another one writes");
    stage->value = rxj_check_indices(c, stage->value);
    return true;
}

static bool read_nest(rxj_stage_reader *r, rxj_stmt *stmt) {
    rxj_nest nest;
    if (!rxj_read_nest(r->c, stmt, r->values, &nest) ||
        (nest.inits.count && nest.inits.count != nest.stores.count))
        return rxj_is_no_stage(r, "a statement is no map, reduction or scan");
    rxj_stages stages = r->stages;
    for (size_t i = 0; i < nest.stores.count; i++) {
        rxj_stage stage = {r->name, stmt->loc};
        if (!read_stage(r, &nest, i, &stage))
            return false;
        RXJ_PUSH(r->c, stages, stage);
    }
    r->stages = stages;
    return true;
}

bool rxj_read_stages(rxj_stage_reader *r, rxj_stmt *stmt) {
    size_t notes = r->declined.count;
    bool is_read = read_nest(r, stmt) || rxj_read_scan(r, stmt);
    if (is_read)
        r->declined.count = notes;
    return is_read;
}

/* ---- Kernels ---- */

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

bool rxj_read_kernel_stages(rxj_stage_reader *r, rxj_kernel *kernel) {
    rxj_context *c = r->c;
    rxj_map unwritten = {0};
    if (rxj_attr_is_true(kernel->attrs, RXJ_CHECKED_ATTR))
        return rxj_is_no_stage(r, "each of its accesses is checked");
    RXJ_EACH (param, kernel->params)
        if (!is_compact(param.buffer))
            return rxj_is_no_stage(r, "a parameter has strides or an offset");
    RXJ_EACH (stmt, kernel->body) {
        if (stmt->kind != RXJ_DECLARE) {
            if (!rxj_read_stages(r, stmt))
                return false;
            continue;
        }
        rxj_buffer *old = stmt->buffer;
        if ((stmt->flavor != RXJ_BLOCK_ALLOC && stmt->flavor != RXJ_ALLOC) || !is_compact(old) ||
            rxj_contains(rxj_tuple(c, old->shape), RXJ_LOAD))
            return rxj_is_no_stage(r, "it declares what is no plain temporary");
        struct rxj_buffer *temporary =
            rxj_new_buffer(c, old->name, old->dtype, rxj_substitute_all(c, old->shape, r->values));
        temporary->loc = old->loc;
        rxj_put(c, r->values, old, temporary);
        rxj_put(c, &unwritten, temporary, old);
    }
    return flows_forward(c, r->stages, &unwritten) ||
           rxj_decline(c, &r->declined, "fusing", "it writes a buffer twice, or after reading it");
}

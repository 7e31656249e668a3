/* Flattens a stage, and picks the kind of loops that it gets. */
#include "schedule/stage/flat.h"

#include "ir/arith.h"
#include "ir/nest.h"
#include "ir/walk.h"
#include "schedule/cpu/tile.h"
#include "schedule/cpu/winograd.h"
#include "schedule/gpu/gpu.h"
#include "schedule/lower/loops.h"

rxj_buffer *rxj_local_array(rxj_context *c, const char *name, DLDataType dtype, int64_t count,
                            rxj_stmts *out) {
    struct rxj_buffer *array = rxj_new_buffer(c, name, dtype, RXJ_EXPRS(rxj_int(c, count)));
    array->scope = "local";
    RXJ_PUSH(c, *out, rxj_declare(c, RXJ_ALLOC, array));
    return array;
}

rxj_expr *rxj_element(rxj_context *c, rxj_buffer *array, int64_t index) {
    return rxj_load(c, array, RXJ_EXPRS(rxj_int(c, index)));
}

rxj_stmt *rxj_accumulate(const rxj_flat_stage *f, rxj_expr *sum, rxj_expr *term) {
    return rxj_store(f->c, sum, rxj_binary(f->c, f->stage.combiner, sum, term));
}

bool rxj_order_matters(const rxj_stage *stage) {
    return stage->term && rxj_is_float(stage->term->dtype) &&
           (stage->combiner == RXJ_MIN || stage->combiner == RXJ_MAX);
}

rxj_stmts rxj_scalar_body(const rxj_flat_stage *f) {
    rxj_context *c = f->c;
    const rxj_stage *stage = &f->stage;
    rxj_stmts body = {0};
    rxj_expr *value = stage->value;
    if (stage->term) {
        rxj_expr *sum = rxj_element(c, rxj_local_array(c, "sum", stage->term->dtype, 1, &body), 0);
        RXJ_PUSH(c, body, rxj_store(c, sum, rxj_start_of(c, stage, sum->dtype)));
        rxj_push_all(c, &body,
                     rxj_serial_nest(c, stage->reduce_axes,
                                     rxj_one_stmt(c, rxj_accumulate(f, sum, stage->term))));
        value = rxj_replace(c, value, stage->total, sum);
    }
    RXJ_PUSH(c, body, rxj_store(c, f->target, value));
    return body;
}

static rxj_buffer *flat_view(rxj_scheduler *s, rxj_buffer *buffer) {
    if (buffer->shape.count == 1 && !buffer->strides.count && !buffer->offset)
        return buffer;
    struct rxj_buffer *view = rxj_get(&s->flat_views, buffer);
    if (!view) {
        view = rxj_new_buffer(s->c, rxj_format(s->c, "%s_flat", buffer->name), buffer->dtype,
                              RXJ_EXPRS(rxj_product(s->c, buffer->shape)));
        view->data = buffer->data;
        rxj_put(s->c, &s->flat_views, buffer, view);
        RXJ_PUSH(s->c, s->declarations, rxj_declare(s->c, RXJ_VIEW, view));
    }
    return view;
}

static rxj_expr *flatten(rxj_context *c, rxj_expr *e, void *scheduler) {
    e = rxj_rewrite_args(c, e, flatten, scheduler);
    if (e->kind != RXJ_LOAD)
        return e;
    return rxj_at(c, e->loc,
                  rxj_load(c, flat_view(scheduler, e->buffer), RXJ_EXPRS(rxj_flat_index(c, e))));
}

rxj_flat_stage rxj_flatten_stage(rxj_scheduler *s, const rxj_stage *stage) {
    rxj_context *c = s->c;
    rxj_flat_stage f = {c, s->machine, *stage, flatten(c, rxj_stage_target(c, stage), s)};
    f.stage.axes = rxj_varying(c, stage->axes);
    f.stage.value = flatten(c, stage->value, s);
    f.stage.term = stage->term ? flatten(c, stage->term, s) : NULL;
    return f;
}

/* NULL unless the stage depends on the two axes only through outer * extent + inner. */
static rxj_var *join(rxj_flat_stage *f, rxj_var *outer, rxj_var *inner) {
    rxj_context *c = f->c;
    rxj_expr **parts[] = {&f->target, &f->stage.value, &f->stage.term};
    size_t count = f->stage.term ? 3 : 2;
    rxj_map joined = {0};
    rxj_put(c, &joined, outer, rxj_int(c, 0));
    rxj_put(c, &joined, inner,
            rxj_add(c, rxj_mul(c, rxj_use(c, outer), inner->extent), rxj_use(c, inner)));
    if (rxj_bounds(outer->extent, NULL).low < 0 && rxj_bounds(inner->extent, NULL).low < 0)
        return NULL; /* two empty loops could make a full one */
    for (size_t i = 0; i < count; i++)
        if (!rxj_is_invariant(c, *parts[i], &joined))
            return NULL;
    rxj_var *both = rxj_new_axis(c, inner->name,
                                 rxj_simplify_index(c, rxj_mul(c, outer->extent, inner->extent)));
    rxj_put(c, &joined, inner, rxj_use(c, both));
    for (size_t i = 0; i < count; i++)
        *parts[i] = rxj_simplify(c, rxj_substitute(c, *parts[i], &joined));
    return both;
}

rxj_vars rxj_join_axes(rxj_flat_stage *f, rxj_vars axes) {
    rxj_vars joined = {0};
    RXJ_EACH (axis, axes) {
        rxj_var *both = joined.count ? join(f, RXJ_LAST(joined), axis) : NULL;
        joined.count -= both != NULL;
        RXJ_PUSH(f->c, joined, both ? both : axis);
    }
    return joined;
}

rxj_stmts rxj_outer_loops(const rxj_flat_stage *f, rxj_vars axes, rxj_stmts body,
                          rxj_expr *cycles) {
    return rxj_parallel_nest(f->c, axes, body, f->is_nested ? rxj_int(f->c, 0) : cycles);
}

rxj_stmts rxj_cpu_loops(rxj_flat_stage *f) {
    rxj_context *c = f->c;
    rxj_stage *stage = &f->stage;
    rxj_exprs inner_loads = rxj_loads_in(c, stage->term);
    if (!stage->tile.lane_axis && inner_loads.count && !rxj_order_matters(stage))
        stage->reduce_axes = rxj_order_by_stride(c, stage->reduce_axes, inner_loads.at[0]);
    stage->reduce_axes = rxj_join_axes(f, stage->reduce_axes);
    if (stage->tile.lane_axis)
        return rxj_tiled_loops(f);
    stage->axes = rxj_join_axes(f, stage->axes);
    int64_t lanes = rxj_lanes_for(f->machine, stage);
    rxj_var *axis = rxj_cheapest_axis(c, stage, f->target, lanes);
    if (!axis) {
        rxj_expr *steps = rxj_product(c, rxj_extents(c, stage->reduce_axes));
        return rxj_outer_loops(
            f, stage->axes, rxj_scalar_body(f),
            rxj_mul(c, steps, rxj_int(c, rxj_cycles(stage->term ? stage->term : stage->value))));
    }
    if (rxj_index_of(stage->reduce_axes, axis) < stage->reduce_axes.count)
        return rxj_dot_loops(f, axis, rxj_fit_lanes(lanes, axis));
    stage->tile = (rxj_tile){axis, rxj_fit_lanes(lanes, axis), .rows = 1, .vectors = 1};
    if (stage->term)
        rxj_size_tile(f->machine, &stage->tile);
    return rxj_tiled_loops(f);
}

rxj_stmts rxj_schedule_stage(rxj_scheduler *s, const rxj_stage *stage) {
    RXJ_EACH (axis, stage->axes)
        if (rxj_bounds(axis->extent, NULL).high <= 0)
            return (rxj_stmts){0};
    if (s->machine->is_gpu)
        return rxj_schedule_for_cuda(s, stage);
    if (stage->statistics.count)
        return rxj_row_loops(s, stage);
    rxj_flat_stage f = rxj_flatten_stage(s, stage);
    return stage->winograd ? rxj_winograd_loops(&f) : rxj_cpu_loops(&f);
}

struct rxj_kernel *rxj_finish_kernel(rxj_scheduler *s, const char *name, rxj_loc loc,
                                     rxj_stmts body) {
    rxj_push_all(s->c, &s->declarations, body);
    return RXJ_NEW(
        s->c, struct rxj_kernel, name, loc, .is_private = true, .body = s->declarations,
        .attrs = rxj_with_attr(s->c, NULL, "tirx.is_scheduled", rxj_number(s->c, RXJ_BOOL, 1)));
}

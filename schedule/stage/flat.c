#include "schedule/stage/flat.h"

#include "ir/arith.h"
#include "schedule/stage/formula.h"

static rxj_buffer *flat_view(rxj_scheduler *s, rxj_buffer *buffer) {
    if (buffer->shape.count == 1 && !buffer->strides.count && !buffer->offset)
        return buffer;
    struct rxj_buffer *view = rxj_get(&s->flat_views, buffer);
    if (!view) {
        view = rxj_new_buffer(s->c, rxj_format(s->c, "%s_flat", buffer->name), buffer->dtype,
                              RXJ_EXPRS(rxj_product(s->c, buffer->shape)));
        view->data = buffer->data;
        rxj_put(s->c, &s->flat_views, buffer, view);
        RXJ_PUSH(s->c, s->views, view);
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

rxj_expr *rxj_flatten(rxj_scheduler *s, rxj_expr *e) {
    return flatten(s->c, e, s);
}

rxj_flat_stage rxj_flatten_stage(rxj_scheduler *s, const rxj_stage *stage) {
    rxj_context *c = s->c;
    rxj_flat_stage f = {c, s->machine, *stage, flatten(c, rxj_stage_target(c, stage), s)};
    f.stage.axes = rxj_varying(c, stage->axes);
    f.stage.value = flatten(c, stage->value, s);
    f.stage.term = stage->term ? flatten(c, stage->term, s) : NULL;
    return f;
}

rxj_flat_stage rxj_substitute_in_flat(const rxj_flat_stage *f, const rxj_map *values) {
    rxj_flat_stage other = *f;
    rxj_substitute_in_stage(f->c, &other.stage, values);
    other.target = rxj_simplify(f->c, rxj_substitute(f->c, f->target, values));
    return other;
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

rxj_buffer *rxj_new_scratch(rxj_scheduler *s, const char *name, DLDataType dtype, rxj_expr *count) {
    RXJ_PUSH(s->c, s->scratch,
             rxj_new_buffer(s->c, name, dtype, RXJ_EXPRS(rxj_simplify_index(s->c, count))));
    return RXJ_LAST(s->scratch);
}

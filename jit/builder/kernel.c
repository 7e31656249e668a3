/* A tensor's definition becomes a prim func, and an R.call_tir of it.
 *
 *   map(y, [i], x[i] * s)
 * becomes
 *   def y(x: Buffer(n), s, y: Buffer(n)):  for i in range(n): y[i] = x[i] * s
 *   y = R.call_tir(cls.y, (x, s))
 */
#include "ir/walk.h"
#include "jit/builder/builder.h"
#include "schedule/stage/stage.h"

typedef struct maker {
    rxj_context *c;
    struct rxj_kernel *kernel;
    rxj_exprs args;
    rxj_map own; /* the function's variables and buffers to the kernel's */
} maker;

static rxj_vars axes_of(rxj_context *c, const rxj_step *step, rxj_terms terms, rxj_var_set *all) {
    rxj_vars axes = {0};
    rxj_exprs values = rxj_scalars_of(c, step, terms);
    RXJ_EACH (value, values) {
        if (value->kind != RXJ_VAR || !value->var->extent || rxj_get(&all->members, value->var))
            rxj_refuse_step(c, "the axes of %s must be axes, and each another", step->name);
        rxj_include(all, value->var);
        RXJ_PUSH(c, axes, value->var);
    }
    return axes;
}

static rxj_exprs extents_of(rxj_context *c, rxj_vars axes) {
    rxj_exprs extents = {0};
    RXJ_EACH (axis, axes)
        RXJ_PUSH(c, extents, axis->extent);
    return extents;
}

static bool is_a_dim(rxj_var *symbol, rxj_exprs loads) {
    RXJ_EACH (load, loads)
        RXJ_EACH (dim, load->buffer->shape)
            if (dim->kind == RXJ_VAR && dim->var == symbol)
                return true;
    return false;
}

/* A symbol that no tensor's shape gives is passed as a number. Returns those. */
static rxj_vars take_symbols(maker *m, rxj_expr *value, rxj_var_set axes) {
    rxj_exprs loads = rxj_loads_in(m->c, value);
    rxj_var_set used = {.c = m->c};
    rxj_vars passed = {0};
    rxj_walk(rxj_tuple(m->c, extents_of(m->c, axes.vars)), rxj_collect_var, &used);
    rxj_walk(value, rxj_collect_var, &used);
    RXJ_EACH (load, loads)
        rxj_walk(rxj_tuple(m->c, load->buffer->shape), rxj_collect_var, &used);
    RXJ_EACH (var, used.vars) {
        if (var->extent && !rxj_get(&axes.members, var))
            rxj_refuse_step(m->c, "%s is not among the axes of %s", var->name, m->kernel->name);
        if (var->extent)
            continue;
        struct rxj_var *copy = rxj_new_var(m->c, var->name, var->dtype);
        copy->is_size = var->is_size;
        rxj_put(m->c, &m->own, var, rxj_use(m->c, copy));
        if (!is_a_dim(var, loads))
            RXJ_PUSH(m->c, passed, var);
    }
    return passed;
}

static rxj_buffer *add_buffer(maker *m, const char *name, DLDataType dtype, rxj_exprs shape) {
    rxj_buffer *buffer =
        rxj_new_buffer(m->c, name, dtype, rxj_substitute_all(m->c, shape, &m->own));
    RXJ_PUSH(m->c, m->kernel->params, {buffer, NULL});
    return buffer;
}

static void take_inputs(maker *m, const rxj_builder *builder, rxj_expr *value, rxj_var_set axes) {
    rxj_vars passed = take_symbols(m, value, axes);
    rxj_exprs loads = rxj_loads_in(m->c, value);
    RXJ_EACH (load, loads) {
        rxj_buffer *tensor = load->buffer;
        if (rxj_get(&m->own, tensor))
            continue;
        rxj_put(m->c, &m->own, tensor, add_buffer(m, tensor->name, tensor->dtype, tensor->shape));
        RXJ_PUSH(m->c, m->args, rxj_get(&builder->tensors, tensor));
    }
    RXJ_EACH (var, passed) {
        RXJ_PUSH(m->c, m->kernel->params, {NULL, ((rxj_expr *)rxj_get(&m->own, var))->var});
        RXJ_PUSH(m->c, m->args, rxj_use(m->c, var));
    }
}

static rxj_vars own_axes(maker *m, rxj_vars axes) {
    rxj_vars copies = {0};
    RXJ_EACH (axis, axes) {
        RXJ_PUSH(m->c, copies,
                 rxj_new_axis(m->c, axis->name, rxj_substitute(m->c, axis->extent, &m->own)));
        rxj_put(m->c, &m->own, axis, rxj_use(m->c, RXJ_LAST(copies)));
    }
    return copies;
}

static rxj_expr_kind combiner_of(rxj_context *c, const char *name) {
    if (!rxj_is_one_of(name, "+ * min max") || strchr(name, ' '))
        rxj_refuse_step(c, "a reduction is by +, *, min or max");
    return rxj_is(name, "+")     ? RXJ_ADD
           : rxj_is(name, "*")   ? RXJ_MUL
           : rxj_is(name, "min") ? RXJ_MIN
                                 : RXJ_MAX;
}

/* A store that comes before loops is their init. */
static rxj_stmts reduction(rxj_context *c, rxj_expr *target, rxj_expr_kind combiner, rxj_vars over,
                           rxj_expr *term) {
    rxj_stmts body = rxj_one_stmt(c, rxj_store(c, target, rxj_identity(c, combiner, term->dtype)));
    rxj_stmt *update = rxj_store(c, target, rxj_binary(c, combiner, target, term));
    rxj_push_all(c, &body, rxj_serial_nest(c, over, rxj_one_stmt(c, update)));
    return body;
}

static const char *fresh_name(rxj_context *c, const rxj_builder *b, const char *hint) {
    const char *name = hint;
    for (size_t n = b->program->kernels.count;
         rxj_is(name, b->func->name) || rxj_find(&b->program->funcs_by_name, name) ||
         rxj_find(&b->program->kernels_by_name, name);
         n++)
        name = rxj_format(c, "%s_%zu", hint, n);
    return name;
}

static rxj_term *define(rxj_context *c, const rxj_step *step) {
    rxj_builder *b = step->builder;
    rxj_writer *writer = rxj_step_writer(c, step);
    const char *name = rxj_step_name(c, step);
    rxj_var_set all = {.c = c};
    rxj_vars axes = axes_of(c, step, step->terms, &all), over = axes_of(c, step, step->over, &all);
    rxj_expr *value = rxj_scalar_of(c, step, step->term);
    rxj_type *type = rxj_tensor_type(c, value->dtype, extents_of(c, axes));

    maker m = {
        c, RXJ_NEW(c, struct rxj_kernel, fresh_name(c, b, name), writer->loc, .is_private = true)};
    m.kernel->attrs = rxj_with_attr(c, NULL, "tirx.noalias", rxj_number(c, RXJ_BOOL, 1));
    take_inputs(&m, b, value, all);
    axes = own_axes(&m, axes);
    over = own_axes(&m, over);
    rxj_expr *target =
        rxj_load(c, add_buffer(&m, name, type->dtype, type->dims), rxj_uses(c, axes));
    value = rxj_substitute(c, value, &m.own);
    m.kernel->body = rxj_serial_nest(
        c, axes,
        step->operation ? reduction(c, target, combiner_of(c, step->operation), over, value)
                        : rxj_one_stmt(c, rxj_store(c, target, value)));
    rxj_add_kernel(c, b->program, m.kernel);

    rxj_expr *call = rxj_new_call(
        c, RXJ_OP_CALL_TIR,
        RXJ_EXPRS(rxj_text_node(c, RXJ_GLOBAL, m.kernel->name), rxj_tuple(c, m.args)), type);
    return rxj_tensor_term(c, step, name, rxj_write_value(writer, name, call));
}

rxj_term *rxj_build_map(rxj_builder *builder, const char *name, rxj_term *const *axes, size_t rank,
                        rxj_term *value) {
    return rxj_run_step(__func__, define,
                        (rxj_step){builder, name, .term = value, .terms = {axes, rank}});
}

rxj_term *rxj_build_reduce(rxj_builder *builder, const char *name, rxj_term *const *axes,
                           size_t rank, const char *combiner, rxj_term *const *over, size_t count,
                           rxj_term *value) {
    return rxj_run_step(__func__, define,
                        (rxj_step){builder, name, combiner ? combiner : "", .term = value,
                                   .terms = {axes, rank}, .over = {over, count}});
}

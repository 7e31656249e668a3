/* A definition's steps become kernels and their calls. */
#include "ops/define/steps.h"

#include "ir/infer.h"
#include "ir/nest.h"
#include "ir/walk.h"

const char *rxj_short_name(const rxj_definition *d) {
    const char *dot = strrchr(d->row->name, '.');
    return dot ? dot + 1 : d->row->name;
}

rxj_definition_step *rxj_current_step(rxj_definition *d, rxj_step_kind kind) {
    struct rxj_steps *s = d->steps;
    if (kind == RXJ_HOST_STEP || !s->list.count || RXJ_LAST(s->list)->kind != kind)
        RXJ_PUSH(d->c, s->list, RXJ_NEW(d->c, rxj_definition_step, kind));
    return RXJ_LAST(s->list);
}

void rxj_mark_kernel(rxj_definition *d, const char *attr) {
    rxj_definition_step *step = RXJ_LAST(d->steps->list);
    step->attrs = rxj_with_attr(d->c, step->attrs, attr, rxj_number(d->c, RXJ_BOOL, 1));
}

rxj_buffer *rxj_made_tensor(rxj_definition *d, rxj_step_kind kind, DLDataType dtype,
                            rxj_exprs shape) {
    rxj_context *c = d->c;
    if (shape.count > RXJ_MAX_RANK)
        rxj_reject(d, "%zu dimensions are more than the limit of %d", shape.count, RXJ_MAX_RANK);
    struct rxj_buffer *tensor = rxj_new_buffer(c, rxj_short_name(d), dtype, shape);
    tensor->loc = d->steps->loc;
    rxj_var *var = rxj_new_value(c, tensor->name, rxj_tensor_type(c, dtype, shape), tensor->loc);
    rxj_put(c, &d->steps->notes, tensor,
            RXJ_NEW(c, rxj_tensor_note, rxj_use(c, var), rxj_current_step(d, kind)));
    return tensor;
}

static rxj_tensor_note *note_of(const rxj_definition *d, rxj_buffer *tensor) {
    return rxj_get(&d->steps->notes, tensor);
}

rxj_expr *rxj_value_of(rxj_definition *d, rxj_buffer *tensor) {
    note_of(d, tensor)->is_needed_outside = true;
    return note_of(d, tensor)->value;
}

rxj_buffer *rxj_results(rxj_definition *d, rxj_buffer *const *tensors, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (tensors[i])
            RXJ_PUSH(d->c, d->steps->results, tensors[i]);
    return NULL;
}

/* What a kernel's statements use. */
typedef struct usage {
    rxj_definition *d;
    rxj_buffers tensors;
    rxj_map seen; /* tensors, and the variables that the statements bind */
    rxj_var_set vars;
} usage;

static bool note_expr(rxj_expr *e, void *data) {
    usage *u = data;
    if (e->kind == RXJ_LOAD && note_of(u->d, e->buffer) && !rxj_get(&u->seen, e->buffer)) {
        rxj_put(u->d->c, &u->seen, e->buffer, e->buffer);
        RXJ_PUSH(u->d->c, u->tensors, e->buffer);
        RXJ_EACH (dim, e->buffer->shape)
            rxj_walk(dim, rxj_collect_var, &u->vars);
    }
    return rxj_collect_var(e, &u->vars);
}

static bool note_stmt(rxj_stmt *stmt, void *data) {
    usage *u = data;
    if (stmt->var)
        rxj_put(u->d->c, &u->seen, stmt->var, stmt->var);
    rxj_walk_operands(stmt, note_expr, u);
    return true;
}

static usage usage_of(rxj_definition *d, const rxj_definition_step *step) {
    usage u = {d, .vars.c = d->c};
    rxj_walk_stmts(step->body, note_stmt, &u);
    return u;
}

/* A kernel and its call, as they are put together. */
typedef struct kernel_call {
    struct rxj_kernel *kernel;
    rxj_exprs args;
    rxj_buffers results;
    rxj_exprs in_place; /* for each result, its argument or -1 */
    bool updates;
} kernel_call;

static bool is_dim_of_input(const kernel_call *k, rxj_var *symbol) {
    RXJ_EACH (param, k->kernel->params)
        for (size_t i = 0; param.buffer && i < param.buffer->shape.count; i++)
            if (param.buffer->shape.at[i]->kind == RXJ_VAR &&
                param.buffer->shape.at[i]->var == symbol)
                return true;
    return false;
}

static void take_inputs(kernel_call *k, const usage *u, const rxj_definition_step *step) {
    rxj_context *c = u->d->c;
    rxj_map written = rxj_written_data(c, step->body);
    RXJ_EACH (tensor, u->tensors) {
        if (note_of(u->d, tensor)->maker == step)
            continue;
        if (rxj_get(&written, tensor->data)) {
            RXJ_PUSH(c, k->results, tensor);
            RXJ_PUSH(c, k->in_place, rxj_int(c, (int64_t)k->args.count));
            k->updates = true;
        }
        RXJ_PUSH(c, k->kernel->params, {tensor, NULL});
        RXJ_PUSH(c, k->args, note_of(u->d, tensor)->value);
    }
    RXJ_EACH (var, u->vars.vars) {
        if (rxj_get(&u->seen, var) || is_dim_of_input(k, var))
            continue;
        RXJ_PUSH(c, k->kernel->params, {NULL, var});
        RXJ_PUSH(c, k->args, rxj_use(c, var));
    }
}

static void take_outputs(kernel_call *k, const usage *u, const rxj_definition_step *step) {
    rxj_context *c = u->d->c;
    RXJ_EACH (tensor, u->tensors) {
        const rxj_tensor_note *note = note_of(u->d, tensor);
        if (note->maker == step && note->is_needed_outside) {
            RXJ_PUSH(c, k->kernel->params, {tensor, NULL});
            RXJ_PUSH(c, k->results, tensor);
            RXJ_PUSH(c, k->in_place, rxj_int(c, -1));
        } else if (note->maker == step) {
            RXJ_PUSH(c, k->kernel->body, rxj_declare(c, RXJ_BLOCK_ALLOC, tensor));
        }
    }
}

static void add_binding(rxj_definition *d, rxj_bindings *out, rxj_var *var, rxj_expr *value) {
    rxj_loc loc = d->steps->loc;
    RXJ_PUSH(d->c, *out,
             RXJ_NEW(d->c, struct rxj_binding, RXJ_BIND, loc, var, rxj_at(d->c, loc, value)));
}

static void bind_call(rxj_definition *d, const kernel_call *k, rxj_expr *callee,
                      rxj_bindings *out) {
    rxj_context *c = d->c;
    rxj_vars vars = {0};
    rxj_types types = {0};
    for (size_t i = 0; i < k->results.count; i++) {
        rxj_buffer *tensor = k->results.at[i];
        rxj_tensor_note *note = note_of(d, tensor);
        if (k->in_place.at[i]->integer >= 0)
            note->value = rxj_use(
                c, rxj_new_value(c, tensor->name, rxj_type_of(c, NULL, note->value), tensor->loc));
        RXJ_PUSH(c, vars, note->value->var);
        RXJ_PUSH(c, types, note->value->var->type);
    }
    rxj_var *whole = vars.count == 1 ? vars.at[0]
                                     : rxj_new_value(c, rxj_short_name(d), rxj_tuple_type(c, types),
                                                     d->steps->loc);
    rxj_expr *call = rxj_new_call(c, k->updates ? RXJ_OP_CALL_TIR_INPLACE : RXJ_OP_CALL_TIR,
                                  RXJ_EXPRS(callee, rxj_tuple(c, k->args)), whole->type);
    if (k->updates)
        call = rxj_with_keyword(c, call, "inplace_indices",
                                rxj_node(c, RXJ_LIST, RXJ_VOID, k->in_place));
    add_binding(d, out, whole, call);
    for (size_t i = 0; vars.count > 1 && i < vars.count; i++)
        add_binding(d, out, vars.at[i], rxj_item(c, rxj_use(c, whole), (int64_t)i));
}

rxj_bindings rxj_bind_steps(rxj_definition *d) {
    rxj_context *c = d->c;
    RXJ_VEC(usage) usages = {0};
    RXJ_EACH (step, d->steps->list) {
        RXJ_PUSH(c, usages, usage_of(d, step));
        RXJ_EACH (tensor, RXJ_LAST(usages).tensors)
            note_of(d, tensor)->is_needed_outside |= note_of(d, tensor)->maker != step;
    }
    rxj_bindings out = {0};
    for (size_t i = 0; i < usages.count; i++) {
        const rxj_definition_step *step = d->steps->list.at[i];
        if (step->binding) {
            RXJ_PUSH(c, out, step->binding);
            continue;
        }
        kernel_call k = {RXJ_NEW(c, struct rxj_kernel, .name = rxj_short_name(d),
                                 .loc = d->steps->loc, .is_private = true, .attrs = step->attrs)};
        take_inputs(&k, &usages.at[i], step);
        take_outputs(&k, &usages.at[i], step);
        rxj_push_all(c, &k.kernel->body, step->body);
        if (!k.updates)
            k.kernel->attrs =
                rxj_with_attr(c, step->attrs, "tirx.noalias", rxj_number(c, RXJ_BOOL, 1));
        if (k.results.count)
            bind_call(d, &k, d->site->add_kernel(k.kernel, d->site->data), &out);
    }
    return out;
}

/* Verifies Relax functions. */
#include "ir/verify.h"

#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/nest.h"
#include "ir/script/script.h"
#include "ir/walk.h"

typedef struct definition {
    rxj_binding *binding; /* NULL for a parameter or a symbol */
    rxj_loc killed_at;
    bool is_killed;
    rxj_expr *storage_bytes;
} definition;

typedef struct verifier {
    rxj_context *c;
    const rxj_program *program;
    rxj_map defined; /* variable to definition */
    rxj_vars order;
    rxj_loc loc;
    uint32_t dataflow;
    bool is_rebinding;
} verifier;

static definition *define(verifier *v, rxj_var *var, rxj_binding *binding) {
    if (rxj_get(&v->defined, var))
        rxj_fail(v->c, v->loc, "%s is bound twice", var->name);
    definition *made = RXJ_NEW(v->c, definition, .binding = binding);
    rxj_put(v->c, &v->defined, var, made);
    RXJ_PUSH(v->c, v->order, var);
    return made;
}

static void define_symbols(verifier *v, rxj_type *pattern) {
    RXJ_EACH (dim, pattern->dims)
        if (dim->kind == RXJ_VAR && !dim->var->type && !rxj_get(&v->defined, dim->var))
            define(v, dim->var, NULL);
    if (pattern->kind == RXJ_TUPLE_TYPE)
        RXJ_EACH (field, pattern->fields)
            define_symbols(v, field);
}

static bool verify_use(rxj_expr *e, void *data) {
    verifier *v = data;
    rxj_loc loc = e->loc ? e->loc : v->loc;
    if (e->kind == RXJ_GLOBAL && !rxj_kernel_of(v->program, e) && !rxj_func_of(v->program, e))
        rxj_fail(v->c, loc, "the module has no function %s", e->text);
    if (e->kind != RXJ_VAR)
        return true;
    const definition *known = rxj_get(&v->defined, e->var);
    if (!known)
        rxj_fail(v->c, loc,
                 "%s has no value here\nnote: a symbol must be a whole dimension of a parameter, "
                 "or of a match_cast",
                 e->var->name);
    rxj_binding *binding = known->binding;
    if (binding && binding->dataflow && !binding->is_output && binding->dataflow != v->dataflow)
        rxj_fail(v->c, loc, "%s is used outside its dataflow block\nnote: add it to R.output",
                 e->var->name);
    if (known->is_killed && !v->is_rebinding)
        rxj_fail(v->c, loc, "%s is used after it is killed\nnote: the kill is at %s", e->var->name,
                 rxj_where(v->c, known->killed_at));
    return true;
}

static void require_fit(verifier *v, const char *callee, const char *parameter, rxj_type *wanted,
                        rxj_type *given) {
    if (rxj_types_conflict(v->c, wanted, given))
        rxj_fail(v->c, v->loc, "%s of %s is %s, but is given %s", parameter, callee,
                 rxj_type_text(v->c, wanted), rxj_type_text(v->c, given));
}

static void require_count(verifier *v, const char *callee, size_t wanted, size_t given) {
    if (wanted != given)
        rxj_fail(v->c, v->loc, "%s takes %zu arguments, but is given %zu", callee, wanted, given);
}

static void verify_kernel_call(verifier *v, rxj_kernel *kernel, rxj_expr *call) {
    rxj_types args = rxj_kernel_arg_types(v->c, call);
    require_count(v, kernel->name, kernel->params.count, args.count);
    rxj_map values = {0};
    if (rxj_match_kernel(v->c, kernel, args, &values))
        return;
    for (size_t i = 0; i < args.count; i++) {
        rxj_kernel_param param = kernel->params.at[i];
        require_fit(v, kernel->name, param.buffer ? param.buffer->name : param.scalar->name,
                    rxj_resolve_type(v->c, rxj_param_type(v->c, param), &values), args.at[i]);
    }
}

static void verify_func_call(verifier *v, rxj_func *callee, rxj_exprs args) {
    require_count(v, callee->name, callee->params.count, args.count);
    rxj_map values = {0};
    for (size_t i = 0; i < args.count; i++) {
        rxj_var *param = callee->params.at[i];
        rxj_type *given = rxj_type_of(v->c, v->program, args.at[i]);
        rxj_match_type(v->c, param->type, given, &values);
        require_fit(v, callee->name, param->name, rxj_resolve_type(v->c, param->type, &values),
                    given);
    }
}

static void verify_outputs(verifier *v, rxj_expr *call, size_t input_count) {
    rxj_types outputs = rxj_output_types(v->c, call);
    RXJ_EACH (output, outputs)
        if (!rxj_type_bytes(v->c, output))
            rxj_fail(v->c, v->loc, "each output must be a tensor with a shape and a dtype");
    rxj_expr *in_place = rxj_attr(call->call->attrs, "inplace_indices");
    if (!in_place != !rxj_is_op(call, RXJ_OP_CALL_TIR_INPLACE))
        rxj_fail(v->c, v->loc, "R.call_tir_inplace, and no other, takes inplace_indices");
    if (!in_place)
        return;
    bool valid = in_place->args.count == outputs.count;
    RXJ_EACH (index, in_place->args)
        valid &=
            index->kind == RXJ_INT && index->integer >= -1 && index->integer < (int64_t)input_count;
    if (!valid)
        rxj_fail(v->c, v->loc, "inplace_indices needs an input's index, or -1, for each output");
}

static definition *definition_of(verifier *v, rxj_expr *e) {
    return e->kind == RXJ_VAR ? rxj_get(&v->defined, e->var) : NULL;
}

static void verify_placement(verifier *v, rxj_binding *binding, rxj_exprs operands) {
    const definition *storage = definition_of(v, operands.at[0]);
    rxj_expr *bytes = rxj_type_bytes(v->c, rxj_type_of(v->c, NULL, binding->value));
    rxj_expr *offset = operands.at[1], *room = storage ? storage->storage_bytes : NULL;
    if (room && bytes && room->kind == RXJ_INT && bytes->kind == RXJ_INT &&
        offset->kind == RXJ_INT && room->integer >= 0 &&
        (offset->integer < 0 || bytes->integer > room->integer - offset->integer))
        rxj_fail(v->c, v->loc, "%s needs %lld bytes at offset %lld, but its storage has %lld",
                 binding->var->name, (long long)bytes->integer, (long long)offset->integer,
                 (long long)room->integer);
}

static void verify_reshape(verifier *v, rxj_expr *call, rxj_expr *source) {
    rxj_type *from = rxj_type_of(v->c, NULL, source), *to = rxj_type_of(v->c, NULL, call);
    if (from->has_dims && to->has_dims &&
        rxj_prove_unequal(v->c, rxj_product(v->c, from->dims), rxj_product(v->c, to->dims)))
        rxj_fail(v->c, v->loc, "%s cannot be reshaped to %s", rxj_type_text(v->c, from),
                 rxj_type_text(v->c, to));
}

/* The operands of a builtin, a letter for each: Tensor, Shape, Number, or any. */
static const char *const operand_kinds[RXJ_OP_COUNT] = {
    [RXJ_OP_RESHAPE] = "TS",        [RXJ_OP_VIEW] = "T",
    [RXJ_OP_ZERO_OFFSET] = "T",     [RXJ_OP_SHAPE_OF] = "T",
    [RXJ_OP_TENSOR_TO_SHAPE] = "T", [RXJ_OP_SHAPE_TO_TENSOR] = "S",
    [RXJ_OP_ALLOC] = "S",           [RXJ_OP_STORAGE] = "S",
    [RXJ_OP_TENSOR] = ".NS",
};

static void verify_operands(verifier *v, rxj_action action) {
    static const char letters[] = {[RXJ_TENSOR_TYPE] = 'T',
                                   [RXJ_SHAPE_TYPE] = 'S',
                                   [RXJ_SCALAR_TYPE] = 'N',
                                   [RXJ_FUNCTION_TYPE] = 0};
    const char *kinds = operand_kinds[action.op];
    for (size_t i = 0; kinds && kinds[i]; i++) {
        rxj_expr *operand = action.operands.at[i];
        rxj_type *type = rxj_type_of(v->c, NULL, operand);
        bool is_unknown = type->kind == RXJ_ANY_TYPE && operand->kind == RXJ_VAR;
        if (kinds[i] != '.' && !is_unknown && letters[type->kind] != kinds[i])
            rxj_fail(v->c, operand->loc ? operand->loc : v->loc, "expected %s, found %s",
                     kinds[i] == 'T'   ? "a tensor"
                     : kinds[i] == 'S' ? "a shape"
                                       : "a number",
                     rxj_type_text(v->c, type));
    }
}

static void verify_call(verifier *v, rxj_binding *binding, definition *defined) {
    rxj_expr *call = binding->value;
    rxj_action action = rxj_action_of(v->c, call);
    if (!action.operands.count)
        return;
    verify_operands(v, action);
    rxj_expr *first = action.operands.at[0];
    rxj_kernel *kernel = rxj_kernel_of(v->program, first);
    rxj_func *func = rxj_func_of(v->program, first);
    bool is_call_tir = action.op == RXJ_OP_CALL_TIR || action.op == RXJ_OP_CALL_TIR_INPLACE;
    if (is_call_tir && !kernel)
        rxj_fail(v->c, v->loc, "%s needs a prim func of this module", call->call->name);
    if (is_call_tir || action.op == RXJ_OP_CALL_DPS_PACKED)
        verify_outputs(v, call, action.operands.count - 1);
    if (kernel && (is_call_tir || action.op == RXJ_OP_CALL))
        verify_kernel_call(v, kernel, call);
    if (func && action.op == RXJ_OP_CALL)
        verify_func_call(v, func, rxj_exprs_from(action.operands, 1));
    if (action.op == RXJ_OP_RESHAPE)
        verify_reshape(v, call, first);
    if (action.op == RXJ_OP_TENSOR)
        verify_placement(v, binding, action.operands);
    if (action.op == RXJ_OP_STORAGE && first->kind == RXJ_DIMS && first->args.count == 1)
        defined->storage_bytes = first->args.at[0];
    definition *victim = action.op == RXJ_OP_KILL_OBJECT ? definition_of(v, first) : NULL;
    if (victim) {
        victim->is_killed = true;
        victim->killed_at = v->loc;
    }
}

static void verify_body(verifier *v, rxj_body body);

static void verify_condition(verifier *v, rxj_expr *condition) {
    rxj_type *type = rxj_type_of(v->c, v->program, condition);
    bool fits = type->kind == RXJ_SCALAR_TYPE || type->kind == RXJ_TENSOR_TYPE ||
                (type->kind == RXJ_ANY_TYPE && condition->kind == RXJ_VAR);
    if (type->kind == RXJ_TENSOR_TYPE)
        RXJ_EACH (dim, type->dims)
            fits &= dim->kind != RXJ_INT || dim->integer == 1;
    if (!fits)
        rxj_fail(v->c, v->loc, "a condition must be one value, but this is %s",
                 rxj_type_text(v->c, type));
}

/* What only the first arm kills is still there for the second. */
static void verify_arms(verifier *v, rxj_binding *branch) {
    rxj_var_set used = {.c = v->c};
    rxj_walk_body(branch->arms[0], rxj_collect_var, &used);
    RXJ_VEC(definition *) alive = {0}, killed = {0};
    RXJ_EACH (var, used.vars) {
        definition *known = rxj_get(&v->defined, var);
        if (known && !known->is_killed)
            RXJ_PUSH(v->c, alive, known);
    }
    verify_body(v, branch->arms[0]);
    RXJ_EACH (known, alive) {
        if (known->is_killed)
            RXJ_PUSH(v->c, killed, known);
        known->is_killed = false;
    }
    verify_body(v, branch->arms[1]);
    RXJ_EACH (known, killed)
        known->is_killed = true;
}

static void verify_binding(verifier *v, rxj_binding *binding) {
    rxj_expr *value = binding->value;
    v->loc = binding->loc ? binding->loc : v->loc;
    v->dataflow = binding->dataflow;
    v->is_rebinding = (binding->kind == RXJ_BIND && value->kind == RXJ_VAR) || rxj_is_kill(value);
    rxj_walk(value, verify_use, v);
    v->is_rebinding = false;
    if (binding->kind == RXJ_BRANCH) {
        verify_condition(v, value);
        verify_arms(v, binding);
    }
    if (binding->kind == RXJ_MATCH_CAST)
        define_symbols(v, binding->var->type);
    rxj_walk_type(binding->var->type, verify_use, v);
    definition *defined = define(v, binding->var, binding);
    const definition *source = binding->kind == RXJ_BRANCH ? NULL : definition_of(v, value);
    if (source)
        *defined =
            (definition){binding, source->killed_at, source->is_killed, source->storage_bytes};
    if (value->kind != RXJ_CALL)
        return;
    RXJ_EACH (type, value->call->type_args)
        rxj_walk_type(type, verify_use, v);
    verify_call(v, binding, defined);
}

static void verify_body(verifier *v, rxj_body body) {
    size_t mark = v->order.count;
    RXJ_EACH (binding, body.bindings)
        verify_binding(v, binding);
    v->dataflow = 0;
    rxj_walk(body.result, verify_use, v);
    while (v->order.count > mark)
        rxj_put(v->c, &v->defined, v->order.at[--v->order.count], NULL);
}

/* Attributes hold for the whole function, so they come before anything that it computes. */
static void verify_attr_values(rxj_context *c, rxj_func *func) {
    rxj_var_set used = {.c = c};
    rxj_walk(func->attrs, rxj_collect_var, &used);
    RXJ_EACH (var, used.vars)
        if (var->type && rxj_index_of(func->params, var) == func->params.count)
            rxj_fail(c, var->loc, "an attribute of %s cannot use a value that it computes",
                     func->name);
}

static void verify_attrs(rxj_context *c, rxj_func *func) {
    verify_attr_values(c, func);
    rxj_expr *inputs = rxj_attr(func->attrs, "num_input");
    if (inputs && (inputs->kind != RXJ_INT || (uint64_t)inputs->integer > func->params.count))
        rxj_fail(c, inputs->loc, "num_input must be from 0 to %zu", func->params.count);
    rxj_expr *bounds = rxj_attr(func->attrs, "tir_var_upper_bound");
    if (bounds && bounds->kind != RXJ_DICT)
        rxj_fail(c, bounds->loc, "tir_var_upper_bound must be a dict");
    for (size_t i = 1; bounds && i < bounds->args.count; i += 2)
        if (bounds->args.at[i]->kind != RXJ_INT || bounds->args.at[i]->integer < 0)
            rxj_fail(c, bounds->args.at[i]->loc, "an upper bound must be an integer, 0 or more");
    rxj_expr *symbol = rxj_attr(func->attrs, "global_symbol");
    if (symbol && symbol->kind != RXJ_STRING)
        rxj_fail(c, symbol->loc, "global_symbol must be a string");
    rxj_expr *attached = rxj_attr(func->attrs, "params");
    if (!attached)
        return;
    size_t weights = func->params.count - rxj_input_count(func);
    bool valid = attached->kind == RXJ_LIST && attached->args.count == weights;
    RXJ_EACH (tensor, attached->args)
        valid &= tensor->kind == RXJ_CONSTANT;
    if (!valid)
        rxj_fail(c, attached->loc, "params must list a tensor for each of the %zu weights",
                 weights);
}

static void verify_func(rxj_context *c, const rxj_program *program, rxj_func *func) {
    verifier v = {.c = c, .program = program, .loc = func->loc};
    verify_attrs(c, func);
    RXJ_EACH (param, func->params) {
        define(&v, param, NULL);
        define_symbols(&v, param->type);
    }
    RXJ_EACH (param, func->params)
        rxj_walk_type(param->type, verify_use, &v);
    rxj_walk_type(func->result_type, verify_use, &v);
    verify_body(&v, func->body);
}

void rxj_verify(rxj_context *c, const rxj_program *program) {
    RXJ_EACH (kernel, program->kernels)
        rxj_verify_kernel(c, kernel);
    RXJ_EACH (func, program->funcs)
        verify_func(c, program, func);
}

/* Functions, their parameters and their constants. */
#include "ir/constant.h"
#include "ir/infer.h"
#include "jit/builder/builder.h"

static rxj_term *begin_function(rxj_context *c, const rxj_step *step) {
    rxj_builder *b = step->builder;
    const char *name = rxj_step_name(c, step);
    if (b->func)
        rxj_refuse_step(c, "%s has no rxj_build_return", b->func->name);
    if (rxj_find(&b->program->funcs_by_name, name) || rxj_find(&b->program->kernels_by_name, name))
        rxj_refuse_step(c, "the name %s is taken", name);
    *b = (rxj_builder){b->module, b->program, .func = RXJ_NEW(c, struct rxj_func, name)};
    b->writer = (rxj_writer){c, b->program, b->func};
    return NULL;
}

void rxj_build_function(rxj_builder *builder, const char *name) {
    rxj_run_step(__func__, begin_function, (rxj_step){builder, name});
}

/* Callers know parameters, and bounds know symbols, by their names. */
static const char *new_name(rxj_context *c, const rxj_step *step) {
    const char *name = rxj_step_name(c, step);
    rxj_step_func(c, step);
    if (rxj_find(&step->builder->names, name))
        rxj_refuse_step(c, "the name %s is taken", name);
    rxj_enter(c, &step->builder->names, name, name);
    return name;
}

static rxj_term *add_symbol(rxj_context *c, const rxj_step *step) {
    static const char key[] = "tir_var_upper_bound";
    struct rxj_var *symbol = rxj_new_var(c, new_name(c, step), RXJ_INT64);
    struct rxj_func *func = step->builder->func;
    symbol->is_size = true;
    if (step->integer >= 0)
        func->attrs = rxj_with_attr(
            c, func->attrs, key,
            rxj_with_attr(c, rxj_attr(func->attrs, key), symbol->name, rxj_int(c, step->integer)));
    return rxj_scalar_term(c, step, rxj_use(c, symbol));
}

rxj_term *rxj_build_symbol(rxj_builder *builder, const char *name, int64_t bound) {
    return rxj_run_step(__func__, add_symbol, (rxj_step){builder, name, .integer = bound});
}

static rxj_var *new_tensor_parameter(rxj_context *c, const rxj_step *step) {
    rxj_exprs dims = {0};
    for (size_t d = 0; d < step->terms.count; d++)
        RXJ_PUSH(c, dims, rxj_size_of(c, step, step->terms.at[d]));
    return rxj_new_value(c, new_name(c, step), rxj_tensor_type(c, rxj_step_dtype(c, step), dims),
                         0);
}

static rxj_term *add_input(rxj_context *c, const rxj_step *step) {
    rxj_var *input = new_tensor_parameter(c, step);
    RXJ_PUSH(c, step->builder->func->params, input);
    return rxj_tensor_term(c, step, input->name, rxj_use(c, input));
}

rxj_term *rxj_build_input(rxj_builder *builder, const char *name, DLDataType dtype,
                          rxj_term *const *shape, size_t rank) {
    return rxj_run_step(__func__, add_input,
                        (rxj_step){builder, name, .dtype = dtype, .terms = {shape, rank}});
}

static rxj_term *add_weight(rxj_context *c, const rxj_step *step) {
    rxj_var *weight = new_tensor_parameter(c, step);
    RXJ_PUSH(c, step->builder->weights, weight);
    return rxj_tensor_term(c, step, weight->name, rxj_use(c, weight));
}

rxj_term *rxj_build_weight(rxj_builder *builder, const char *name, DLDataType dtype,
                           rxj_term *const *shape, size_t rank) {
    return rxj_run_step(__func__, add_weight,
                        (rxj_step){builder, name, .dtype = dtype, .terms = {shape, rank}});
}

static rxj_term *add_scalar_input(rxj_context *c, const rxj_step *step) {
    rxj_type *type = RXJ_NEW(c, struct rxj_type, RXJ_SCALAR_TYPE, rxj_step_dtype(c, step), -1);
    rxj_var *input = rxj_new_value(c, new_name(c, step), type, 0);
    RXJ_PUSH(c, step->builder->func->params, input);
    return rxj_scalar_term(c, step, rxj_use(c, input));
}

rxj_term *rxj_build_scalar_input(rxj_builder *builder, const char *name, DLDataType dtype) {
    return rxj_run_step(__func__, add_scalar_input, (rxj_step){builder, name, .dtype = dtype});
}

static rxj_term *add_constant(rxj_context *c, const rxj_step *step) {
    const DLTensor *given = step->tensor;
    rxj_status status = rxj_tensor_check_layout(given, RXJ_CPU);
    if (status)
        rxj_throw(c, status);
    DLTensor *copy = rxj_new_tensor(c, 0, given->dtype, given->shape, (size_t)given->ndim);
    if (rxj_tensor_bytes(given))
        memcpy(copy->data, rxj_tensor_data(given), (size_t)rxj_tensor_bytes(given));
    return rxj_tensor_term(c, step, "constant", rxj_constant(c, copy));
}

rxj_term *rxj_build_constant(rxj_builder *builder, const DLTensor *tensor) {
    return rxj_run_step(__func__, add_constant, (rxj_step){builder, .tensor = tensor});
}

static rxj_term *end_function(rxj_context *c, const rxj_step *step) {
    rxj_builder *b = step->builder;
    struct rxj_func *func = rxj_step_func(c, step);
    rxj_exprs results = rxj_values_of(c, step, step->terms);
    if (b->writer.scopes.count)
        rxj_refuse_step(c, "a branch or a loop has not ended");
    if (b->weights.count)
        func->attrs =
            rxj_with_attr(c, func->attrs, "num_input", rxj_int(c, (int64_t)func->params.count));
    RXJ_EACH (weight, b->weights)
        RXJ_PUSH(c, func->params, weight);
    func->body.result = results.count == 1 ? results.at[0] : rxj_tuple(c, results);
    rxj_map known = {0}; /* the symbols that a caller has too */
    RXJ_EACH (param, func->params) {
        rxj_match_type(c, param->type, param->type, &known);
        rxj_put(c, &known, param, rxj_use(c, param));
    }
    func->result_type =
        rxj_resolve_type(c, rxj_without_values(c, rxj_type_of(c, NULL, func->body.result)), &known);
    rxj_add_func(c, b->program, func);
    b->func = NULL;
    return NULL;
}

void rxj_build_return(rxj_builder *builder, rxj_term *const *results, size_t count) {
    rxj_run_step(__func__, end_function, (rxj_step){builder, .terms = {results, count}});
}

#include "jit/signature.h"

#include "ir/script/script.h"

static const int32_t kinds[] = {
    [RXJ_ANY_TYPE] = RXJ_NONE,       [RXJ_TENSOR_TYPE] = RXJ_TENSOR, [RXJ_SHAPE_TYPE] = RXJ_SHAPE,
    [RXJ_SCALAR_TYPE] = RXJ_INTEGER, [RXJ_TUPLE_TYPE] = RXJ_TUPLE,   [RXJ_FUNCTION_TYPE] = RXJ_NONE,
};

static const rxj_dimension *describe_dims(rxj_context *c, rxj_func *entry, rxj_exprs dims) {
    rxj_dimension *all = rxj_alloc(c, dims.count, sizeof *all);
    for (size_t d = 0; d < dims.count; d++) {
        rxj_expr *dim = dims.at[d];
        int64_t size = dim->kind == RXJ_INT ? dim->integer : -1;
        all[d] =
            (rxj_dimension){size, dim->kind == RXJ_VAR ? rxj_upper_bound(entry, dim->var) : size,
                            rxj_expr_text(c, dim)};
    }
    return all;
}

static rxj_parameter *describe(rxj_context *c, rxj_func *entry, const char *name, rxj_type *type) {
    rxj_parameter *parameter = RXJ_NEW(c, rxj_parameter, rxj_format(c, "%s", name),
                                       kinds[type->kind], type->dtype, (int32_t)type->rank);
    if (type->kind == RXJ_SCALAR_TYPE && rxj_is_float(type->dtype))
        parameter->kind = RXJ_REAL;
    if (type->has_dims && (type->kind == RXJ_TENSOR_TYPE || type->kind == RXJ_SHAPE_TYPE))
        parameter->dims = describe_dims(c, entry, type->dims);
    if (type->kind != RXJ_TUPLE_TYPE)
        return parameter;
    RXJ_VEC(const rxj_parameter *) fields = {0};
    RXJ_EACH (field, type->fields)
        RXJ_PUSH(c, fields, describe(c, entry, rxj_format(c, "%s.%zu", name, fields.count), field));
    parameter->count = (int32_t)fields.count;
    parameter->fields = fields.at;
    return parameter;
}

rxj_function rxj_describe_function(rxj_context *c, rxj_func *entry, rxj_func *bind) {
    rxj_func *weighted = bind ? bind : entry;
    size_t inputs = rxj_input_count(entry), first_weight = rxj_input_count(weighted);
    rxj_expr *attached = rxj_attr(weighted->attrs, "params");
    RXJ_VEC(const rxj_parameter *) parameters = {0};
    for (size_t i = 0; i < inputs; i++)
        RXJ_PUSH(c, parameters,
                 describe(c, entry, entry->params.at[i]->name, entry->params.at[i]->type));
    for (size_t i = first_weight; i < weighted->params.count; i++) {
        rxj_parameter *weight =
            describe(c, entry, weighted->params.at[i]->name, weighted->params.at[i]->type);
        weight->attached = attached ? attached->args.at[i - first_weight]->constant : NULL;
        RXJ_PUSH(c, parameters, weight);
    }
    return (rxj_function){rxj_format(c, "%s", rxj_attr(entry->attrs, "global_symbol")->text),
                          inputs, parameters.count - inputs, parameters.at};
}

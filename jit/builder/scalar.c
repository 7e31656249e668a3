/* Numbers, axes, elements and arithmetic. */
#include "jit/builder/builder.h"

static rxj_term *integer(rxj_context *c, const rxj_step *step) {
    return rxj_scalar_term(c, step, rxj_int(c, step->integer));
}

rxj_term *rxj_build_integer(rxj_builder *builder, int64_t value) {
    return rxj_run_step(__func__, integer, (rxj_step){builder, .integer = value});
}

static rxj_term *real(rxj_context *c, const rxj_step *step) {
    if (!rxj_is_float(rxj_step_dtype(c, step)))
        rxj_refuse_step(c, "%s is not a float type", rxj_dtype_name(step->dtype));
    return rxj_scalar_term(c, step, rxj_float(c, step->dtype, step->real));
}

rxj_term *rxj_build_real(rxj_builder *builder, DLDataType dtype, double value) {
    return rxj_run_step(__func__, real, (rxj_step){builder, .dtype = dtype, .real = value});
}

static rxj_term *axis(rxj_context *c, const rxj_step *step) {
    rxj_step_func(c, step);
    rxj_var *var = rxj_new_axis(c, rxj_step_name(c, step), rxj_size_of(c, step, step->term));
    return rxj_scalar_term(c, step, rxj_use(c, var));
}

rxj_term *rxj_build_axis(rxj_builder *builder, const char *name, rxj_term *extent) {
    return rxj_run_step(__func__, axis, (rxj_step){builder, name, .term = extent});
}

static rxj_term *load(rxj_context *c, const rxj_step *step) {
    rxj_buffer *buffer = rxj_own_term(c, step, step->term)->buffer;
    rxj_exprs indices = rxj_scalars_of(c, step, step->terms);
    if (!buffer)
        rxj_refuse_step(c, "expected a tensor, found a scalar");
    bool fit = indices.count == buffer->shape.count;
    RXJ_EACH (index, indices)
        fit &= rxj_is_integer(index->dtype);
    if (!fit)
        rxj_refuse_step(c, "%s takes %zu indices, which are integers", buffer->name,
                        buffer->shape.count);
    return rxj_scalar_term(c, step, rxj_load(c, buffer, indices));
}

rxj_term *rxj_build_load(rxj_builder *builder, rxj_term *tensor, rxj_term *const *indices,
                         size_t count) {
    return rxj_run_step(__func__, load,
                        (rxj_step){builder, .term = tensor, .terms = {indices, count}});
}

static rxj_term *cast(rxj_context *c, const rxj_step *step) {
    return rxj_scalar_term(
        c, step, rxj_cast(c, rxj_step_dtype(c, step), rxj_scalar_of(c, step, step->term)));
}

rxj_term *rxj_build_cast(rxj_builder *builder, DLDataType dtype, rxj_term *value) {
    return rxj_run_step(__func__, cast, (rxj_step){builder, .dtype = dtype, .term = value});
}

static const struct operator {
    const char *name;
    rxj_expr_kind kind;
    size_t arity;
} operators[] = {
    {"+", RXJ_ADD, 2},        {"-", RXJ_SUB, 2},           {"*", RXJ_MUL, 2},   {"/", RXJ_DIV, 2},
    {"//", RXJ_FLOOR_DIV, 2}, {"%", RXJ_FLOOR_MOD, 2},     {"min", RXJ_MIN, 2}, {"max", RXJ_MAX, 2},
    {"and", RXJ_AND, 2},      {"or", RXJ_OR, 2},           {"==", RXJ_EQ, 2},   {"!=", RXJ_NE, 2},
    {"<", RXJ_LT, 2},         {"<=", RXJ_LE, 2},           {">", RXJ_GT, 2},    {">=", RXJ_GE, 2},
    {"not", RXJ_NOT, 1},      {"if", RXJ_IF_THEN_ELSE, 3},
};

static void require_arity(rxj_context *c, const rxj_step *step, size_t arity) {
    if (step->terms.count != arity)
        rxj_refuse_step(c, "%s takes %zu operands, not %zu", step->operation, arity,
                        step->terms.count);
}

static rxj_expr *operate(rxj_context *c, const rxj_step *step, rxj_exprs args) {
    for (const struct operator *row = operators; row < operators + RXJ_COUNT(operators); row++) {
        if (!rxj_is(step->operation, row->name))
            continue;
        require_arity(c, step, row->arity);
        return row->arity == 1   ? rxj_not(c, args.at[0])
               : row->arity == 2 ? rxj_binary(c, row->kind, args.at[0], args.at[1])
                                 : rxj_choose(c, row->kind, args.at[0], args.at[1], args.at[2]);
    }
    const rxj_intrinsic *function = rxj_find_intrinsic(rxj_format(c, "T.%s", step->operation));
    if (!function || !(function->traits & RXJ_LANEWISE) || !(function->traits & RXJ_PROMOTES))
        rxj_refuse_step(c, "there is no operation '%s'", step->operation);
    require_arity(c, step, function->arity);
    return rxj_apply(c, function, args);
}

static rxj_term *apply(rxj_context *c, const rxj_step *step) {
    return rxj_scalar_term(c, step, operate(c, step, rxj_scalars_of(c, step, step->terms)));
}

rxj_term *rxj_build_apply(rxj_builder *builder, const char *operation, rxj_term *const *operands,
                          size_t count) {
    return rxj_run_step(__func__, apply,
                        (rxj_step){builder, .operation = operation, .terms = {operands, count}});
}

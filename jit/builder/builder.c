/* The builder, its steps and its terms. */
#include "jit/builder/builder.h"

#include "ir/infer.h"
#include "ir/verify.h"

#include <stdlib.h>

typedef struct running {
    rxj_step_function *run;
    rxj_step step;
    rxj_term *made;
} running;

static void run_protected(rxj_context *c, void *data) {
    running *job = data;
    job->made = job->run(c, &job->step);
}

rxj_term *rxj_run_step(const char *what, rxj_step_function *run, rxj_step step) {
    rxj_builder *builder = step.builder;
    running job = {run, step};
    if (builder->error)
        return NULL;
    builder->error = rxj_protect(&builder->module->context, run_protected, &job);
    /* A place says more than the function's name does. */
    if (builder->error &&
        (!builder->writer.loc || rxj_status_code(builder->error) != RXJ_ERROR_SOURCE))
        builder->error = rxj_error_in(what, builder->error);
    return job.made;
}

void rxj_refuse_step(rxj_context *c, const char *format, ...) {
    va_list args;
    va_start(args, format);
    rxj_status status = rxj_error_list(RXJ_ERROR_ARGUMENT, format, args);
    va_end(args);
    rxj_throw(c, status);
}

static rxj_term *begin(rxj_context *c, const rxj_step *step) {
    rxj_set_source(c, step->name, "", 0);
    step->builder->program = rxj_new_program(c, &(rxj_program){0});
    return NULL;
}

rxj_status rxj_builder_create(const char *name, rxj_builder **out) {
    rxj_builder *builder = calloc(1, sizeof *builder);
    rxj_module *module = builder ? calloc(1, sizeof *module) : NULL;
    if (!module) {
        free(builder);
        return rxj_out_of_memory();
    }
    module->references = 1;
    builder->module = module;
    rxj_run_step(__func__, begin, (rxj_step){builder, name});
    *out = builder;
    return NULL;
}

static rxj_term *finish(rxj_context *c, const rxj_step *step) {
    const rxj_builder *builder = step->builder;
    if (builder->func)
        rxj_refuse_step(c, "%s has no rxj_build_return", builder->func->name);
    rxj_verify(c, builder->program);
    builder->module->program = builder->program;
    return NULL;
}

rxj_status rxj_builder_finish(rxj_builder *builder, rxj_module **out) {
    rxj_run_step(__func__, finish, (rxj_step){builder});
    rxj_status status = builder->error;
    if (status)
        rxj_module_release(builder->module);
    else
        *out = builder->module;
    free(builder);
    return status;
}

const char *rxj_builder_error(const rxj_builder *builder) {
    return builder->error ? rxj_status_message(builder->error) : NULL;
}

const char *rxj_step_name(rxj_context *c, const rxj_step *step) {
    if (!step->name || !rxj_is_identifier(step->name))
        rxj_refuse_step(c, "the name '%s' is not an identifier", step->name ? step->name : "");
    return rxj_format(c, "%s", step->name);
}

DLDataType rxj_step_dtype(rxj_context *c, const rxj_step *step) {
    if (!rxj_dtype_spell(step->dtype, RXJ_SPELLING_TVM))
        rxj_refuse_step(c, "the dtype is not supported");
    return step->dtype;
}

struct rxj_func *rxj_step_func(rxj_context *c, const rxj_step *step) {
    if (!step->builder->func)
        rxj_refuse_step(c, "no function has begun");
    return step->builder->func;
}

rxj_writer *rxj_step_writer(rxj_context *c, const rxj_step *step) {
    rxj_step_func(c, step);
    return &step->builder->writer;
}

rxj_term *rxj_own_term(rxj_context *c, const rxj_step *step, rxj_term *term) {
    if (!term || (term->func && term->func != step->builder->func))
        rxj_refuse_step(c, "a term is %s", term ? "from another function" : "NULL");
    return term;
}

rxj_expr *rxj_scalar_of(rxj_context *c, const rxj_step *step, rxj_term *term) {
    if (rxj_own_term(c, step, term)->buffer)
        rxj_refuse_step(c, "expected a scalar, found the tensor %s", term->buffer->name);
    if (!rxj_is_number(term->value->dtype))
        rxj_refuse_step(c, "expected a scalar");
    return term->value;
}

rxj_exprs rxj_scalars_of(rxj_context *c, const rxj_step *step, rxj_terms terms) {
    rxj_exprs values = {0};
    for (size_t i = 0; i < terms.count; i++)
        RXJ_PUSH(c, values, rxj_scalar_of(c, step, terms.at[i]));
    return values;
}

static bool is_known_to_host(rxj_expr *e) {
    RXJ_EACH (arg, e->args)
        if (!is_known_to_host(arg))
            return false;
    return e->kind != RXJ_LOAD && (e->kind != RXJ_VAR || !e->var->extent);
}

rxj_expr *rxj_size_of(rxj_context *c, const rxj_step *step, rxj_term *term) {
    rxj_expr *size = rxj_scalar_of(c, step, term);
    if (!rxj_is_integer(size->dtype) || !is_known_to_host(size) ||
        (size->kind == RXJ_INT && size->integer < 0))
        rxj_refuse_step(c, "a size is an integer, not negative, and depends on no axis or element");
    return rxj_cast(c, RXJ_INT64, size);
}

rxj_exprs rxj_values_of(rxj_context *c, const rxj_step *step, rxj_terms terms) {
    rxj_exprs values = {0};
    for (size_t i = 0; i < terms.count; i++) {
        RXJ_PUSH(c, values, rxj_own_term(c, step, terms.at[i])->value);
        if (!is_known_to_host(RXJ_LAST(values)))
            rxj_refuse_step(c, "this scalar may depend on no axis or element");
    }
    return values;
}

rxj_term *rxj_term_for(rxj_context *c, const rxj_step *step, rxj_expr *value) {
    rxj_type *type = value->kind == RXJ_FIELDS ? &rxj_any_type : rxj_type_of(c, NULL, value);
    if (type->kind == RXJ_TENSOR_TYPE)
        return rxj_tensor_term(c, step, value->kind == RXJ_VAR ? value->var->name : "constant",
                               value);
    rxj_term *term = rxj_scalar_term(c, step, value);
    if (value->kind != RXJ_FIELDS)
        return term;
    term->items = (rxj_term **)rxj_alloc(c, value->args.count, sizeof *term->items);
    for (size_t i = 0; i < value->args.count; i++)
        term->items[i] = rxj_term_for(c, step, value->args.at[i]);
    return term;
}

rxj_term *rxj_scalar_term(rxj_context *c, const rxj_step *step, rxj_expr *value) {
    bool is_number = value->kind == RXJ_INT || value->kind == RXJ_FLOAT;
    return RXJ_NEW(c, rxj_term, value, NULL, is_number ? NULL : step->builder->func);
}

rxj_term *rxj_tensor_term(rxj_context *c, const rxj_step *step, const char *name, rxj_expr *value) {
    rxj_type *type = rxj_type_of(c, NULL, value);
    rxj_buffer *buffer = rxj_new_buffer(c, name, type->dtype, type->dims);
    rxj_put(c, &step->builder->tensors, buffer, value);
    return RXJ_NEW(c, rxj_term, value, buffer, rxj_step_func(c, step));
}

/* Operators, their arguments, and what is known of a term. */
#include "ir/infer.h"
#include "jit/builder/builder.h"

static rxj_term *place(rxj_context *c, const rxj_step *step) {
    step->builder->writer.loc = step->name ? rxj_name_place(c, step->name) : 0;
    return NULL;
}

void rxj_build_place(rxj_builder *builder, const char *place_text) {
    rxj_run_step(__func__, place, (rxj_step){builder, place_text});
}

static rxj_term *text(rxj_context *c, const rxj_step *step) {
    return RXJ_NEW(c, rxj_term,
                   step->name ? rxj_text_node(c, RXJ_STRING, rxj_format(c, "%s", step->name))
                              : rxj_node(c, RXJ_NULL, RXJ_VOID, RXJ_NO_EXPRS));
}

rxj_term *rxj_build_text(rxj_builder *builder, const char *string) {
    return rxj_run_step(__func__, text, (rxj_step){builder, string});
}

static rxj_term *list(rxj_context *c, const rxj_step *step) {
    return rxj_term_for(c, step, rxj_tuple(c, rxj_values_of(c, step, step->terms)));
}

rxj_term *rxj_build_list(rxj_builder *builder, rxj_term *const *items, size_t count) {
    return rxj_run_step(__func__, list, (rxj_step){builder, .terms = {items, count}});
}

static rxj_term *call_operator(rxj_context *c, const rxj_step *step) {
    rxj_exprs values = rxj_values_of(c, step, step->terms), args = {0};
    rxj_expr *keywords = NULL;
    for (size_t i = 0; i < values.count; i++) {
        const char *keyword = step->keywords ? step->keywords[i] : NULL;
        if (keyword ? rxj_attr(keywords, keyword) != NULL : keywords != NULL)
            rxj_refuse_step(c, "a keyword is repeated, or comes before an argument without one");
        if (keyword)
            keywords = rxj_with_attr(c, keywords, rxj_format(c, "%s", keyword), values.at[i]);
        else
            RXJ_PUSH(c, args, values.at[i]);
    }
    const char *name = step->operation ? step->operation : "", *dot = strrchr(name, '.');
    return rxj_term_for(c, step,
                        rxj_write_operator(rxj_step_writer(c, step),
                                           rxj_format(c, "%s", dot ? dot + 1 : name), name, args,
                                           keywords));
}

rxj_term *rxj_build_operator(rxj_builder *builder, const char *name, rxj_term *const *args,
                             const char *const *keywords, size_t count) {
    return rxj_run_step(
        __func__, call_operator,
        (rxj_step){builder, .operation = name, .terms = {args, count}, .keywords = keywords});
}

static rxj_term *call_packed(rxj_context *c, const rxj_step *step) {
    if (!step->name || step->integer > RXJ_MAX_RANK)
        rxj_refuse_step(c, "it takes a name, and a rank of up to %d", RXJ_MAX_RANK);
    rxj_exprs values = rxj_values_of(c, step, step->terms), args = {0};
    RXJ_PUSH(c, args, rxj_text_node(c, RXJ_STRING, rxj_format(c, "%s", step->name)));
    RXJ_EACH (value, values)
        RXJ_PUSH(c, args, value);
    rxj_type *type = step->integer < 0 ? &rxj_any_type
                                       : RXJ_NEW(c, struct rxj_type, RXJ_TENSOR_TYPE,
                                                 rxj_step_dtype(c, step), step->integer);
    return rxj_term_for(c, step,
                        rxj_write_value(rxj_step_writer(c, step), "packed",
                                        rxj_new_call(c, RXJ_OP_CALL_PACKED, args, type)));
}

rxj_term *rxj_build_packed(rxj_builder *builder, const char *name, rxj_term *const *args,
                           size_t count, DLDataType dtype, int64_t rank) {
    return rxj_run_step(
        __func__, call_packed,
        (rxj_step){builder, name, .terms = {args, count}, .dtype = dtype, .integer = rank});
}

static rxj_expr *tensor_of(rxj_context *c, const rxj_step *step) {
    if (!rxj_own_term(c, step, step->term)->buffer)
        rxj_refuse_step(c, "expected a tensor");
    return step->term->value;
}

static rxj_term *match(rxj_context *c, const rxj_step *step) {
    rxj_exprs dims = {0};
    for (size_t d = 0; d < step->terms.count; d++)
        RXJ_PUSH(c, dims, rxj_size_of(c, step, step->terms.at[d]));
    return rxj_term_for(c, step,
                        rxj_write_match(rxj_step_writer(c, step), tensor_of(c, step), dims));
}

rxj_term *rxj_build_match(rxj_builder *builder, rxj_term *tensor, rxj_term *const *shape,
                          size_t rank) {
    return rxj_run_step(__func__, match,
                        (rxj_step){builder, .term = tensor, .terms = {shape, rank}});
}

static rxj_term *elements(rxj_context *c, const rxj_step *step) {
    return rxj_term_for(
        c, step,
        rxj_tuple(c, rxj_write_elements(rxj_step_writer(c, step), tensor_of(c, step), false)));
}

rxj_term *rxj_build_elements(rxj_builder *builder, rxj_term *tensor) {
    return rxj_run_step(__func__, elements, (rxj_step){builder, .term = tensor});
}

static rxj_term *shape(rxj_context *c, const rxj_step *step) {
    return rxj_term_for(c, step, rxj_tuple(c, rxj_type_of(c, NULL, tensor_of(c, step))->dims));
}

rxj_term *rxj_build_shape(rxj_builder *builder, rxj_term *tensor) {
    return rxj_run_step(__func__, shape, (rxj_step){builder, .term = tensor});
}

rxj_term_info rxj_describe_term(const rxj_term *term) {
    rxj_expr *e = term ? term->value : NULL;
    if (e && term->buffer)
        return (rxj_term_info){RXJ_TENSOR_TERM, term->buffer->dtype, term->buffer->shape.count};
    if (e && e->kind == RXJ_FIELDS)
        return (rxj_term_info){RXJ_LIST_TERM, .count = e->args.count, .items = term->items};
    if (e && e->kind == RXJ_INT)
        return (rxj_term_info){RXJ_INTEGER_TERM, e->dtype, .integer = e->integer};
    return e && rxj_is_number(e->dtype) ? (rxj_term_info){RXJ_SCALAR_TERM, e->dtype}
                                        : (rxj_term_info){RXJ_OTHER_TERM};
}

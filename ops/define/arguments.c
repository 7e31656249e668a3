/* An operator's arguments, by the names in its row. */
#include "ir/constant.h"
#include "ir/infer.h"
#include "ir/script/script.h"
#include "ops/define/steps.h"

/* The most numbers that a constant tensor stands for. */
enum { MAX_LISTED = 4096 };

static rxj_argument *find_argument(rxj_definition *d, const char *name) {
    for (size_t i = 0; i < d->steps->arguments.count; i++)
        if (rxj_is(d->steps->arguments.at[i].name, name))
            return &d->steps->arguments.at[i];
    rxj_reject(d, "there is no parameter '%s'", name);
}

void rxj_sort_operands(rxj_definition *d, rxj_expr *call) {
    struct rxj_steps *s = d->steps;
    char *rest = rxj_format(d->c, "%s", d->row->parameters);
    while (rest && *rest) {
        char *fallback = strsep(&rest, " "), *name = strsep(&fallback, "=");
        size_t i = s->arguments.count;
        RXJ_PUSH(d->c, s->arguments,
                 {name, fallback, i < call->args.count ? call->args.at[i] : NULL});
    }
    if (call->args.count > s->arguments.count)
        rxj_reject(d, "%zu arguments are more than its %zu", call->args.count, s->arguments.count);
    rxj_exprs keywords = call->call->attrs ? call->call->attrs->args : RXJ_NO_EXPRS;
    for (size_t i = 0; i < keywords.count; i += 2) {
        rxj_argument *argument = find_argument(d, keywords.at[i]->text);
        if (argument->given)
            rxj_reject(d, "the argument '%s' is repeated", argument->name);
        argument->given = keywords.at[i + 1];
    }
}

void rxj_refuse_unread(rxj_definition *d) {
    RXJ_EACH (argument, d->steps->arguments)
        if (argument.given && argument.given->kind != RXJ_NULL && !argument.is_read)
            rxj_reject(d, "'%s' is not supported with the other arguments", argument.name);
}

const char *rxj_parameter_at(rxj_definition *d, size_t index) {
    return index < d->steps->arguments.count ? d->steps->arguments.at[index].name : NULL;
}

static rxj_expr *default_value(rxj_definition *d, const char *text) {
    if (rxj_is(text, "None"))
        return NULL;
    if (rxj_is_one_of(text, "True False"))
        return rxj_number(d->c, RXJ_BOOL, *text == 'T');
    return *text && strchr("-0123456789", *text) ? rxj_formula(d, text, RXJ_NO_EXPRS)
                                                 : rxj_text_node(d->c, RXJ_STRING, text);
}

rxj_expr *rxj_arg(rxj_definition *d, const char *name) {
    rxj_argument *argument = find_argument(d, name);
    argument->is_read = true;
    if (argument->given && argument->given->kind != RXJ_NULL)
        return argument->given;
    if (!argument->given && !argument->fallback)
        rxj_reject(d, "the argument '%s' is missing", name);
    return argument->given ? NULL : default_value(d, argument->fallback);
}

static rxj_expr *required(rxj_definition *d, const char *name) {
    rxj_expr *value = rxj_arg(d, name);
    if (!value)
        rxj_reject(d, "%s cannot be None", name);
    return value;
}

/* ---- Tensors ---- */

rxj_buffer *rxj_tensor_arg(rxj_definition *d, const char *name) {
    return rxj_tensor_of(d, name, required(d, name));
}

rxj_buffer *rxj_optional_tensor_arg(rxj_definition *d, const char *name) {
    return rxj_arg(d, name) ? rxj_tensor_arg(d, name) : NULL;
}

rxj_buffer *rxj_ranked_arg(rxj_definition *d, const char *name, size_t rank) {
    return rxj_conform(d, rxj_tensor_arg(d, name), rxj_list_repeat(d, NULL, rank));
}

rxj_buffer *rxj_float_arg(rxj_definition *d, const char *name) {
    rxj_buffer *tensor = rxj_tensor_arg(d, name);
    if (!rxj_is_float(tensor->dtype))
        rxj_reject(d, "%s must have floats, but has %s", name, rxj_dtype_name(tensor->dtype));
    return tensor;
}

rxj_buffer *rxj_index_arg(rxj_definition *d, const char *name) {
    rxj_buffer *tensor = rxj_tensor_arg(d, name);
    if (!rxj_is_integer(tensor->dtype))
        rxj_reject(d, "%s must have integers, but has %s", name, rxj_dtype_name(tensor->dtype));
    return tensor;
}

static bool is_sequence(rxj_expr *value) {
    return value->kind == RXJ_LIST || value->kind == RXJ_FIELDS || value->kind == RXJ_DIMS;
}

rxj_buffers rxj_tensors_arg(rxj_definition *d, const char *name, bool allows_none) {
    rxj_context *c = d->c;
    rxj_expr *value = required(d, name);
    rxj_type *type = rxj_type_of(c, NULL, value);
    rxj_exprs items = is_sequence(value) ? value->args : RXJ_NO_EXPRS;
    while (!is_sequence(value) && items.count < type->fields.count)
        RXJ_PUSH(c, items, rxj_item(c, value, (int64_t)items.count));
    if (type->kind == RXJ_TENSOR_TYPE)
        RXJ_PUSH(c, items, value);
    if (!items.count)
        rxj_reject(d, "%s must be a tuple of one tensor or more", name);
    rxj_buffers tensors = {0};
    RXJ_EACH (item, items)
        RXJ_PUSH(c, tensors,
                 allows_none && item->kind == RXJ_NULL
                     ? NULL
                     : rxj_tensor_of(d, rxj_format(c, "%s_%zu", name, tensors.count), item));
    return tensors;
}

/* ---- Numbers ---- */

/* None unless `value` is a constant tensor of a few. */
static rxj_exprs constant_elements(rxj_context *c, rxj_expr *value) {
    rxj_exprs elements = {0};
    int64_t count = value->kind == RXJ_CONSTANT ? rxj_tensor_bytes(value->constant) /
                                                      rxj_dtype_bytes(value->constant->dtype)
                                                : 0;
    while (count <= MAX_LISTED && (int64_t)elements.count < count)
        RXJ_PUSH(c, elements, rxj_get_element(c, value->constant, elements.count));
    return elements;
}

rxj_expr *rxj_scalar_arg(rxj_definition *d, const char *name) {
    rxj_expr *value = rxj_arg(d, name);
    if (!value || rxj_is_number(value->dtype))
        return value;
    rxj_exprs elements = constant_elements(d->c, value);
    if (elements.count == 1)
        return elements.at[0];
    rxj_buffer *tensor = rxj_tensor_of(d, name, value);
    size_t rank = tensor->shape.count;
    tensor = rxj_conform(d, tensor, rxj_list_repeat(d, rxj_int(d->c, 1), rank));
    return rxj_load(d->c, tensor, rxj_list_repeat(d, rxj_int(d->c, 0), rank));
}

rxj_expr *rxj_number_arg(rxj_definition *d, const char *name, DLDataType dtype) {
    required(d, name);
    return rxj_cast(d->c, dtype, rxj_scalar_arg(d, name));
}

static rxj_exprs numbers_in(rxj_definition *d, const char *name, rxj_expr *value) {
    rxj_context *c = d->c;
    rxj_exprs numbers = constant_elements(c, value);
    if (rxj_is_number(value->dtype))
        RXJ_PUSH(c, numbers, value);
    if (numbers.count || (value->kind == RXJ_CONSTANT && !rxj_tensor_bytes(value->constant)))
        return numbers;
    if (is_sequence(value)) {
        RXJ_EACH (item, value->args) {
            rxj_exprs more = numbers_in(d, name, item);
            RXJ_EACH (number, more)
                RXJ_PUSH(c, numbers, number);
        }
        return numbers;
    }
    rxj_type *type = rxj_type_of(c, NULL, value);
    if (type->kind == RXJ_SHAPE_TYPE && type->has_dims)
        return type->dims;
    if (type->kind == RXJ_SHAPE_TYPE && type->rank >= 0)
        value = rxj_host_call(d, rxj_new_call(c, RXJ_OP_SHAPE_TO_TENSOR, RXJ_EXPRS(value), NULL));
    else if (type->kind != RXJ_TENSOR_TYPE)
        rxj_reject(d, "%s must be numbers, and it must be known how many", name);
    return rxj_read_on_host(d, rxj_tensor_of(d, name, value), false);
}

rxj_exprs rxj_numbers_arg(rxj_definition *d, const char *name) {
    rxj_expr *value = rxj_arg(d, name);
    return value ? numbers_in(d, name, value) : RXJ_NO_EXPRS;
}

static rxj_exprs vector_elements(rxj_definition *d, const char *name) {
    rxj_buffer *vector = rxj_flattened(d, rxj_tensor_arg(d, name));
    rxj_expr *count = vector->shape.at[0];
    rxj_exprs elements = {0};
    if (count->kind != RXJ_INT || count->integer > MAX_LISTED)
        rxj_reject(d, "%s must be a few numbers, and it must be known how many", name);
    for (int64_t i = 0; i < count->integer; i++)
        RXJ_PUSH(d->c, elements, RXJ_AT(d, vector, rxj_int(d->c, i)));
    return elements;
}

rxj_exprs rxj_reals_arg(rxj_definition *d, const char *name) {
    rxj_context *c = d->c;
    rxj_expr *value = rxj_arg(d, name);
    bool is_data = value && value->kind != RXJ_CONSTANT && !is_sequence(value) &&
                   rxj_type_of(c, NULL, value)->kind == RXJ_TENSOR_TYPE;
    rxj_exprs numbers = is_data ? vector_elements(d, name) : rxj_numbers_arg(d, name), reals = {0};
    RXJ_EACH (number, numbers)
        RXJ_PUSH(c, reals,
                 number->kind == RXJ_FLOAT ? rxj_float(c, RXJ_FLOAT64, number->real)
                                           : rxj_cast(c, RXJ_FLOAT64, number));
    return reals;
}

rxj_exprs rxj_integers_arg(rxj_definition *d, const char *name) {
    rxj_exprs numbers = rxj_numbers_arg(d, name), integers = {0};
    RXJ_EACH (number, numbers) {
        if (rxj_is_float(number->dtype))
            rxj_reject(d, "%s takes integers, not %s", name, rxj_expr_text(d->c, number));
        RXJ_PUSH(d->c, integers, rxj_cast(d->c, RXJ_INT64, number));
    }
    return integers;
}

rxj_exprs rxj_each_arg(rxj_definition *d, const char *name, size_t count) {
    rxj_exprs integers = rxj_integers_arg(d, name);
    if (integers.count != count && integers.count != 1)
        rxj_reject(d, "%s has %zu numbers, but must have %zu", name, integers.count, count);
    return integers.count == count ? integers : rxj_list_repeat(d, integers.at[0], count);
}

rxj_expr *rxj_integer_arg(rxj_definition *d, const char *name) {
    return rxj_each_arg(d, name, 1).at[0];
}

rxj_exprs rxj_shape_arg(rxj_definition *d, const char *name) {
    required(d, name);
    rxj_exprs dims = rxj_integers_arg(d, name);
    rxj_ensure_at_least(d, "a dimension", dims, 0);
    return dims;
}

/* ---- What is known while compiling ---- */

int64_t rxj_constant_arg(rxj_definition *d, const char *name) {
    rxj_expr *value = rxj_integer_arg(d, name);
    if (value->kind != RXJ_INT)
        rxj_reject(d, "%s must be a constant", name);
    return value->integer;
}

bool rxj_flag_arg(rxj_definition *d, const char *name) {
    return rxj_arg(d, name) && rxj_constant_arg(d, name);
}

const char *rxj_text_arg(rxj_definition *d, const char *name) {
    rxj_expr *value = required(d, name);
    if (value->kind != RXJ_STRING && value->kind != RXJ_DTYPE)
        rxj_reject(d, "%s must be a string", name);
    return value->text;
}

const char *rxj_choice_arg(rxj_definition *d, const char *name, const char *choices) {
    const char *word = rxj_text_arg(d, name);
    if (!rxj_is_one_of(word, choices) || strchr(word, ' '))
        rxj_reject(d, "%s \"%s\" is not one of: %s", name, word, choices);
    return word;
}

DLDataType rxj_dtype_arg(rxj_definition *d, const char *name, DLDataType otherwise) {
    const char *text = rxj_arg(d, name) ? rxj_text_arg(d, name) : "";
    DLDataType dtype = otherwise;
    bool is_given = *text && !rxj_is(text, "void");
    if ((is_given && !rxj_dtype_parse(text, &dtype)) || !rxj_is_number(dtype) || dtype.lanes != 1)
        rxj_reject(d, "%s \"%s\" is not supported", name, text);
    return dtype;
}

size_t rxj_axis_in(rxj_definition *d, rxj_expr *axis, size_t rank) {
    if (axis->kind != RXJ_INT)
        rxj_reject(d, "an axis must be a constant");
    if (axis->integer < -(int64_t)rank || axis->integer >= (int64_t)rank)
        rxj_reject(d, "a tensor of rank %zu has no axis %lld", rank, (long long)axis->integer);
    if (rank > RXJ_MAX_RANK)
        rxj_reject(d, "%zu dimensions are more than the limit of %d", rank, RXJ_MAX_RANK);
    return (size_t)(axis->integer + (axis->integer < 0 ? (int64_t)rank : 0));
}

size_t rxj_axis_arg(rxj_definition *d, const char *name, size_t rank) {
    return rxj_axis_in(d, rxj_integer_arg(d, name), rank);
}

rxj_axis_set rxj_axes_arg(rxj_definition *d, const char *name, size_t rank) {
    rxj_axis_set set = rxj_arg(d, name) ? 0 : rxj_only_axis(rank) - 1;
    rxj_exprs axes = rxj_integers_arg(d, name);
    RXJ_EACH (given, axes) {
        size_t axis = rxj_axis_in(d, given, rank);
        if (rxj_set_has_axis(set, axis))
            rxj_reject(d, "%s has axis %zu twice", name, axis);
        set |= rxj_only_axis(axis);
    }
    return set;
}

size_t rxj_axis_or_flat(rxj_definition *d, rxj_buffer **tensor) {
    if (rxj_arg(d, "axis"))
        return rxj_axis_arg(d, "axis", (*tensor)->shape.count);
    *tensor = rxj_flattened(d, *tensor);
    return 0;
}

DLDataType rxj_product_dtype(rxj_definition *d, rxj_buffer *a, rxj_buffer *b) {
    DLDataType dtype = rxj_dtype_arg(d, "out_dtype", a->dtype);
    if (rxj_dtype_equal(dtype, a->dtype) && !rxj_arg(d, "out_dtype"))
        rxj_ensure_same_dtype(d, a, b);
    if (rxj_is_bool(dtype))
        rxj_reject(d, "bool is not supported\nnote: give an out_dtype");
    return dtype;
}

/* A node's inputs and attributes, by the names in its row. */
#include "import/onnx/converter.h"

#include "ir/script/script.h"

bool rxj_onnx_lists(const char *list, const char *name) {
    size_t size = strlen(name);
    for (const char *at = list; at && *at; at += strcspn(at, " "), at += *at == ' ')
        if (strcspn(at, "=?* ") == size && strncmp(at, name, size) == 0)
            return true;
    return false;
}

rxj_onnx_argument *rxj_onnx_find_argument(rxj_conversion *n, const char *name) {
    for (size_t i = 0; i < n->arguments.count; i++)
        if (rxj_is(n->arguments.at[i].name, name))
            return &n->arguments.at[i];
    return NULL;
}

/* ---- Sorting what a node has ---- */

static rxj_expr *default_of(rxj_conversion *n, const char *text) {
    if (rxj_is_one_of(text, "True False"))
        return rxj_int(n->c, *text == 'T');
    return strchr("-0123456789", *text) ? rxj_formula(n->d, text, RXJ_NO_EXPRS)
                                        : rxj_onnx_text(n, text);
}

/* NULL for a tensor, a graph or a type. */
static rxj_expr *value_of(rxj_conversion *n, const rxj_onnx_attribute *attribute) {
    rxj_context *c = n->c;
    rxj_exprs items = {0};
    switch (attribute->type) {
    case RXJ_ONNX_INT: return rxj_int(c, attribute->i);
    case RXJ_ONNX_FLOAT: return rxj_float(c, RXJ_FLOAT64, (double)attribute->f);
    case RXJ_ONNX_STRING: return rxj_onnx_text(n, rxj_onnx_shown(c, attribute->s));
    case RXJ_ONNX_INTS:
        RXJ_EACH (item, attribute->ints)
            RXJ_PUSH(c, items, rxj_int(c, item));
        break;
    case RXJ_ONNX_FLOATS:
        RXJ_EACH (item, attribute->floats)
            RXJ_PUSH(c, items, rxj_float(c, RXJ_FLOAT64, (double)item));
        break;
    case RXJ_ONNX_STRINGS:
        RXJ_EACH (item, attribute->strings)
            RXJ_PUSH(c, items, rxj_onnx_text(n, rxj_onnx_shown(c, item)));
        break;
    default: return NULL;
    }
    return rxj_onnx_list(n, items);
}

/* Cuts the first word off `*words`, and its mark off that word. */
static char *next_name(char **words, char *mark, char **rest) {
    char *name = strsep(words, " "), *end = name + strcspn(name, "=?*");
    *mark = *end;
    *rest = *end == '=' ? end + 1 : NULL;
    *end = '\0';
    return name;
}

static void sort_inputs(rxj_conversion *n, rxj_exprs inputs) {
    size_t used = 0;
    for (char *words = rxj_format(n->c, "%s", n->row->inputs), *unused; words && *words;) {
        char mark = 0;
        rxj_onnx_argument argument = {next_name(&words, &mark, &unused)};
        rxj_exprs own = rxj_list_part(
            n->d, inputs, used, mark == '*' || used >= inputs.count ? inputs.count : used + 1);
        used += own.count;
        argument.value = own.count ? own.at[0] : NULL;
        RXJ_EACH (input, own)
            if (input ? !(n->row->traits & RXJ_ONNX_ANY_VALUE) : mark == '*')
                rxj_onnx_dtype(n->m, input);
        argument.value = mark == '*' ? rxj_onnx_list(n, own) : argument.value;
        if (!argument.value && !mark)
            rxj_onnx_fail(n->m, "its input %s is missing", argument.name);
        RXJ_PUSH(n->c, n->arguments, argument);
    }
    for (; used < inputs.count; used++)
        if (inputs.at[used])
            rxj_onnx_fail(n->m, "its input %s is not supported",
                          rxj_onnx_shown(n->c, n->node->input.at[used]));
}

static void require_like_default(rxj_conversion *n, const rxj_onnx_argument *argument) {
    rxj_expr_kind kind = default_of(n, argument->fallback)->kind;
    if (!argument->value || argument->value->kind != kind)
        rxj_onnx_fail(n->m, "the attribute %s must be %s", argument->name,
                      kind == RXJ_INT     ? "an integer"
                      : kind == RXJ_FLOAT ? "a float"
                                          : "a string");
    if (rxj_is_one_of(argument->fallback, "True False") && (uint64_t)argument->value->integer > 1)
        rxj_onnx_fail(n->m, "the attribute %s must be 0 or 1", argument->name);
}

static void sort_attributes(rxj_conversion *n, rxj_onnx_attributes attributes) {
    const char *all = n->row->attributes ? n->row->attributes : "";
    for (char *words = rxj_format(n->c, "%s", all); words && *words;) {
        char mark = 0, *fallback = NULL;
        const char *name = next_name(&words, &mark, &fallback);
        if (!rxj_onnx_find_argument(n, name))
            RXJ_PUSH(n->c, n->arguments, {name, fallback});
        rxj_onnx_argument *argument = rxj_onnx_find_argument(n, name);
        RXJ_EACH (attribute, attributes) {
            if (!rxj_is(attribute->name, name))
                continue;
            if (argument->value || argument->attribute)
                rxj_onnx_fail(n->m, "%s is given twice", name);
            argument->attribute = attribute;
            argument->value = value_of(n, attribute);
            if (fallback)
                require_like_default(n, argument);
        }
        if (!argument->attribute && !mark)
            rxj_onnx_fail(n->m, "the attribute %s is missing", name);
    }
}

static bool has_default_value(rxj_conversion *n, const rxj_onnx_argument *argument) {
    rxj_expr *value = argument->value;
    rxj_expr *usual = argument->fallback ? default_of(n, argument->fallback) : NULL;
    return usual && (value->kind == RXJ_FLOAT ? (float)value->real == (float)usual->real
                     : value->kind == RXJ_INT ? value->integer == usual->integer
                                              : rxj_is(value->text, usual->text));
}

static const char *shown_value(rxj_context *c, rxj_expr *value) {
    return value->kind == RXJ_STRING ? rxj_format(c, "\"%s\"", value->text)
                                     : rxj_expr_text(c, value);
}

static void refuse_unread(rxj_conversion *n) {
    RXJ_EACH (argument, n->arguments) {
        if (argument.is_read || (!argument.value && !argument.attribute) ||
            has_default_value(n, &argument))
            continue;
        if (!argument.attribute)
            rxj_onnx_fail(n->m, "its input %s is not supported here", argument.name);
        rxj_onnx_fail(n->m, "the attribute %s%s%s is not supported here", argument.name,
                      argument.value ? "=" : "",
                      argument.value ? shown_value(n->c, argument.value) : "");
    }
}

static rxj_expr *apply_formula(rxj_conversion *n) {
    if (!(n->row->traits & RXJ_ONNX_WIDENS))
        return rxj_onnx_emit(n, n->row->formula);
    rxj_expr *first = n->arguments.at[0].value;
    for (rxj_onnx_argument *a = n->arguments.at; a <= &RXJ_LAST(n->arguments); a++)
        if (!a->attribute)
            a->value = RXJ_EMIT(n, "wide(given)", a->value);
    return RXJ_EMIT(n, "like(result, first)", rxj_onnx_emit(n, n->row->formula), first);
}

rxj_exprs rxj_onnx_convert(rxj_conversion *n, rxj_exprs inputs, rxj_onnx_attributes attributes) {
    sort_inputs(n, inputs);
    sort_attributes(n, attributes);
    rxj_expr *result = n->row->convert ? n->row->convert(n) : apply_formula(n);
    refuse_unread(n);
    return rxj_copy_exprs(n->c,
                          result && result->kind == RXJ_FIELDS ? result->args : RXJ_EXPRS(result));
}

/* ---- Reading ---- */

static rxj_onnx_argument *read_argument(rxj_conversion *n, const char *name) {
    rxj_onnx_argument *argument = rxj_onnx_find_argument(n, name);
    if (!argument)
        rxj_throw(n->c, rxj_error(RXJ_ERROR_INTERNAL, "%s has no argument %s", n->row->name, name));
    argument->is_read = true;
    return argument;
}

rxj_expr *rxj_onnx_arg(rxj_conversion *n, const char *name) {
    const rxj_onnx_argument *argument = read_argument(n, name);
    if (argument->attribute && !argument->value)
        rxj_onnx_fail(n->m, "the attribute %s has the wrong type", name);
    return argument->value || !argument->fallback ? argument->value
                                                  : default_of(n, argument->fallback);
}

rxj_expr *rxj_onnx_required(rxj_conversion *n, const char *name) {
    rxj_expr *value = rxj_onnx_arg(n, name);
    if (!value)
        rxj_onnx_fail(n->m, "%s is missing", name);
    return value;
}

rxj_exprs rxj_onnx_shape_of(rxj_conversion *n, const char *name) {
    return rxj_onnx_dims(n->m, rxj_onnx_required(n, name));
}

rxj_exprs rxj_onnx_ranked_shape(rxj_conversion *n, const char *name, size_t rank) {
    rxj_exprs dims = rxj_onnx_shape_of(n, name);
    if (dims.count != rank)
        rxj_onnx_fail(n->m, "%s must have %zu dimensions, but has %zu", name, rank, dims.count);
    return dims;
}

rxj_exprs rxj_onnx_integers_arg(rxj_conversion *n, const char *name) {
    rxj_expr *value = rxj_onnx_arg(n, name);
    return value ? rxj_onnx_integers_in(n->m, value) : RXJ_NO_EXPRS;
}

rxj_exprs rxj_onnx_each_arg(rxj_conversion *n, const char *name, size_t count, int64_t otherwise) {
    rxj_exprs given = rxj_onnx_integers_arg(n, name);
    if (given.count && given.count != count)
        rxj_onnx_fail(n->m, "%s has %zu numbers, but must have %zu", name, given.count, count);
    return given.count ? given : rxj_list_repeat(n->d, rxj_int(n->c, otherwise), count);
}

rxj_expr *rxj_onnx_integer_arg(rxj_conversion *n, const char *name) {
    rxj_exprs given = rxj_onnx_integers_in(n->m, rxj_onnx_required(n, name));
    if (given.count != 1)
        rxj_onnx_fail(n->m, "%s must be one number, but has %zu", name, given.count);
    return given.at[0];
}

int64_t rxj_onnx_constant_arg(rxj_conversion *n, const char *name) {
    rxj_expr *value = rxj_onnx_integer_arg(n, name);
    if (value->kind != RXJ_INT)
        rxj_onnx_fail(n->m, "%s must be known while compiling", name);
    return value->integer;
}

int64_t rxj_onnx_bounded_arg(rxj_conversion *n, const char *name, int64_t least, int64_t most) {
    int64_t value = rxj_onnx_constant_arg(n, name);
    if (value < least || value > most)
        rxj_onnx_fail(n->m, "%s is %lld, but must be from %lld to %lld", name, (long long)value,
                      (long long)least, (long long)most);
    return value;
}

double rxj_onnx_real_arg(rxj_conversion *n, const char *name) {
    rxj_expr *value = rxj_onnx_required(n, name);
    if (value->kind != RXJ_FLOAT)
        rxj_onnx_fail(n->m, "the attribute %s must be a float", name);
    return value->real;
}

size_t rxj_onnx_axis_arg(rxj_conversion *n, const char *name, size_t rank) {
    rxj_expr *axis = rxj_int(n->c, rxj_onnx_constant_arg(n, name));
    return (size_t)rxj_onnx_axes_in(n, RXJ_EXPRS(axis), rank).at[0]->integer;
}

const rxj_onnx_graph *rxj_onnx_graph_arg(rxj_conversion *n, const char *name) {
    const rxj_onnx_attribute *attribute = read_argument(n, name)->attribute;
    if (attribute && !attribute->g)
        rxj_onnx_fail(n->m, "the attribute %s must be a graph", name);
    return attribute ? attribute->g : NULL;
}

rxj_expr *rxj_onnx_choice_arg(rxj_conversion *n, const char *name, const char *choices) {
    rxj_expr *given = rxj_onnx_required(n, name);
    rxj_string all = {0};
    for (char *words = rxj_format(n->c, "%s", choices); words;) {
        char *ours = strsep(&words, " "), *theirs = strsep(&ours, ":");
        if (given->kind == RXJ_STRING && rxj_is(given->text, theirs))
            return rxj_onnx_text(n, ours ? ours : theirs);
        rxj_appendf(n->c, &all, "%s%s", !all.count ? "" : words ? ", " : " and ", theirs);
    }
    rxj_onnx_fail(n->m, "%s %s is not one of %s", name, shown_value(n->c, given), all.at);
}

rxj_expr *rxj_onnx_dtype_arg(rxj_conversion *n, const char *name, rxj_expr *otherwise) {
    int64_t code = rxj_onnx_arg(n, name) ? rxj_onnx_constant_arg(n, name) : 0;
    if (!code && otherwise)
        return otherwise;
    return rxj_onnx_text(n, rxj_dtype_name(rxj_onnx_element_of(n->m, code, false)->dtype));
}

bool rxj_onnx_wants(const rxj_conversion *n, size_t output) {
    return output < n->node->output.count && *n->node->output.at[output];
}

void rxj_onnx_ensure(rxj_conversion *n, rxj_expr *condition, const char *message,
                     rxj_exprs values) {
    condition = rxj_simplify(n->c, condition);
    if (!rxj_is_int(condition, 0)) {
        rxj_write_check(&n->m->writer, condition, message, values);
        return;
    }
    RXJ_EACH (value, values) {
        const char *gap = strstr(message, "{}");
        message = rxj_format(n->c, "%.*s%s%s", (int)(gap - message), message,
                             rxj_expr_text(n->c, value), gap + strlen("{}"));
    }
    rxj_onnx_fail(n->m, "%s", message);
}

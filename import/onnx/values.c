/* Values, and the operators that are applied to them. Arithmetic on shapes is folded as it comes,
 * so a reshape's sizes are in terms of the inputs' symbols, and no kernel computes them. */
#include "import/onnx/importer.h"

#include "ir/constant.h"
#include "ir/infer.h"
#include "ir/script/script.h"
#include "ir/walk.h"
#include "ops/fold.h"

enum { MAX_NAME_BYTES = 200, MAX_DIM_NODES = 48 };

void rxj_onnx_fail(rxj_importer *m, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *message = rxj_format_list(m->c, format, args);
    va_end(args);
    rxj_fail(m->c, m->writer.loc, "%s", message);
}

const char *rxj_onnx_shown(rxj_context *c, const char *name) {
    char *copy = rxj_format(c, "%.*s", MAX_NAME_BYTES, name);
    for (char *byte = copy; *byte; byte++)
        if ((unsigned char)*byte < ' ' || *byte == '\x7f')
            *byte = '?';
    return copy;
}

const char *rxj_onnx_identifier(rxj_context *c, const char *name) {
    const char *plain = rxj_as_identifier(c, rxj_onnx_shown(c, name));
    return rxj_is_identifier(plain) ? plain : rxj_format(c, "input_%s", plain);
}

static rxj_type *tensor_type(rxj_importer *m, rxj_expr *tensor) {
    rxj_type *type = tensor ? rxj_type_of(m->c, NULL, tensor) : &rxj_any_type;
    if (type->kind != RXJ_TENSOR_TYPE)
        rxj_onnx_fail(m, "a tensor is needed, but the value is %s",
                      !tensor || tensor->kind == RXJ_NULL ? "absent"
                      : tensor->kind == RXJ_LIST          ? "a sequence"
                                                          : "something else");
    return type;
}

rxj_exprs rxj_onnx_dims(rxj_importer *m, rxj_expr *tensor) {
    return rxj_copy_exprs(m->c, tensor_type(m, tensor)->dims);
}

DLDataType rxj_onnx_dtype(rxj_importer *m, rxj_expr *tensor) {
    return tensor_type(m, tensor)->dtype;
}

rxj_expr *rxj_onnx_tensor_of(rxj_importer *m, DLDataType dtype, rxj_exprs dims,
                             rxj_exprs elements) {
    rxj_context *c = m->c;
    RXJ_EACH (element, elements) {
        if (element->kind == RXJ_INT || element->kind == RXJ_FLOAT)
            continue;
        rxj_var *var = rxj_new_value(c, m->name, rxj_tensor_type(c, dtype, dims), m->writer.loc);
        rxj_put(c, &m->known, var, RXJ_NEW(c, rxj_folded, var->type, rxj_copy_exprs(c, elements)));
        return rxj_use(c, var);
    }
    int64_t sizes[RXJ_MAX_RANK];
    for (size_t i = 0; i < dims.count; i++)
        sizes[i] = dims.at[i]->integer;
    DLTensor *tensor = rxj_new_tensor(c, m->writer.loc, dtype, sizes, dims.count);
    for (size_t i = 0; i < elements.count; i++)
        rxj_set_element(tensor, i, elements.at[i]);
    return rxj_constant(c, tensor);
}

/* Anew for each use, since what a branch or a loop has written ends with it. */
static rxj_expr *computed(rxj_importer *m, const char *name, const rxj_folded *tensor) {
    rxj_context *c = m->c;
    rxj_exprs scalars = {0};
    RXJ_EACH (element, tensor->elements)
        RXJ_PUSH(c, scalars,
                 rxj_write_operator(&m->writer, name, "full",
                                    RXJ_EXPRS(rxj_shape(c, RXJ_NO_EXPRS), element), NULL));
    rxj_expr *flat =
        scalars.count == 1
            ? scalars.at[0]
            : rxj_write_operator(&m->writer, name, "stack", RXJ_EXPRS(rxj_tuple(c, scalars)), NULL);
    if (flat->var->type->rank == tensor->type->rank)
        return flat;
    return rxj_write_operator(&m->writer, name, "reshape",
                              RXJ_EXPRS(flat, rxj_shape(c, tensor->type->dims)), NULL);
}

static rxj_expr *as_operand(rxj_context *c, rxj_expr *e, void *importer) {
    rxj_importer *m = importer;
    if (e->kind == RXJ_LIST || e->kind == RXJ_FIELDS || e->kind == RXJ_DICT)
        return rxj_rewrite_args(c, e, as_operand, m);
    const rxj_folded *tensor = e->kind == RXJ_VAR ? rxj_get(&m->known, e->var) : NULL;
    return tensor ? computed(m, e->var->name, tensor) : e;
}

rxj_expr *rxj_onnx_operand(rxj_importer *m, rxj_expr *value) {
    return as_operand(m->c, value, m);
}

/* The result of a call that would only copy its first operand, or NULL. */
static rxj_expr *unchanged(rxj_importer *m, const char *name, rxj_exprs args) {
    if (args.count != 2 || !rxj_is_one_of(name, "astype reshape broadcast_to") ||
        rxj_is_number(args.at[0]->dtype))
        return NULL;
    rxj_type *type = tensor_type(m, args.at[0]);
    rxj_expr *wanted = args.at[1];
    if (wanted->kind == RXJ_STRING)
        return rxj_is(wanted->text, rxj_dtype_name(type->dtype)) ? args.at[0] : NULL;
    bool is_same = wanted->kind == RXJ_LIST && wanted->args.count == type->dims.count;
    for (size_t i = 0; is_same && i < type->dims.count; i++)
        is_same = rxj_is_integer(wanted->args.at[i]->dtype) &&
                  rxj_prove_equal(m->c, wanted->args.at[i], type->dims.at[i]);
    return is_same ? args.at[0] : NULL;
}

rxj_expr *rxj_onnx_apply(rxj_importer *m, const char *name, rxj_exprs args, rxj_expr *keywords) {
    rxj_context *c = m->c;
    rxj_expr *same = unchanged(m, name, args);
    if (same)
        return same;
    const rxj_folded *folded =
        rxj_fold_operator(c, rxj_operator_call(c, m->writer.loc, name, args, keywords), &m->known);
    if (folded)
        return rxj_onnx_tensor_of(m, folded->type->dtype, folded->type->dims, folded->elements);
    args = rxj_onnx_operand(m, rxj_tuple(c, args))->args;
    return rxj_write_operator(&m->writer, m->name, name, args,
                              keywords ? rxj_onnx_operand(m, keywords) : NULL);
}

rxj_exprs rxj_onnx_integers_in(rxj_importer *m, rxj_expr *value) {
    rxj_context *c = m->c;
    rxj_exprs numbers = value->kind == RXJ_LIST ? value->args : RXJ_EXPRS(value), integers = {0};
    if (value->kind != RXJ_LIST && !rxj_is_number(value->dtype)) {
        rxj_type *type = tensor_type(m, value);
        const rxj_folded *known = rxj_known_tensor(c, rxj_onnx_as_constant(m, value), &m->known);
        rxj_expr *count = rxj_product(c, type->dims);
        if (count->kind != RXJ_INT)
            rxj_onnx_fail(m, "the length of a list of sizes or axes must not depend on the inputs");
        if (rxj_is_float(type->dtype) || (!known && count->integer > RXJ_MAX_RANK))
            rxj_onnx_fail(m, "up to %d integers are needed, but the value is %s", RXJ_MAX_RANK,
                          rxj_type_text(c, type));
        numbers = known || !count->integer ? known ? known->elements : RXJ_NO_EXPRS
                                           : rxj_write_elements(&m->writer, value, false);
    }
    RXJ_EACH (number, numbers) {
        if (!rxj_is_number(number->dtype) || rxj_is_float(number->dtype))
            rxj_onnx_fail(m, "integers are needed, but the value has none");
        RXJ_PUSH(c, integers, rxj_simplify_index(c, rxj_cast(c, RXJ_INT64, number)));
    }
    return integers;
}

rxj_exprs rxj_onnx_named_sizes(rxj_importer *m, rxj_exprs sizes) {
    rxj_context *c = m->c;
    rxj_exprs named = {0};
    RXJ_EACH (size, sizes)
        RXJ_PUSH(c, named, size->args.count ? rxj_write_size(&m->writer, size) : size);
    return named;
}

/* A symbol that a branch or a loop defines ends with it, so it is not kept. */
static rxj_expr *symbol_for(rxj_importer *m, rxj_expr *dim) {
    for (size_t i = 0; i < m->long_dims.count; i += 2)
        if (rxj_compare(m->long_dims.at[i], dim) == 0)
            return m->long_dims.at[i + 1];
    rxj_expr *symbol = rxj_fresh_symbol(m->c, true);
    if (m->depth == 1) {
        RXJ_PUSH(m->c, m->long_dims, dim);
        RXJ_PUSH(m->c, m->long_dims, symbol);
    }
    return symbol;
}

rxj_expr *rxj_onnx_with_short_dims(rxj_importer *m, rxj_expr *value) {
    if (!value || value->kind != RXJ_VAR)
        return value;
    rxj_exprs dims = rxj_onnx_dims(m, value);
    bool has_changed = false;
    for (size_t i = 0; i < dims.count; i++)
        if (rxj_node_count(dims.at[i]) > MAX_DIM_NODES) {
            dims.at[i] = symbol_for(m, dims.at[i]);
            has_changed = true;
        }
    return has_changed ? rxj_write_match(&m->writer, value, dims) : value;
}

/* Reads Relax types. */
#include "ir/infer.h"
#include "ir/script/reader.h"

/* A list of dims, or a variable whose type has them. */
static void read_dims(rxj_reader *r, rxj_syntax *node, struct rxj_type *type) {
    const rxj_meaning *named = rxj_lookup(r, node);
    if (named && named->value) {
        rxj_type *shape = rxj_type_of(r->c, NULL, named->value);
        if (shape->kind != RXJ_SHAPE_TYPE)
            rxj_fail(r->c, node->loc, "expected a shape");
        if (r->needs_dims && !shape->has_dims && shape->rank >= 0)
            shape = rxj_name_dims(r, node, named->value);
        type->rank = shape->rank;
        type->has_dims = shape->has_dims;
        type->dims = shape->dims;
        return;
    }
    if (rxj_is(rxj_callee_of(r, node), "R.shape"))
        rxj_sort_arguments(r, node, "value", &node);
    type->dims = type->kind == RXJ_TENSOR_TYPE ? rxj_read_shape(r, node) : rxj_read_dims(r, node);
    type->has_dims = true;
    type->rank = (int64_t)type->dims.count;
}

static void read_shaped(rxj_reader *r, rxj_syntax *dims, rxj_syntax *rank, struct rxj_type *type) {
    type->rank = rank ? rxj_read_integer(r, rank) : -1;
    if (type->rank < -1 || type->rank > RXJ_MAX_RANK)
        rxj_fail(r->c, rank ? rank->loc : 0, "the rank must be from 0 to %d", RXJ_MAX_RANK);
    if (dims)
        read_dims(r, dims, type);
    RXJ_EACH (dim, type->dims)
        if (type->kind == RXJ_TENSOR_TYPE && dim->kind == RXJ_INT && dim->integer < 0)
            rxj_fail(r->c, dim->loc, "a dimension cannot be negative");
}

static void read_tensor(rxj_reader *r, rxj_syntax *call, struct rxj_type *type) {
    rxj_syntax *args[4];
    rxj_sort_arguments(r, call, "shape= dtype= vdevice= ndim=", args);
    if (args[0] && rxj_expand(r, args[0])->kind == RXJ_PY_STRING &&
        !args[1]) { /* R.Tensor("float32") */
        args[1] = args[0];
        args[0] = NULL;
    }
    type->dtype = args[1] ? rxj_read_dtype(r, args[1]) : RXJ_VOID;
    if (args[1] && rxj_dtype_equal(type->dtype, RXJ_HANDLE))
        rxj_fail(r->c, args[1]->loc, "a tensor cannot hold handles");
    type->device = args[2] ? rxj_read_string(r, args[2]) : NULL;
    read_shaped(r, args[0], args[3], type);
}

static void read_scalar(rxj_reader *r, rxj_syntax *call, struct rxj_type *type) {
    rxj_syntax *args[2];
    rxj_sort_arguments(r, call, "dtype= value=", args);
    type->dtype = args[0] ? rxj_read_dtype(r, args[0]) : RXJ_INT64;
    if (!args[1])
        return;
    rxj_expr *value =
        args[1]->kind == RXJ_PY_STRING ? rxj_read_dim(r, args[1]) : rxj_read_value(r, args[1]);
    type->dtype = rxj_cast(r->c, value->dtype, value)->dtype;
    type->has_dims = true;
    RXJ_PUSH(r->c, type->dims, value);
}

static void read_fields(rxj_reader *r, rxj_syntaxes items, struct rxj_type *type) {
    if (items.count == 1 && rxj_is_sequence(items.at[0]))
        items = items.at[0]->items;
    RXJ_EACH (item, items)
        RXJ_PUSH(r->c, type->fields, rxj_read_type(r, item));
}

/* Its symbols are its own. */
static void read_callable(rxj_reader *r, rxj_syntax *call, struct rxj_type *type) {
    rxj_syntax *args[4];
    rxj_sort_arguments(r, call, "params= ret= purity= derive_func=", args);
    rxj_reader inner = {r->c,
                        r->scratch,
                        r->file,
                        .integer_dtype = RXJ_INT64,
                        .in_relax = true,
                        .in_pattern = true};
    type->has_dims = args[0] && args[0]->kind != RXJ_PY_ELLIPSIS;
    if (type->has_dims)
        read_fields(&inner, rxj_items_of(r, args[0]), type);
    type->result = args[1] ? rxj_read_type(&inner, args[1]) : &rxj_any_type;
    type->is_impure = args[2] ? !rxj_read_integer(r, args[2]) : !type->has_dims;
}

static rxj_type *read_expanded(rxj_reader *r, rxj_syntax *node) {
    if (node->kind == RXJ_PY_NAME && rxj_is(node->text, "None"))
        return &rxj_unit_type;
    bool has_arguments = node->kind == RXJ_PY_CALL || node->kind == RXJ_PY_INDEX;
    const char *path = rxj_path_of(r, has_arguments ? node->head : node);
    rxj_syntax *call = has_arguments ? node : &(rxj_syntax){RXJ_PY_CALL, .loc = node->loc};
    struct rxj_type *type = rxj_copy(r->c, &rxj_any_type, sizeof *type);
    rxj_syntax *args[2];
    if (rxj_is(path, "R.Tensor")) {
        type->kind = RXJ_TENSOR_TYPE;
        read_tensor(r, call, type);
    } else if (rxj_is(path, "R.Shape")) {
        type->kind = RXJ_SHAPE_TYPE;
        rxj_sort_arguments(r, call, "values= ndim=", args);
        read_shaped(r, args[0], args[1], type);
    } else if (rxj_is(path, "R.Tuple")) {
        type->kind = RXJ_TUPLE_TYPE;
        read_fields(r, call->items, type);
    } else if (rxj_is(path, "R.Prim")) {
        type->kind = RXJ_SCALAR_TYPE;
        read_scalar(r, call, type);
    } else if (rxj_is(path, "R.Callable")) {
        type->kind = RXJ_FUNCTION_TYPE;
        read_callable(r, call, type);
    } else if (rxj_path_is_dtype(path, &type->dtype)) {
        type->kind = RXJ_SCALAR_TYPE;
    } else if (!rxj_is_one_of(path, "R.Any R.Object")) {
        rxj_fail(r->c, node->loc, "expected a type, such as R.Tensor((2, 3), \"float32\")");
    }
    return type->kind == RXJ_SCALAR_TYPE && !rxj_is_number(type->dtype) ? &rxj_any_type : type;
}

rxj_type *rxj_read_type(rxj_reader *r, rxj_syntax *node) {
    rxj_descend(r, node->loc);
    rxj_type *type = read_expanded(r, rxj_expand(r, node));
    rxj_ascend(r);
    return type;
}

rxj_type *rxj_read_exact_type(rxj_reader *r, rxj_syntax *node) {
    r->needs_dims = true;
    rxj_type *type = rxj_read_type(r, node);
    r->needs_dims = false;
    return type;
}

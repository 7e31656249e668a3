/* The tensors that a file holds. Those that steer a computation become constants, and the others
 * become weights, whose data the compiler never reads. */
#include "import/onnx/importer.h"

#include "ir/constant.h"
#include "ir/walk.h"

#include <stdlib.h>

enum { MAX_CONSTANT_ELEMENTS = 4096 };

/* By their numbers in TensorProto.DataType. */
static rxj_onnx_element elements[] = {
    {"undefined"},
    {"float", {kDLFloat, 32, 1}},
    {"uint8", {kDLUInt, 8, 1}},
    {"int8", {kDLInt, 8, 1}},
    {"uint16", {kDLUInt, 16, 1}},
    {"int16", {kDLInt, 16, 1}},
    {"int32", {kDLInt, 32, 1}},
    {"int64", {kDLInt, 64, 1}},
    {"string"},
    {"bool", {RXJ_DL_BOOL, 8, 1}},
    {"float16", {kDLFloat, 16, 1}},
    {"double", {kDLFloat, 64, 1}},
    {"uint32", {kDLUInt, 32, 1}},
    {"uint64", {kDLUInt, 64, 1}},
    {"complex64"},
    {"complex128"},
    {"bfloat16", {kDLBfloat, 16, 1}},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", {kDLUInt, 8, 1}, 4},
    {"int4", {kDLInt, 8, 1}, 4},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2", {kDLUInt, 8, 1}, 2},
    {"int2", {kDLInt, 8, 1}, 2},
    {"float6e2m3"},
    {"float6e3m2"},
};

rxj_onnx_element *rxj_onnx_element_of(rxj_importer *m, int64_t code, bool may_be_narrow) {
    if (code < 0 || code >= (int64_t)RXJ_COUNT(elements))
        rxj_onnx_fail(m, "the element type %lld is not supported", (long long)code);
    rxj_onnx_element *element = &elements[code];
    if (!element->dtype.bits || (element->narrow_bits && !may_be_narrow))
        rxj_onnx_fail(m, "the element type %s is not supported%s", element->name,
                      element->narrow_bits ? " here" : "");
    return element;
}

/* How a tensor is held. Its data is NULL until it is first used. */
typedef struct stored {
    struct rxj_var *var;
    DLTensor data; /* of bytes, if its elements are narrower */
    bool is_constant;
} stored;

void rxj_onnx_declare_tensors(rxj_importer *m) {
    RXJ_EACH (tensor, m->model->tensors) {
        stored *s = RXJ_NEW(m->c, stored, rxj_new_var(m->c, "weight", RXJ_VOID));
        rxj_put(m->c, &m->stored, tensor, s);
        rxj_put(m->c, &m->stored, s->var, s);
    }
}

/* ---- Data ---- */

static _Noreturn void damaged(rxj_importer *m, const stored *s, const char *reason) {
    rxj_throw(m->c, rxj_error(RXJ_ERROR_FILE, "%s is damaged: the tensor %s %s", m->c->source->name,
                              rxj_onnx_shown(m->c, s->var->name), reason));
}

static const char *external_entry(const rxj_onnx_tensor *tensor, const char *key) {
    RXJ_EACH (entry, tensor->external_data)
        if (rxj_is(entry->key, key))
            return entry->value;
    return NULL;
}

static size_t external_number(rxj_importer *m, const stored *s, const char *text,
                              size_t otherwise) {
    if (text && (!*text || text[strspn(text, "0123456789")]))
        damaged(m, s, "has an offset or a length that is not a number");
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static rxj_onnx_bytes external_bytes(rxj_importer *m, const rxj_onnx_tensor *tensor,
                                     const stored *s, size_t needed) {
    const char *location = external_entry(tensor, "location");
    if (!location)
        damaged(m, s, "is external, but has no location");
    if (!m->request->path)
        rxj_throw(m->c, rxj_error(RXJ_ERROR_FILE,
                                  "%s has external data, but no folder to find it in\n"
                                  "note: give the model's path",
                                  m->c->source->name));
    rxj_onnx_bytes file = rxj_onnx_map_data(m->c, m->files, m->request->path, location);
    size_t offset = external_number(m, s, external_entry(tensor, "offset"), 0);
    size_t length = external_number(m, s, external_entry(tensor, "length"), 0);
    length = length ? length : needed; /* writers put 0 for none */
    if (offset > file.count || length > file.count - offset)
        damaged(m, s, rxj_format(m->c, "goes past the end of %s", rxj_onnx_shown(m->c, location)));
    return (rxj_onnx_bytes){file.at + offset, length};
}

/* Each number holds the bits of one element, or of one byte of narrow ones. */
static rxj_onnx_bytes narrowed(rxj_context *c, rxj_onnx_integers numbers, size_t width) {
    uint8_t *bytes = rxj_alloc(c, numbers.count, width);
    for (size_t i = 0; i < numbers.count; i++)
        memcpy(bytes + i * width, &numbers.at[i], width);
    return (rxj_onnx_bytes){bytes, numbers.count * width};
}

static rxj_onnx_bytes listed_bytes(rxj_context *c, const rxj_onnx_tensor *tensor,
                                   DLDataType dtype) {
    if (rxj_dtype_equal(dtype, RXJ_FLOAT32))
        return (rxj_onnx_bytes){(const uint8_t *)tensor->float_data.at,
                                tensor->float_data.count * sizeof(float)};
    if (rxj_dtype_equal(dtype, RXJ_FLOAT64))
        return (rxj_onnx_bytes){(const uint8_t *)tensor->double_data.at,
                                tensor->double_data.count * sizeof(double)};
    return narrowed(c, tensor->integer_data, (size_t)rxj_dtype_bytes(dtype));
}

/* Compiled code counts on 0 or 1. */
static const void *as_bools(rxj_context *c, rxj_onnx_bytes bytes) {
    uint8_t *bools = rxj_alloc(c, bytes.count, 1);
    for (size_t i = 0; i < bytes.count; i++)
        bools[i] = bytes.at[i] != 0;
    return bools;
}

static const void *data_of(rxj_importer *m, const rxj_onnx_tensor *tensor, const stored *s) {
    size_t needed = (size_t)rxj_tensor_bytes(&s->data);
    bool is_external = tensor->data_location == RXJ_ONNX_EXTERNAL;
    bool is_listed = !is_external && !tensor->raw_data.count;
    rxj_onnx_bytes bytes = is_external ? external_bytes(m, tensor, s, needed)
                           : is_listed ? listed_bytes(m->c, tensor, s->data.dtype)
                                       : tensor->raw_data;
    if (bytes.count != needed)
        damaged(m, s, rxj_format(m->c, "needs %zu bytes, but has %zu", needed, bytes.count));
    if (rxj_is_bool(s->data.dtype))
        return as_bools(m->c, bytes);
    if (s->is_constant) /* calls read it, long after the file may have changed */
        return rxj_copy(m->c, bytes.at, bytes.count);
    return is_listed && needed
               ? bytes.at
               : rxj_onnx_keep(m->c, m->files, bytes, (size_t)rxj_dtype_bytes(s->data.dtype));
}

/* ---- Values ---- */

static rxj_exprs dims_of(rxj_context *c, const int64_t *sizes, size_t rank) {
    rxj_exprs dims = {0};
    while (dims.count < rank)
        RXJ_PUSH(c, dims, rxj_int(c, sizes[dims.count]));
    return dims;
}

static void load(rxj_importer *m, const rxj_onnx_tensor *tensor, stored *s, bool is_initializer) {
    rxj_context *c = m->c;
    rxj_onnx_element *element = rxj_onnx_element_of(m, tensor->data_type, true);
    if (tensor->segment.at || tensor->dims.count > RXJ_MAX_RANK)
        rxj_onnx_fail(m, "a tensor in segments, or of over %d dimensions, is not supported",
                      RXJ_MAX_RANK);
    s->data = (DLTensor){NULL, RXJ_CPU, (int)tensor->dims.count, element->dtype,
                         rxj_copy(c, tensor->dims.at, tensor->dims.count * sizeof(int64_t))};
    if (rxj_tensor_bytes(&s->data) < 0)
        damaged(m, s, "has a shape that is negative or too large");
    int64_t count = rxj_tensor_bytes(&s->data) / rxj_dtype_bytes(element->dtype);
    bool steers = !tensor->dims.count || rxj_is_bool(element->dtype) ||
                  (element->dtype.code == kDLInt && element->dtype.bits >= 32);
    s->is_constant = count <= MAX_CONSTANT_ELEMENTS && (steers || !count || !is_initializer);
    if (element->narrow_bits)
        s->data = (DLTensor){NULL, RXJ_CPU, 1, RXJ_UINT8,
                             RXJ_NEW(c, int64_t, (count * element->narrow_bits + 7) / 8)};
    s->var->type =
        rxj_tensor_type(c, s->data.dtype, dims_of(c, s->data.shape, (size_t)s->data.ndim));
    s->data.data = (void *)data_of(m, tensor, s);
}

static rxj_expr *apply(rxj_importer *m, const char *name, rxj_expr *a, rxj_expr *b) {
    return rxj_onnx_apply(m, name, RXJ_EXPRS(a, b), NULL);
}

/* The first element is in a byte's lowest bits. Shifting one to the top and back keeps its sign. */
static rxj_expr *widened(rxj_importer *m, const rxj_onnx_tensor *tensor, rxj_expr *bytes) {
    rxj_context *c = m->c;
    rxj_onnx_element *element = &elements[tensor->data_type];
    rxj_expr *dtype = rxj_text_node(c, RXJ_STRING, rxj_dtype_name(element->dtype));
    rxj_expr *zero = rxj_int(c, 0), *spare = rxj_int(c, 8 - element->narrow_bits);
    rxj_exprs dims = dims_of(c, tensor->dims.at, tensor->dims.count);
    rxj_expr *places = rxj_write_operator(
        &m->writer, "places", "arange",
        RXJ_EXPRS(spare, rxj_int(c, -1), rxj_int(c, -element->narrow_bits), dtype), NULL);
    rxj_expr *x = apply(m, "expand_dims", apply(m, "astype", bytes, dtype), rxj_int(c, 1));
    x = apply(m, "right_shift", apply(m, "left_shift", x, places), spare);
    x = rxj_onnx_apply(m, "flatten", RXJ_EXPRS(x), NULL);
    x = rxj_onnx_apply(m, "strided_slice", RXJ_EXPRS(x, zero, zero, rxj_product(c, dims)), NULL);
    x = apply(m, "reshape", x, rxj_shape(c, dims));
    rxj_put(c, &m->narrow, x, element);
    return x;
}

rxj_expr *rxj_onnx_stored(rxj_importer *m, const rxj_onnx_tensor *tensor, const char *name,
                          bool is_initializer) {
    stored *s = rxj_get(&m->stored, tensor);
    if (!s->data.data) {
        s->var->name = name;
        load(m, tensor, s, is_initializer);
    }
    rxj_expr *value = s->is_constant ? rxj_constant(m->c, &s->data) : rxj_use(m->c, s->var);
    return elements[tensor->data_type].narrow_bits ? widened(m, tensor, value) : value;
}

/* An index is a position among all elements, or else a row of coordinates. */
rxj_expr *rxj_onnx_stored_sparse(rxj_importer *m, const rxj_onnx_sparse_tensor *tensor) {
    rxj_context *c = m->c;
    if (!tensor->values || !tensor->indices)
        rxj_onnx_fail(m, "a sparse tensor lacks its values or its indices");
    rxj_expr *values = rxj_onnx_stored(m, tensor->values, tensor->values->name, false);
    rxj_expr *indices = rxj_onnx_stored(m, tensor->indices, "indices", false);
    rxj_expr *shape = rxj_shape(c, dims_of(c, tensor->dims.at, tensor->dims.count));
    rxj_expr *dense = apply(
        m, "zeros", shape, rxj_text_node(c, RXJ_STRING, rxj_dtype_name(rxj_onnx_dtype(m, values))));
    if (tensor->indices->dims.count == 1) {
        dense = rxj_onnx_apply(m, "flatten", RXJ_EXPRS(dense), NULL);
        indices = apply(m, "expand_dims", indices, rxj_int(c, 1));
    }
    return apply(m, "reshape",
                 rxj_onnx_apply(m, "scatter_nd", RXJ_EXPRS(dense, indices, values), NULL), shape);
}

rxj_expr *rxj_onnx_as_constant(rxj_importer *m, rxj_expr *value) {
    stored *s = value && value->kind == RXJ_VAR ? rxj_get(&m->stored, value->var) : NULL;
    if (!s || rxj_tensor_bytes(&s->data) / rxj_dtype_bytes(s->data.dtype) > MAX_CONSTANT_ELEMENTS)
        return value;
    s->data.data = rxj_copy(m->c, s->data.data, (size_t)rxj_tensor_bytes(&s->data));
    s->is_constant = true;
    return rxj_constant(m->c, &s->data);
}

const char *rxj_onnx_claim_name(rxj_context *c, rxj_table *names, const char *name) {
    const char *stem = rxj_onnx_identifier(c, name), *claimed = stem;
    for (size_t *next = rxj_find(names, stem); rxj_find(names, claimed);)
        claimed = rxj_format(c, "%s_%zu", stem, ++*next);
    rxj_enter(c, names, claimed, RXJ_NEW(c, size_t, 0));
    return claimed;
}

void rxj_onnx_attach_weights(rxj_importer *m, struct rxj_func *func, rxj_table *names) {
    rxj_context *c = m->c;
    rxj_var_set used = {.c = c};
    rxj_walk_body(func->body, rxj_collect_var, &used);
    rxj_expr *input_count = rxj_int(c, (int64_t)func->params.count);
    rxj_exprs attached = {0};
    rxj_bindings bindings = {0};
    RXJ_EACH (tensor, m->model->tensors) {
        const stored *s = rxj_get(&m->stored, tensor);
        if (!rxj_get(&used.members, s->var))
            continue;
        s->var->name = rxj_onnx_claim_name(c, names, s->var->name);
        rxj_expr *data = rxj_constant(c, &s->data);
        if (s->is_constant) {
            RXJ_PUSH(c, bindings, RXJ_NEW(c, struct rxj_binding, RXJ_BIND, 0, s->var, data));
        } else {
            RXJ_PUSH(c, func->params, s->var);
            RXJ_PUSH(c, attached, data);
        }
    }
    RXJ_EACH (binding, func->body.bindings)
        RXJ_PUSH(c, bindings, binding);
    func->body.bindings = bindings;
    func->attrs = rxj_with_attr(c, func->attrs, "num_input", input_count);
    if (attached.count)
        func->attrs =
            rxj_with_attr(c, func->attrs, "params", rxj_node(c, RXJ_LIST, RXJ_VOID, attached));
}

/* Prints a module's tensors as the JSON that TVM 0.26 loads: see read_metadata.c. */
#include "ir/script/printer.h"
#include "ir/script/tensor_blob.h"

typedef struct writer {
    rxj_context *c;
    rxj_string *out;
    size_t count;
} writer;

static size_t begin_node(writer *w, const char *type) {
    rxj_appendf(w->c, w->out, ",\n{\"type\": \"%s\", \"data\": ", type);
    return w->count++;
}

static size_t add_node(writer *w, const char *type, const char *data) {
    size_t index = begin_node(w, type);
    rxj_appendf(w->c, w->out, "%s}", data);
    return index;
}

/* Node 0 is None. */
static size_t add_object(writer *w, const char *type, const char *fields) {
    return add_node(w, type, rxj_format(w->c, "{\"span\": 0, %s}", fields));
}

static void add_reference(rxj_context *c, rxj_string *list, size_t index) {
    rxj_appendf(c, list, "%s%zu", list->count ? ", " : "", index);
}

static size_t add_list(writer *w, const char *type, rxj_string references) {
    return add_node(w, type, rxj_format(w->c, "[%s]", references.count ? references.at : ""));
}

static size_t add_dtype(writer *w, DLDataType dtype) {
    return add_object(w, "ir.PrimType",
                      rxj_format(w->c, "\"dtype\": \"%s\"", rxj_dtype_name(dtype)));
}

static size_t add_tensor(writer *w, const DLTensor *tensor) {
    size_t index = begin_node(w, "ffi.Tensor");
    rxj_append(w->c, w->out, "\"");
    rxj_encode_tensor(w->c, tensor, w->out);
    rxj_append(w->c, w->out, "\"}");
    return index;
}

static size_t add_constant(writer *w, const DLTensor *tensor) {
    rxj_context *c = w->c;
    size_t index_type = add_dtype(w, RXJ_INT64);
    rxj_string dims = {0};
    for (int d = 0; d < tensor->ndim; d++)
        add_reference(c, &dims,
                      add_object(w, "ir.IntImm",
                                 rxj_format(c, "\"ty\": %zu, \"value\": %lld", index_type,
                                            (long long)tensor->shape[d])));
    size_t values = add_list(w, "ffi.Array", dims);
    size_t shape_type = add_object(
        w, "relax.ShapeType", rxj_format(c, "\"values\": %zu, \"ndim\": %d", values, tensor->ndim));
    size_t shape = add_object(w, "relax.expr.ShapeExpr",
                              rxj_format(c, "\"ty\": %zu, \"values\": %zu", shape_type, values));
    size_t dtype = add_dtype(w, tensor->dtype);
    size_t type =
        add_object(w, "relax.TensorType",
                   rxj_format(c, "\"shape\": %zu, \"dtype\": %zu, \"vdevice\": 0, \"ndim\": %d",
                              shape, dtype, tensor->ndim));
    size_t data = add_tensor(w, tensor);
    return add_object(w, "relax.expr.Constant",
                      rxj_format(c, "\"ty\": %zu, \"data\": %zu", type, data));
}

void rxj_print_metadata(rxj_context *c, const rxj_metadata *metadata, rxj_string *out) {
    if (!metadata[0].tensors.count && !metadata[1].tensors.count)
        return;
    writer w = {c, out, 1};
    rxj_string entries = {0};
    rxj_append(c, out, "metadata = tvm.ir.load_json(\"\"\"{\"nodes\": [\n{\"type\": \"None\"}");
    for (size_t in_attr = 0; in_attr < 2; in_attr++) {
        rxj_string items = {0};
        RXJ_EACH (tensor, metadata[in_attr].tensors)
            add_reference(c, &items, in_attr ? add_tensor(&w, tensor) : add_constant(&w, tensor));
        add_reference(
            c, &entries,
            add_node(&w, "ffi.String", rxj_format(c, "\"%s\"", rxj_metadata_kind(in_attr))));
        add_reference(c, &entries, add_list(&w, "ffi.Array", items));
    }
    size_t root = add_list(&w, "ffi.Map", entries);
    rxj_appendf(c, out,
                "\n], \"root_index\": %zu, \"metadata\": {\"tvm_version\": \"0.26.0\"}}\"\"\")\n",
                root);
}

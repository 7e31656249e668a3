/* Reads the JSON that `show_meta=True` adds: a graph of nodes that name each other by index. Its
 * root maps each kind of object to an array of them. Until 0.21 the keys were `root`, `type_key`,
 * `attrs` and `keys`, indices were strings, and tensors stood apart in `b64ndarrays`. */
#include "ir/constant.h"
#include "ir/script/reader.h"
#include "ir/script/tensor_blob.h"

#include <jansson.h>
#include <stdlib.h>

static void release_json(void *json) {
    json_decref(json);
}

static size_t index_in(const json_t *reference) {
    if (json_is_string(reference))
        return strtoull(json_string_value(reference), NULL, 10);
    return json_is_integer(reference) ? (size_t)json_integer_value(reference) : SIZE_MAX;
}

static json_t *either(const json_t *object, const char *key, const char *other_key) {
    json_t *value = json_object_get(object, key);
    return value ? value : json_object_get(object, other_key);
}

static json_t *node_at(const json_t *graph, const json_t *reference) {
    return json_array_get(json_object_get(graph, "nodes"), index_in(reference));
}

/* The base64 of a tensor, or of the tensor in a constant. NULL for any other node. */
static const json_t *blob_of(const json_t *graph, const json_t *reference) {
    const json_t *fields = either(node_at(graph, reference), "attrs", "data");
    if (json_is_object(fields)) {
        reference = either(fields, "data", "value");
        const json_t *old = json_object_get(graph, "b64ndarrays");
        return old ? json_array_get(old, index_in(reference))
                   : json_object_get(node_at(graph, reference), "data");
    }
    return fields;
}

static void read_kind(rxj_reader *r, rxj_loc loc, const json_t *graph, const char *kind,
                      const json_t *array) {
    if (!kind || !(strstr(kind, "Const") || strstr(kind, "Tensor") || strstr(kind, "NDArray")))
        return;
    const json_t *references = json_object_get(array, "data");
    rxj_exprs tensors = {0};
    for (size_t i = 0; i < json_array_size(references); i++) {
        const json_t *blob = blob_of(graph, json_array_get(references, i));
        if (!json_is_string(blob))
            return;
        RXJ_PUSH(r->scratch, tensors,
                 rxj_constant(r->c, rxj_decode_tensor(r->c, loc, json_string_value(blob),
                                                      json_string_length(blob))));
    }
    rxj_enter(r->scratch, &r->file->metadata, kind, rxj_node(r->c, RXJ_LIST, RXJ_VOID, tensors));
}

void rxj_read_metadata(rxj_reader *r, rxj_syntax *json) {
    json_error_t error;
    void **held = rxj_defer(r->c, release_json);
    const json_t *graph = *held = json_loads(json->text, 0, &error);
    if (!graph)
        rxj_fail(r->c, json->loc, "the metadata is damaged: %s, in its line %d", error.text,
                 error.line);
    const json_t *root = node_at(graph, either(graph, "root_index", "root"));
    const json_t *keys = json_object_get(root, "keys"), *data = json_object_get(root, "data");
    for (size_t i = keys ? 0 : 1; i < json_array_size(data); i += keys ? 1 : 2) {
        const json_t *key =
            keys ? json_array_get(keys, i)
                 : json_object_get(node_at(graph, json_array_get(data, i - 1)), "data");
        read_kind(r, json->loc, graph, json_string_value(key),
                  node_at(graph, json_array_get(data, i)));
    }
    r->file->has_metadata = true;
}

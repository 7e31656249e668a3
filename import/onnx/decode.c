/* ONNX's schema as a table, and its decoding. nanopb reads protobuf's wire format. Its streams
 * leave a field where it lies, so no weight is copied or even read here. */
#include "import/onnx/model.h"

#include <pb_decode.h>

/* As in protobuf's own readers. A graph inside a node takes three levels. */
enum { MAX_DEPTH = 100 };

typedef enum field_kind { INTEGER, FLOAT, DOUBLE, TEXT, BYTES, MESSAGE } field_kind;

typedef const struct field {
    uint32_t number;
    const char *name;
    size_t offset;
    bool is_repeated;
    field_kind kind;
    const struct message *of;
} field;

typedef const struct message {
    size_t size;
    field *fields; /* up to one without a number */
} message;

#define SCHEMA(type, ...) static message type = {sizeof(THIS), (field[]){__VA_ARGS__, {0}}}
#define ONE(number, member, ...) {number, #member, offsetof(THIS, member), false, __VA_ARGS__}
#define MANY(number, member, ...) {number, #member, offsetof(THIS, member), true, __VA_ARGS__}

static message graph, type;

/* clang-format off */
#define THIS rxj_onnx_entry
SCHEMA(entry, ONE(1, key, TEXT), ONE(2, value, TEXT));
#undef THIS

#define THIS rxj_onnx_tensor
SCHEMA(tensor, MANY(1, dims, INTEGER), ONE(2, data_type, INTEGER), ONE(3, segment, BYTES),
       MANY(4, float_data, FLOAT), MANY(5, integer_data, INTEGER), MANY(7, integer_data, INTEGER),
       ONE(8, name, TEXT), ONE(9, raw_data, BYTES), MANY(10, double_data, DOUBLE),
       MANY(11, integer_data, INTEGER), MANY(13, external_data, MESSAGE, &entry),
       ONE(14, data_location, INTEGER));
#undef THIS

#define THIS rxj_onnx_sparse_tensor
SCHEMA(sparse_tensor, ONE(1, values, MESSAGE, &tensor), ONE(2, indices, MESSAGE, &tensor),
       MANY(3, dims, INTEGER));
#undef THIS

#define THIS rxj_onnx_dimension
SCHEMA(dimension, MANY(1, dim_value, INTEGER), ONE(2, dim_param, TEXT));
#undef THIS

#define THIS rxj_onnx_shape
SCHEMA(shape, MANY(1, dim, MESSAGE, &dimension));
#undef THIS

#define THIS rxj_onnx_tensor_type
SCHEMA(tensor_type, ONE(1, elem_type, INTEGER), ONE(2, shape, MESSAGE, &shape));
#undef THIS

#define THIS rxj_onnx_optional_type
SCHEMA(optional_type, ONE(1, elem_type, MESSAGE, &type));
#undef THIS

#define THIS rxj_onnx_type
SCHEMA(type, ONE(1, tensor_type, MESSAGE, &tensor_type),
       ONE(9, optional_type, MESSAGE, &optional_type));
#undef THIS

#define THIS rxj_onnx_value_info
SCHEMA(value_info, ONE(1, name, TEXT), ONE(2, type, MESSAGE, &type));
#undef THIS

#define THIS rxj_onnx_attribute
SCHEMA(attribute, ONE(1, name, TEXT), ONE(2, f, FLOAT), ONE(3, i, INTEGER), ONE(4, s, TEXT),
       ONE(5, t, MESSAGE, &tensor), ONE(6, g, MESSAGE, &graph), MANY(7, floats, FLOAT),
       MANY(8, ints, INTEGER), MANY(9, strings, TEXT), ONE(20, type, INTEGER),
       ONE(21, ref_attr_name, TEXT), ONE(22, sparse_tensor, MESSAGE, &sparse_tensor));
#undef THIS

#define THIS rxj_onnx_node
SCHEMA(node, MANY(1, input, TEXT), MANY(2, output, TEXT), ONE(3, name, TEXT), ONE(4, op_type, TEXT),
       MANY(5, attribute, MESSAGE, &attribute), ONE(7, domain, TEXT), ONE(8, overload, TEXT));
#undef THIS

#define THIS rxj_onnx_graph
SCHEMA(graph, MANY(1, node, MESSAGE, &node), MANY(5, initializer, MESSAGE, &tensor),
       MANY(11, input, MESSAGE, &value_info), MANY(12, output, MESSAGE, &value_info),
       MANY(15, sparse_initializer, MESSAGE, &sparse_tensor));
#undef THIS

#define THIS rxj_onnx_opset
SCHEMA(opset, ONE(1, domain, TEXT), ONE(2, version, INTEGER));
#undef THIS

#define THIS rxj_onnx_function
SCHEMA(function, ONE(1, name, TEXT), MANY(4, input, TEXT), MANY(5, output, TEXT),
       MANY(6, attribute, TEXT), MANY(7, node, MESSAGE, &node),
       MANY(9, opset_import, MESSAGE, &opset), ONE(10, domain, TEXT),
       MANY(11, attribute_proto, MESSAGE, &attribute), ONE(13, overload, TEXT));
#undef THIS

#define THIS rxj_onnx_model
SCHEMA(model, ONE(7, graph, MESSAGE, &graph), MANY(8, opset_import, MESSAGE, &opset),
       MANY(25, functions, MESSAGE, &function));
#undef THIS
/* clang-format on */

static const struct {
    pb_wire_type_t wire;
    size_t size;
} kinds[] = {
    [INTEGER] = {PB_WT_VARINT, sizeof(int64_t)},      [FLOAT] = {PB_WT_32BIT, sizeof(float)},
    [DOUBLE] = {PB_WT_64BIT, sizeof(double)},         [TEXT] = {PB_WT_STRING, sizeof(char *)},
    [BYTES] = {PB_WT_STRING, sizeof(rxj_onnx_bytes)}, [MESSAGE] = {PB_WT_STRING, sizeof(void *)},
};

typedef struct decoder {
    rxj_context *c;
    rxj_onnx_bytes file;
    rxj_onnx_model *model;
} decoder;

/* A stream over part of the file, which ends at `end`. */
typedef struct reader {
    pb_istream_t stream;
    const uint8_t *end;
    int depth;
} reader;

static reader reader_of(rxj_onnx_bytes bytes, int depth) {
    return (reader){pb_istream_from_buffer(bytes.at, bytes.count), bytes.at + bytes.count, depth};
}

static const uint8_t *position(const reader *r) {
    return r->end - r->stream.bytes_left;
}

static void require(const decoder *d, const reader *r, bool holds, const char *otherwise) {
    if (!holds)
        rxj_throw(d->c, rxj_error(RXJ_ERROR_FILE, "%s is damaged, or is not ONNX: %s, at byte %td",
                                  d->c->source->name, otherwise, position(r) - d->file.at));
}

static rxj_onnx_bytes take_bytes(const decoder *d, reader *r) {
    uint64_t size = 0;
    require(d, r, pb_decode_varint(&r->stream, &size), "a length is cut short");
    rxj_onnx_bytes bytes = {position(r), size};
    require(d, r, pb_read(&r->stream, NULL, size), "a field goes past the end");
    return bytes;
}

/* Where the field's next value goes. A list makes room for `more` at once. */
static void *next_slot(const decoder *d, char *object, field *f, size_t more) {
    if (!f->is_repeated)
        return object + f->offset;
    RXJ_VEC(char) list;
    size_t size = kinds[f->kind].size;
    memcpy(&list, object + f->offset, sizeof list);
    list.at = rxj_reserve(d->c, list.at, list.count++, more, &list.capacity, size);
    memcpy(object + f->offset, &list, sizeof list);
    return list.at + (list.count - 1) * size;
}

static void take_number(const decoder *d, reader *r, field *f, void *slot) {
    require(d, r,
            f->kind == INTEGER ? pb_decode_varint(&r->stream, slot)
            : f->kind == FLOAT ? pb_decode_fixed32(&r->stream, slot)
                               : pb_decode_fixed64(&r->stream, slot),
            "a number is cut short");
}

static void *new_object(const decoder *d, message *schema) {
    char *object = rxj_alloc(d->c, 1, schema->size);
    for (field *f = schema->fields; f->number; f++)
        if (f->kind == TEXT && !f->is_repeated)
            *(const char **)(object + f->offset) = "";
    if (schema == &tensor)
        RXJ_PUSH(d->c, d->model->tensors, (rxj_onnx_tensor *)object);
    if (schema == &node)
        d->model->node_count++;
    return object;
}

static void decode_message(const decoder *d, reader r, message *schema, char *object);

static void decode_delimited(const decoder *d, reader *r, field *f, char *object) {
    rxj_onnx_bytes bytes = take_bytes(d, r);
    reader inside = reader_of(bytes, r->depth + 1);
    if (f->kind == BYTES) {
        *(rxj_onnx_bytes *)next_slot(d, object, f, 1) = bytes;
    } else if (f->kind == TEXT) {
        *(char **)next_slot(d, object, f, 1) =
            rxj_copy_text(d->c, (const char *)bytes.at, bytes.count);
    } else if (f->kind == MESSAGE) {
        void **slot = (void **)next_slot(d, object, f, 1);
        *slot = *slot ? *slot : new_object(d, f->of); /* a second one is merged into the first */
        decode_message(d, inside, f->of, *slot);
    } else {
        for (size_t left = 0; (left = inside.stream.bytes_left);)
            take_number(d, &inside, f, next_slot(d, object, f, left / kinds[f->kind].size + 1));
    }
}

static void decode_message(const decoder *d, reader r, message *schema, char *object) {
    require(d, &r, r.depth < MAX_DEPTH, "messages are nested past the limit of 100");
    while (r.stream.bytes_left) {
        pb_wire_type_t wire = PB_WT_VARINT;
        uint32_t number = 0;
        bool has_ended = false;
        require(d, &r, pb_decode_tag(&r.stream, &wire, &number, &has_ended) && number,
                "a field has no number");
        field *f = schema->fields;
        while (f->number && f->number != number)
            f++;
        if (!f->number)
            require(d, &r, pb_skip_field(&r.stream, wire), "a field cannot be read");
        else if (wire == PB_WT_STRING && (f->is_repeated || kinds[f->kind].wire == wire))
            decode_delimited(d, &r, f, object);
        else if (wire == kinds[f->kind].wire)
            take_number(d, &r, f, next_slot(d, object, f, 1));
        else
            require(d, &r, false, rxj_format(d->c, "the field %s has another type", f->name));
    }
}

const rxj_onnx_model *rxj_onnx_decode(rxj_context *c, rxj_onnx_bytes bytes) {
    static const char pointer[] = "version https://git-lfs";
    if (bytes.count >= strlen(pointer) && memcmp(bytes.at, pointer, strlen(pointer)) == 0)
        rxj_throw(c, rxj_error(RXJ_ERROR_FILE,
                               "%s is a Git LFS pointer, not the model\nnote: run git lfs pull",
                               c->source->name));
    decoder d = {c, bytes, rxj_alloc(c, 1, sizeof *d.model)};
    reader whole = reader_of(bytes, 0);
    decode_message(&d, whole, &model, (char *)d.model);
    require(&d, &whole, d.model->graph, "it has no graph");
    require(&d, &whole, d.model->opset_import.count, "it names no opset");
    return d.model;
}

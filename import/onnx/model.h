/* An ONNX file as it is decoded: those of its fields that we read, under ONNX's own names.
 * A text that is absent is "", and a message that is absent is NULL. */
#pragma once

#include "ir/expr.h"

typedef RXJ_VEC(const char *) rxj_onnx_texts;
typedef RXJ_VEC(int64_t) rxj_onnx_integers;
typedef RXJ_VEC(float) rxj_onnx_floats;
typedef RXJ_VEC(struct rxj_onnx_attribute *) rxj_onnx_attributes;
typedef RXJ_VEC(struct rxj_onnx_node *) rxj_onnx_nodes;
typedef RXJ_VEC(struct rxj_onnx_opset *) rxj_onnx_opsets;

/* They stay where they are in the file. */
typedef struct rxj_onnx_bytes {
    const uint8_t *at;
    size_t count;
} rxj_onnx_bytes;

typedef struct rxj_onnx_entry {
    const char *key, *value;
} rxj_onnx_entry;

enum { RXJ_ONNX_EXTERNAL = 1 };

typedef struct rxj_onnx_tensor {
    const char *name;
    int64_t data_type, data_location;
    rxj_onnx_integers dims;
    rxj_onnx_bytes raw_data, segment;
    rxj_onnx_floats float_data;
    RXJ_VEC(double) double_data;
    rxj_onnx_integers integer_data; /* whichever of int32_data, int64_data and uint64_data it has */
    RXJ_VEC(rxj_onnx_entry *) external_data;
} rxj_onnx_tensor;

typedef struct rxj_onnx_sparse_tensor {
    rxj_onnx_tensor *values, *indices;
    rxj_onnx_integers dims;
} rxj_onnx_sparse_tensor;

typedef struct rxj_onnx_dimension {
    rxj_onnx_integers dim_value; /* a list, to tell 0 from none */
    const char *dim_param;
} rxj_onnx_dimension;

typedef struct rxj_onnx_shape {
    RXJ_VEC(rxj_onnx_dimension *) dim;
} rxj_onnx_shape;

typedef struct rxj_onnx_tensor_type {
    int64_t elem_type;
    rxj_onnx_shape *shape;
} rxj_onnx_tensor_type;

typedef struct rxj_onnx_optional_type {
    struct rxj_onnx_type *elem_type;
} rxj_onnx_optional_type;

typedef struct rxj_onnx_type {
    rxj_onnx_tensor_type *tensor_type;
    rxj_onnx_optional_type *optional_type;
} rxj_onnx_type;

typedef struct rxj_onnx_value_info {
    const char *name;
    rxj_onnx_type *type;
} rxj_onnx_value_info;

typedef struct rxj_onnx_graph {
    rxj_onnx_nodes node;
    RXJ_VEC(rxj_onnx_tensor *) initializer;
    RXJ_VEC(rxj_onnx_sparse_tensor *) sparse_initializer;
    RXJ_VEC(rxj_onnx_value_info *) input, output;
} rxj_onnx_graph;

typedef enum rxj_onnx_attribute_type {
    RXJ_ONNX_FLOAT = 1,
    RXJ_ONNX_INT = 2,
    RXJ_ONNX_STRING = 3,
    RXJ_ONNX_FLOATS = 6,
    RXJ_ONNX_INTS = 7,
    RXJ_ONNX_STRINGS = 8,
} rxj_onnx_attribute_type;

typedef struct rxj_onnx_attribute {
    const char *name, *ref_attr_name, *s;
    int64_t type, i;
    float f;
    rxj_onnx_floats floats;
    rxj_onnx_integers ints;
    rxj_onnx_texts strings;
    rxj_onnx_tensor *t;
    rxj_onnx_sparse_tensor *sparse_tensor;
    rxj_onnx_graph *g;
} rxj_onnx_attribute;

typedef struct rxj_onnx_node {
    const char *name, *op_type, *domain, *overload;
    rxj_onnx_texts input, output;
    rxj_onnx_attributes attribute;
} rxj_onnx_node;

typedef struct rxj_onnx_opset {
    const char *domain;
    int64_t version;
} rxj_onnx_opset;

typedef struct rxj_onnx_function {
    const char *name, *domain, *overload;
    rxj_onnx_texts input, output, attribute;
    rxj_onnx_attributes attribute_proto; /* those with defaults */
    rxj_onnx_nodes node;
    rxj_onnx_opsets opset_import;
} rxj_onnx_function;

typedef struct rxj_onnx_model {
    rxj_onnx_graph *graph;
    rxj_onnx_opsets opset_import;
    RXJ_VEC(rxj_onnx_function *) functions;

    /* Of the whole file, at any depth. */
    RXJ_VEC(rxj_onnx_tensor *) tensors;
    size_t node_count;
} rxj_onnx_model;

/* The model has a graph, and points into `bytes`. Damage is an RXJ_ERROR_FILE. */
const rxj_onnx_model *rxj_onnx_decode(rxj_context *c, rxj_onnx_bytes bytes);

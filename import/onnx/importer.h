/* The state of one import, and what its parts offer each other.
 *
 * An ONNX value is an expression. A tensor is a variable or a constant, a sequence is an RXJ_LIST
 * of tensors, and an optional is its content or an RXJ_NULL. */
#pragma once

#include "import/onnx/files.h"
#include "ops/define/define.h"
#include "ops/writer.h"

typedef struct rxj_importer {
    rxj_context *c;
    rxj_definition *d; /* of no operator: for the lists and the scalar formulas of define.h */
    const rxj_onnx_request *request;
    rxj_onnx_files *files;
    const rxj_onnx_model *model;
    rxj_writer writer;
    const char *name; /* for what is written next */

    rxj_map stored;   /* a tensor of the file, and its variable, to how it is held */
    rxj_map known;    /* variable to rxj_folded. Such a variable is never bound. */
    rxj_map narrow;   /* value to the rxj_onnx_element that was widened to make it */
    rxj_map formulas; /* text to its syntax */
    rxj_map surveyed; /* node to its rxj_onnx_meaning */
    rxj_table functions;
    rxj_exprs long_dims; /* in turn: one, and the symbol that stands for it from then on */
    size_t depth, nodes_left;
    rxj_string errors;
    size_t error_count;
    bool has_given_up; /* the failure in progress is of a graph, whose errors are recorded */
} rxj_importer;

/* ---- Values (values.c) ---- */

/* Refuses what is being written. */
_Noreturn void rxj_onnx_fail(rxj_importer *m, const char *format, ...) RXJ_PRINTF(2, 3);

/* A name from the file, fit for a message. */
const char *rxj_onnx_shown(rxj_context *c, const char *name);

/* An identifier for it. */
const char *rxj_onnx_identifier(rxj_context *c, const char *name);

/* These refuse what is not a tensor. */
rxj_exprs rxj_onnx_dims(rxj_importer *m, rxj_expr *tensor);
DLDataType rxj_onnx_dtype(rxj_importer *m, rxj_expr *tensor);

/* A Relax operator's result: folded if it can be, and else written. */
rxj_expr *rxj_onnx_apply(rxj_importer *m, const char *name, rxj_exprs args, rxj_expr *keywords);

/* A tensor whose elements are these numbers or symbols. */
rxj_expr *rxj_onnx_tensor_of(rxj_importer *m, DLDataType dtype, rxj_exprs dims, rxj_exprs elements);

/* `value` as the writer takes it: what was only known is now computed. */
rxj_expr *rxj_onnx_operand(rxj_importer *m, rxj_expr *value);

/* As int64, of a number, a list or a small tensor. The host reads what is not known by now. */
rxj_exprs rxj_onnx_integers_in(rxj_importer *m, rxj_expr *value);

/* With a new symbol for each that is neither a number nor a symbol, so that what is made of such
 * sizes does not repeat how they came about. */
rxj_exprs rxj_onnx_named_sizes(rxj_importer *m, rxj_exprs sizes);

/* The same for those dims of a node's output that have grown long. Each operator may repeat its
 * input's dims in its own, so a chain of them would double their length at each step. */
rxj_expr *rxj_onnx_with_short_dims(rxj_importer *m, rxj_expr *value);

/* ---- The file's tensors (tensors.c) ---- */

/* One of ONNX's element types. Integers of under 8 bits are widened to `dtype`. */
typedef const struct rxj_onnx_element {
    const char *name;
    DLDataType dtype; /* without bits if it is not supported */
    int narrow_bits;  /* or 0 */
} rxj_onnx_element;

/* Refuses one that is not supported, and a narrow one unless it `may_be_narrow`. */
rxj_onnx_element *rxj_onnx_element_of(rxj_importer *m, int64_t code, bool may_be_narrow);

/* Before anything is written, since a loop takes only older variables from outside. */
void rxj_onnx_declare_tensors(rxj_importer *m);

/* A constant or a weight. `is_initializer` tells that users may want to bind another in its place.
 */
rxj_expr *rxj_onnx_stored(rxj_importer *m, const rxj_onnx_tensor *tensor, const char *name,
                          bool is_initializer);
rxj_expr *rxj_onnx_stored_sparse(rxj_importer *m, const rxj_onnx_sparse_tensor *tensor);

/* A small weight as a constant, which it then is everywhere. Any other value is returned as it is.
 */
rxj_expr *rxj_onnx_as_constant(rxj_importer *m, rxj_expr *value);

/* Gives `func` the weights that it uses. `names` has those of its inputs and symbols. */
void rxj_onnx_attach_weights(rxj_importer *m, struct rxj_func *func, rxj_table *names);

/* An identifier for `name` that is not among `names`, where it then is. */
const char *rxj_onnx_claim_name(rxj_context *c, rxj_table *names, const char *name);

/* ---- Graphs (graph.c) ---- */

/* The names that a graph's or a function's nodes see. */
typedef struct rxj_onnx_scope {
    const struct rxj_onnx_scope *outer;
    rxj_table values;
    rxj_onnx_attributes given; /* to the function, by the node that calls it */
    const char *caller;        /* that node's title, or NULL */
} rxj_onnx_scope;

/* The graph's outputs. `inputs` are for those of its inputs that have no initializer. If it has
 * errors, they have been recorded, and this fails. */
rxj_exprs rxj_onnx_run_graph(rxj_importer *m, const rxj_onnx_scope *outer,
                             const rxj_onnx_graph *graph, rxj_exprs inputs);

/* Those of its inputs. */
typedef RXJ_VEC(const rxj_onnx_value_info *) rxj_onnx_value_infos;
rxj_onnx_value_infos rxj_onnx_true_inputs(rxj_context *c, const rxj_onnx_graph *graph);

/* Moves a node ahead only if an earlier one needs it. A circle stays, and is refused later.
 * (order.c) */
void rxj_onnx_sort_nodes(rxj_context *c, rxj_onnx_nodes nodes);

/* ---- What is wrong with nodes whatever their inputs (survey.c) ---- */

/* Either, or neither if the node is refused. */
typedef struct rxj_onnx_meaning {
    const struct rxj_onnx_row *row;
    const rxj_onnx_function *function;
    int64_t opset;
} rxj_onnx_meaning;

/* Finds the meaning of every node that the main graph may come to, or records an error. */
void rxj_onnx_survey(rxj_importer *m);

/* "node NAME", or what else tells it. */
const char *rxj_onnx_title(rxj_context *c, const rxj_onnx_node *node);

void rxj_onnx_record_error(rxj_importer *m, const char *message);

/* How deeply graphs and calls of functions may lie inside each other. */
enum { RXJ_ONNX_MAX_DEPTH = 40 };

/* The words in which ONNX's operators are translated.
 *
 * A row names an operator's inputs and attributes. It has a formula in Relax's operators, or a
 * function that uses such formulas:
 *
 *   {"Softsign", "x", .formula = "x / (1 + abs(x))", .traits = RXJ_ONNX_WIDENS}
 *
 * An argument that a node gives and its translation never reads is refused, unless it has its
 * default value. So to support only an attribute's default, list it and do nothing. */
#pragma once

#include "import/onnx/importer.h"

typedef struct rxj_conversion rxj_conversion;

typedef enum rxj_onnx_trait {
    RXJ_ONNX_WIDENS = 1 << 0,    /* its formula takes 16-bit floats as float32, and rounds once */
    RXJ_ONNX_ANY_VALUE = 1 << 1, /* an input may be a sequence or an optional */
    RXJ_ONNX_FROM_7 = 1 << 2,    /* before opset 7, the same arguments meant something else */
} rxj_onnx_trait;

typedef const struct rxj_onnx_row {
    const char *name; /* with its domain, unless that is ONNX's own */
    /* "x w bias?", or "first rest*". An input takes the place of an attribute of its name. */
    const char *inputs;
    const char *attributes; /* "to axis=1 keepdims=True mode=linear scale?" */
    /* Returns the output, or an RXJ_FIELDS of several. */
    rxj_expr *(*convert)(rxj_conversion *n);
    const char *formula; /* the whole translation, or else something for `convert` */
    unsigned traits;
    const char *ignored; /* attributes that change nothing for the types that we support */
} rxj_onnx_row;

typedef struct rxj_onnx_family {
    const char *title;
    rxj_onnx_row *rows; /* up to one without a name */
} rxj_onnx_family;

/* NULL past the last. */
const rxj_onnx_family *rxj_onnx_family_at(size_t index);

/* NULL if there is none. */
rxj_onnx_row *rxj_onnx_find_row(const char *name);

enum { RXJ_ONNX_NEWEST_OPSET = 29 };

typedef struct rxj_onnx_argument {
    const char *name;
    const char *fallback; /* as it is written in the row, or NULL */
    rxj_expr *value;      /* NULL if it is not given, or is an attribute's tensor or graph */
    const rxj_onnx_attribute *attribute;
    bool is_read;
} rxj_onnx_argument;

/* The translation of one node. */
struct rxj_conversion {
    rxj_context *c;
    rxj_definition *d;
    rxj_importer *m;
    const rxj_onnx_scope *scope;
    const rxj_onnx_node *node;
    rxj_onnx_row *row;
    int64_t opset; /* of its domain */
    RXJ_VEC(rxj_onnx_argument) arguments;
};

/* ---- Arguments (arguments.c) ---- */

/* The outputs of a node with these inputs, of which those that it leaves out are NULL. */
rxj_exprs rxj_onnx_convert(rxj_conversion *n, rxj_exprs inputs, rxj_onnx_attributes attributes);

/* Whether `list`, which is written as a row's attributes are, has `name`. */
bool rxj_onnx_lists(const char *list, const char *name);

/* NULL if the row has no such argument. This does not count as reading it. */
rxj_onnx_argument *rxj_onnx_find_argument(rxj_conversion *n, const char *name);

/* An input or an attribute, or else its default or NULL. Several of either are an RXJ_LIST. */
rxj_expr *rxj_onnx_arg(rxj_conversion *n, const char *name);

/* The same, and refuses NULL. */
rxj_expr *rxj_onnx_required(rxj_conversion *n, const char *name);

/* An input's dims. With `rank`, it refuses any other. */
rxj_exprs rxj_onnx_shape_of(rxj_conversion *n, const char *name);
rxj_exprs rxj_onnx_ranked_shape(rxj_conversion *n, const char *name, size_t rank);

/* Integers that the host knows: any number, or `count`, which are `otherwise` if there are none. */
rxj_exprs rxj_onnx_integers_arg(rxj_conversion *n, const char *name);
rxj_exprs rxj_onnx_each_arg(rxj_conversion *n, const char *name, size_t count, int64_t otherwise);
rxj_expr *rxj_onnx_integer_arg(rxj_conversion *n, const char *name);

/* What must be known while compiling. */
int64_t rxj_onnx_constant_arg(rxj_conversion *n, const char *name);
int64_t rxj_onnx_bounded_arg(rxj_conversion *n, const char *name, int64_t least, int64_t most);
double rxj_onnx_real_arg(rxj_conversion *n, const char *name);
size_t rxj_onnx_axis_arg(rxj_conversion *n, const char *name, size_t rank);
const rxj_onnx_graph *rxj_onnx_graph_arg(rxj_conversion *n, const char *name);

/* One of `choices`, which have a space between them. "edge:replicate" gives the second word. */
rxj_expr *rxj_onnx_choice_arg(rxj_conversion *n, const char *name, const char *choices);

/* The name of the dtype that an attribute stands for, or else `otherwise`, which may be NULL. */
rxj_expr *rxj_onnx_dtype_arg(rxj_conversion *n, const char *name, rxj_expr *otherwise);

/* Whether the node has this output. */
bool rxj_onnx_wants(const rxj_conversion *n, size_t output);

/* Refuses the node if `condition` is provably false, and else checks it at run time. Up to two "{}"
 * in `message` show `values`. */
void rxj_onnx_ensure(rxj_conversion *n, rxj_expr *condition, const char *message, rxj_exprs values);

/* ---- Axes, which a model may compute at run time (axes.c) ---- */

/* Checked to be distinct and in range, and counted from the start. */
rxj_exprs rxj_onnx_axes_in(rxj_conversion *n, rxj_exprs given, size_t rank);

/* The axes from `first` to before `end`. */
rxj_exprs rxj_onnx_axis_range(rxj_conversion *n, size_t first, size_t end);

/* The one of `values` whose axis among `axes` is `axis`, or else `otherwise`. */
rxj_expr *rxj_onnx_for_axis(rxj_conversion *n, rxj_exprs axes, size_t axis, rxj_exprs values,
                            rxj_expr *otherwise);

/* `dims` without those at `axes`, and with a 1 at each of them. */
rxj_exprs rxj_onnx_without_axes(rxj_conversion *n, rxj_exprs dims, rxj_exprs axes);
rxj_exprs rxj_onnx_with_unit_axes(rxj_conversion *n, rxj_exprs dims, rxj_exprs axes);

/* The three dims of a tensor as it is seen from `axis`: all before it, itself, and all after it. */
rxj_exprs rxj_onnx_around_axis(rxj_conversion *n, rxj_exprs dims, rxj_expr *axis);

bool rxj_onnx_are_constants(rxj_exprs numbers);

/* The parts of `tensor` along `axis`, whose `sizes` are checked to come to the whole. */
rxj_exprs rxj_onnx_split(rxj_conversion *n, rxj_expr *tensor, size_t axis, rxj_exprs sizes);

/* ---- Formulas (formula.c) ---- */

/* An expression in Python's syntax. A name is the node's argument, if its row has one so named. The
 * other names take `values` in the order of their first use.
 *
 * A call is of a Relax operator, and so is arithmetic on a tensor. Arithmetic on numbers is done
 * here. A list takes in the items of the lists inside it. `x.shape` is a list, which can be indexed
 * and sliced; there are `x.dtype` and `x.rank` too. `a if p else b` needs a constant `p`.
 *
 * What is absent is None, and false. It drops out of a sum, a product, `and` and `or`, and a call
 * on it gives None. There are three more functions:
 *
 *   like(x, y)   x in y's dtype
 *   wide(x)      x in its working dtype
 *   count(dims)  their product */
rxj_expr *rxj_onnx_formula(rxj_conversion *n, const char *text, rxj_exprs values);
#define RXJ_EMIT(n, text, ...) rxj_onnx_formula(n, text, RXJ_EXPRS(__VA_ARGS__))

/* The same, in terms of the arguments alone. */
rxj_expr *rxj_onnx_emit(rxj_conversion *n, const char *text);

static inline rxj_expr *rxj_onnx_list(const rxj_conversion *n, rxj_exprs items) {
    return rxj_node(n->c, RXJ_LIST, RXJ_VOID, items);
}

static inline rxj_expr *rxj_onnx_size(const rxj_conversion *n, size_t size) {
    return rxj_int(n->c, (int64_t)size);
}

static inline rxj_expr *rxj_onnx_text(const rxj_conversion *n, const char *text) {
    return rxj_text_node(n->c, RXJ_STRING, text);
}

/* Several outputs. One that is NULL is not supported. */
#define RXJ_OUTPUTS(n, ...)                                                                        \
    ((rxj_expr *)RXJ_NEW((n)->c, struct rxj_expr, RXJ_FIELDS, RXJ_VOID,                            \
                         .args = rxj_copy_exprs((n)->c, RXJ_EXPRS(__VA_ARGS__))))

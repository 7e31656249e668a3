/* What the parts of the generator of random modules share. It writes text. */
#pragma once

#include "tests/support/random_module.h"

enum { MAX_RANK = 6 };

#define TEXT(...) rxj_format(g->c, __VA_ARGS__)

/* One of the arguments. All are evaluated, so none may draw a number. */
#define ONE_OF(type, ...)                                                                          \
    (((type[]){__VA_ARGS__})[pick(g, 0, (int64_t)RXJ_COUNT(((type[]){__VA_ARGS__})) - 1)])
#define ANY(vec) ((vec).at[pick(g, 0, (int64_t)(vec).count - 1)])

typedef const char *text;

/* Whatever the symbols are, from 0 up to their values in this module, it is from 0 to `size`. */
typedef struct dim {
    int64_t size;
    text symbolic; /* NULL if it is constant */
} dim;

typedef struct shape {
    int rank;
    dim dims[MAX_RANK];
} shape;

typedef struct tensor {
    text name;
    DLDataType dtype;
    shape shape;
} tensor;

typedef struct operand {
    text text;
    DLDataType dtype;
} operand;

typedef RXJ_VEC(operand) operands;
typedef RXJ_VEC(const tensor *) tensors;

/* Lists only grow, so putting an earlier copy back undoes what came after it. */
typedef struct generator {
    rxj_context *c;
    uint64_t random;
    random_options options;
    size_t names;
    int64_t steps; /* how many statements it takes to run so far */
    bool is_wild;  /* arguments may hold NaNs and extremes */
    rxj_string kernels, calls, inputs, weights;
    size_t input_count;
    tensors made; /* what `main` has */
    tensors kept; /* those that it must return */
    const tensor *latest;

    /* The kernel that is being written. */
    rxj_string body;
    int indent;
    tensors read, own;
} generator;

/* ---- generator.c ---- */

int64_t pick(generator *g, int64_t low, int64_t high);
bool one_in(generator *g, int64_t count);
text new_name(generator *g, text prefix);

dim fixed(int64_t size);
dim some_dim(generator *g);
text dim_text(generator *g, dim d);
bool same_dim(dim a, dim b);
dim dim_sum(generator *g, dim a, dim b);
dim dim_product(generator *g, dim a, dim b);
dim dim_ceil(generator *g, dim a, int64_t divisor);

text shape_text(generator *g, shape s);
int64_t count_of(shape s);
void insert_dim(shape *s, int position, dim d);
void remove_dim(shape *s, int position);

DLDataType some_dtype(generator *g);
text dtype_text(generator *g, DLDataType dtype);

/* An input, or perhaps a weight. */
const tensor *new_argument(generator *g, DLDataType dtype, shape s);

/* A buffer of the kernel. The last one is its output. */
const tensor *new_buffer(generator *g, DLDataType dtype, shape s);

/* Makes `t` a parameter of the kernel, if it is not its own. */
text name_in_kernel(generator *g, const tensor *t);
text element_text(generator *g, const tensor *t, const text *indices);

/* Adds a line to the kernel. One that ends in a colon indents those after it. */
void line(generator *g, text format, ...) RXJ_PRINTF(2, 3);
void close_kernel(generator *g);

/* ---- random_values.c ---- */

text literal(generator *g, DLDataType dtype, double value);
text cast(generator *g, DLDataType to, operand x);

/* Arithmetic on `leaves` that cannot fault. */
text some_value(generator *g, DLDataType dtype, operands leaves, int depth);
text some_condition(generator *g, operands leaves, int depth);

/* The same on integers that are no data, in the forms that indices have. */
text some_index(generator *g, operands indices, int depth);
text some_index_condition(generator *g, operands indices);

/* ---- random_nests.c ---- */

/* The block's variables are v0, v1 and so on: the spatial axes, and then the reduce axes. */
extern const text block_axes[2 * MAX_RANK];

typedef struct nest {
    shape spatial, reduced;
    text init; /* NULL for a map */
    text body;
} nest;

/* Writes its loops in one of the ways that people and schedules do. */
void write_nest(generator *g, nest n);

/* These return the new buffer. `combiner` is an operator, or a function such as "T.max". */
const tensor *write_map(generator *g, DLDataType dtype, shape s, text value);
const tensor *write_reduction(generator *g, DLDataType dtype, shape s, shape reduced, text start,
                              text combiner, text term);

/* ---- random_layers.c, random_products.c and random_statements.c ---- */

/* Each gives a new tensor that follows from `x`, or NULL if it has no use for one like that. */
typedef const tensor *layer(generator *g, const tensor *x);

layer map_layer, transpose_layer, reshape_layer, slice_layer, pad_layer, concatenate_layer,
    repeat_layer, gather_layer, reduce_layer, argmax_layer, scan_layer, softmax_layer, norm_layer,
    matmul_layer, attention_layer, convolution_layer, transposed_convolution_layer, pool_layer,
    written_layer;

/* `x` with `before[d]` and `after[d]` elements of `filler` around each dimension. */
const tensor *write_padding(generator *g, const tensor *x, const int64_t *before,
                            const int64_t *after, text filler);
const tensor *write_softmax(generator *g, const tensor *x, int axis);

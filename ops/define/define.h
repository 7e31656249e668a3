/* The words in which operators are defined.
 *
 * A definition takes its arguments by name, checks them, and makes tensors: each as a stage, which
 * the scheduler fuses and tiles, or else by loops, which run as written. A tensor is a buffer.
 *
 *   rxj_buffer *x = rxj_tensor_arg(d, "x");
 *   rxj_exprs at = rxj_axes_over(d, x->shape);
 *   return rxj_compute_as(d, x->dtype, at, RXJ_FORMULA(d, "x * sigmoid(x)", rxj_fetch(d, x, at)));
 */
#pragma once

#include "ir/arith.h"
#include "ops/row.h"
#include "ops/symbols.h"

struct rxj_definition {
    rxj_context *c;
    rxj_operator_row *row;
    const rxj_site *site; /* NULL if only the types are wanted */
    struct rxj_steps *steps;
};

/* ---- Arguments (arguments.c). One that is given and never asked for is refused. ---- */

/* As it was given, or else its default. NULL for None. */
rxj_expr *rxj_arg(rxj_definition *d, const char *name);

/* The name of a parameter, or NULL past the last. */
const char *rxj_parameter_at(rxj_definition *d, size_t index);

/* A number counts as a tensor of rank 0. None is refused, or else gives NULL. */
rxj_buffer *rxj_tensor_arg(rxj_definition *d, const char *name);
rxj_buffer *rxj_optional_tensor_arg(rxj_definition *d, const char *name);

/* The same, and refuses another rank, or a dtype that is no float's or no integer's. */
rxj_buffer *rxj_ranked_arg(rxj_definition *d, const char *name, size_t rank);
rxj_buffer *rxj_float_arg(rxj_definition *d, const char *name);
rxj_buffer *rxj_index_arg(rxj_definition *d, const char *name);

/* A tuple of at least one. With `allows_none`, an item may be NULL. */
rxj_buffers rxj_tensors_arg(rxj_definition *d, const char *name, bool allows_none);

/* For use in a kernel: a number, or the one element of a tensor. NULL for None. */
rxj_expr *rxj_scalar_arg(rxj_definition *d, const char *name);

/* The same as a `dtype`, and None is refused. */
rxj_expr *rxj_number_arg(rxj_definition *d, const char *name, DLDataType dtype);

/* Numbers that the host knows: one, a list, a shape, or the elements of a tensor of a constant
 * size, which the host then reads. None gives none. */
rxj_exprs rxj_numbers_arg(rxj_definition *d, const char *name);

/* Reals for use in a kernel, as float64: one, a list, or a vector's elements. None gives none. */
rxj_exprs rxj_reals_arg(rxj_definition *d, const char *name);

/* rxj_numbers_arg for integers, as int64: any number of them, `count` (for which one may stand),
 * or 1. */
rxj_exprs rxj_integers_arg(rxj_definition *d, const char *name);
rxj_exprs rxj_each_arg(rxj_definition *d, const char *name, size_t count);
rxj_expr *rxj_integer_arg(rxj_definition *d, const char *name);

/* Integers that are checked not to be negative. */
rxj_exprs rxj_shape_arg(rxj_definition *d, const char *name);

/* What must be known while compiling. */
int64_t rxj_constant_arg(rxj_definition *d, const char *name);
bool rxj_flag_arg(rxj_definition *d, const char *name);
const char *rxj_text_arg(rxj_definition *d, const char *name);

/* A word that is one of `choices`, which have a space between them. */
const char *rxj_choice_arg(rxj_definition *d, const char *name, const char *choices);

/* `otherwise` for None. */
DLDataType rxj_dtype_arg(rxj_definition *d, const char *name, DLDataType otherwise);

/* The argument "out_dtype" of a product, or else the dtype that both factors have. */
DLDataType rxj_product_dtype(rxj_definition *d, rxj_buffer *a, rxj_buffer *b);

/* A negative axis counts from the end. */
size_t rxj_axis_in(rxj_definition *d, rxj_expr *axis, size_t rank);
size_t rxj_axis_arg(rxj_definition *d, const char *name, size_t rank);

/* The argument "axis" of `*tensor`. For None, the tensor is flattened. */
size_t rxj_axis_or_flat(rxj_definition *d, rxj_buffer **tensor);

/* Some of a tensor's axes, a bit for each. */
typedef uint64_t rxj_axis_set;

/* All of them for None. */
rxj_axis_set rxj_axes_arg(rxj_definition *d, const char *name, size_t rank);

/* ---- Checks, and the host (host.c) ---- */

_Noreturn void rxj_reject(rxj_definition *d, const char *format, ...) RXJ_PRINTF(2, 3);

/* Refuses the call if `condition` is provably false, and else has the host check what is not
 * provably true. Up to two "{}" in `message` show `values`. */
void rxj_ensure(rxj_definition *d, rxj_expr *condition, const char *message, rxj_exprs values);
void rxj_ensure_at_least(rxj_definition *d, const char *what, rxj_exprs values, int64_t least);

/* `tensor`, which is checked to have `shape`, with just those dims. A NULL dim is any. */
rxj_buffer *rxj_conform(rxj_definition *d, rxj_buffer *tensor, rxj_exprs shape);

/* Makes dim `i` of `*a` and dim `j` of `*b` one and the same, which is returned. */
rxj_expr *rxj_unify(rxj_definition *d, rxj_buffer **a, size_t i, rxj_buffer **b, size_t j);

void rxj_ensure_same_dtype(rxj_definition *d, rxj_buffer *a, rxj_buffer *b);

/* The shape that both broadcast to. Which dims are 1 may be known only at run time. */
rxj_exprs rxj_broadcast_shapes(rxj_definition *d, rxj_exprs a, rxj_exprs b);
void rxj_ensure_broadcasts(rxj_definition *d, rxj_buffer *tensor, rxj_exprs shape);

/* What two dims broadcast to, if they do. This checks nothing. */
rxj_expr *rxj_broadcast_dim(rxj_definition *d, rxj_expr *a, rxj_expr *b);

/* The elements of a few integers, as symbols. With `are_sizes`, none may be negative. */
rxj_exprs rxj_read_on_host(rxj_definition *d, rxj_buffer *tensor, bool are_sizes);

/* The Relax value of a tensor, and the inverse. */
rxj_expr *rxj_value_of(rxj_definition *d, rxj_buffer *tensor);
rxj_buffer *rxj_tensor_of(rxj_definition *d, const char *name, rxj_expr *value);

/* Binds a call that the host makes, such as one of a packed function. */
rxj_expr *rxj_host_call(rxj_definition *d, rxj_expr *call);

/* Adds bindings that are complete, such as a writer's. */
void rxj_host_bindings(rxj_definition *d, rxj_bindings bindings);

/* Where the operator is called. */
rxj_loc rxj_call_place(const rxj_definition *d);

/* What a definition with several results returns. NULLs are left out. */
rxj_buffer *rxj_results(rxj_definition *d, rxj_buffer *const *tensors, size_t count);
#define RXJ_RESULTS(d, ...)                                                                        \
    rxj_results(d, (rxj_buffer *[]){__VA_ARGS__}, RXJ_COUNT(((rxj_buffer *[]){__VA_ARGS__})))

/* ---- Formulas (formula.c) ---- */

/* An expression in Python's syntax, whose names take `values` in the order of their first use.
 *
 * A literal takes the other operand's dtype. `/` gives a float. `a if p else b` evaluates one arm,
 * and `select(p, a, b)` may evaluate both. There are TIR's intrinsics; `truncdiv` and `truncmod`;
 * `min` and `max`, which give their second operand if either is NaN; `minimum` and `maximum`, which
 * give the NaN; casts such as `int64(x)`; and `inf`, `nan` and `pi`. */
rxj_expr *rxj_formula(rxj_definition *d, const char *text, rxj_exprs values);
#define RXJ_FORMULA(d, text, ...) rxj_formula(d, text, RXJ_EXPRS(__VA_ARGS__))

/* The same for integers, simplified. */
#define RXJ_INDEX(d, text, ...) rxj_simplify_index((d)->c, RXJ_FORMULA(d, text, __VA_ARGS__))

/* The same, with the value of each name in a table. */
rxj_expr *rxj_formula_of(rxj_definition *d, const char *text, const rxj_table *values);

/* ---- Stages (stages.c) ---- */

/* What a dtype is computed in: float32 for 16-bit floats, and else itself. */
DLDataType rxj_working_dtype(DLDataType dtype);

/* New axes, as expressions. Any number of stages may be defined over them. */
rxj_expr *rxj_axis_over(rxj_definition *d, rxj_expr *extent);
rxj_exprs rxj_axes_over(rxj_definition *d, rxj_exprs shape);

/* An element, in its working dtype. rxj_load gives it as it is stored. */
rxj_expr *rxj_fetch(rxj_definition *d, rxj_buffer *tensor, rxj_exprs at);

/* An element of a vector, of a matrix and so on, as it is stored. */
#define RXJ_AT(d, tensor, ...) rxj_load((d)->c, tensor, RXJ_EXPRS(__VA_ARGS__))

/* The same, for a tensor whose first indices are a list. */
#define RXJ_AT_END(d, tensor, outer, ...)                                                          \
    rxj_load((d)->c, tensor, rxj_list_join(d, outer, RXJ_EXPRS(__VA_ARGS__)))

/* The indices in `shape` that broadcast to the axes `at`, and the element there. */
rxj_exprs rxj_broadcast_indices(rxj_definition *d, rxj_exprs shape, rxj_exprs at);
rxj_expr *rxj_fetch_broadcast(rxj_definition *d, rxj_buffer *tensor, rxj_exprs at);

/* The tensor that has `value` at the axes `at`. */
rxj_buffer *rxj_compute(rxj_definition *d, rxj_exprs at, rxj_expr *value);
rxj_buffer *rxj_compute_as(rxj_definition *d, DLDataType dtype, rxj_exprs at, rxj_expr *value);

/* `value`, as an element of a tensor of its own: it is then computed once for each of `at`. */
rxj_expr *rxj_tabulated(rxj_definition *d, rxj_exprs at, rxj_expr *value);

/* `tensor` itself, if it has that dtype. */
rxj_buffer *rxj_converted(rxj_definition *d, rxj_buffer *tensor, DLDataType dtype);

/* The new shape must have as many elements. */
rxj_buffer *rxj_reshaped(rxj_definition *d, rxj_buffer *tensor, rxj_exprs shape);
rxj_buffer *rxj_flattened(rxj_definition *d, rxj_buffer *tensor);

/* A tensor of `shape`, with `tensor` from the indices `before` on, and `fill` around it. */
rxj_buffer *rxj_padded(rxj_definition *d, rxj_buffer *tensor, rxj_exprs before, rxj_exprs shape,
                       rxj_expr *fill);

typedef enum rxj_combiner {
    RXJ_BY_SUM,
    RXJ_BY_PRODUCT,
    RXJ_BY_MAXIMUM, /* a NaN wins; of bools, any */
    RXJ_BY_MINIMUM,
    RXJ_BY_MAX, /* TIR's, from the least finite number: for where a NaN shows anyway */
} rxj_combiner;

rxj_expr *rxj_combiner_start(rxj_definition *d, rxj_combiner combiner, DLDataType dtype);
rxj_expr *rxj_combine_pair(rxj_definition *d, rxj_combiner combiner, rxj_expr *total,
                           rxj_expr *term);

/* The tensor that has at `at` what `term` comes to over the axes `over`. */
rxj_buffer *rxj_reduce(rxj_definition *d, rxj_combiner combiner, rxj_exprs at, rxj_exprs over,
                       rxj_expr *term);

/* Sets an attribute of the kernel that has the latest stage. */
void rxj_mark_kernel(rxj_definition *d, const char *attr);

/* The `position`, an int64 that grows with `over`, of the greatest or the least term. A NaN wins.
 * Of equal terms, the first does, or the last. */
rxj_buffer *rxj_find_extreme(rxj_definition *d, rxj_combiner combiner, bool takes_last,
                             rxj_exprs at, rxj_exprs over, rxj_expr *term, rxj_expr *position);

/* ---- Loops (loops.c) ----
 *
 * Those that follow each other are one kernel. So from an rxj_output to the last loop that writes
 * it, a definition must make no stage, and ask for no argument or check. */

/* A tensor for these loops to write: undefined, or with `value` at the axes `at`. */
rxj_buffer *rxj_output(rxj_definition *d, DLDataType dtype, rxj_exprs shape);
rxj_buffer *rxj_filled_output(rxj_definition *d, rxj_exprs at, rxj_expr *value);

/* Each of these lasts until its rxj_end. A loop gives its variables. */
rxj_expr *rxj_for(rxj_definition *d, rxj_expr *extent);
rxj_expr *rxj_for_range(rxj_definition *d, rxj_expr *first, rxj_expr *end);
rxj_exprs rxj_for_all(rxj_definition *d, rxj_exprs shape);
void rxj_while(rxj_definition *d, rxj_expr *condition);
void rxj_if(rxj_definition *d, rxj_expr *condition);
void rxj_else(rxj_definition *d);
void rxj_end(rxj_definition *d);

/* Inside a loop: a scalar that can be assigned, and a name for a value as it is now. */
rxj_expr *rxj_variable(rxj_definition *d, const char *name, rxj_expr *start);
rxj_expr *rxj_named(rxj_definition *d, const char *name, rxj_expr *value);

/* `target` is a variable or an rxj_load. To assign to an argument updates it in place. */
void rxj_assign(rxj_definition *d, rxj_expr *target, rxj_expr *value);

/* Assigns a formula, whose first name is the target: RXJ_UPDATE(d, "i + 1", i). */
#define RXJ_UPDATE(d, text, ...) rxj_update(d, text, RXJ_EXPRS(__VA_ARGS__))
void rxj_update(rxj_definition *d, const char *text, rxj_exprs values);

/* ---- Lists (lists.c). Each gives a new one. ---- */

rxj_exprs rxj_list_part(rxj_definition *d, rxj_exprs list, size_t first, size_t end);
rxj_exprs rxj_list_join(rxj_definition *d, rxj_exprs a, rxj_exprs b);
rxj_exprs rxj_list_repeat(rxj_definition *d, rxj_expr *item, size_t count);

/* With `items` in the place of `count` items from `first` on; and with one for one. */
rxj_exprs rxj_list_splice(rxj_definition *d, rxj_exprs list, size_t first, size_t count,
                          rxj_exprs items);
rxj_exprs rxj_list_with(rxj_definition *d, rxj_exprs list, size_t index, rxj_expr *item);

/* The dims of `x` before its rows and columns, which it must have. */
rxj_exprs rxj_batch_of(rxj_definition *d, rxj_buffer *x);

/* The extents of axes. */
rxj_exprs rxj_list_extents(rxj_definition *d, rxj_exprs axes);

/* `e`, with `indices` in the places of `axes`. */
rxj_expr *rxj_moved(rxj_definition *d, rxj_expr *e, rxj_exprs axes, rxj_exprs indices);

/* The items at the positions in `set`. */
rxj_exprs rxj_list_pick(rxj_definition *d, rxj_exprs list, rxj_axis_set set);

/* The inverse: `inside` in turn at the positions in `set`, and `outside` at the others. */
rxj_exprs rxj_list_merge(rxj_definition *d, rxj_axis_set set, rxj_exprs inside, rxj_exprs outside);

static inline rxj_axis_set rxj_only_axis(size_t axis) {
    return (rxj_axis_set)1 << axis;
}

static inline bool rxj_set_has_axis(rxj_axis_set set, size_t axis) {
    return set >> axis & 1;
}

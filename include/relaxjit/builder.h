/* Making a module without text. A tensor is the result of an operator, or is defined by the value
 * of its elements; either way it is fused and scheduled like any other. The conventions of
 * runtime.h hold here too.
 *
 * The first error stays in the builder: from then on each function does nothing and gives NULL,
 * and rxj_builder_finish reports it. Names are identifiers, and are copied, as lists are. */
#ifndef RELAXJIT_BUILDER_H
#define RELAXJIT_BUILDER_H

#include <relaxjit/relaxjit.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One thread at a time may use it. */
typedef struct rxj_builder rxj_builder;

/* A scalar, a tensor, a string or a list, of the current function. The builder owns it. */
typedef struct rxj_term rxj_term;

/* Messages call the module `name`, which may be any text. */
RXJ_API rxj_status rxj_builder_create(const char *name, rxj_builder **out);

/* Verifies the module, and releases the builder in any case. The caller owns `*out`. */
RXJ_API rxj_status rxj_builder_finish(rxj_builder *builder, rxj_module **out);

/* The message of the first error, or NULL. It lasts as long as the builder. */
RXJ_API const char *rxj_builder_error(const rxj_builder *builder);

/* ---- Functions ---- */

/* Begins an entry point. Its parameters are its inputs and then its weights, each in order. */
RXJ_API void rxj_build_function(rxj_builder *builder, const char *name);

/* An int64 that each call takes from an input's shape, or from an rxj_build_match. `bound` is its
 * largest value, or -1. */
RXJ_API rxj_term *rxj_build_symbol(rxj_builder *builder, const char *name, int64_t bound);

RXJ_API rxj_term *rxj_build_input(rxj_builder *builder, const char *name, DLDataType dtype,
                                  rxj_term *const *shape, size_t rank);
RXJ_API rxj_term *rxj_build_weight(rxj_builder *builder, const char *name, DLDataType dtype,
                                   rxj_term *const *shape, size_t rank);

/* An input that is one number: an RXJ_INTEGER or an RXJ_REAL. */
RXJ_API rxj_term *rxj_build_scalar_input(rxj_builder *builder, const char *name, DLDataType dtype);

/* Ends the function. One result is returned as it is, and any other number as a tuple. */
RXJ_API void rxj_build_return(rxj_builder *builder, rxj_term *const *results, size_t count);

/* Errors name what the function builds from here on by this text, while compiling and when it
 * runs: "node /encoder/Add_3", or "model.py:12". NULL is nowhere. */
RXJ_API void rxj_build_place(rxj_builder *builder, const char *place_text);

/* ---- Operators. A scalar here may depend on symbols, but on no axis or element. ---- */

/* Calls one of Relax's operators, such as "nn.conv2d". `keywords`, which may be NULL, has a
 * parameter's name for each argument, or NULL for one that goes by position. Several results are a
 * list. A dim that only the data decides is a new symbol. */
RXJ_API rxj_term *rxj_build_operator(rxj_builder *builder, const char *name, rxj_term *const *args,
                                     const char *const *keywords, size_t count);

/* A string, such as a dtype's name. NULL gives None. */
RXJ_API rxj_term *rxj_build_text(rxj_builder *builder, const char *string);
RXJ_API rxj_term *rxj_build_list(rxj_builder *builder, rxj_term *const *items, size_t count);

/* Calls a packed function. It returns a tensor of `dtype` and `rank`, whose dims are new symbols.
 * With a rank of -1 it may return anything, which only packed functions and callers can take. */
RXJ_API rxj_term *rxj_build_packed(rxj_builder *builder, const char *name, rxj_term *const *args,
                                   size_t count, DLDataType dtype, int64_t rank);

/* `tensor`, which each call checks to have `shape`. A symbol that has no value yet gets it here. */
RXJ_API rxj_term *rxj_build_match(rxj_builder *builder, rxj_term *tensor, rxj_term *const *shape,
                                  size_t rank);

/* A list of the tensor's dims. */
RXJ_API rxj_term *rxj_build_shape(rxj_builder *builder, rxj_term *tensor);

/* A list of the elements of a tensor of up to 32 integers or bools, as int64 symbols. */
RXJ_API rxj_term *rxj_build_elements(rxj_builder *builder, rxj_term *tensor);

typedef enum rxj_term_kind {
    RXJ_OTHER_TERM,   /* a string, None, an object, or NULL */
    RXJ_INTEGER_TERM, /* a constant integer or bool */
    RXJ_SCALAR_TERM,  /* any other scalar */
    RXJ_TENSOR_TERM,
    RXJ_LIST_TERM,
} rxj_term_kind;

typedef struct rxj_term_info {
    rxj_term_kind kind;
    DLDataType dtype;
    size_t count; /* a tensor's rank, or a list's length */
    rxj_term *const *items;
    int64_t integer;
} rxj_term_info;

RXJ_API rxj_term_info rxj_describe_term(const rxj_term *term);

/* ---- Control. A condition is a scalar, or a tensor of one element. ---- */

/* A call fails with `message` unless `condition` holds. Up to two "{}" in it show `values`. */
RXJ_API void rxj_build_check(rxj_builder *builder, rxj_term *condition, const char *message,
                             rxj_term *const *values, size_t count);

/* A branch. Each arm ends with its results, which agree in number, rank and dtype; the last gives
 * a list of the chosen ones. No other term of an arm may be used after it. */
RXJ_API void rxj_build_if(rxj_builder *builder, rxj_term *condition);
RXJ_API void rxj_build_else(rxj_builder *builder, rxj_term *const *results, size_t count);
RXJ_API rxj_term *rxj_build_end_if(rxj_builder *builder, rxj_term *const *results, size_t count);

/* A loop, whose state is tensors and scalars. The first gives a list of the state as each turn sees
 * it. `varies`, which may be NULL, marks the tensors whose dims may change. The second ends the
 * loop unless `condition` holds. The third takes the next state, and gives a list of the final one.
 */
RXJ_API rxj_term *rxj_build_loop(rxj_builder *builder, rxj_term *const *start, const bool *varies,
                                 size_t count);
RXJ_API void rxj_build_while(rxj_builder *builder, rxj_term *condition);
RXJ_API rxj_term *rxj_build_end_loop(rxj_builder *builder, rxj_term *const *next, size_t count);

/* ---- Tensors ---- */

/* A copy of a compact tensor on the CPU. */
RXJ_API rxj_term *rxj_build_constant(rxj_builder *builder, const DLTensor *tensor);

/* An int64 that runs from 0 up to `extent`. Any number of tensors may be defined over it. */
RXJ_API rxj_term *rxj_build_axis(rxj_builder *builder, const char *name, rxj_term *extent);

/* The tensor that has `value` at `axes`, and so has their extents as its shape. */
RXJ_API rxj_term *rxj_build_map(rxj_builder *builder, const char *name, rxj_term *const *axes,
                                size_t rank, rxj_term *value);

/* The same, with `value` combined over the axes in `over` by "+", "*", "min" or "max". */
RXJ_API rxj_term *rxj_build_reduce(rxj_builder *builder, const char *name, rxj_term *const *axes,
                                   size_t rank, const char *combiner, rxj_term *const *over,
                                   size_t count, rxj_term *value);

/* ---- Scalars ---- */

/* An int64. */
RXJ_API rxj_term *rxj_build_integer(rxj_builder *builder, int64_t value);
RXJ_API rxj_term *rxj_build_real(rxj_builder *builder, DLDataType dtype, double value);

/* An element. An index that comes from data is checked when it is used; no other is. */
RXJ_API rxj_term *rxj_build_load(rxj_builder *builder, rxj_term *tensor, rxj_term *const *indices,
                                 size_t count);

RXJ_API rxj_term *rxj_build_cast(rxj_builder *builder, DLDataType dtype, rxj_term *value);

/* `operation` is one of + - * / // % == != < <= > >= min max and or not; "if", with a condition and
 * two values, of which only one is evaluated; or a function of TIR, such as "exp" or "bitwise_and".
 * Operands are converted to a common type as in TVMScript. */
RXJ_API rxj_term *rxj_build_apply(rxj_builder *builder, const char *operation,
                                  rxj_term *const *operands, size_t count);

#ifdef __cplusplus
}
#endif

#endif

/* What the builder's parts share. Each public function runs one step, under rxj_protect. */
#pragma once

#include "jit/module.h"
#include "ops/writer.h"

#include <relaxjit/builder.h>

struct rxj_term {
    rxj_expr *value;    /* a scalar of TIR, or any value of Relax */
    rxj_buffer *buffer; /* what a tensor's loads refer to, until they are in a kernel */
    rxj_func *func;     /* NULL for a number, which any function may use */
    rxj_term **items;   /* of a list */
};

struct rxj_builder {
    rxj_module *module;
    rxj_program *program;
    rxj_status error;

    /* The function that is being built. */
    struct rxj_func *func;
    rxj_writer writer;
    rxj_vars weights;
    rxj_table names;
    rxj_map tensors; /* a term's buffer to its value */
};

typedef struct rxj_terms {
    rxj_term *const *at;
    size_t count;
} rxj_terms;

/* The arguments of a public function. */
typedef struct rxj_step {
    rxj_builder *builder;
    const char *name, *operation;
    DLDataType dtype;
    rxj_term *term;
    rxj_terms terms, over;
    int64_t integer;
    double real;
    const DLTensor *tensor;
    const char *const *keywords;
    const bool *flags;
} rxj_step;

typedef rxj_term *rxj_step_function(rxj_context *c, const rxj_step *step);

/* `what` is the public function, for messages. */
rxj_term *rxj_run_step(const char *what, rxj_step_function *run, rxj_step step);

_Noreturn void rxj_refuse_step(rxj_context *c, const char *format, ...) RXJ_PRINTF(2, 3);

/* These refuse what they cannot take. */
const char *rxj_step_name(rxj_context *c, const rxj_step *step);
DLDataType rxj_step_dtype(rxj_context *c, const rxj_step *step);
struct rxj_func *rxj_step_func(rxj_context *c, const rxj_step *step);
rxj_writer *rxj_step_writer(rxj_context *c, const rxj_step *step);
rxj_term *rxj_own_term(rxj_context *c, const rxj_step *step, rxj_term *term);
rxj_expr *rxj_scalar_of(rxj_context *c, const rxj_step *step, rxj_term *term);
rxj_exprs rxj_scalars_of(rxj_context *c, const rxj_step *step, rxj_terms terms);

/* An integer that the host can compute: one that depends on no axis and no element. */
rxj_expr *rxj_size_of(rxj_context *c, const rxj_step *step, rxj_term *term);

/* Values of any kind that the host has, and the term for such a value. */
rxj_exprs rxj_values_of(rxj_context *c, const rxj_step *step, rxj_terms terms);
rxj_term *rxj_term_for(rxj_context *c, const rxj_step *step, rxj_expr *value);

rxj_term *rxj_scalar_term(rxj_context *c, const rxj_step *step, rxj_expr *value);
rxj_term *rxj_tensor_term(rxj_context *c, const rxj_step *step, const char *name, rxj_expr *value);

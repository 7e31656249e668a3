/* Writing a Relax function one operator at a time, for importers and the public builder.
 *
 * Each tensor that a writer gives has dims: one that is known only at run time gets a new symbol.
 * Several values are an RXJ_FIELDS of them. */
#pragma once

#include "ops/operator.h"

/* Its maker sets `c`, `program` and `func`, and at the end gives `func` its result. */
typedef struct rxj_writer {
    rxj_context *c;
    rxj_program *program; /* which gets a private function for each loop */
    struct rxj_func *func;
    rxj_loc loc; /* of what is written next */
    RXJ_VEC(struct rxj_written_scope *) scopes;
} rxj_writer;

/* These bind a variable, whose name is an identifier. */
rxj_expr *rxj_write_value(rxj_writer *w, const char *name, rxj_expr *value);
rxj_expr *rxj_write_operator(rxj_writer *w, const char *name, const char *operator_name,
                             rxj_exprs args, rxj_expr *keywords);

/* `tensor`, checked at run time to have `dims`. A symbol that has no value yet gets it here. */
rxj_expr *rxj_write_match(rxj_writer *w, rxj_expr *tensor, rxj_exprs dims);

/* The elements of a tensor of integers or bools, whose size is a small constant, as int64 symbols.
 * With `are_sizes`, a negative one is an error. */
rxj_exprs rxj_write_elements(rxj_writer *w, rxj_expr *tensor, bool are_sizes);

/* A new symbol for `size`, which must not be negative. */
rxj_expr *rxj_write_size(rxj_writer *w, rxj_expr *size);

/* The call fails with `message` unless `condition`, a scalar or a tensor of one element, holds.
 * Up to two "{}" in the message show `values`. */
void rxj_write_check(rxj_writer *w, rxj_expr *condition, const char *message, rxj_exprs values);

/* A branch. Its arms give as many tensors and scalars, of the same ranks and dtypes. What an arm
 * writes is of no use after it. */
void rxj_write_if(rxj_writer *w, rxj_expr *condition);
void rxj_write_else(rxj_writer *w, rxj_exprs results);
rxj_exprs rxj_write_end_if(rxj_writer *w, rxj_exprs results);

/* A loop, as a function that calls itself last. The first gives the state as each turn sees it,
 * the second ends the loop unless `condition` holds, and the third gives the final state.
 * `varies`, which may be NULL, marks the tensors whose dims may change from turn to turn.
 * Inside, whatever was written before the loop may be used. */
rxj_exprs rxj_write_loop(rxj_writer *w, rxj_exprs start, const bool *varies);
void rxj_write_while(rxj_writer *w, rxj_expr *condition);
rxj_exprs rxj_write_end_loop(rxj_writer *w, rxj_exprs next);

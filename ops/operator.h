/* Relax's operators on tensors, such as R.nn.conv2d.
 *
 * A call of one is an RXJ_OP_UNKNOWN with its arguments as they were written, by position or by
 * keyword. Its row gives it a meaning. The type of a call is that of the tensors that its
 * definition makes, so the two cannot disagree. */
#pragma once

#include "ops/row.h"
#include "ops/symbols.h"

typedef struct rxj_family {
    const char *title;
    rxj_operator_row *rows; /* up to one without a name */
} rxj_family;

/* NULL past the last. */
const rxj_family *rxj_family_at(size_t index);

/* NULL if there is none. `name` is without "R.". */
rxj_operator_row *rxj_find_operator(const char *name);

/* The row of the operator that `e` calls, or NULL. */
rxj_operator_row *rxj_operator_of(rxj_expr *e);

/* A call at `loc`. `keywords` is a dict, or NULL. An argument is a tensor, a number, a shape, a
 * string, None (RXJ_NULL), or a list or a tuple of those. */
rxj_expr *rxj_operator_call(rxj_context *c, rxj_loc loc, const char *name, rxj_exprs args,
                            rxj_expr *keywords);

/* A tensor with a dim that is known only at run time has just its rank in `type`. In `pattern`,
 * which is for a match_cast, such a dim is a new symbol. Any other tensor's two types are one. */
typedef struct rxj_typing {
    rxj_type *type, *pattern;
} rxj_typing;

/* Refuses a call that does not fit its operator. */
rxj_typing rxj_type_operator(rxj_context *c, rxj_expr *call);

/* For reading: R.Any where the other refuses, since a module need not compile to be read. */
rxj_type *rxj_guess_operator_type(rxj_context *c, rxj_expr *call);

/* The checks and the calls of kernels that `call` comes to. They are in no dataflow block. A
 * function that this adds to the module has operators of its own. */
rxj_body rxj_legalize_operator(rxj_context *c, rxj_expr *call, const rxj_site *site);

/* The same for a row that need not be in the table. */
rxj_body rxj_legalize_row(rxj_context *c, rxj_operator_row *row, rxj_loc loc, rxj_exprs args,
                          const rxj_site *site);

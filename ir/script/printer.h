/* What the printers of expressions, prim funcs and Relax functions share. */
#pragma once

#include "ir/relax.h"

/* The tensors that are printed apart: a pair of these, for those in expressions and in attributes.
 */
typedef struct rxj_metadata {
    RXJ_VEC(const DLTensor *) tensors;
    rxj_map references; /* tensor to its text */
} rxj_metadata;

static inline const char *rxj_metadata_kind(bool in_attr) {
    return in_attr ? "ffi.Tensor" : "relax.expr.Constant";
}

void rxj_print_metadata(rxj_context *c, const rxj_metadata *metadata, rxj_string *out);

/* Prints one function. */
typedef struct rxj_printer {
    rxj_context *c;
    const rxj_program *program;
    rxj_string *out;
    rxj_metadata *metadata;
    int indent;
    rxj_map names; /* variables and buffers to their text */
    rxj_table taken;
    RXJ_VEC(const char *) in_scope;
    rxj_table suffixes;
    rxj_map scalars; /* the buffers that are mutable scalars */
    bool in_tir;     /* a bare integer is an int32, not an int64 */
    bool has_cls;    /* the module has been given that name */
    bool in_attr, in_signature;
    bool is_anonymous; /* variables are only numbered */
} rxj_printer;

/* One with a text of its own, for expressions outside any module. */
rxj_printer rxj_message_printer(rxj_context *c);

void rxj_write(rxj_printer *p, const char *format, ...) RXJ_PRINTF(2, 3);

/* Starts a line at the current indentation. */
void rxj_line(rxj_printer *p, const char *format, ...) RXJ_PRINTF(2, 3);

/* Gives `node` a name that is like `hint` and is not in use. */
const char *rxj_give_name(rxj_printer *p, const void *node, const char *hint);

/* Frees the names that were given since `in_scope.count` was `mark`. */
void rxj_free_names(rxj_printer *p, size_t mark);

void rxj_print_string(rxj_printer *p, const char *text);
void rxj_print_expr(rxj_printer *p, rxj_expr *e);
void rxj_print_attr(rxj_printer *p, rxj_expr *e);
void rxj_print_list(rxj_printer *p, rxj_exprs items);
void rxj_print_tuple(rxj_printer *p, rxj_exprs items);

/* A constant without its type, as in R.const and T.allocate_const. */
void rxj_print_number(rxj_printer *p, rxj_expr *number);

/* A line such as `R.func_attr({...})`, unless `attrs` is NULL. */
void rxj_print_attrs_line(rxj_printer *p, const char *callee, rxj_expr *attrs);

/* `, key=value` for each entry. */
void rxj_print_keywords(rxj_printer *p, rxj_expr *dict);

void rxj_print_type(rxj_printer *p, rxj_type *type);
void rxj_print_call(rxj_printer *p, rxj_expr *call);
void rxj_print_kernel(rxj_printer *p, rxj_kernel *kernel);

/* Reading and printing TVMScript. */
#pragma once

#include "ir/relax.h"

/* The type of a call of an operator that only ops/ knows. */
typedef rxj_type *rxj_operator_typer(rxj_context *c, rxj_expr *call);

/* Reads the context's source, in the 2023 spelling or today's. It does not verify.
 * `class_name` chooses among several modules, and may be NULL. */
const rxj_program *rxj_read_script(rxj_context *c, const char *class_name,
                                   rxj_operator_typer *type_operator, rxj_string *warnings);

/* In today's spelling, plus T.allocate_const. */
rxj_string rxj_print_script(rxj_context *c, const rxj_program *program);

/* Appends a text that is only for comparing: variables lose their names, and `add_tensor` says what
 * stands for each constant tensor. */
void rxj_print_essence(rxj_context *c, const rxj_program *program,
                       void (*add_tensor)(rxj_context *, const DLTensor *, rxj_string *),
                       rxj_string *out);

/* For messages. */
const char *rxj_expr_text(rxj_context *c, rxj_expr *e);
const char *rxj_type_text(rxj_context *c, rxj_type *type);

/* Deep copies, with variables and buffers of their own. Texts and constants' data are shared. */
#pragma once

#include "ir/relax.h"

/* Only `c` is needed. What one cloner has copied, it does not copy again. */
typedef struct rxj_cloner {
    rxj_context *c;
    rxj_source_shift shift;    /* of every position */
    const rxj_table *globals;  /* new names, for the functions that get one */
    const char *symbol_prefix; /* for the names of symbols */
    rxj_map copies;
} rxj_cloner;

rxj_expr *rxj_clone_expr(rxj_cloner *k, rxj_expr *e);
rxj_var *rxj_clone_var(rxj_cloner *k, rxj_var *var);
rxj_type *rxj_clone_type(rxj_cloner *k, rxj_type *type);
rxj_body rxj_clone_body(rxj_cloner *k, rxj_body body);
struct rxj_func *rxj_clone_func(rxj_cloner *k, rxj_func *func);
struct rxj_kernel *rxj_clone_kernel(rxj_cloner *k, rxj_kernel *kernel);

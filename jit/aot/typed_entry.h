/* An entry point in the terms of C: a function that takes plain pointers and numbers. */
#pragma once

#include "codegen/codegen.h"

/* What one of its parameters stands for. `about` has the module's own names in it. */
typedef struct rxj_c_parameter {
    const char *name, *declaration, *about;
    int64_t elements; /* of a tensor whose size is fixed; else -1 */
} rxj_c_parameter;

typedef struct rxj_typed_entry {
    RXJ_VEC(rxj_c_parameter) parameters; /* after the instance */
    rxj_string body;                     /* declares `values`, for rxj_call_plain */
    size_t value_count;
} rxj_typed_entry;

/* `function` is the signature of the lowered `func`. */
rxj_typed_entry rxj_type_entry(rxj_context *c, rxj_func *func, const rxj_function *function);

/* `wanted`, perhaps with a number after it, which is then entered in `taken`. */
const char *rxj_unique_name(rxj_context *c, rxj_table *taken, const char *wanted);

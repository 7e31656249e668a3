/* TVM's memory plan: tensors take turns in storages, which it calls tokens. */
#pragma once

#include "planner/plan.h"

typedef struct rxj_token {
    size_t number;   /* from 0 in each function, in order of first use */
    rxj_expr *bytes; /* the most that any of its tensors needs; perhaps not a constant */
    rxj_expr *scope;
} rxj_token;

/* An R.builtin.alloc_tensor. Steps are numbered as in planner/liveness.h. */
typedef struct rxj_token_tensor {
    rxj_binding *binding;
    rxj_token *token; /* NULL if the tensor is not planned */
    rxj_expr *bytes;  /* at worst; NULL if that cannot be told */
    size_t first, last;
} rxj_token_tensor;

typedef struct rxj_token_plan {
    RXJ_VEC(rxj_token_tensor) tensors;
    RXJ_VEC(rxj_token *) tokens;
    int64_t bytes; /* of the tokens whose size is constant */
} rxj_token_plan;

/* These take a module as it stands just before StaticPlanBlockMemory. */
rxj_token_plan rxj_plan_tokens(rxj_context *c, const rxj_program *program, rxj_func *func);

/* The `bytes` of the function that has the most. */
int64_t rxj_token_bytes(rxj_context *c, const rxj_program *program);

/* Tokens are separate storages, so this only describes them, as if they lay end to end. */
rxj_plan *rxj_describe_tokens(rxj_context *c, const rxj_program *program, const rxj_config *config);

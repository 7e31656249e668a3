/* What a definition has asked for so far: steps, each a kernel or a binding of the host's. */
#pragma once

#include "ops/define/define.h"

typedef enum rxj_step_kind { RXJ_STAGES_STEP, RXJ_LOOPS_STEP, RXJ_HOST_STEP } rxj_step_kind;

typedef struct rxj_definition_step {
    rxj_step_kind kind;
    rxj_stmts body;
    rxj_binding *binding;
    rxj_expr *attrs; /* of the kernel */
} rxj_definition_step;

/* What is known of a buffer that stands for a tensor. */
typedef struct rxj_tensor_note {
    rxj_expr *value;
    const rxj_definition_step *maker; /* NULL unless a kernel makes it */
    bool is_needed_outside;           /* of that kernel */
} rxj_tensor_note;

typedef struct rxj_argument {
    const char *name;
    const char *fallback; /* as it is written in the row, or NULL */
    rxj_expr *given;
    bool is_read;
} rxj_argument;

typedef rxj_stmts rxj_nest_maker(rxj_context *c, rxj_vars axes, rxj_stmts body);

/* A loop or a branch that has not ended. */
typedef struct rxj_open_block {
    struct rxj_stmt *stmt;
    rxj_vars axes; /* of a nest of loops, which has no `stmt` */
    rxj_nest_maker *nest;
    rxj_stmts body;
    bool is_else;
} rxj_open_block;

struct rxj_steps {
    rxj_loc loc;
    uint32_t first_own_var;
    RXJ_VEC(rxj_argument) arguments;
    RXJ_VEC(rxj_definition_step *) list;
    RXJ_VEC(rxj_open_block) open;
    rxj_map notes; /* by buffer */
    rxj_buffers results;
};

rxj_definition *rxj_run_definition(rxj_context *c, rxj_expr *call, const rxj_site *site);

void rxj_sort_operands(rxj_definition *d, rxj_expr *call);
void rxj_refuse_unread(rxj_definition *d);

/* The last step if it is a kernel of this kind, and else a new one. */
rxj_definition_step *rxj_current_step(rxj_definition *d, rxj_step_kind kind);

/* A tensor that the current step of this kind makes. */
rxj_buffer *rxj_made_tensor(rxj_definition *d, rxj_step_kind kind, DLDataType dtype,
                            rxj_exprs shape);

/* Adds it to the innermost loop or branch. */
void rxj_add_statement(rxj_definition *d, struct rxj_stmt stmt);

/* The operator's name without its namespace. */
const char *rxj_short_name(const rxj_definition *d);

/* Makes the kernels, and gives the bindings of all steps. */
rxj_bindings rxj_bind_steps(rxj_definition *d);

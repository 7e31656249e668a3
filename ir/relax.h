/* Relax: types, operators, bindings, functions, and the module that holds them.
 * Functions are in normal form: an operand is a variable, a constant, or a tuple of those. */
#pragma once

#include "ir/tir.h"

typedef RXJ_VEC(rxj_type *) rxj_types;

typedef enum rxj_type_kind {
    RXJ_ANY_TYPE,
    RXJ_TENSOR_TYPE,
    RXJ_SHAPE_TYPE,
    RXJ_SCALAR_TYPE, /* its one dim, if it has one, is its value */
    RXJ_TUPLE_TYPE,
    RXJ_FUNCTION_TYPE, /* `fields` are the parameters, if `has_dims` */
} rxj_type_kind;

struct rxj_type {
    rxj_type_kind kind;
    DLDataType dtype; /* void if it is unknown */
    int64_t rank;     /* -1 if it is unknown */
    bool has_dims;
    rxj_exprs dims;
    const char *device;
    rxj_types fields;
    rxj_type *result;
    bool is_impure;
};

extern const struct rxj_type rxj_any_type, rxj_unit_type;

/* Of R.null_value(). It equals R.Any, and is told apart by its address. */
extern const struct rxj_type rxj_null_type;

rxj_type *rxj_tensor_type(rxj_context *c, DLDataType dtype, rxj_exprs dims);
rxj_type *rxj_tuple_type(rxj_context *c, rxj_types fields);

/* A tensor's size, or NULL if its dtype or its dims are unknown. */
rxj_expr *rxj_type_bytes(rxj_context *c, rxj_type *type);

typedef enum rxj_op {
    RXJ_OP_UNKNOWN,
    RXJ_OP_CALL, /* callee, args... */
    RXJ_OP_CALL_TIR,
    RXJ_OP_CALL_TIR_INPLACE,
    RXJ_OP_CALL_PACKED,
    RXJ_OP_CALL_PURE_PACKED,
    RXJ_OP_CALL_INPLACE_PACKED,
    RXJ_OP_CALL_DPS_PACKED,
    RXJ_OP_CALL_BUILTIN,
    RXJ_OP_MAKE_CLOSURE,
    RXJ_OP_INVOKE_CLOSURE,
    RXJ_OP_INVOKE_PURE_CLOSURE,
    RXJ_OP_RESHAPE,
    RXJ_OP_VIEW,
    RXJ_OP_ZERO_OFFSET,
    RXJ_OP_STOP_LIFTING,
    RXJ_OP_SHAPE_OF,
    RXJ_OP_TENSOR_TO_SHAPE,
    RXJ_OP_SHAPE_TO_TENSOR,
    RXJ_OP_NULL,
    RXJ_OP_ASSERT,
    RXJ_OP_CHECK_BOUND,
    RXJ_OP_ALLOC,   /* R.builtin.alloc_tensor */
    RXJ_OP_STORAGE, /* R.memory.alloc_storage */
    RXJ_OP_TENSOR,  /* R.memory.alloc_tensor */
    RXJ_OP_VM_STORAGE,
    RXJ_OP_VM_TENSOR,
    RXJ_OP_KILL_TENSOR,
    RXJ_OP_KILL_STORAGE,
    RXJ_OP_KILL_OBJECT,
    RXJ_OP_COUNT,
} rxj_op;

typedef enum rxj_op_trait {
    RXJ_TAKES_TYPES = 1 << 0,  /* the call states its type; others' follow from their operands */
    RXJ_NAMES_PACKED = 1 << 1, /* its first operand is a packed function's name */
    RXJ_KILLS = 1 << 2,
} rxj_op_trait;

typedef struct rxj_op_info {
    const char *name;
    /* Positional parameters. "a|b" has two spellings; "a=0" a default; "*" takes any number. */
    const char *parameters;
    unsigned traits;
} rxj_op_info;

const rxj_op_info *rxj_op_info_of(rxj_op op);
rxj_op rxj_find_op(const char *name);

/* Whether it has any of `traits`. */
static inline bool rxj_op_is(rxj_op op, unsigned traits) {
    return rxj_op_info_of(op)->traits & traits;
}

typedef struct rxj_call_info {
    rxj_op op;
    const char *name; /* as it is printed */
    rxj_expr *attrs;
    rxj_types type_args;
} rxj_call_info;

rxj_expr *rxj_new_call(rxj_context *c, rxj_op op, rxj_exprs args, rxj_type *type_arg);
rxj_expr *rxj_with_keyword(rxj_context *c, rxj_expr *call, const char *key, rxj_expr *value);
rxj_expr *rxj_tuple(rxj_context *c, rxj_exprs fields);
rxj_expr *rxj_item(rxj_context *c, rxj_expr *tuple, int64_t index);
rxj_expr *rxj_shape(rxj_context *c, rxj_exprs dims);

static inline bool rxj_is_op(rxj_expr *e, rxj_op op) {
    return e->kind == RXJ_CALL && e->call->op == op;
}

static inline bool rxj_is_kill(rxj_expr *e) {
    return e->kind == RXJ_CALL && rxj_op_is(e->call->op, RXJ_KILLS);
}

/* What a call does, however it is spelled: `vm.builtin.reshape` is RXJ_OP_RESHAPE, the R.vm
 * operators are the R.memory ones, and a closure or a captured region is invoked by RXJ_OP_CALL.
 * Tuples of arguments are spread. A packed function that is not built in is RXJ_OP_CALL_PACKED. */
typedef struct rxj_action {
    rxj_op op;
    rxj_exprs operands;
} rxj_action;

/* RXJ_OP_UNKNOWN, with no operands, if `e` is not a call. */
rxj_action rxj_action_of(rxj_context *c, rxj_expr *e);

/* With this format, an assertion that a symbol is at most a constant is an RXJ_OP_CHECK_BOUND. */
#define RXJ_BOUND_FORMAT "a symbol is above its upper bound"

/* The scope of the storage that stands for the instance's arena. */
#define RXJ_ARENA_SCOPE "relaxjit.arena"

static inline bool rxj_is_arena_scope(rxj_expr *scope) {
    return scope->kind == RXJ_STRING && rxj_is(scope->text, RXJ_ARENA_SCOPE);
}

typedef const struct rxj_binding rxj_binding;
typedef RXJ_VEC(rxj_binding *) rxj_bindings;

typedef struct rxj_body {
    rxj_bindings bindings;
    rxj_expr *result;
} rxj_body;

typedef enum rxj_binding_kind {
    RXJ_BIND,
    RXJ_MATCH_CAST, /* to the type of `var`, whose new symbols it defines */
    RXJ_BRANCH,     /* `value` is the condition */
} rxj_binding_kind;

struct rxj_binding {
    rxj_binding_kind kind;
    rxj_loc loc;
    rxj_var *var;
    rxj_expr *value;
    rxj_body arms[2];
    uint32_t dataflow; /* bindings of one dataflow block share a number; 0 outside any */
    bool is_output;    /* of its dataflow block */
    bool
        is_nested; /* it is written inside the match_cast that follows, so TVM has no name for it */
};

/* Whether binding `i` still is a call or a field that only stands inside the next. */
bool rxj_is_nested(rxj_bindings bindings, size_t i);

rxj_var *rxj_new_value(rxj_context *c, const char *name, rxj_type *type, rxj_loc loc);

typedef const struct rxj_func {
    const char *name;
    rxj_loc loc;
    bool is_private, is_impure;
    rxj_vars params;
    rxj_type *result_type;
    rxj_expr *attrs;
    rxj_body body;
} rxj_func;

/* The parameters before the weights. */
size_t rxj_input_count(rxj_func *func);

/* The function's upper bound for `symbol`, or -1. */
int64_t rxj_upper_bound(rxj_func *func, rxj_var *symbol);

/* Whether the function's attribute `key` is a list that has the symbol's name. */
bool rxj_lists_symbol(rxj_func *func, const char *key, rxj_var *symbol);

/* A module. Its builder adds to it; after that it is immutable. */
typedef struct rxj_program {
    rxj_expr *attrs, *infos;
    RXJ_VEC(rxj_kernel *) kernels;
    RXJ_VEC(rxj_func *) funcs;
    rxj_table kernels_by_name, funcs_by_name;
} rxj_program;

/* An empty module with the attributes of `like`. */
rxj_program *rxj_new_program(rxj_context *c, const rxj_program *like);
void rxj_add_kernel(rxj_context *c, rxj_program *program, rxj_kernel *kernel);
void rxj_add_func(rxj_context *c, rxj_program *program, rxj_func *func);

/* NULL unless `callee` names one of that kind. */
rxj_kernel *rxj_kernel_of(const rxj_program *program, rxj_expr *callee);
rxj_func *rxj_func_of(const rxj_program *program, rxj_expr *callee);

/* A virtual device, from the module's `I.module_global_infos`. All NULL if there is none. */
typedef struct rxj_device {
    const char *kind; /* of its target: "llvm" */
    int64_t id;
    const char *scope;
    const char *name; /* as types are printed with it: "llvm:0:global" */
    int64_t index;    /* by which allocations refer to it */
    rxj_expr *written;
} rxj_device;

rxj_device rxj_device_at(rxj_context *c, const rxj_program *program, rxj_expr *index);

/* `name` may leave out the scope, and then the position among the devices of its kind. */
rxj_device rxj_device_named(rxj_context *c, const rxj_program *program, const char *name);
rxj_device rxj_device_with_scope(rxj_context *c, const rxj_program *program, const char *scope);

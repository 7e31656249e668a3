/* What the readers of modules, prim funcs, Relax functions and their expressions share. */
#pragma once

#include "ir/script/script.h"
#include "ir/script/syntax.h"

/* What a name in a function stands for. */
typedef struct rxj_meaning {
    rxj_expr *value;
    rxj_buffer *buffer;
    bool is_scalar;     /* the buffer is a mutable scalar, which its bare name reads */
    bool is_module;     /* as `cls` is */
    const char *thread; /* from T.env_thread */
} rxj_meaning;

/* A function of the module. */
typedef struct rxj_global {
    rxj_syntax *def;
    bool is_kernel, is_visited;
    struct rxj_reader *reader; /* of a Relax function, from its signature on */
    struct rxj_kernel *kernel;
    size_t moved_scalars, moved_past; /* see rxj_move_scalars_first */
} rxj_global;

typedef struct rxj_file {
    rxj_program *program;
    rxj_string *warnings;
    rxj_operator_typer *type_operator;
    const char *class_name;
    bool is_modern;      /* it imports tirx */
    rxj_table imports;   /* local name to dotted path */
    rxj_table constants; /* names assigned outside the module */
    rxj_table globals;
    rxj_table metadata; /* kind to an RXJ_LIST */
    bool has_metadata;
    RXJ_VEC(struct rxj_expr *) direct_calls;
    uint32_t dataflow_count;
    int32_t depth; /* see rxj_descend */
    size_t steps;  /* see rxj_charge_steps */
} rxj_file;

/* Reads one function. */
typedef struct rxj_reader {
    rxj_context *c, *scratch;
    rxj_file *file;
    rxj_table scope;
    RXJ_VEC(struct rxj_shadowed {
        const char *name;
        const rxj_meaning *meaning;
    })
    shadowed;
    rxj_map outer_symbols;    /* this function's own for each TypeVar, by its syntax */
    DLDataType integer_dtype; /* of a bare literal */
    bool in_relax;
    bool in_pattern; /* an unknown name is a new symbol */
    bool in_region;  /* a slice is a range of indices, not a vector */
    bool in_lambda;  /* a binding would take its parameters out of it */
    bool needs_dims; /* the type is acted on, so its shape must be spelled out */
    struct rxj_relax_frame *frame;
} rxj_reader;

/* ---- The file (read_file.c) ---- */

/* The statements of the class `wanted`. For NULL, those of the only module, or else the functions
 * that stand alone. */
rxj_syntaxes rxj_find_members(rxj_reader *r, const char *wanted);

/* What was assigned to `name` outside the module, or NULL. */
rxj_syntax *rxj_outer_constant(rxj_reader *r, rxj_syntax *name);

/* ---- Limits (read_limits.c). Each refuses the module at `loc`. ---- */

/* One level further in, and out again. */
void rxj_descend(rxj_reader *r, rxj_loc loc);
void rxj_ascend(rxj_reader *r);

/* Counts work against a budget that grows with the source. */
void rxj_charge_steps(rxj_reader *r, rxj_loc loc, size_t steps);

/* For what shares its parts, and so may be far larger than its text. They return their argument. */
rxj_expr *rxj_limit_expr(rxj_reader *r, rxj_loc loc, rxj_expr *e);
rxj_type *rxj_limit_type(rxj_reader *r, rxj_loc loc, rxj_type *type);

/* ---- Names (read_names.c) ---- */

const rxj_meaning *rxj_lookup(const rxj_reader *r, rxj_syntax *name);
void rxj_define(rxj_reader *r, const char *name, rxj_meaning meaning);
void rxj_define_var(rxj_reader *r, rxj_var *var);
struct rxj_var *rxj_define_new(rxj_reader *r, rxj_syntax *name, DLDataType dtype);

/* Forgets the names that were defined since `shadowed.count` was `mark`. */
void rxj_leave_scope(rxj_reader *r, size_t mark);

/* The text of a NAME, kept for as long as the module. */
const char *rxj_name_of(rxj_reader *r, rxj_syntax *name);

/* A dotted name with imports resolved to T, R and I, such as "T.axis.remap"; else "". */
const char *rxj_path_of(rxj_reader *r, rxj_syntax *node);

/* The path of what `node` calls, or "". */
const char *rxj_callee_of(rxj_reader *r, rxj_syntax *node);

/* What was assigned to the name outside the module, or else `node` itself. */
rxj_syntax *rxj_expand(rxj_reader *r, rxj_syntax *node);

/* Sorts a call's arguments into `out` by `parameters`, as in "shape dtype|type scope=". One that
 * ends in "=" may be left out, and is then NULL; so is one that is None. */
void rxj_sort_arguments(rxj_reader *r, rxj_syntax *call, const char *parameters, rxj_syntax **out);

/* Whether the first of `parameters` is spelled `name`. */
bool rxj_parameter_is(const char *parameters, const char *name);

/* The items of a tuple or a list, spread, or else the node alone. */
rxj_syntaxes rxj_items_of(rxj_reader *r, rxj_syntax *node);

/* Whether a decorator has the keyword with this value. */
bool rxj_decorator_says(rxj_syntax *def, const char *keyword, const char *value);

/* Whether `value` makes a symbol, as `T.int64()` does. */
bool rxj_is_symbol(rxj_reader *r, rxj_syntax *value, DLDataType *dtype);

/* Whether `stmt` only declares symbols, as `n = T.int64()` does. Defines those that are new. */
bool rxj_read_symbols(rxj_reader *r, rxj_syntax *stmt);

/* Defines the symbols of `def[M]` and of its body, which its signature may use. */
void rxj_declare_symbols(rxj_reader *r, rxj_syntax *def);

void rxj_warn(rxj_reader *r, rxj_loc loc, const char *message);

/* ---- Lists and stars (read_stars.c) ---- */

/* `items`, with the elements of each `*list` in its place. */
rxj_syntaxes rxj_spread(rxj_reader *r, rxj_syntaxes items);

/* What `*list` stands for. */
rxj_syntaxes rxj_elements_of(rxj_reader *r, rxj_syntax *list);

/* Whether `node` names several variables, as `iters` does in `for iters in T.grid(m, n)`. */
bool rxj_names_a_list(rxj_reader *r, rxj_syntax *node);

/* A name for each of `count` variables. Those that `targets` gathers, in `*rest` or in one name for
 * all, get names of their own. Right after they are defined, rxj_gather takes their uses. */
rxj_syntaxes rxj_name_each(rxj_reader *r, rxj_syntax *targets, size_t count);
void rxj_gather(rxj_reader *r, rxj_syntax *targets, rxj_exprs values);

/* ---- Expressions (read_value.c, read_literal.c, read_scalar.c) ---- */

rxj_expr *rxj_read_value(rxj_reader *r, rxj_syntax *node);

/* The same, with int64 for bare integers. */
rxj_expr *rxj_read_attr(rxj_reader *r, rxj_syntax *node);

/* As rxj_with_attr for each key and value of `pairs` in turn, but in one sort. */
rxj_expr *rxj_add_entries(rxj_reader *r, rxj_expr *dict, rxj_exprs pairs);

/* Whether a call of `path` only ever stands as a statement. */
bool rxj_is_statement_word(const char *path);

/* These add to `attrs` the entries of a dict, or of the dict that `call` is given. */
rxj_expr *rxj_read_dict(rxj_reader *r, rxj_expr *attrs, rxj_syntax *node);
rxj_expr *rxj_read_more_attrs(rxj_reader *r, rxj_expr *attrs, rxj_syntax *call);

/* An integer, which may be written inside a string. */
rxj_expr *rxj_read_dim(rxj_reader *r, rxj_syntax *node);
rxj_exprs rxj_read_dims(rxj_reader *r, rxj_syntax *node);

/* The same, for a tensor or a buffer: a symbol that is a whole dimension is a size. */
rxj_exprs rxj_read_shape(rxj_reader *r, rxj_syntax *node);

int64_t rxj_read_integer(rxj_reader *r, rxj_syntax *node);
const char *rxj_read_string(rxj_reader *r, rxj_syntax *node);
DLDataType rxj_read_dtype(rxj_reader *r, rxj_syntax *node);

/* For a path such as "T.float32". */
bool rxj_path_is_dtype(const char *path, DLDataType *out);

/* A constant, from a literal or from a string such as "-inf". */
rxj_expr *rxj_read_number(rxj_reader *r, rxj_syntax *node, DLDataType dtype);

/* NULL unless Python itself would work `node` out, as it does -1 and 1 / 3. */
rxj_expr *rxj_read_literal(rxj_reader *r, rxj_syntax *node);

rxj_expr *rxj_read_operator(rxj_reader *r, rxj_syntax *node);
rxj_expr *rxj_read_astype(rxj_reader *r, rxj_syntax *call);
rxj_expr *rxj_read_tir_call(rxj_reader *r, rxj_syntax *call, const char *path);
rxj_expr *rxj_read_access(rxj_reader *r, rxj_buffer *buffer, rxj_syntaxes indices, rxj_loc loc);

/* An intrinsic that is read and printed, but never compiled. It borrows `name`. */
rxj_expr *rxj_foreign(rxj_context *c, const char *name, DLDataType dtype, rxj_exprs args);

/* `A.vload(indices, predicate=)`, or the target of `A.vstore(indices, value, predicate=)`. */
rxj_expr *rxj_read_masked(rxj_reader *r, rxj_buffer *buffer, rxj_syntax *indices, rxj_syntax *mask);

/* ---- Prim funcs (read_buffer.c, read_kernel.c) ---- */

/* The buffer of `T.Buffer(...)` or the like, whose shape comes after `skip` other arguments. */
struct rxj_buffer *rxj_read_buffer(rxj_reader *r, const char *name, rxj_syntax *call, size_t skip);

/* NULL unless `value` declares a buffer, which is then defined as `name`. */
rxj_stmt *rxj_read_declaration(rxj_reader *r, rxj_syntax *name, rxj_syntax *value, bool is_modern);

struct rxj_kernel *rxj_read_kernel(rxj_reader *r, rxj_syntax *def);

/* ---- Relax (read_type.c, read_const.c, read_call.c, read_relax.c, read_metadata.c) ---- */

rxj_type *rxj_read_type(rxj_reader *r, rxj_syntax *node);

/* The type of a match_cast, or of a tensor that a call makes. */
rxj_type *rxj_read_exact_type(rxj_reader *r, rxj_syntax *node);

/* Matches a shape of known rank with new symbols, and returns the type that has them. */
rxj_type *rxj_name_dims(rxj_reader *r, rxj_syntax *name, rxj_expr *shape);

rxj_expr *rxj_read_const(rxj_reader *r, rxj_syntax *call);
rxj_expr *rxj_read_relax_call(rxj_reader *r, rxj_syntax *call, const char *path);

/* Makes `e` fit to be an operand, by binding it to a new variable if need be. */
rxj_expr *rxj_as_operand(rxj_reader *r, rxj_expr *e);

/* Adds a Relax function to the module with its signature; and later reads its body. */
void rxj_begin_func(rxj_reader *r, rxj_global *global);
void rxj_finish_func(rxj_global *global);

/* 2023's `tir_vars` came after the outputs. Moves such parameters of kernels before the outputs,
 * and the arguments of direct calls with them. */
void rxj_move_scalars_first(rxj_reader *r, rxj_global *global);

void rxj_read_metadata(rxj_reader *r, rxj_syntax *json);

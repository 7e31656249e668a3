/* Relax functions as native code.
 *
 * Most values exist only while compiling: a tensor is an address and its dims as expressions, a
 * tuple is its fields. One becomes an rxj_value, a box, only to cross a call or leave a branch, or
 * because its type says too little. What is allocated at run time is held by a slot of the
 * function, which is released after its root's last use, or on the way out. So kills need no code.
 */
#pragma once

#include "codegen/host/cuda.h"
#include "planner/liveness.h"
#include "runtime/abi.h"

enum { RXJ_BOXED = -1 };

typedef const struct rxj_held {
    int32_t kind;      /* an rxj_kind, RXJ_STORAGE or RXJ_BOXED */
    DLDataType dtype;  /* void if only the box knows it */
    rxj_exprs dims;    /* a scalar's value, a storage's size and a text are the only one */
    LLVMValueRef data; /* of a tensor or a storage */
    LLVMValueRef owner;
    LLVMValueRef box; /* if it is in one already */
    RXJ_VEC(const struct rxj_held *) fields;
} rxj_held;

typedef struct rxj_host {
    rxj_emitter e;
    rxj_context *c;
    rxj_analysis *analysis;
    const rxj_liveness *liveness; /* of the function */
    rxj_binding *binding;         /* the current one */
    rxj_map held;                 /* by variable */
    rxj_vars symbols;             /* those with a value, in order */
    LLVMValueRef slots;
    size_t slot_count;
    rxj_map slot_of;        /* by variable */
    rxj_map result_paths;   /* by a storage's variable */
    rxj_map tail_calls;     /* by variable */
    LLVMBasicBlockRef done; /* where the function returns, once it has stored its result */
    RXJ_VEC(rxj_func *) * wanted;
} rxj_host;

/* ---- Values (value.c) ---- */

rxj_held *rxj_hold(rxj_host *h, rxj_expr *e);
rxj_held *rxj_boxed(rxj_host *h, LLVMValueRef box);
rxj_held *rxj_new_held(rxj_host *h, struct rxj_held value);

/* The address of an rxj_value that borrows from `value`. */
LLVMValueRef rxj_box(rxj_host *h, rxj_held *value);
LLVMValueRef rxj_box_all(rxj_host *h, rxj_held *const *values, size_t count);

/* The slot of the current binding. */
LLVMValueRef rxj_slot(rxj_host *h);

/* Copies the description of `value` to `to`, and shares its data. */
void rxj_store_value(rxj_host *h, rxj_held *value, LLVMValueRef to);

/* Releases and empties `count` boxes in a row. */
void rxj_release_values(rxj_emitter *e, LLVMValueRef first, size_t count);

/* A closure over `captured`, in a box on the stack. */
rxj_held *rxj_closure(rxj_host *h, rxj_expr *global, rxj_exprs captured);

LLVMValueRef rxj_native_of(rxj_host *h, rxj_func *func);

/* "file:line:column" of the current binding. */
const char *rxj_here(rxj_host *h);

/* ---- Checks (match.c) ---- */

typedef struct rxj_pattern {
    rxj_held *value;
    rxj_type *type;
    const char *what; /* for messages */
    rxj_var *var;     /* if a variable is being bound to it */
} rxj_pattern;

/* Checks each value against its type, unpacks it as far as that allows, and gives values to the
 * symbols that have none. What can be proved costs no code; what can never hold is refused. */
void rxj_match(rxj_host *h, rxj_pattern *patterns, size_t count);

/* The same for one operand of the current binding. */
rxj_held *rxj_match_operand(rxj_host *h, rxj_held *value, rxj_type *type);

/* An operand of this kind. Its rank and dtype must be known, or given by its type. */
rxj_held *rxj_operand(rxj_host *h, rxj_expr *e, rxj_type_kind kind);

void rxj_expect_kind(rxj_host *h, LLVMValueRef box, int32_t kind);

/* A new symbol with this value. */
rxj_expr *rxj_name_value(rxj_host *h, const char *name, DLDataType dtype, LLVMValueRef value,
                         bool is_size);

void rxj_require_equal(rxj_host *h, rxj_expr *actual, rxj_expr *wanted, const char *where,
                       const char *what);

/* ---- Results (results.c) ---- */

/* Fills in `result_paths`. Only the runtime may call `entry`. */
void rxj_find_result_storages(rxj_host *h, rxj_func *entry);

/* ---- Loops (tail_calls.c) ---- */

/* Fills in `tail_calls`, and says whether there is any. */
bool rxj_find_tail_calls(rxj_host *h, rxj_func *func);

rxj_held *rxj_emit_tail_call(rxj_host *h, rxj_exprs args);

/* The whole of a function that only repeats `turn`. */
void rxj_emit_loop(rxj_host *h, LLVMValueRef turn);

/* ---- Overlaps (overlaps.c) ---- */

/* Makes it true that what `kernel` writes overlaps no other argument. `types` has each argument's
 * type, and `addresses`, which it updates, the data of each of the kernel's buffers. */
void rxj_copy_overlapping(rxj_host *h, rxj_kernel *kernel, rxj_exprs args, rxj_types types,
                          rxj_map *addresses);

/* ---- Long functions (pieces.c) ---- */

/* For a finished Relax function. Afterwards, neither its length nor its use of the stack is more
 * than a constant, apart from one call for each piece. */
void rxj_split_long_function(rxj_emitter *e);

/* ---- Operators (operators.c, memory.c) ---- */

rxj_held *rxj_emit_call(rxj_host *h, rxj_expr *call);

/* The truth of a scalar, or of a tensor of one element. */
LLVMValueRef rxj_emit_condition(rxj_host *h, rxj_expr *e);

typedef rxj_held *rxj_operator(rxj_host *h, rxj_exprs operands);
rxj_operator rxj_emit_storage, rxj_emit_tensor, rxj_emit_reshape, rxj_emit_view,
    rxj_emit_shape_to_tensor;

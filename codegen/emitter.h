/* Emits one LLVM function. Thin wrappers over the builder, so that emitters read like their code.
 */
#pragma once

#include "codegen/codegen.h"

typedef RXJ_VEC(LLVMValueRef) rxj_values;

#define RXJ_VALUES(...)                                                                            \
    ((rxj_values){(LLVMValueRef[]){__VA_ARGS__}, RXJ_COUNT(((LLVMValueRef[]){__VA_ARGS__})), 0})

typedef struct rxj_loop {
    LLVMValueRef index;
    LLVMBasicBlockRef test, next, after;
    const struct rxj_loop *outer;
} rxj_loop;

typedef struct rxj_emitter {
    rxj_context *c;
    rxj_unit *unit;
    LLVMModuleRef module;
    LLVMBuilderRef b;
    LLVMValueRef function;
    LLVMTypeRef i1, i32, i64, ptr, none;
    const char *name;   /* for messages */
    rxj_map values;     /* by variable; a buffer's data is a pointer */
    LLVMValueRef env;   /* NULL on the device */
    LLVMValueRef fault; /* in a kernel: its rxj_fault */
    bool *can_fault;
    LLVMBasicBlockRef failed; /* in host code: where to go once the instance has an error */
    rxj_loc binding_loc;      /* in a Relax function: of the binding that is being emitted */
    rxj_map limits;           /* in host code: the upper bounds that have been checked */
    const rxj_loop *loop;
    rxj_kernel *launcher; /* in a kernel's own function, which launches threads or tasks */
    int64_t largest_task; /* the bytes of stack that any of those tasks takes */
    rxj_map aligned;      /* on the device: the data that is aligned for any vector */

    /* These are addresses of flags, in a device function whose threads wait for each other. There,
     * a thread that has faulted goes on, but skips any access whose own index was out of range. */
    LLVMValueRef has_faulted, is_out_of_range;
} rxj_emitter;

/* ---- Functions and control (emitter.c) ---- */

rxj_emitter rxj_new_emitter(rxj_unit *unit, LLVMModuleRef module, const char *name);

/* Adds an internal function, and moves the builder to its start. */
void rxj_begin_function(rxj_emitter *e, const char *symbol, LLVMTypeRef result, LLVMTypeRef *params,
                        size_t count);
void rxj_add_attribute(rxj_emitter *e, LLVMAttributeIndex where, const char *name);

LLVMBasicBlockRef rxj_new_block(rxj_emitter *e, const char *name);
void rxj_position_at(rxj_emitter *e, LLVMBasicBlockRef block);

/* Goes on in a block that runs if `condition` holds, and returns the block for when it does not. */
LLVMBasicBlockRef rxj_begin_if(rxj_emitter *e, LLVMValueRef condition, const char *name);

/* Jumps to `block`, and goes on there. */
void rxj_fall_through(rxj_emitter *e, LLVMBasicBlockRef block);

void rxj_loop_begin(rxj_emitter *e, rxj_loop *loop, const char *name, LLVMValueRef begin,
                    LLVMValueRef end);
void rxj_loop_end(rxj_emitter *e, const rxj_loop *loop);

/* In the function's entry block. A flag is cleared where the builder is. */
LLVMValueRef rxj_new_flag(rxj_emitter *e, const char *name);
LLVMValueRef rxj_stack_bytes(rxj_emitter *e, int64_t bytes, const char *name);
LLVMValueRef rxj_stack_array(rxj_emitter *e, LLVMTypeRef type, int64_t count, const char *name);

/* How many bytes those take. */
int64_t rxj_frame_bytes(LLVMValueRef function);

LLVMValueRef rxj_i32(const rxj_emitter *e, int64_t value);
LLVMValueRef rxj_i64(const rxj_emitter *e, int64_t value);
LLVMValueRef rxj_global_data(rxj_emitter *e, const char *name, const void *data, size_t bytes,
                             unsigned alignment);
LLVMValueRef rxj_global_text(rxj_emitter *e, const char *text);

/* The member of a C struct at `offset` bytes. */
LLVMValueRef rxj_address(rxj_emitter *e, LLVMValueRef base, size_t offset);
LLVMValueRef rxj_load_member(rxj_emitter *e, LLVMTypeRef type, LLVMValueRef base, size_t offset);
void rxj_store_member(rxj_emitter *e, LLVMValueRef base, size_t offset, LLVMValueRef value);

LLVMValueRef rxj_call_function(rxj_emitter *e, LLVMValueRef function, rxj_values args);

/* Calls a C function, which is declared with the types of `args`. */
LLVMValueRef rxj_call_extern(rxj_emitter *e, const char *name, LLVMTypeRef result, rxj_values args);

/* `overloads` are values whose types complete the intrinsic's name. */
LLVMValueRef rxj_declare_intrinsic(rxj_emitter *e, const char *name, rxj_values overloads);
LLVMValueRef rxj_call_intrinsic(rxj_emitter *e, const char *name, rxj_values args);

/* In host code: goes to `failed` unless `status`, an i32, is 0. */
void rxj_try(rxj_emitter *e, LLVMValueRef status);

/* The same, for an error that does not yet say where it happened. */
void rxj_try_at(rxj_emitter *e, LLVMValueRef status, const char *where);

/* In host code: fails unless `holds`. The rest is as for rxj_rt_fail; `a` and `b` may be NULL. */
void rxj_require(rxj_emitter *e, LLVMValueRef holds, const char *where, const char *format,
                 LLVMValueRef a, LLVMValueRef b);

/* ---- Faults (fault.c) ---- */

/* In any code: reports `message` if `condition` holds in any lane. It then stops, unless there is
 * a `has_faulted` to set. */
void rxj_fault_if(rxj_emitter *e, LLVMValueRef condition, rxj_loc loc, const char *message);

/* The same unless 0 <= index < extent, with both in the message. Returns whether it has faulted. */
LLVMValueRef rxj_fault_if_outside(rxj_emitter *e, LLVMValueRef index, LLVMValueRef extent,
                                  rxj_loc loc, const char *buffer);

/* In a kernel: whether no thread has reported a fault yet. */
LLVMValueRef rxj_is_faultless(rxj_emitter *e);

/* ---- Expressions (expr.c, intrinsic.c, math.c, access.c, cpu/dot.c) ---- */

/* In registers a bool is an i1, and a 16-bit float is a float that is rounded after each step. */
LLVMTypeRef rxj_register_type(const rxj_emitter *e, DLDataType dtype);
LLVMTypeRef rxj_memory_type(const rxj_emitter *e, DLDataType dtype);
LLVMValueRef rxj_from_memory(rxj_emitter *e, DLDataType dtype, LLVMValueRef value);
LLVMValueRef rxj_to_memory(rxj_emitter *e, DLDataType dtype, LLVMValueRef value);

/* Rounds a float to `dtype`, if that has 16 bits. */
LLVMValueRef rxj_narrow(rxj_emitter *e, DLDataType dtype, LLVMValueRef value);

/* The same value in each lane of `type`. */
LLVMValueRef rxj_splat_int(LLVMTypeRef type, int64_t value);
LLVMValueRef rxj_splat_real(LLVMTypeRef type, double value);
LLVMTypeRef rxj_with_lanes_of(LLVMTypeRef element, LLVMValueRef lanes_of);

/* A vector of `lanes` of `vector`'s, from `first` on. Those past its end are zero. */
LLVMValueRef rxj_slice(rxj_emitter *e, LLVMValueRef vector, unsigned first, unsigned lanes);

/* Lets a multiplication and an addition be fused. */
LLVMValueRef rxj_allow_fma(LLVMValueRef operation);

void rxj_set_value(rxj_emitter *e, rxj_var *var, LLVMValueRef value);
LLVMValueRef rxj_emit_expr(rxj_emitter *e, rxj_expr *expr);
LLVMValueRef rxj_emit_int64(rxj_emitter *e, rxj_expr *expr);
LLVMValueRef rxj_emit_intrinsic(rxj_emitter *e, rxj_expr *call);
LLVMValueRef rxj_emit_dot(rxj_emitter *e, rxj_expr *call);

/* A function of libm, by the name of its double version. */
LLVMValueRef rxj_emit_math(rxj_emitter *e, const char *name, rxj_values args);

LLVMValueRef rxj_data_of(rxj_emitter *e, rxj_buffer *buffer);

/* Between these two, `address` is valid. `loaded` may be NULL; if the access is skipped, it is 0.
 */
typedef struct rxj_element_access {
    LLVMValueRef address;
    LLVMBasicBlockRef before, after; /* NULL if it cannot be skipped */
} rxj_element_access;

rxj_element_access rxj_begin_access(rxj_emitter *e, rxj_expr *element);
LLVMValueRef rxj_end_access(rxj_emitter *e, rxj_element_access guard, LLVMValueRef loaded);

LLVMValueRef rxj_emit_load(rxj_emitter *e, rxj_expr *load);
void rxj_emit_store(rxj_emitter *e, rxj_expr *target, LLVMValueRef value);

/* ---- Kernels (kernel.c, cpu/parallel.c, nvptx/function.c) ---- */

typedef struct rxj_compiled_kernel {
    LLVMValueRef function; /* takes the env, then `inputs`; on CUDA it returns a status */
    rxj_vars inputs;       /* each parameter's data or value, then the symbols of their shapes */
    bool can_fault;
    int64_t timer;
} rxj_compiled_kernel;

/* Emits the kernel when it is first asked for, and leaves the builder where it was. */
const rxj_compiled_kernel *rxj_compile_kernel(rxj_unit *unit, rxj_kernel *kernel);

void rxj_emit_stmts(rxj_emitter *e, rxj_stmts stmts);

/* The variables from outside that `stmt` needs. */
rxj_vars rxj_captured_by(rxj_emitter *e, rxj_stmt *stmt);

/* Begins a function whose parameters are `first`, which the caller binds, and then `inputs`. */
void rxj_begin_kernel_function(rxj_emitter *e, const char *symbol, LLVMTypeRef result,
                               LLVMTypeRef *first, size_t first_count, rxj_vars inputs,
                               bool is_disjoint);

/* A T.parallel loop on the CPU, in no other loop. */
void rxj_emit_parallel(rxj_emitter *e, rxj_kernel *kernel, rxj_stmt *loop);

/* What a launch needs to know. The expressions are over the host's values. */
typedef struct rxj_device_function {
    size_t index;           /* in the unit's device_kernels */
    rxj_vars inputs;        /* its parameters, after the fault word's address */
    rxj_expr *extents[6];   /* the grid's x, y and z, then the block's */
    rxj_expr *shared_bytes; /* of dynamic shared memory */
} rxj_device_function;

/* An outermost nest of thread loops on CUDA. It moves the builder. */
rxj_device_function rxj_emit_device_function(rxj_emitter *host, rxj_kernel *kernel, rxj_stmt *nest);

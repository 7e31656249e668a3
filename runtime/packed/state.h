/* What a model keeps for several sequences from call to call: a paged cache, or an RNN's state. */
#pragma once

#include "runtime/transfer.h"

typedef enum rxj_state_kind { RXJ_PAGED_CACHE, RXJ_RNN_STATE, RXJ_STATE_KINDS } rxj_state_kind;

/* The first member of each kind's struct. */
typedef struct rxj_state {
    rxj_state_kind kind;
    void (*release)(struct rxj_state *state); /* the kind's own members */
    rxj_executable *executable;               /* which has its kernels */
    DLDevice device;
    rxj_value arguments; /* a copy of those that it was made with, as a tuple */
    atomic_bool is_in_use;
} rxj_state;

/* A builtin whose first argument is a state. All of them are checked against its row. */
typedef struct rxj_state_call {
    rxj_instance *instance;
    void *state;
    const rxj_value *args; /* after the state, which is args[-1] */
    size_t count;
} rxj_state_call;

typedef rxj_status rxj_state_method(const rxj_state_call *call);

/* Makes a zeroed struct of `bytes` that starts as `like`, and returns it from the builtin once
 * `fill` has accepted it. That gets the state's own copy of `args`. */
rxj_status rxj_create_state(rxj_instance *instance, rxj_state like, size_t bytes,
                            rxj_state_method *fill, const rxj_value *args, size_t count);

/* Runs the method for the kind of the state in args[0]. */
rxj_status rxj_call_state(rxj_instance *instance, rxj_state_method *const methods[RXJ_STATE_KINDS],
                          const rxj_value *args, size_t count);

/* ---- For methods ---- */

#define RXJ_INDEX_DTYPE ((DLDataType){kDLInt, 32, 1})
#define RXJ_REAL_DTYPE ((DLDataType){kDLFloat, 32, 1})

/* These values last to the end of the enclosing block. */
#define RXJ_SHAPE_OF(...) (int64_t[]){__VA_ARGS__}, (int)RXJ_COUNT(((int64_t[]){__VA_ARGS__}))
#define RXJ_ARGUMENTS(...) (rxj_value[]){__VA_ARGS__}, RXJ_COUNT(((rxj_value[]){__VA_ARGS__}))

static inline rxj_value rxj_integer_value(int64_t integer) {
    return (rxj_value){RXJ_INTEGER, .integer = integer};
}

static inline rxj_value rxj_real_value(double real) {
    return (rxj_value){RXJ_REAL, .real = real};
}

/* Of an argument that is a real number or an integer. */
static inline double rxj_real_of(const rxj_value *value) {
    return value->kind == RXJ_REAL ? value->real : (double)value->integer;
}

/* The elements of the tensor `whole` from `first` on, in a shape that it borrows. */
static inline rxj_value rxj_view(const rxj_value *whole, int64_t first, const int64_t *shape,
                                 int ndim) {
    rxj_value part = *whole;
    part.tensor.data = rxj_tensor_data(&whole->tensor);
    if (first)
        part.tensor.data = (char *)part.tensor.data + first * rxj_dtype_bytes(whole->tensor.dtype);
    part.tensor.byte_offset = 0;
    part.tensor.shape = (int64_t *)shape;
    part.tensor.ndim = ndim;
    part.tensor.strides = NULL;
    return part;
}

/* Refuses a tensor of another dtype or shape. */
rxj_status rxj_expect_tensor(const char *what, const rxj_value *tensor, DLDataType dtype,
                             const int64_t *shape, int ndim);

/* Calls a function that the module gave as a value. `what` names it in errors. */
rxj_status rxj_run_kernel(rxj_instance *instance, const char *what, const rxj_value *kernel,
                          const rxj_value *args, size_t count);

/* Copies `count` indices to the tensor `*kept` on the device, which grows if it has to. The copy
 * follows all launches so far. CUDA stages `indices`, which are pageable, before this returns. */
rxj_status rxj_upload_indices(rxj_instance *instance, const int32_t *indices, int64_t count,
                              rxj_value *kept);

/* Returns from the builtin a copy of `tensor`, on the instance's device. */
rxj_status rxj_return_copy(rxj_instance *instance, const DLTensor *tensor);

/* Refuses two shapes of different lengths: one of sequences, and one of `what` for each. */
rxj_status rxj_require_one_each(const rxj_value *sequences, const rxj_value *numbers,
                                const char *what);

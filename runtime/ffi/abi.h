/* The part of tvm-ffi's C interface that we use: tvm/ffi/c_api.h and extra/c_env_api.h. */
#pragma once

#include <relaxjit/runtime.h>

typedef enum rxj_ffi_type {
    RXJ_FFI_NONE = 0,
    RXJ_FFI_INT = 1,
    RXJ_FFI_BOOL = 2,
    RXJ_FFI_FLOAT = 3,
    RXJ_FFI_DTYPE = 5,
    RXJ_FFI_DLTENSOR = 7,
    RXJ_FFI_RAW_STRING = 8,
    RXJ_FFI_SMALL_STRING = 11,
    RXJ_FFI_OBJECT = 64, /* from here on, a value is a counted reference */
    RXJ_FFI_STRING = 65,
    RXJ_FFI_SHAPE = 69,
    RXJ_FFI_TENSOR = 70,
    RXJ_FFI_ARRAY = 71,
    RXJ_FFI_LIST = 75,
} rxj_ffi_type;

/* One reference, of which the weak count, in the high half, stands for all the strong ones. */
#define RXJ_FFI_ONE_REFERENCE (UINT64_C(1) << 32 | 1)

/* What a deleter is to do. */
enum { RXJ_FFI_DESTROY = 1, RXJ_FFI_FREE = 2 };

/* A string's bytes, a shape's dims, or an array's items. */
typedef struct rxj_ffi_span {
    const void *data;
    size_t size;
} rxj_ffi_span;

typedef struct rxj_ffi_object {
    uint64_t references;
    int32_t type;
    uint32_t padding;
    void (*deleter)(void *self, int flags);
    union {
        rxj_ffi_span span;
        DLTensor tensor;
        void *ours;
    };
} rxj_ffi_object;

typedef struct rxj_ffi_any {
    int32_t type;
    uint32_t small_size;
    union {
        int64_t integer;
        double real;
        const char *text;
        const DLTensor *tensor;
        rxj_ffi_object *object;
        DLDataType dtype;
        char small_text[8]; /* ends in a NUL */
    };
} rxj_ffi_any;

/* Those that give an int give 0, or else have raised an error. */
#define RXJ_FFI_FUNCTIONS(X)                                                                       \
    X(ErrorSetRaisedFromCStr, void, const char *kind, const char *message)                         \
    X(ObjectDecRef, int, void *object)                                                             \
    X(FunctionGetGlobal, int, const rxj_ffi_span *name, void **out)                                \
    X(FunctionCall, int, void *function, rxj_ffi_any *args, int32_t count, rxj_ffi_any *result)    \
    X(StringFromByteArray, int, const rxj_ffi_span *text, rxj_ffi_any *out)                        \
    X(TensorFromDLPack, int, DLManagedTensor *from, int32_t alignment, int32_t is_compact,         \
      void **out)                                                                                  \
    X(TypeGetOrAllocIndex, int32_t, const rxj_ffi_span *key, int32_t index, int32_t depth,         \
      int32_t child_slots, int32_t may_overflow, int32_t parent)                                   \
    X(EnvGetStream, void *, int32_t device_type, int32_t device_id)

typedef struct rxj_ffi {
#define MEMBER(name, result, ...) result (*name)(__VA_ARGS__);
    RXJ_FFI_FUNCTIONS(MEMBER)
#undef MEMBER
    void *make_array, *make_shape;
    int32_t our_type; /* of the objects that stand for opaque values */
} rxj_ffi;

/* Expressions: TIR's scalars and vectors, Relax's values, and attributes. One node serves all
 * three, since shapes put scalars inside Relax. Nodes are immutable once they are built. */
#pragma once

#include "ir/containers.h"

typedef const struct rxj_expr rxj_expr;
typedef const struct rxj_var rxj_var;
typedef const struct rxj_buffer rxj_buffer;
typedef const struct rxj_type rxj_type;
typedef RXJ_VEC(rxj_expr *) rxj_exprs;
typedef RXJ_VEC(rxj_var *) rxj_vars;
typedef RXJ_VEC(rxj_buffer *) rxj_buffers;

/* A list that lasts to the end of the enclosing block. Constructors copy the lists they take. */
#define RXJ_EXPRS(...)                                                                             \
    ((rxj_exprs){(rxj_expr *[]){__VA_ARGS__}, RXJ_COUNT(((rxj_expr *[]){__VA_ARGS__})), 0})
#define RXJ_NO_EXPRS ((rxj_exprs){0})

#define RXJ_VOID ((DLDataType){kDLOpaqueHandle, 0, 1})
#define RXJ_HANDLE ((DLDataType){kDLOpaqueHandle, 64, 1})
#define RXJ_BOOL ((DLDataType){RXJ_DL_BOOL, 8, 1})
#define RXJ_INT16 ((DLDataType){kDLInt, 16, 1})
#define RXJ_INT32 ((DLDataType){kDLInt, 32, 1})
#define RXJ_INT64 ((DLDataType){kDLInt, 64, 1})
#define RXJ_UINT32 ((DLDataType){kDLUInt, 32, 1})
#define RXJ_UINT8 ((DLDataType){kDLUInt, 8, 1})
#define RXJ_FLOAT32 ((DLDataType){kDLFloat, 32, 1})
#define RXJ_FLOAT64 ((DLDataType){kDLFloat, 64, 1})

static inline bool rxj_is_float(DLDataType dtype) {
    return dtype.code == kDLFloat || dtype.code == kDLBfloat;
}

static inline bool rxj_is_integer(DLDataType dtype) {
    return dtype.code == kDLInt || dtype.code == kDLUInt;
}

static inline bool rxj_is_bool(DLDataType dtype) {
    return dtype.code == RXJ_DL_BOOL;
}

static inline bool rxj_is_number(DLDataType dtype) {
    return dtype.code != kDLOpaqueHandle;
}

static inline DLDataType rxj_with_lanes(DLDataType dtype, int64_t lanes) {
    return (DLDataType){dtype.code, dtype.bits, (uint16_t)lanes};
}

/* Also "handle", "void" and vectors such as "float32x8". */
const char *rxj_dtype_text(rxj_context *c, DLDataType dtype);
bool rxj_dtype_parse(const char *text, DLDataType *out);

struct rxj_var {
    const char *name;
    uint32_t id;      /* in order of creation */
    DLDataType dtype; /* void unless it is a scalar */
    rxj_loc loc;
    rxj_type *type;   /* of a Relax variable; NULL for a shape's symbol and in TIR */
    bool is_size;     /* it is some tensor's dimension, so it is not negative */
    rxj_expr *extent; /* if it is known that 0 <= var < extent */
    int64_t bound;    /* for the scheduler's estimates: the most that a symbol will be, or 0 */
};

struct rxj_buffer {
    const char *name;
    DLDataType dtype;
    rxj_loc loc;
    rxj_exprs shape;
    rxj_exprs strides; /* none if it is compact */
    rxj_expr *offset;  /* in elements, or NULL */
    const char *scope;
    rxj_var *data;   /* buffers that alias each other share this */
    rxj_expr *hints; /* a dict of `align` and `offset_factor`, or NULL */
};

typedef enum rxj_expr_kind {
    RXJ_INT, /* bools too */
    RXJ_FLOAT,
    RXJ_VAR,
    RXJ_ADD,
    RXJ_SUB,
    RXJ_MUL,
    RXJ_DIV, /* integers round towards zero */
    RXJ_MOD,
    RXJ_FLOOR_DIV,
    RXJ_FLOOR_MOD,
    RXJ_MIN, /* a if a < b, else b: which decides what becomes of a NaN */
    RXJ_MAX,
    RXJ_AND,
    RXJ_OR,
    RXJ_EQ,
    RXJ_NE,
    RXJ_LT,
    RXJ_LE,
    RXJ_GT,
    RXJ_GE,
    RXJ_NOT,
    RXJ_CAST,
    RXJ_SELECT,       /* may evaluate both arms */
    RXJ_IF_THEN_ELSE, /* evaluates only one */
    RXJ_LOAD,         /* an index for each dimension, then perhaps a mask */
    RXJ_INTRINSIC,
    RXJ_RAMP, /* base, stride */
    RXJ_BROADCAST,
    RXJ_SLICE, /* start, stop: an index of a region */
    RXJ_STRING,
    RXJ_DTYPE,
    RXJ_EXTERN,
    RXJ_GLOBAL,
    RXJ_NULL,
    RXJ_LIST,
    RXJ_DICT,   /* keys and values in turn */
    RXJ_FIELDS, /* a tuple */
    RXJ_ITEM,   /* field `integer` of a tuple */
    RXJ_DIMS,   /* a shape */
    RXJ_CONSTANT,
    RXJ_CALL,
} rxj_expr_kind;

typedef enum rxj_kind_trait {
    RXJ_NUMERIC = 1 << 0, /* arithmetic may apply to it */
    RXJ_BINARY = 1 << 1,
    RXJ_POLYNOMIAL = 1 << 2,  /* a sum, a difference or a product */
    RXJ_DIVISION = 1 << 3,    /* a quotient or a remainder */
    RXJ_ASSOCIATIVE = 1 << 4, /* and commutative, so a reduction may combine by it */
    RXJ_COMPARISON = 1 << 5,
    RXJ_ORDERING = 1 << 6, /* a comparison other than == and != */
} rxj_kind_trait;

extern const unsigned rxj_kind_traits[];

/* Whether it has any of `traits`. */
static inline bool rxj_kind_is(rxj_expr_kind kind, unsigned traits) {
    return rxj_kind_traits[kind] & traits;
}

typedef enum rxj_intrinsic_id {
    RXJ_FOREIGN, /* read and printed, but never compiled */
    RXJ_MATH,    /* a function of floats that libm and libdevice have */
    RXJ_ABS,
    RXJ_RSQRT,
    RXJ_SIGMOID,
    RXJ_IS_NAN,
    RXJ_BIT_AND,
    RXJ_BIT_OR,
    RXJ_BIT_XOR,
    RXJ_BIT_NOT,
    RXJ_SHIFT_LEFT,
    RXJ_SHIFT_RIGHT,
    RXJ_POPCOUNT,
    RXJ_LEADING_ZEROS,
    RXJ_REINTERPRET,
    RXJ_DOT_I8,        /* a, b, sum: adds the products of the four int8 in each of two words */
    RXJ_DOT_U8,        /* the same, where those of `b` are unsigned */
    RXJ_DOT_U8_HALVES, /* adds two such products, saturated, to each int16 in `sum` */
    RXJ_DOT_I16,       /* adds the products of two int16 */
    RXJ_DOT_BF16,      /* or of two bfloat16, to a float32; denormals may count as 0 */
    RXJ_WIDEN_PAIR,    /* the two int8 in an int16, as a word of two int16 */
    RXJ_BREAK,
    RXJ_CONTINUE,
    RXJ_CHECKED_INDEX, /* index, extent, label: the index, or a fault if it is out of range */
    RXJ_LANES_ADD,     /* the lanes of a vector, combined */
    RXJ_LANES_MUL,
    RXJ_LANES_MIN,
    RXJ_LANES_MAX,
    RXJ_WILL_LOAD,  /* of an element: a hint to the caches, which gives 0 */
    RXJ_NAMED_CALL, /* dtype, name, operands: foreign, unless it names an atomic */
    RXJ_ADDRESS,    /* of an element */
    RXJ_ATOMIC,     /* address, operands */
    RXJ_SHUFFLE,    /* mask, value, lane or distance, width, the warp's size */
    RXJ_ACTIVE_MASK,
    RXJ_TO_TF32,
    RXJ_MMA,
    RXJ_LOAD_MATRIX,
    RXJ_WMMA,
    RXJ_WMMA_LOAD,
    RXJ_WMMA_STORE,
    RXJ_COPY_ASYNC,
    RXJ_COMMIT_COPIES,
    RXJ_AWAIT_COPIES,
    RXJ_BARRIER,
    RXJ_WARP_BARRIER,
    RXJ_FENCE,
    RXJ_LIBRARY_MATMUL, /* offers a product to cuBLASLt; writes through its first two addresses */
} rxj_intrinsic_id;

typedef enum rxj_intrinsic_trait {
    RXJ_LANEWISE = 1 << 0,    /* a pure function of each lane's operands */
    RXJ_PROMOTES = 1 << 1,    /* its operands are converted to a common type, which is its own */
    RXJ_ON_FLOATS = 1 << 2,   /* integers are converted to float32 */
    RXJ_ON_INTEGERS = 1 << 3, /* floats are refused */
    RXJ_GIVES_SCALAR = 1 << 4,
    RXJ_JUMPS = 1 << 5,
    RXJ_IMPURE = 1 << 6,       /* it may not be moved, repeated or dropped */
    RXJ_DEVICE = 1 << 7,       /* a GPU's instruction */
    RXJ_DIVERGENT = 1 << 8,    /* threads may get different results from the same operands */
    RXJ_COLLECTIVE = 1 << 9,   /* the threads of a warp or of a block must run it side by side */
    RXJ_ON_MATRICES = 1 << 10, /* addresses, of which the first is written; then options */
    RXJ_WARP_LEVEL = 1 << 11,  /* it stands outside the loops over its lanes, as a wmma does */
    RXJ_ON_WORDS = 1 << 12,    /* each lane holds several narrower elements */
} rxj_intrinsic_trait;

typedef struct rxj_intrinsic {
    const char *name; /* with its namespace: "T.exp" */
    rxj_intrinsic_id id;
    size_t arity;
    const char *c_name; /* libm's for doubles, CUDA's for an atomic, else PTX's */
    unsigned traits;
} rxj_intrinsic;

/* NULL if the name is not in the table. */
const rxj_intrinsic *rxj_find_intrinsic(const char *name);
const rxj_intrinsic *rxj_find_atomic(const char *c_name);

/* NULL past the last. */
const rxj_intrinsic *rxj_intrinsic_at(size_t index);

struct rxj_expr {
    rxj_expr_kind kind;
    DLDataType dtype;
    rxj_loc loc;
    rxj_exprs args;
    union {
        int64_t integer;
        double real;
        const char *text; /* STRING, DTYPE, EXTERN, GLOBAL */
        rxj_var *var;
        rxj_buffer *buffer;
        const rxj_intrinsic *intrinsic;
        const DLTensor *constant;
        const struct rxj_call_info *call;
    };
};

struct rxj_var *rxj_new_var(rxj_context *c, const char *name, DLDataType dtype);

/* An int64 variable in [0, extent). */
rxj_var *rxj_new_axis(rxj_context *c, const char *name, rxj_expr *extent);

/* A compact buffer in global memory, with data of its own. */
struct rxj_buffer *rxj_new_buffer(rxj_context *c, const char *name, DLDataType dtype,
                                  rxj_exprs shape);

rxj_exprs rxj_copy_exprs(rxj_context *c, rxj_exprs exprs);
rxj_exprs rxj_exprs_from(rxj_exprs exprs, size_t first);
struct rxj_expr *rxj_node(rxj_context *c, rxj_expr_kind kind, DLDataType dtype, rxj_exprs args);
rxj_expr *rxj_at(rxj_context *c, rxj_loc loc, rxj_expr *e);

/* Wraps `value` into the range of `dtype`, which may also be a float's. */
rxj_expr *rxj_number(rxj_context *c, DLDataType dtype, int64_t value);
rxj_expr *rxj_int(rxj_context *c, int64_t value);
rxj_expr *rxj_extreme_int(rxj_context *c, DLDataType dtype, bool is_max);
rxj_expr *rxj_float(rxj_context *c, DLDataType dtype, double value);
rxj_expr *rxj_text_node(rxj_context *c, rxj_expr_kind kind, const char *text);
rxj_expr *rxj_use(rxj_context *c, rxj_var *var);
rxj_exprs rxj_uses(rxj_context *c, rxj_vars vars);

/* These convert operands to a common type as TVM does, and fold integer constants. */
rxj_expr *rxj_binary(rxj_context *c, rxj_expr_kind kind, rxj_expr *a, rxj_expr *b);
rxj_expr *rxj_choose(rxj_context *c, rxj_expr_kind kind, rxj_expr *condition, rxj_expr *a,
                     rxj_expr *b);
rxj_expr *rxj_not(rxj_context *c, rxj_expr *a);
rxj_expr *rxj_cast(rxj_context *c, DLDataType dtype, rxj_expr *a);
rxj_expr *rxj_apply(rxj_context *c, const rxj_intrinsic *intrinsic, rxj_exprs args);
rxj_expr *rxj_reinterpret(rxj_context *c, DLDataType dtype, rxj_expr *a);
rxj_expr *rxj_load(rxj_context *c, rxj_buffer *buffer, rxj_exprs indices);
rxj_expr *rxj_ramp(rxj_context *c, rxj_expr *base, rxj_expr *stride, int64_t lanes);
rxj_expr *rxj_broadcast(rxj_context *c, rxj_expr *a, int64_t lanes);

rxj_expr *rxj_add(rxj_context *c, rxj_expr *a, rxj_expr *b);
rxj_expr *rxj_sub(rxj_context *c, rxj_expr *a, rxj_expr *b);
rxj_expr *rxj_mul(rxj_context *c, rxj_expr *a, rxj_expr *b);
rxj_expr *rxj_ceil_div(rxj_context *c, rxj_expr *a, rxj_expr *b);

/* In int64. A constant product that overflows is INT64_MAX. */
rxj_expr *rxj_product(rxj_context *c, rxj_exprs factors);

static inline bool rxj_is_int(rxj_expr *e, int64_t value) {
    return e->kind == RXJ_INT && e->integer == value;
}

static inline bool rxj_is_binary(rxj_expr_kind kind) {
    return rxj_kind_is(kind, RXJ_BINARY);
}

static inline bool rxj_is_comparison(rxj_expr_kind kind) {
    return rxj_kind_is(kind, RXJ_COMPARISON);
}

static inline bool rxj_is_intrinsic(rxj_expr *e, rxj_intrinsic_id id) {
    return e->kind == RXJ_INTRINSIC && e->intrinsic->id == id;
}

/* Whether `e` is a call of an intrinsic with any of `traits`. */
static inline bool rxj_is_intrinsic_with(rxj_expr *e, unsigned traits) {
    return e->kind == RXJ_INTRINSIC && (e->intrinsic->traits & traits);
}

static inline bool rxj_is_matrix_call(rxj_expr *e) {
    return rxj_is_intrinsic_with(e, RXJ_ON_MATRICES);
}

/* The element whose address `e` is, or NULL. */
static inline rxj_expr *rxj_pointee(rxj_expr *e) {
    return rxj_is_intrinsic(e, RXJ_ADDRESS) && e->args.at[0]->kind == RXJ_LOAD ? e->args.at[0]
                                                                               : NULL;
}

static inline rxj_expr *rxj_without_casts(rxj_expr *e) {
    while (e->kind == RXJ_CAST)
        e = e->args.at[0];
    return e;
}

static inline rxj_expr *rxj_mask_of(rxj_expr *load) {
    return load->args.count > load->buffer->shape.count ? RXJ_LAST(load->args) : NULL;
}

/* Attributes. `dict` may be NULL. Setting a key to NULL removes it. */
rxj_expr *rxj_attr(rxj_expr *dict, const char *key);
bool rxj_attr_is_true(rxj_expr *dict, const char *key);
rxj_expr *rxj_with_attr(rxj_context *c, rxj_expr *dict, const char *key, rxj_expr *value);

/* TIR: statements and prim funcs. As in the text, a name lasts to the end of its list. */
#pragma once

#include "ir/expr.h"

typedef const struct rxj_stmt rxj_stmt;
typedef RXJ_VEC(rxj_stmt *) rxj_stmts;

typedef enum rxj_stmt_kind {
    RXJ_STORE,    /* target = value */
    RXJ_EVALUATE, /* value */
    RXJ_LET,      /* var = value */
    RXJ_DECLARE,  /* buffer, by `flavor` */
    RXJ_FOR,      /* var from min, extent times: body. `name` is the thread that it is bound to */
    RXJ_WHILE,    /* value: body */
    RXJ_IF,       /* value: body, else other */
    RXJ_ASSERT,   /* value, with the message `name` */
    RXJ_ATTR,     /* attrs apply to body; `value` is the T.comm_reducer of a "reduce_scope" */
    RXJ_BLOCK,    /* `other` is its axes, `value` its predicate, `target` its reads and writes */
    RXJ_AXIS,     /* a block's var = value, in the domain min, extent */
    RXJ_INIT,     /* body, run when each reduce axis of the block is at its min */
} rxj_stmt_kind;

typedef enum rxj_flavor {
    RXJ_SERIAL,
    RXJ_PARALLEL,
    RXJ_VECTORIZED,
    RXJ_UNROLLED,
    RXJ_THREAD_BINDING,
    RXJ_LAUNCH_THREAD,

    RXJ_SPATIAL,
    RXJ_REDUCE,
    RXJ_SCAN,
    RXJ_OPAQUE,

    RXJ_BLOCK_ALLOC,
    RXJ_ALLOC,
    RXJ_SCALAR,  /* a mutable scalar of rank 0, set to `value` if there is one */
    RXJ_LITERAL, /* read-only: `value` is a list of numbers */
    RXJ_VIEW,    /* shares another buffer's data */
    RXJ_MATCH,   /* the region `target` of another buffer */
} rxj_flavor;

struct rxj_stmt {
    rxj_stmt_kind kind;
    rxj_flavor flavor;
    rxj_loc loc;
    const char *name;
    rxj_var *var;
    rxj_buffer *buffer;
    rxj_expr *target, *value, *min, *extent, *attrs;
    rxj_stmts body, other;
};

#define RXJ_STMT(c, ...) ((rxj_stmt *)RXJ_NEW(c, struct rxj_stmt, __VA_ARGS__))

/* A buffer, or else a scalar. */
typedef struct rxj_kernel_param {
    rxj_buffer *buffer;
    rxj_var *scalar;
} rxj_kernel_param;

/* A prim func. */
typedef const struct rxj_kernel {
    const char *name;
    rxj_loc loc;
    bool is_private;
    bool is_disjoint; /* proved for each call: what it writes overlaps no other argument */
    RXJ_VEC(rxj_kernel_param) params;
    rxj_expr *attrs;
    rxj_stmts body;
    const char *title;     /* for messages, if a pass had to give it another name */
    rxj_vars overwritable; /* the data of inputs that its one output may replace, by construction */
    struct rxj_kernel_report *report; /* how it was scheduled, if that is to be explained */
} rxj_kernel;

/* On a kernel: floats that it multiplies by quantised weights may be rounded to 8 bits in blocks.
 */
#define RXJ_QUANTIZE_ATTR "relaxjit.quantize_data"

/* On a kernel of attention: a key whose mask is -inf may be left out, whatever it holds. */
#define RXJ_SKIP_ATTR "relaxjit.skip_hidden"

static inline const char *rxj_title_of(rxj_kernel *kernel) {
    return kernel->title ? kernel->title : kernel->name;
}

rxj_stmts rxj_one_stmt(rxj_context *c, rxj_stmt *stmt);
void rxj_push_all(rxj_context *c, rxj_stmts *onto, rxj_stmts stmts);
rxj_stmt *rxj_store(rxj_context *c, rxj_expr *target, rxj_expr *value);
rxj_stmt *rxj_let(rxj_context *c, rxj_var *var, rxj_expr *value);
rxj_stmt *rxj_declare(rxj_context *c, rxj_flavor flavor, rxj_buffer *buffer);

/* A loop over the extent of `axis`. */
struct rxj_stmt *rxj_loop_over(rxj_context *c, rxj_var *axis, rxj_stmts body);
rxj_stmts rxj_serial_nest(rxj_context *c, rxj_vars axes, rxj_stmts body);

/* Just one of the arms, if the condition is constant. */
rxj_stmts rxj_branch(rxj_context *c, rxj_expr *condition, rxj_stmts then, rxj_stmts otherwise);

static inline bool rxj_is_thread_loop(rxj_stmt *stmt) {
    return stmt->kind == RXJ_FOR && stmt->name;
}

/* A launch's dimensions are blockIdx.x, y and z, and then threadIdx.x, y and z. */
enum { RXJ_GRID_DIMS = 3, RXJ_LAUNCH_DIMS = 6 };
enum { RXJ_WARP_THREADS = 32, RXJ_MAX_BLOCK_THREADS = 1024 };
extern const char *const rxj_launch_dim_names[RXJ_LAUNCH_DIMS];

/* The one that `stmt` is a loop over, or RXJ_LAUNCH_DIMS. */
size_t rxj_launch_dim(rxj_stmt *stmt);

/* A loop over the extent of `axis`, bound to a launch's dimension. */
rxj_stmts rxj_thread_loop(rxj_context *c, size_t dim, rxj_var *axis, rxj_stmts body);

/* The element of the region that `e`, an element of the buffer that `match` declares, stands for.
 */
rxj_expr *rxj_matched_element(rxj_context *c, rxj_stmt *match, rxj_expr *e);

static inline bool rxj_is_allocation(rxj_stmt *stmt) {
    return stmt->kind == RXJ_DECLARE && stmt->flavor == RXJ_ALLOC;
}

static inline bool rxj_is_local(rxj_buffer *buffer) {
    return rxj_is(buffer->scope, "local");
}

static inline bool rxj_is_shared(rxj_buffer *buffer) {
    return rxj_is_one_of(buffer->scope, "shared shared.dyn");
}

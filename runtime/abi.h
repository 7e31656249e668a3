/* The contract between compiled code and the runtime. */
#pragma once

#include "runtime/value.h"

/* Which CUDA launches are gathered into graphs: none, all, or those of run_or_capture. */
typedef enum rxj_graphs {
    RXJ_GRAPH_NOTHING,
    RXJ_GRAPH_CALLS,
    RXJ_GRAPH_REGIONS,
    RXJ_GRAPH_BRANCHES, /* only in a manifest: all, and what is independent may run side by side */
} rxj_graphs;

/* Where a kernel leaves a fault. Threads may fault at once, and a GPU has no atomics for the host's
 * memory. So each message has its own place for an index, which any of them may fill. */
typedef struct rxj_fault {
    int32_t number; /* of a message, counted from 1; negated if its index is filled in */
    struct rxj_stray_index {
        int64_t index, extent;
    } strays[];
} rxj_fault;

#define RXJ_STRAY_FORMAT "{}, where the size is {}"

/* The message that has this in it, if any, says where to look when the arena cannot be had. */
#define RXJ_LARGEST_IN_ARENA " is the largest tensor in the arena"

/* What compiled code reads of its instance. */
typedef struct rxj_env {
    char *arena;
    const void *const *constants; /* the data of the module's constants, on the host */
    rxj_fault *fault;
    DLDevice device;

    /* CUDA only. */
    void *stream, *library;
    void *block;          /* from cudaMalloc: the constants, and perhaps the arena */
    void **kernels;       /* one handle for each device function */
    int32_t graphs;       /* an rxj_graphs */
    int32_t is_recording; /* launches are queued for a graph */
} rxj_env;

/* Every Relax function. It borrows `args`, and leaves a kept value in `*result`.
 * Like each rxj_rt_ function that can fail, it returns 0, or 1 with the error in the instance. */
typedef int32_t rxj_native(rxj_env *env, const rxj_value *args, int64_t count, rxj_value *result);

/* Iterations `begin` up to `end` of a parallel loop. */
typedef void rxj_task(void *closure, int64_t begin, int64_t end);

/* What rxj_rt_expect requires of a value. A negative member accepts anything. */
typedef struct rxj_expectation {
    int64_t kind, dtype_code, dtype_bits;
    int64_t count;  /* the rank, or a tuple's fields */
    int64_t dims[]; /* `count` of them, for a tensor or a shape */
} rxj_expectation;

/* Fails with "`where`: `format`", in which each "{}" stands for the next number. */
int32_t rxj_rt_fail(rxj_env *env, const char *where, const char *format, int64_t a, int64_t b);

/* Puts "`where`: " before the error with which another of these has just failed. */
void rxj_rt_locate(rxj_env *env, const char *where);

/* Fails with the message that a kernel left in the fault word, if there is one. */
int32_t rxj_rt_check_fault(rxj_env *env);

int32_t rxj_rt_expect(rxj_env *env, const char *where, const rxj_value *value,
                      const rxj_expectation *expected);

/* Fails if the stack has no room for another call. */
int32_t rxj_rt_check_stack(rxj_env *env);

int32_t rxj_rt_storage(rxj_env *env, int64_t bytes, rxj_value *out);

/* A storage on the host, for the variables of a function that is too long for the stack. */
int32_t rxj_rt_frame(rxj_env *env, int64_t bytes, rxj_value *out);

/* Where in an entry point's result a tensor stands. */
typedef struct rxj_result_path {
    DLDataType dtype;
    int64_t depth;
    int64_t fields[];
} rxj_result_path;

/* The caller's buffer for that tensor if there is one that fits, or else a new storage. */
int32_t rxj_rt_result_storage(rxj_env *env, const rxj_result_path *path, int64_t bytes,
                              rxj_value *out);

/* For a kernel that counts on its arguments being apart. If what is at `*read` overlaps `written`,
 * it goes to a new storage, `*copy`, and `*read` follows. */
int32_t rxj_rt_set_apart(rxj_env *env, const void *written, int64_t written_bytes, void **read,
                         int64_t read_bytes, rxj_value *copy);

int32_t rxj_rt_keep(rxj_env *env, const rxj_value *value, rxj_value *out);
void rxj_rt_release(rxj_value *values, int64_t count);

/* Calls a closure with `args`, followed by what it captured. */
int32_t rxj_rt_invoke(rxj_env *env, const rxj_value *closure, const rxj_value *args, int64_t count,
                      rxj_value *result);

/* Calls `turn`, and then again for as long as it gives an RXJ_NEXT_TURN. */
int32_t rxj_rt_loop(rxj_native *turn, rxj_env *env, const rxj_value *args, int64_t count,
                    rxj_value *result);

/* Calls the packed function that has this place in the manifest. */
int32_t rxj_rt_packed(rxj_env *env, int64_t index, const char *where, const rxj_value *args,
                      int64_t count, rxj_value *result);

/* Runs `count` iterations, in pieces of at least `grain`. */
void rxj_rt_parallel(rxj_env *env, rxj_task *task, void *closure, int64_t count, int64_t grain);

int64_t rxj_rt_clock(void);
void rxj_rt_record(rxj_env *env, int64_t kernel, int64_t start);
void rxj_rt_record_work(rxj_env *env, int64_t kernel, int64_t flops, int64_t bytes);

/* The functions above and those of cuda/abi.h and library.h, for a loader. A row without a name
 * ends the table.
 */
typedef struct rxj_symbol {
    const char *name;
    void (*address)(void);
} rxj_symbol;

extern const rxj_symbol rxj_runtime_symbols[];

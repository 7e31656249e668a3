/* Running compiled modules: statuses, values, executables, instances and tensor files.
 * Everything here is in the runtime library, which does not need LLVM.
 *
 * No function prints, exits or aborts. One that returns a status writes its `out` parameters
 * only on success, unless it says otherwise. Every release function accepts NULL. */
#ifndef RELAXJIT_RUNTIME_H
#define RELAXJIT_RUNTIME_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RXJ_API __attribute__((visibility("default")))

/* ---- Statuses ---- */

/* NULL is success. Anything else is an error that the caller owns and releases. */
typedef struct rxj_error *rxj_status;

typedef enum rxj_code {
    RXJ_OK = 0,
    RXJ_ERROR_ARGUMENT = 1, /* a value, name or option is not what was expected */
    RXJ_ERROR_SOURCE = 2,   /* a module is refused; the message starts "file:line:column: error:" */
    RXJ_ERROR_FILE = 3,     /* a file cannot be read or written, or is damaged */
    RXJ_ERROR_MEMORY = 4,
    RXJ_ERROR_UNAVAILABLE = 5, /* this machine or this build lacks something */
    RXJ_ERROR_INTERNAL = 6,    /* a fault in relaxjit */
    RXJ_ERROR_DEVICE = 7,      /* a call of the CUDA runtime failed; the message names it */
    RXJ_ERROR_RANKS = 8,       /* another rank failed, differs or is gone; the message names it */
} rxj_code;

/* An error of the host's own, for its callbacks to return. `message` is copied. */
RXJ_API rxj_status rxj_status_create(rxj_code code, const char *message);

RXJ_API rxj_code rxj_status_code(rxj_status status);

/* What went wrong, without a final newline. Lives as long as `status`. */
RXJ_API const char *rxj_status_message(rxj_status status);

RXJ_API void rxj_status_release(rxj_status status);

/* ---- Values ---- */

/* DLPack's kDLBool, which its headers have only from 0.8 on. A bool is 8 bits, and 0 or 1. */
#define RXJ_DL_BOOL 6

/* A name such as "float32", or "unknown". The text is static. */
RXJ_API const char *rxj_dtype_name(DLDataType dtype);

/* Other kinds, such as closures, are opaque: they can be passed back to the same executable. */
typedef enum rxj_kind {
    RXJ_NONE = 0,
    RXJ_INTEGER = 1, /* bools too */
    RXJ_REAL = 2,
    RXJ_TENSOR = 3,
    RXJ_SHAPE = 4,
    RXJ_TUPLE = 5,
    RXJ_TEXT = 6,   /* a string, or the name of a dtype */
    RXJ_OBJECT = 7, /* a host's, or a key-value cache; a copy of the value refers to the same one */
} rxj_kind;

/* An argument or a result. To pass memory of your own, fill in `kind` and its member and leave
 * `owner` NULL. Tensors are compact, row-major and aligned to their element. */
typedef struct rxj_value {
    int32_t kind;
    struct rxj_object *owner;
    union {
        int64_t integer;
        double real;
        const char *text;
        DLTensor tensor;
        struct {
            const int64_t *dims;
            size_t rank;
        } shape;
        struct {
            const struct rxj_value *fields;
            size_t count;
        } tuple;
    };
} rxj_value;

/* Releases a result, a tuple's fields included, and leaves it RXJ_NONE. Any thread may do so,
 * also after the instance is gone. */
RXJ_API void rxj_value_release(rxj_value *value);

/* ---- Executables ---- */

/* Compiled code and its constants. Immutable, and may be shared between threads. */
typedef struct rxj_executable rxj_executable;

typedef struct rxj_dimension {
    int64_t size;     /* -1 if it is symbolic */
    int64_t bound;    /* the largest size that is accepted; -1 if there is no limit */
    const char *text; /* as the module writes it: "128", "n", "n * 2" */
} rxj_dimension;

/* What a parameter accepts. Only the library makes these, so members may be added. */
typedef struct rxj_parameter {
    const char *name; /* a tuple's fields are "name.0", "name.1", ... */
    int32_t kind;     /* an rxj_kind; RXJ_NONE if any value is accepted */
    DLDataType dtype; /* of a tensor or a scalar; no bits if any is accepted */
    int32_t count;    /* a tensor's or shape's rank, or a tuple's fields; -1 if any is accepted */
    const rxj_dimension *dims; /* NULL if only the rank is known */
    const struct rxj_parameter *const *fields;
    const DLTensor *attached; /* this weight's tensor in the `params` attribute, or NULL */
    int32_t may_be_written;   /* by a kernel or a packed function, so its memory must be writable */
    const char *alias; /* of a field among the weights: the variable that takes it, or NULL */
} rxj_parameter;

/* An entry point. Only the library makes these, so members may be added. */
typedef struct rxj_function {
    const char *name;
    size_t input_count;  /* the parameters that each call passes */
    size_t weight_count; /* those after them, which can be bound */
    const rxj_parameter *const *parameters;
    int32_t has_collectives; /* so every rank of the instance's world makes each call */
    /* A built library has all its weights, in the place of any `attached`. The first call binds
     * them, as does rxj_bind with none. */
    int32_t has_stored_weights;
} rxj_function;

/* Finds an entry point, which lives as long as `executable`. The error lists those that exist. */
RXJ_API rxj_status rxj_executable_find(const rxj_executable *executable, const char *name,
                                       const rxj_function **out);

/* The entry point at `index`, or NULL past the last. */
RXJ_API const rxj_function *rxj_executable_function(const rxj_executable *executable, size_t index);

/* What each instance needs for its arena. */
RXJ_API size_t rxj_executable_arena_bytes(const rxj_executable *executable);

/* Drops the caller's reference. The code stays loaded until its last instance is released. */
RXJ_API void rxj_executable_release(rxj_executable *executable);

/* ---- Instances ---- */

/* One arena, the bound weights, and on a GPU a CUDA stream with its graphs. One call at a
 * time: a second is refused. */
typedef struct rxj_instance rxj_instance;

/* Memory on the instance's device. Any thread that releases a result may call `release`, and both
 * must stay usable until the last result is released. */
typedef struct rxj_allocator {
    void *(*allocate)(void *data, size_t bytes, size_t alignment); /* NULL if there is none */
    void (*release)(void *data, void *memory, size_t bytes);
    void *data;
} rxj_allocator;

/* Calls `task` once for each index below `count`, on any threads, and returns when all are done. */
typedef void rxj_parallel_for(void *data, void (*task)(void *context, size_t index), void *context,
                              size_t count);

/* Zeroed members have their defaults. */
typedef struct rxj_instance_options {
    size_t size; /* sizeof(rxj_instance_options), so that members can be added */
    /* How many a call may use, with the caller's; no more than the process has cores. 0 is one for
     * each core of the calling thread, within any cgroup quota. All instances share the workers. */
    size_t threads;
    /* A cudaStream_t, which must outlive the instance. If it is NULL the instance makes its own,
     * whose work follows that of the default stream. */
    void *stream;
    /* For the arena, the results, the bound weights and all other tensors. It is copied. */
    const rxj_allocator *allocator;
    /* The arena's memory, on the device and aligned to 64 bytes. It must outlive the instance, and
     * holds nothing between calls, so instances that never run at once may share it. */
    void *arena;
    size_t arena_bytes;
    /* The host's thread pool. `threads` is then its size, and the instance starts none. */
    rxj_parallel_for *parallel_for;
    void *parallel_data;
    /* Such as {kDLCUDA, 1}. By default a GPU is the one that relaxjit.target named, or else the
     * calling thread's current one. */
    DLDevice device;
    /* The ranks that its collectives are among (relaxjit/ranks.h); by default it is alone. Those on
     * one machine then default to equal shares of its cores, and take its GPUs in turn. */
    struct rxj_world *world;
} rxj_instance_options;

/* `options` may be NULL, for the defaults. Any thread may use the instance later, and keeps its own
 * current CUDA device. The caller owns `*out`. */
RXJ_API rxj_status rxj_instance_create(rxj_executable *executable,
                                       const rxj_instance_options *options, rxj_instance **out);

RXJ_API void rxj_instance_release(rxj_instance *instance);

/* It lives as long as `instance`. */
RXJ_API rxj_executable *rxj_instance_executable(const rxj_instance *instance);

/* Starts the instance's random numbers anew. After one seed, the same calls give the same numbers,
 * with any number of threads. A new instance's seed is 0. No call may be running on it. */
RXJ_API void rxj_instance_seed(rxj_instance *instance, uint64_t seed);

/* Where the tensors of calls and of results are. */
RXJ_API DLDevice rxj_instance_device(const rxj_instance *instance);

/* Its cudaStream_t, or NULL on the CPU. In a packed function, the one to enqueue on in this call.
 */
RXJ_API void *rxj_instance_stream(const rxj_instance *instance);

/* Copy a value, with its tensors, to the instance's device or to the CPU. They borrow `value`,
 * whose tensors may be on either. The caller owns `*out`, and releases it like a result. */
RXJ_API rxj_status rxj_copy_in(rxj_instance *instance, const rxj_value *value, rxj_value *out);
RXJ_API rxj_status rxj_copy_out(rxj_instance *instance, const rxj_value *value, rxj_value *out);

/* Runs all of `function` that depends on its weights alone, and keeps the outcome for later calls.
 * Borrows `weights`, which may be on the CPU for any device; the instance keeps copies. On an error
 * the earlier binding stays. */
RXJ_API rxj_status rxj_bind(rxj_instance *instance, const rxj_function *function,
                            const rxj_value *weights, size_t weight_count);

/* Writes the weights of `function` as its code takes them, packed and with any state that calls
 * have left in them, to a file: whole, or not at all. If none are bound, they are the executable's
 * own. */
RXJ_API rxj_status rxj_save_packed(rxj_instance *instance, const rxj_function *function,
                                   const char *path);

/* Binds from such a file, and runs no bind step. On the CPU it is mapped, and only the weights that
 * calls may write to are copied; so until it is unbound, replace the file rather than write into
 * it. One that was saved by code with other layouts is refused with RXJ_ERROR_FILE, as is one that
 * is cut short. On an error the earlier binding stays. */
RXJ_API rxj_status rxj_bind_packed(rxj_instance *instance, const rxj_function *function,
                                   const char *path);

/* Gives `instance` the weights of `function` that `from` has bound, without a copy. The two are of
 * one executable and on one device. Another thread may be using `from` meanwhile. Afterwards either
 * may bind again or be released, which leaves the other as it is; the allocator of the one that
 * bound the weights must stay usable as long as any has them. A function that may write to a weight
 * is refused. On an error the earlier binding stays. */
RXJ_API rxj_status rxj_share_weights(rxj_instance *instance, const rxj_function *function,
                                     rxj_instance *from);

/* Leaves `instance` as `from` is now, for any `function`: the weights that it may write to are
 * copied, and the others are shared as above. If `from` has bound none, neither has `instance`.
 * A copy of an RXJ_OBJECT is the same object. This counts as a call of both. */
RXJ_API rxj_status rxj_copy_weights(rxj_instance *instance, const rxj_function *function,
                                    rxj_instance *from);

/* What calls have made of the bound weights: a tuple with a field for each weight, which is a copy
 * on the CPU if `function` may write to it, and else RXJ_NONE. It is RXJ_NONE itself if none are
 * bound. The caller owns `*out`, and releases it like a result. */
RXJ_API rxj_status rxj_written_weights(rxj_instance *instance, const rxj_function *function,
                                       rxj_value *out);

/* Runs `function`, and returns when its result is ready. `args` are its inputs, or its inputs and
 * its weights, which are then bound for this call only. They are borrowed for the call.
 * The caller owns `*result`, which shares memory with nothing; on an error it is RXJ_NONE. */
RXJ_API rxj_status rxj_call(rxj_instance *instance, const rxj_function *function,
                            const rxj_value *args, size_t arg_count, rxj_value *result);

/* The same, with the result's tensors in the caller's own buffers. `into` is shaped like the
 * result: a tensor for a tensor, a tuple for a tuple, or RXJ_NONE where the library is to allocate.
 * A buffer is on the instance's device, has the result's dtype and at least its size, and overlaps
 * no other, nor any argument. `*result` has the actual shapes, points into the buffers, and is
 * released as usual. After an error the buffers may have been written. */
RXJ_API rxj_status rxj_call_into(rxj_instance *instance, const rxj_function *function,
                                 const rxj_value *args, size_t arg_count, const rxj_value *into,
                                 rxj_value *result);

/* The same, but on a GPU it returns once the work is on `stream`, a cudaStream_t. NULL is the
 * instance's own; CUDA's default one is cudaStreamLegacy. `into` may be NULL. The result's shapes
 * are ready at once, and its data in the stream's order. It may be released as soon as all that
 * uses it is on that stream. The arguments' memory must last until the work is done. The call still
 * waits where the host needs a tensor's value, or has lent a weight on the CPU.
 *
 * If the stream is being captured, the work joins the caller's graph, and a call that would wait is
 * refused. That graph can be launched as long as the instance lives. It keeps the weights that are
 * bound now, and has an arena of its own unless the host gave one. */
RXJ_API rxj_status rxj_enqueue(rxj_instance *instance, const rxj_function *function,
                               const rxj_value *args, size_t arg_count, const rxj_value *into,
                               void *stream, rxj_value *result);

/* Returns when all that was enqueued is done, with any fault of its kernels or of a captured call's
 * that have run. A use of the instance that waits does this first, and rxj_enqueue does it if it
 * sees that a kernel has faulted. */
RXJ_API rxj_status rxj_instance_wait(rxj_instance *instance);

/* Only the library makes these, so members may be added. */
typedef struct rxj_kernel_time {
    const char *name;
    uint64_t calls;
    uint64_t nanoseconds;
    /* Estimates over all those calls: arithmetic on floats, and the arguments' bytes touched. */
    double flops, bytes;
} rxj_kernel_time;

/* The time spent in kernel `index` since the last bind, or NULL past the last kernel. There are
 * none unless the module was compiled with relaxjit.profile=true. Lives as long as `instance`. */
RXJ_API const rxj_kernel_time *rxj_instance_kernel_time(const rxj_instance *instance, size_t index);

/* ---- Packed functions ---- */

/* What R.call_packed and its kin call by name. It borrows `args`, which are ready, and whose
 * tensors are on the instance's device; for R.call_dps_packed the outputs come last. It may leave
 * work on the instance's stream. Its result is RXJ_NONE unless it calls rxj_return. An error from
 * it ends the call. Instances may run it on several threads at once.
 *
 * One that relaxjit.enqueues names gets its tensors in the order of rxj_instance_stream instead. It
 * only enqueues on that stream, which may be capturing, and never waits for it. */
typedef rxj_status rxj_packed_function(void *data, rxj_instance *instance, const rxj_value *args,
                                       size_t count);

typedef struct rxj_packed {
    const char *name;
    rxj_packed_function *function;
    void *data;
} rxj_packed;

/* In a packed function: makes `value` its result. The description is copied and the data is shared,
 * so a tensor in memory of the host's own must stay as it is until the whole call ends. */
RXJ_API rxj_status rxj_return(rxj_instance *instance, const rxj_value *value);

/* In a packed function: a new tensor on the instance's device. The caller releases `*out`. */
RXJ_API rxj_status rxj_tensor_create(rxj_instance *instance, DLDataType dtype, const int64_t *shape,
                                     int ndim, rxj_value *out);

/* An RXJ_OBJECT that stands for `pointer`, which goes to `release` when the last value that refers
 * to it is released. On an error `pointer` stays the caller's. The caller releases `*out`. */
RXJ_API rxj_status rxj_object_create(rxj_instance *instance, void *pointer,
                                     void (*release)(void *pointer), rxj_value *out);

/* The pointer of an object that was made with this `release`, or NULL for any other value. */
RXJ_API void *rxj_object_pointer(const rxj_value *value, void (*release)(void *pointer));

/* Runs a packed function that is built in, such as "vm.builtin.kv_state_add_sequence", as a module
 * would. Arguments and the result are as for rxj_call. */
RXJ_API rxj_status rxj_call_builtin(rxj_instance *instance, const char *name, const rxj_value *args,
                                    size_t arg_count, rxj_value *result);

/* What it takes, as static text with a letter for each argument: a Tensor, a tensor that is
 * Written, a Shape, an Integer, a Real number, teXt, an Object, a tUple, or ? for anything. Those
 * after a | may be left out. */
RXJ_API rxj_status rxj_builtin_parameters(const char *name, const char **out);

/* ---- Libraries ---- */

/* Code that was compiled ahead of time, or into a host's own JIT. */
typedef struct rxj_library rxj_library;

/* Refuses a library that is for another runtime ABI, that needs a CPU feature which this machine
 * lacks, or that calls a packed function which is neither built in nor among `functions`. Those are
 * copied. The library must stay loaded until `*out`, which the caller owns, is gone.
 *
 * Of several levels of CPU, it takes the best that this machine has. A file of weights is mapped
 * from beside the program or the shared library that has `library` in it. */
RXJ_API rxj_status rxj_executable_load(const rxj_library *library, const rxj_packed *functions,
                                       size_t count, rxj_executable **out);

/* The same, for a library whose file of weights is elsewhere. */
RXJ_API rxj_status rxj_executable_load_with_file(const rxj_library *library,
                                                 const char *weights_file,
                                                 const rxj_packed *functions, size_t count,
                                                 rxj_executable **out);

/* The same from a shared library, which stays open as long as it is needed. */
RXJ_API rxj_status rxj_executable_open(const char *path, const rxj_packed *functions, size_t count,
                                       rxj_executable **out);

/* rxj_executable_load and then rxj_instance_create, for a library that needs no packed functions.
 */
RXJ_API rxj_status rxj_instance_load(const rxj_library *library,
                                     const rxj_instance_options *options, rxj_instance **out);

/* A library's own symbol for an entry point. It is rxj_call, on an instance of that library. */
typedef rxj_status rxj_entry_point(rxj_instance *instance, const rxj_value *args, size_t arg_count,
                                   rxj_value *result);

/* ---- Only for the typed entry points of a built header ---- */

/* An input or a result. A tuple's fields follow it. One of the two pointers leads to a tensor's
 * elements, an int64_t, a double, or for RXJ_NONE an rxj_value. */
typedef struct rxj_plain {
    int32_t kind;
    DLDataType dtype;
    int32_t count; /* a rank, or a tuple's fields */
    const void *read;
    void *written;
    int64_t *sizes; /* a result's are overwritten with the real ones */
} rxj_plain;

/* `values` are the inputs, and then the result. */
RXJ_API rxj_status rxj_call_plain(rxj_instance *instance, const rxj_library *library, size_t entry,
                                  const rxj_plain *values, size_t count);

static inline int64_t rxj_smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t rxj_larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* `b` is positive. */
static inline int64_t rxj_divide_down(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

/* What a library's own __tvm_ffi_NAME does, with TVMFFIAny for the values. Hosts call those. */
typedef struct rxj_tvm_ffi_port rxj_tvm_ffi_port;
RXJ_API int rxj_tvm_ffi_call(rxj_tvm_ffi_port *port, size_t entry, const void *args, int32_t count,
                             void *result);

/* ---- Tensor files ----
 *
 * These alone need jansson and libzip. A runtime can be built without them. */

/* Named tensors on the CPU. Immutable, and may be shared between threads. */
typedef struct rxj_tensors rxj_tensors;

/* Reads an .npz or a .safetensors file, or the .json index of a sharded checkpoint, by its
 * extension; or MLC's tensor-cache.json, or its folder. The caller owns `*out`. */
RXJ_API rxj_status rxj_tensors_read(const char *path, rxj_tensors **out);

RXJ_API size_t rxj_tensors_count(const rxj_tensors *tensors);

/* The name and the tensor at `index`, which is below the count. They live as long as `tensors`. */
RXJ_API const char *rxj_tensors_name(const rxj_tensors *tensors, size_t index);
RXJ_API const DLTensor *rxj_tensors_at(const rxj_tensors *tensors, size_t index);

/* NULL, or why no module can take the tensor at `index`, as for a float8 in a .safetensors file.
 * Such a tensor has its name, but no dtype, shape or data. The text lives as long as `tensors`. */
RXJ_API const char *rxj_tensors_refusal(const rxj_tensors *tensors, size_t index);

RXJ_API void rxj_tensors_release(rxj_tensors *tensors);

/* How a tensor's name may stand for a parameter. All names of one kind are matched before any of
 * the next, so that the tensor for `weight` is not also that for p_weight. */
typedef enum rxj_naming {
    RXJ_EXACT_NAME,
    RXJ_FRAMEWORK_NAME, /* "fc.weight" for p_fc_weight */
    RXJ_PACKED_NAME,    /* a field's alias, or "param_" and its place */
    RXJ_NAMINGS,
} rxj_naming;

/* Not 0 if `name` stands for `parameter` in that way. */
RXJ_API int rxj_is_named(const rxj_parameter *parameter, const char *name, rxj_naming naming);

/* Reads such a file, and binds the weights of the entry point `function` from it by name. Attached
 * weights fill in for those that the file lacks, and tensors that no weight takes are ignored. */
RXJ_API rxj_status rxj_bind_file(rxj_instance *instance, const char *function, const char *path);

/* Writes compact CPU tensors as .npz or .safetensors, by the extension: whole, or not at all. */
RXJ_API rxj_status rxj_tensors_write(const char *path, const char *const *names,
                                     const DLTensor *tensors, size_t count);

#ifdef __cplusplus
}
#endif

#endif

/* Calls by tvm-ffi's convention. A library has one instance for them, at which callers take turns,
 * so that what a model keeps from call to call is the same for all. */
#include "runtime/ffi/port.h"
#include "runtime/ffi/values.h"
#include "runtime/instance.h"
#include "runtime/shared_library.h"
#include "runtime/threads/wait.h"

#include <string.h>

/* CUDA's default stream, where NULL would mean the instance's own. */
#define LEGACY_STREAM ((void *)1)

/* ---- tvm-ffi ---- */

static rxj_ffi ffi;
static const char *missing; /* a function that this process's tvm-ffi lacks */

static rxj_ffi_span span_of(const char *text) {
    return (rxj_ffi_span){text, strlen(text)};
}

static void *find_global(const char *name) {
    rxj_ffi_span key = span_of(name);
    void *function = NULL;
    if (ffi.FunctionGetGlobal(&key, &function) != 0 || !function)
        missing = name;
    return function;
}

/* It is loaded, since it is calling us. If it is part of the program, the handle is RTLD_DEFAULT.
 */
static void find_ffi(void) {
    void *library = rxj_open_shared_library("libtvm_ffi.so", RTLD_NOW | RTLD_NOLOAD);
#define FIND(name, ...)                                                                            \
    *(void **)&ffi.name = dlsym(library, "TVMFFI" #name);                                          \
    missing = ffi.name ? missing : "TVMFFI" #name;
    RXJ_FFI_FUNCTIONS(FIND)
#undef FIND
    if (missing)
        return;
    rxj_ffi_span key = span_of("relaxjit.Object");
    ffi.our_type = ffi.TypeGetOrAllocIndex(&key, -1, 1, 0, false, RXJ_FFI_OBJECT);
    ffi.make_array = find_global("ffi.Array");
    ffi.make_shape = find_global("ffi.Shape");
}

static int raise_error(rxj_status status) {
    rxj_code code = rxj_status_code(status);
    if (ffi.ErrorSetRaisedFromCStr)
        ffi.ErrorSetRaisedFromCStr(code == RXJ_ERROR_ARGUMENT ? "ValueError"
                                   : code == RXJ_ERROR_MEMORY ? "MemoryError"
                                                              : "RuntimeError",
                                   rxj_status_message(status));
    rxj_status_release(status);
    return -1;
}

/* ---- Turns ---- */

static bool try_turn(rxj_tvm_ffi_port *port) {
    uint64_t user = port->user;
    return (!user || rxj_was_lost_in_fork(user)) &&
           atomic_compare_exchange_strong(&port->user, &user, rxj_thread_serial());
}

static void take_turn(rxj_tvm_ffi_port *port) {
    for (unsigned seen = port->turns; !try_turn(port); seen = port->turns)
        rxj_sleep_while(&port->turns, seen);
}

static void end_turn(rxj_tvm_ffi_port *port) {
    port->user = 0;
    port->turns++;
    rxj_wake(&port->turns);
}

/* ---- The instance ---- */

/* At exit another thread may still be in a call. */
static void close_port(rxj_tvm_ffi_port *port) {
    if (!try_turn(port))
        return;
    rxj_instance_release(port->instance);
    port->instance = NULL;
    end_turn(port);
}

static const DLTensor *first_on_gpu(const rxj_ffi_any *args, size_t count) {
    for (const rxj_ffi_any *arg = args; arg < args + count; arg++) {
        const DLTensor *tensor = arg->type == RXJ_FFI_TENSOR     ? &arg->object->tensor
                                 : arg->type == RXJ_FFI_DLTENSOR ? arg->tensor
                                                                 : NULL;
        if (tensor && tensor->device.device_type == kDLCUDA)
            return tensor;
    }
    return NULL;
}

static rxj_status open_port(rxj_tvm_ffi_port *port, const DLTensor *on_gpu) {
    rxj_executable *executable = NULL;
    RXJ_TRY(rxj_executable_load(port->library, NULL, 0, &executable));
    rxj_instance_options options = {.size = sizeof options};
    if (executable->cuda && on_gpu)
        options.device = on_gpu->device;
    rxj_status status = rxj_instance_create(executable, &options, &port->instance);
    rxj_executable_release(executable);
    port->close = close_port;
    return status;
}

/* ---- A call ---- */

/* On a GPU it follows the caller's stream, and waits, so that a kernel's fault is this call's. */
static rxj_status run(rxj_instance *instance, const rxj_function *function, const rxj_value *args,
                      size_t count, rxj_value *result) {
    DLDevice device = rxj_instance_device(instance);
    if (device.device_type == kDLCPU)
        return rxj_call(instance, function, args, count, result);
    void *stream = ffi.EnvGetStream((int32_t)device.device_type, device.device_id);
    RXJ_TRY(rxj_enqueue(instance, function, args, count, NULL, stream ? stream : LEGACY_STREAM,
                        result));
    return rxj_instance_wait(instance);
}

static rxj_status import_all(rxj_ffi_exchange *x, const rxj_function *function,
                             const rxj_ffi_any *given, size_t count, rxj_value **out) {
    rxj_value *args = *out = rxj_ffi_allocate(x, count, sizeof *args);
    if (!args)
        return rxj_out_of_memory();
    for (size_t i = 0; i < count && i < function->input_count + function->weight_count; i++) {
        const rxj_parameter *parameter = function->parameters[i];
        RXJ_TRY(rxj_error_in(parameter->name, rxj_ffi_import(x, &given[i], parameter, &args[i])));
    }
    return NULL;
}

static rxj_status call(rxj_tvm_ffi_port *port, size_t entry, const rxj_ffi_any *given, size_t count,
                       rxj_ffi_any *out) {
    RXJ_TRY(port->instance ? NULL : open_port(port, first_on_gpu(given, count)));
    rxj_ffi_exchange x = {&ffi, port->instance->executable};
    const rxj_function *function = rxj_executable_function(x.executable, entry);
    rxj_value *args = NULL, result = {0};
    rxj_status status = rxj_error_in(function->name, import_all(&x, function, given, count, &args));
    status = status ? status : run(port->instance, function, args, count, &result);
    status = status ? status : rxj_ffi_export(&x, &result, out);
    rxj_value_release(&result);
    rxj_ffi_end_exchange(&x);
    return status;
}

int rxj_tvm_ffi_call(rxj_tvm_ffi_port *port, size_t entry, const void *args, int32_t count,
                     void *result) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_ffi);
    if (missing)
        return raise_error(rxj_error(RXJ_ERROR_UNAVAILABLE, "this tvm-ffi lacks %s", missing));
    take_turn(port);
    rxj_status status = call(port, entry, args, (size_t)count, result);
    end_turn(port);
    return status ? raise_error(status) : 0;
}

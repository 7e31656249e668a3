/* The methods for runtime.h. */
#include "binding.h"

/* ---- Executables and instances ---- */

static PyObject *describe_parameter(const void *parameters, size_t index) {
    const rxj_parameter *parameter = ((const rxj_parameter *const *)parameters)[index];
    size_t fields = parameter->fields ? (size_t)parameter->count : 0;
    return Py_BuildValue(
        "sziiNN", parameter->name, parameter->alias, parameter->kind, parameter->may_be_written,
        make_tuple(fields, describe_parameter, (const void *)parameter->fields),
        parameter->attached ? lend_tensor(parameter->attached) : Py_NewRef(Py_None));
}

static PyObject *describe_function(const void *executable, size_t index) {
    const rxj_function *function = rxj_executable_function(executable, index);
    size_t count = function->input_count + function->weight_count;
    return Py_BuildValue("NsnN", own_function((rxj_function *)function), function->name,
                         (Py_ssize_t)function->input_count,
                         make_tuple(count, describe_parameter, (const void *)function->parameters));
}

METHOD(executable_functions) {
    rxj_executable *executable = NULL;
    size_t count = 0;
    if (!PyArg_ParseTuple(args, "O&", as_executable, &executable))
        return NULL;
    while (rxj_executable_function(executable, count))
        count++;
    return make_tuple(count, describe_function, executable);
}

METHOD(instance_create) {
    rxj_executable *executable = NULL;
    Py_ssize_t threads = 0;
    int type = 0, id = 0;
    rxj_instance *instance = NULL;
    rxj_world *world = NULL;
    if (!PyArg_ParseTuple(args, "O&n(ii)|O&", as_executable, &executable, &threads, &type, &id,
                          as_world, &world))
        return NULL;
    rxj_instance_options options = {.size = sizeof options,
                                    .threads = (size_t)threads,
                                    .device = {(DLDeviceType)type, id},
                                    .world = world};
    PyThreadState *thread = PyEval_SaveThread();
    rxj_status status = rxj_instance_create(executable, &options, &instance);
    return resumed(thread, status) ? own_instance(instance) : NULL;
}

METHOD(instance_seed) {
    rxj_instance *instance = NULL;
    unsigned long long seed = 0;
    if (!PyArg_ParseTuple(args, "O&K", as_instance, &instance, &seed))
        return NULL;
    rxj_instance_seed(instance, seed);
    Py_RETURN_NONE;
}

METHOD(instance_device) {
    rxj_instance *instance = NULL;
    if (!PyArg_ParseTuple(args, "O&", as_instance, &instance))
        return NULL;
    DLDevice device = rxj_instance_device(instance);
    return Py_BuildValue("ii", device.device_type, device.device_id);
}

/* ---- Calls ---- */

typedef struct request {
    rxj_instance *instance;
    rxj_function *function;
    unsigned long long stream;
    const char *builtin;
    rxj_value given, result;
} request;

static PyObject *fulfil(request *r, PyObject *pair, rxj_status (*perform)(request *)) {
    bool is_done = borrow_value(pair, &r->given);
    if (is_done) {
        PyThreadState *thread = PyEval_SaveThread();
        is_done = resumed(thread, perform(r));
    }
    return_value(&r->given);
    return is_done ? adopt_result(r->result) : NULL;
}

/* The arguments are an instance, the pair of a value, and a function and a stream if `perform`
 * needs them. */
static PyObject *serve(PyObject *args, rxj_status (*perform)(request *)) {
    request r = {0};
    PyObject *pair = NULL;
    return PyArg_ParseTuple(args, "O&O|O&K", as_instance, &r.instance, &pair, as_function,
                            &r.function, &r.stream)
               ? fulfil(&r, pair, perform)
               : NULL;
}

static rxj_status perform_bind(request *r) {
    return rxj_bind(r->instance, r->function, r->given.tuple.fields, r->given.tuple.count);
}

static rxj_status perform_call(request *r) {
    return rxj_call(r->instance, r->function, r->given.tuple.fields, r->given.tuple.count,
                    &r->result);
}

static rxj_status perform_enqueue(request *r) {
    void *stream = (void *)(uintptr_t)r->stream; // NOLINT(performance-no-int-to-ptr)
    return rxj_enqueue(r->instance, r->function, r->given.tuple.fields, r->given.tuple.count, NULL,
                       stream, &r->result);
}

static rxj_status perform_copy_in(request *r) {
    return rxj_copy_in(r->instance, &r->given, &r->result);
}

static rxj_status perform_copy_out(request *r) {
    return rxj_copy_out(r->instance, &r->given, &r->result);
}

METHOD(bind) {
    return serve(args, perform_bind);
}

static PyObject *use_packed_file(PyObject *args,
                                 rxj_status (*use)(rxj_instance *, const rxj_function *,
                                                   const char *)) {
    rxj_instance *instance = NULL;
    rxj_function *function = NULL;
    const char *path = NULL;
    if (!PyArg_ParseTuple(args, "O&O&y", as_instance, &instance, as_function, &function, &path))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    return resumed(thread, use(instance, function, path)) ? Py_NewRef(Py_None) : NULL;
}

METHOD(bind_packed) {
    return use_packed_file(args, rxj_bind_packed);
}

METHOD(save_packed) {
    return use_packed_file(args, rxj_save_packed);
}

METHOD(call) {
    return serve(args, perform_call);
}

METHOD(enqueue) {
    return serve(args, perform_enqueue);
}

METHOD(instance_wait) {
    rxj_instance *instance = NULL;
    if (!PyArg_ParseTuple(args, "O&", as_instance, &instance))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    return resumed(thread, rxj_instance_wait(instance)) ? Py_NewRef(Py_None) : NULL;
}

static rxj_status perform_builtin(request *r) {
    return rxj_call_builtin(r->instance, r->builtin, r->given.tuple.fields, r->given.tuple.count,
                            &r->result);
}

METHOD(call_builtin) {
    request r = {0};
    PyObject *pair = NULL;
    return PyArg_ParseTuple(args, "O&Os", as_instance, &r.instance, &pair, &r.builtin)
               ? fulfil(&r, pair, perform_builtin)
               : NULL;
}

METHOD(builtin_parameters) {
    const char *name = NULL, *letters = NULL;
    if (!PyArg_ParseTuple(args, "s", &name))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    return resumed(thread, rxj_builtin_parameters(name, &letters)) ? PyUnicode_FromString(letters)
                                                                   : NULL;
}

METHOD(copy_in) {
    return serve(args, perform_copy_in);
}

METHOD(copy_out) {
    return serve(args, perform_copy_out);
}

METHOD(copy_weights) {
    rxj_instance *instance = NULL, *from = NULL;
    rxj_function *function = NULL;
    if (!PyArg_ParseTuple(args, "O&O&O&", as_instance, &instance, as_function, &function,
                          as_instance, &from))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    return resumed(thread, rxj_copy_weights(instance, function, from)) ? Py_NewRef(Py_None) : NULL;
}

METHOD(written_weights) {
    rxj_instance *instance = NULL;
    rxj_function *function = NULL;
    rxj_value written = {0};
    if (!PyArg_ParseTuple(args, "O&O&", as_instance, &instance, as_function, &function))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    rxj_status status = rxj_written_weights(instance, function, &written);
    return resumed(thread, status) ? adopt_result(written) : NULL;
}

/* ---- Tensor files ---- */

METHOD(tensors_read) {
    const char *path = NULL;
    rxj_tensors *file = NULL;
    if (!PyArg_ParseTuple(args, "y", &path))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    return resumed(thread, rxj_tensors_read(path, &file)) ? adopt_file(file) : NULL;
}

/* `entries` is a tuple of (name, DLPack capsule). `names` and `tensors` have room for them. */
static bool write_entries(const char *path, PyObject *entries, const char **names,
                          DLTensor *tensors) {
    Py_ssize_t count = PyTuple_Size(entries);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *capsule = NULL;
        if (!PyArg_ParseTuple(PyTuple_GetItem(entries, i), "sO", &names[i], &capsule) ||
            !borrow_tensor(capsule, &tensors[i]))
            return false;
    }
    PyThreadState *thread = PyEval_SaveThread();
    return resumed(thread, rxj_tensors_write(path, names, tensors, (size_t)count));
}

METHOD(tensors_write) {
    const char *path = NULL;
    PyObject *entries = NULL;
    if (!PyArg_ParseTuple(args, "yO!", &path, &PyTuple_Type, &entries))
        return NULL;
    size_t count = (size_t)PyTuple_Size(entries);
    const char **names = (const char **)PyMem_Calloc(count, sizeof *names);
    DLTensor *tensors = PyMem_Calloc(count, sizeof *tensors);
    if (!names || !tensors)
        PyErr_NoMemory();
    bool is_written = names && tensors && write_entries(path, entries, names, tensors);
    PyMem_Free((void *)names);
    PyMem_Free(tensors);
    return is_written ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef runtime_methods[] = {
    ROW(executable_functions),
    ROW(instance_create),
    ROW(instance_seed),
    ROW(instance_device),
    ROW(bind),
    ROW(bind_packed),
    ROW(save_packed),
    ROW(call),
    ROW(enqueue),
    ROW(instance_wait),
    ROW(call_builtin),
    ROW(builtin_parameters),
    ROW(copy_in),
    ROW(copy_out),
    ROW(copy_weights),
    ROW(written_weights),
    ROW(tensors_read),
    ROW(tensors_write),
    {0},
};

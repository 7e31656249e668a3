/* relaxjit._native: the public headers, function for function. _native.pyi has the signatures.
 * Whatever can take long runs without the GIL. */
#pragma once

#include "values.h"

#include <relaxjit/ranks.h>
#include <relaxjit/relaxjit.h>

/* ---- Statuses ---- */

static inline PyObject *exception_for(rxj_code code) {
    switch (code) {
    case RXJ_ERROR_ARGUMENT:
    case RXJ_ERROR_SOURCE: return PyExc_ValueError;
    case RXJ_ERROR_FILE: return PyExc_OSError;
    case RXJ_ERROR_MEMORY: return PyExc_MemoryError;
    default: return PyExc_RuntimeError;
    }
}

/* Turns an error into an exception. */
static inline bool succeeded(rxj_status status) {
    if (!status)
        return true;
    PyErr_Format(exception_for(rxj_status_code(status)), "%s", rxj_status_message(status));
    rxj_status_release(status);
    return false;
}

/* `thread` is what PyEval_SaveThread returned before the call that gave `status`. */
static inline bool resumed(PyThreadState *thread, rxj_status status) {
    PyEval_RestoreThread(thread);
    return succeeded(status);
}

/* ---- Handles ---- */

/* Defines as_NAME, a converter for the format "O&", and own_NAME, which makes the capsule. */
#define HANDLE(name, release)                                                                      \
    static inline int as_##name(PyObject *capsule, rxj_##name **out) {                             \
        *out = PyCapsule_GetPointer(capsule, "rxj_" #name);                                        \
        return *out != NULL;                                                                       \
    }                                                                                              \
    static inline void drop_##name(PyObject *capsule) {                                            \
        release(PyCapsule_GetPointer(capsule, "rxj_" #name));                                      \
    }                                                                                              \
    static inline PyObject *own_##name(rxj_##name *handle) {                                       \
        PyObject *capsule = PyCapsule_New(handle, "rxj_" #name, drop_##name);                      \
        if (!capsule)                                                                              \
            release(handle);                                                                       \
        return capsule;                                                                            \
    }

HANDLE(config, rxj_config_release)
HANDLE(module, rxj_module_release)
HANDLE(executable, rxj_executable_release)
HANDLE(instance, rxj_instance_release)
HANDLE(world, (void))
HANDLE(function, (void)) /* which belongs to its executable */

/* ---- Methods ---- */

#define METHOD(name)                                                                               \
    static PyObject *name(PyObject *Py_UNUSED(self), __attribute__((unused)) PyObject *args)

#define ROW(name) {#name, name, METH_VARARGS}

extern PyMethodDef builder_methods[], runtime_methods[], layout_methods[], rank_methods[];

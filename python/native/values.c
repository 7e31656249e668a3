#include "values.h"

#include <stdatomic.h>

static const char UNVERSIONED[] = "dltensor";
static const char VERSIONED[] = "dltensor_versioned";
static const char OPAQUE[] = "rxj_value";

/* DLPack 1's DLManagedTensorVersioned, which the headers that distributions ship may predate.
 * Numpy exports read-only arrays in no other form. */
typedef struct versioned_tensor {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct versioned_tensor *);
    uint64_t flags;
    DLTensor tensor;
} versioned_tensor;

/* ---- From Python ---- */

DLTensor *open_tensor(PyObject *capsule, uint64_t *flags) {
    *flags = 0;
    if (PyCapsule_IsValid(capsule, UNVERSIONED))
        return &((DLManagedTensor *)PyCapsule_GetPointer(capsule, UNVERSIONED))->dl_tensor;
    versioned_tensor *given = PyCapsule_GetPointer(capsule, VERSIONED);
    if (!given)
        return NULL;
    if (given->major != 1) {
        PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", given->major);
        return NULL;
    }
    *flags = given->flags;
    return &given->tensor;
}

bool borrow_tensor(PyObject *capsule, DLTensor *out) {
    uint64_t flags = 0;
    const DLTensor *tensor = open_tensor(capsule, &flags);
    if (tensor)
        *out = *tensor;
    return tensor;
}

static bool borrow_fields(PyObject *pairs, rxj_value *out) {
    Py_ssize_t count = PyTuple_Size(pairs);
    if (count < 0)
        return false;
    rxj_value *fields = PyMem_Calloc((size_t)count, sizeof *fields);
    if (!fields)
        return PyErr_NoMemory();
    out->tuple.fields = fields;
    out->tuple.count = (size_t)count;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!borrow_value(PyTuple_GetItem(pairs, i), &fields[i]))
            return false;
    return true;
}

static bool borrow_dims(PyObject *bytes, rxj_value *out) {
    out->shape.dims = (const void *)PyBytes_AsString(bytes);
    out->shape.rank = (size_t)PyBytes_Size(bytes) / sizeof *out->shape.dims;
    return out->shape.dims;
}

static bool borrow_opaque(PyObject *capsule, rxj_value *out) {
    const rxj_value *whole = PyCapsule_GetPointer(capsule, OPAQUE);
    if (whole)
        *out = *whole;
    return whole;
}

bool borrow_value(PyObject *pair, rxj_value *out) {
    PyObject *payload = NULL;
    *out = (rxj_value){0};
    if (!PyArg_ParseTuple(pair, "iO", &out->kind, &payload))
        return false;
    switch (out->kind) {
    case RXJ_NONE: return true;
    case RXJ_INTEGER: out->integer = PyLong_AsLongLong(payload); return !PyErr_Occurred();
    case RXJ_REAL: out->real = PyFloat_AsDouble(payload); return !PyErr_Occurred();
    case RXJ_TENSOR: return borrow_tensor(payload, &out->tensor);
    case RXJ_SHAPE: return borrow_dims(payload, out);
    case RXJ_TUPLE: return borrow_fields(payload, out);
    case RXJ_TEXT: out->text = PyBytes_AsString(payload); return out->text;
    default: return borrow_opaque(payload, out);
    }
}

void return_value(rxj_value *borrowed) {
    if (borrowed->kind != RXJ_TUPLE)
        return;
    rxj_value *fields = (rxj_value *)borrowed->tuple.fields;
    for (size_t i = 0; i < borrowed->tuple.count; i++)
        return_value(&fields[i]);
    PyMem_Free(fields);
}

/* ---- To Python ---- */

/* What capsules point into. It has a count of its own, since DLPack's consumers call a deleter
 * from any thread, without the GIL, and even after Python has shut down. */
typedef struct keeper {
    atomic_size_t references;
    rxj_value result;
    rxj_tensors *file;
} keeper;

static keeper *retain(keeper *owner) {
    if (owner)
        atomic_fetch_add(&owner->references, 1);
    return owner;
}

static void release(keeper *owner) {
    if (!owner || atomic_fetch_sub(&owner->references, 1) > 1)
        return;
    rxj_value_release(&owner->result);
    rxj_tensors_release(owner->file);
    free(owner);
}

static keeper *keep(rxj_value result, rxj_tensors *file) {
    keeper *owner = malloc(sizeof *owner);
    if (owner) {
        *owner = (keeper){1, result, file};
        return owner;
    }
    rxj_value_release(&result);
    rxj_tensors_release(file);
    PyErr_NoMemory();
    return NULL;
}

static void delete_tensor(versioned_tensor *exported) {
    release(exported->context);
    free(exported);
}

/* A consumer renames the capsule, and calls the deleter itself. */
static void drop_tensor(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, VERSIONED))
        delete_tensor(PyCapsule_GetPointer(capsule, VERSIONED));
}

static PyObject *tensor_capsule(keeper *owner, const DLTensor *tensor) {
    versioned_tensor *exported = malloc(sizeof *exported);
    if (!exported)
        return PyErr_NoMemory();
    *exported = (versioned_tensor){1, 0, retain(owner), delete_tensor, 0, *tensor};
    if (tensor->byte_offset) { /* which PyTorch refuses */
        exported->tensor.data = (char *)tensor->data + tensor->byte_offset;
        exported->tensor.byte_offset = 0;
    }
    PyObject *capsule = PyCapsule_New(exported, VERSIONED, drop_tensor);
    if (!capsule)
        delete_tensor(exported);
    return capsule;
}

static PyObject *tensor_pair(keeper *owner, const DLTensor *tensor) {
    return Py_BuildValue("i(Ns(ii))", RXJ_TENSOR, tensor_capsule(owner, tensor),
                         rxj_dtype_name(tensor->dtype), tensor->device.device_type,
                         tensor->device.device_id);
}

static void drop_opaque(PyObject *capsule) {
    release(PyCapsule_GetContext(capsule));
}

static PyObject *opaque_capsule(keeper *owner, const rxj_value *value) {
    PyObject *capsule = PyCapsule_New((void *)value, OPAQUE, drop_opaque);
    if (capsule)
        PyCapsule_SetContext(capsule, retain(owner));
    return capsule;
}

PyObject *make_tuple(size_t count, item_maker *item, const void *data) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *made = item(data, i);
        if (!made || PyTuple_SetItem(tuple, (Py_ssize_t)i, made) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

typedef struct kept_values {
    keeper *owner;
    const rxj_value *at;
} kept_values;

static PyObject *value_pair(const void *data, size_t index) {
    const kept_values *values = data;
    const rxj_value *value = &values->at[index];
    switch (value->kind) {
    case RXJ_NONE: return Py_BuildValue("iO", value->kind, Py_None);
    case RXJ_INTEGER: return Py_BuildValue("iL", value->kind, (long long)value->integer);
    case RXJ_REAL: return Py_BuildValue("id", value->kind, value->real);
    case RXJ_TENSOR: return tensor_pair(values->owner, &value->tensor);
    case RXJ_SHAPE:
        return Py_BuildValue(
            "iN", value->kind,
            PyBytes_FromStringAndSize((const char *)value->shape.dims,
                                      (Py_ssize_t)(value->shape.rank * sizeof(int64_t))));
    case RXJ_TUPLE:
        return Py_BuildValue("iN", value->kind,
                             make_tuple(value->tuple.count, value_pair,
                                        &(kept_values){values->owner, value->tuple.fields}));
    case RXJ_TEXT: return Py_BuildValue("iy", value->kind, value->text);
    default: return Py_BuildValue("iN", value->kind, opaque_capsule(values->owner, value));
    }
}

PyObject *adopt_result(rxj_value result) {
    keeper *owner = keep(result, NULL);
    PyObject *pair = owner ? value_pair(&(kept_values){owner, &owner->result}, 0) : NULL;
    release(owner);
    return pair;
}

static PyObject *file_entry(const void *data, size_t index) {
    keeper *owner = (keeper *)data;
    const char *refusal = rxj_tensors_refusal(owner->file, index);
    return Py_BuildValue("sN", rxj_tensors_name(owner->file, index),
                         refusal ? PyUnicode_FromString(refusal)
                                 : tensor_pair(owner, rxj_tensors_at(owner->file, index)));
}

PyObject *adopt_file(rxj_tensors *file) {
    keeper *owner = keep((rxj_value){0}, file);
    PyObject *entries = owner ? make_tuple(rxj_tensors_count(file), file_entry, owner) : NULL;
    release(owner);
    return entries;
}

PyObject *lend_tensor(const DLTensor *tensor) {
    return tensor_pair(NULL, tensor);
}

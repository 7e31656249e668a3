/* The methods that look into a DLPack capsule, whatever lent it. */
#include "binding.h"

/* DLPack's two flags, and ours for a tensor that the library takes only as a compact copy. */
enum { READ_ONLY = 1, COPIED = 2, SCATTERED = 4 };

static uintptr_t address_of(const DLTensor *tensor) {
    return (uintptr_t)tensor->data + tensor->byte_offset;
}

/* Any other is left for the library to refuse, by the name of its parameter. */
static bool is_well_formed(const DLTensor *tensor) {
    bool is_empty = false;
    if (strcmp(rxj_dtype_name(tensor->dtype), "unknown") == 0 || tensor->ndim < 0 ||
        (tensor->ndim && !tensor->shape))
        return false;
    for (int d = 0; d < tensor->ndim; d++) {
        if (tensor->shape[d] < 0)
            return false;
        is_empty |= tensor->shape[d] == 0;
    }
    return tensor->data || is_empty;
}

static bool is_scattered(const DLTensor *tensor) {
    bool is_strided = false;
    uint64_t count = 1;
    for (int d = tensor->ndim - 1; d >= 0; d--) {
        is_strided |=
            tensor->strides && tensor->shape[d] != 1 && (uint64_t)tensor->strides[d] != count;
        count *= (uint64_t)tensor->shape[d];
    }
    return count && (is_strided || address_of(tensor) % (tensor->dtype.bits / 8U));
}

METHOD(tensor_flags) {
    uint64_t flags = 0;
    const DLTensor *tensor = open_tensor(args, &flags);
    if (!tensor)
        return NULL;
    if (!is_well_formed(tensor))
        return Py_NewRef(Py_None);
    return PyLong_FromUnsignedLongLong((flags & (READ_ONLY | COPIED)) |
                                       (is_scattered(tensor) ? SCATTERED : 0));
}

static PyObject *integer_at(const void *integers, size_t index) {
    return PyLong_FromLongLong(((const int64_t *)integers)[index]);
}

METHOD(tensor_layout) {
    uint64_t flags = 0;
    const DLTensor *tensor = open_tensor(args, &flags);
    if (!tensor)
        return NULL;
    if (!is_well_formed(tensor))
        return PyErr_Format(PyExc_ValueError, "the tensor's dtype or shape is not supported");
    size_t rank = (size_t)tensor->ndim;
    return Py_BuildValue("KiiNNO", (unsigned long long)address_of(tensor), tensor->dtype.code,
                         tensor->dtype.bits / 8, make_tuple(rank, integer_at, tensor->shape),
                         tensor->strides ? make_tuple(rank, integer_at, tensor->strides)
                                         : Py_NewRef(Py_None),
                         flags & READ_ONLY ? Py_True : Py_False);
}

METHOD(tensor_retype) {
    PyObject *capsule = NULL;
    uint8_t code = 0;
    uint64_t flags = 0;
    DLTensor *tensor =
        PyArg_ParseTuple(args, "Ob", &capsule, &code) ? open_tensor(capsule, &flags) : NULL;
    if (!tensor)
        return NULL;
    tensor->dtype.code = code;
    return Py_NewRef(capsule);
}

PyMethodDef layout_methods[] = {
    {"tensor_flags", tensor_flags, METH_O},
    {"tensor_layout", tensor_layout, METH_O},
    ROW(tensor_retype),
    {0},
};

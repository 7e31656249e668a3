/* The methods for builder.h. Each takes the builder first, and raises its error.
 *
 * A term is given as its capsule, or as None, an int, a float, a str or a tuple of terms. It comes
 * back as an int or a bool if it is that constant, as a tuple of terms, or else as the list
 * [its capsule, its dtype, its rank or else -1]. A dtype is (code, bits). */
#include "binding.h"

#include <relaxjit/builder.h>

static const char live_builder[] = "rxj_builder", term_name[] = "rxj_term";

static int as_builder(PyObject *capsule, rxj_builder **out) {
    *out = PyCapsule_GetPointer(capsule, live_builder);
    return *out != NULL;
}

static int as_dtype(PyObject *pair, DLDataType *out) {
    out->lanes = 1;
    return PyArg_ParseTuple(pair, "bb", &out->code, &out->bits);
}

/* ---- Terms from Python. After an exception they are NULL, which the builder refuses. ---- */

typedef struct terms {
    rxj_term **at;
    size_t count;
} terms;

static void free_terms(const terms *list) {
    PyMem_Free((void *)list->at);
}

#define TERMS __attribute__((cleanup(free_terms))) const terms

static terms terms_of(rxj_builder *builder, PyObject *tuple);

static rxj_term *term_of(rxj_builder *builder, PyObject *value) {
    if (PyErr_Occurred())
        return NULL;
    if (PyLong_Check(value))
        return rxj_build_integer(builder, PyLong_AsLongLong(value));
    if (PyFloat_Check(value))
        return rxj_build_real(builder, (DLDataType){kDLFloat, 64, 1}, PyFloat_AsDouble(value));
    if (value == Py_None || PyUnicode_Check(value))
        return rxj_build_text(builder,
                              value == Py_None ? NULL : PyUnicode_AsUTF8AndSize(value, NULL));
    if (!PyTuple_Check(value))
        return PyCapsule_GetPointer(value, term_name);
    TERMS items = terms_of(builder, value);
    return rxj_build_list(builder, items.at, items.count);
}

static terms terms_of(rxj_builder *builder, PyObject *tuple) {
    size_t count = (size_t)PyTuple_Size(tuple);
    terms list = {(rxj_term **)PyMem_Calloc(count, sizeof *list.at)};
    if (!list.at)
        PyErr_NoMemory();
    for (; list.at && list.count < count; list.count++)
        list.at[list.count] = term_of(builder, PyTuple_GetItem(tuple, (Py_ssize_t)list.count));
    return list;
}

/* ---- Terms to Python ---- */

static PyObject *describe(const rxj_term *term);

static PyObject *describe_item(const void *items, size_t index) {
    return describe(((rxj_term *const *)items)[index]);
}

static PyObject *describe(const rxj_term *term) {
    rxj_term_info info = rxj_describe_term(term);
    if (info.kind == RXJ_INTEGER_TERM)
        return info.dtype.code == RXJ_DL_BOOL ? PyBool_FromLong(info.integer)
                                              : PyLong_FromLongLong(info.integer);
    if (info.kind == RXJ_LIST_TERM)
        return make_tuple(info.count, describe_item, (const void *)info.items);
    return Py_BuildValue("[N(bb)n]", PyCapsule_New((void *)term, term_name, NULL), info.dtype.code,
                         info.dtype.bits,
                         info.kind == RXJ_TENSOR_TERM ? (Py_ssize_t)info.count : -1);
}

/* `made` is NULL for a step that gives nothing. */
static PyObject *outcome(const rxj_builder *builder, const rxj_term *made) {
    if (PyErr_Occurred())
        return NULL;
    if (rxj_builder_error(builder))
        return PyErr_Format(PyExc_ValueError, "%s", rxj_builder_error(builder));
    return made ? describe(made) : Py_NewRef(Py_None);
}

/* ---- The builder ---- */

static void drop_builder(PyObject *capsule) {
    rxj_module *module = NULL;
    if (!PyCapsule_IsValid(capsule, live_builder))
        return;
    rxj_status_release(rxj_builder_finish(PyCapsule_GetPointer(capsule, live_builder), &module));
    rxj_module_release(module);
}

METHOD(builder_create) {
    const char *name = NULL;
    rxj_builder *builder = NULL;
    if (!PyArg_ParseTuple(args, "s", &name) || !succeeded(rxj_builder_create(name, &builder)))
        return NULL;
    return PyCapsule_New(builder, live_builder, drop_builder);
}

METHOD(builder_finish) {
    PyObject *capsule = NULL;
    rxj_builder *builder = NULL;
    rxj_module *module = NULL;
    if (!PyArg_ParseTuple(args, "O", &capsule) || !as_builder(capsule, &builder) ||
        PyCapsule_SetName(capsule, "a finished rxj_builder") < 0)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    return resumed(thread, rxj_builder_finish(builder, &module)) ? own_module(module) : NULL;
}

/* ---- Steps ---- */

/* Declares `b`, the builder, and reads the arguments after it. */
#define READ(format, ...)                                                                          \
    rxj_builder *b = NULL;                                                                         \
    if (!PyArg_ParseTuple(args, "O&" format, as_builder, &b, __VA_ARGS__))                         \
    return NULL

static PyObject *with_text(PyObject *args, void (*step)(rxj_builder *, const char *)) {
    const char *text = NULL;
    READ("z", &text);
    step(b, text);
    return outcome(b, NULL);
}

static PyObject *with_condition(PyObject *args, void (*step)(rxj_builder *, rxj_term *)) {
    PyObject *condition = NULL;
    READ("O", &condition);
    step(b, term_of(b, condition));
    return outcome(b, NULL);
}

static PyObject *with_term(PyObject *args, rxj_term *(*step)(rxj_builder *, rxj_term *)) {
    PyObject *term = NULL;
    READ("O", &term);
    return outcome(b, step(b, term_of(b, term)));
}

static PyObject *with_results(PyObject *args,
                              void (*step)(rxj_builder *, rxj_term *const *, size_t)) {
    PyObject *tuple = NULL;
    READ("O!", &PyTuple_Type, &tuple);
    TERMS list = terms_of(b, tuple);
    step(b, list.at, list.count);
    return outcome(b, NULL);
}

static PyObject *with_terms(PyObject *args,
                            rxj_term *(*step)(rxj_builder *, rxj_term *const *, size_t)) {
    PyObject *tuple = NULL;
    READ("O!", &PyTuple_Type, &tuple);
    TERMS list = terms_of(b, tuple);
    return outcome(b, step(b, list.at, list.count));
}

static PyObject *with_tensor(PyObject *args, rxj_term *(*step)(rxj_builder *, rxj_term *,
                                                               rxj_term *const *, size_t)) {
    PyObject *tensor = NULL, *tuple = NULL;
    READ("OO!", &tensor, &PyTuple_Type, &tuple);
    TERMS list = terms_of(b, tuple);
    return outcome(b, step(b, term_of(b, tensor), list.at, list.count));
}

static PyObject *with_type(PyObject *args,
                           rxj_term *(*step)(rxj_builder *, const char *, DLDataType,
                                             rxj_term *const *, size_t)) {
    const char *name = NULL;
    DLDataType dtype = {0};
    PyObject *tuple = NULL;
    READ("sO&O!", &name, as_dtype, &dtype, &PyTuple_Type, &tuple);
    TERMS shape = terms_of(b, tuple);
    return outcome(b, step(b, name, dtype, shape.at, shape.count));
}

static rxj_term *begin_loop(rxj_builder *builder, rxj_term *const *start, size_t count) {
    return rxj_build_loop(builder, start, NULL, count);
}

#define STEP(name, with, step)                                                                     \
    METHOD(name) {                                                                                 \
        return with(args, step);                                                                   \
    }

STEP(build_function, with_text, rxj_build_function)
STEP(build_place, with_text, rxj_build_place)
STEP(build_input, with_type, rxj_build_input)
STEP(build_weight, with_type, rxj_build_weight)
STEP(build_return, with_results, rxj_build_return)
STEP(build_match, with_tensor, rxj_build_match)
STEP(build_load, with_tensor, rxj_build_load)
STEP(build_shape, with_term, rxj_build_shape)
STEP(build_elements, with_term, rxj_build_elements)
STEP(build_if, with_condition, rxj_build_if)
STEP(build_else, with_results, rxj_build_else)
STEP(build_end_if, with_terms, rxj_build_end_if)
STEP(build_loop, with_terms, begin_loop)
STEP(build_while, with_condition, rxj_build_while)
STEP(build_end_loop, with_terms, rxj_build_end_loop)

METHOD(build_symbol) {
    const char *name = NULL;
    long long bound = 0;
    READ("sL", &name, &bound);
    return outcome(b, rxj_build_symbol(b, name, bound));
}

METHOD(build_scalar_input) {
    const char *name = NULL;
    DLDataType dtype = {0};
    READ("sO&", &name, as_dtype, &dtype);
    return outcome(b, rxj_build_scalar_input(b, name, dtype));
}

/* `names` has a str, or None, for each argument. */
METHOD(build_operator) {
    enum { MAX_ARGUMENTS = 32 };
    const char *name = NULL, *keywords[MAX_ARGUMENTS] = {0};
    PyObject *tuple = NULL, *names = NULL;
    READ("sO!O!", &name, &PyTuple_Type, &tuple, &PyTuple_Type, &names);
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > MAX_ARGUMENTS || count != PyTuple_Size(names))
        return PyErr_Format(PyExc_TypeError, "%s: too many arguments, or too few names", name);
    for (Py_ssize_t i = 0; i < count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(names, i), "z", &keywords[i]))
            return NULL;
    TERMS list = terms_of(b, tuple);
    return outcome(b, rxj_build_operator(b, name, list.at, keywords, list.count));
}

METHOD(build_check) {
    const char *message = NULL;
    PyObject *condition = NULL, *tuple = NULL;
    READ("OsO!", &condition, &message, &PyTuple_Type, &tuple);
    TERMS values = terms_of(b, tuple);
    rxj_build_check(b, term_of(b, condition), message, values.at, values.count);
    return outcome(b, NULL);
}

METHOD(build_constant) {
    PyObject *capsule = NULL;
    DLTensor tensor = {0};
    READ("O", &capsule);
    return borrow_tensor(capsule, &tensor) ? outcome(b, rxj_build_constant(b, &tensor)) : NULL;
}

METHOD(build_axis) {
    const char *name = NULL;
    PyObject *extent = NULL;
    READ("sO", &name, &extent);
    return outcome(b, rxj_build_axis(b, name, term_of(b, extent)));
}

METHOD(build_map) {
    const char *name = NULL;
    PyObject *tuple = NULL, *value = NULL;
    READ("sO!O", &name, &PyTuple_Type, &tuple, &value);
    TERMS axes = terms_of(b, tuple);
    return outcome(b, rxj_build_map(b, name, axes.at, axes.count, term_of(b, value)));
}

METHOD(build_cast) {
    DLDataType dtype = {0};
    PyObject *value = NULL;
    READ("O&O", as_dtype, &dtype, &value);
    return outcome(b, rxj_build_cast(b, dtype, term_of(b, value)));
}

METHOD(build_apply) {
    const char *operation = NULL;
    PyObject *tuple = NULL;
    READ("sO!", &operation, &PyTuple_Type, &tuple);
    TERMS operands = terms_of(b, tuple);
    return outcome(b, rxj_build_apply(b, operation, operands.at, operands.count));
}

PyMethodDef builder_methods[] = {
    ROW(builder_create),     ROW(builder_finish), ROW(build_function),
    ROW(build_place),        ROW(build_input),    ROW(build_weight),
    ROW(build_return),       ROW(build_match),    ROW(build_load),
    ROW(build_shape),        ROW(build_elements), ROW(build_if),
    ROW(build_else),         ROW(build_end_if),   ROW(build_loop),
    ROW(build_while),        ROW(build_end_loop), ROW(build_symbol),
    ROW(build_scalar_input), ROW(build_operator), ROW(build_check),
    ROW(build_constant),     ROW(build_axis),     ROW(build_map),
    ROW(build_cast),         ROW(build_apply),    {0},
};

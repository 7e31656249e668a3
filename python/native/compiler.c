/* The methods for relaxjit.h, and the extension's entry point. */
#include "binding.h"
#include "signals.h"

METHOD(config_create) {
    rxj_config *config = NULL;
    return succeeded(rxj_config_create(&config)) ? own_config(config) : NULL;
}

METHOD(config_set) {
    rxj_config *config = NULL;
    const char *key = NULL, *value = NULL;
    if (!PyArg_ParseTuple(args, "O&ss", as_config, &config, &key, &value))
        return NULL;
    return succeeded(rxj_config_set(config, key, value)) ? Py_NewRef(Py_None) : NULL;
}

METHOD(cache_folder) {
    rxj_config *config = NULL;
    rxj_text text = {0};
    if (!PyArg_ParseTuple(args, "O&", as_config, &config) ||
        !succeeded(rxj_config_cache_folder(config, &text)))
        return NULL;
    PyObject *path = PyUnicode_DecodeFSDefault(text.data);
    rxj_text_release(&text);
    return path;
}

METHOD(module_parse) {
    const char *text = NULL, *name = NULL, *class_name = NULL;
    Py_ssize_t size = 0;
    rxj_module *module = NULL;
    if (!PyArg_ParseTuple(args, "s#s|z", &text, &size, &name, &class_name))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    rxj_status status = rxj_module_parse_class(text, (size_t)size, name, class_name, &module);
    return resumed(thread, status) ? own_module(module) : NULL;
}

METHOD(module_read) {
    const char *path = NULL, *class_name = NULL;
    rxj_module *module = NULL;
    if (!PyArg_ParseTuple(args, "y|z", &path, &class_name))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    rxj_status status = rxj_module_read_class(path, class_name, &module);
    return resumed(thread, status) ? own_module(module) : NULL;
}

/* From a tuple of pairs: a name, and bytes that hold the dims as int64. The caller frees `*out`. */
static bool read_shapes(PyObject *pairs, rxj_input_shape **out) {
    *out = PyMem_Calloc((size_t)PyTuple_Size(pairs) + 1, sizeof **out);
    if (!*out)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < PyTuple_Size(pairs); i++) {
        rxj_input_shape *shape = &(*out)[i];
        Py_ssize_t bytes = 0;
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, i), "sy#", &shape->name, &shape->dims, &bytes))
            return false;
        shape->rank = (size_t)bytes / sizeof *shape->dims;
    }
    return true;
}

METHOD(module_import_onnx) {
    const char *source = NULL;
    Py_ssize_t size = 0;
    int is_path = 0;
    PyObject *pairs = NULL;
    rxj_input_shape *shapes = NULL;
    rxj_module *module = NULL;
    bool ok = PyArg_ParseTuple(args, "y#pO!", &source, &size, &is_path, &PyTuple_Type, &pairs) &&
              read_shapes(pairs, &shapes);
    if (ok && is_path && strlen(source) != (size_t)size) {
        PyErr_SetString(PyExc_ValueError, "embedded null byte");
        ok = false;
    }
    if (ok) {
        size_t count = (size_t)PyTuple_Size(pairs);
        PyThreadState *thread = PyEval_SaveThread();
        ok = resumed(thread, is_path ? rxj_module_read_onnx(source, shapes, count, &module)
                                     : rxj_module_parse_onnx(source, (size_t)size, "<ModelProto>",
                                                             shapes, count, &module));
    }
    PyMem_Free(shapes);
    return ok ? own_module(module) : NULL;
}

METHOD(module_check_files) {
    rxj_module *module = NULL;
    if (!PyArg_ParseTuple(args, "O&", as_module, &module))
        return NULL;
    return succeeded(rxj_module_check_files(module)) ? Py_NewRef(Py_None) : NULL;
}

METHOD(module_lower) {
    rxj_module *module = NULL, *lowered = NULL;
    const char *passes = NULL;
    if (!PyArg_ParseTuple(args, "O&s", as_module, &module, &passes))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    return resumed(thread, rxj_module_lower(module, passes, NULL, &lowered)) ? own_module(lowered)
                                                                             : NULL;
}

/* From a tuple of pairs: a module, and its name or None. */
METHOD(module_link) {
    PyObject *pairs = NULL;
    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &pairs))
        return NULL;
    size_t count = (size_t)PyTuple_Size(pairs);
    const rxj_module **modules = (const rxj_module **)PyMem_Calloc(count + 1, sizeof *modules);
    const char **names = (const char **)PyMem_Calloc(count + 1, sizeof *names);
    rxj_module *linked = NULL;
    bool ok = (modules && names) || PyErr_NoMemory();
    for (size_t i = 0; ok && i < count; i++)
        ok = PyArg_ParseTuple(PyTuple_GetItem(pairs, (Py_ssize_t)i), "O&z", as_module, &modules[i],
                              &names[i]);
    if (ok) {
        PyThreadState *thread = PyEval_SaveThread();
        ok = resumed(thread, rxj_module_link(modules, names, count, &linked));
    }
    PyMem_Free((void *)modules);
    PyMem_Free((void *)names);
    return ok ? own_module(linked) : NULL;
}

METHOD(module_warnings) {
    rxj_module *module = NULL;
    if (!PyArg_ParseTuple(args, "O&", as_module, &module))
        return NULL;
    return PyUnicode_FromFormat("%s", rxj_module_warnings(module));
}

static PyObject *adopt_text(rxj_text *text) {
    PyObject *string = PyUnicode_FromStringAndSize(text->data, (Py_ssize_t)text->size);
    rxj_text_release(text);
    return string;
}

METHOD(module_print) {
    rxj_module *module = NULL;
    rxj_text text = {0};
    if (!PyArg_ParseTuple(args, "O&", as_module, &module))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    return resumed(thread, rxj_module_print(module, &text)) ? adopt_text(&text) : NULL;
}

typedef rxj_status reporter(const rxj_module *, const char *, const rxj_config *, rxj_text *);

static PyObject *report(PyObject *args, reporter *write) {
    rxj_module *module = NULL;
    const char *format = NULL;
    rxj_config *config = NULL;
    rxj_text text = {0};
    if (!PyArg_ParseTuple(args, "O&sO&", as_module, &module, &format, as_config, &config))
        return NULL;
    compiling state;
    begin_compiling(&state, config);
    return end_compiling(&state, write(module, format, config, &text)) ? adopt_text(&text) : NULL;
}

METHOD(module_plan) {
    return report(args, rxj_module_plan);
}

METHOD(module_explain) {
    return report(args, rxj_module_explain);
}

METHOD(module_emit) {
    return report(args, rxj_module_emit);
}

METHOD(compile) {
    rxj_module *module = NULL;
    rxj_config *config = NULL;
    rxj_executable *executable = NULL;
    if (!PyArg_ParseTuple(args, "O&O&", as_module, &module, as_config, &config))
        return NULL;
    compiling state;
    begin_compiling(&state, config);
    rxj_status status = rxj_compile(module, config, &executable);
    return end_compiling(&state, status) ? own_executable(executable) : NULL;
}

static PyMethodDef compiler_methods[] = {
    ROW(config_create),
    ROW(config_set),
    ROW(cache_folder),
    ROW(module_parse),
    ROW(module_read),
    ROW(module_import_onnx),
    ROW(module_check_files),
    ROW(module_lower),
    ROW(module_link),
    ROW(module_warnings),
    ROW(module_print),
    ROW(module_plan),
    ROW(module_explain),
    ROW(module_emit),
    ROW(compile),
    {0},
};

PyMODINIT_FUNC PyInit__native(void) { // NOLINT(misc-use-internal-linkage): Python looks it up
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "relaxjit._native",
                                     .m_methods = compiler_methods};
    Py_AtExit(rxj_end_compiling); /* a daemon thread may be what imports this */
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddFunctions(module, runtime_methods) < 0 ||
                   PyModule_AddFunctions(module, builder_methods) < 0 ||
                   PyModule_AddFunctions(module, layout_methods) < 0 ||
                   PyModule_AddFunctions(module, rank_methods) < 0 ||
                   PyModule_AddFunctions(module, signal_methods) < 0))
        Py_CLEAR(module);
    return module;
}

/* The methods for ranks.h. A world's capsule does not own it, since leaving waits for the others.
 */
#include "binding.h"

METHOD(world_join) {
    int groups = 0;
    rxj_world *world = NULL;
    if (!PyArg_ParseTuple(args, "i", &groups))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    if (!resumed(thread, rxj_world_join(groups, &world)))
        return NULL;
    return Py_BuildValue("Nii", own_world(world), rxj_world_rank(world), rxj_world_size(world));
}

METHOD(world_release) {
    rxj_world *world = NULL;
    if (!PyArg_ParseTuple(args, "O&", as_world, &world))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    rxj_world_release(world);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

METHOD(world_share) {
    rxj_world *world = NULL;
    PyObject *own = NULL;
    if (!PyArg_ParseTuple(args, "O&S", as_world, &world, &own))
        return NULL;
    Py_ssize_t bytes = PyBytes_Size(own);
    PyObject *all = PyBytes_FromStringAndSize(NULL, bytes * rxj_world_size(world));
    if (!all)
        return NULL;
    char *given = PyBytes_AsString(own), *taken = PyBytes_AsString(all);
    PyThreadState *thread = PyEval_SaveThread();
    if (!resumed(thread, rxj_world_share(world, given, (size_t)bytes, taken)))
        Py_CLEAR(all);
    return all;
}

METHOD(world_settle) {
    rxj_world *world = NULL;
    const char *why = NULL;
    if (!PyArg_ParseTuple(args, "O&z", as_world, &world, &why))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    rxj_status own = why ? rxj_status_create(RXJ_ERROR_RANKS, why) : NULL;
    return resumed(thread, rxj_world_settle(world, own)) ? Py_NewRef(Py_None) : NULL;
}

METHOD(executable_uses_ranks) {
    rxj_executable *executable = NULL;
    return PyArg_ParseTuple(args, "O&", as_executable, &executable)
               ? PyBool_FromLong(rxj_executable_uses_ranks(executable))
               : NULL;
}

METHOD(function_has_collectives) {
    rxj_function *function = NULL;
    return PyArg_ParseTuple(args, "O&", as_function, &function)
               ? PyBool_FromLong(function->has_collectives)
               : NULL;
}

PyMethodDef rank_methods[] = {
    ROW(world_join),
    ROW(world_release),
    ROW(world_share),
    ROW(world_settle),
    ROW(executable_uses_ranks),
    ROW(function_has_collectives),
    {0},
};

/* rxj_value in Python: the pair of a kind and a payload, which relaxjit/_values.py makes and reads.
 *
 *   RXJ_NONE, RXJ_INTEGER, RXJ_REAL   None, an int, a float
 *   RXJ_TENSOR                        (a DLPack capsule, the dtype's name, the device)
 *   RXJ_SHAPE                         the bytes of its int64 dimensions
 *   RXJ_TUPLE                         a tuple of pairs
 *   RXJ_TEXT                          its UTF-8, as bytes
 *   any other kind                    a capsule of the whole value
 *
 * An argument's tensor is the capsule alone. What returns an object returns a new reference, or
 * NULL with an exception set. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <relaxjit/runtime.h>
#include <stdbool.h>

/* The tensor in a capsule, with DLPack's flags for it. The capsule is not consumed, so its own
 * destructor ends the loan. */
DLTensor *open_tensor(PyObject *capsule, uint64_t *flags);
bool borrow_tensor(PyObject *capsule, DLTensor *out);

/* Describes `pair` without copying any data, so `*out` is valid for as long as `pair` is.
 * Whether or not this succeeds, the caller gives `*out` to return_value. */
bool borrow_value(PyObject *pair, rxj_value *out);
void return_value(rxj_value *borrowed);

/* Takes over `result`, which is released with the last capsule that points into it. */
PyObject *adopt_result(rxj_value result);

/* Takes over `file` likewise, and gives a tuple of (name, pair). In place of the pair of a tensor
 * that no module can take is the reason. */
PyObject *adopt_file(rxj_tensors *file);

/* The pair for a tensor that the caller keeps alive. */
PyObject *lend_tensor(const DLTensor *tensor);

/* A tuple of `count` objects, each of which `item` makes. */
typedef PyObject *item_maker(const void *data, size_t index);
PyObject *make_tuple(size_t count, item_maker *item, const void *data);

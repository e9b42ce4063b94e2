/* Ordinary C methods: unlike cffi calls they hold the GIL and can raise. Buffers come as an
   address and a size, because the limited API of Python 3.10 has no buffer protocol. */
#pragma once
#define PY_SSIZE_T_CLEAN
#include <Python.h>

PyObject *ms_join_strings(PyObject *module, PyObject *items);
PyObject *ms_split_strings(PyObject *module, PyObject *args);
PyObject *ms_canonical_json(PyObject *module, PyObject *args);

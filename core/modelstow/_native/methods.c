#include "methods.h"
#include "native.h"

static PyMethodDef methods[] = {
    {"canonical_json", ms_canonical_json, METH_O, NULL},
    {"join_strings", ms_join_strings, METH_O, NULL},
    {"split_strings", ms_split_strings, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

int ms_add_methods(uintptr_t module) {
    PyGILState_STATE state = PyGILState_Ensure();
    int status = PyModule_AddFunctions((PyObject *)module, methods);
    PyGILState_Release(state);
    return status;
}

#include "methods.h"
#include "native.h"

static PyMethodDef methods[] = {
    {"canonical_json", ms_canonical_json, METH_VARARGS, NULL},
    {"join_strings", ms_join_strings, METH_O, NULL},
    {"split_strings", ms_split_strings, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

int ms_add_methods(const char *module_name) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *module = PyImport_ImportModule(module_name);
    int status = module ? PyModule_AddFunctions(module, methods) : -1;
    Py_XDECREF(module);
    PyGILState_Release(state);
    return status;
}

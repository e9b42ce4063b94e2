/* One byte string for a JSON value, however its text was formatted. docs/format.md defines it. */
#include "methods.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 256, FEW_MEMBERS = 16 };

typedef struct {
    char *bytes;
    size_t size, capacity;
    PyObject *keep_alive; /* A list of the bytes objects that some Text points into. */
    int exact;            /* Whether null members count, and integers that no double holds. */
} Output;

typedef struct {
    const char *utf8;
    Py_ssize_t size;
} Text;

typedef struct {
    Text key;
    PyObject *value;
} Member;

/* These functions return 0, or -1 with an exception set. */
static int put_value(Output *out, PyObject *value, int depth);

static inline int put(Output *out, const void *bytes, size_t size) {
    if (out->size + size > out->capacity) {
        size_t capacity = 2 * (out->size + size) + 4096;
        char *grown = PyMem_Realloc(out->bytes, capacity);
        if (!grown) {
            PyErr_NoMemory();
            return -1;
        }
        out->bytes = grown;
        out->capacity = capacity;
    }
    memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
    return 0;
}

static int not_json(void) {
    PyErr_SetString(PyExc_TypeError, "not a plain JSON value");
    return -1;
}

static int text_of(Output *out, PyObject *string, Text *text) {
    if ((text->utf8 = PyUnicode_AsUTF8AndSize(string, &text->size))) return 0;
    PyErr_Clear(); /* JSON text can hold a lone surrogate. */
    PyObject *encoded = PyUnicode_AsEncodedString(string, "utf-8", "surrogatepass");
    if (!encoded) return -1;
    *text = (Text){PyBytes_AsString(encoded), PyBytes_Size(encoded)};
    int status = PyList_Append(out->keep_alive, encoded);
    Py_DECREF(encoded);
    return status;
}

static int put_text(Output *out, Text text) {
    uint32_t size = (uint32_t)text.size;
    return put(out, "s", 1) || put(out, &size, 4) || put(out, text.utf8, (size_t)text.size) ? -1 : 0;
}

static int put_digits(Output *out, PyObject *integer) {
    Text text;
    PyObject *digits = PyObject_Str(integer);
    int status = !digits || text_of(out, digits, &text) || put(out, "i", 1) || put_text(out, text) ? -1 : 0;
    Py_XDECREF(digits);
    return status;
}

/* Returns 1 if the integer equals the double, 0 if it does not, and -1 with an exception set. */
static int is_held_by(PyObject *integer, double number) {
    if (fabs(number) < 0x1p53) return 1;
    PyObject *rounded = PyFloat_FromDouble(number);
    int equal = rounded ? PyObject_RichCompareBool(integer, rounded, Py_EQ) : -1;
    Py_XDECREF(rounded);
    return equal;
}

static int put_number(Output *out, PyObject *value) {
    double number = PyLong_CheckExact(value) ? PyLong_AsDouble(value) : PyFloat_AsDouble(value);
    if (number == -1 && PyErr_Occurred()) { /* An integer beyond a double's range. */
        PyErr_Clear();
        number = INFINITY;
    }
    if (out->exact && PyLong_CheckExact(value)) {
        int held = is_held_by(value, number);
        if (held != 1) return held < 0 ? -1 : put_digits(out, value);
    }
    if (number == 0) number = 0; /* JavaScript writes -0 as 0. */
    return put(out, "d", 1) || put(out, &number, 8) ? -1 : 0;
}

static int put_list(Output *out, PyObject *list, int depth) {
    if (put(out, "[", 1)) return -1;
    for (Py_ssize_t i = 0, size = PyList_Size(list); i < size; i++)
        if (put_value(out, PyList_GetItem(list, i), depth + 1)) return -1;
    return put(out, "]", 1);
}

static inline int compare_keys(const void *first, const void *second) {
    Text a = ((const Member *)first)->key, b = ((const Member *)second)->key;
    if (*a.utf8 != *b.utf8) return (unsigned char)*a.utf8 - (unsigned char)*b.utf8; /* Text ends in a NUL. */
    int order = memcmp(a.utf8, b.utf8, (size_t)(a.size < b.size ? a.size : b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Most objects have three or four members, and for those qsort's set-up costs more than the sorting. */
static void sort_members(Member *members, size_t count) {
    if (count > FEW_MEMBERS) {
        qsort(members, count, sizeof(Member), compare_keys);
        return;
    }
    for (size_t next = 1; next < count; next++) {
        Member member = members[next];
        size_t at = next;
        for (; at && compare_keys(&members[at - 1], &member) > 0; at--) members[at] = members[at - 1];
        members[at] = member;
    }
}

static int put_members(Output *out, PyObject *dict, Member *members, int depth) {
    PyObject *key, *value;
    size_t count = 0;
    for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &key, &value);) {
        if (!PyUnicode_CheckExact(key)) return not_json();
        if (value == Py_None && !out->exact) continue;
        if (text_of(out, key, &members[count].key)) return -1;
        members[count++].value = value;
    }
    sort_members(members, count);
    if (put(out, "{", 1)) return -1;
    for (size_t i = 0; i < count; i++)
        if (put_text(out, members[i].key) || put_value(out, members[i].value, depth + 1)) return -1;
    return put(out, "}", 1);
}

static int put_object(Output *out, PyObject *dict, int depth) {
    Member few[FEW_MEMBERS];
    size_t count = (size_t)PyDict_Size(dict);
    if (count <= FEW_MEMBERS) return put_members(out, dict, few, depth);
    Member *many = PyMem_Malloc(count * sizeof(Member));
    if (!many) {
        PyErr_NoMemory();
        return -1;
    }
    int status = put_members(out, dict, many, depth);
    PyMem_Free(many);
    return status;
}

static int put_value(Output *out, PyObject *value, int depth) {
    Text text;
    if (depth > DEEPEST) return not_json();
    if (PyUnicode_CheckExact(value)) return text_of(out, value, &text) ? -1 : put_text(out, text);
    if (PyDict_CheckExact(value)) return put_object(out, value, depth);
    if (PyList_CheckExact(value)) return put_list(out, value, depth);
    if (PyLong_CheckExact(value) || PyFloat_CheckExact(value)) return put_number(out, value);
    if (value == Py_True) return put(out, "t", 1);
    if (value == Py_False) return put(out, "f", 1);
    return value == Py_None ? put(out, "n", 1) : not_json();
}

PyObject *ms_canonical_json(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *value;
    int exact;
    if (!PyArg_ParseTuple(args, "Op", &value, &exact)) return NULL;
    Output out = {NULL, 0, 0, PyList_New(0), exact};
    if (!out.keep_alive) return NULL;
    PyObject *result =
        put_value(&out, value, 0) ? NULL : PyBytes_FromStringAndSize(out.bytes, (Py_ssize_t)out.size);
    PyMem_Free(out.bytes);
    Py_DECREF(out.keep_alive);
    return result;
}

/* The part of CPython's stable ABI that the bridge uses. It is declared here so that one build,
 * made without Python's headers, serves every release of Python 3. */
#pragma once

#include <sys/types.h>

typedef struct PyObject PyObject;
typedef struct PyThreadState PyThreadState;

typedef struct {
    void *buf;
    PyObject *obj;
    ssize_t len, itemsize;
    int readonly, ndim;
    char *format;
    ssize_t *shape, *strides, *suboffsets;
    void *internal;
} Py_buffer;

constexpr int PyBUF_SIMPLE = 0;
constexpr int PyBUF_WRITABLE = 1;

#pragma GCC visibility push(default)
extern PyObject *PyExc_RuntimeError;

void PyErr_SetString(PyObject *type, const char *message);
PyThreadState *PyEval_SaveThread();
void PyEval_RestoreThread(PyThreadState *state);
ssize_t PyList_Size(PyObject *list);
PyObject *PyList_GetItem(PyObject *list, ssize_t index);
PyObject *PyUnicode_FromString(const char *text);
char *PyBytes_AsString(PyObject *bytes);
int PyObject_GetBuffer(PyObject *exporter, Py_buffer *view, int flags);
void PyBuffer_Release(Py_buffer *view);
#pragma GCC visibility pop

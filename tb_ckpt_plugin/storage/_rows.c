/* Reads many short rows of a file while the GIL is released once. A Python loop would take and
 * release it for every row, and threads would spend their time handing it over. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdint.h>
#include <string.h>
#include <unistd.h>

static PyObject *read_rows(PyObject *module, PyObject *args) {
    Py_buffer offsets, out;
    int descriptor;
    (void)module;
    if (!PyArg_ParseTuple(args, "iy*w*", &descriptor, &offsets, &out)) return NULL;
    Py_ssize_t rows = offsets.len / (Py_ssize_t)sizeof(int64_t), row = 0;
    Py_ssize_t width = rows ? out.len / rows : 0;
    Py_BEGIN_ALLOW_THREADS
    for (; row < rows; row++) {
        int64_t offset;
        memcpy(&offset, (char *)offsets.buf + row * (Py_ssize_t)sizeof offset, sizeof offset);
        if (pread(descriptor, (char *)out.buf + row * width, (size_t)width, (off_t)offset) != width)
            break;
    }
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&offsets);
    PyBuffer_Release(&out);
    return PyLong_FromSsize_t(row);
}

static PyMethodDef methods[] = {
    {"read_rows", read_rows, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_rows", NULL, 0, methods, NULL, NULL, NULL, NULL,
};

PyMODINIT_FUNC PyInit__rows(void) { return PyModule_Create(&definition); }

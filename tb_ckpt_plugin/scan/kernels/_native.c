/* Binds arithmetic.h to Python. It checks every buffer's size, releases the GIL, and runs the
 * version that was compiled for the instruction set that the caller chose. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "arithmetic.h"

typedef struct {
    enum { MOMENTS, DIFFERENCES, COUNT_BINS } kernel;
    Source a, b;
    ptrdiff_t rows, width, bins;
    double rtol, atol;
    const double *edges;
    void *out;
} Job;

/* Returns how many rows were declined. */
INLINE ptrdiff_t run(const Job *job) {
    ptrdiff_t declined = 0, width = job->width;
    const Source *a = &job->a, *b = &job->b;
    int in_floats = fits_float(a) && (job->kernel != DIFFERENCES || fits_float(b));
    if (job->kernel == COUNT_BINS) {
        int32_t bins = (int32_t)job->bins;
        if (in_floats && count_bins_of_floats(a, width, job->edges, bins, job->out)) return 0;
        return !count_bins_of_doubles(a, width, job->edges, bins, job->out);
    }
    for (ptrdiff_t row = 0, start = 0; row < job->rows; row++, start += width) {
        if (job->kernel == MOMENTS) {
            Moments *out = (Moments *)job->out + row;
            *out = in_floats ? moments_of_floats(a, start, start + width)
                             : moments_of_doubles(a, start, start + width);
            declined += isnan(out->l2) != 0;
        } else {
            Differences *out = (Differences *)job->out + row;
            double rtol = job->rtol, atol = job->atol;
            *out = in_floats ? differences_of_floats(a, b, start, start + width, rtol, atol)
                             : differences_of_doubles(a, b, start, start + width, rtol, atol);
            declined += isnan(out->l2_a) != 0;
        }
    }
    return declined;
}

/* ---- Instruction sets, from the oldest */

static const char *const set_names[] = {"baseline", "AVX2", "AVX-512"};

static ptrdiff_t run_baseline(const Job *job) { return run(job); }

#if defined(__GNUC__) && defined(__x86_64__) && !defined(_WIN32)
#define COMPILED_FOR(features) static __attribute__((target(features)))
COMPILED_FOR("avx2") ptrdiff_t run_avx2(const Job *job) { return run(job); }
COMPILED_FOR("avx512f,avx512bw,avx512dq,avx512vl") ptrdiff_t run_avx512(const Job *job) {
    return run(job);
}
static ptrdiff_t (*const runners[])(const Job *) = {run_baseline, run_avx2, run_avx512};

static int supported_sets(void) {
    if (!__builtin_cpu_supports("avx2")) return 1;
    return 2 + (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"));
}
#else
static ptrdiff_t (*const runners[])(const Job *) = {run_baseline};
static int supported_sets(void) { return 1; }
#endif

/* ---- Arguments */

static Py_ssize_t item_size(int code) {
    static const char codes[] = "TeEhHfiIdqQ", sizes[] = {1, 2, 2, 2, 2, 4, 4, 4, 8, 8, 8};
    const char *found = memchr(codes, code, sizeof sizes);
    return found ? sizes[found - codes] : 0;
}

/* Fills in `source` from (values, code, table), and returns the number of values or -1. */
static Py_ssize_t parse_source(Source *source, const Py_buffer *values, const char *table,
                               Py_ssize_t table_size) {
    Py_ssize_t size = item_size(source->code);
    if (!size || values->len % size) return -1;
    if (source->code == 'T') {
        if (table_size != (Py_ssize_t)sizeof source->table) return -1;
        memcpy(source->table, table, sizeof source->table);
    }
    source->data = values->buf;
    return values->len / size;
}

/* The number of 8-byte aligned records in `buffer`, or 0 if it is not made of them. */
static Py_ssize_t count_records(const Py_buffer *buffer, size_t size) {
    if ((uintptr_t)buffer->buf % 8 || (size_t)buffer->len % size) return 0;
    return (Py_ssize_t)((size_t)buffer->len / size);
}

static int split_into_rows(Job *job, Py_ssize_t size, const Py_buffer *out, size_t record) {
    job->out = out->buf;
    job->rows = count_records(out, record);
    job->width = job->rows ? size / job->rows : 0;
    return size > 0 && job->rows * job->width == size;
}

static PyObject *refuse(void) {
    PyErr_SetString(PyExc_ValueError, "the buffers do not fit the kernel");
    return NULL;
}

static PyObject *run_if_valid(int is_valid, int set, const Job *job) {
    ptrdiff_t declined;
    if (!is_valid || set < 0 || set >= supported_sets()) return refuse();
    Py_BEGIN_ALLOW_THREADS
    declined = runners[set](job);
    Py_END_ALLOW_THREADS
    return PyLong_FromSsize_t(declined);
}

/* ---- The module. _native.pyi describes its functions. */

static PyObject *py_moments(PyObject *module, PyObject *args) {
    Job job = {.kernel = MOMENTS};
    Py_buffer values, out;
    const char *table;
    Py_ssize_t table_size;
    int set;
    (void)module;
    if (!PyArg_ParseTuple(args, "iy*Cy#w*", &set, &values, &job.a.code, &table, &table_size, &out))
        return NULL;
    Py_ssize_t size = parse_source(&job.a, &values, table, table_size);
    PyObject *result = run_if_valid(split_into_rows(&job, size, &out, sizeof(Moments)), set, &job);
    PyBuffer_Release(&values);
    PyBuffer_Release(&out);
    return result;
}

static PyObject *py_differences(PyObject *module, PyObject *args) {
    Job job = {.kernel = DIFFERENCES};
    Py_buffer a, b, out;
    const char *table_a, *table_b;
    Py_ssize_t table_size_a, table_size_b;
    int set;
    (void)module;
    if (!PyArg_ParseTuple(args, "iy*Cy#y*Cy#ddw*", &set, &a, &job.a.code, &table_a, &table_size_a,
                          &b, &job.b.code, &table_b, &table_size_b, &job.rtol, &job.atol, &out))
        return NULL;
    Py_ssize_t size = parse_source(&job.a, &a, table_a, table_size_a);
    int is_valid = size == parse_source(&job.b, &b, table_b, table_size_b) &&
                   split_into_rows(&job, size, &out, sizeof(Differences));
    PyObject *result = run_if_valid(is_valid, set, &job);
    PyBuffer_Release(&a);
    PyBuffer_Release(&b);
    PyBuffer_Release(&out);
    return result;
}

static PyObject *py_count_bins(PyObject *module, PyObject *args) {
    Job job = {.kernel = COUNT_BINS};
    Py_buffer values, edges, out;
    const char *table;
    Py_ssize_t table_size;
    int set;
    (void)module;
    if (!PyArg_ParseTuple(args, "iy*Cy#y*w*", &set, &values, &job.a.code, &table, &table_size,
                          &edges, &out))
        return NULL;
    job.width = parse_source(&job.a, &values, table, table_size);
    job.bins = count_records(&edges, sizeof(double)) - 1;
    job.edges = edges.buf;
    job.out = out.buf;
    int is_valid = job.width >= 0 && job.bins > 0 && job.bins < INT32_MAX - 2 &&
                   count_records(&out, sizeof(int64_t)) == job.bins + 2;
    PyObject *result = run_if_valid(is_valid, set, &job);
    PyBuffer_Release(&values);
    PyBuffer_Release(&edges);
    PyBuffer_Release(&out);
    return result;
}

static PyObject *py_copy_matrix(PyObject *module, PyObject *args) {
    PyObject *matrix;
    Py_buffer in, out;
    (void)module;
    if (!PyArg_ParseTuple(args, "Ow*", &matrix, &out)) return NULL;
    if (PyObject_GetBuffer(matrix, &in, PyBUF_STRIDES) < 0) {
        PyBuffer_Release(&out);
        return NULL;
    }
    Py_ssize_t size = in.itemsize;
    int is_valid = in.ndim == 2 && in.len == out.len && size > 0 && 8 % size == 0;
    if (is_valid) {
        Py_BEGIN_ALLOW_THREADS
        copy_matrix(in.buf, in.shape[0], in.shape[1], in.strides[0], in.strides[1], size, out.buf);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&in);
    PyBuffer_Release(&out);
    return is_valid ? Py_BuildValue("") : refuse();
}

static PyObject *py_instruction_sets(PyObject *module, PyObject *unused) {
    static const char *const formats[] = {"(s)", "(ss)", "(sss)"};
    (void)module;
    (void)unused;
    return Py_BuildValue(formats[supported_sets() - 1], set_names[0], set_names[1], set_names[2]);
}

static PyMethodDef methods[] = {
    {"moments", py_moments, METH_VARARGS, NULL},
    {"differences", py_differences, METH_VARARGS, NULL},
    {"count_bins", py_count_bins, METH_VARARGS, NULL},
    {"copy_matrix", py_copy_matrix, METH_VARARGS, NULL},
    {"instruction_sets", py_instruction_sets, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_native", NULL, 0, methods, NULL, NULL, NULL, NULL,
};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddIntMacro(module, SOURCE_DIGEST) < 0)
        Py_CLEAR(module);
    return module;
}

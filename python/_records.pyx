"""Predicts directly from Python values (dicts, lists, small arrays), without building a table.

It accepts only values that it would read exactly as the table reader does. For anything else it
returns None, and the caller falls back to the table reader, which reads it or raises an error.
"""

cimport cython
from cpython.buffer cimport (
    PyBUF_RECORDS_RO, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer,
)
from cpython.dict cimport PyDict_GetItemWithError
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport NAN
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, strcmp
from libcpp.optional cimport optional
from libcpp.string_view cimport string_view
from row_scoring cimport Int128, Output, RowScorer, scorer_in

import sys

import numpy as np

from sapwood.data._columns import Kind
from sapwood.data._objects import plain_cell

cdef object empty = np.empty, ndarray = np.ndarray, float32 = np.float32
cdef frozenset WHOLE_TYPES = frozenset(np.dtype(code).type for code in "?bhilqBHILQ")
cdef char NUMBER = Kind.NUMBER


@cython.final
cdef class Scratch:
    """Each call has its own: reading a value may run Python code, and so switch threads."""

    cdef double* values

    def __dealloc__(self):
        PyMem_Free(self.values)


@cython.final
cdef class Records:
    cdef readonly object capsule
    cdef const RowScorer* scorer
    cdef tuple names  # or None
    cdef bytes kinds  # of the values that each column takes
    cdef list labels  # of a single-target classifier
    cdef bint takes_matrices
    cdef Py_ssize_t columns, raw_width, linked_width

    def __init__(self, model, schema, labels):
        self.capsule = model.row_scorer()
        self.scorer = scorer_in(self.capsule)
        features = schema.features
        self.names = tuple([sys.intern(x.name) for x in features]) if schema.named else None
        self.kinds = bytes([x.value_kind for x in features])
        self.labels = labels
        self.takes_matrices = not schema.named and not self.kinds.strip(bytes([NUMBER]))
        self.columns = len(features)
        self.raw_width, self.linked_width = model.width(True), model.width(False)

    def answer(self, record, bint raw):
        """The label or value of a single-target model. With `raw`, raw scores decide the label."""
        cdef Scratch scratch = self.new_scratch()
        if not self.read(record, scratch.values):
            return None
        cdef double* out = scratch.values + self.scorer.scratch_size()
        raw = raw and self.labels is not None
        cdef Output output = Output.kRawScores if raw else Output.kLinked
        self.scorer.score(scratch.values, output, out, NULL)
        if self.labels is None:
            return out[0]
        cdef Py_ssize_t k, best = 0, width = self.raw_width if raw else self.linked_width
        for k in range(1, width):
            if out[k] > out[best]:
                best = k
        return self.labels[out[0] > 0 if width < len(self.labels) else best]

    def scores(self, records, bint raw):
        """A row of scores for each of a few records: a list of them, or a matrix of floats."""
        cdef Py_ssize_t i, rows = len(records)
        cdef Py_ssize_t width = self.raw_width if raw else self.linked_width
        cdef bint is_matrix = type(records) is ndarray
        if rows == 0 or (is_matrix and not self.takes_matrices):
            return None
        cdef Scratch scratch = self.new_scratch()
        cdef Output output = Output.kRawScores if raw else Output.kLinked
        result = empty((rows, width))
        cdef double* out = first_of(result)
        for i in range(rows):
            if not (
                self.read_floats(records, 2, i, scratch.values)
                if is_matrix
                else self.read(records[i], scratch.values)
            ):
                return None
            self.scorer.score(scratch.values, output, out + i * width, NULL)
        return result

    cdef Scratch new_scratch(self):
        cdef Scratch scratch = Scratch.__new__(Scratch)
        cdef size_t size = self.scorer.scratch_size() + self.linked_width
        scratch.values = <double*>PyMem_Malloc(size * 8)
        if scratch.values == NULL:
            raise MemoryError()
        return scratch

    cdef bint read(self, record, double* values) except -1:
        cdef Py_ssize_t j
        cdef PyObject* found
        if type(record) is dict and self.names is not None:
            for j in range(self.columns):
                found = PyDict_GetItemWithError(record, self.names[j])
                if found == NULL or not self.read_cell(j, <object>found, values):
                    return False
            return True
        if type(record) is ndarray:
            return self.read_floats(record, 1, 0, values)
        if type(record) not in (list, tuple) or len(record) != self.columns:
            return False
        for j in range(self.columns):
            if not self.read_cell(j, record[j], values):
                return False
        return True

    cdef bint read_floats(self, array, int dimensions, Py_ssize_t row, double* values) except -1:
        cdef Py_buffer view
        cdef Py_ssize_t j
        cdef double wide
        cdef float narrow
        if array.dtype.kind != "f":
            return False
        PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
        try:
            if view.ndim != dimensions or view.shape[dimensions - 1] != self.columns:
                return False
            if strcmp(view.format, "d") != 0 and strcmp(view.format, "f") != 0:
                return False
            first = <char*>view.buf + row * view.strides[0]
            for j in range(self.columns):
                if view.itemsize == 8:
                    memcpy(&wide, first + j * view.strides[dimensions - 1], 8)
                else:
                    memcpy(&narrow, first + j * view.strides[dimensions - 1], 4)
                    wide = narrow
                if not self.read_number(j, wide, values):
                    return False
            return True
        finally:
            PyBuffer_Release(&view)

    cdef inline bint read_number(self, Py_ssize_t j, double value, double* values) noexcept:
        if value == value and self.kind(j) != NUMBER:
            return False
        return keep(self.scorer.cells().number(j, value), values + j)

    cdef bint read_cell(self, Py_ssize_t j, value, double* values) except -1:
        cdef Py_ssize_t size
        cdef const char* text
        if isinstance(value, float) or type(value) is float32:
            return self.read_number(j, value, values)
        if value is None:
            return self.read_number(j, NAN, values)
        if type(value) is str:
            try:
                text = PyUnicode_AsUTF8AndSize(value, &size)
            except UnicodeError:
                return False
            return keep(self.scorer.read_text(values, j, string_view(text, size)), values + j)
        if type(value) is int or type(value) is bool:
            return self.kind(j) == NUMBER and self.read_integer(j, value, values)
        if type(value) in WHOLE_TYPES:
            return self.read_cell(j, int(value), values)
        kind, plain = plain_cell(value)
        if kind is None or (plain is not None and kind != self.kind(j)):
            return False
        if type(plain) is int:
            return self.read_integer(j, plain, values)
        return self.read_cell(j, plain, values)

    cdef bint read_integer(self, Py_ssize_t j, value, double* values) except -1:
        cdef int overflow
        cdef Int128 whole = PyLong_AsLongLongAndOverflow(value, &overflow)
        if overflow:
            if self.kind(j) == NUMBER and not 0 < value < 2**64:
                return False
            whole = (<Int128><long long>(value >> 64) << 64) + <uint64_t>(value & (2**64 - 1))
        return keep(self.scorer.cells().integer(j, whole), values + j)

    cdef inline char kind(self, Py_ssize_t j) noexcept:
        return (<const char*>self.kinds)[j]


cdef inline bint keep(optional[double] read, double* place) noexcept:
    place[0] = read.value_or(NAN)
    return read.has_value()


cdef double* first_of(array) except NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    first = <double*>view.buf
    PyBuffer_Release(&view)
    return first

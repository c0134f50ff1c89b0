# Sapwood for Cython code: `from sapwood.compiled cimport Loss, Scorer`. See docs/serving.md.
#
# Modules are compiled against this file. So that they keep working, fields are never changed, and
# LossRows and the methods of Scorer grow only at their ends.

from libc.stdint cimport int64_t, uint32_t


cdef class Scorer:
    cdef void* _state
    cdef object _owners
    cdef readonly Py_ssize_t n_features  # columns, in the training order
    cdef readonly Py_ssize_t n_outputs  # numbers that `predict` writes

    # A column keeps its value until it is set again. NaN is missing, in a column of any kind.
    cdef int set_number(self, Py_ssize_t column, double value) except -1 nogil
    # A time is its nanoseconds.
    cdef int set_integer(self, Py_ssize_t column, int64_t value) except -1 nogil
    # NULL is missing. With a size of -1, the text ends at a NUL.
    cdef int set_text(self, Py_ssize_t column, const char* utf8, Py_ssize_t size) except -1 nogil
    # `offsets` is NULL, or for a booster, has one for each raw score.
    cdef int predict(self, double* out, const double* offsets=*) except -1 nogil


# Each array is a run of `count` values for the first output or target, then for the second...
cdef struct LossRows:
    Py_ssize_t count
    Py_ssize_t n_outputs
    Py_ssize_t n_targets
    const double* y  # classes are numbered from 0
    const uint32_t* qid  # for a ranker, and otherwise NULL
    const double* scores  # raw
    double* gradients
    double* hessians


cdef class Loss:
    cdef int differentiate(self, const LossRows* rows) except -1 nogil

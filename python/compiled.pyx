"""Prediction and losses for Cython code that runs without the GIL."""

cimport cython
from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport NAN, isfinite
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport strlen
from libcpp.optional cimport optional
from libcpp.string_view cimport string_view
from libcpp.vector cimport vector
from row_scoring cimport Output, RowScorer, scorer_in

import numpy as np

__all__ = ["Loss", "Scorer"]


cdef cppclass State:
    const RowScorer* scorer
    Output output
    bint needs_offsets
    Py_ssize_t offsets  # that a row may have
    vector[double] scratch
    vector[Py_ssize_t] order  # of the model's outputs, as the estimator gives them
    vector[double] out


@cython.auto_pickle(False)
cdef class Scorer:
    """Scorer(model, *, raw=False)

    Holds one row, and predicts it. Give each thread its own; they share the model's trees.

    It gives a classifier's probabilities in the order of `classes_`, or any other model's
    predictions. With `raw`, a booster gives its raw scores.
    """

    def __cinit__(self, model, *, bint raw=False):
        from sapwood._one_row import scorer_parts

        capsule, features, order, needs_offsets, offsets = scorer_parts(model, raw)
        cdef State* state = new State()
        self._state, self._owners = state, (capsule, features)
        self.n_features, self.n_outputs = len(features), len(order)
        state.scorer = scorer_in(capsule)
        state.output = Output.kRawScores if raw else Output.kLinked
        state.needs_offsets, state.offsets = needs_offsets, offsets
        state.order = order
        state.scratch.assign(state.scorer.scratch_size(), NAN)
        state.out.resize(self.n_outputs)

    def __dealloc__(self):
        cdef State* state = <State*>self._state
        del state

    cdef int set_number(self, Py_ssize_t column, double value) except -1 nogil:
        return keep(self, column, checked(self, column).cells().number(column, value))

    cdef int set_integer(self, Py_ssize_t column, int64_t value) except -1 nogil:
        return keep(self, column, checked(self, column).cells().integer(column, value))

    cdef int set_text(self, Py_ssize_t column, const char* utf8, Py_ssize_t size) except -1 nogil:
        if utf8 == NULL:
            return self.set_number(column, NAN)
        cdef string_view text = string_view(utf8, strlen(utf8) if size < 0 else size)
        cdef double* scratch = (<State*>self._state).scratch.data()
        return keep(self, column, checked(self, column).read_text(scratch, column, text))

    cdef int predict(self, double* out, const double* offsets=NULL) except -1 nogil:
        cdef State* state = <State*>self._state
        cdef Py_ssize_t k
        if offsets == NULL and state.needs_offsets:
            raise ValueError("The model was fitted with an offset. Pass this row's offsets.")
        if offsets != NULL and state.offsets == 0:
            raise ValueError("Only a booster takes offsets.")
        for k in range(0 if offsets == NULL else state.offsets):
            if not isfinite(offsets[k]):
                raise ValueError("An offset must be finite.")
        state.scorer.score(state.scratch.data(), state.output, state.out.data(), offsets)
        for k in range(self.n_outputs):
            out[k] = state.out[state.order[k]]
        return 0


cdef inline const RowScorer* checked(Scorer self, Py_ssize_t column) except NULL nogil:
    if not 0 <= column < self.n_features:
        refuse(self, column)
    return (<State*>self._state).scorer


cdef inline int keep(Scorer self, Py_ssize_t column, optional[double] read) except -1 nogil:
    (<State*>self._state).scratch[column] = read.value_or(NAN)
    if not read.has_value():
        refuse(self, column)
    return 0


# A separate function, because one with Python variables takes the GIL on every return.
cdef int refuse(Scorer self, Py_ssize_t column) except -1 with gil:
    if not 0 <= column < self.n_features:
        raise IndexError(f"column is {column}, but the model has {self.n_features} columns.")
    name, kind, *_ = self._owners[1][column]
    raise ValueError(f"column {name!r} held {kind.phrase} in training. Set it to the same.")


cdef class Loss:
    """A booster's `loss`, compiled. Subclass it in Cython, and override `differentiate`."""

    cdef int differentiate(self, const LossRows* rows) except -1 nogil:
        raise NotImplementedError("A subclass of Loss must override differentiate, in Cython.")


@cython.final
cdef class _BoundLoss:
    """A loss with its training rows. The core calls `entry` with this object, without the GIL."""

    cdef readonly object entry
    cdef Loss loss
    cdef object arrays
    cdef LossRows rows

    def __cinit__(self, Loss loss not None, targets, queries):
        y = np.ascontiguousarray(targets.T, np.float64)
        qid = None if queries is None else np.ascontiguousarray(queries, np.uint32)
        self.loss, self.arrays = loss, (y, qid)
        self.rows.n_targets, self.rows.count = y.shape
        self.rows.y = <const double*><size_t>y.ctypes.data
        if qid is not None:
            self.rows.qid = <const uint32_t*><size_t>qid.ctypes.data
        self.entry = PyCapsule_New(<void*>call_loss, NULL, NULL)


cdef int call_loss(
    _BoundLoss bound, const double* scores, size_t size, double* gradients, double* hessians
) except -1 nogil:
    cdef LossRows rows = bound.rows
    rows.n_outputs = size // rows.count
    rows.scores, rows.gradients, rows.hessians = scores, gradients, hessians
    return bound.loss.differentiate(&rows)

# The core's single-row scorer, as the Cython modules see it.

from cpython.pycapsule cimport PyCapsule_GetPointer
from libcpp.optional cimport optional
from libcpp.string_view cimport string_view


cdef extern from "serve/row_scorer.hpp" namespace "sapwood" nogil:
    ctypedef long long Int128

    cdef enum class Output:
        kRawScores
        kLinked

    cdef cppclass CellReader:
        optional[double] number(unsigned feature, double value) const
        optional[double] integer(unsigned feature, Int128 value) const

    cdef cppclass RowScorer:
        const CellReader& cells() const
        size_t scratch_size() const
        optional[double] read_text(double* scratch, unsigned column, string_view text) const
        void score(double* scratch, Output output, double* out, const double* offsets) const


# The scorer in a capsule from `_core.Model.row_scorer`. It lives as long as the capsule.
cdef inline const RowScorer* scorer_in(object capsule) except NULL:
    return <const RowScorer*>PyCapsule_GetPointer(capsule, "sapwood.RowScorer")

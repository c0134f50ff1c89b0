"""A loss and a search that run without the GIL. Build: cythonize -i pricing.pyx"""

from libc.math cimport isfinite, tanh

from sapwood.compiled cimport Loss, LossRows, Scorer


cdef class LogCosh(Loss):
    """Like squared error within `scale` of the target, and like absolute error beyond it."""

    cdef readonly double scale

    def __init__(self, double scale=1):
        self.scale = scale

    cdef int differentiate(self, const LossRows* rows) except -1 nogil:
        cdef Py_ssize_t i
        cdef double slope
        if not (self.scale > 0 and isfinite(self.scale)):
            raise ValueError("scale must be a number above 0.")
        for i in range(rows.count * rows.n_outputs):
            slope = tanh((rows.scores[i] - rows.y[i]) / self.scale)
            rows.gradients[i] = slope * self.scale
            rows.hessians[i] = 1 - slope * slope
        return 0


def best_price(model, str town, long long stock, double low, double high, int steps=1000):
    """The price that earns most, by a model of sales from the columns town, stock and price."""
    cdef Scorer scorer = Scorer(model)
    cdef bytes name = town.encode()
    cdef const char* text = name
    cdef Py_ssize_t size = len(name)
    cdef double price, sales, best = low, most = 0
    cdef int step
    if scorer.n_outputs != 1:
        raise ValueError("The model must predict one number.")
    with nogil:
        scorer.set_text(0, text, size)
        scorer.set_integer(1, stock)
        for step in range(steps + 1):
            price = low + (high - low) * step / steps
            scorer.set_number(2, price)
            scorer.predict(&sales)
            if price * sales > most:
                best, most = price, price * sales
    return best, most

"""Arithmetic that gives the same bits on every processor, which NumPy's does not promise."""

from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int64_t

import numpy as np

from edakit.base._elementary cimport exp_below_zero, log_above_one

ctypedef fused number:
    int64_t
    double


cdef (double, double) _moments(const number[::1] values) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    cdef double origin = values[0], total = 0, squares = 0, deviation
    for i in range(values.shape[0]):
        if number is int64_t or isfinite(values[i]):
            if not count:
                origin = values[i]  # so that equal values have exactly their own mean
            total += values[i] - origin
            count += 1
    if not count or not isfinite(total):
        return origin, 0
    cdef double mean = origin + total / count
    for i in range(values.shape[0]):
        if number is int64_t or isfinite(values[i]):
            deviation = values[i] - mean
            squares += deviation * deviation
    return mean, squares / count


def moments(values):
    """Return the mean and variance of the finite values; if there is none, the first value and 0."""
    return _moments[double](values) if values.dtype.kind == "f" else _moments[int64_t](values)


def exp(const double[::1] x):
    """Return e^x for x <= 0."""
    result = np.empty(x.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t i
    for i in range(x.shape[0]):
        out[i] = exp_below_zero(x[i])
    return result


def log(const double[::1] x):
    """Return the logarithm of numbers that are 0 or above 1e-300."""
    result = np.empty(x.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t i
    for i in range(x.shape[0]):
        out[i] = log_above_one(x[i]) if x[i] >= 1 else -log_above_one(1 / x[i]) if x[i] else -INFINITY
    return result

# exp and log as polynomials. Unlike the C library's, they vectorise, and give the same bits everywhere.

from libc.stdint cimport uint64_t

cdef union _Double:
    double value
    uint64_t bits


cdef inline double exp_below_zero(double x) noexcept nogil:
    """Return e^x for x <= 0, to about 2e-16. Below -708, and for NaN, it is 0."""
    cdef _Double twos, power
    twos.value = x * 1.4426950408889634 + 6755399441055744.0  # rounds to an integer in the lowest bits
    cdef double k = twos.value - 6755399441055744.0
    cdef double r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10, r2 = r * r, r4 = r2 * r2
    power.value = 1 + (r + r2 * (
        1 / 2.0 + r * (1 / 6.0) + r2 * (1 / 24.0 + r * (1 / 120.0))
        + r4 * (1 / 720.0 + r * (1 / 5040.0) + r2 * (1 / 40320.0 + r * (1 / 362880.0)))
        + r4 * r4 * (1 / 3628800.0 + r * (1 / 39916800.0) + r2 * (1 / 479001600.0 + r * (1 / 6227020800.0)))
    ))
    power.bits = (power.bits + (twos.bits << 52)) & -<uint64_t>(x > -708)
    return power.value


cdef inline double log_above_one(double x) noexcept nogil:
    """Return the logarithm of a finite x >= 1, to about 2e-16. For 0 it is some finite number."""
    cdef _Double mantissa, twos
    mantissa.value = x
    cdef uint64_t exponent = (mantissa.bits + 0x00095F619980C433ULL) >> 52  # leaves a mantissa near 1
    mantissa.bits -= (exponent - 1023) << 52
    twos.bits = exponent | 0x4330000000000000ULL
    cdef double s = (mantissa.value - 1) / (mantissa.value + 1), z = s * s, z2 = z * z, z4 = z2 * z2
    return (twos.value - 4503599627371519.0) * 0.6931471805599453 + 2 * (s + s * z * (
        1 / 3.0 + z * (1 / 5.0) + z2 * (1 / 7.0 + z * (1 / 9.0))
        + z4 * (1 / 11.0 + z * (1 / 13.0) + z2 * (1 / 15.0 + z * (1 / 17.0)) + z4 * (1 / 19.0))
    ))


cdef inline double random_log(uint64_t bits, double logistic) noexcept nogil:
    """Return log(u / (1 - logistic * u)) for the uniform u between 0 and 1 that random `bits` give."""
    cdef _Double above_one
    above_one.bits = bits >> 12 | 0x3FF0000000000001ULL
    cdef double u = above_one.value - 1
    return log_above_one(u / (1 - logistic * u) * 2.0**60) - 60 * 0.6931471805599453

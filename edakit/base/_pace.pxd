# Lets a kernel without the GIL consult edakit.base.halt. The kernel adds up its `work`, in units of
# roughly a nanosecond, and takes the GIL only when enough has passed.

cdef enum:
    WORK_BETWEEN_POLLS = 2000000


cdef inline bint _poll(bint abandon) except -1 with gil:
    from edakit.base import halt
    if abandon:
        halt.check()
    return not abandon and halt.due()


cdef inline bint _lapsed(Py_ssize_t* work, Py_ssize_t amount) noexcept nogil:
    work[0] += amount
    if work[0] < WORK_BETWEEN_POLLS:
        return False
    work[0] = 0
    return True


cdef inline bint halt_due(Py_ssize_t* work, Py_ssize_t amount) except -1 nogil:
    """For kernels whose unfinished work is worth keeping."""
    return _lapsed(work, amount) and _poll(False)


cdef inline bint check_halt(Py_ssize_t* work, Py_ssize_t amount) except -1 nogil:
    """For all others: raises Halted."""
    return _lapsed(work, amount) and _poll(True)

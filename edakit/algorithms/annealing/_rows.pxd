# The kernels' view of `Rows` (rows.py): what setting a bit adds to the fields of the others.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uintptr_t

from edakit.base._pace cimport check_halt

ctypedef fused number:
    int16_t
    int32_t
    double

cdef enum:
    CACHE_LINE = 64  # bytes

cdef struct RowsView:
    Py_ssize_t n
    Py_ssize_t width  # of a row of the matrix; 0 if the rows are lists
    bint is_narrow  # whether the matrix has 8 bits an entry, and not the type of the fields
    const void* fields  # at all zeros
    const void* entries
    const int64_t* starts  # of the lists
    const int32_t* variables
    Py_ssize_t fixed_work  # nanoseconds of a row, besides one for each entry of a list


cdef inline const void* address(array) except? NULL:
    return <const void*><uintptr_t>array.__array_interface__["data"][0]


cdef inline RowsView view_of(rows) except *:
    """The view is valid as long as the `rows` live."""
    cdef RowsView view
    view.n = rows.n
    view.fields = address(rows.fields)
    view.entries = address(rows.entries)
    view.is_narrow = rows.entries.itemsize == 1
    view.fixed_work = rows.fixed_work
    if rows.lists is None:
        view.width = rows.entries.shape[1]
        view.starts = NULL
        view.variables = NULL
    else:
        view.width = 0
        view.starts = <const int64_t*>address(rows.lists.starts)
        view.variables = <const int32_t*>address(rows.lists.items)
    return view


cdef inline void* aligned(uint8_t[::1] room) noexcept:
    """Return the first cache line that begins in the `room`."""
    return &room[-<uintptr_t>&room[0] % CACHE_LINE]


cdef inline Py_ssize_t add_row(const RowsView* rows, Py_ssize_t bit, number sign,
                               number* fields) noexcept nogil:
    """Add the row of a `bit` that was set (`sign` 1) or cleared (-1). Return about the nanoseconds."""
    cdef const number* entries = <const number*>rows.entries
    cdef const int8_t* narrow_entries = <const int8_t*>rows.entries
    cdef const int32_t* variables = rows.variables
    cdef Py_ssize_t width = rows.width
    cdef Py_ssize_t i, first, last
    if not width:
        first = rows.starts[bit]
        last = rows.starts[bit + 1]
        for i in range(first, last):
            fields[variables[i]] += sign * entries[i]
        return rows.fixed_work + last - first
    first = bit * width
    if rows.is_narrow:
        for i in range(width):
            fields[i] += sign * narrow_entries[first + i]
    else:
        for i in range(width):
            fields[i] += sign * entries[first + i]
    return rows.fixed_work


cdef inline Py_ssize_t set_fields(const RowsView* rows, const uint8_t* x, number* fields,
                                  double* score) except -1 nogil:
    """Write the `fields` at the point `x`, and its `score` against all zeros. Return the work."""
    cdef Py_ssize_t bit, row_work
    cdef Py_ssize_t work = 4 * rows.n
    cdef Py_ssize_t unpolled = 0
    score[0] = 0
    for bit in range(rows.n):
        fields[bit] = (<const number*>rows.fields)[bit]
    for bit in range(rows.n):
        if x[bit]:
            score[0] += fields[bit]
            row_work = add_row(rows, bit, <number>1, fields)
            work += row_work
            check_halt(&unpolled, 10 + row_work)
    return work

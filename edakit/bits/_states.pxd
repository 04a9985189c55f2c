# Variables with any number of states in a packed population. Each takes some rows, the highest digit first.
#
# A table on a few such variables is *padded* if each has as many states as its digits can spell. It is
# then a table on their rows, and the look-ups of `_logic` apply.

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from edakit.bits._words cimport append_bits, word

cdef struct Layout:  # the arrays of a `Space`
    const int64_t* states
    const int64_t* starts


cdef inline Py_ssize_t n_digits(const Layout* layout, Py_ssize_t variable) noexcept nogil:
    return layout.starts[variable + 1] - layout.starts[variable]


cdef inline Py_ssize_t list_rows(const Layout* layout, const int32_t* variables, Py_ssize_t size,
                                 int32_t* rows, Py_ssize_t max_rows) noexcept nogil:
    """Return how many rows the variables take, and list the first `max_rows` of them."""
    cdef Py_ssize_t position, row, n_rows = 0
    for position in range(size):
        for row in range(layout.starts[variables[position]], layout.starts[variables[position] + 1]):
            if n_rows < max_rows:
                rows[n_rows] = row
            n_rows += 1
    return n_rows


cdef inline void padded_cells(const Layout* layout, const int32_t* variables, Py_ssize_t size,
                              int32_t* places) noexcept nogil:
    """Find the place of each cell of the variables' table in the padded table."""
    cdef Py_ssize_t position, cell, n_cells = 1
    cdef int32_t state, padded_stride = 1
    places[0] = 0
    for position in range(size - 1, -1, -1):
        for state in range(1, layout.states[variables[position]]):
            for cell in range(n_cells):
                places[state * n_cells + cell] = places[cell] + state * padded_stride
        n_cells *= layout.states[variables[position]]
        padded_stride <<= n_digits(layout, variables[position])


cdef inline void state_cells(const Layout* layout, const int32_t* variables, Py_ssize_t size,
                             const word* column, Py_ssize_t stride, uint32_t* cells) noexcept nogil:
    """Find the table index of each of the 64 individuals in one `column` of words."""
    cdef uint32_t earlier[64]
    cdef uint32_t n_missing  # the states that the digits could spell, but the variable lacks
    cdef Py_ssize_t position, variable, row, lane
    memset(cells, 0, 64 * sizeof(uint32_t))
    for position in range(size):
        variable = variables[position]
        n_missing = (1 << n_digits(layout, variable)) - layout.states[variable] if position else 0
        if n_missing:
            for lane in range(64):
                earlier[lane] = cells[lane]
        for row in range(layout.starts[variable], layout.starts[variable + 1]):
            append_bits(cells, column[row * stride])
        if n_missing:
            for lane in range(64):
                cells[lane] -= n_missing * earlier[lane]

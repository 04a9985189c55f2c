# The kernels' view of `Sides` (sides.py), and of a point that keeps it up to date.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from edakit.algorithms.annealing._rows cimport address
from edakit.bits._random cimport next_below

cdef struct Row:
    int64_t low, high, activity
    int64_t start, middle, stop  # its items in `order`: flipping one before the middle lowers the activity

cdef struct Item:  # a variable in a row
    int64_t coefficient
    int32_t variable, row

cdef struct Point:
    Py_ssize_t n, n_rows
    uint8_t* x
    Row* rows
    const Item* items  # by row
    const int64_t* column_starts
    const int64_t* columns  # the items of each variable, those of equalities first
    int64_t* order  # the items of each row, by their side
    int64_t* places  # of each item in the `order`


cdef inline Point point_in(sides, room, uint8_t* x) except *:
    """Return the point `x`. It is valid as long as the `sides` and their `room` live."""
    rows, order, places = room
    cdef Point point = Point(
        sides.n, len(rows), x, <Row*>address(rows), <const Item*>address(sides.items),
        <const int64_t*>address(sides.column_starts), <const int64_t*>address(sides.columns),
        <int64_t*>address(order), <int64_t*>address(places),
    )
    cdef Py_ssize_t number, item
    cdef Row* row
    with nogil:
        for number in range(point.n_rows):
            row = &point.rows[number]
            for item in range(row.start, row.stop):
                point.order[item] = point.places[item] = item
                row.activity += point.items[item].coefficient * x[point.items[item].variable]
                if change_of(&point, item) < 0:
                    _put(&point, item, row.middle)
                    row.middle += 1
    return point


cdef inline int64_t change_of(const Point* point, Py_ssize_t item) noexcept nogil:
    """Return what flipping the variable of an item adds to the activity of its row."""
    return point.items[item].coefficient * (1 - 2 * point.x[point.items[item].variable])


cdef inline int64_t excess(const Row* row, int64_t activity) noexcept nogil:
    """Return how far an activity is outside the bounds of a row."""
    return max(activity - row.high, row.low - activity, 0)


cdef inline Py_ssize_t draw_item(const Point* point, const Row* row, bint lowers,
                                 uint64_t* seed) noexcept nogil:
    """Return a random item of a row whose flip lowers the activity, or else raises it. Or -1, if none."""
    cdef int64_t first = row.start if lowers else row.middle
    cdef int64_t count = row.middle - row.start if lowers else row.stop - row.middle
    return point.order[first + next_below(seed, count)] if count else -1


cdef inline void _put(Point* point, Py_ssize_t item, Py_ssize_t place) noexcept nogil:
    """Let an item change places with the one at a `place` in the order."""
    cdef Py_ssize_t other = point.order[place]
    point.order[point.places[item]] = other
    point.places[other] = point.places[item]
    point.order[place] = item
    point.places[item] = place


cdef inline Py_ssize_t flip(Point* point, Py_ssize_t variable) noexcept nogil:
    """Flip a variable, and return the number of its rows."""
    cdef Py_ssize_t i, item
    cdef int64_t change
    cdef Row* row
    for i in range(point.column_starts[variable], point.column_starts[variable + 1]):
        item = point.columns[i]
        row = &point.rows[point.items[item].row]
        change = change_of(point, item)
        row.activity += change
        _put(point, item, row.middle - (change < 0))
        row.middle += -1 if change < 0 else 1
    point.x[variable] ^= 1
    return point.column_starts[variable + 1] - point.column_starts[variable]

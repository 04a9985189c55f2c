"""Turns text into numbers and back. ``#`` starts a comment, and so does a ``c`` at the start of a line."""

from cpython.mem cimport PyMem_Free
from libc.math cimport isfinite
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, strchr, strlen, strncmp

cdef extern from "Python.h":
    double PyOS_string_to_double(const char* text, char** end, void* overflow_error) except? -1
    char* PyOS_double_to_string(double value, char style, int precision, int flags, int* kind) except NULL
    int Py_DTSF_ADD_DOT_0

cdef enum:
    INTEGER = 0
    REAL = 1
    HUGE = 2
    WORD = 3

cdef enum:  # as `Role` in opb.py
    NUMBER = 0
    NAME = 1
    NEGATED = 2
    AT_LEAST = 3
    EQUAL = 4
    AT_MOST = 5
    END = 6
    MIN = 7
    MAX = 8
    OTHER = 9


cdef inline bint _is_digit(uint8_t character) noexcept:
    return c"0" <= character <= c"9"


cdef inline int _classify(const uint8_t* start, const uint8_t* stop, int64_t* value) except -1:
    """Return the kind of a token, and store its value if it is a number."""
    cdef const uint8_t* digits = start + (start[0] == c"-" or start[0] == c"+")
    cdef const uint8_t* here = digits
    cdef uint64_t size = 0
    cdef bint overflows = False
    cdef char* end
    while _is_digit(here[0]):
        overflows |= size > INT64_MAX // 10
        size = 10 * size + (here[0] - c"0")
        here += 1
    if here == digits and not (here[0] == c"." and _is_digit(here[1])):
        return WORD
    if here == stop and not overflows and size <= INT64_MAX:
        value[0] = -<int64_t>size if start[0] == c"-" else <int64_t>size
        return INTEGER
    cdef double real = PyOS_string_to_double(<const char*>start, &end, NULL)
    if <const uint8_t*>end != stop or not isfinite(real):
        return WORD
    (<double*>value)[0] = real
    return HUGE if here == stop else REAL


def tokenize(bytes text, uint8_t[::1] kinds, int64_t[::1] values, int32_t[::1] lines):
    """Describe each token of `text`, which holds no NUL, and return their number.

    The value of a word is its position. That of a real or a huge integer is the bits of a double.
    """
    cdef const uint8_t* first = text
    cdef const uint8_t* here = first
    cdef const uint8_t* start
    cdef Py_ssize_t count = 0
    cdef int32_t line = 1
    while here[0]:
        if here[0] <= c" ":
            line += here[0] == c"\n"
            here += 1
        elif here[0] == c"#" or here[0] == c"c" and (count == 0 or lines[count - 1] != line):
            while here[0] and here[0] != c"\n":
                here += 1
        else:
            start = here
            while here[0] > c" ":
                here += 1
            values[count], lines[count] = start - first, line
            kinds[count] = _classify(start, here, &values[count])
            count += 1
    return count


cdef inline bint _starts_name(uint8_t character) noexcept:
    return c"a" <= character | 32 <= c"z" or character == c"_"


cdef inline bint _continues_name(uint8_t character) noexcept:
    if _is_digit(character) or _starts_name(character):
        return True
    return character > c" " and strchr("[](){}.,#^$@'", character) != NULL


cdef inline const uint8_t* _next_in_opb(const uint8_t* here, int32_t* line, int previous) noexcept:
    """Skip to the next token. A ``*`` after a number or a name multiplies; any other starts a comment."""
    cdef bint may_multiply = previous <= NEGATED
    while here[0] and (here[0] <= c" " or here[0] == c"*"):
        if here[0] == c"\n":
            line[0] += 1
            may_multiply = False
        if here[0] == c"*" and not may_multiply:
            while here[0] and here[0] != c"\n":
                here += 1
        else:
            here += 1
    return here


cdef inline int _opb_role(const uint8_t* start, const uint8_t** stop) noexcept:
    """Return the role of the token at `start`, and store where it stops."""
    cdef const uint8_t* here = start + 1
    cdef int role = OTHER
    if start[0] == c";":
        role = END
    elif start[0] == c"=":
        role = EQUAL
    elif (start[0] == c">" or start[0] == c"<") and start[1] == c"=":
        role = AT_LEAST if start[0] == c">" else AT_MOST
        here += 1
    elif start[0] == c"m" and not (
        strncmp(<const char*>start, "min:", 4) and strncmp(<const char*>start, "max:", 4)
    ):
        role = MIN if start[1] == c"i" else MAX
        here += 3
    elif _starts_name(start[start[0] == c"~"]):
        role = NEGATED if start[0] == c"~" else NAME
        while _continues_name(here[0]):
            here += 1
    else:
        role = NUMBER  # unless `_classify` finds otherwise
        while here[0] > c" " and here[0] != c";" and here[0] != c"*":
            here += 1
    stop[0] = here
    return role


def count_opb(bytes text):
    """Return how many tokens `tokenize_opb` finds."""
    cdef int32_t line = 1
    cdef const uint8_t* here = _next_in_opb(text, &line, END)
    cdef Py_ssize_t count = 0
    cdef int role
    while here[0]:
        role = _opb_role(here, &here)
        here = _next_in_opb(here, &line, role)
        count += 1
    return count


def tokenize_opb(
    bytes text, uint8_t[::1] kinds, int64_t[::1] values, int32_t[::1] lines, uint8_t[::1] roles,
    int32_t[::1] lengths,
):
    """Like `tokenize`, for the format OPB. The position and the length of a name leave out any ``~``."""
    cdef const uint8_t* first = text
    cdef const uint8_t* here = first
    cdef const uint8_t* start
    cdef int32_t line = 1
    cdef int role = END
    cdef Py_ssize_t i
    for i in range(len(kinds)):
        start = _next_in_opb(here, &line, role)
        role = _opb_role(start, &here)
        start += role == NEGATED
        values[i], lines[i], lengths[i] = start - first, line, here - start
        kinds[i] = _classify(start, here, &values[i]) if role == NUMBER else WORD
        roles[i] = OTHER if role == NUMBER and kinds[i] == WORD else role


cdef inline uint8_t* _put_integer(uint8_t* here, int64_t value) noexcept:
    cdef uint64_t size = -<uint64_t>value if value < 0 else <uint64_t>value
    cdef uint8_t digits[20]
    cdef int count = 0
    here[0] = c"-"
    here += value < 0
    while size or not count:
        digits[count] = c"0" + size % 10
        size //= 10
        count += 1
    for count in range(count - 1, -1, -1):
        here[0] = digits[count]
        here += 1
    return here


cdef inline uint8_t* _put_real(uint8_t* here, double value) except NULL:
    """Write the shortest digits that are read as the same double, and never as an integer."""
    cdef char* digits = PyOS_double_to_string(value, c"r", 0, Py_DTSF_ADD_DOT_0, NULL)
    cdef size_t length = strlen(digits)
    memcpy(here, digits, length)
    PyMem_Free(digits)
    return here + length


def join(const uint8_t[::1] kinds, const int64_t[::1] values, const uint8_t[::1] gaps, uint8_t[::1] text):
    """Write numbers, each followed by its character in `gaps`, and return the length of the `text`.

    It must have room for 25 characters a number.
    """
    cdef uint8_t* here = &text[0]
    cdef Py_ssize_t i
    for i in range(len(kinds)):
        if kinds[i] == REAL:
            here = _put_real(here, (<const double*>&values[i])[0])
        else:
            here = _put_integer(here, values[i])
        here[0] = gaps[i]
        here += 1
    return here - &text[0]

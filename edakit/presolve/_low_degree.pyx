"""Removes nodes from a cut problem, which maximises the weight of the edges between zeros and ones.

Node ``n``, the ground, is always 0, so an edge to it is a field. A literal is ``2 * node + is_negated``.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport llabs

from edakit.base._pace cimport check_halt
from edakit.bits._words cimport word

ctypedef fused number:
    int64_t
    double

cdef enum:
    NONE = -1
    LINKS_PER_CHANGE = 8  # a long list is read again only after this share of it has changed
    MAX_READS = 24  # of a link on average: long chains of merges could otherwise take quadratic time
    LINK_WORK = 10  # nanoseconds

cdef struct Link:  # one direction of an edge, in the list of the node that it leaves
    int64_t weight
    int32_t other
    int32_t next

cdef struct Node:
    int64_t field
    int32_t first  # link
    int32_t degree  # without the field, when the list was last tidied
    int32_t n_changes  # since then
    int32_t link_here  # from the node that is being tidied
    int32_t number  # in the smaller problem
    uint8_t is_removed
    uint8_t is_waiting

LINK_BYTES = sizeof(Link)
NODE_BYTES = sizeof(Node)


def survey(const int32_t[:, ::1] ends, const number[::1] couplings, const number[::1] linear,
           number[::1] fields):
    """Return how many nodes can be removed at once, and fill the `fields`, which must be zeros.

    As ``2 x y = x + y - [x != y]``, twice the score is a cut whose edges weigh minus the couplings.
    """
    cdef double[:, ::1] tallies = np.zeros((linear.shape[0], 3))
    cdef double* tally  # of the sizes of a node's weights: their sum, the largest, and their number
    cdef double size
    cdef Py_ssize_t pair, side, node
    cdef Py_ssize_t n_removable = 0, work = 0
    with nogil:
        for pair in range(ends.shape[0]):
            size = abs(<double>couplings[pair])
            for side in range(2):
                fields[ends[pair, side]] += couplings[pair]
                tally = &tallies[ends[pair, side], 0]
                tally[0] += size
                tally[1] = max(tally[1], size)
                tally[2] += size > 0
            check_halt(&work, 5)
        for node in range(linear.shape[0]):
            # A symmetric problem summed the same floats in the same order, so they cancel exactly.
            fields[node] += 2 * linear[node]
            size = abs(<double>fields[node])
            tally = &tallies[node, 0]
            n_removable += tally[2] + (size > 0) <= 3 or 2 * max(tally[1], size) >= tally[0] + size
    return n_removable


@cython.final
cdef class Graph:
    """Lists of links, in which parallel ones and those to removed nodes stay until a list is tidied.

    Each row of `steps` has a removed node, and three literals whose majority is its best value.
    """

    cdef readonly int64_t constant  # what the removed nodes add to the score of all zeros
    cdef readonly Py_ssize_t n_steps
    cdef int32_t[:, ::1] steps
    cdef int32_t[::1] waiting  # a stack of the nodes to look at
    cdef object storage
    cdef Node* nodes
    cdef Link* links
    cdef int32_t ground
    cdef int32_t first_free  # of the links that have been released
    cdef Py_ssize_t n_touched  # the links from here on have never been used
    cdef Py_ssize_t n_spare
    cdef Py_ssize_t n_waiting
    cdef Py_ssize_t reads_left
    cdef Py_ssize_t work

    def __init__(self, neighbours, const int64_t[::1] weights, const int64_t[::1] fields,
                 Py_ssize_t max_links, int32_t[:, ::1] steps):
        cdef const int64_t[::1] starts = neighbours.starts
        cdef const int32_t[::1] others = neighbours.items
        cdef Py_ssize_t n = fields.shape[0]
        cdef uint8_t[::1] node_bytes = np.empty(n * sizeof(Node), np.uint8)
        cdef uint8_t[::1] link_bytes = np.empty(max_links * sizeof(Link), np.uint8)
        cdef Py_ssize_t node, link
        self.storage = node_bytes, link_bytes
        self.nodes = <Node*>&node_bytes[0]
        self.links = <Link*>&link_bytes[0]
        self.steps = steps
        self.waiting = np.empty(n, np.int32)
        self.ground = n
        self.first_free = NONE
        self.n_touched = others.shape[0]
        self.n_spare = max_links - others.shape[0]
        self.reads_left = MAX_READS * (n + others.shape[0])
        with nogil:
            for node in range(n):
                self.nodes[node] = Node(
                    field=fields[node], first=NONE, degree=0, n_changes=1, link_here=NONE, number=NONE,
                    is_removed=False, is_waiting=False,
                )
                for link in range(starts[node + 1] - 1, starts[node] - 1, -1):
                    self.links[link] = Link(weights[link], others[link], self.nodes[node].first)
                    self.nodes[node].first = link
                check_halt(&self.work, LINK_WORK * (1 + starts[node + 1] - starts[node]))

    def reduce(self):
        """Remove nodes until none can be."""
        cdef Py_ssize_t n_before = -1
        cdef int32_t node
        with nogil:
            while self.n_steps > n_before and self.reads_left > 0:
                n_before = self.n_steps
                self.reads_left -= self.ground // 8  # nodes are read in order, which is much faster
                for node in range(self.ground):
                    if self.nodes[node].n_changes and not self.nodes[node].is_removed:
                        self.look_at(node)
                    while self.n_waiting:
                        self.n_waiting -= 1
                        self.look_at(self.waiting[self.n_waiting])

    def write_rest(self, int32_t[::1] kept, int64_t[::1] fields, int32_t[:, ::1] ends, int64_t[::1] weights):
        """Number the nodes left breadth first, so that neighbours are close. Return the number of edges."""
        cdef int32_t root, link, other
        cdef Py_ssize_t n_numbered = 0, n_written = 0, n_edges = 0
        with nogil:
            for root in range(self.ground):
                if self.nodes[root].is_removed or self.nodes[root].number != NONE:
                    continue
                self.nodes[root].number = n_numbered
                kept[n_numbered] = root
                n_numbered += 1
                while n_written < n_numbered:
                    self.tidy(kept[n_written])
                    fields[n_written] = self.nodes[kept[n_written]].field
                    link = self.nodes[kept[n_written]].first
                    while link != NONE:
                        other = self.links[link].other
                        if self.nodes[other].number == NONE:
                            self.nodes[other].number = n_numbered
                            kept[n_numbered] = other
                            n_numbered += 1
                        if self.nodes[other].number > n_written:
                            ends[n_edges, 0] = n_written
                            ends[n_edges, 1] = self.nodes[other].number
                            weights[n_edges] = self.links[link].weight
                            n_edges += 1
                        link = self.links[link].next
                    check_halt(&self.work, LINK_WORK * (1 + self.nodes[kept[n_written]].degree))
                    n_written += 1
        return n_edges

    cdef int look_at(self, int32_t node) except -1 nogil:
        """Remove the node if a rule allows."""
        cdef Node* own = &self.nodes[node]
        cdef Link heaviest = Link(own.field, self.ground, NONE)
        cdef int64_t total = llabs(own.field)
        cdef int32_t link
        own.is_waiting = False
        if self.reads_left <= 0:
            return 0
        self.tidy(node)
        link = own.first
        while link != NONE:
            total += llabs(self.links[link].weight)
            if llabs(self.links[link].weight) > llabs(heaviest.weight):
                heaviest = self.links[link]
            link = self.links[link].next
        if self.n_spare < 2 * own.degree:
            own.n_changes = 1  # the next round will have released links
        elif 2 * llabs(heaviest.weight) >= total:  # as always with two edges or fewer
            self.follow(node, heaviest)
        elif own.degree + (own.field != 0) == 3:
            self.replace_star(node)
        check_halt(&self.work, 3 * LINK_WORK * (1 + own.degree))
        return 0

    cdef void follow(self, int32_t node, Link leader) noexcept nogil:
        """Satisfy an edge that outweighs the node's others together, and hand those to its other end."""
        cdef bint is_opposite = leader.weight > 0
        cdef int32_t literal = 2 * leader.other + is_opposite
        cdef Link edge = Link(self.nodes[node].field, self.ground, self.nodes[node].first)
        while True:
            if is_opposite:
                self.constant += edge.weight
            if edge.other != leader.other:
                self.connect(leader.other, edge.other, -edge.weight if is_opposite else edge.weight)
            if edge.next == NONE:
                break
            edge = self.links[edge.next]
        self.remove(node, literal, literal, literal)

    cdef void replace_star(self, int32_t node) noexcept nogil:
        """Replace three edges, of which none outweighs the other two, by a triangle of their ends."""
        cdef Link rays[3]
        cdef Link one, two
        cdef int32_t literals[3]
        cdef int32_t link = self.nodes[node].first
        cdef int64_t size
        cdef Py_ssize_t ray
        rays[2] = Link(self.nodes[node].field, self.ground, NONE)
        for ray in range(self.nodes[node].degree):
            rays[ray] = self.links[link]
            link = rays[ray].next
        self.constant += max(0, rays[0].weight + rays[1].weight + rays[2].weight)
        for ray in range(3):
            one = rays[(ray + 1) % 3]
            two = rays[(ray + 2) % 3]
            # The node gives up the ray that is outvoted, which the two sides that meet there add up to.
            size = (llabs(one.weight) + llabs(two.weight) - llabs(rays[ray].weight)) // 2
            self.connect(one.other, two.other, -size if (one.weight > 0) == (two.weight > 0) else size)
            literals[ray] = 2 * rays[ray].other + (rays[ray].weight > 0)
        self.remove(node, literals[0], literals[1], literals[2])

    cdef void remove(self, int32_t node, int32_t first, int32_t second, int32_t third) noexcept nogil:
        """Record the node as the majority of three literals, and tell its neighbours."""
        cdef Node* own = &self.nodes[node]
        self.steps[self.n_steps, 0] = node
        self.steps[self.n_steps, 1] = first
        self.steps[self.n_steps, 2] = second
        self.steps[self.n_steps, 3] = third
        self.n_steps += 1
        own.is_removed = True
        while own.first != NONE:
            self.note_change(self.links[own.first].other)
            self.release(&own.first)

    cdef void note_change(self, int32_t node) noexcept nogil:
        cdef Node* own = &self.nodes[node]
        own.n_changes += 1
        # A node of degree 0 has not been looked at yet: the round will come to it.
        if not own.is_waiting and 0 < own.degree <= LINKS_PER_CHANGE * <int64_t>own.n_changes:
            own.is_waiting = True
            self.waiting[self.n_waiting] = node
            self.n_waiting += 1

    cdef void connect(self, int32_t one, int32_t two, int64_t weight) noexcept nogil:
        if one == self.ground or two == self.ground:
            self.nodes[min(one, two)].field += weight
        else:
            self.add_link(one, two, weight)
            self.add_link(two, one, weight)

    cdef void add_link(self, int32_t node, int32_t other, int64_t weight) noexcept nogil:
        cdef int32_t link = self.first_free
        if link == NONE:
            link = self.n_touched
            self.n_touched += 1
        else:
            self.first_free = self.links[link].next
        self.n_spare -= 1
        self.links[link] = Link(weight, other, self.nodes[node].first)
        self.nodes[node].first = link

    cdef void release(self, int32_t* place) noexcept nogil:
        """Take the link that `place` names out of its list."""
        cdef int32_t link = place[0]
        place[0] = self.links[link].next
        self.links[link].next = self.first_free
        self.first_free = link
        self.n_spare += 1

    cdef void tidy(self, int32_t node) noexcept nogil:
        """Add up the node's parallel links, and drop those that weigh nothing or lead to a removed node."""
        cdef Node* own = &self.nodes[node]
        cdef int32_t* place = &own.first
        cdef Link* link
        cdef Node* other
        while place[0] != NONE:
            link = &self.links[place[0]]
            other = &self.nodes[link.other]
            self.reads_left -= 1
            if other.is_removed:
                self.release(place)
            elif other.link_here != NONE:
                self.links[other.link_here].weight += link.weight
                self.release(place)
            else:
                other.link_here = place[0]
                place = &link.next
        own.degree = own.n_changes = 0
        place = &own.first
        while place[0] != NONE:
            link = &self.links[place[0]]
            self.nodes[link.other].link_here = NONE
            if link.weight == 0:
                self.release(place)
            else:
                own.degree += 1
                place = &link.next


def fill_in(const int32_t[:, ::1] steps, word[:, ::1] words):
    """Give the removed nodes their best values, the last one first. The `words` have a row for the ground."""
    cdef word votes[3]
    cdef int32_t literal
    cdef Py_ssize_t step, column, voter
    with nogil:
        for step in range(steps.shape[0] - 1, -1, -1):
            for column in range(words.shape[1]):
                for voter in range(3):
                    literal = steps[step, 1 + voter]
                    votes[voter] = words[literal >> 1, column] ^ -<word>(literal & 1)
                words[steps[step, 0], column] = votes[0] & votes[1] | votes[2] & (votes[0] | votes[1])

"""Exact moves on variables with any number of states.

A move gathers a *region* around a random variable, and gives each of its variables a few *options*. It
plans to eliminate them, the smallest table first, and holds one at its state whenever all tables would be too
large. Bucket elimination (Dechter 1999) then finds the best options of all the others together.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from edakit.base._pace cimport halt_due
from edakit.bits._random cimport next_below
from edakit.bits._words cimport lowest_bit, word
from edakit.problems._changes cimport (
    Lists, Point, View, change, fields_of, load, n_states, open_lists, open_view, point_in, store,
)

cdef enum:
    MAX_OPTIONS = 64
    MAX_BITS = 20  # of a table, and so the most variables in it
    UNIT = 16  # the sizes of tables are planned in this part of a bit
    NONE = -1
    FUSION_RIVALS = 3
    # The messages of a move have room for so many of the largest size, and so many cells for each node.
    WIDE_TABLES = 64
    CELLS_PER_NODE = 256

# The options of a move. Each variable also has its own state.
cdef enum:
    LIKELY = 0  # its states of the highest fields
    EXPANSION = 1  # one state, the same for all (Boykov et al. 2001)
    FUSION = 2  # its state in another point (Lempitsky et al. 2010)

# How a table is looked up.
cdef enum:
    BY_OPTIONS = 0  # a message
    BY_STATES = 1
    BY_DIFFERENCE = 2  # a pair of the kind EQUAL, whose strides give the difference of its states

cdef struct Plan:
    int kind
    Py_ssize_t n_options  # for LIKELY
    Py_ssize_t state  # for EXPANSION
    int32_t* partner  # for FUSION; the states that have been tried are replaced by the own
    Py_ssize_t max_size  # of the region
    Py_ssize_t max_weight
    Py_ssize_t n_rivals  # of which the heaviest is held; with 0 it is the farthest of all

# A variable of the region.
cdef struct Node:
    int32_t variable, n_options
    int32_t own_weight  # the logarithm of `n_options`, in UNITs and rounded up
    int32_t weight  # the same for its table, if it were eliminated now
    int32_t earlier, later  # among the nodes of that weight
    int32_t place  # among the open nodes, or NONE once it is held or planned
    int32_t rank  # in the order of elimination, or NONE
    int32_t first_message, next_message  # the first that its bucket gets; the one after its own
    int32_t n_axes  # of its message
    int32_t axes[MAX_BITS]
    int64_t start  # of its message and its choices
    int64_t stride  # in the table being added
    bint is_axis  # of the joint table
    int32_t pick
    int32_t options[MAX_OPTIONS]

cdef struct Move:
    View view
    Point point
    Lists uses
    uint64_t seed
    int64_t work
    Node* nodes
    Py_ssize_t n_nodes, n_open, n_planned, width
    int32_t* node_of  # for each variable, or NONE
    int32_t* queue  # of the variables that were reached
    int32_t* open
    int32_t* order
    word* links  # a row of `width` words for each node
    int32_t heads[MAX_BITS * UNIT + 1]  # the first open node of each weight
    Py_ssize_t lightest
    int64_t* messages
    uint8_t* choices
    Py_ssize_t max_cells  # of all messages
    # The joint table of the bucket being eliminated. Its first axis changes fastest.
    int64_t* joint
    int64_t* places
    int32_t axes[MAX_BITS]
    Py_ssize_t n_axes, size

cdef int32_t WEIGHTS[MAX_OPTIONS + 1]
for _count in range(1, MAX_OPTIONS + 1):
    WEIGHTS[_count] = (int(_count) ** UNIT - 1).bit_length()

cdef int32_t REACHED = -2  # in `node_of`: a variable that is in the queue, but has no node


cdef inline Py_ssize_t _term_of(const Move* move, Py_ssize_t use) noexcept nogil:
    return move.view.owners[move.uses.items[use]]


cdef inline void _add_likely(Move* move, Node* node, Py_ssize_t n_options) noexcept nogil:
    """Add the other states of the highest fields, by insertion. A random start varies the ties."""
    cdef const int64_t* fields = fields_of(&move.view, &move.point, node.variable)
    cdef Py_ssize_t size = n_states(&move.view, node.variable), state = next_below(&move.seed, size), place
    for _ in range(size):
        state = state + 1 if state + 1 < size else 0
        place = node.n_options
        if state == node.options[0]:
            continue
        if place < n_options:
            node.n_options += 1
        elif fields[state] > fields[node.options[place - 1]]:
            place -= 1
        else:
            continue
        while size > n_options and place > 1 and fields[state] > fields[node.options[place - 1]]:
            node.options[place] = node.options[place - 1]
            place -= 1
        node.options[place] = state
    move.work += 3 * size


cdef inline void _reach(Move* move, const Plan* plan, Py_ssize_t variable) noexcept nogil:
    """Give a variable a node, if it has a choice."""
    cdef Node* node = &move.nodes[move.n_nodes]
    cdef Py_ssize_t other, own = move.point.x[variable]
    node.variable, node.options[0], node.n_options = variable, own, 1
    if plan.kind == LIKELY:
        _add_likely(move, node, plan.n_options)
    else:
        other = plan.state if plan.kind == EXPANSION else plan.partner[variable]
        node.options[1] = other
        node.n_options += other != own and other < n_states(&move.view, variable)
    move.node_of[variable] = REACHED
    if node.n_options > 1:
        # The first of equal options wins, so a random one there lets the moves walk on plateaus.
        other = next_below(&move.seed, node.n_options)
        node.options[0], node.options[other] = node.options[other], own
        node.own_weight = node.weight = WEIGHTS[node.n_options]
        node.rank = node.first_message = NONE
        node.stride, node.is_axis = 0, False
        move.node_of[variable] = move.n_nodes
        move.n_nodes += 1


cdef Py_ssize_t _gather(Move* move, const Plan* plan, Py_ssize_t centre) noexcept nogil:
    """Make the nodes, breadth first from the `centre`. Return how many variables were reached."""
    cdef const Lists* scopes = &move.view.scopes
    cdef Py_ssize_t n_done = 0, n_reached = 1, first, n_uses, turn, use, term, item, variable
    move.n_nodes, move.queue[0] = 0, centre
    _reach(move, plan, centre)
    while n_done < n_reached < min(plan.max_size, move.view.n):
        first = move.uses.starts[move.queue[n_done]]
        n_uses = move.uses.starts[move.queue[n_done] + 1] - first
        turn = next_below(&move.seed, n_uses)
        for use in range(n_uses):
            term = _term_of(move, first + (use + turn if use + turn < n_uses else use + turn - n_uses))
            for item in range(scopes.starts[term], scopes.starts[term + 1]):
                variable = scopes.items[item]
                if plan.kind == FUSION and plan.partner[variable] == move.point.x[variable]:
                    continue  # the parts that differ are independent of each other
                if move.node_of[variable] == NONE and n_reached < plan.max_size:
                    _reach(move, plan, variable)
                    move.queue[n_reached] = variable
                    n_reached += 1
        n_done += 1
        move.work += 30 + 6 * n_uses
    return n_reached


cdef inline word* _links(Move* move, Py_ssize_t node) noexcept nogil:
    return move.links + node * move.width


cdef void _link(Move* move) noexcept nogil:
    """Link the nodes that share a term, and weigh their tables."""
    cdef const Lists* scopes = &move.view.scopes
    cdef Py_ssize_t node, variable, use, term, item, other
    cdef word* links
    move.width = (move.n_nodes + 63) >> 6
    memset(move.links, 0, move.n_nodes * move.width * sizeof(word))
    for node in range(move.n_nodes):
        variable, links = move.nodes[node].variable, _links(move, node)
        for use in range(move.uses.starts[variable], move.uses.starts[variable + 1]):
            term = _term_of(move, use)
            for item in range(scopes.starts[term], scopes.starts[term + 1]):
                other = move.node_of[scopes.items[item]]
                if other >= 0 and other != node and not links[other >> 6] >> (other & 63) & 1:
                    links[other >> 6] |= <word>1 << (other & 63)
                    move.nodes[node].weight += move.nodes[other].own_weight
        move.work += 20 + 8 * (move.uses.starts[variable + 1] - move.uses.starts[variable])


cdef inline void _enlist(Move* move, const Plan* plan, Py_ssize_t index) noexcept nogil:
    cdef Node* node = &move.nodes[index]
    if node.weight <= plan.max_weight:
        node.earlier, node.later = NONE, move.heads[node.weight]
        if node.later != NONE:
            move.nodes[node.later].earlier = index
        move.heads[node.weight] = index
        move.lightest = min(move.lightest, node.weight)


cdef inline void _delist(Move* move, const Plan* plan, Py_ssize_t index) noexcept nogil:
    cdef Node* node = &move.nodes[index]
    if node.weight <= plan.max_weight:
        if node.later != NONE:
            move.nodes[node.later].earlier = node.earlier
        if node.earlier != NONE:
            move.nodes[node.earlier].later = node.later
        else:
            move.heads[node.weight] = node.later


cdef void _close(Move* move, const Plan* plan, Py_ssize_t index, bint joins) noexcept nogil:
    """Take a node out of the graph. One that is eliminated `joins` its neighbours to each other."""
    cdef Node* node = &move.nodes[index]
    cdef const word* own = _links(move, index)
    cdef word* links
    cdef word neighbours, new
    cdef Py_ssize_t column, i, other
    _delist(move, plan, index)
    move.n_open -= 1
    move.open[node.place] = move.open[move.n_open]
    move.nodes[move.open[node.place]].place = node.place
    node.place = NONE
    for column in range(move.width):
        neighbours = own[column]
        while neighbours:
            other = 64 * column + lowest_bit(neighbours)
            neighbours &= neighbours - 1
            _delist(move, plan, other)
            links = _links(move, other)
            links[index >> 6] ^= <word>1 << (index & 63)
            move.nodes[other].weight -= node.own_weight
            for i in range(move.width if joins else 0):
                new = own[i] & ~links[i] & ~(<word>(i == column) << (other & 63))
                links[i] |= new
                while new:
                    move.nodes[other].weight += move.nodes[64 * i + lowest_bit(new)].own_weight
                    new &= new - 1
            _enlist(move, plan, other)
            move.work += 8 + joins * (10 + move.width)
    move.work += 30 + move.width


cdef void _plan(Move* move, const Plan* plan) noexcept nogil:
    """Rank the nodes that are to be eliminated."""
    cdef Py_ssize_t index, rival, farthest = move.n_nodes - 1, n_cells = 0
    memset(move.heads, 0xFF, sizeof(move.heads))
    move.n_open, move.n_planned, move.lightest = move.n_nodes, 0, 0
    for index in range(move.n_nodes):
        move.open[index] = move.nodes[index].place = index
        _enlist(move, plan, index)
    while move.n_open:
        while move.lightest <= plan.max_weight and move.heads[move.lightest] == NONE:
            move.lightest += 1
        if move.lightest <= plan.max_weight:
            index = move.heads[move.lightest]
            n_cells += <Py_ssize_t>1 << (move.lightest - move.nodes[index].own_weight + UNIT - 1) // UNIT
            if n_cells > move.max_cells:
                return
            move.nodes[index].rank, move.order[move.n_planned] = move.n_planned, index
            move.n_planned += 1
            _close(move, plan, index, True)
            continue
        while move.nodes[farthest].place == NONE:
            farthest -= 1
        index = move.open[next_below(&move.seed, move.n_open)] if plan.n_rivals else farthest
        for _ in range(1, plan.n_rivals):
            rival = move.open[next_below(&move.seed, move.n_open)]
            if move.nodes[rival].weight > move.nodes[index].weight:
                index = rival
        _close(move, plan, index, False)


cdef inline void _include(Move* move, Py_ssize_t index, int64_t stride) noexcept nogil:
    """Note a node's `stride` in the next table, and give the joint table an axis for it."""
    cdef Node* node = &move.nodes[index]
    cdef Py_ssize_t option
    node.stride = stride
    if not node.is_axis:
        for option in range(1, node.n_options):
            memcpy(move.joint + option * move.size, move.joint, move.size * sizeof(int64_t))
        node.is_axis, move.axes[move.n_axes] = True, index
        move.n_axes += 1
        move.size *= node.n_options


cdef inline void _add_included(Move* move, const int64_t* table, int64_t origin, int form) noexcept nogil:
    """Add a table of the included nodes to the joint one."""
    cdef int64_t* places = move.places
    cdef int64_t* joint
    cdef int64_t shift
    cdef Py_ssize_t axis, option, i, size = 1
    cdef Node* node
    places[0] = origin
    for axis in range(move.n_axes):
        node = &move.nodes[move.axes[axis]]
        for option in range(node.n_options - 1, -1, -1):
            shift = node.stride * (option if form == BY_OPTIONS else node.options[option])
            joint = move.joint + option * size
            if axis < move.n_axes - 1:
                for i in range(size):
                    places[option * size + i] = places[i] + shift
            elif form == BY_DIFFERENCE:
                for i in range(size):
                    joint[i] += table[places[i] + shift == 0]
            else:
                for i in range(size):
                    joint[i] += table[places[i] + shift]
        size *= node.n_options
        node.stride = 0
    move.work += 10 + 10 * move.n_axes + size


cdef inline bint _is_planned(const Move* move, Py_ssize_t index) noexcept nogil:
    return index >= 0 and move.nodes[index].rank != NONE


cdef inline void _add_term(Move* move, Py_ssize_t term, Py_ssize_t rank, bint alone) noexcept nogil:
    """Add a term if it belongs to the bucket of this `rank`, and if that node is `alone` in it, or is not."""
    cdef const View* view = &move.view
    cdef Py_ssize_t first = view.scopes.starts[term], stop = view.scopes.starts[term + 1]
    cdef Py_ssize_t item, index, n_planned = 0
    cdef bint compares = view.is_equal and stop == first + 2
    cdef int64_t stride, origin = 0
    for item in range(first, stop):
        index = move.node_of[view.scopes.items[item]]
        if _is_planned(move, index):
            n_planned += 1
            if move.nodes[index].rank < rank:
                return
    if alone != (n_planned == 1):
        return
    for item in range(first, stop):
        index = move.node_of[view.scopes.items[item]]
        stride = (1 if item == first else -1) if compares else view.strides[item]
        if _is_planned(move, index):
            _include(move, index, stride)
        else:
            origin += stride * move.point.x[view.scopes.items[item]]
    _add_included(
        move, view.scores + view.score_starts[term], origin, BY_DIFFERENCE if compares else BY_STATES
    )


cdef void _fill_bucket(Move* move, Py_ssize_t rank) noexcept nogil:
    """Add up the joint table of a node. Its own terms come first, while the table is small."""
    cdef Node* node = &move.nodes[move.order[rank]]
    cdef Node* sender
    cdef Py_ssize_t use, axis, message = node.first_message
    cdef Py_ssize_t first = move.uses.starts[node.variable], stop = move.uses.starts[node.variable + 1]
    cdef int64_t stride
    move.n_axes, move.size, move.joint[0] = 0, 1, 0
    _include(move, move.order[rank], 0)
    for use in range(first, stop):
        _add_term(move, _term_of(move, use), rank, True)
    for use in range(first, stop):
        _add_term(move, _term_of(move, use), rank, False)
    while message != NONE:
        sender, stride = &move.nodes[message], 1
        for axis in range(sender.n_axes):
            _include(move, sender.axes[axis], stride)
            stride *= move.nodes[sender.axes[axis]].n_options
        _add_included(move, move.messages + sender.start, 0, BY_OPTIONS)
        message = sender.next_message
    move.work += 40 + 12 * (stop - first)


cdef Py_ssize_t _send(Move* move, Py_ssize_t index, Py_ssize_t start) noexcept nogil:
    """Maximise the joint table over its first node, for the next bucket. Return where the message ends."""
    cdef Node* node = &move.nodes[index]
    cdef Node* receiver = NULL
    cdef Py_ssize_t n_options = node.n_options, n_cells = move.size // n_options, cell, option, axis, choice
    cdef const int64_t* scores
    cdef int64_t best
    for cell in range(n_cells):
        scores = move.joint + cell * n_options
        best, choice = scores[0], 0
        for option in range(1, n_options):
            choice = option if scores[option] > best else choice
            best = max(best, scores[option])
        move.messages[start + cell], move.choices[start + cell] = best, choice
    node.start, node.n_axes, node.is_axis = start, move.n_axes - 1, False
    for axis in range(node.n_axes):
        node.axes[axis] = move.axes[axis + 1]
        move.nodes[node.axes[axis]].is_axis = False
        if receiver == NULL or move.nodes[node.axes[axis]].rank < receiver.rank:
            receiver = &move.nodes[node.axes[axis]]
    if receiver != NULL:
        node.next_message, receiver.first_message = receiver.first_message, index
    move.work += 2 * move.size
    return start + n_cells


cdef void _take_choices(Move* move) noexcept nogil:
    cdef Py_ssize_t rank, axis, cell
    cdef Node* node
    for rank in range(move.n_planned - 1, -1, -1):
        node, cell = &move.nodes[move.order[rank]], 0
        for axis in range(node.n_axes - 1, -1, -1):
            cell = cell * move.nodes[node.axes[axis]].n_options + move.nodes[node.axes[axis]].pick
        node.pick = move.choices[node.start + cell]
        if node.options[node.pick] != move.point.x[node.variable]:
            move.work += change(&move.view, &move.point, node.variable, node.options[node.pick])


cdef void _make(Move* move, const Plan* plan, Py_ssize_t centre) noexcept nogil:
    cdef Py_ssize_t n_reached = _gather(move, plan, centre), rank, i, start = 0
    _link(move)
    _plan(move, plan)
    for rank in range(move.n_planned):
        _fill_bucket(move, rank)
        start = _send(move, move.order[rank], start)
    _take_choices(move)
    for i in range(n_reached):
        move.node_of[move.queue[i]] = NONE
        if plan.kind == FUSION:
            plan.partner[move.queue[i]] = move.point.x[move.queue[i]]
    move.work += 200


cdef list _begin(Move* move, changes, const int32_t[::1] x, Py_ssize_t max_size, Py_ssize_t max_bits,
                 uint64_t seed):
    """Set a `move` up at the point `x`. Return the arrays that it uses, which have to be kept."""
    open_view(&move.view, changes)
    open_lists(&move.uses, changes.uses)
    max_size = min(max_size, move.view.n)
    move.max_cells = (WIDE_TABLES << max_bits) + CELLS_PER_NODE * max_size
    room = changes.room()
    cdef uint8_t[::1] nodes = np.empty((max_size + 1) * sizeof(Node), np.uint8)
    cdef int32_t[::1] node_of = np.full(move.view.n, NONE, np.int32)
    cdef int32_t[:, ::1] lists = np.empty((3, max_size), np.int32)
    cdef word[::1] links = np.empty(max_size * ((max_size + 63) // 64), np.uint64)
    cdef int64_t[::1] cells = np.empty(move.max_cells + (2 << max_bits), np.int64)
    cdef uint8_t[::1] choices = np.empty(move.max_cells, np.uint8)
    move.nodes, move.node_of, move.links, move.choices = <Node*>&nodes[0], &node_of[0], &links[0], &choices[0]
    move.queue, move.open, move.order = &lists[0, 0], &lists[1, 0], &lists[2, 0]
    move.joint, move.places, move.messages = &cells[0], &cells[1 << max_bits], &cells[2 << max_bits]
    move.point, move.seed, move.work = point_in(&move.view, room), seed, changes.pass_work
    with nogil:
        load(&move.view, &move.point, &x[0])
    return [room, nodes, node_of, lists, links, cells, choices]


def improve(changes, int32_t[::1] x, const int32_t[:, ::1] plans, Py_ssize_t max_bits, int64_t max_work,
            int64_t patience, int64_t idle, uint64_t seed):
    """Make moves from `x` in place, until the work since the last gain, at first `idle`, reaches `patience`.

    A row of `plans` has a kind, the options, the size and the rivals. Each gets the same work. No table has
    more than ``2**max_bits`` cells. Return the score, the work, the moves, whether halted, and the idle work.
    """
    cdef Move move
    _arrays = _begin(&move, changes, x, np.max(plans[:, 2]), max_bits, seed)
    cdef int64_t[::1] spent = np.zeros(plans.shape[0], np.int64)
    cdef Plan plan
    cdef Py_ssize_t n_moves = 0, unpolled = 0, centre, other, row = next_below(&move.seed, plans.shape[0])
    cdef int64_t before, score
    cdef bint halted = False
    with nogil:
        while idle < patience and move.point.score < 0 and not halted:
            if n_moves and move.work >= max_work:
                break
            for other in range(plans.shape[0]):
                row = other if spent[other] < spent[row] else row
            centre = next_below(&move.seed, move.view.n)
            plan = Plan(
                kind=plans[row, 0], n_options=plans[row, 1], partner=NULL, max_size=plans[row, 2],
                state=next_below(&move.seed, n_states(&move.view, centre)), max_weight=max_bits * UNIT,
                n_rivals=plans[row, 3],
            )
            before, score = move.work, move.point.score
            _make(&move, &plan, centre)
            spent[row] += move.work - before
            idle = 0 if move.point.score > score else idle + move.work - before
            n_moves += 1
            halted = halt_due(&unpolled, move.work - before)
        store(&move.view, &move.point, &x[0])
    return move.point.score, move.work, n_moves, halted, idle if move.point.score < 0 else patience


def fuse(changes, int32_t[::1] x, int32_t[::1] partner, Py_ssize_t max_size, Py_ssize_t max_bits,
         uint64_t seed):
    """Take into `x` those states of the `partner` that improve it together. The partner is overwritten.

    Return the score, the work, the moves, and whether halted.
    """
    cdef Move move
    _arrays = _begin(&move, changes, x, max_size, max_bits, seed)
    cdef Plan plan = Plan(
        kind=FUSION, n_options=2, partner=&partner[0], max_size=max_size, state=0, max_weight=max_bits * UNIT,
        n_rivals=FUSION_RIVALS,
    )
    cdef Py_ssize_t n_moves = 0, unpolled = 0, variable = 0
    cdef int64_t before
    cdef bint halted = False
    with nogil:
        while variable < move.view.n and not halted:
            if partner[variable] != move.point.x[variable]:
                before = move.work
                _make(&move, &plan, variable)
                n_moves += 1
                halted = halt_due(&unpolled, move.work - before)
            variable += 1
        store(&move.view, &move.point, &x[0])
    return move.point.score, move.work, n_moves, halted

"""Simulated annealing over a dtree and the scopes of its caches.

Each node *wants* some of its context fixed. Its parent loops over what its children want, in the order
of one global priority, and a child's scope is the shortest prefix of that loop nest which fixes its
wants. A move is costed only where it changes something, and is undone from a journal.

Memory is counted bottom-up. For each depth of its scope a node holds the cells that its subtree leaves
live at that depth, and the peak on the way there. A peak over the budget is charged and then clipped,
so that many separate overshoots each show in the objective.
"""

import numpy as np
from numpy.typing import NDArray

from microbayes.jit import helper, jit, pointer
from microbayes.program.steps import MAX_TERMS_IN_REGISTER, MAX_TURNS_IN_CELL

WIDTH = 62  # the most variables in a context or a loop nest; wants are a bit mask

# A node's row. All is float64, so that one journal serves; a mask is kept as one flag a variable.
LEFT, RIGHT, PARENT, COUNT, SCOPE, DEPTH, CONTEXT_SIZE, CLUSTER_SIZE, COST, CELLS, OVER, WORK = range(12)
MAXIMISES = 12  # whether a maximum is taken at the node or under it
REDONE = 13  # how often new evidence under the node makes it run again, for each whole run
CONTEXT = 14  # for each variable: itself, how often it occurs below, and whether it is wanted
NEST = CONTEXT + 3 * WIDTH
PEAKS = NEST + WIDTH  # for each depth: the peak, and the cells left live
ROW = PEAKS + 2 * (WIDTH + 1)

# A variable's row.
SIZE, OCCURS, MAXIMISED, PRIORITY, PLACE, VARIABLE = range(6)

# The scalars of a search.
TOTAL, OVERSHOOT, LOGGED, TOUCHED, STAMP, BUDGET, RANDOM, PER_OUTPUT, PER_PRODUCT = range(9)
MOVED, OLD_PRIORITY, SPENT, STATE_SIZE = range(9, 13)  # the variable whose priority the move has changed

JOURNAL = 1 << 16
_MAX_REGION = 256
_HOPE = 0.01  # a move that is this share of the total over its ceiling halfway seldom comes back under it

# A schedule.
HOT, COLD, PRICE, PRICE_GROWTH, FLOOR, RESHAPING = range(6)


@helper
def _random(state: NDArray) -> float:
    """Uniform in (0, 1). A 48-bit congruential generator fits a float64 and is the same everywhere."""
    value = (np.int64(state[RANDOM]) * 0x5DEECE66D + 11) & 0xFFFFFFFFFFFF
    state[RANDOM] = value
    return (value + 0.5) / 2.0**48


@helper
def _put(rows: NDArray, journal: NDArray, state: NDArray, at: int, value: float) -> bool:
    if rows[at] == value:
        return False
    logged = int(state[LOGGED])
    if logged < JOURNAL:
        journal[logged], journal[logged + 1] = at, rows[at]
        state[LOGGED] = logged + 2
    rows[at] = value
    return True


@helper
def _touch(node: int, marks: NDArray, state: NDArray) -> None:
    if node >= 0 and marks[2 * node] != state[STAMP]:
        marks[2 * node] = state[STAMP]
        marks[2 * (int(state[TOUCHED])) + 1] = node
        state[TOUCHED] += 1


@helper
def _find(rows: NDArray, node: int, variable: float) -> int:
    """Where a variable is in a node's context, or 0."""
    first = node * ROW + CONTEXT
    for at in range(first, first + 3 * int(rows[node * ROW + COUNT]), 3):
        if rows[at] == variable:
            return at
    return 0


@helper
def _join(
    rows: NDArray,
    journal: NDArray,
    state: NDArray,
    variables: NDArray,
    node: int,
    new: bool,
) -> bool:
    """Find a node's cluster, and if `new` its context, from its children. False if it is not allowed."""
    row = node * ROW
    a, b = int(rows[row + LEFT]) * ROW, int(rows[row + RIGHT]) * ROW
    maximises, sums = rows[a + MAXIMISES] + rows[b + MAXIMISES] > 0, False
    redone = rows[a + REDONE] + rows[b + REDONE]
    a_end, b_end = (
        a + CONTEXT + 3 * int(rows[a + COUNT]),
        b + CONTEXT + 3 * int(rows[b + COUNT]),
    )
    a, b, out = a + CONTEXT, b + CONTEXT, row + CONTEXT
    cluster = context = 1.0
    while a < a_end or b < b_end:
        variable = min(rows[a] if a < a_end else np.inf, rows[b] if b < b_end else np.inf)
        count = 0.0
        if a < a_end and rows[a] == variable:
            count += rows[a + 1]
            a += 3
        if b < b_end and rows[b] == variable:
            count += rows[b + 1]
            b += 3
        v = int(variable)
        cluster *= variables[v * VARIABLE + SIZE]
        sums |= variables[v * VARIABLE + MAXIMISED] == 0
        if count == variables[v * VARIABLE + OCCURS]:
            maximises |= variables[v * VARIABLE + MAXIMISED] != 0
        elif new:
            if out == row + NEST:
                return False
            context *= variables[v * VARIABLE + SIZE]
            _put(rows, journal, state, out, variable)
            _put(rows, journal, state, out + 1, count)
            out += 3
    if new:
        _put(rows, journal, state, row + COUNT, (out - row - CONTEXT) // 3)
        _put(rows, journal, state, row + CONTEXT_SIZE, context)
    _put(rows, journal, state, row + CLUSTER_SIZE, cluster)
    _put(rows, journal, state, row + REDONE, redone)
    _put(rows, journal, state, row + MAXIMISES, 1.0 if maximises else 0.0)
    return not (maximises and sums)  # every sum must be over before a maximum is taken


@helper
def _rotate(
    rows: NDArray,
    journal: NDArray,
    state: NDArray,
    variables: NDArray,
    node: int,
    raised: int,
) -> bool:
    """Swap a node's sibling with its child `raised`."""
    row, parent = node * ROW, int(rows[node * ROW + PARENT])
    own = row + (LEFT if rows[row + LEFT] == raised else RIGHT)
    other = parent * ROW + (RIGHT if rows[parent * ROW + LEFT] == node else LEFT)
    lowered = int(rows[other])
    _put(rows, journal, state, own, lowered)
    _put(rows, journal, state, other, raised)
    _put(rows, journal, state, lowered * ROW + PARENT, node)
    _put(rows, journal, state, raised * ROW + PARENT, parent)
    allowed = True
    for changed in (node, parent):
        allowed &= _join(rows, journal, state, variables, changed, changed == node)
    return allowed


@helper
def _want_prefix(rows: NDArray, journal: NDArray, state: NDArray, node: int, source: int, depth: int) -> None:
    """Make a node want those of its context that are among the first loops of `source`."""
    first = node * ROW + CONTEXT
    for at in range(first, first + 3 * int(rows[node * ROW + COUNT]), 3):
        wanted = 0.0
        for loop in range(source * ROW + NEST, source * ROW + NEST + depth):
            if rows[loop] == rows[at]:
                wanted = 1.0
        _put(rows, journal, state, at + 2, wanted)


@helper
def _nest(
    rows: NDArray,
    journal: NDArray,
    state: NDArray,
    variables: NDArray,
    marks: NDArray,
    node: int,
    own: NDArray,
) -> bool:
    """Order a node's loops, cost it, and give its children their scopes. Marks those that change."""
    row = node * ROW
    scope = depth = int(rows[row + SCOPE])
    turns = loops = 1.0
    for d in range(scope):
        v = own[d] = int(rows[row + NEST + d])
        variables[v * VARIABLE + PLACE] = d + 1
        turns *= variables[v * VARIABLE + SIZE]
    for side in (LEFT, RIGHT):
        child = int(rows[row + side]) * ROW
        for at in range(child + CONTEXT, child + CONTEXT + 3 * int(rows[child + COUNT]), 3):
            v = int(rows[at])
            if rows[at + 2] and variables[v * VARIABLE + PLACE] == 0:
                variables[v * VARIABLE + PLACE] = 1
                loops *= variables[v * VARIABLE + SIZE]
                d = depth
                while (
                    d > scope
                    and variables[own[d - 1] * VARIABLE + PRIORITY] < variables[v * VARIABLE + PRIORITY]
                ):
                    own[d] = own[d - 1]
                    d -= 1
                own[d] = v
                depth += 1
    if depth <= WIDTH:
        for d in range(scope, depth):
            variables[own[d] * VARIABLE + PLACE] = d + 1
            _put(rows, journal, state, row + NEST + d, own[d])
        _put(rows, journal, state, row + DEPTH, depth)
        fixed = looped = 1.0
        for at in range(row + CONTEXT, row + CONTEXT + 3 * int(rows[row + COUNT]), 3):
            v = int(rows[at])
            if variables[v * VARIABLE + PLACE] > scope:
                looped *= variables[v * VARIABLE + SIZE]
            elif variables[v * VARIABLE + PLACE]:
                fixed *= variables[v * VARIABLE + SIZE]
        cells = rows[row + CONTEXT_SIZE] / fixed
        work = turns * rows[row + CLUSTER_SIZE] / fixed  # Theorem 6, extended to scopes
        cost = work + turns * loops * (state[PER_PRODUCT] + state[PER_OUTPUT] * cells / looped)
        cost *= 1.0 + rows[row + REDONE]
        cutset, added = (
            rows[row + CLUSTER_SIZE] / rows[row + CONTEXT_SIZE],
            loops / looped,
        )
        if cells < 1.5 or rows[row + PARENT] < 0:
            cells = 0.0
        elif added > MAX_TURNS_IN_CELL or cutset / added > MAX_TERMS_IN_REGISTER:
            cells *= 2.0
        state[TOTAL] += cost - rows[row + COST]
        _put(rows, journal, state, row + COST, cost)
        _put(rows, journal, state, row + CELLS, cells)
        _put(rows, journal, state, row + WORK, work)
        for side in (LEFT, RIGHT):
            child = int(rows[row + side]) * ROW
            if rows[child + LEFT] >= 0:
                reach = 0
                for at in range(child + CONTEXT, child + CONTEXT + 3 * int(rows[child + COUNT]), 3):
                    if rows[at + 2]:
                        reach = max(reach, int(variables[int(rows[at]) * VARIABLE + PLACE]))
                changed = _put(rows, journal, state, child + SCOPE, reach)
                for d in range(reach):
                    changed |= _put(rows, journal, state, child + NEST + d, own[d])
                if changed:
                    marks[2 * (child // ROW)] = state[STAMP]
    for d in range(depth):
        variables[own[d] * VARIABLE + PLACE] = 0
    return depth <= WIDTH


@helper
def _weigh(rows: NDArray, journal: NDArray, state: NDArray, node: int) -> bool:
    """Count a node's memory from its children's. True if its parent would see a change."""
    row = node * ROW
    a, b = int(rows[row + LEFT]) * ROW, int(rows[row + RIGHT]) * ROW
    scope, a_scope, b_scope = (
        int(rows[row + SCOPE]),
        int(rows[a + SCOPE]),
        int(rows[b + SCOPE]),
    )
    budget, excess, inner, changed = state[BUDGET], 1.0, 0.0, False
    for d in range(max(scope, a_scope, b_scope), -1, -1):
        peak = live = 0.0
        if d <= a_scope:
            peak, live = rows[a + PEAKS + 2 * d], rows[a + PEAKS + 2 * d + 1]
        if d <= b_scope:  # whichever child goes first, its cells wait while the other runs
            other, held = rows[b + PEAKS + 2 * d], rows[b + PEAKS + 2 * d + 1]
            peak = min(max(peak, live + other), max(other, held + peak))
            live += held
        if d == scope:
            peak, live = max(peak, live + inner + rows[row + CELLS]), rows[row + CELLS]
        elif d > scope:
            peak = max(peak, live + inner)
        if peak > budget:
            excess *= (peak + 1.0) / (budget + 1.0)
            peak, live = budget, min(live, budget)
        inner = peak
        if d <= scope:
            changed |= _put(rows, journal, state, row + PEAKS + 2 * d, peak)
            changed |= _put(rows, journal, state, row + PEAKS + 2 * d + 1, live)
    over = np.log(excess) if excess > 1.0 else 0.0
    state[OVERSHOOT] += over - rows[row + OVER]
    _put(rows, journal, state, row + OVER, over)
    return changed


@helper
def _recost(
    rows: NDArray,
    journal: NDArray,
    state: NDArray,
    variables: NDArray,
    marks: NDArray,
    own: NDArray,
    ceiling: float,
    charge: float,
) -> bool:
    """Cost the touched nodes, which are connected, and all that they change. False once past `ceiling`."""
    top = marks[1]
    while rows[top * ROW + PARENT] >= 0 and marks[2 * (int(rows[top * ROW + PARENT]))] == state[STAMP]:
        top = int(rows[top * ROW + PARENT])
    marks[1], done, count = top, 0, 1
    hopeless, over = (
        ceiling + _HOPE * state[TOTAL],
        state[OVERSHOOT],
    )
    while done < count:
        node = marks[2 * done + 1]
        done += 1
        state[SPENT] += 1
        if not _nest(rows, journal, state, variables, marks, node, own) or state[TOTAL] > hopeless:
            return False
        for side in (LEFT, RIGHT):
            child = int(rows[node * ROW + side])
            if marks[2 * child] == state[STAMP] and rows[child * ROW + LEFT] >= 0:
                marks[2 * count + 1] = child
                count += 1
    if state[TOTAL] > ceiling:
        return False
    while count or top >= 0:
        count = max(count - 1, 0)
        node = marks[2 * count + 1] if count else top
        changed = _weigh(rows, journal, state, node)
        state[SPENT] += 0.5
        if state[TOTAL] + charge * (state[OVERSHOOT] - over) > ceiling:
            return False
        if count == 0:
            top = int(rows[top * ROW + PARENT]) if changed else -1
    return True


@helper
def _spread(
    rows: NDArray,
    journal: NDArray,
    state: NDArray,
    marks: NDArray,
    node: int,
    v: float,
    want: float,
    least: float,
) -> bool:
    """Touch the connected nodes that hold `v` and have `least` entries; set their want, unless it is < 0."""
    while True:
        parent = int(rows[node * ROW + PARENT])
        if parent < 0 or rows[parent * ROW + CONTEXT_SIZE] < least or not _find(rows, parent, v):
            break
        node = parent
    done = int(state[TOUCHED])
    _touch(node if parent < 0 else parent, marks, state)
    while done < state[TOUCHED]:
        if done > _MAX_REGION:
            return False
        for side in (LEFT, RIGHT):
            child = int(rows[marks[2 * done + 1] * ROW + side])
            if rows[child * ROW + LEFT] >= 0 and rows[child * ROW + CONTEXT_SIZE] >= least:
                at = _find(rows, child, v)
                if at:
                    _touch(child, marks, state)
                    if want >= 0:
                        _put(rows, journal, state, at + 2, want)
        done += 1
    return True


@helper
def _reshape(
    rows: NDArray,
    journal: NDArray,
    state: NDArray,
    variables: NDArray,
    marks: NDArray,
    node: int,
    scoped: bool,
) -> bool:
    """One or more rotations, each beside the last."""
    while True:
        parent = int(rows[node * ROW + PARENT])
        raised = int(rows[node * ROW + (LEFT if _random(state) < 0.5 else RIGHT)])
        if not _rotate(rows, journal, state, variables, node, raised):
            return False
        _touch(parent, marks, state)
        _touch(node, marks, state)
        if scoped:
            draw = _random(state)
            source = node if draw < 0.6 else parent
            depth = rows[source * ROW + (SCOPE if draw < 0.45 or draw > 0.8 else DEPTH)]
            _want_prefix(rows, journal, state, node, source, int(depth))
        draw = _random(state)
        if draw < 0.6:
            return True
        if draw < 0.75:
            node = parent
        elif draw < 0.85:
            node = raised
        else:
            node = int(rows[node * ROW + (LEFT if draw < 0.925 else RIGHT)])
        if rows[node * ROW + PARENT] < 0 or rows[node * ROW + LEFT] < 0:
            return True


@helper
def _rescope(
    rows: NDArray,
    journal: NDArray,
    state: NDArray,
    variables: NDArray,
    marks: NDArray,
    node: int,
) -> bool:
    """Change what a node or its neighbourhood wants, or a priority. PRIORITY is restored by the caller."""
    row, parent = node * ROW, int(rows[node * ROW + PARENT])
    if rows[row + COUNT] == 0:
        return False
    at = row + CONTEXT + 3 * int(_random(state) * rows[row + COUNT])
    draw = _random(state)
    if draw < 0.45:
        if draw < 0.25:
            _put(rows, journal, state, at + 2, 1.0 - rows[at + 2])
        else:
            depth = int(_random(state) * (rows[parent * ROW + DEPTH] + 1))
            _want_prefix(rows, journal, state, node, parent, depth)
        _touch(parent, marks, state)
        _touch(node, marks, state)
        return state[LOGGED] > 0
    v, want, least = rows[at], 1.0 - rows[at + 2], 0.0
    if draw < 0.8:
        least = rows[row + CONTEXT_SIZE] * _random(state) ** 3
    else:
        depth = int(rows[parent * ROW + DEPTH])
        if depth == 0:
            return False
        # Just outside or inside one of the loops that are there.
        beside = int(rows[parent * ROW + NEST + int(_random(state) * depth)])
        state[MOVED], state[OLD_PRIORITY] = v, variables[int(v) * VARIABLE + PRIORITY]
        variables[int(v) * VARIABLE + PRIORITY] = (
            variables[beside * VARIABLE + PRIORITY] + (_random(state) - 0.4) * 0.1
        )
        if want == 0.0:
            want = -1.0
        else:
            least = rows[row + CONTEXT_SIZE] * _random(state) ** 3
            _spread(rows, journal, state, marks, node, v, want, least)
            state[STAMP] += 1
            state[TOUCHED] = 0
            want, least = -1.0, 0.0
    return _spread(rows, journal, state, marks, node, v, want, least)


@helper
def _draw_table(rows: NDArray, state: NDArray, leaves: int, nodes: int, table: NDArray) -> None:
    """Fill `table` with nodes to move: more often those with much work, many cells or an overshoot."""
    total = over = roots = cells = 0.0
    for node in range(leaves, nodes):
        total += rows[node * ROW + COST]
        over += rows[node * ROW + OVER]
        roots += np.sqrt(rows[node * ROW + COST])
        cells += min(rows[node * ROW + CELLS], state[BUDGET])
    state[TOTAL], state[OVERSHOOT] = total, over  # running sums drift
    step = (1.0 + (0.3 if cells else 0.0) + (0.3 if over else 0.0)) / len(table)
    mass, filled = step * _random(state), 0
    for node in range(leaves, nodes):
        row = node * ROW
        mass += 0.1 / (nodes - leaves) + 0.9 * np.sqrt(rows[row + COST]) / roots
        if cells:
            mass += 0.3 * min(rows[row + CELLS], state[BUDGET]) / cells
        if over:
            mass += 0.3 * rows[row + OVER] / over
        while mass >= step and filled < len(table):
            table[filled] = node
            filled += 1
            mass -= step


@helper
def _save(rows: NDArray, variables: NDArray, leaves: int, joins: NDArray, priority: NDArray) -> None:
    for k in range(len(joins)):
        row, wants = (leaves + k) * ROW, 0
        for place in range(int(rows[row + COUNT])):
            wants |= int(rows[row + CONTEXT + 3 * place + 2]) << place
        joins[k, 0], joins[k, 1], joins[k, 2] = (
            rows[row + LEFT],
            rows[row + RIGHT],
            wants,
        )
    for v in range(len(priority)):
        priority[v] = variables[v * VARIABLE + PRIORITY]


@jit
def anneal(
    table_of_rows: NDArray,
    table_of_variables: NDArray,
    joins: NDArray,
    priority: NDArray,
    scalars: NDArray,
    scratch: NDArray,
    steps: int,
    schedule: NDArray,
) -> float:
    """Improve the plan in `joins` and `priority` in place. Returns its cost, or inf if it does not fit.

    The rows come with the leaves' contexts. A join is (left, right, wants), and the root is the last.
    With no steps, the rows describe the plan on return. A step is about one visit to a node.
    Without a budget only the tree changes.
    """
    nodes = len(table_of_rows) // ROW
    leaves = nodes - len(joins)
    rows, variables, state = (
        pointer(table_of_rows),
        pointer(table_of_variables),
        pointer(scalars),
    )
    journal = pointer(scalars[STATE_SIZE:])
    marks, own = (
        pointer(scratch),
        pointer(scratch[2 * nodes :]),
    )  # for each node: its stamp, and a queue
    table = scratch[2 * nodes + 3 * WIDTH :]
    scoped = state[BUDGET] < np.inf or steps == 0

    for v in range(len(priority)):
        variables[v * VARIABLE + PRIORITY] = priority[v]
    marks[1], count = nodes - 1, 1
    rows[(nodes - 1) * ROW + PARENT] = -1
    for k in range(nodes):
        node = marks[2 * k + 1]
        for side in (LEFT, RIGHT):
            child = rows[node * ROW + side] = joins[node - leaves, side] if node >= leaves else -1
            if child >= 0:
                rows[child * ROW + PARENT], marks[2 * count + 1] = node, child
                count += 1
    for k in range(nodes - 1, -1, -1):
        node = marks[2 * k + 1]
        if node >= leaves:
            if not _join(rows, journal, state, variables, node, node >= leaves):
                return np.inf
            for place in range(WIDTH):
                rows[node * ROW + CONTEXT + 3 * place + 2] = joins[node - leaves, 2] >> place & 1
    if not _recost(
        rows, journal, state, variables, marks, own, np.inf, 0.0
    ):  # every mark is at the first stamp
        return np.inf

    best, price = np.inf, -1.0
    rounds = max(steps // len(table), 1)
    state[SPENT] = 0
    for turn in range(rounds + 1):
        _draw_table(rows, state, leaves, nodes, table)
        fits = state[OVERSHOOT] == 0
        if fits and state[TOTAL] < best:
            best = state[TOTAL]
            _save(rows, variables, leaves, joins, priority)
        if turn == rounds or steps == 0 or len(joins) < 2:
            break
        heat = schedule[HOT] * (schedule[COLD] / schedule[HOT]) ** (turn / rounds)
        if price < 0:
            price = schedule[PRICE] / (1.0 + state[OVERSHOOT])
        rate = np.exp(schedule[PRICE_GROWTH] / rounds)
        price = max(price / rate, 1e-6) if fits else price * rate
        charge = price * state[TOTAL]
        floor = schedule[FLOOR] * state[TOTAL] / len(joins)
        while state[SPENT] < (turn + 1) * len(table):
            state[SPENT] += 1
            node = table[int(_random(state) * len(table))]
            while node >= leaves and (node == nodes - 1 or _random(state) < 0.25):
                node = int(rows[node * ROW + (LEFT if _random(state) < 0.5 else RIGHT)])
            if node < leaves:
                continue
            parent = int(rows[node * ROW + PARENT])
            total, over = state[TOTAL], state[OVERSHOOT]
            slack = (
                -np.log(_random(state)) * heat * (floor + rows[node * ROW + COST] + rows[parent * ROW + COST])
            )
            state[STAMP] += 1
            state[LOGGED] = state[TOUCHED] = 0
            state[MOVED] = -1
            if not scoped or _random(state) < schedule[RESHAPING]:
                good = _reshape(rows, journal, state, variables, marks, node, scoped)
            else:
                good = _rescope(rows, journal, state, variables, marks, node)
            state[SPENT] += 0.5 * state[TOUCHED]
            if good and scoped:
                good = _recost(
                    rows,
                    journal,
                    state,
                    variables,
                    marks,
                    own,
                    total + slack + charge * over,
                    charge,
                )
            elif good:
                for k in range(int(state[TOUCHED])):
                    row = marks[2 * k + 1] * ROW
                    cost = rows[row + CLUSTER_SIZE] + state[PER_OUTPUT] * rows[row + CONTEXT_SIZE]
                    cost = (cost + state[PER_PRODUCT]) * (1.0 + rows[row + REDONE])
                    state[TOTAL] += cost - rows[row + COST]
                    _put(rows, journal, state, row + COST, cost)
            if good and state[TOTAL] - total + charge * (state[OVERSHOOT] - over) <= slack:
                continue
            if state[LOGGED] >= JOURNAL:  # too large a move to undo: settle for the best so far
                return best
            for k in range(int(state[LOGGED]) - 2, -1, -2):
                rows[int(journal[k])] = journal[k + 1]
            if state[MOVED] >= 0:
                variables[int(state[MOVED]) * VARIABLE + PRIORITY] = state[OLD_PRIORITY]
            state[TOTAL], state[OVERSHOOT] = total, over
    if best == np.inf:
        _save(rows, variables, leaves, joins, priority)
    return best

"""The annealer's moves: rotations of the tree, and changes to wants and priorities."""

from microbayes.plan.anneal.cost import join
from microbayes.plan.anneal.rows import (
    CONTEXT,
    CONTEXT_SIZE,
    COUNT,
    DEPTH,
    LEFT,
    LOGGED,
    MOVED,
    NEST,
    OLD_PRIORITY,
    PARENT,
    RIGHT,
    ROW,
    SCOPE,
    STAMP,
    TOUCHED,
    Work,
    find,
    put,
    touch,
    uniform,
)
from microbayes.support.jit import helper

_MAX_REGION = 256


@helper
def _rotate(w: Work, node: int, raised: int) -> bool:
    """Swap a node's sibling with its child `raised`."""
    rows = w.rows
    row, parent = node * ROW, int(rows[node * ROW + PARENT])
    slot = row + (LEFT if rows[row + LEFT] == raised else RIGHT)
    other = parent * ROW + (RIGHT if rows[parent * ROW + LEFT] == node else LEFT)
    lowered = int(rows[other])
    put(w, slot, lowered)
    put(w, other, raised)
    put(w, lowered * ROW + PARENT, node)
    put(w, raised * ROW + PARENT, parent)
    allowed = True
    for changed in (node, parent):
        allowed &= join(w, changed, changed == node)
    return allowed


@helper
def _want_prefix(w: Work, node: int, source: int, depth: int) -> None:
    """Make a node want those of its context that are among the first loops of `source`."""
    rows = w.rows
    first = node * ROW + CONTEXT
    for at in range(first, first + 3 * int(rows[node * ROW + COUNT]), 3):
        wanted = 0.0
        for loop in range(source * ROW + NEST, source * ROW + NEST + depth):
            if rows[loop] == rows[at]:
                wanted = 1.0
        put(w, at + 2, wanted)


@helper
def reshape(w: Work, node: int, scoped: bool) -> bool:
    """One or more rotations, each beside the last."""
    rows = w.rows
    while True:
        parent = int(rows[node * ROW + PARENT])
        raised = int(rows[node * ROW + (LEFT if uniform(w) < 0.5 else RIGHT)])
        if not _rotate(w, node, raised):
            return False
        touch(w, parent)
        touch(w, node)
        if scoped:
            draw = uniform(w)
            source = node if draw < 0.6 else parent
            depth = rows[source * ROW + (SCOPE if draw < 0.45 or draw > 0.8 else DEPTH)]
            _want_prefix(w, node, source, int(depth))
        draw = uniform(w)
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
def _spread(w: Work, node: int, v: float, want: float, least: float) -> bool:
    """Touch the connected nodes that hold `v` and have `least` entries; set their want, unless it is < 0."""
    rows = w.rows
    while True:
        parent = int(rows[node * ROW + PARENT])
        if parent < 0 or rows[parent * ROW + CONTEXT_SIZE] < least or not find(w, parent, v):
            break
        node = parent
    done = int(w.state[TOUCHED])
    touch(w, node if parent < 0 else parent)
    while done < w.state[TOUCHED]:
        if done > _MAX_REGION:
            return False
        for side in (LEFT, RIGHT):
            child = int(rows[w.queue[done] * ROW + side])
            if rows[child * ROW + LEFT] >= 0 and rows[child * ROW + CONTEXT_SIZE] >= least:
                at = find(w, child, v)
                if at:
                    touch(w, child)
                    if want >= 0:
                        put(w, at + 2, want)
        done += 1
    return True


@helper
def rescope(w: Work, node: int) -> bool:
    """Change what a node or its neighbourhood wants, or a priority. PRIORITY is restored by the caller."""
    rows, state = w.rows, w.state
    row, parent = node * ROW, int(rows[node * ROW + PARENT])
    if rows[row + COUNT] == 0:
        return False
    at = row + CONTEXT + 3 * int(uniform(w) * rows[row + COUNT])
    draw = uniform(w)
    if draw < 0.45:
        if draw < 0.25:
            put(w, at + 2, 1.0 - rows[at + 2])
        else:
            depth = int(uniform(w) * (rows[parent * ROW + DEPTH] + 1))
            _want_prefix(w, node, parent, depth)
        touch(w, parent)
        touch(w, node)
        return state[LOGGED] > 0
    v, want, least = rows[at], 1.0 - rows[at + 2], 0.0
    if draw < 0.8:
        least = rows[row + CONTEXT_SIZE] * uniform(w) ** 3
    else:
        depth = int(rows[parent * ROW + DEPTH])
        if depth == 0:
            return False
        # Just outside or inside one of the loops that are there.
        beside = int(rows[parent * ROW + NEST + int(uniform(w) * depth)])
        state[MOVED], state[OLD_PRIORITY] = v, w.priority[int(v)]
        w.priority[int(v)] = w.priority[beside] + (uniform(w) - 0.4) * 0.1
        if want == 0.0:
            want = -1.0
        else:
            least = rows[row + CONTEXT_SIZE] * uniform(w) ** 3
            _spread(w, node, v, want, least)
            state[STAMP] += 1
            state[TOUCHED] = 0
            want, least = -1.0, 0.0
    return _spread(w, node, v, want, least)

"""The baseline on the device: Algorithm RC2 of Figure 11, recursive, on floats, fully cached.

It runs on MicroPython, and is written to be quick there: one function, and plain tuples.
A node is (variables, strides, values, left, right, cutset). A leaf's values are its table, and its
`cutset` is its own variable. An internal node's values are its cache, indexed by its context.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def rc(node: "Any", state: "list[int]", sizes: "list[int]") -> float:
    variables, strides, values, left, right, cutset = node
    if left is None and state[cutset] < 0:
        return 1.0
    index = 0
    for variable in variables:
        index += state[variable] * strides[variable]
    p = values[index]
    if p is None:
        p = 0.0
        free = []
        for variable in cutset:
            if state[variable] < 0:
                free.append(variable)
                state[variable] = 0
        while True:
            term = rc(left, state, sizes)
            if term:
                p += term * rc(right, state, sizes)
            for variable in free:
                state[variable] += 1
                if state[variable] < sizes[variable]:
                    break
                state[variable] = 0
            else:
                break
        for variable in free:
            state[variable] = -1
        values[index] = p
    return p


def probability(nodes: "list[Any]", evidence: "list[int]", sizes: "list[int]") -> float:
    """Pr(e), where evidence[variable] is its state, or -1. The root is the last node."""
    for node in nodes:
        if node[3]:
            node[2][:] = [None] * len(node[2])
    return rc(nodes[-1], evidence, sizes)

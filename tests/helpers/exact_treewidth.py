"""The treewidth of a small graph, by trying every elimination order with shared prefixes."""

from functools import cache


def treewidth(scopes):
    near = {}
    for scope in scopes:
        for vertex in scope:
            near.setdefault(vertex, set()).update(scope)

    def degree(vertex, gone):
        """Its neighbours once `gone` are eliminated: all that it reaches through them."""
        seen, stack = {vertex}, [vertex]
        while stack:
            new = near[stack.pop()] - seen
            seen |= new
            stack += new & gone
        return len(seen - gone) - 1

    @cache
    def width(gone):
        return min((max(width(gone - {last}), degree(last, gone - {last})) for last in gone), default=0)

    return width(frozenset(near))

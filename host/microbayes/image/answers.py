"""The heap that the largest answer takes while it is built: a dict, with its names and its floats."""

import math
from collections.abc import Iterable

from microbayes.image.summary import Summary
from ubayes import layout
from ubayes.model import Model


class _Directory(Model):
    """The half of a model that reads names, without its memory."""

    def __init__(self, summary: Summary) -> None:
        self._image, self._at = summary.data, summary.found
        self._listed = summary.field(layout.AT_LISTED)


def answer_bytes(summary: Summary, block: int) -> int:
    """For a heap with blocks of that many bytes, which hold four words."""
    directory = _Directory(summary)

    def words(count: int) -> int:
        return -(-count // 4) * block

    def strings(names: Iterable[str | int]) -> list[int]:
        return [(2 + len(name.encode()) // block) * block if isinstance(name, str) else 0 for name in names]

    def chosen(tag: int, first: int = 0) -> list[int]:
        return [v for v, at in enumerate(summary.column(tag)[first : first + len(variables)]) if at]

    variables = strings(directory._names(None))
    domains = [directory._domain(v) for v in range(len(variables))]
    spelt = {at: strings(directory._names(v)) for at, v in {at: v for v, at in enumerate(domains)}.items()}
    states = [spelt[at] for at in domains]

    sizes = [
        words(2 * len(states[v])) + block * len(states[v]) + sum(states[v]) for v in chosen(layout.POSTERIORS)
    ]
    for tag in (layout.MPE, layout.MAP):
        assigned = chosen(tag, 1)
        sizes.append(words(2 * len(assigned)) + sum(variables[v] + max(states[v]) for v in assigned))
    if group := [states[directory._find(v)] for v in summary.column(layout.JOINT)[3::2]]:
        count = math.prod(map(len, group))
        lists = sum(words(4 + 2 * len(names)) + sum(names) for names in group)
        sizes.append(lists + words(2 * count) + count * (block + words(2 + len(group))))
    # Going through the names holds the last one, the next one's bytes, and the next one.
    longest = max((*variables, *(max(names) for names in spelt.values())), default=0)
    return max(sizes) + 3 * longest

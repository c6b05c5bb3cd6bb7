"""The heap that the largest answer takes while it is built: a dict, with its names and its floats."""

import math
from collections.abc import Iterable

from microbayes.image.summary import Summary
from ubayes import layout
from ubayes.model import Model

# The blocks of garbage that ubayes leaves between two collections while it builds an answer. They lie in
# ones and twos, so an object of several blocks cannot count on taking their place.
_GARBAGE = 48


class _Directory(Model):
    """The half of a model that reads names, without its memory."""

    def __init__(self, summary: Summary) -> None:
        self._image, self._at = summary.data, summary.found
        self._listed = summary.field(layout.AT_LISTED)


def answer_bytes(summary: Summary, block: int) -> int:
    """For a heap with blocks of that many bytes, which hold four words."""
    directory = _Directory(summary)

    def blocks(words: int) -> int:
        return -(-words // 4)

    def strings(names: Iterable[str | int]) -> list[int]:
        texts = [1 + len(name.encode()) // block if isinstance(name, str) else 0 for name in names]
        return [text + (text > 0) for text in texts]

    def chosen(tag: int, first: int = 0) -> list[int]:
        return [v for v, at in enumerate(summary.column(tag)[first : first + len(variables)]) if at]

    variables = strings(directory._names(None))
    domains = [directory._domain(v) for v in range(len(variables))]
    spelt = {at: strings(directory._names(v)) for at, v in {at: v for v, at in enumerate(domains)}.items()}
    states = [spelt[at] for at in domains]

    def answer(entries: int, names: list[int], others: int = 0) -> int:
        long = sum(name > 2 for name in names)
        return blocks(2 * entries) + sum(names) + others + min(_GARBAGE, _GARBAGE * long // 8)

    sizes = [answer(len(states[v]), states[v], len(states[v])) for v in chosen(layout.POSTERIORS)]
    for tag in (layout.MPE, layout.MAP):
        assigned = chosen(tag, 1)
        sizes.append(answer(len(assigned), [n for v in assigned for n in (variables[v], max(states[v]))]))
    if group := [states[directory._find(v)] for v in summary.column(layout.JOINT)[3::2]]:
        count = math.prod(map(len, group))
        lists = sum(blocks(4 + 2 * len(names)) + sum(names) for names in group)
        key = blocks(2 + len(group))
        sizes.append(lists + blocks(2 * count) + count * (1 + key) + _GARBAGE)
    # Going through the names holds one while it reads the next.
    longest = max((*variables, *(max(names) for names in spelt.values())), default=0)
    return block * (max(sizes) + 2 * longest)

"""The heap that the largest answer takes while it is built: a dict, with its names and its floats."""

import math
from collections.abc import Iterable

from microbayes.image.summary import Summary
from ubayes import layout

# The blocks of garbage that ubayes leaves between two collections while it builds an answer. They lie in
# ones and twos, so an object of several blocks cannot count on taking their place.
_GARBAGE = 48


def _lengths(data: memoryview, at: int, width: int, count: int) -> list[int | None]:
    """The bytes in each of the names that start there: None, if names were stripped."""
    found: list[int | None] = []
    for _ in range(count):
        length = int.from_bytes(data[at : at + width], "little")
        found.append(length if width else None)
        at += width + length
    return found


def answer_bytes(summary: Summary, block: int) -> int:
    """For a heap with blocks of that many bytes, which hold four words."""
    names = summary.sections.get(layout.NAMES) or memoryview(b"\0")
    width, listed = names[0] & 3, summary.field(layout.AT_LISTED)

    def state_lengths(at: int) -> list[int | None]:
        domain = summary.sections[layout.DOMAINS][at:]
        count = int.from_bytes(domain[1:3], "little") & layout.STATE or 1
        return _lengths(
            domain, 3 + 2 * count * any(flag & layout.HAS_DROPPED for flag in domain[:1]), width, count
        )

    def blocks(words: int) -> int:
        return -(-words // 4)

    def strings(lengths: Iterable[int | None]) -> list[int]:
        return [0 if length is None else 2 + length // block for length in lengths]

    def chosen(tag: int, first: int = 0) -> list[int]:
        return [v for v, at in enumerate(summary.column(tag)[first : first + len(variables)]) if at]

    variables = strings(_lengths(names, 1, width, listed))
    domains = summary.column(layout.DOMAIN_OF)[:listed]
    spelt = {at: strings(state_lengths(at)) for at in set(domains)}
    states = [spelt[at] for at in domains]

    def answer(entries: int, names: list[int], others: int = 0) -> int:
        long = sum(name > 2 for name in names)
        return blocks(2 * entries) + sum(names) + others + min(_GARBAGE, _GARBAGE * long // 8)

    sizes = [answer(len(states[v]), states[v], len(states[v])) for v in chosen(layout.POSTERIORS)]
    for tag in (layout.MPE, layout.MAP):
        assigned = chosen(tag, 1)
        sizes.append(answer(len(assigned), [n for v in assigned for n in (variables[v], max(states[v]))]))
    if group := [states[v] for v in summary.column(layout.JOINT)[3::2]]:
        count = math.prod(map(len, group))
        lists = sum(blocks(4 + 2 * len(names)) + sum(names) for names in group)
        key = blocks(2 + len(group))
        sizes.append(lists + blocks(2 * count) + count * (1 + key) + _GARBAGE)
    # Going through the names holds one while it reads the next.
    longest = max((*variables, *(max(names) for names in spelt.values())), default=0)
    return block * (max(sizes) + 2 * longest)

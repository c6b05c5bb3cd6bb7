"""Raw readings, soft evidence, joint posteriors, MPE and MAP. Imported only for images that have them."""

import gc
import math

from ubayes.layout import (
    ARENA_AT, BIAS, CHANGED, FRACTION_BITS, HIDDEN, JOINT, LIKELIHOODS, MAP, MPE, ON_BOARD, ONE,
    READING_BIAS, THRESHOLDS, VARIABLES_AT,
)  # fmt: skip
from ubayes.model import ImageError, Model

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _exponent(weight: "Any") -> int:
    """The least e for which weight < 2 ** e."""
    if not isinstance(weight, int):
        return math.frexp(weight)[1]
    exponent = 0
    while weight >> exponent:
        exponent += 1
    return exponent


def _number(weight: "Any", shift: int) -> int:
    """weight / 2 ** shift, in the number format."""
    exponent = _exponent(weight)
    if not isinstance(weight, int):
        bits = int(math.frexp(weight)[0] * (1 << 21))
    else:
        bits = weight << max(21 - exponent, 0) >> max(exponent - 21, 0)
    return bits and (max(BIAS - 1 + exponent - shift, 1) << FRACTION_BITS) + (bits + 1 >> 1) - HIDDEN


def _combination(lists: "Any", index: int) -> "tuple[Any, ...]":
    """One item of each list, the last list turning fastest as `index` goes up."""
    items: "tuple[Any, ...]" = ()
    for choices in reversed(lists):
        items = (choices[index % len(choices)],) + items
        index //= len(choices)
    return items


class FullModel(Model):
    def __init__(self, *parts: "Any") -> None:
        super().__init__(*parts)
        for v in range(self._listed if self._at[LIKELIHOODS] else 0):
            if (at := self._entry(LIKELIHOODS, v)) and self._m[ARENA_AT] + at + self._size(v) > len(self._m):
                raise ImageError("bad image")
            self._record(v, 0)

    def _needed(self, section: int, index: int, option: str) -> int:
        entry = self._entry(section, index)
        if not entry:
            raise ValueError("not compiled with " + option)
        return entry

    def measure(self, sensor: "int | str", reading: int) -> int:
        """Observe the state that a raw reading falls in, and return it. Out of range: -1, and unobserved."""
        v = self._find(sensor)
        k = self._needed(THRESHOLDS, v, "thresholds for this sensor")
        state = -1
        for _ in range(self._entry(THRESHOLDS, k)):  # each bin's lowest reading, then its state plus one
            if reading >= self._entry(THRESHOLDS, k + 1) - READING_BIAS:
                state = self._entry(THRESHOLDS, k + 2) - 1
            k += 2
        if state < 0:
            self.withdraw(v)
        else:
            self.observe(v, state)
        return state

    def weigh(self, variable: "int | str", likelihoods: "Any") -> None:
        """Give soft evidence: a list with a weight for each state. It replaces the variable's evidence."""
        v = self._find(variable)
        self._needed(LIKELIHOODS, v, "--soft for this variable")
        if len(likelihoods) != self._count(v):
            raise ValueError("%r needs %d likelihoods" % (variable, self._count(v)))
        for state in range(len(likelihoods)):
            if not likelihoods[state] >= 0 or likelihoods[state] - likelihoods[state]:
                raise ValueError("likelihoods must be finite, and not negative")
        super()._record(v, 0)
        self._store(v, likelihoods)

    def _record(self, v: int, evidence: int) -> None:
        super()._record(v, evidence)
        if self._entry(LIKELIHOODS, v):
            self._store(v, None)

    def _store(self, v: int, likelihoods: "Any") -> None:
        """Write the power of two that brings the likelihoods to at most 1, and then each of them."""
        m = self._m
        at = m[ARENA_AT] + self._entry(LIKELIHOODS, v)
        shift = 0
        if likelihoods is not None:
            shift = _exponent(max(likelihoods))
            if _number(max(likelihoods), shift) == ONE - HIDDEN:  # keep 1 as 1, or it would use up the range
                shift -= 1
        changed = m[at - 1] != shift
        m[at - 1] = shift
        for state in range(self._count(v)):
            live = self._live(v, state)
            word = ONE if likelihoods is None else _number(likelihoods[state], shift)
            if live >= 0 and m[at + live] != word:
                m[at + live] = word
                changed = True
        if changed:
            m[m[VARIABLES_AT] + v] |= CHANGED
            self._fresh = False

    def _log(self, at: int, scale: int = 0) -> float:
        for v in range(self._listed if self._at[LIKELIHOODS] else 0):
            if self._entry(LIKELIHOODS, v):
                scale += self._m[self._m[ARENA_AT] + self._entry(LIKELIHOODS, v) - 1]
        return super()._log(at, scale)

    def _member(self, k: int) -> int:
        return self._find(self._entry(JOINT, 3 + 2 * k))

    def _joint_cell(self, states: "Any") -> int:
        """The place of a combination of states in the joint posterior, or -1 if it cannot occur."""
        if len(states) != self._needed(JOINT, 0, "--joint"):
            raise ValueError("give a state for each variable of the group")
        cell = 0
        for k in range(len(states)):
            v = self._member(k)
            live = self._live(v, self._find(states[k], v))
            cell = -1 if min(cell, live) < 0 else cell + live * self._entry(JOINT, 4 + 2 * k)
        return cell

    def joint(self) -> "dict[Any, float]":
        """The group's posterior, by tuples of states in the order in which the group was named."""
        group = [self.names(self._member(k)) for k in range(self._needed(JOINT, 0, "--joint"))]
        count = 1
        for names in group:
            count *= len(names)
        found: "dict[Any, Any]" = dict.fromkeys(range(count))
        for index in found:
            found[index] = self._joint_cell(_combination([range(len(names)) for names in group], index))
        keys = (_combination(group, index) for index in range(count))
        return self._shares(self._entry(JOINT, 1), found, keys)

    def joint_ppm(self, states: "Any") -> int:
        """One entry of the joint posterior, in parts per million."""
        return self._ppm(self._entry(JOINT, 1), self._entry(JOINT, 2), self._joint_cell(states))

    def _chosen(self, section: int, variable: "int | str") -> int:
        v = self._find(variable)
        self._result(self._best(section))
        live = self._result(self._needed(section, 1 + v, "--map for this variable") - 1, 0)
        for state in range(self._count(v)):
            if self._live(v, state) == live:
                return state
        raise ImageError("bad image")

    def _best(self, section: int) -> int:
        """Where the probability of the best assignment is."""
        return self._needed(section, 0, "--mpe" if section == MPE else "--map") - 1

    def _assignment(self, section: int) -> "dict[Any, Any]":
        self._best(section)
        count = 0
        for v in range(self._listed):
            count += self._entry(section, 1 + v) > 0
        found: "dict[Any, Any]" = dict.fromkeys(range(-count, 0))  # sparing the heap, as `_shares` does
        for v, name in enumerate(self._names(None)):
            if self._entry(section, 1 + v):
                del found[-count]
                count -= 1
                if ON_BOARD and count & 7 == 7:
                    gc.collect()
                chosen = self._chosen(section, v)
                for index, state in enumerate(self._names(v)):
                    if index == chosen:
                        found[name] = state
        return found

    def mpe(self) -> "dict[Any, Any]":
        """The most probable state of all variables together."""
        return self._assignment(MPE)

    def mpe_state(self, variable: "int | str") -> int:
        return self._chosen(MPE, variable)

    def log_mpe(self) -> float:
        """The natural log of Pr(mpe, e)."""
        return self._log(self._best(MPE))

    def map(self) -> "dict[Any, Any]":
        """The most probable state of the MAP variables together, with all others summed out."""
        return self._assignment(MAP)

    def map_state(self, variable: "int | str") -> int:
        return self._chosen(MAP, variable)

    def log_map(self) -> float:
        """The natural log of Pr(map, e)."""
        return self._log(self._best(MAP))

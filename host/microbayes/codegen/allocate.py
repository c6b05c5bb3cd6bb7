"""Allocate locals: variables that are never live together share one slot, which keeps a frame small."""

import ast
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from microbayes.codegen import syntax
from microbayes.codegen.liveness import liveness

_LOOP_WEIGHT = 2  # how much more a use counts for each loop that it is in
_SHORT_SLOTS = 16  # that MicroPython's bytecode reaches with one byte


@dataclass
class _Group:
    """Variables that share a slot."""

    members: set[str]
    rivals: set[str]  # the variables that are live while one of them is set
    weight: float

    def can_take(self, other: "_Group") -> bool:
        return self.rivals.isdisjoint(other.members)

    def take(self, other: "_Group") -> None:
        self.members |= other.members
        self.rivals |= other.rivals
        self.weight += other.weight


def allocate(function: ast.FunctionDef, registers: Sequence[Collection[str]] = ()) -> list[set[str]]:
    """The variables of each slot: first the registers, and then the others, from the busiest down.

    Each register is given with the variables that must be in it. The rest of its time goes to those that
    gain most.
    """
    groups = _coalesced(function, apart={variable for register in registers for variable in register})
    slots = [_Group(set(), set(), 0) for _ in registers]
    for slot, register in zip(slots, registers, strict=True):
        for group in [group for group in groups if group.members.intersection(register)]:
            slot.take(group)
            groups.remove(group)
    for slot in slots:
        _fill(slot, groups)
    for group in sorted(groups, key=lambda group: -group.weight):
        if free := next((slot for slot in slots if slot.can_take(group)), None):
            free.take(group)
        else:
            slots.append(group)
    slots[len(registers) :] = sorted(slots[len(registers) :], key=lambda slot: -slot.weight)
    return [slot.members for slot in slots]


def share_slots(function: ast.FunctionDef) -> ast.FunctionDef:
    """Give all variables of a slot one name. Arguments keep theirs."""
    arguments, slots = set(syntax.parameters(function)), allocate(function)
    labels = [min(slot & arguments or slot) for slot in slots]
    names = {
        variable: syntax.name(label) for label, slot in zip(labels, slots, strict=True) for variable in slot
    }
    function = without_idle_copies(syntax.substitute(function, names))
    if len(slots) > _SHORT_SLOTS:
        function.body[:0] = declarations(label for label in labels if label not in arguments)
    return function


def declarations(variables: Iterable[str]) -> syntax.Block:
    """Statements that do nothing, but make MicroPython number the variables in this order."""
    return [ast.AnnAssign(ast.Name(each, ast.Store()), syntax.name("int"), None, 1) for each in variables]


def without_idle_copies(function: ast.FunctionDef, casts: Collection[str] = ()) -> ast.FunctionDef:
    def change(node: Any) -> Any:
        match node:
            case ast.Assign([ast.Name(target)], ast.Name(source)) if target == source:
                return []
            case ast.Assign([ast.Name(target)], ast.Call(ast.Name(cast), [ast.Name(source)])):
                return [] if target == source and cast in casts else node
        return node

    return syntax.rewrite(function, change)


def _coalesced(function: ast.FunctionDef, apart: set[str]) -> list[_Group]:
    """A group for each variable, but one for both ends of a copy if they can share, so that the copy goes."""
    variables = syntax.writes(function) | set(syntax.parameters(function))
    rivals, weights = _rivals(function), Counter[str]()
    copies = []
    for node, weight in _weighted(function, 1):
        match node:
            case ast.Name(variable):
                weights[variable] += weight
            case ast.Assign([ast.Name(target)], ast.Name(source)) if source in variables and apart.isdisjoint(
                (target, source)
            ):
                copies.append((weight, target, source))
    groups = {
        variable: _Group({variable}, rivals[variable], weights[variable]) for variable in sorted(variables)
    }
    for _, target, source in sorted(copies, reverse=True):
        group, other = groups[target], groups[source]
        if group is not other and group.can_take(other):
            group.take(other)
            groups.update(dict.fromkeys(other.members, group))
    return list({id(group): group for group in groups.values()}.values())


def _rivals(function: ast.FunctionDef) -> dict[str, set[str]]:
    live = liveness(function.body)
    arguments = set(syntax.parameters(function))
    settings = [(arguments, live.at_start | arguments)]
    for statement, after in live.after.items():
        match statement:
            case ast.Assign([ast.Name(target)], ast.Name(source)):  # the two then hold the same value
                settings.append(({target}, after - {source}))
            case ast.For(target):
                settings.append((syntax.writes(target), after | syntax.writes(target)))
            case ast.Assign() | ast.AugAssign():
                settings.append((syntax.writes(statement), after | syntax.writes(statement)))
    rivals: dict[str, set[str]] = defaultdict(set)
    for written, others in settings:
        for variable in written:
            for other in others - {variable}:
                rivals[variable].add(other)
                rivals[other].add(variable)
    return rivals


def _weighted(node: ast.AST, weight: int) -> Iterator[tuple[ast.AST, int]]:
    yield node, weight
    for child in ast.iter_child_nodes(node):
        yield from _weighted(child, weight * (_LOOP_WEIGHT if isinstance(node, ast.While | ast.For) else 1))


def _fill(slot: _Group, groups: list[_Group]) -> None:
    """Move groups from the list to the slot: each time, the one that shuts out the least for its weight."""
    while able := [group for group in groups if slot.can_take(group)]:

        def worth(group: _Group, able: list[_Group] = able) -> float:
            return group.weight / (1 + sum(other.weight for other in able if not group.can_take(other)))

        best = max(able, key=worth)
        groups.remove(best)
        slot.take(best)

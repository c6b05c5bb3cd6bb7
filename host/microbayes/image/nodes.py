"""The nodes of an image's plan, read back from its instructions, so that an image pays nothing to be inspected."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from microbayes.image.summary import Summary
from ubayes import ImageError, layout


@dataclass(frozen=True)
class Instruction:
    at: int  # in the program section
    after: int
    op: int
    operands: tuple[int, ...]
    variables: dict[int, int]  # each variable's mask

    def holding(self, mask: int) -> frozenset[int]:
        return frozenset(variable for variable, own in self.variables.items() if own & mask)


@dataclass
class Node:
    """One product of the program: a dtree node, on the way up or down, or a result being collected."""

    children: tuple[int | None, ...]  # earlier nodes; None for a table, likelihoods or the constant 1
    cutset: frozenset[int]
    context: frozenset[int]
    scope: tuple[int, ...]  # the loops around its cache, outermost first
    loops: tuple[int, ...]  # the loops around its product
    area: str  # where its value goes: "cells", "stack" or "results"
    address: int  # in the arena
    cells: int
    cache_factor: float  # the share of its context that its cache holds
    work: int | None  # over a whole run; None if it is computed on demand
    born: int  # the instructions between which its cache is live
    dies: int = field(default=0)


def instructions(summary: Summary) -> Iterator[Instruction]:
    code, at = bytes(summary.sections[layout.PROGRAM]) + bytes(4), 0
    while at < len(code) - 4:
        op, after, values, p = code[at], at + code[at + 1], [], at + 2
        if not p <= after <= len(code) - 4:
            raise ImageError(f"bad image: the instruction at {at} has a wrong length")
        while p < after:
            length = 1 if code[p] < 128 else 2 if code[p + 1] < 128 else 4
            raw = int.from_bytes(code[p : p + length], "little")
            values.append(raw & 0x7F | raw >> 1 & 0x3F80 | raw >> 2 & 0xFFFC000)
            p += length
        count = 5 if op == layout.CALL else 3
        yield Instruction(at, after, op, tuple(values[:count]), {x >> 3: x & 7 for x in values[count:]})
        at = after


def nodes(summary: Summary) -> list[Node]:
    """In the order in which they run, routines first."""
    bodies: list[list[Instruction]] = [[]]
    depth = 0
    for instruction in instructions(summary):
        bodies[-1].append(instruction)
        depth += (instruction.op == layout.LOOP) - (instruction.op == layout.END)
        if depth < 0:
            bodies.append([])
            depth = 0
    reader = _Reader(
        summary, {i.after + i.operands[0]: i for body in bodies for i in body if i.op == layout.CALL}
    )
    try:
        for body in reversed(bodies[:-1]):
            reader.read(body)
    except (LookupError, ValueError):
        raise ImageError("bad image: its program makes no sense") from None
    return reader.nodes


class _Reader:
    def __init__(self, summary: Summary, calls: dict[int, Instruction]) -> None:
        self.sizes, self.calls = summary.column(layout.SIZES), calls
        self.cells_at = summary.field(layout.AT_ARENA) - summary.facts.cells
        self.stack_at = self.cells_at - summary.facts.stack
        self.nodes: list[Node] = []
        self.routines: dict[int, int] = {}  # the node that each routine returns

    def size(self, variables: frozenset[int]) -> int:
        return math.prod(self.sizes[variable] for variable in variables)

    def read(self, body: list[Instruction]) -> None:
        call = self.calls.get(body[0].at)
        loops: list[tuple[int, int]] = []  # each variable, and where its loop ends
        zeroed: dict[int, tuple[int, int]] = {}  # by address: at what depth, and where
        writer: dict[int, int] = {}
        chosen: set[int] = set()
        for instruction in body:
            op, operands = instruction.op, instruction.operands
            if op == layout.LOOP:
                loops.append((*instruction.variables, instruction.after + operands[0]))  # type: ignore[arg-type]
            elif op == layout.END:
                del loops[-1:]
            elif op == layout.ZERO:
                zeroed[operands[2]] = len(loops), instruction.at
            elif op == layout.CALL:
                writer[operands[2]] = self.routines[instruction.after + operands[0]]
            elif op == layout.CHOOSE:
                chosen.update(instruction.variables)
            elif op == layout.FORGET:
                chosen.clear()
            elif op & layout.KIND and not op & layout.UNCOUNTED:
                start = (0 if operands[2] < self.stack_at else len(loops), instruction.at)
                self.add(
                    instruction, loops, *zeroed.pop(operands[2], start), writer, chosen, call is not None
                )
        if call:
            self.routines[body[0].at] = len(self.nodes) - 1
            node, entries = self.nodes[-1], call.operands[4]
            if entries:
                node.area, node.address, node.cells = "cells", call.operands[1], entries
                node.cache_factor, node.born, node.dies = (
                    entries / self.size(node.context),
                    0,
                    max(self.routines),
                )

    def add(
        self,
        instruction: Instruction,
        loops: list[tuple[int, int]],
        depth: int,
        born: int,
        writer: dict[int, int],
        chosen: set[int],
        on_demand: bool,
    ) -> None:
        tables, address = (instruction.op & layout.KIND) - 1, instruction.operands[2]
        children = tuple(None if side < tables else writer.get(instruction.operands[side]) for side in (0, 1))
        nest = tuple(variable for variable, _ in loops)
        sides = [instruction.holding(mask) for mask in (layout.LEFT, layout.RIGHT)]
        kept = instruction.holding(layout.OUT)
        for side, child in enumerate(children):
            if child is not None:
                below = self.nodes[child]
                sides[side] |= below.context
                below.dies = max(below.dies, loops[len(below.scope)][1] if len(loops) > len(below.scope) else instruction.after)  # fmt: skip
        shared = sides[0] & sides[1] | kept
        cutset = shared - kept - set(nest[:depth]) - chosen
        cutset |= set(nest[depth:]) - kept if address >= self.stack_at else set()
        area = "results" if address < self.stack_at else "stack" if address < self.cells_at else "cells"
        context = (sides[0] | sides[1]) - cutset
        if not on_demand:
            context &= kept | chosen | set(nest[:depth])
        cells = self.size(kept) * (2 if instruction.op & layout.WIDE else 1) * (area == "cells")
        factor = self.size(kept) / self.size(context) if area == "cells" else 0.0
        work = None if on_demand else self.size(shared.union(nest) - chosen)
        writer[address] = len(self.nodes)
        self.nodes.append(Node(children, cutset, context, nest[:depth], nest, area, address, cells, factor, work, born, instruction.after))  # fmt: skip

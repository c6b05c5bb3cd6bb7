"""Work out an address once, where several items near it are used: a constant index is one instruction."""

import ast
import itertools
from collections.abc import Iterator
from typing import Any

from microbayes.codegen import syntax
from microbayes.codegen.fold import split_offset
from microbayes.codegen.lower import Kernel
from microbayes.codegen.syntax import WORDS, Block

_WORTH = 2  # what the uses must save, counting 1 to scale an index of words, and 2 to add a constant to one

Place = tuple[str, str]  # a buffer, and the variable that indexes it


def with_pointers(kernel: Kernel) -> Kernel:
    function, types = syntax.rewrite(kernel.function), dict(kernel.types)
    names = (f"pointer__{number}" for number in itertools.count())
    _block(function.body, types, names)
    return Kernel(function, types)


def _block(block: Block, types: dict[str, str], names: Iterator[str]) -> None:
    at = 0
    while at < len(block):
        for place in sorted({found[0] for node in _head(block[at]) if (found := _access(node))}):
            end = _end_of_use(block, at, place)
            uses = [found for each in block[at:end] for node in ast.walk(each) if (found := _access(node))]
            words = types[place[0]] == WORDS
            if sum(words + 2 * (offset > 0) for used, offset in uses if used == place) >= _WORTH:
                pointer = next(names)
                types[pointer] = types[place[0]]
                block[at:end] = [_through(pointer, place, statement) for statement in block[at:end]]
                block.insert(at, syntax.assign(pointer, _address(place, words)))
                at += 1
        for inner in syntax.blocks(block[at]):
            _block(inner, types, names)
        at += 1


def _head(statement: ast.stmt) -> Iterator[ast.AST]:
    """The parts that run first, and only once."""
    if not isinstance(statement, ast.While):
        yield from ast.walk(statement.test if isinstance(statement, ast.If) else statement)


def _access(node: ast.AST) -> tuple[Place, int] | None:
    match node:
        case ast.Subscript(ast.Name(buffer), index):
            base, offset = split_offset(index)
            if isinstance(base, ast.Name) and 0 <= offset < 32:
                return (buffer, base.id), offset
    return None


def _end_of_use(block: Block, start: int, place: Place) -> int:
    """How far the pointer holds. An assignment reads before it writes, so it can still use it."""
    for at in range(start, len(block)):
        if syntax.writes(block[at]).intersection(place):
            return at + isinstance(block[at], ast.Assign)
    return len(block)


def _address(place: Place, words: bool) -> ast.expr:
    buffer, index = place
    return syntax.expression(
        f"ptr32(({index} << 2) + address({buffer}))" if words else f"ptr8({index} + address({buffer}))"
    )


def _through(pointer: str, place: Place, statement: ast.stmt) -> ast.stmt:
    def change(node: Any) -> Any:
        if (found := _access(node)) and found[0] == place:
            return ast.Subscript(syntax.name(pointer), ast.Constant(found[1]), node.ctx)
        return node

    return syntax.rewrite(statement, change)

"""Give the variables their places. Viper keeps its first two in registers, and the others on the stack."""

import ast
from typing import Any

from microbayes.codegen import syntax
from microbayes.codegen.allocate import allocate, declarations, without_idle_copies
from microbayes.codegen.lower import Kernel
from microbayes.codegen.syntax import BYTES, INT, WORDS

_REGISTERS = 2
_TYPES = {INT: "int", BYTES: "ptr8", WORDS: "ptr32"}
_COMMUTATIVE = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor)
_MIRRORED: dict[type, type[ast.cmpop]] = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}


def in_slots(kernel: Kernel, only_add: bool) -> ast.FunctionDef:
    """A slot keeps one type, but a cast costs nothing, so variables of any types can share one."""
    function, types = syntax.rewrite(kernel.function), dict(kernel.types)
    # Arguments arrive in the first slots. Copies let them move, and go again if they need not.
    arguments = syntax.parameters(function)
    arriving = [f"{argument}__arriving" for argument in arguments]
    types |= {new: types[old] for new, old in zip(arriving, arguments, strict=True)}
    function.args.args = [ast.arg(new, syntax.name(_TYPES[types[new]])) for new in arriving]
    function.body[:0] = (
        syntax.assign(old, syntax.name(new)) for new, old in zip(arriving, arguments, strict=True)
    )

    memory = [(arriving[0], arguments[0])] if types[arguments[0]] == WORDS else []
    slots = allocate(function, [*memory, *((each,) for each in arriving[len(memory) : _REGISTERS])])
    labels = [min(slot.intersection(arriving), default=f"slot{number}") for number, slot in enumerate(slots)]
    types |= {label: INT for label in labels if label not in arriving}
    names = {variable: label for label, slot in zip(labels, slots, strict=True) for variable in slot}

    def change(node: Any) -> Any:
        match node:
            case ast.Name(variable, ast.Load()) if variable in names:
                return _cast(syntax.name(names[variable]), types[names[variable]], types[variable])
            case ast.Assign([ast.Name(variable)], value):
                return syntax.assign(names[variable], _cast(value, types[variable], types[names[variable]]))
            case ast.BinOp(left, ast.Sub(), ast.Constant(int(amount))) if only_add:
                node = ast.BinOp(left, ast.Add(), ast.Constant(-amount))
        return _costlier_first(node, labels[:_REGISTERS])

    function = without_idle_copies(syntax.rewrite(function, change), _TYPES.values())
    # The last variables that a function names lie nearest the stack pointer, where offsets are shortest.
    function.body[:0] = declarations(label for label in reversed(labels) if label not in arriving)
    function.returns = syntax.name("int")
    function.decorator_list = [syntax.expression("micropython.viper")]
    return function


def _cast(value: ast.expr, kind: str, wanted: str) -> ast.expr:
    if kind == wanted:
        return value
    if isinstance(value, ast.Call) and syntax.called(value) in _TYPES.values():
        value = value.args[0]
    return ast.Call(syntax.name(_TYPES[wanted]), [value], [])


def _costlier_first(node: Any, registers: list[str]) -> Any:
    """Viper spills a waiting operand while it works out the other, but for a constant or a register."""

    def cost(operand: ast.expr) -> int:
        return sum(
            isinstance(part, ast.BinOp | ast.Subscript | ast.Compare | ast.IfExp)
            or (isinstance(part, ast.Name) and part.id not in (*registers, *_TYPES.values()))
            for part in ast.walk(operand)
        )

    match node:
        case ast.BinOp(left, op, right) if isinstance(op, _COMMUTATIVE) and cost(right) > cost(left):
            return ast.BinOp(right, op, left)
        case ast.BinOp(ast.Name() as left, op, ast.Constant() as right) if isinstance(op, _COMMUTATIVE):
            return ast.BinOp(right, op, left)
        case ast.Compare(left, [op], [right]) if type(op) in _MIRRORED and cost(right) > cost(left):
            return ast.Compare(right, [_MIRRORED[type(op)]()], [left])
    return node

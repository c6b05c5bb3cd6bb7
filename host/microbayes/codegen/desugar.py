"""Fewer kinds of statement, for the later passes: one target to each assignment, and `while` for `for`."""

import ast
import itertools
from typing import Any

from microbayes.codegen import syntax
from microbayes.codegen.syntax import assign, expression, name


def plain_assignments(function: ast.FunctionDef) -> ast.FunctionDef:
    fresh = (f"value__{number}" for number in itertools.count())

    def change(node: Any) -> Any:
        match node:
            case ast.AugAssign(target, op, value):
                current = ast.parse(ast.unparse(target), mode="eval").body
                return ast.Assign([target], ast.BinOp(current, op, value))
            case ast.Assign([_, _, *_] as targets, ast.Constant() as value):
                return [ast.Assign([target], value) for target in targets]
            case ast.Assign([_, _, *_] as targets, value):
                held = next(fresh)
                return [assign(held, value), *(ast.Assign([target], name(held)) for target in targets)]
        return node

    return syntax.rewrite(function, change)


def while_loops(function: ast.FunctionDef) -> ast.FunctionDef:
    """Viper keeps a range's state on its stack, where it costs more than a local variable."""
    numbers = itertools.count()

    def change(node: Any) -> Any:
        match node:
            case ast.For(ast.Name(variable), ast.Call(args=ends), body, orelse):
                number = next(numbers)
                counter, limit = f"counter__{number}", f"limit__{number}"
                first, end = ends if len(ends) == 2 else (ast.Constant(0), *ends)
                advance = assign(counter, expression(f"{counter} + 1"))
                turn = [assign(variable, name(counter)), *_before_continue(body, advance), advance]
                loop = ast.While(expression(f"{counter} < {limit}"), turn, orelse)
                return [assign(counter, first), assign(limit, end), loop]
        return node

    return syntax.rewrite(syntax.rewrite(function, change))  # the second copy parts the shared statements


def _before_continue(block: syntax.Block, advance: ast.stmt) -> syntax.Block:
    for statement in block:
        if isinstance(statement, ast.If):
            statement.body = _before_continue(statement.body, advance)
        if isinstance(statement, ast.If | ast.While):
            statement.orelse = _before_continue(statement.orelse, advance)
    return [
        each for step in block for each in ([advance, step] if isinstance(step, ast.Continue) else [step])
    ]

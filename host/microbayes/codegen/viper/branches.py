"""Spare the jump over an `else`. Viper leaves room for the longest form of every forward jump."""

import ast
from typing import Any

from microbayes.codegen import syntax
from microbayes.codegen.liveness import Liveness, liveness
from microbayes.codegen.lower import Kernel
from microbayes.codegen.syntax import Block


def fewer_branches(kernel: Kernel) -> Kernel:
    function = syntax.rewrite(kernel.function, _choice_as_statement)
    while _hoist_one_level(function.body, liveness(function.body)):
        pass
    return Kernel(function, kernel.types)


def _choice_as_statement(node: Any) -> Any:
    match node:
        case ast.Assign([ast.Name(variable)], ast.IfExp(test, body, orelse)):
            return ast.If(test, [syntax.assign(variable, body)], [syntax.assign(variable, orelse)])
    return node


def _hoist_one_level(block: Block, live: Liveness) -> bool:
    """`if c: ... else: x = 0` becomes `x = 0`, `if c: ...`, if nothing needs the old x."""
    changed = False
    for at in reversed(range(len(block))):
        statement = block[at]
        if any([_hoist_one_level(inner, live) for inner in syntax.blocks(statement)]):  # noqa: C419
            changed = True
        elif isinstance(statement, ast.If) and statement.body and statement.orelse:
            starts = live.branches[statement]
            for branch, others in ((statement.orelse, starts[0]), (statement.body, starts[1])):
                needed = others.union(syntax.reads(statement.test))
                if all(_is_cheap(each) and needed.isdisjoint(syntax.writes(each)) for each in branch):
                    block[at:at] = branch
                    branch.clear()
                    changed = True
                    break
    return changed


def _is_cheap(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign([ast.Name()], ast.Name() | ast.Constant()):
            return True
    return False

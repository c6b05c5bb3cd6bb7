"""Turn a function's body into a block without `return`, for inlining. Python and viper have no `goto`."""

import ast

from microbayes.codegen import syntax
from microbayes.codegen.syntax import Block, assign, name


def without_returns(block: Block, result: str) -> Block:
    """The same effect, with what was returned in the variable `result`. It takes the cheapest form."""
    at = next((at for at, statement in enumerate(block) if _returns(statement)), None)
    if at is None:
        return block
    before, statement, rest = block[:at], block[at], block[at + 1 :]
    if isinstance(statement, ast.Return):
        return before + _delivery(statement, result)
    if isinstance(statement, ast.If):
        branches = [(branch, syntax.falls_through(branch)) for branch in syntax.blocks(statement)]
        if not rest or not all(goes_on for _, goes_on in branches):  # the rest joins the branch that goes on
            nested = (without_returns(branch + rest * goes_on, result) for branch, goes_on in branches)
            return [*before, ast.If(statement.test, *nested)]
        if not _returns_from_loop(block[at:]):  # a loop of one turn gives `break` somewhere to go
            return [*before, ast.While(ast.Constant(True), [*_breaking(block[at:], result), ast.Break()], [])]
    elif isinstance(statement, ast.While | ast.For):
        if not syntax.has_jump(statement.body, ast.Break) and not _returns_from_loop(statement.body):
            statement.body = _breaking(statement.body, result)
            statement.orelse = without_returns(statement.orelse + rest, result)
            return [*before, statement]
    flag = f"{result}_returned"
    return [*before, assign(flag, ast.Constant(False)), *_flagged(block[at:], result, flag, in_loop=False)]


def _returns(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Return) for node in ast.walk(statement))


def _returns_from_loop(block: Block) -> bool:
    nodes = (node for statement in block for node in ast.walk(statement))
    return any(isinstance(node, ast.While | ast.For) and _returns(node) for node in nodes)


def _delivery(statement: ast.Return, result: str) -> Block:
    return [assign(result, statement.value)] if statement.value else []


def _breaking(block: Block, result: str) -> Block:
    def change(node: ast.AST) -> ast.AST | Block:
        return [*_delivery(node, result), ast.Break()] if isinstance(node, ast.Return) else node

    return syntax.rewrite(ast.Module(block, []), change).body


def _flagged(block: Block, result: str, flag: str, in_loop: bool) -> Block:
    """The general form: a return sets a flag, and all that would have followed it looks at that flag."""
    for at, statement in enumerate(block):
        if isinstance(statement, ast.Return):
            leave: Block = [ast.Break()] if in_loop else []
            return [*block[:at], *_delivery(statement, result), assign(flag, ast.Constant(True)), *leave]
        if isinstance(statement, ast.If | ast.While | ast.For) and _returns(statement):
            statement.body = _flagged(
                statement.body, result, flag, in_loop or not isinstance(statement, ast.If)
            )
            statement.orelse = _flagged(statement.orelse, result, flag, in_loop)
            rest = _flagged(block[at + 1 :], result, flag, in_loop)
            return [*block[: at + 1], ast.If(name(flag), [ast.Break()] if in_loop else [], rest)]
    return block

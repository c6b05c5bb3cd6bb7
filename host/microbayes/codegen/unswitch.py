"""Copy an inner loop for both outcomes of a test that it never changes, so that neither copy has to ask."""

import ast

from microbayes.codegen import syntax
from microbayes.codegen.fold import fold

_INNER = 2  # a loop inside so many others is worth its copy


def unswitch(function: ast.FunctionDef) -> ast.FunctionDef:
    function = syntax.rewrite(function)
    _block(function.body, 0)
    return fold(function)


def _block(block: syntax.Block, depth: int) -> None:
    for at, statement in enumerate(block):
        if isinstance(statement, ast.While) and depth == _INNER:
            block[at] = _copies(statement)
        else:
            for inner in syntax.blocks(statement):
                _block(inner, depth + isinstance(statement, ast.While))


def _copies(loop: ast.While) -> ast.stmt:
    """For the first `if` of its body that tests a variable which the loop never sets."""
    written = syntax.writes(loop)
    for at, choice in enumerate(loop.body):
        if isinstance(choice, ast.If) and isinstance(choice.test, ast.Name) and choice.test.id not in written:
            copies = syntax.rewrite(loop), syntax.rewrite(loop)
            for copy, truth in zip(copies, (True, False), strict=True):
                copy.body[at].test = ast.Constant(truth)
            return ast.If(choice.test, [copies[0]], [copies[1]])
    return loop

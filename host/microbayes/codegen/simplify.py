"""Take out the variables that only readability or inlining put in, so that naming a value costs nothing."""

import ast

from microbayes.codegen import syntax
from microbayes.codegen.fold import fold
from microbayes.codegen.liveness import Liveness, liveness
from microbayes.codegen.syntax import Block


def simplify(function: ast.FunctionDef) -> ast.FunctionDef:
    function = fold(function)
    while _block(function.body, liveness(function.body)):
        function = fold(function)
    return function


def _block(block: Block, live: Liveness) -> bool:
    """Returns whether anything changed. `live` is then out of date, but only for what was moved."""
    changed = False
    for at in reversed(range(len(block))):
        statement = block[at]
        for inner in syntax.blocks(statement):
            changed |= _block(inner, live)
        match statement:
            case ast.Assign([ast.Name(variable)], value) if syntax.is_pure(value):
                unread = variable not in live.after[statement]
                if unread or _forward(variable, value, block[at + 1 :], live):
                    del block[at]
                    changed = True
                    for later in block[at:]:
                        _extend(later, set(syntax.reads(value)), live)
            case ast.If(test, [], []) if syntax.is_pure(test):
                del block[at]
                changed = True
    return changed


def _extend(statement: ast.stmt, variables: set[str], live: Liveness) -> None:
    """A value that moves down takes its operands along. Until liveness is redone, count them live below."""
    for node in ast.walk(statement):
        if isinstance(node, ast.If):
            live.branches[node] = [branch | variables for branch in live.branches[node]]
        elif isinstance(node, ast.stmt) and node in live.after:
            live.after[node] |= variables


def _forward(variable: str, value: ast.expr, following: Block, live: Liveness) -> bool:
    """Put a value in place of its variable's only use, if that is in no loop and nothing disturbs it."""
    operands = set(syntax.reads(value))
    loads = any(isinstance(node, ast.Subscript | ast.Attribute) for node in ast.walk(value))
    for statement in following:
        if variable in syntax.reads(statement):
            return _replace(variable, value, statement, loads, live)
        if (
            syntax.writes(statement) & {variable, *operands}
            or (loads and _stores(statement))
            or any(syntax.has_jump([statement], jump) for jump in (ast.Break, ast.Continue))
        ):
            return False
    return False


def _replace(variable: str, value: ast.expr, user: ast.stmt, loads: bool, live: Liveness) -> bool:
    if syntax.reads(user).count(variable) > 1 or isinstance(user, ast.While | ast.For | ast.AugAssign):
        return False
    if isinstance(user, ast.If):
        head: ast.AST = user.test
        if variable not in syntax.reads(head):
            return not (loads and _stores(head)) and _sink(variable, value, user, live)
        still_live = any(variable in branch for branch in live.branches[user])
    else:
        head = user
        still_live = variable in live.after[user] - syntax.writes(user)
    if still_live or (loads and not syntax.is_pure(head) and not _is_read_first(variable, head)):
        return False
    if isinstance(user, ast.If):
        user.test = syntax.substitute(user.test, {variable: value})
    else:
        vars(user).update(vars(_with_value(user, variable, value)))
    return True


def _with_value(statement: ast.stmt, variable: str, value: ast.expr) -> ast.stmt:
    """Unlike `substitute`, this leaves the variable alone where the statement sets it."""

    def change(node: ast.AST) -> ast.AST:
        is_use = isinstance(node, ast.Name) and node.id == variable and isinstance(node.ctx, ast.Load)
        return value if is_use else node

    return syntax.rewrite(statement, change)


def _sink(variable: str, value: ast.expr, choice: ast.If, live: Liveness) -> bool:
    """Move a value into the one branch that needs it."""
    needing = [
        each
        for each, start in zip(syntax.blocks(choice), live.branches[choice], strict=True)
        if variable in start
    ]
    return len(needing) == 1 and _forward(variable, value, needing[0], live)


def _stores(node: ast.AST) -> bool:
    """Whether it may write to a buffer or a field."""
    stored = (part for part in ast.walk(node) if isinstance(part, ast.Subscript | ast.Attribute))
    return not syntax.is_pure(node) or any(not isinstance(part.ctx, ast.Load) for part in stored)


def _is_read_first(variable: str, node: ast.AST) -> bool:
    """Whether no call can run before the variable is read: so if it is an argument of the only call."""
    found = [part for part in ast.walk(node) if isinstance(part, ast.Call)]
    return len(found) == 1 and variable in syntax.reads(found[0])

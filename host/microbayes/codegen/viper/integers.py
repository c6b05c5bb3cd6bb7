"""Only what viper has for machine integers: no bools among them, no unary minus, no `min` or `max`."""

import ast
from typing import Any

from microbayes.codegen import syntax
from microbayes.codegen.lower import Kernel
from microbayes.codegen.syntax import expression

_SIGN = 31  # values are below 2 ** 30, so this shift leaves the sign of a difference on any processor


def integers_only(kernel: Kernel, by_sign: bool) -> Kernel:
    """`by_sign` tests the sign of a difference in place of each comparison."""

    def truths(node: Any) -> Any:
        """Each truth becomes a 1 or a 0, which a condition around it then takes apart."""
        match node:
            case ast.Constant(bool(value)):
                return ast.Constant(int(value))
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return ast.IfExp(_condition(node, by_sign), ast.Constant(1), ast.Constant(0))
            case ast.If(test) | ast.While(test) | ast.IfExp(test):
                node.test = _condition(test, by_sign)
        return node

    function = kernel.function
    for change in (_spelt_out, truths, _without_branch):
        function = syntax.rewrite(function, change)
    return Kernel(function, kernel.types)


def _without_branch(node: Any) -> Any:
    match node:
        case ast.IfExp(ast.Compare() as test, ast.Constant(1), ast.Constant(0)):
            return _as_integer(test)
        case ast.IfExp(
            ast.BinOp(_, ast.RShift(), ast.Constant(31)) as sign, ast.Constant(1), ast.Constant(0)
        ):
            return expression("sign & 1", sign=sign)
    return node


def _spelt_out(node: Any) -> Any:
    match node:
        case ast.Call(ast.Name("misalignment"), [buffer]):
            return expression("int(buffer) & 3", buffer=buffer)
        case ast.Call(ast.Name("int"), [truth]):
            return truth
        case ast.Call(ast.Name("address"), [buffer]):
            return expression("int(buffer)", buffer=buffer)
        case ast.Call(ast.Name("as_words"), [buffer]):
            return expression("ptr32(buffer)", buffer=buffer)
        case ast.Call(ast.Name("min"), [a, b]):
            return expression("a if a < b else b", a=a, b=b)
        case ast.Call(ast.Name("max"), [a, b]):
            return expression("b if a < b else a", a=a, b=b)
        case ast.UnaryOp(ast.USub(), value):
            return expression("0 - value", value=value)
        case ast.UnaryOp(ast.Invert(), value):
            return expression("value ^ -1", value=value)
    return node


def _condition(test: ast.expr, by_sign: bool) -> ast.expr:
    """The same truth, as something that is cheap to branch on."""
    match test:
        case ast.IfExp(inner, ast.Constant(1), ast.Constant(0)):
            return inner
        case ast.UnaryOp(ast.Not(), inner):
            return syntax.negated(_condition(inner, by_sign))
        case ast.BoolOp(op, values):
            return _joined(op, [_condition(value, by_sign) for value in values])
        case ast.Compare(left, [ast.NotEq()], [right]):
            return _difference(left, right)
        case ast.Compare(left, [ast.Eq()], [right]):
            return syntax.negated(_difference(left, right))
        case ast.Compare(low, [ast.Lt()], [high]) | ast.Compare(high, [ast.Gt()], [low]) if by_sign:
            return _sign(_difference(low, high))
        case ast.Compare(low, [ast.GtE()], [high]) | ast.Compare(high, [ast.LtE()], [low]):
            return syntax.negated(_condition(ast.Compare(low, [ast.Lt()], [high]), by_sign))
    return test


def _difference(left: ast.expr, right: ast.expr) -> ast.expr:
    return left if isinstance(right, ast.Constant) and right.value == 0 else ast.BinOp(left, ast.Sub(), right)


def _sign(value: ast.expr) -> ast.expr:
    return ast.BinOp(value, ast.RShift(), ast.Constant(_SIGN))


def _joined(op: ast.boolop, tests: list[ast.expr]) -> ast.expr:
    """One branch for two tests, where the second does no harm if it is not needed."""
    joined = [tests[0]]
    for test in tests[1:]:
        # a and b is not (not a or not b)
        flip = syntax.negated if isinstance(op, ast.And) else (lambda each: each)
        either = _either(flip(joined[-1]), flip(test)) if _is_harmless(test) else None
        joined[-1:] = [flip(either)] if either else [joined[-1], test]
    return ast.BoolOp(op, joined) if len(joined) > 1 else joined[0]


def _either(a: ast.expr, b: ast.expr) -> ast.expr | None:
    match a, b:
        case ast.BinOp(x, ast.RShift(), ast.Constant(int(one))), ast.BinOp(
            y, ast.RShift(), ast.Constant(int(other))
        ) if one == other == _SIGN:
            return _sign(ast.BinOp(x, ast.BitOr(), y))
    left, right = _as_integer(a), _as_integer(b)
    return ast.BinOp(left, ast.BitOr(), right) if left and right else None


def _as_integer(test: ast.expr) -> ast.expr | None:
    """An integer that is 0 just where the test is false, if there is one without a branch."""
    match test:
        case ast.Compare():
            return expression("int(test)", test=test)
        case ast.UnaryOp(ast.Not(), ast.Compare(left, [op], right)):
            return _as_integer(ast.Compare(left, [ast.GtE() if isinstance(op, ast.Lt) else ast.LtE()], right))
        case ast.UnaryOp(ast.Not()) | ast.BoolOp():
            return None
    return test


def _is_harmless(test: ast.expr) -> bool:
    """An earlier test may be what keeps an index in its buffer, or a divisor from 0."""
    return not any(
        (isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Constant))
        or isinstance(node, ast.FloorDiv | ast.Mod)
        for node in ast.walk(test)
    )

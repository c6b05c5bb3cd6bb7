"""Rewrites that make viper write shorter machine code for the same integer arithmetic.

Viper translates each operation as it comes. It spills a waiting operand to the stack while it works
out the other, copies a value that has several uses, and makes a 0 or a 1 of every comparison. These
rewrites spare it that, so the kernel's source can stay plain. They hold only where expressions have no
side effects, which is so in the kernel.
"""

import ast
import copy

_COMMUTATIVE = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor)
_MIRRORED: dict[type, type[ast.cmpop]] = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}


def shorten(function: ast.FunctionDef) -> ast.FunctionDef:
    return _Peephole().visit(function)


def _operations(node: ast.expr) -> int:
    return sum(isinstance(part, ast.BinOp | ast.Subscript) for part in ast.walk(node))


def _condition(node: ast.expr) -> ast.expr:
    """The same truth, with bits tested in place of equality."""
    match node:
        case ast.BoolOp(op, values):
            return ast.BoolOp(op, [_condition(value) for value in values])
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as test], [right]):
            zero = isinstance(right, ast.Constant) and right.value == 0
            difference = left if zero else ast.BinOp(left, ast.BitXor(), right)
            return ast.UnaryOp(ast.Not(), difference) if isinstance(test, ast.Eq) else difference
    return node


class _Peephole(ast.NodeTransformer):
    def visit_If(self, node: ast.If | ast.While) -> ast.AST:
        node.test = _condition(node.test)
        return self.generic_visit(node)

    visit_While = visit_If

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        return self.visit(
            ast.Assign([node.target], ast.BinOp(copy.deepcopy(node.target), node.op, node.value))
        )

    def visit_Assign(self, node: ast.Assign) -> ast.AST | list[ast.Assign]:
        if isinstance(node.value, ast.Constant):
            return [ast.Assign([self.visit(target)], node.value) for target in node.targets]
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        # RISC-V code is shorter still with a constant before a name.
        plain = isinstance(node.left, ast.Name) and isinstance(node.right, ast.Constant)
        if isinstance(node.op, _COMMUTATIVE) and (plain or _operations(node.right) > _operations(node.left)):
            node.left, node.right = node.right, node.left
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Compare(left, [test], [right]) if type(test) in _MIRRORED:
                if _operations(right) > _operations(left):
                    return ast.Compare(right, [_MIRRORED[type(test)]()], [left])
        return node

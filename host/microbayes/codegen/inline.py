"""Inline calls, since a call costs viper hundreds of instructions, and a function costs a board heap."""

import ast
import itertools
from collections.abc import Collection, Mapping
from typing import Any

from microbayes.codegen import syntax
from microbayes.codegen.check import type_name
from microbayes.codegen.returns import without_returns
from microbayes.codegen.syntax import Block, assign, name

# The parts of an expression that are always evaluated, in their order. A call anywhere else stays a call.
_OPERANDS = {
    ast.BinOp: ("left", "right"),
    ast.UnaryOp: ("operand",),
    ast.Compare: ("left", "comparators"),
    ast.Subscript: ("value", "slice"),
    ast.Call: ("args",),
}


def inline(
    function: ast.FunctionDef, callees: Mapping[str, ast.FunctionDef], records: Collection[str] = ()
) -> ast.FunctionDef:
    """Put the body of each of `callees` in place of its calls. Their own calls are left as they are."""
    inliner = _Inliner(callees, records)
    function = syntax.rewrite(function, inliner.formula)
    function.body = inliner.block(function.body)
    return function


def fields_as_variables(function: ast.FunctionDef, records: Collection[str]) -> ast.FunctionDef:
    """Once every call is inlined, a record is needed no more: each field becomes a local variable."""
    scratch = {each.arg for each in function.args.args if type_name(each.annotation) in records}

    def change(node: Any) -> Any:
        match node:
            case ast.Attribute(ast.Name(record), field, context):
                return ast.Name(f"{record}__{field}", context)
            case ast.arg(argument) if argument in scratch:
                return []
        return node

    return syntax.rewrite(function, change)


class _Inliner:
    def __init__(self, callees: Mapping[str, ast.FunctionDef], records: Collection[str]) -> None:
        self.callees, self.records = callees, records
        self.numbers = itertools.count()

    def fresh(self, stem: str) -> str:
        """No name from an earlier inlining has one of this function's numbers and only that."""
        return f"{stem}_{next(self.numbers)}_"

    def formula(self, node: Any) -> Any:
        """A function that only returns an expression can become that expression, if no argument minds."""
        callee = self.callees.get(syntax.called(node) or "")
        match callee and callee.body:
            case [ast.Return(ast.expr() as value)] if callee:
                arguments = dict(zip(syntax.parameters(callee), node.args, strict=True))
                uses, pure = syntax.reads(value), syntax.is_pure(value)
                if all(
                    isinstance(argument, ast.Name | ast.Constant)
                    or (pure and syntax.is_pure(argument) and (uses.count(key) < 2 or _is_path(argument)))
                    for key, argument in arguments.items()
                ):
                    return syntax.substitute(value, arguments)
        return node

    def has_call(self, node: ast.AST) -> bool:
        return any(function in self.callees for function in syntax.calls(node))

    def block(self, block: Block) -> Block:
        done: Block = []
        for statement in block:
            for inner in syntax.blocks(statement):
                inner[:] = self.block(inner)
            self.statement(statement, done)
        return done

    def statement(self, statement: ast.stmt, done: Block) -> None:
        """Add the statement to `done`, after the bodies of the functions that it calls."""
        match statement:
            case ast.Return(ast.Call(ast.Name(function)) as call) if function in self.callees:
                done += self.body_for(call, done)
                return
            case ast.Expr(value) if syntax.called(value) in self.callees:
                self.hoist(value, done)
                return
            case ast.Assign([ast.Subscript() as target], value) if self.has_call(target):
                statement.value = self.held(self.hoist(value, done), done)
                statement.targets = [self.hoist(target, done)]
            case ast.Assign(value=value) | ast.Return(ast.expr() as value) | ast.Expr(value):
                statement.value = self.hoist(value, done)
            case ast.If(test):
                statement.test = self.hoist(test, done)
            case ast.For(iter=values):
                statement.iter = self.hoist(values, done)
            case ast.While(test, body) if self.has_call(test):
                check: Block = []
                check.append(ast.If(self.hoist(test, check), [], [ast.Break()]))
                statement.test, statement.body = ast.Constant(True), check + body
        done.append(statement)

    def hoist(self, node: Any, done: Block) -> Any:
        """An expression without the calls, which go to `done` in the order in which they would have run."""
        if not self.has_call(node):
            return node
        if syntax.called(node) in self.callees:
            result = self.fresh("result")
            done += without_returns(self.body_for(node, done), result)
            return name(result)
        if isinstance(node, ast.BoolOp | ast.IfExp):
            return self.branching(node, done)
        places: list[tuple[Any, Any]] = []
        for field in _OPERANDS.get(type(node), ()):
            value = getattr(node, field)
            places += (
                [(value, at) for at in range(len(value))]
                if isinstance(value, list)
                else [(vars(node), field)]
            )
        for at, (holder, key) in enumerate(places):
            holder[key] = self.hoist(holder[key], done)
            if any(self.has_call(later[place]) for later, place in places[at + 1 :]):
                holder[key] = self.held(holder[key], done)
        return node

    def held(self, value: ast.expr, done: Block) -> ast.expr:
        """The value as it is now, whatever a later call does to buffers and fields."""
        if isinstance(value, ast.Name | ast.Constant):
            return value
        done.append(assign(variable := self.fresh("held"), value))
        return name(variable)

    def branching(self, node: ast.BoolOp | ast.IfExp, done: Block) -> ast.expr:
        """A call that may not run at all needs an `if` around its body."""
        result = self.fresh("result")
        if isinstance(node, ast.IfExp):
            branches: list[Block] = [[assign(result, node.body)], [assign(result, node.orelse)]]
            done += self.block([ast.If(node.test, *branches)])
        else:
            first, *others = node.values
            rest = ast.BoolOp(node.op, others) if len(others) > 1 else others[0]
            goes_on = name(result) if isinstance(node.op, ast.And) else syntax.negated(name(result))
            done += self.block([assign(result, first), ast.If(goes_on, [assign(result, rest)], [])])
        return name(result)

    def body_for(self, call: ast.Call, done: Block) -> Block:
        """The callee's body, with variables of its own. Setting its arguments goes to `done`."""
        callee = self.callees[syntax.called(call) or ""]
        written = syntax.writes(callee)
        values: dict[str, ast.expr] = {variable: name(self.fresh(variable)) for variable in sorted(written)}
        for parameter, argument in zip(callee.args.args, call.args, strict=True):
            is_record = type_name(parameter.annotation) in self.records
            value = argument if is_record else self.held(self.hoist(argument, done), done)
            if parameter.arg in written:
                done.append(assign(ast.unparse(values[parameter.arg]), value))
            else:
                values[parameter.arg] = value
        return syntax.substitute(ast.Module(callee.body, []), values).body


def _is_path(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and _is_path(node.value))

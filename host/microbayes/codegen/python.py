"""Print a kernel as plain Python: for MicroPython's bytecode, for CPython, and for Numba."""

import ast
from typing import Any

from microbayes.codegen import syntax
from microbayes.codegen.allocate import share_slots
from microbayes.codegen.lower import Kernel, with_fields_set
from microbayes.codegen.syntax import BYTES, WORDS
from microbayes.codegen.unswitch import unswitch


def as_bytecode(kernel: Kernel) -> ast.FunctionDef:
    """Nothing but builtins is needed to run it. It reads the image by bytes alone."""

    def change(node: Any) -> Any:
        match node:
            case ast.Call(ast.Name("misalignment")):
                return ast.Constant(1)
            case ast.Call(ast.Name("as_words"), [buffer]):
                return buffer
        return node

    return share_slots(without_annotations(syntax.rewrite(with_fields_set(kernel).function, change)))


def as_numba(kernel: Kernel) -> ast.FunctionDef:
    """It calls the intrinsics, of which Numba has overloads, and `word`, which widens an integer to 64 bits.

    Buffers are read through bare pointers, which are cheaper than arrays. LLVM allocates the variables.
    """

    def change(node: Any) -> Any:
        match node:
            case ast.Subscript(buffer, ctx=ast.Load()):
                if isinstance(buffer, ast.Name) and kernel.types[buffer.id] == BYTES:
                    node.value = syntax.expression(f"pointer({buffer.id})")
                return syntax.expression("word(load)", load=node)  # or arithmetic on bytes would be unsigned
        return node

    function = without_annotations(syntax.rewrite(unswitch(with_fields_set(kernel).function), change))
    for argument in function.args.args:
        if kernel.types[argument.arg] == WORDS:
            function.body.insert(
                0, syntax.assign(argument.arg, syntax.expression(f"as_words({argument.arg}_array)"))
            )
            argument.arg += "_array"
    return function


def without_annotations(function: ast.FunctionDef) -> ast.FunctionDef:
    def change(node: Any) -> Any:
        match node:
            case ast.arg(argument):
                return ast.arg(argument)
            case ast.AnnAssign(target, _, ast.expr() as value):
                return ast.Assign([target], value)
            case ast.FunctionDef():
                node.returns = None
        return node

    return syntax.rewrite(function, change)

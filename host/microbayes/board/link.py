"""Join the interpreter's modules into the few that go on a board.

Each module costs heap, and so does each name. Linking folds the constants of `ubayes.layout` into the
code, drops what only type checkers read, and shortens private names.
"""

import ast
import itertools
import string
from collections.abc import Iterable
from importlib import resources

from microbayes.board.peephole import shorten
from ubayes import layout

_CORE = ("kernel", "model")
_EXTRAS = ("extras",)
# What stands for each call of ubayes.views: in bytecode, and in viper.
_VIEWS = {"misalignment": ("1", "int({}) & 3"), "words": ("{}", "ptr32({})")}
# The file that a module came from is garbage by now. Its functions can take that place, and leave no hole.
_COLLECT = "import gc\ngc.collect()\n"
# A name that the firmware has already takes no heap, and every .mpy file may count on these. Nobody
# could mistake the first lot for a model's interface, and nobody sees the second.
_BUILT_IN_ATTRIBUTES = (
    "ArithmeticError AssertionError AttributeError BaseException EOFError Ellipsis Exception GeneratorExit "
    "ImportError IndentationError IndexError KeyError KeyboardInterrupt LookupError MemoryError NameError "
    "NoneType NotImplementedError OSError OverflowError RuntimeError StopIteration SyntaxError SystemExit "
    "TypeError ValueError ZeroDivisionError"
).split()
_BUILT_IN_ARGUMENTS = "isalpha isdigit islower isspace isupper lstrip rstrip rsplit".split()


def sources(viper: bool, borrow: bool = False) -> dict[str, str]:
    """The source of each module of the package `ubayes`, by module name.

    `borrow` gives private things names that are built into MicroPython, which is of no use in frozen code.
    """
    linker = _Linker(borrow)
    core = [node for name in _CORE for node in linker.module(name, viper and name == "kernel", inside=True)]
    bodies = {"__init__": core, **{name: linker.module(name, False, inside=False) for name in _EXTRAS}}
    return {
        name: _COLLECT + ast.unparse(ast.fix_missing_locations(ast.Module(body, []))) + "\n"
        for name, body in bodies.items()
    }


class _Renamer:
    """Gives private names short ones: first from a list, and then `_a`, `_b` and so on."""

    def __init__(self, first: Iterable[str]) -> None:
        self._short: dict[str, str] = {}
        self._spare = itertools.chain(first, ("_" + letter for letter in string.ascii_letters))

    def __call__(self, name: str) -> str:
        if not name.startswith("_") or name.startswith("__") or name == "_":
            return name
        if name not in self._short:
            self._short[name] = next(self._spare)
        return self._short[name]


class _Linker(ast.NodeTransformer):
    def __init__(self, borrow: bool) -> None:
        self._globals = _Renamer(())
        self._attributes = _Renamer(_BUILT_IN_ATTRIBUTES if borrow else ())
        self._in_class = False
        self._viper = self._inside = False
        self._arguments: dict[str, str] = {}

    def module(self, name: str, viper: bool, inside: bool) -> list[ast.stmt]:
        self._viper, self._inside = viper, inside
        return self.visit(ast.parse(resources.files("ubayes").joinpath(f"{name}.py").read_text("utf-8"))).body

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt | None:
        package, _, module = (node.module or "").partition(".")
        if package != "ubayes" or module in _EXTRAS:
            return node
        if self._inside or node.module == "ubayes.layout":
            return None
        return ast.ImportFrom("ubayes", [ast.alias(self._globals(alias.name)) for alias in node.names], 0)

    def visit_Import(self, node: ast.Import) -> ast.stmt | None:
        return None if ast.unparse(node) == "import gc" else node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        if len(node.body) == 1 and ast.get_docstring(node):  # an empty body is still a function
            base = ast.unparse(node.bases[0])
            return ast.parse(f"{node.name} = type({node.name!r}, ({base},), {{}})").body[0]
        self._in_class = True
        self.generic_visit(node)
        self._in_class = False
        return node

    def visit_If(self, node: ast.If) -> ast.AST | None:
        return None if ast.unparse(node.test) == "TYPE_CHECKING" else self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        return None if ast.unparse(node.targets[0]) == "TYPE_CHECKING" else self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and self.visit(ast.Assign([node.target], node.value))

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        node.cause = None  # MicroPython prints a warning about exception chaining
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if forms := _VIEWS.get(ast.unparse(node.func)):
            return self.visit(
                ast.parse(forms[self._viper].format(ast.unparse(node.args[0])), mode="eval").body
            )
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id == "ON_BOARD":
            return ast.Constant(True)
        if node.id.isupper():
            return ast.Constant(getattr(layout, node.id))
        return ast.Name(self._arguments.get(node.id) or self._globals(node.id))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        node.attr = self._attributes(node.attr)
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        private = node.name.startswith("_") or self._viper
        node.name = (self._attributes if self._in_class else self._globals)(node.name)
        self._arguments = {}
        if node.args.vararg:
            node.args.vararg.annotation = None
        for index, argument in enumerate(node.args.args):
            kind = argument.annotation if self._viper else None
            argument.annotation = ast.Name(str(kind.value)) if isinstance(kind, ast.Constant) else kind
            if private and argument.arg != "self":  # the names of arguments stay in memory
                self._arguments[argument.arg] = argument.arg = _BUILT_IN_ARGUMENTS[index]
        outer_defaults, node.args.defaults = node.args.defaults, []
        if self._viper:
            node.decorator_list = [ast.Attribute(ast.Name("micropython"), "viper")]
        else:
            node.returns = None
        self.generic_visit(node)
        self._arguments = {}
        node.args.defaults = [self.visit(default) for default in outer_defaults]
        return shorten(node) if self._viper else node

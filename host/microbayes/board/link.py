"""Join the interpreter's modules into the few that go on a board.

Each module costs heap, and so does each name. Linking folds the constants of `ubayes.layout` into the
code, drops what only type checkers read, and shortens private names.
"""

import ast
import itertools
import string
from importlib import resources

from ubayes import layout

_CORE = ("kernel", "model")
_EXTRAS = ("extras",)
# What stands for each call of ubayes.views: in bytecode, and in viper.
_VIEWS = {"misalignment": ("1", "int({}) & 3"), "words": ("{}", "ptr32({})")}


def sources(viper: bool) -> dict[str, str]:
    """The source of each module of the package `ubayes`, by module name."""
    linker = _Linker()
    core = [node for name in _CORE for node in linker.module(name, viper and name == "kernel", inside=True)]
    bodies = {"__init__": core, **{name: linker.module(name, False, inside=False) for name in _EXTRAS}}
    return {
        name: ast.unparse(ast.fix_missing_locations(ast.Module(body, []))) + "\n"
        for name, body in bodies.items()
    }


class _Linker(ast.NodeTransformer):
    def __init__(self) -> None:
        self._short: dict[str, str] = {}
        self._spare = (
            "_" + "".join(letters)
            for n in (1, 2)
            for letters in itertools.product(string.ascii_letters, repeat=n)
        )
        self._viper = self._inside = False
        self._arguments: dict[str, str] = {}

    def module(self, name: str, viper: bool, inside: bool) -> list[ast.stmt]:
        self._viper, self._inside = viper, inside
        return self.visit(ast.parse(resources.files("ubayes").joinpath(f"{name}.py").read_text("utf-8"))).body

    def _rename(self, name: str) -> str:
        if not name.startswith("_") or name.startswith("__") or name == "_":
            return name
        if name not in self._short:
            self._short[name] = next(self._spare)
        return self._short[name]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt | None:
        package, _, module = (node.module or "").partition(".")
        if package != "ubayes" or module in _EXTRAS:
            return node
        if self._inside or node.module == "ubayes.layout":
            return None
        return ast.ImportFrom("ubayes", [ast.alias(self._rename(alias.name)) for alias in node.names], 0)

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
        return ast.Name(self._arguments.get(node.id) or self._rename(node.id))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        node.attr = self._rename(node.attr)
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.name = self._rename(node.name)
        private = node.name.startswith("_") or self._viper
        self._arguments = {}
        if node.args.vararg:
            node.args.vararg.annotation = None
        for index, argument in enumerate(node.args.args):
            kind = argument.annotation if self._viper else None
            argument.annotation = ast.Name(str(kind.value)) if isinstance(kind, ast.Constant) else kind
            if private and argument.arg != "self":  # the names of arguments stay in memory, so share a few
                self._arguments[argument.arg] = argument.arg = self._rename(f"_argument{index}")
        outer_defaults, node.args.defaults = node.args.defaults, []
        if self._viper:
            node.decorator_list = [ast.Attribute(ast.Name("micropython"), "viper")]
        else:
            node.returns = None
        self.generic_visit(node)
        self._arguments = {}
        node.args.defaults = [self.visit(default) for default in outer_defaults]
        return node

"""The files of a user's program, by their paths on a board, and the names in them."""

import ast
import os
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from microbayes.compiled.image import Image
from microbayes.errors import OptionError
from microbayes.targets.micropython.mpy import Mpy

MAIN = "main.py"
ROM = "rom/"
_CODE = (".py", ".mpy")
_POOLED_STRING = 10  # MicroPython's parser keeps a string of up to so many bytes as a name

Content = Image | bytes | str | os.PathLike[str]


def gather(
    main: str | os.PathLike[str],
    given: Mapping[str, Content] | Iterable[str | os.PathLike[str]],
    stood_in: Container[str],
) -> dict[str, bytes]:
    """`main` as main.py, the given files, and whatever those import or name that lies beside `main`."""
    if isinstance(given, str | os.PathLike):
        given = [given]
    pairs = given.items() if isinstance(given, Mapping) else [(Path(path).name, path) for path in given]
    files = {name: data for place, content in pairs for name, data in _read(_inside(place), content)}
    files[MAIN], folder = _bytes(Path(main)), Path(main).parent
    waiting = list(files)
    while waiting:
        modules, strings = _mentioned(name := waiting.pop(), files[name])
        wanted = [*_module_paths(folder, {m for m in modules if m not in stood_in}), *_paths(folder, strings)]
        for place, path in wanted:
            if found := {name: data for name, data in _read(place, path) if name not in files}:
                files |= found
                waiting += found
    # The build of ubayes is the launcher's to choose.
    return {name: data for name, data in files.items() if "ubayes" not in name.split("/")[:-1]}


def stand_in_source(module: str, given: str | os.PathLike[str]) -> str:
    """From the source itself, or from the path of a .py file."""
    if not module.isidentifier():
        raise OptionError(f"stand_ins: {module!r} is not the name of a top-level module")
    if isinstance(given, str) and ("\n" in given or not given.endswith(".py")):
        return given
    return _bytes(Path(given)).decode("utf-8-sig")


def own_names(files: Mapping[str, bytes]) -> set[str]:
    """Those that the program defines, as opposed to those of the firmware that it uses."""
    found: set[str] = set()
    for name, data in files.items():
        if name.endswith(".mpy"):
            found.update(_compiled(name, data).names)
        for node in _nodes(name, data):
            match node:
                case (
                    ast.Name(id=text, ctx=ast.Store())
                    | ast.Attribute(attr=text, ctx=ast.Store())
                    | ast.FunctionDef(name=text)
                    | ast.AsyncFunctionDef(name=text)
                    | ast.ClassDef(name=text)
                    | ast.arg(arg=text)
                    | ast.ExceptHandler(name=str(text))
                    | ast.alias(asname=str(text))
                ):
                    found.add(text)
                case ast.Constant(value=str(text)) if text.isascii() and len(text) <= _POOLED_STRING:
                    found.add(text)
        if name.endswith(_CODE) and name != MAIN:
            found.add(PurePosixPath(name).stem)
    return found


def _inside(place: str) -> str:
    parts = PurePosixPath(place.lstrip("/")).parts
    if not parts or ".." in parts:
        raise OptionError(f"files: {place!r} is not a path on a board")
    return "/".join(parts)


def _read(place: str, content: Content) -> Iterator[tuple[str, bytes]]:
    if not isinstance(content, str | os.PathLike):
        yield place, bytes(content)
    elif Path(content).is_dir():
        for path in sorted(Path(content).iterdir()):
            if not path.name.startswith((".", "__pycache__")):
                yield from _read(f"{place}/{path.name}", path)
    else:
        yield place, _bytes(Path(content))


def _bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise OptionError(f"{path}: {error.strerror}") from None


def _nodes(name: str, data: bytes) -> Iterable[ast.AST]:
    try:
        return ast.walk(ast.parse(data, name)) if name.endswith(".py") else ()
    except (SyntaxError, ValueError) as error:
        raise OptionError(f"{name} is not Python: {error}") from None


def _compiled(name: str, data: bytes) -> Mpy:
    try:
        return Mpy(data)
    except (IndexError, ValueError):
        raise OptionError(f"{name} is not a .mpy file that was made from Python source") from None


def _mentioned(name: str, data: bytes) -> tuple[set[str], set[str]]:
    """The top-level modules that a file imports, and its strings. A .mpy file does not say which is which."""
    modules = set(_compiled(name, data).names if name.endswith(".mpy") else ())
    strings = set(modules)
    for node in _nodes(name, data):
        match node:
            case ast.Import(names=aliases):
                modules.update(alias.name for alias in aliases)
            case ast.ImportFrom(module=str(module), level=0):
                modules.add(module)
            case ast.Constant(value=str(text)):
                strings.add(text)
    return {module.partition(".")[0] for module in modules}, strings


def _module_paths(folder: Path, modules: Iterable[str]) -> Iterator[tuple[str, Path]]:
    for module in sorted(filter(str.isidentifier, modules)):
        places = [f"{home}{module}{ending}" for home in ("", "lib/") for ending in ("", *_CODE)]
        for place in places if module != "ubayes" else ():
            if (os.path.isfile if place.endswith(_CODE) else os.path.isdir)(folder / place):
                yield place, folder / place
                break


def _paths(folder: Path, strings: Iterable[str]) -> Iterator[tuple[str, Path]]:
    for text in sorted(strings):
        place = PurePosixPath(text.lstrip("/")).as_posix()
        for beside in (place, place.removeprefix(ROM)):
            if ".." not in place.split("/") and os.path.isfile(folder / beside):
                yield place, folder / beside
                break

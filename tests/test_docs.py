"""The manual is true: its examples run, its links resolve, and its reference pages name everything.

The fenced blocks of each page in RUN are run in order, in a folder that holds docs/examples and .runtimes.

    ```console             Each `$ ` command, but for those of NOT_RUN. Lines after it are shown output.
    ```python              On CPython, in one namespace for the page.
    ```python board        On real MicroPython. `import ubayes` starts a program; other blocks continue it.
    ```python file=NAME    Saved under that name.
    ```LANGUAGE skip       Not run, like a block in any other language.

In Python, a comment `# -> text` is shown output. Shown lines must be printed in that order, with any others
between them. `...` stands for any text, and a line of just that is dropped. A number with three decimals or
more must be close. So must any other in Python, whereas in a console it is a count that tuning may move.
"""

import argparse
import contextlib
import dataclasses
import importlib
import inspect
import io
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import microbayes
import ubayes
from helpers import runtimes
from microbayes.cli import COMMANDS
from microbayes.request.options import Options
from microbayes.running.model import HostModel
from microbayes.targets.micropython.build import build
from ubayes.extras import FullModel

ROOT = Path(__file__).resolve().parents[1]
PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))]
RUN = [
    "README.md",
    "docs/tutorial.md",
    "docs/reference/python.md",
    "docs/reference/ubayes.md",
    "docs/guides/questions.md",
    "docs/guides/constraints.md",
]
# These need a board or the network, or CI runs them itself.
NOT_RUN = re.compile(
    r"(microbayes flash|mpremote|git clone|cd|pip|python3? -m (venv|pip))\b|(python )?tools/"
)

FENCE = re.compile(r"^```(.*)\n((?s:.*?))^```$", re.MULTILINE)
NUMBER = re.compile(r"((?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?(?:e-?\d+)?)")

# The pins of a pump whose bearing is failing. A loop ends when it reads an ADC for the second time.
MACHINE = """\
class Pin:
    IN = PULL_UP = 0

    def __init__(self, number, *mode):
        self.number = number

    def value(self):
        return {2: 0, 3: 1}[self.number]


class ADC:
    def __init__(self, pin):
        self.readings = [{26: 40800, 27: 41000, 28: 43500}[pin.number]]

    def read_u16(self):
        if not self.readings:
            raise SystemExit
        return self.readings.pop()
"""


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def matches(shown, printed, counts_move):
    """Whether a printed line is the shown one. Runs of spaces count as one."""
    pieces = NUMBER.split(" ".join(shown.split()))
    words = (re.escape(piece).replace(re.escape("..."), ".*") for piece in pieces[::2])
    found = re.fullmatch(NUMBER.pattern.join(words), " ".join(printed.split()))
    return bool(found) and all(
        math.isclose(float(a.replace(",", "")), float(b.replace(",", "")), rel_tol=1e-4, abs_tol=2e-5)
        for a, b in zip(pieces[1::2], found.groups(), strict=True)
        if not counts_move or re.search(r"\.\d{3}", a)
    )


def check_output(source, shown, printed, counts_move=False):
    rest = iter(printed.splitlines())
    for line in shown:
        if line.strip() not in ("", "..."):
            found = any(matches(line, other, counts_move) for other in rest)
            assert found, f"{source}\ndoes not print {line!r} in its place, but:\n{printed}"


def shown_in(code):
    return re.findall(r"# -> (.*)", code)


def run_console(block):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for entry in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *shown = entry.splitlines()
        if NOT_RUN.match(command):
            continue
        if ".runtimes" in command or command.startswith("pytest"):
            runtimes.get("i386")
        done = subprocess.run(
            command, shell=True, env={**os.environ, "PATH": path}, input="", capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        check_output(command, shown, done.stdout + done.stderr, counts_move=True)


def run_on_host(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    check_output(code, shown_in(code), printed.getvalue())


def run_on_board(code):
    runtime = runtimes.get("i386")
    Path("ubayes").mkdir(exist_ok=True)
    for name, data in build(runtime.arch).items():
        Path("ubayes", name).write_bytes(data)
    Path("machine.py").write_text(MACHINE)
    Path("main.py").write_text(code, "utf-8")
    check_output(code, shown_in(code), runtime.run("main.py"))


@pytest.mark.parametrize("page", RUN)
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs" / "examples", tmp_path / "docs" / "examples")
    (tmp_path / ".runtimes").symlink_to(ROOT / ".runtimes")
    monkeypatch.chdir(tmp_path)
    names, program = {}, ""
    for info, block in FENCE.findall(text_of(page)):
        match info.split():
            case ["console"]:
                run_console(block)
            case ["python"]:
                run_on_host(block, names)
            case ["python", "board"]:
                program = block if re.search(r"^import ubayes", block, re.MULTILINE) else program + block
                run_on_board(program)
            case [_, mark] if mark.startswith("file="):
                Path(mark.removeprefix("file=")).write_text(block, "utf-8")
            case [_, *marks]:
                assert marks in ([], ["skip"]), f"unknown mark: ```{info}"


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        ("Work: 1,200 a run", "Work:  98 a run", True),
        ("worn 0.030014", "worn 0.030015", True),
        ("worn 0.030014", "worn 0.031014", False),
        ("worn 0.030014", "sound 0.030014", False),
        ("2 passed in ...", "2 passed in 0.31s", True),
        ("Wrote a.dtree", "Wrote a.dtree and more", False),
    ],
)
def test_counts_may_move_but_words_and_probabilities_may_not(shown, printed, same):
    assert matches(shown, printed, counts_move=True) == same


def anchors(path):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", path.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCE.sub("", text_of(page))):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def unmentioned(names, text):
    """The public names that are in no `code span` of the text."""
    words = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", FENCE.sub("", text)))))
    return sorted(name for name in names if not name.startswith("_") and name not in words)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_its_commands_section(command):
    sections = dict(
        re.findall(r"^## (.*)\n((?s:.*?))(?=^## |\Z)", text_of("docs/reference/commands.md"), re.MULTILINE)
    )
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"microbayes.cli.{command}").define(parser)
    options = [option for action in parser._actions for option in action.option_strings]
    text = sections[command] + (sections["compile"] if command == "tradeoff" else "")
    assert unmentioned(options, text) == []


def test_every_name_of_the_host_is_in_its_reference():
    names = {*microbayes.__all__, *set(dir(HostModel)) - set(dir(FullModel))}
    for kind in (microbayes.Image, microbayes.Builder, microbayes.Tradeoff):
        names.update(dir(kind))
    for kind in (Options, microbayes.Network, microbayes.Tradeoff):
        names.update(field.name for field in dataclasses.fields(kind))
    for function in ("compile", "tradeoff", "load", "Simulation", "export", "flash"):
        names.update(inspect.signature(getattr(microbayes, function)).parameters)
    assert unmentioned(names, text_of("docs/reference/python.md")) == []


def test_every_name_of_ubayes_is_in_its_reference():
    exported = [name for name, value in vars(ubayes).items() if not inspect.ismodule(value)]
    assert unmentioned([*exported, *dir(FullModel)], text_of("docs/reference/ubayes.md")) == []

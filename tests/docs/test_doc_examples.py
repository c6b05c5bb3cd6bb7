"""The examples of the users' manual run, and print what the manual shows.

The fenced blocks of each page are run in order, in a folder that holds docs/examples and .runtimes.

    ```console             Each `$ ` command, but for those of NOT_RUN. Lines after it are shown output.
                           `microbayes flash` and `mpremote` get the port of an emulated Cortex-M0.
    ```python              On CPython, in one namespace for the page.
    ```python board        As main.py, on MicroPython. `import ubayes` starts a program; others continue it.
    ```LANGUAGE file=NAME  Saved under that name.

In Python, a comment `# -> text` is shown output. Shown lines must be printed in that order, with any others
between them. `...` stands for any text, such as a time. Whole numbers must be equal, and others close.
A failure lists every stale line of the page, with what is printed in its place.
"""

import contextlib
import io
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import runtimes
from helpers.paths import DOCS, EXAMPLES, ROOT
from microbayes.targets.micropython.build import build

PAGES = [ROOT / "README.md", DOCS / "tutorial.md", *DOCS.glob("guides/*.md"), *DOCS.glob("reference/*.md")]
# These need the network, or CI runs them itself.
NOT_RUN = re.compile(r"pip |python3 -m venv |tools/")
ON_A_PORT = {"microbayes flash ": "microbayes flash --port {} ", "mpremote ": "mpremote connect {} "}

FENCE = re.compile(r"^```(.*)\n((?s:.*?))^```$", re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
NUMBER = re.compile(r"((?<![\w.])-?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?(?:e-?\d+)?)")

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


def same_number(shown, printed):
    if shown == printed or "." not in shown:
        return shown == printed
    return math.isclose(
        *(float(text.replace(",", "")) for text in (shown, printed)), rel_tol=1e-5, abs_tol=2e-6
    )


def matches(shown, printed, same=same_number):
    """Whether a printed line is the shown one. Runs of spaces count as one."""
    pieces = NUMBER.split(" ".join(shown.split()))
    words = (re.escape(piece).replace(re.escape("..."), ".*") for piece in pieces[::2])
    found = re.fullmatch(NUMBER.pattern.join(words), " ".join(printed.split()))
    return bool(found) and all(map(same, pieces[1::2], found.groups()))


def stale_lines(shown, printed):
    """Each shown line that is not printed in its place, with the lines that differ only in their numbers."""
    rest = printed.splitlines()
    for line in shown:
        if line.strip() in ("", "..."):
            continue
        places = [place for place, other in enumerate(rest) if matches(line, other)]
        if places:
            rest = rest[places[0] + 1 :]
        else:
            alike = [other for other in rest if matches(line, other, lambda *numbers: True)]
            yield line, alike or printed.splitlines()


def shown_in(code):
    return re.findall(r"# -> (.*)", code)


class Reader:
    """Follows a page in the current folder. Each method yields what is shown, and what was printed."""

    def __init__(self, cleanup):
        self.cleanup, self.board, self.names, self.program = cleanup, None, {}, ""

    def follow(self, text):
        for info, block in FENCE.findall(text):
            match info.split():
                case ["console"]:
                    yield from self.console(block)
                case ["python"]:
                    yield from self.on_host(block)
                case ["python", "board"]:
                    yield from self.on_board(block)
                case [_, mark] if mark.startswith("file="):
                    Path(mark.removeprefix("file=")).write_text(block, "utf-8")
                case _:
                    pytest.fail(f"a block that cannot be run: ```{info}")

    def port(self):
        self.board = self.board or self.cleanup.enter_context(runtimes.firmware("m0").boot())
        return self.board.port

    def console(self, block):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        for command, shown in COMMAND.findall(block):
            if NOT_RUN.match(command):
                continue
            for start, with_port in ON_A_PORT.items():
                if command.startswith(start):
                    command = with_port.format(self.port()) + command.removeprefix(start)
            done = subprocess.run(
                command,
                shell=True,
                env={**os.environ, "PATH": path},
                input="",
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
            yield shown.splitlines(), done.stdout + done.stderr

    def on_host(self, code):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, self.names)
        yield shown_in(code), printed.getvalue()

    def on_board(self, code):
        self.program = code if re.search(r"^import ubayes", code, re.MULTILINE) else self.program + code
        runtime = runtimes.get("i386")
        # Away from main.py, since whatever lies beside that counts as a part of the user's program.
        Path("firmware/ubayes").mkdir(parents=True, exist_ok=True)
        for name, data in build(runtime.arch).items():
            Path("firmware/ubayes", name).write_bytes(data)
        Path("firmware/machine.py").write_text(MACHINE)
        Path("main.py").write_text(self.program, "utf-8")
        yield (
            shown_in(self.program),
            runtime.run("-c", "import sys; sys.path.append('firmware'); import main"),
        )


def as_parameter(page):
    needs_board = any(f"$ {start}" in page.read_text("utf-8") for start in ON_A_PORT)
    return pytest.param(page, id=page.stem, marks=[pytest.mark.firmware] * needs_board)


@pytest.mark.slow
@pytest.mark.parametrize("page", [as_parameter(page) for page in sorted(PAGES)])
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    text = page.read_text("utf-8")
    if ".runtimes" in text:
        runtimes.get("i386")
    shutil.copytree(EXAMPLES, tmp_path / "docs" / "examples")
    (tmp_path / ".runtimes").symlink_to(ROOT / ".runtimes")
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as cleanup:
        stale = [each for output in Reader(cleanup).follow(text) for each in stale_lines(*output)]
    report = []
    for line, printed in stale:
        number = text.count("\n", 0, text.index(line)) + 1
        report += [f"{page.relative_to(ROOT)}:{number}", f"  shows:  {line}"]
        report += [f"  prints: {other}" for other in printed]
    if report:
        pytest.fail("\n".join(report), pytrace=False)


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        ("Work: 1,200 a run", "Work:  1,200 a run", True),
        ("Work: 1,200,000 a run", "Work: 1,200,001 a run", False),
        ("1,ok,29574,28272,...", "1,ok,29574,28288,low", False),
        ("worn 0.030014", "worn 0.030015", True),
        ("worn 0.030014", "worn 0.031014", False),
        ("worn 0.030014", "sound 0.030014", False),
        ("2 passed in ...", "2 passed in 0.31s", True),
        ("Wrote a.dtree", "Wrote a.dtree and more", False),
    ],
)
def test_only_rounding_and_what_is_marked_may_differ(shown, printed, same):
    assert matches(shown, printed) == same


def test_every_stale_line_is_reported_with_its_replacement():
    stale = stale_lines(["image 5", "...", "caches 7", "total 12"], "image 6\ncaches 7\ntotal 13\n")
    assert list(stale) == [("image 5", ["image 6"]), ("total 12", ["total 13"])]

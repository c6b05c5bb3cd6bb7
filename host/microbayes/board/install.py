"""Replace the model on a board so that, whenever the power fails, it boots into all old or all new.

Everything is first written to a staging folder. Several renames then put it in place, and they cannot be
one atomic step. So the script that makes them goes in first as `ubayes.py`, where the folder `ubayes`
hides it. Moving that folder away is the point of no return: from then until the new folder is there,
`import ubayes` finds the script, which finishes the job.
"""

from collections.abc import Callable
from functools import partial

from microbayes.board.connection import BoardError, Connection

STAGING = "ubayes_new"
_REPLACED = "ubayes_old"
_SCRIPT = "ubayes_switch"
_FILE, _FOLDER = 0x8000, 0x4000

_FINISH = f"""\
# Left by microbayes flash. Importing it finishes that flash.
import os
# After a rename that was cut short, littlefs lists folders wrongly until something is opened for writing.
open("ubayes.py", "a").close()
for name in os.listdir("{STAGING}"):
    if name != "ubayes":
        os.rename("{STAGING}/" + name, name)
os.rename("{STAGING}/ubayes", "ubayes")
os.remove("ubayes.py")
if __name__ == "ubayes":
    # The program may already have imported the old model's constants.
    print("ubayes: finished an interrupted flash; restarting")
    import machine
    machine.reset()
"""
_RUN_FINISH = """\
with open("ubayes.py") as f:
    script = f.read()
exec(script)
"""
SWITCH = f"""\
import os
os.rename("{_SCRIPT}", "ubayes.py")
if "ubayes" in os.listdir():
    os.rename("ubayes", "{_REPLACED}")
{_RUN_FINISH}"""

_TIDY = f"""\
import os
def remove(path):
    if os.stat(path)[0] & {_FOLDER}:
        for name in os.listdir(path):
            remove(path + "/" + name)
        os.rmdir(path)
    else:
        os.remove(path)
for name in ("{STAGING}", "{_REPLACED}", "{_SCRIPT}"):
    if name in os.listdir():
        remove(name)
"""


def settle(link: Connection) -> None:
    """Finish a switch that has begun, and delete what an earlier flash left lying about."""
    if _kind(link, "ubayes.py") == _FILE and link.holds("ubayes.py", _FINISH.encode()):
        link.run("os.remove('ubayes.py')" if _kind(link, "ubayes") else _RUN_FINISH)
    link.run(_TIDY)


def check_names(link: Connection, names: list[str]) -> None:
    """A file cannot be renamed over a folder, and the switch must not fail half way."""
    for name in (*names, "ubayes.py"):
        if _kind(link, name) == _FOLDER:
            raise BoardError(f"{name} is a folder on the board: remove it, or rename the image")


def stale_sources(link: Connection) -> list[str]:
    """The .py files of another ubayes, which the switch takes away."""
    found = ["ubayes.py"] if _kind(link, "ubayes.py") else []
    if _kind(link, "ubayes") == _FOLDER:
        found += [f"ubayes/{name}" for name in link.ask("os.listdir('ubayes')") if name.endswith(".py")]
    return sorted(found)


def stage(link: Connection, files: dict[str, bytes], progress: Callable[[str], None]) -> None:
    def copying(name: str, done: int, size: int) -> None:
        progress(f"Copying {name}: {100 * done // size}%")

    link.run(f"import os\nos.mkdir('{STAGING}')\nos.mkdir('{STAGING}/ubayes')")
    staged = {f"{STAGING}/{name}": data for name, data in files.items()} | {_SCRIPT: _FINISH.encode()}
    for path, data in staged.items():
        name = path.removeprefix(f"{STAGING}/")
        link.write(path, data, partial(copying, name))
        progress(f"Verifying {name}")
        if not link.holds(path, data):
            raise BoardError(f"{name} was damaged on its way to the board")


def switch(link: Connection) -> None:
    link.run(SWITCH)
    link.run(_TIDY)


def _kind(link: Connection, name: str) -> int:
    """_FILE, _FOLDER or 0. A listing will not do: see _FINISH."""
    link.run(f"import os\ntry:\n mode=os.stat({name!r})[0]\nexcept OSError:\n mode=0")
    return link.ask("mode") & (_FILE | _FOLDER)

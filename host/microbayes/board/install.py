"""Replace the model on a board so that, whenever the power fails, it boots into all old or all new.

Everything is first written to a staging folder. Several renames then put it in place, and they cannot be
one atomic step. So the script that makes them goes in first as `ubayes.py`, where the folder `ubayes`
hides it. Moving that folder away is the point of no return: from then until the new folder is there,
`import ubayes` finds the script, which finishes the job.

A program may import the model's module of names before ubayes, and FAT deletes a file before it renames
another over it. So there, a guard hides that module while it is replaced: a package that imports ubayes.
"""

from collections.abc import Callable, Iterable
from functools import partial

from microbayes.board.connection import BoardError, Connection
from microbayes.board.payload import Payload
from microbayes.image.constants import belongs, constants_path
from microbayes.support.ownership import MAGIC, is_unedited

STAGING = "ubayes_new"
_REPLACED = "ubayes_old"
_SCRIPT = "ubayes_switch"
_RETIRED = "ubayes_guard_"  # put before the name of a guard whose job is done
_FILE, _FOLDER = 0x8000, 0x4000

_HEADING = "# Left by microbayes flash. Importing it finishes that flash.\n"
_FINISH = f"""\
import os
# After a rename that was cut short, littlefs lists folders wrongly until something is opened for writing.
open("ubayes.py", "a").close()
for name in sorted(os.listdir("{STAGING}")):  # a guard comes before its module
    if name != "ubayes":
        os.rename("{STAGING}/" + name, name)
for name in outdated:
    if name in os.listdir():
        os.remove(name)
for name in guards:
    if name in os.listdir():
        os.rename(name, "{_RETIRED}" + name)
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
for name in os.listdir():
    if name in ("{STAGING}", "{_REPLACED}", "{_SCRIPT}") or name.startswith("{_RETIRED}"):
        remove(name)
"""


def settle(link: Connection) -> None:
    """Finish a switch that has begun, and delete what an earlier flash left lying about."""
    if _kind(link, "ubayes.py") == _FILE and _head(link, "ubayes.py", len(_HEADING)) == _HEADING.encode():
        link.run("os.remove('ubayes.py')" if _kind(link, "ubayes") else _RUN_FINISH)
    link.run(_TIDY)


def check_names(link: Connection, names: list[str]) -> None:
    """A file cannot be renamed over a folder, and the switch must not fail half way."""
    for name in (*names, "ubayes.py"):
        if _kind(link, name) == _FOLDER:
            raise BoardError(f"{name} is a folder on the board: remove it, or rename the image")
    for name in _guards(names):
        if _kind(link, name):
            raise BoardError(
                f"{name} on the board is in the way of {name}.py: remove it, or rename the image"
            )


def check_image(link: Connection, name: str) -> None:
    """An image replaces only an image, which may be damaged."""
    if _kind(link, name) == _FILE and not MAGIC.startswith(_head(link, name, len(MAGIC))):
        raise BoardError(f"{name} on the board is not an image, and would be lost: rename one of the two")


def outdated_names(link: Connection, payload: Payload) -> list[str]:
    """The board's module of names, if its indices would be wrong and none replaces it. The switch deletes it.

    Raises `BoardError` if the user's own work is in the way.
    """
    name = constants_path(payload.name).name
    old = link.read(name) if _kind(link, name) == _FILE else b""
    generated = b"written by microbayes" in old.partition(b"\n")[0].lower()
    if payload.constants:
        if old and not generated:
            raise BoardError(f"{name} on the board is not from microbayes, and would be lost: rename it")
        if old and not is_unedited(old) and is_unedited(payload.constants[name]):
            raise BoardError(
                f"{name} on the board has been edited, and the edits would be lost: "
                "make them in this computer's copy too, or delete the board's"
            )
    elif generated and not belongs(old, payload.image.data):
        if not is_unedited(old):
            raise BoardError(
                f"{name} on the board has another image's indices, and has been edited: rename or delete it"
            )
        return [name]
    return []


def stale_sources(link: Connection) -> list[str]:
    """The .py files of another ubayes, which the switch takes away."""
    found = ["ubayes.py"] if _kind(link, "ubayes.py") else []
    if _kind(link, "ubayes") == _FOLDER:
        found += [f"ubayes/{name}" for name in link.ask("os.listdir('ubayes')") if name.endswith(".py")]
    return sorted(found)


def stage(
    link: Connection, files: dict[str, bytes], progress: Callable[[str], None], outdated: Iterable[str] = ()
) -> None:
    def copying(name: str, done: int, size: int) -> None:
        progress(f"Copying {name}: {100 * done // size}%")

    link.run(f"import os\nos.mkdir('{STAGING}')\nos.mkdir('{STAGING}/ubayes')")
    guards = _guards(files) if _kind(link, STAGING.upper()) else []  # only FAT ignores case
    for name in guards:
        link.run(f"os.mkdir({f'{STAGING}/{name}'!r})")
    files = files | {f"{name}/__init__.py": b"import ubayes\n" for name in guards}
    staged = {f"{STAGING}/{name}": data for name, data in files.items()}
    staged[_SCRIPT] = f"{_HEADING}guards = {guards!r}\noutdated = {list(outdated)!r}\n{_FINISH}".encode()
    for path, data in staged.items():
        name = path.removeprefix(f"{STAGING}/")
        link.write(path, data, partial(copying, name))
        progress(f"Verifying {name}")
        if not link.holds(path, data):
            raise BoardError(f"{name} was damaged on its way to the board")


def switch(link: Connection) -> None:
    link.run(SWITCH)
    link.run(_TIDY)


def _guards(paths: Iterable[str]) -> list[str]:
    """The names of the modules in the top folder."""
    return [path.removesuffix(".py") for path in paths if path.endswith(".py") and "/" not in path]


def _head(link: Connection, name: str, size: int) -> bytes:
    link.run(f"with open({name!r},'rb') as f:\n head=f.read({size})")
    return link.ask("head")


def _kind(link: Connection, name: str) -> int:
    """_FILE, _FOLDER or 0. A listing will not do: see _FINISH."""
    link.run(f"import os\ntry:\n mode=os.stat({name!r})[0]\nexcept OSError:\n mode=0")
    return link.ask("mode") & (_FILE | _FOLDER)

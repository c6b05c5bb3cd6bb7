"""What a board is, and which builds of ubayes it can take."""

from dataclasses import dataclass

from microbayes.board.build import build
from microbayes.board.connection import BoardError, Connection
from microbayes.board.payload import SOURCE, Payload
from microbayes.options import ARCHES
from microbayes.text import itemise

# By their number in `sys.implementation._mpy`.
_NATIVE = (None, "x86", "x64", "armv6", "armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp",
           "xtensa", "xtensawin", "rv32imc")  # fmt: skip
# Two blocks for each of two folders, one for the script that installs, and some for littlefs to move into.
_SPARE_BLOCKS = 8


@dataclass(frozen=True)
class Board:
    firmware: str
    arch: str | None  # None if it runs no native code that we can build
    mpy: tuple[int, int]  # the version of its .mpy files, and the sub-version that native code must match
    free_heap: int
    free_flash: int
    block: int


def check_firmware(link: Connection) -> None:
    link.run("import gc,os,sys")
    if (name := link.ask("sys.implementation.name")) != "micropython":
        raise BoardError(
            f"{link.port} runs {name}, not MicroPython: copy what `microbayes export --arch source` writes"
        )


def probe(link: Connection) -> Board:
    link.reset()
    link.run("import gc,os,sys\ngc.collect()\nfree=gc.mem_free()")
    heap, version, platform, mpy, disk = link.ask(
        "free,sys.implementation.version[:3],sys.platform,getattr(sys.implementation,'_mpy',0),"
        "os.statvfs(os.getcwd())"
    )
    arch = dict(enumerate(_NATIVE)).get(mpy >> 10 & 15)
    return Board(
        firmware=f"MicroPython {'.'.join(map(str, version))} on {platform}",
        arch=arch if arch in ARCHES else None,
        mpy=(mpy & 255, mpy >> 8 & 3),
        free_heap=heap,
        free_flash=disk[1] * disk[4],
        block=disk[1],
    )


def choose(board: Board, payload: Payload, arch: str | None = None) -> tuple[list[str], list[str]]:
    """The builds that fit, fastest first, and why a faster one is left out."""
    builds, notes = ([arch], []) if arch else _loadable(board)
    fitting = []
    for each in builds:
        if not (lack := _lack(board, payload, each)):
            fitting.append(each)
        elif each != builds[-1]:
            notes.append(f"Not viper, which {lack}")
        elif not fitting:
            raise BoardError(f"{payload.name} does not fit: {each} {lack}{_advice(board, payload, each)}")
    return fitting, notes


def _loadable(board: Board) -> tuple[list[str], list[str]]:
    header = build(board.arch or "bytecode")["__init__.mpy"]
    if board.mpy[0] != header[1]:
        return [SOURCE], [f"Plain .py files: the firmware does not load .mpy version {header[1]}"]
    if board.arch is None:
        return ["bytecode"], ["Not viper: the firmware has no native code that ubayes is built for"]
    if board.mpy[1] != header[2] & 3:
        return ["bytecode"], [
            f"Not viper, which needs .mpy version {header[1]}.{header[2] & 3}: "
            f"the firmware has {board.mpy[0]}.{board.mpy[1]}"
        ]
    return [board.arch, "bytecode"], []


def _lack(board: Board, payload: Payload, arch: str) -> str | None:
    if (heap := payload.ram_bytes(arch)) > board.free_heap:
        return f"needs {heap:,} bytes of heap, and the board has {board.free_heap:,} free"
    blocks = _SPARE_BLOCKS + sum(-(-len(data) // board.block) for data in payload.files(arch).values())
    if (flash := blocks * board.block) > board.free_flash:
        return f"needs {flash:,} bytes of flash for staging, and the board has {board.free_flash:,} free"
    return None


def _advice(board: Board, payload: Payload, arch: str) -> str:
    if payload.ram_bytes(arch) <= board.free_heap:
        return ""
    return (
        f"\n{itemise(payload.account(arch))}\n"
        f"Compile with --place ram and a --ram below {board.free_heap:,}, less what your own program needs"
    )

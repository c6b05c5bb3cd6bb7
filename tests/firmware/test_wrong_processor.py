"""A build that the firmware cannot run says what to do, before any of its machine code runs."""

import pytest

from microbayes import BoardError
from microbayes.request.arches import ARCHES
from microbayes.targets.micropython.build import build, cross_compile

_IMPORT = "try:\n    import ubayes\n    print('imported')\nexcept ValueError as error:\n    print(error)"


def package(arch):
    return {f"ubayes/{name}": data for name, data in build(arch).items()}


def native(arch):
    """A file that the firmware judges by itself."""
    return cross_compile("@micropython.viper\ndef f(): pass", arch)


def advice(arch):
    return f"ubayes is for {arch}, from MicroPython 1.23: export for this board, or use microbayes flash"


@pytest.mark.sweep(15)
@pytest.mark.parametrize("arch", ARCHES[:-1])
def test_the_unix_ports_take_just_the_builds_that_they_would_by_themselves(micropython, arch, tmp_path):
    (tmp_path / "ubayes").mkdir()
    for name, data in (package(arch) | {"plain.mpy": native(arch)}).items():
        (tmp_path / name).write_bytes(data)
    runs = micropython.run("-c", _IMPORT.replace("ubayes", "plain"), cwd=tmp_path).strip() == "imported"
    assert runs or arch != micropython.arch
    assert micropython.run("-c", _IMPORT, cwd=tmp_path).strip() == ("imported" if runs else advice(arch))


def test_so_does_firmware(firmware):
    with firmware.boot() as board:
        for arch in ("armv6m", "armv7m", "xtensawin", "rv32imc"):
            board.put(package(arch) | {"plain.mpy": native(arch)})
            assert board.run(_IMPORT).strip() == ("imported" if arch == firmware.arch else advice(arch))
            if arch != firmware.arch:
                with pytest.raises(BoardError, match="incompatible"):
                    board.run("import plain")

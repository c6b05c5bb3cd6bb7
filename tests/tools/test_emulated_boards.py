"""The emulated boards have what the other tests take for granted of a real one."""

from helpers.board_models import VIPER
from microbayes.targets.micropython.build import cross_compile


def test_files_outlive_resets_and_native_code_runs(firmware):
    with firmware.boot(heap=64 * 1024) as board:
        board.put({"lib/twice.mpy": cross_compile(VIPER, firmware.arch), "main.py": "print('main')"})
        with board.session() as link:
            link.run("import machine")
            board.type(b"machine.reset()\x04")
            assert "main" in board.read_until(">>> ")
        assert board.run_main() == "main\n"
        printed = board.run("import gc, twice; print(twice.double(21), 1 + 2**-30 == 1, gc.mem_free() >> 13)")
    assert printed.split() == ["42", "True", "7"]


def test_a_busy_program_can_be_stopped_and_time_passes(firmware):
    with firmware.boot() as board:
        board.put({"main.py": "print('busy')\nwhile True: pass"})
        board.read_until("busy")
        code = "import time; a = time.ticks_ms(); time.sleep_ms(20); print(time.ticks_ms() - a >= 20)"
        assert board.run(code) == "True\n"


def test_a_romfs_is_deployed_and_a_manifest_frozen(firmware, tmp_path):
    (tmp_path / "rom").mkdir()
    (tmp_path / "rom" / "note.txt").write_text("in place")
    (tmp_path / "twice.py").write_text(VIPER)
    (tmp_path / "manifest.py").write_text("module('twice.py')")
    with firmware.freeze(tmp_path / "manifest.py", tmp_path / "build").boot() as board:
        board.deploy_romfs(tmp_path / "rom")
        printed = board.run("import twice; print(twice.double(4), open('/rom/note.txt').read())")
    assert printed == "8 in place\n"

"""Finding a MicroPython, and leaving it just so much heap."""

import sys

import pytest
from device_support import python

import runtimes
from microbayes import MicrobayesError
from microbayes.board.build import build, cross_compile
from microbayes.board.machine_code import machine_code
from microbayes.host.micropython import VARIABLE, OutOfHeap, find

every_port = pytest.mark.parametrize("port", runtimes.NAMES)


def test_it_is_found_by_path_by_variable_and_on_the_search_path(micropython, monkeypatch, tmp_path):
    found = find(micropython.path)
    assert (found.bits, found.build_for(micropython.arch)) == (micropython.bits, micropython.arch)
    monkeypatch.setenv(VARIABLE, f"'{micropython.path}' -O1")
    assert find().command == (str(micropython.path), "-O1")
    monkeypatch.delenv(VARIABLE)
    (tmp_path / "micropython").symlink_to(micropython.path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert find().command == (str(tmp_path / "micropython"),)


def test_what_is_not_a_micropython_is_refused(tmp_path):
    with pytest.raises(MicrobayesError, match=VARIABLE):
        find(tmp_path / "absent")
    with pytest.raises(MicrobayesError, match="not a working MicroPython"):
        find(sys.executable)


@every_port
def test_the_free_heap_is_exact_and_in_one_piece(port):
    runtime = python(port)
    driver = "own = bytearray(20000)\ndef main():\n    bytearray(6400)"
    free = runtime.charge() + 6400 + runtime.block  # the bytes, and the object that holds them
    runtime.run(driver, {}, free=free)
    with pytest.raises(OutOfHeap):
        runtime.run(driver, {}, free=free - 2 * runtime.block)


@pytest.mark.parametrize("near", [0, 4000, 90000])
def test_the_least_heap_is_found_from_any_guess(near):
    runtime = python("i386")
    least = runtime.least_free("def main():\n    bytearray(6400)", {}, arch="bytecode", near=near)
    assert least == runtime.charge("bytecode") + 6400 + runtime.block


@every_port
def test_the_unix_port_keeps_machine_code_out_of_its_heap_so_it_is_charged(port):
    runtime = python(port)
    source = "@micropython.viper\ndef f(p: ptr8):\n" + "    p[1] += 3\n" * 2000
    mpy = cross_compile(source, runtime.arch)
    assert len(mpy) - 100 < sum(machine_code(mpy)) < len(mpy)
    runtime.run("def main():\n    import big", {"big.mpy": mpy}, free=runtime.charge() + len(mpy) // 4)
    kernel = sum(machine_code(build(runtime.arch)["__init__.mpy"]))
    assert 0 <= runtime.charge() - runtime.charge("bytecode") - kernel < 4 * runtime.block


def test_a_driver_can_be_talked_to_and_its_failure_is_raised():
    driver = "import sys\ndef main():\n    while True:\n        print(2 * int(sys.stdin.readline()))"
    with pytest.raises(MicrobayesError, match="ValueError"), python("x64").start(driver, {}) as process:
        for number in (3, 4):
            process.stdin.write(b"%d\n" % number)
            process.stdin.flush()
            assert int(process.stdout.readline()) == 2 * number

"""`assert_program_fits` passes when a whole program fits, and fails with the figures when it does not."""

import re
import shutil

import pytest

from helpers import runtimes
from helpers.manual import tutorial_loop
from helpers.paths import EXAMPLES
from helpers.small_networks import pump
from microbayes import MicrobayesError, testing
from microbayes.targets.micropython.build import cross_compile

LOAD = "import ubayes\nmodel = ubayes.load('pump.dtree')\nmodel.run()\n"


@pytest.fixture
def main(tmp_path):
    pump().save(tmp_path / "pump.dtree")
    return tmp_path / "main.py"


def check(main, ram, source=None, port="i386", **options):
    if source is not None:
        main.write_text(source, "utf-8")
    testing.assert_program_fits(main, ram, micropython=runtimes.get(port).path, **options)


def least(main, source=None, below=0, **options):
    with pytest.raises(
        AssertionError, match=rf"main.py needs [\d,]+ bytes free on .* more than {below:,}"
    ) as e:
        check(main, below, source, **options)
    return int(re.search(r"needs ([\d,]+)", str(e.value))[1].replace(",", ""))


@pytest.mark.slow
@pytest.mark.parametrize("program", ["tutorial", "monitor"])
def test_the_examples_run_as_they_are_and_the_least_heap_works(main, program):
    if program == "monitor":
        shutil.copy(EXAMPLES / "pump_monitor.py", main)
    else:
        main.write_text(tutorial_loop(), "utf-8")
    check(main, "48KiB")
    needed = least(main, below=20_000, seconds=8)
    assert pump().ram_bytes - 5000 < needed < 48 * 1024
    check(main, needed, seconds=8)
    with pytest.raises(AssertionError, match="more than"):
        check(main, needed - 16, seconds=8)


@pytest.mark.parametrize("port", ["arm", "x64"])
def test_it_runs_on_the_other_ports(main, port):
    check(main, "64KiB", tutorial_loop(), port, seconds=2)


def test_a_program_of_too_many_names_is_caught(main):
    def needed(names):  # compiled, so that the names are nearly all that it costs
        module = "def f(x):\n    return " + " or ".join(f"x.n{n}" for n in range(names))
        (main.parent / "many.mpy").write_bytes(cross_compile(module, "bytecode"))
        return least(main, "import many\n" + LOAD, below=pump().ram_bytes - 4000)

    # The sixty more take little by themselves, but make ubayes open a pool of 640.
    assert needed(600) - needed(540) > 4400


def test_stand_ins_cost_nothing_and_hide_no_names(main):
    lines = "".join(f"variable_{n} = 0\n" for n in range(150))
    (main.parent / "many.mpy").write_bytes(cross_compile(lines, "bytecode"))
    source = "import sensor, many\nkept = bytearray(20000)\nsensor.read()\n"
    small = "def read(): pass\n"
    large = small + "".join(f"other_{n} = bytearray(100)\n" for n in range(200))
    plain, heavy, sharing = (
        least(main, source, 24_000, stand_ins={"sensor": text}) for text in (small, large, small + lines)
    )
    assert heavy == pytest.approx(plain, abs=200)
    assert sharing == pytest.approx(plain, abs=1200)  # the names take 4,000, and where they lie matters


@pytest.mark.parametrize(
    "source",
    [
        "try:\n    x = bytearray(9000)\n    print('ok')\nexcept Exception:\n    pass",
        "import gc\nprint(gc.mem_free())\ntry:\n    bytearray(9000)\nexcept Exception as e:\n    print(e)",
        "import time\nwhile True:\n  try:\n    x = None\n    x = bytearray(9000)\n    time.sleep(1)\n"
        "  except:\n    time.sleep(5)",
        "import asyncio\nasync def task():\n    bytearray(9000)\nasync def top():\n"
        "    asyncio.create_task(task())\n    await asyncio.sleep(1)\nasyncio.run(top())",
        "from machine import Timer\nTimer(period=4000, callback=lambda timer: bytearray(9000))",
        "from machine import Pin\npin = Pin(2)\nwhile True:\n    if pin.value():\n        bytearray(9000)",
        "import utime\nlog = []\nwhile True:\n    log.append(bytearray(300))\n    utime.sleep(1)",
    ],
    ids=["swallowed", "printed", "retried", "in a task", "in a timer", "on an input", "leaked"],
)
def test_a_shortage_is_found_wherever_it_happens(main, source):
    inputs = {2: [0] * 400 + [1]}
    check(main, "20KiB", source, inputs=inputs)
    assert least(main, below=8000, inputs=inputs) > 9000


def test_modules_and_files_are_found_beside_it_or_given(main, tmp_path_factory):
    (main.parent / "lib" / "app").mkdir(parents=True)
    (main.parent / "lib" / "app" / "__init__.py").write_text("from .inner import *")
    (main.parent / "lib" / "app" / "inner.py").write_text("import driver")
    (main.parent / "driver.py").write_text(LOAD + "open('log.txt', 'w').write('x')")
    (main.parent / "log.txt").write_text("mine")
    in_ram = least(main, "import app")
    assert (main.parent / "log.txt").read_text() == "mine"
    in_rom = least(main, LOAD.replace("'pump", "'/rom/pump"))
    assert in_ram - in_rom > pump().image_bytes / 2

    elsewhere = tmp_path_factory.mktemp("elsewhere") / "unit7.dtree"
    pump().save(elsewhere)
    source = LOAD.replace("'pump.dtree'", "'unit%d.dtree' % 7")
    with pytest.raises(MicrobayesError, match=r"main.py\", line 2(.|\n)*ENOENT"):
        check(main, "48KiB", source)
    check(main, "48KiB", files=[elsewhere])
    check(main, "48KiB", files={"/unit7.dtree": pump()})


def test_a_stand_in_can_extend_a_default_and_end_the_loop(main):
    (main.parent / "bus.py").write_text("from machine import *\nimport sys\ndef I2C(number):\n    sys.exit()")
    source = "from machine import I2C, Pin\nPin(1).on()\nwhile True:\n    I2C(0)"
    check(main, "8KiB", source, stand_ins={"machine": main.parent / "bus.py"})


def test_the_build_is_the_one_asked_for(main):
    assert least(main, LOAD, arch="esp32") - least(main, arch="esp8266") > 1000


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (None, {}, "main.py: No such file"),
        ("def (", {}, "main.py is not Python"),
        ("import network", {}, "no module named 'network'"),
        (
            "import asyncio\nasync def f(): 1 / 0\n"
            "asyncio.create_task(f())\nasyncio.get_event_loop().run_forever()",
            {},
            "Zero",
        ),
        ("while True: pass", {"timeout": 0.5}, "still running after 0.5 real seconds"),
        ("", {"seconds": 0}, "seconds must be above 0"),
        ("", {"inputs": {2: "high"}}, "inputs"),
        ("", {"files": {"../x": b""}}, "not a path on a board"),
        ("", {"stand_ins": {"bus": "absent.py"}}, "absent.py: No such file"),
        ("", {"arch": "z80"}, "arch"),
    ],
)
def test_other_trouble_is_an_error_that_names_its_cause(main, source, options, message):
    with pytest.raises(MicrobayesError, match=message):
        check(main, "32KiB", source, **options)

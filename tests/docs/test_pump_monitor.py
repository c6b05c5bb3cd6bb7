"""The asyncio example on real MicroPython, with stand-ins for the pins and the watchdog that unix lacks."""

import shutil

import pytest

import microbayes
from helpers.paths import EXAMPLES
from microbayes import reference
from microbayes.cli import main

HARDWARE = """
import asyncio, micropython, sys
levels = {}
class machine:
    class Pin:
        IN = OUT = PULL_UP = 0
        def __init__(self, number, *mode):
            self.number = number
        def value(self, level=None):
            if level is not None:
                levels[self.number] = level
            return levels.get(self.number, 0)
    class ADC:
        def __init__(self, pin):
            self.read_u16 = pin.value
    class WDT:
        feeds = 0
        def __init__(self, timeout):
            pass
        def feed(self):
            machine.WDT.feeds += 1
sys.modules["machine"] = machine
import pump_monitor
pump_monitor.PERIOD_MS = 0
"""
# The readings change as each verdict is given. Another task counts the turns that it gets.
SCENES = """
scenes, turns = %r, 0
judge = pump_monitor.Monitor.judge
def next_scene(monitor):
    judge(monitor)
    if not scenes:
        print(machine.WDT.feeds, turns)
        sys.exit()
    levels.update(scenes.pop(0))
pump_monitor.Monitor.judge = next_scene
async def count():
    global turns
    while True:
        turns += 1
        await asyncio.sleep_ms(0)
levels.update(scenes.pop(0))
asyncio.create_task(count())
asyncio.run(pump_monitor.main())
"""
LOCKED = """
levels.update({26: 45000, 27: 15000, 28: 0})
monitor = pump_monitor.Monitor(pump_monitor.ubayes.load("pump.dtree"))
def cycle():
    micropython.heap_lock()
    monitor.sense()
    monitor.model.run()
    monitor.judge()
    micropython.heap_unlock()
cycle()
"""


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    path = tmp_path_factory.mktemp("pump") / "pump.dtree"
    assert main(["compile", "--config", str(EXAMPLES / "pump.toml"), "--effort", "low", "-o", str(path)]) == 0
    return path


@pytest.fixture
def folder(image, micropython, tmp_path):
    microbayes.export(image, tmp_path, micropython.arch)
    shutil.copy(EXAMPLES / "pump_monitor.py", tmp_path)
    return tmp_path


def test_the_monitor_finds_a_failing_bearing_and_ignores_a_shorted_wire(folder, micropython):
    healthy, failing, shorted = (
        {26: 45000, 27: 15000, 28: 25000},
        {27: 50000, 28: 50000},
        {27: 65535, 28: 65535},
    )
    output = micropython.run("-c", HARDWARE + SCENES % [healthy, failing, shorted], cwd=folder)
    alarm, clear, counts = output.splitlines()

    network = microbayes.read(EXAMPLES / "pump.bif")
    evidence = {"FlowMeter": "normal", "Vibration": "alarm", "BearingTemp": "hot"}
    posteriors = reference.posteriors(network, {**evidence, "LevelSwitch": "ok", "DripTray": "dry"})
    sound = posteriors[[variable.name for variable in network.variables].index("Bearing")][0]
    assert alarm == f"check Bearing {int(100 * (1 - sound))} %"
    assert clear == "all clear"
    feeds, turns = map(int, counts.split())
    assert turns >= feeds > 6  # so there were turns in mid-run


def test_a_cycle_allocates_nothing(folder, micropython):
    assert micropython.run("-c", HARDWARE + LOCKED, cwd=folder) == ""

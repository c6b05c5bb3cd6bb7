"""A value means the same to the board's model as to the host's, or both refuse it."""

import functools

import numpy as np
import pytest

import microbayes
import ubayes
from helpers.device_support import every_build, on_device


@functools.cache
def image(strip_names=False):
    builder = microbayes.Builder()
    builder.table("Door", ["True", "False"], [0.3, 0.7])
    builder.table("Gear", ["1", "2", "3"], [0.3, 0.4, 0.3])
    builder.table("Lamp", ["yes", "no"], [0.5, 0.5])
    builder.table("Bit", ["0", "1"], [0.5, 0.5])
    rows = np.random.default_rng(0).dirichlet([1, 1], (2, 3, 2, 2))
    builder.table("Alarm", ["on", "off"], rows, ["Door", "Gear", "Lamp", "Bit"])
    options = {"query": ["Alarm"], "soft": ["Door", "Gear"], "sensors": {"Lamp": {"thresholds": [50]}}}
    observe = ["Door", "Gear", "Lamp", "Bit"]
    return microbayes.compile(
        builder.network(), observe=observe, strip_names=strip_names, effort="low", **options
    )


# Each call, and one without doubt that means the same. None: it is refused.
CALLS = {
    "observe('Door', True)": "observe('Door', 'True')",
    "observe(0, False)": "observe('Door', 'False')",
    "observe('Lamp', True)": None,
    "observe('Bit', True)": None,
    "observe('Gear', 1)": None,
    "observe('Gear', 3)": None,
    "observe('Gear', 0)": "observe('Gear', '1')",
    "observe(1, 1)": "observe('Gear', '2')",
    "observe('Bit', 1)": "observe('Bit', '1')",
    "observe('Lamp', 1)": "observe('Lamp', 'no')",
    "observe('Gear', 1.0)": None,
    "observe(1, 1.0)": None,
    "observe(1, -1)": None,
    "observe(1, None)": None,
    "observe(1, (1,))": None,
    "observe(1.0, 1)": None,
    "observe(True, 1)": None,
    "observe(5, 0)": None,
    "observe('Alarm', 'on')": None,
    "withdraw(-1)": None,
    "measure('Lamp', 50.0)": "observe('Lamp', 'no')",
    "measure('Lamp', 49.5)": None,
    "measure('Lamp', float('nan'))": None,
    "measure('Lamp', float('inf'))": None,
    "measure('Lamp', True)": None,
    "measure('Lamp', '50')": None,
    "measure('Lamp', None)": None,
    "measure('Lamp', [50])": None,
    "measure('Door', 50)": None,
    "weigh('Door', {0: 0.75, 1: 0.25})": "weigh('Door', [3, 1])",
    "weigh('Door', {'False': 1, 'True': 3})": "weigh('Door', [3, 1])",
    "weigh('Door', {False: 1, True: 3})": "weigh('Door', [3, 1])",
    "weigh('Door', (3, 1.0))": "weigh('Door', [3, 1])",
    "weigh('Door', [3 << 70, 1 << 70])": "weigh('Door', [3, 1])",
    "weigh('Door', [True, False])": "observe('Door', 'True')",
    "weigh('Gear', {1: 1, 2: 2, 3: 3})": None,
    "weigh('Door', {0: 1, 'True': 3})": None,
    "weigh('Door', {0: 1})": None,
    "weigh('Door', [1, 2, 3])": None,
    "weigh('Door', [1, -1])": None,
    "weigh('Door', [1, -1e-30])": None,
    "weigh('Door', [1, float('nan')])": None,
    "weigh('Door', [1, float('inf')])": None,
    "weigh('Door', [1, None])": None,
    "weigh('Door', '31')": None,
    "weigh('Door', {3, 1})": None,
    "weigh('Door', 3)": None,
    "weigh('Lamp', [3, 1])": None,
}

_OUTCOMES = """\
    found = []
    for call in given:
        model = load()
        try:
            eval("model." + call, {"model": model})
        except ValueError:
            call = None
        model.run()
        found.append([call is not None, model.ppm(4, 0)])
    return found"""


def outcomes(load, calls):
    """Whether each call is taken, and the posterior after it."""
    names = {"load": load}
    exec(f"def job(given):\n{_OUTCOMES}", names)
    return names["job"](calls)


@functools.cache
def expected():
    plain = outcomes(lambda: image().model("cpython"), [call or "clear()" for call in CALLS.values()])
    return {
        call: [meant is not None, ppm] for (call, meant), (_, ppm) in zip(CALLS.items(), plain, strict=True)
    }


@pytest.mark.parametrize("load", [lambda: image().model("cpython"), lambda: ubayes.load(image().data)])
def test_on_cpython(load):
    assert dict(zip(CALLS, outcomes(load, CALLS), strict=True)) == expected()


@every_build
def test_on_micropython(port, build):
    found = on_device(
        port, build, "    load = lambda: ubayes.load('model')\n" + _OUTCOMES, [*CALLS], model=image()
    )
    assert dict(zip(CALLS, found, strict=True)) == expected()


def test_without_names_a_bool_is_refused():
    assert [taken for taken, _ in outcomes(lambda: ubayes.load(image(True).data), ["observe(0, True)"])] == [
        False
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("posterior('Gear')", "'Gear' was not compiled with --query"),
        ("ppm(1, 0)", "'Gear' was not compiled with --query"),
        ("observe(4, 0)", "'Alarm' was not compiled with --observe"),
        ("observe('Gear', 1)", "1 is a name too: quote it, or give the variable's index"),
    ],
)
def test_the_boards_message_names_the_cause(call, message):
    body = f"""\
    model = ubayes.load("model")
    model.run()
    try:
        model.{call}
    except ValueError as error:
        return str(error)"""
    assert on_device("i386", "viper", body, model=image()) == message


@pytest.mark.parametrize(("count", "small"), [(4094, 2.9e-8), (4094, 1.1e-4), (3000, 4e-13), (200, 3e-7)])
def test_many_small_entries_count_in_a_share(count, small):
    prior = [1 - count * small] + [small] * count
    network = microbayes.Builder().table("X", [f"s{k}" for k in range(count + 1)], prior).network()
    compiled = microbayes.compile(network, effort="low")
    model = ubayes.load(compiled.data)
    model.run()
    assert model.ppm(0, 0) == pytest.approx(1e6 * prior[0], abs=1)
    body = "    model = ubayes.load('model')\n    model.run()\n    return model.ppm(0, 0)"
    assert on_device("i386", "viper", body, model=compiled) == model.ppm(0, 0)

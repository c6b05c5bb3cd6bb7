"""Each assertion of microbayes.testing passes when it should, and fails when it should."""

import pytest

from helpers import runtimes
from helpers.device_support import everything
from helpers.small_networks import pair
from microbayes import MicrobayesError, testing


def test_fits_by_the_account(tmp_path):
    image = everything()
    image.save(tmp_path / "model.dtree")
    testing.assert_fits(tmp_path / "model.dtree", image.ram_bytes)
    testing.assert_fits(image.data, "8KiB", place="frozen")
    with pytest.raises(AssertionError, match=r"1 more than (.|\n)*interpreter"):
        testing.assert_fits(image, image.ram_bytes - 1)
    with pytest.raises(MicrobayesError, match="arch"):
        testing.assert_fits(image, "1MiB", arch="z80")


def test_fits_on_a_real_micropython():
    image = everything()
    testing.assert_fits(image, image.ram_bytes, micropython=runtimes.get("i386").path)
    with pytest.raises(AssertionError, match="on 64-bit MicroPython"):  # whose objects are larger
        testing.assert_fits(image, image.ram_bytes, micropython=runtimes.get("x64").path)


def test_no_allocation(micropython):
    cases = [{}, {"r0c1": "s1", 2: 0, "r1c0": 55, "r1c1": [0.25, 0.5]}]

    def check(loop):
        testing.assert_no_allocation(everything(), cases, loop=loop, micropython=micropython.path)

    check("model.run()\nmodel.ppm(0, 1)")
    with pytest.raises(AssertionError, match=r"allocates, with the evidence \{\}"):
        check("model.run()\nmodel.posterior(0)")
    with pytest.raises(AssertionError, match="r0c1"):
        check("model.run()\nif not model.possible(1, 0):\n    model.names()")
    with pytest.raises(MicrobayesError, match="NotReady"):
        check("model.ppm(0, 1)")


def test_work():
    image = everything()
    testing.assert_work_at_most(image, image.work)
    with pytest.raises(AssertionError, match="may take"):
        testing.assert_work_at_most(image, image.work - 1)
    observed = dict.fromkeys((0, 1, 2, 3, 5), 0)
    testing.assert_work_at_most(image, image.work // 2, [observed])
    with pytest.raises(AssertionError, match=r"with the evidence \{\}"):
        testing.assert_work_at_most(image, image.work // 2, [observed, {}])
    with pytest.raises(ValueError, match="one or more"):
        testing.assert_work_at_most(image, 0, [])


@pytest.mark.parametrize("low", [0, 50])
@pytest.mark.parametrize(("key", "strip_names"), [(0, False), ("X", False), (0, True)])
def test_an_index_for_a_sensor_is_a_state(key, strip_names, low):
    sensors = {"X": {"thresholds": [100, 200], "range": [low, 300]}}
    image = pair("X", "abc", [0.1, 0.5, 0.8], sensors=sensors, strip_names=strip_names)
    loop = "model.run()\nassert model.ppm(0, 1) == 1000000"
    testing.assert_no_allocation(
        image, [{key: 1}, {key: 150}], loop=loop, micropython=runtimes.get("x64").path
    )
    testing.assert_work_at_most(image, image.work - 1, [{key: 1}])

import pytest

import microbayes
from helpers.paths import EXAMPLES
from microbayes import reference

PUMP = EXAMPLES / "pump.bif"
FAULTS = ("Strainer", "Impeller", "Bearing", "Seal", "Winding", "DischargeValve", "SumpLevel", "Supply")


@pytest.mark.parametrize(
    ("readings", "culprit"),
    [
        ("FlowMeter=low Noise=crackling SuctionGauge=low LevelSwitch=ok", "Strainer"),
        ("FlowMeter=low Noise=crackling SuctionGauge=low LevelSwitch=low", "SumpLevel"),
        ("FlowMeter=low DischargeGauge=high", "DischargeValve"),
        ("Vibration=alarm BearingTemp=hot Noise=grinding", "Bearing"),
    ],
)
def test_the_example_blames_what_an_engineer_would(readings, culprit):
    network = microbayes.read(PUMP)
    posteriors = reference.posteriors(network, dict(reading.split("=") for reading in readings.split()))
    healthy = {v.name: posterior[0] for v, posterior in zip(network.variables, posteriors, strict=True)}
    assert min(FAULTS, key=healthy.get) == culprit
    assert healthy[culprit] < 0.2

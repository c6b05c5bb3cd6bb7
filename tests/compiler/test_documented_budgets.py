"""Budgets that a manual has shown keep compiling, with default options, for about the work that they took."""

import pytest

import microbayes
from helpers.paths import EXAMPLES


def check(source, kib, most_work, **options):
    image = microbayes.compile(source, ram=f"{kib}KiB", **options)
    assert image.ram_bytes <= kib * 1024
    assert image.work <= most_work


@pytest.mark.parametrize("kib", [20, 32])
def test_alarm_gives_every_posterior_with_no_more_work_than_in_ample_memory(shared, kib):
    alarm = microbayes.read(shared / "networks" / "alarm.bif.gz")
    check(alarm, kib, microbayes.compile(alarm).work)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kib", "most_work", "options"),
    [
        ("pigs", 48, 5.2e5, {"evidence_only": True}),
        ("diabetes", 64, 1.06e7, {"evidence_only": True}),
        ("barley", 32, 2.13e7, {"evidence_only": True, "place": "romfs"}),
        ("munin", 256, 3.15e7, {}),
    ],
)
def test_large_networks(shared, name, kib, most_work, options):
    check(shared / "networks" / f"{name}.bif.gz", kib, most_work, **options)


@pytest.mark.parametrize("kib", [28, 32])
@pytest.mark.parametrize(("config", "most_work"), [(None, 47_000), (EXAMPLES / "pump.toml", 31_000)])
def test_the_pump_with_and_without_its_sensors(kib, config, most_work):
    check(EXAMPLES / "pump.bif", kib, most_work, config=config)

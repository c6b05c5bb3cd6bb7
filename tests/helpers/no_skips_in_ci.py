"""A pytest plugin. In CI a skipped test fails, unless all that it lacks is the folder `shared`."""

import os

import pytest


def _judged(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if not any(words in reason for words in ("folder 'shared'", "shared files")):
            report.outcome, report.longrepr = "failed", f"CI skips no test. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _judged((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _judged((yield))

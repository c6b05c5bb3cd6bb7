"""A pytest plugin. In CI a skipped test fails, unless all that it lacks is the folder `shared`."""

import os

import pytest

from helpers.paths import SHARED

NO_SHARED = "there is no folder 'shared' beside the checkout"
# For tests whose parameters come from that folder. With none, they never get to ask for the fixture.
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason=NO_SHARED)


def _judged(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if NO_SHARED not in reason:
            report.outcome, report.longrepr = "failed", f"CI skips no test. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _judged((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _judged((yield))

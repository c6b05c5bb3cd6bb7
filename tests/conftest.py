from pathlib import Path

import pytest

import emulated
import runtimes


def pytest_configure(config):
    config.addinivalue_line("markers", "firmware: runs on bare-metal MicroPython under QEMU, and is slow")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference networks and answers beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("there is no folder 'shared' beside the checkout")
    return folder


@pytest.fixture(scope="session", params=runtimes.NAMES)
def micropython(request):
    """Each real MicroPython in turn. For just one, call `runtimes.get`."""
    return runtimes.get(request.param)


@pytest.fixture(
    scope="session", params=[pytest.param(name, marks=pytest.mark.firmware) for name in emulated.FIRMWARES]
)
def firmware(request):
    """Each bare-metal firmware in turn. For just one, call `runtimes.firmware`."""
    return runtimes.firmware(request.param)

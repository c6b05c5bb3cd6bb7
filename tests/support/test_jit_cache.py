"""Compiled code is kept on disk, and no state of that cache stops a program or changes its answer."""

import importlib
import os
import pickle
import pkgutil
import random
import signal
import subprocess
import sys
import time

import numba
import pytest
from llvmlite.binding import ExecutionEngine
from numba.core.caching import NullCache
from numba.core.dispatcher import Dispatcher

import microbayes
from microbayes.support.jit import jit

SOURCE = "def scale(x):\n    return 12345 * x\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "source.py").write_text(SOURCE)
    return tmp_path


def compiled(folder, source=SOURCE, name="scale", **options):
    """As a new process would find it. The source is generated, and its code names a real file."""
    space = {}
    exec(compile(source, folder / "source.py", "exec"), space)
    space["scale"].__qualname__ = name
    return jit(space["scale"], **options)


def was_cached(folder):
    scale = compiled(folder)
    assert scale(2) == 24690
    return bool(scale.stats.cache_hits)


DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "noise": lambda data: random.Random(0).randbytes(len(data)),
    "another pickle": lambda data: pickle.dumps(numba.__version__) + pickle.dumps(7),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("kind", ["nbi", "nbc"])
def test_a_damaged_file_is_replaced(folder, kind, damage):
    assert not was_cached(folder)
    (path,) = folder.glob(f"__pycache__/*.{kind}")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [was_cached(folder), was_cached(folder)] == [False, True]


def test_machine_code_with_a_wrong_bit_is_not_run(folder):
    was_cached(folder)
    (path,) = folder.glob("__pycache__/*.nbc")
    data = bytearray(path.read_bytes())
    data[len(data) // 4] ^= 1
    path.write_bytes(data)
    assert [was_cached(folder), was_cached(folder)] == [False, True]


def test_an_index_that_cannot_be_read_or_written_does_no_harm(folder):
    was_cached(folder)
    (path,) = folder.glob("__pycache__/*.nbi")
    path.unlink()
    path.mkdir()
    assert not was_cached(folder)


def test_a_signature_compiles_at_once_and_for_that_alone(folder):
    for hits in (0, 1):
        scale = compiled(folder, signature=numba.int64(numba.int64))
        assert (len(scale.signatures), len(scale.stats.cache_hits)) == (1, hits)
        assert scale(2) == 24690
    with pytest.raises(TypeError, match="No matching definition"):
        scale("text")


def test_the_qualified_name_tells_generated_sources_apart(folder):
    assert compiled(folder, name="scale_1")(1) == 12345
    assert compiled(folder, SOURCE.replace("12345", "54321"), name="scale_2")(1) == 54321


def test_code_runs_where_no_folder_can_be_written(folder):
    # Permissions do not bind root, so a file stands where each folder would be made.
    blocked = folder / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    script = "import source; from microbayes.support.jit import jit; print(jit(source.scale)(2))"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=os.environ | homes, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "24690\n"), done.stderr
    assert "NUMBA_CACHE_DIR" in done.stderr


def test_ctrl_c_is_not_lost_while_llvm_calls_python(folder, monkeypatch, request):
    find, signals = ExecutionEngine._find_module_ptr, [signal.SIGINT]

    def interrupted(*arguments):
        if signals:
            signal.raise_signal(signals.pop())
        return find(*arguments)

    monkeypatch.setattr(ExecutionEngine, "_find_module_ptr", interrupted)
    before = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # a background job starts by ignoring it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with pytest.raises(KeyboardInterrupt):
        compiled(folder)(2)
        for _ in range(500):
            time.sleep(0.01)


def test_nothing_in_the_package_keeps_code_in_a_cache_that_is_not_checked(folder):
    for found in pkgutil.walk_packages(microbayes.__path__, "microbayes."):
        if not found.name.endswith("__main__"):
            importlib.import_module(found.name)
    caches = {
        type(value._cache)
        for name, module in list(sys.modules.items())
        if name.startswith("microbayes.")
        for value in vars(module).values()
        if isinstance(value, Dispatcher)
    }
    assert caches - {NullCache} == {type(compiled(folder)._cache)}

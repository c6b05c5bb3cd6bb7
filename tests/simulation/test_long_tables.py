"""A CSV file of any length is read a block at a time."""

import gzip
import tracemalloc

import numpy as np
import pytest

import microbayes
import networks
from microbayes.errors import OptionError
from microbayes.formats import text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_blocks_give_the_cases_that_the_whole_file_gives(tmp_path, monkeypatch, encoding, pack):
    states = ["kalt", "heiß", "très chaud"]
    network = microbayes.Builder().table("Öl", states, [0.2, 0.3, 0.5]).network()
    picks = np.random.default_rng(0).integers(3, size=300)
    path = tmp_path / "cases.csv"
    rows = [f'"two\r\nlines",{states[pick]}' for pick in picks]
    path.write_bytes(pack("\r\n".join(["note,Öl", *rows]).encode(encoding)))
    monkeypatch.setattr(text, "_CHUNK_BYTES", 37)
    results = microbayes.simulate(microbayes.compile(network), path, ignore=["note"])
    assert results.log_evidence == pytest.approx(np.log([0.2, 0.3, 0.5])[picks], abs=1e-5)


def test_a_long_file_is_never_held_whole(tmp_path, monkeypatch):
    network = networks.from_parents([[]])
    path = tmp_path / "cases.csv"
    path.write_text(f"note,{network.variables[0].name}\n" + f"{'x' * 1000},s1\n" * 20_000)
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 1 << 20)
    assert len(microbayes.simulate(microbayes.compile(network), path, ignore=["note"]).work) == 20_000
    tracemalloc.start()
    size = sum(map(len, text.read_blocks(path, OptionError)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 5

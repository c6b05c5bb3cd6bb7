"""The same network in every format, however it is saved, and however it is damaged."""

import gzip
import random
import re

import numpy as np
import pytest

from helpers import format_samples as samples
from helpers.format_samples import assert_is_sample, each_format, load, refused
from microbayes import NetworkError
from microbayes.formats.detect import parse

SAVED_AS = {
    "utf-8": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "padded": lambda text: f"\n\n{text.rstrip()}".encode(),
}


@each_format
@pytest.mark.parametrize("saved", SAVED_AS)
def test_all_formats_give_the_same_network(write, saved):
    assert_is_sample(load(SAVED_AS[saved](write())), named=write is not samples.uai)


@pytest.mark.parametrize("write", [samples.bif_rows, samples.xmlbif_entries, samples.dsc])
def test_the_order_of_labelled_rows_changes_nothing(write):
    texts = {write(seed) for seed in range(5)}
    assert len(texts) == 5
    for text in texts:
        assert_is_sample(load(text))


@each_format
def test_a_file_cut_short_anywhere_is_refused(write):
    text = write()
    # A network can be whole before its last semicolon, and UAI cannot show that its last number is.
    for length in range(0, len(text) - 7, 3):
        with pytest.raises(NetworkError):
            parse(text[:length])


@each_format
def test_truncation_is_named(write):
    text = write()
    refused(text[: text.rindex("0.")], "truncated", "line ")


@each_format
@pytest.mark.parametrize(
    ("entry", "cause"), [("-0.5", "negative"), ("nan", "NaN"), ("1_0", "a number"), ("inf", "large")]
)
def test_a_bad_entry_is_named(write, entry, cause):
    refused(re.sub(r"0\.\d\d\d", entry, write(), count=1), cause, "line ")


SPLINTERS = [
    *'(){}[];,|:="<>/%#\\\n&',
    "",
    "/*",
    "//",
    "-1",
    "0",
    "1e999",
    "nan",
    "9" * 30,
    "²",
    "٣",
    "\x0c",
    "default",
]


def mutate(text, rng):
    pieces = re.findall(r"[\w.]+|\s+|.", text)
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(pieces)), rng.randrange(len(pieces))
        span = slice(at, at + rng.choice([0, 1, 1, 1, 2, 20]))
        pieces[span] = rng.choice([[], [rng.choice(SPLINTERS)], [pieces[other]], pieces[other : other + 20]])
    return "".join(pieces)


def assert_valid(network):
    sizes = [len(set(variable.states)) for variable in network.variables]
    assert len({variable.name for variable in network.variables}) == len(sizes)
    placed = set()
    for factor in network.factors:
        table = factor.table() if hasattr(factor, "table") else factor
        assert list(table.values.shape) == [sizes[v] for v in table.scope]
        assert np.isfinite(table.values).all() and (table.values >= 0).all()
        assert not network.bayesian or np.allclose(table.values.sum(axis=-1), 1)
    for _ in sizes:
        placed |= {f.scope[-1] for f in network.factors if network.bayesian and placed >= set(f.scope[:-1])}
    assert not network.bayesian or len(placed) == len(sizes)


@pytest.mark.sweep(9)
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*(write.__name__ for write in samples.WRITERS), *samples.DIALECTS])
def test_a_mutated_file_gives_a_valid_network_or_a_refusal(name, rounds=400):
    text = samples.DIALECTS.get(name) or getattr(samples, name)()
    rng = random.Random(name)
    refusals = 0
    for _ in range(rounds):
        try:
            assert_valid(parse(mutate(text, rng)))
        except NetworkError:
            refusals += 1
    assert 0 < refusals < rounds


@each_format
@pytest.mark.parametrize("run", ["(", "/* ", '\\"', "\n ", "<a>", "a"])
def test_long_runs_do_not_exhaust_the_stack(write, run):
    text = write()
    for at in (len(text) // 7, len(text) // 2):
        try:
            assert_valid(parse(text[:at] + run * 5_000 + text[at:]))
        except NetworkError as error:
            assert str(error).startswith("line ")

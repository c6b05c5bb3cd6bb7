"""Tables as real tools leave them: absent, rounded, counted, or with rows that no case filled."""

import itertools
import math
import re

import numpy as np
import pytest

from helpers import format_samples as samples
from helpers.format_samples import each_format, load, refused
from helpers.paths import INPUTS
from microbayes import Builder, NetworkError, read, reference

ROOT_NO_TABLE = (INPUTS / "root_no_table.dne").read_text()
ZERO_COUNT_ROW = (INPUTS / "zero_count_row.net").read_text()
PYAGRUM_MARKOV = (INPUTS / "pyagrum_markov.uai").read_text()
NAMED = pytest.mark.parametrize("write", samples.WRITERS[:-1], ids=lambda write: write.__name__)


def prior(network, variable):
    return list(reference.posteriors(network, {})[variable])


def one_node(data):
    states = " ".join(f'"s{i}"' for i in range(len(data.split())))
    return f"net {{}}\nnode A {{ states = ({states}); }}\npotential (A) {{ data = ({data}); }}"


def test_pyagrum_s_markov_file():
    assert prior(load(PYAGRUM_MARKOV), 2) == pytest.approx([0.0099, 0.9901], abs=1e-4)
    refused(PYAGRUM_MARKOV.replace(" # {1, 2}", ""), "line 12", "pyAgrum")
    standard = load(re.sub("#.*", "", PYAGRUM_MARKOV))
    assert prior(standard, 2) == pytest.approx([1 / 11, 10 / 11])


@pytest.mark.parametrize(
    ("data", "note"),
    [
        ("0.9 1.0", "slip: A (the row sums to 1.9)"),
        ("0.09 0.1", "slip: A (the row sums to 0.19)"),
        ("0.9 0.09", "summed to 0.99"),
        ("30 10", "counts: A"),
    ],
)
def test_weights_are_scaled_with_a_note(data, note):
    network = load(one_node(data))
    weights = np.array(data.split(), float)
    assert prior(network, 0) == pytest.approx(weights / weights.sum())
    assert len(network.notes) == 1 and note in network.notes[0]


@pytest.mark.parametrize("probs", ["", "probs = ();", "probs = (@undef, @undef);"])
def test_a_netica_root_without_a_table_is_uniform(probs):
    network = load(ROOT_NO_TABLE.replace("belief = (0.5, 0.5);", probs + "belief = (0.9, 0.1);"))
    assert prior(network, 1) == pytest.approx([0.4, 0.6])
    assert network.notes == ("no data, so taken as uniform: Load",)


def test_a_netica_child_without_a_table_is_refused():
    refused(re.sub(r"probs = .*?;", "", ROOT_NO_TABLE), "'Leak': has no table")


@pytest.mark.parametrize(
    "text",
    [
        "variable A { type discrete [2] { a, b }; } probability (A) { }",
        "variable A { type discrete [2] { a, b }; } probability (A) { table ; }",
        'belief network "n" node A { type: discrete[2] = { "a", "b" }; } probability (A) { }',
        'node A { states = ("a" "b"); } potential (A) { }',
        'node A { states = ("a" "b"); } potential (A) { data = (); }',
        '<smile><nodes><cpt id="A"><state id="a"/><state id="b"/></cpt></nodes></smile>',
        "<network><variable><name>A</name><outcome>a</outcome><outcome>b</outcome></variable>"
        "<definition><for>A</for></definition></network>",
    ],
)
def test_a_declared_root_without_numbers_is_uniform_in_any_format(text):
    network = load(text)
    assert (prior(network, 0), network.notes) == ([0.5, 0.5], ("no data, so taken as uniform: A",))


@pytest.mark.parametrize("data", ["0.3 0.7000001 -1.1920929E-7", "30 70 -1e-6"])
def test_pathfinder_s_negative_entry(data):
    found = prior(load(one_node(data)), 0)
    assert found == pytest.approx([0.3, 0.7, 0]) and found[2] == 0


@each_format
def test_only_a_rounding_error_may_be_negative(write, monkeypatch):
    monkeypatch.setitem(samples.CPTS, "Load", np.array([0.3, 0.7000001, -1.1920929e-7, 0]))
    network = load(write())
    assert network.factors[1].values.tolist() == pytest.approx([0.3, 0.7, 0, 0], rel=1e-6, abs=0)
    assert "below 0" in network.notes[0]
    monkeypatch.setitem(samples.CPTS, "Load", np.array([0.3, 0.7, -1e-4, 1e-4]))
    refused(write(), "negative")


@pytest.mark.parametrize(
    "states", [["(0.0, 5.0]", "(5.0, 9.0]"], ["[0, 5)", "none"], ["(1, 'a')", "(2, 'b')"], ["x (a, b)", "y"]]
)
def test_bif_states_with_commas_in_brackets(states):
    text = f"variable Oil {{ type discrete [ 2 ] {{ {', '.join(states)} }}; }}"
    network = load(f"network unknown {{}}\n{text}\nprobability ( Oil ) {{ table 0.4, 0.6; }}")
    assert (list(network.variables[0].states), prior(network, 0)) == (states, [0.4, 0.6])


def test_a_row_of_zero_counts():
    network = load(ZERO_COUNT_ROW)
    assert prior(network, 1) == pytest.approx([0.2, 0.8])
    assert "no case can reach were filled in: B" in network.notes[-1]
    refused(ZERO_COUNT_ROW.replace("50 0", "50 1"), "line 5: variable 'B'", "(A=b) is empty", "can occur")


@NAMED
@pytest.mark.parametrize("nothing", [0, math.nan])
def test_an_empty_row_loads_only_if_no_case_reaches_it(write, nothing, monkeypatch):
    valve, smoke = samples.CPTS["Valve"].copy(), samples.CPTS["Fumée"].copy()
    smoke[1, 2] = nothing
    monkeypatch.setitem(samples.CPTS, "Fumée", smoke)
    refused(write(), "'Fumée': the row for (Valve=shut, Load=high) is empty")
    valve[2] = [1, 0]  # both states still occur, but not together
    monkeypatch.setitem(samples.CPTS, "Valve", valve)
    expected = np.einsum("l,lv,vls->s", samples.CPTS["Load"], valve, np.nan_to_num(smoke))
    assert prior(load(write()), 0) == pytest.approx(expected)


def test_netica_s_mark_for_an_impossible_case():
    text = ROOT_NO_TABLE.replace("(0.6, 0.4)", "(@imposs, @imposs)")
    refused(text, "(Load=high) is empty")
    assert prior(load(text.replace("belief = (0.5, 0.5)", "probs = (1, 0)")), 1) == pytest.approx([0.2, 0.8])


def test_a_network_is_refused_exactly_when_its_empty_rows_lose_probability():
    outcomes = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        sizes, builder, operands = rng.integers(1, 4, 8), Builder(), []
        for v, size in enumerate(sizes):
            parents = rng.permutation(v)[: rng.integers(1, 4)].tolist()
            shape = (*sizes[parents], size)
            table = np.eye(size)[rng.integers(size, size=shape[:-1])] + (
                rng.random(shape) < (0.1 if v else 1)
            )
            table /= table.sum(axis=-1, keepdims=True)
            if v > 4:
                table[rng.random(shape[:-1]) < 0.15] = 0
            builder.table(str(v), [*map(str, range(size))], table, [*map(str, parents)])
            operands += [table, [*parents, v]]
        outcomes.append(np.einsum(*operands, []) > 1 - 1e-9)
        if outcomes[-1]:
            assert prior(builder.network(), 7) == pytest.approx(np.einsum(*operands, [7]))
        else:
            with pytest.raises(NetworkError, match=r"can occur|sums to 0, not 1"):
                builder.network()
    assert 50 < sum(outcomes) < 250


def copies(length):
    """Two chains that copy one coin, and a child of both ends with nothing for when they differ."""
    builder = Builder().table("a0", ["0", "1"], [0.5, 0.5])
    builder.table("b0", ["0", "1"], np.eye(2), ["a0"])
    for chain, k in itertools.product("ab", range(length)):
        builder.table(f"{chain}{k + 1}", ["0", "1"], np.eye(2), [f"{chain}{k}"])
    return builder.table("c", ["0", "1"], np.eye(2)[:, :, None] * [0.5, 0.5], [f"a{length}", f"b{length}"])


def test_a_distant_ancestor_can_rule_a_row_out():
    assert copies(500).network().notes == ("empty rows that no case can reach were filled in: c",)


def test_a_row_that_is_too_hard_to_judge_is_refused(monkeypatch):
    monkeypatch.setattr("microbayes.networks.empty_rows._MAX_WORK", 100_000)
    with pytest.raises(NetworkError, match="could not be ruled out"):
        copies(500).network()


@pytest.mark.parametrize("content", [b"\x00\x01\xfe\x00binary", b"\xa5\x81 no zero byte"])
@pytest.mark.parametrize(("name", "advice"), [("a.neta", r"Save As.*\.dne"), ("A.HKB", r"\.net file")])
def test_a_binary_file_gets_advice(tmp_path, content, name, advice):
    path = tmp_path / name
    with pytest.raises(NetworkError, match="No such file"):
        read(path)
    path.write_bytes(content)
    with pytest.raises(NetworkError, match=advice):
        read(path)
    path.write_text(ROOT_NO_TABLE)
    assert read(path).sizes == (2, 2)

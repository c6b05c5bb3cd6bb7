"""One asymmetric network, written out in every format without the product's help."""

import itertools
import random
import tempfile
from pathlib import Path

import numpy as np
import pytest

import microbayes

# The child comes before its parents, which differ in size and are not listed in the order declared.
STATES = {
    "Fumée": ["none", "légère", "thick"],
    "Load": ["idle", "low", "high", "peak"],
    "Valve": ["open", "shut"],
    "Alarm": ["off", "on"],
}
PARENTS = {"Fumée": ["Valve", "Load"], "Load": [], "Valve": ["Load"], "Alarm": ["Load", "Fumée", "Valve"]}


def _cpts():
    rng = np.random.default_rng(5)
    for name, states in STATES.items():
        shape = [len(STATES[parent]) for parent in PARENTS[name]]
        yield name, (1 + rng.multinomial(1000 - len(states), rng.dirichlet([1] * len(states), shape))) / 1000


CPTS = dict(_cpts())


def load(content):
    """Reads text or bytes through a file whose name says nothing of its format."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.txt")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return microbayes.read(path)


def refused(content, *phrases):
    with pytest.raises(microbayes.NetworkError) as caught:
        load(content)
    for phrase in ("model.txt: ", *phrases):
        assert phrase in str(caught.value), caught.value


def assert_is_sample(network, named=True):
    names = list(STATES)
    assert network.bayesian and network.notes == ()
    if named:
        assert [(v.name, list(v.states)) for v in network.variables] == list(STATES.items())
    for name, factor in zip(names, network.factors, strict=True):
        assert [names[v] for v in factor.scope] == [*PARENTS[name], name]
        np.testing.assert_allclose(factor.values, CPTS[name], rtol=1e-12)


def _join(items, between=" ", form="{}"):
    return between.join(form.format(item) for item in items)


def _quoted(items, between=" "):
    return _join(items, between, '"{}"')


def _nested(values, between):
    return f"({_join((_nested(part, between) for part in values), between)})" if values.ndim else str(values)


def _child_first(name):
    return _join(np.moveaxis(CPTS[name], -1, 0).flat)


def _rows(name, seed):
    """(indices, labels, entries) of each row, shuffled."""
    places = list(itertools.product(*(range(len(STATES[parent])) for parent in PARENTS[name])))
    random.Random(seed).shuffle(places)
    for place in places:
        yield place, [STATES[p][i] for p, i in zip(PARENTS[name], place, strict=True)], CPTS[name][place]


def _heading(name, between):
    return f"{name} | {_join(PARENTS[name], between)}" if PARENTS[name] else name


def bif_rows(seed=0):
    text = "network unknown {\n}\n"
    for name, states in STATES.items():
        text += f"variable {name} {{\n  type discrete [ {len(states)} ] {{ {_join(states, ', ')} }};\n}}\n"
    for name in STATES:
        text += f"probability ( {_heading(name, ', ')} ) {{\n"
        for _, labels, row in _rows(name, seed):
            text += f"  {'(' + _join(labels, ', ') + ')' if labels else 'table'} {_join(row, ', ')};\n"
        text += "}\n"
    return text


def bif_tables():
    text = '// a comment; with { marks\nnetwork "Plant" { /* and\nanother */\n}\n'
    for name, states in STATES.items():
        text += f'variable "{name}" {{\n  type discrete[{len(states)}] {{ {_quoted(states)} }};\n'
        text += '  property "see = http://a; b" ;\n}\n'
    for name in STATES:
        text += f"probability ( {_quoted([name, *PARENTS[name]])} ) {{\n  table {_child_first(name)} ;\n}}\n"
    return text


def _xmlbif(opening, state_tag, table_tag, body):
    text = f"{opening}\n<NETWORK>\n<NAME>Plant</NAME>\n"
    for name, states in STATES.items():
        listed = _join(states, "", f"<{state_tag}>{{}}</{state_tag}>")
        text += f"<VARIABLE>\n<NAME>{name}</NAME>\n{listed}\n</VARIABLE>\n"
    for name in STATES:
        given = _join(PARENTS[name], "", "<GIVEN>{}</GIVEN>")
        text += f"<{table_tag}>\n<FOR>{name}</FOR>{given}\n{body(name)}\n</{table_tag}>\n"
    return text + "</NETWORK>\n</BIF>\n"


def xmlbif_02():
    return _xmlbif(
        '<?XML VERSION="1.0"?>\n<BIF>', "VALUE", "PROBABILITY", lambda n: f"<TABLE>{_child_first(n)}</TABLE>"
    )


def xmlbif_entries(seed=0):
    def body(name):
        return "\n".join(
            f"<ENTRY>{_join(labels, '', '<VALUE>{}</VALUE>')}<TABLE>{_join(row)}</TABLE></ENTRY>"
            for _, labels, row in _rows(name, seed)
        )

    return _xmlbif("<BIF>", "VALUE", "PROBABILITY", body)


def xmlbif_03():
    opening = '<?xml version="1.0"?>\n<!DOCTYPE BIF [<!ELEMENT BIF ANY>]>\n<BIF VERSION="0.3" xmlns="b">'
    return _xmlbif(
        opening, "OUTCOME", "DEFINITION", lambda n: f"<TABLE><!-- 1 -->{_join(CPTS[n].flat)}</TABLE>"
    )


def hugin():
    text = 'net\n{\n  HR_Desc = "a \\"quote\\" } 5%";\n}\n'
    for name, states in STATES.items():
        text += f"node {name}\n{{\n  position = (1 -2);\n  states = ({_quoted(states)});\n}}\n"
    for name in STATES:
        text += (
            f"potential ({_heading(name, ' ')})\n{{\n  data = % rows; 1 2\n {_nested(CPTS[name], ' ')};\n}}\n"
        )
    return text


def xdsl():
    text = '<?xml version="1.0" encoding="ISO-8859-1"?>\n<smile version="1.0" id="Plant">\n<nodes>\n'
    for name, states in STATES.items():
        text += f'<cpt id="{name}">\n' + _join(states, "", '<state id="{}" />')
        text += f"\n<parents>{_join(PARENTS[name])}</parents>\n"
        text += f"<probabilities>{_join(CPTS[name].flat)}</probabilities>\n</cpt>\n"
    return text + "</nodes>\n</smile>\n"


def dne():
    text = '// ~->[DNET-1]->~\nbnet Plant {\nvisual V1 { nodefont = font {shape= "Arial"; size= 9;}; };\n'
    for name, states in STATES.items():
        text += f"node {name} {{\n  kind = NATURE;\n  discrete = TRUE;\n  states = ({_join(states, ', ')});\n"
        text += f"  parents = ({_join(PARENTS[name], ', ')});\n"
        text += f"  probs = // rows ;\n {_nested(CPTS[name], ', ')};\n"
        text += (
            '  comment = "two \\\n  lines";\n  belief = (1, 0);\n  visual V1 { center = (1, 2); };\n  };\n'
        )
    return text + "};\n"


def dsc(seed=0):
    text = 'belief network "Plant"\n'
    for name, states in STATES.items():
        text += f'node {name} {{\n  name: "Shown";\n'
        text += f"  type : discrete [ {len(states)} ] = {{ {_quoted(states, ', ')} }};\n}}\n"
    for name in STATES:
        text += f"probability ( {_heading(name, ', ')} ) {{\n"
        for place, _, row in _rows(name, seed):
            text += f"  {'(' + _join(place, ', ') + ') :' if place else ''} {_join(row, ', ')};\n"
        text += "}\n"
    return text


def uai():
    names = list(STATES)
    text = f"BAYES\n{len(names)}\n{_join(map(len, STATES.values()))}\n{len(names)}\n"
    for name in reversed(names):
        text += f"{len(PARENTS[name]) + 1} {_join(map(names.index, [*PARENTS[name], name]))}\n"
    return text + "".join(f"\n{CPTS[name].size}\n{_join(CPTS[name].flat)}\n" for name in reversed(names))


WRITERS = [bif_rows, bif_tables, xmlbif_02, xmlbif_entries, xmlbif_03, hugin, xdsl, dne, dsc, uai]
each_format = pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)

# What only one format can say.
DIALECTS = {
    "bare_bif": """network n { property version 1.0; property by = "me"
  property size = (1, 2);
}
variable X ray { type discrete [ 4 ] { Asy/Patch, <5, >=7.5, 12+ }; property url = http://a/b
}
variable Bin { type discrete[2] {(88.5,94.2], not known}; property p = {a; b}; }
variable 7 { type discrete[2] {1 0}; }
variable "a=b, 温度" { type discrete[2] {"x, y" "say \\"no\\""}; }
probability (X ray) { default .1 .2 3e-1 +0.4; }
probability (Bin | X ray) { default 0.5, 0.5; (>=7.5) 0.1, 0.9; /* gap */ (Asy/Patch) 1, 0; }
probability (7 | Bin) { ((88.5,94.2]) 0.2, 0.8; (not known) 0.3, /* 9; */ 0.7; }
probability ("a=b, 温度" "7") { ("0") 0.4 0.6; ("1") 0.9 0.1; }
""",
    "hugin_class": """class Plant {
  inputs = (); node_size = (80 40);
  discrete node node1 { subtype = interval; states = ("" ""); state_values = (0 10 infinity); }
  node B { subtype = boolean; states = ("" ""); diagnosistype = "TARGET"; }
  node C { subtype = number; state_values = (1 2.5); diagnosistype = "OBSERVATION"; }
  potential (node1) { data = (1 3); experience = (4); }
  potential (B | node1) { model_nodes = (); model_data = ( ); }
  potential (C | B) { model_data = (if (B, 1, 2.5)); data = ((0 1) (1 0)); }
} % class Plant
""",
    "netica": """bnet N {
define node level { kind = NATURE; discrete = TRUE; states = (lo, hi); probs = (0.25, 0.75); };
node Title { kind = CONSTANT; discrete = FALSE; };
node A (level) { evidence = lo; };
node B (level) { parents = (A); functable = (hi, #0); };
node C { discrete = FALSE; levels = (0, 10, 20, INFINITY); parents = (A, B);
  functable = ((5, 10), (99, 0)); };
node D { statetitles = ("very low", "a; b"); probs = (0.1, 0.9); equation = "p(D|) = 1"; };
node E { levels = (3, 1); parents = (D); chance = DETERMIN; functable = (1, 3); };
node F { numstates = 2; probs = (1, 0); };
};
""",
    "msbn": """trouble network "T"
service { name: "Support"; cost: fix = 4.00; }
node A { type: discrete[3] = { "2", "1", "0" }; cost: fix = 2, observe = 1; }
node B { type = discrete[2] { "ok", "bad" }; }
node C { type: discrete[3] = { "none", "some", "much" }; }
probability(A) { 0.5, 0.3, 0.2; }
probability(B | A) { default: 0.5, 0.5; (0) = 0.9, 0.1; }
probability(C | A, B) {
  function: max;
  (0, 0): 0.9, 0.1, 0;
  (0, 1): 0.5, 0.3, 0.2;
  (1, 0): 0.6, 0.4, 0;
  (2, 0): 0.1, 0.2, 0.7;
}
partitions { node B { level 0 parent A, level 1 state 0 } }
""",
    "genie": """<smile><nodes>
<cpt id="A" diagtype="target"><state id="a0"/><state id="a1"/><state id="a2"/>
<probabilities>0.5 0.3 0.2</probabilities></cpt>
<deterministic id="B"><state id="t"/><state id="f"/><parents>A</parents>
<resultingstates>f t f</resultingstates></deterministic>
<noisymax id="C" diagtype="observation"><state id="on"/><state id="off"/><parents>A B</parents>
<strengths>1 2 0 0 1</strengths><parameters>0.9 0.1 0.6 0.4 0 1 0.5 0.5 0 1 0.2 0.8</parameters></noisymax>
</nodes><extensions><genie><node id="A"><name>Shown</name></node></genie></extensions></smile>
""",
    "markov": "# weights\nMARKOV 3\n2 3 2\n3\n2 1 0\n0\n1 1\n6 1 2 3 # half\n 4 5 6\n1 7\n3 0 1e9 2\n",
}

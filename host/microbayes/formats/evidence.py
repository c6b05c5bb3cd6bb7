"""UAI evidence files."""

from typing import TYPE_CHECKING

from microbayes.errors import OptionError
from microbayes.formats.text import FilePath, read_text

if TYPE_CHECKING:
    from microbayes.networks.network import Network


def read_evidence(path: FilePath, network: "Network | None" = None) -> dict[str, str]:
    """{variable: state} from a `.evid` file: the network's names, or without one the indices as text."""
    rows = [line.partition("#")[0].split() for line in read_text(path, OptionError).splitlines()]
    words = []
    for line, row in enumerate(rows, 1):
        for word in row:
            if not word.isdecimal() or len(word) > 9:
                raise OptionError(f"{path}: line {line}: expected a count or an index, found {word[:40]!r}")
            words.append((line, int(word)))
    if _has_many_samples([row for row in rows if row]):
        raise OptionError(f"{path}: holds {words[0][1]} samples; give a file with one")
    # A count and its pairs are an odd number of words, so one more can only be a count of samples.
    if len(words) % 2 == 0 and words and words[0][1] == 1:
        del words[0]
    if not words or len(words) != 1 + 2 * words[0][1]:
        raise OptionError(f"{path}: expected a count, then that many pairs of a variable and its state")
    evidence: dict[str, str] = {}
    for (line, variable), (_, state) in zip(words[1::2], words[2::2], strict=True):
        place = f"{path}: line {line}"
        name, value = _names(network, variable, state, place) if network else (str(variable), str(state))
        if evidence.setdefault(name, value) != value:
            raise OptionError(f"{place}: variable {name!r} is given two different states")
    return evidence


def _has_many_samples(rows: list[list[str]]) -> bool:
    if len(rows) < 3 or rows[0] != [str(len(rows) - 1)]:
        return False
    return all(len(row) == 1 + 2 * int(row[0]) for row in rows[1:])


def _names(network: "Network", index: int, state: int, place: str) -> tuple[str, str]:
    if index >= len(network.variables):
        raise OptionError(f"{place}: no variable of index {index}; the network has {len(network.variables)}")
    variable = network.variables[index]
    if state >= len(variable.states):
        raise OptionError(f"{place}: variable {variable.name!r} has no state of index {state}")
    return variable.name, variable.states[state]

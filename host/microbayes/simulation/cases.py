"""Cases in blocks, as every runtime takes them, and how cells and arrays become blocks."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microbayes.errors import OptionError
from microbayes.host.evidence import Finding, check_observable, find_name, find_variable, fold, interpret
from microbayes.host.model import HostModel

Row = tuple[str, Sequence[str]]  # its place, for messages, and its cells

_MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "<na>", "null", "?", "*"])
_REMEMBERED_CELLS = 1 << 18  # over all columns


@dataclass(frozen=True)
class Block:
    """Cases that one freshly loaded model runs in turn."""

    first: int  # how many cases came before
    variables: tuple[int, ...]  # of each column
    states: NDArray[np.int32]  # by case and column. -1: no state is observed
    # By column, then case: the readings and likelihoods, in the columns that may have them.
    findings: Mapping[int, Sequence[Finding | None]] = field(default_factory=dict)
    kept: Mapping[str, Sequence[str]] = field(default_factory=dict)  # columns that only pass through

    def __len__(self) -> int:
        return len(self.states)

    def evidence(self, case: int) -> list[Finding | None]:
        """What a program on the board would tell the model about each column. None withdraws."""
        found: list[Finding | None] = [
            None if state < 0 else ("observe", state) for state in self.states[case].tolist()
        ]
        for column, findings in self.findings.items():
            found[column] = findings[case] or found[column]
        return found

    def likelihoods(self, case: int) -> dict[int, Any]:
        """By variable."""
        given = ((column, findings[case]) for column, findings in self.findings.items())
        return {self.variables[column]: each[1] for column, each in given if each and each[0] == "weigh"}


@dataclass(frozen=True)
class Cases:
    variables: tuple[int, ...]
    count: int  # for a file, an estimate from above
    blocks: Callable[[int], Iterator[Block]]  # of at most that many cases
    kept: tuple[str, ...] = ()


class _Cells(dict[str, tuple[int, Finding | None]]):
    """For one column, what each text means: the state observed, and the reading or likelihoods behind it."""

    def __init__(self, model: HostModel, variable: int) -> None:
        self._model, self._variable = model, variable

    def __missing__(self, text: str) -> tuple[int, Finding | None]:
        self[text] = meaning = self._read(text)
        return meaning

    def _read(self, text: str) -> tuple[int, Finding | None]:
        model, variable = self._model, self._variable
        if fold(text) in _MISSING and find_name(model.names(variable), text) is None:
            return -1, None
        method, argument = finding = interpret(model, variable, text)
        if not isinstance(argument, int):
            return -1, finding
        return (argument, None) if method == "observe" else (model.measure(variable, argument), finding)


def from_rows(
    model: HostModel,
    rows: Callable[[], Iterable[Row]],
    count: int,
    columns: dict[int, int],
    kept: dict[str, int],
) -> Cases:
    """Cases from text. `columns` has each variable's position in a row, and `kept` that of other columns."""
    variables, names = tuple(sorted(columns)), model.names()
    special = {*model.roles()["sensors"], *model.roles()["soft"]}
    readers = [_Cells(model, variable) for variable in variables]

    def blame(batch: list[Row]) -> None:
        for (place, cells), (reader, variable) in itertools.product(
            batch, zip(readers, variables, strict=True)
        ):
            try:
                reader[cells[columns[variable]]]
            except OptionError as error:
                raise OptionError(f"{place}, column {names[variable]!r}: {error}") from None

    def block(first: int, batch: list[Row]) -> Block:
        texts = list(zip(*(cells for _, cells in batch), strict=True))
        states, findings = np.empty((len(batch), len(variables)), np.int32), {}
        for column, (reader, variable) in enumerate(zip(readers, variables, strict=True)):
            if len(reader) * len(readers) > _REMEMBERED_CELLS:
                reader.clear()
            states[:, column], found = zip(*map(reader.__getitem__, texts[columns[variable]]), strict=True)
            if variable in special:
                findings[column] = found
        return Block(first, variables, states, findings, {name: texts[at] for name, at in kept.items()})

    def blocks(size: int) -> Iterator[Block]:
        remaining, first = iter(rows()), 0
        while batch := list(itertools.islice(remaining, size)):
            try:
                made = block(first, batch)
            except OptionError:  # columns are read whole, so look for the first cell at fault
                blame(batch)
                raise
            yield made
            first += len(batch)

    return Cases(variables, count, blocks, tuple(kept))


def from_mappings(model: HostModel, cases: Sequence[Mapping[Any, Any]]) -> Cases:
    """Each case maps variables to what a cell would hold, or to a list of likelihoods."""
    if not all(isinstance(case, Mapping) for case in cases):
        raise OptionError("cases are a file, a NumPy array, or a list with a dictionary for each case")
    keys = list(dict.fromkeys(key for case in cases for key in case))

    def text(value: Any) -> str:
        if isinstance(value, Iterable) and not isinstance(value, str):
            return " ".join(map(str, value))
        return "" if value is None else str(value)

    def rows() -> Iterator[Row]:
        for number, case in enumerate(cases, 1):
            yield f"case {number}", [text(case.get(key)) for key in keys]

    columns = {variable: at for at, variable in enumerate(find_variables(model, keys))}
    return from_rows(model, rows, len(cases), columns, {})


def from_array(model: HostModel, array: NDArray, variables: Sequence[int | str] | None) -> Cases:
    """Indices of states, by case and variable. The array is read a block at a time, so it may be mapped."""
    names = model.names()
    given = find_variables(model, range(len(names)) if variables is None else variables)
    if array.dtype.kind not in "iu" or array.ndim != 2 or array.shape[1] != len(given):
        raise OptionError(
            f"cases need an array of integers with a row for each case and {len(given)} columns, one for "
            f"each variable; this one holds {array.dtype} and has the shape {array.shape}"
        )
    observable = set(model.roles()["observe"])
    used = [column for column, variable in enumerate(given) if variable in observable]
    limits = np.array([len(model.names(v)) if v in observable else 0 for v in given])
    columns = tuple(given[column] for column in used)

    def blocks(size: int) -> Iterator[Block]:
        for first in range(0, len(array), size):
            states = np.asarray(array[first : first + size])
            if (wrong := (states < -1) | (states >= limits)).any():
                case, column = np.argwhere(wrong)[0]
                check_observable(model, given[column])
                raise OptionError(
                    f"cases[{first + case}, {column}] is {states[case, column]}, but "
                    f"{names[given[column]]!r} has the states 0 to {limits[column] - 1}; -1 is unobserved"
                )
            yield Block(first, columns, states[:, used].astype(np.int32))

    return Cases(columns, len(array), blocks)


def find_variables(model: HostModel, keys: Iterable[int | str]) -> list[int]:
    found: dict[int, None] = {}
    indices = range(len(model.names()))
    for key in keys:
        if not isinstance(key, str) and key not in indices:
            raise OptionError(f"the image has no variable with the index {key!r}")
        variable = find_variable(model, key) if isinstance(key, str) else int(key)
        if variable in found:
            raise OptionError(f"variable {key!r} is given twice")
        found[variable] = None
    return list(found)

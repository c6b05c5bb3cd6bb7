"""Cases from a CSV file, as loggers, spreadsheets and people write it."""

import csv
import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator

from microbayes.errors import OptionError, unknown
from microbayes.formats.text import FilePath, read_blocks
from microbayes.host.evidence import find_name, fold
from microbayes.host.model import HostModel
from microbayes.simulation.cases import Cases, Row, from_rows

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50  # lines
_TOTALS = frozenset(["total", "totals", "grand total", "sum", "average", "mean"])
_LINE = re.compile(r"(?!\Z)([^\r\n]*)(?:\r*\n|\r|\Z)")


def read_cases(model: HostModel, path: FilePath, keep: Collection[str], ignore: Collection[str]) -> Cases:
    """Every column must be a variable, or be named in `keep` or `ignore`: a typo must not drop evidence."""
    held = None if os.path.isfile(path) else list(read_blocks(path, OptionError))  # a pipe is read only once

    def blocks() -> Iterable[str]:
        return read_blocks(path, OptionError) if held is None else held

    names = [str(name) for name in model.names()]
    skipped, delimiter, header = _find_header(path, blocks(), [*names, *keep, *ignore], model.named)
    kept = {}
    for name in keep:
        if (at := find_name(header, name)) is None:
            raise OptionError(f"{path}: {unknown('column to keep named', name, header)}")
        kept[header[at]] = at
    ignored = {fold(name) for name in ignore}
    columns: dict[int, int] = {}
    for at, title in enumerate(header):
        variable = None if fold(title) in ignored else find_name(names, title)
        if variable is not None and columns.setdefault(variable, at) != at:
            raise OptionError(f"{path}, line {skipped + 1}: two columns are named {names[variable]!r}")
        if variable is None and title and title not in kept and fold(title) not in ignored:
            raise OptionError(
                f"{path}, line {skipped + 1}: {unknown('variable in the image named', title, names)} "
                f"(for a column that is no evidence, give --keep {title!r} or --ignore {title!r})"
            )
    untitled = [at for at, title in enumerate(header) if not title and "" not in kept and "" not in ignored]
    labelled = [at for at, title in enumerate(header) if title and at not in columns.values()]

    def rows() -> Iterator[Row]:
        for line, cells in _records(path, blocks(), skipped, delimiter, len(header)):
            place = f"{path}, line {line}"
            if len(cells) != len(header):
                cells = _fitted(place, cells, header)
            if model.named and cells[0].strip() == header[0] and [cell.strip() for cell in cells] == header:
                continue  # logs were joined
            if labelled and not "".join(cells).strip():
                continue  # a spreadsheet's empty row: a case would have its time or its name
            if 0 in labelled and cells[0].strip().casefold() in _TOTALS:
                raise OptionError(f"{place}: the row {cells[0]!r} is not a case; delete it")
            for at in untitled:
                if cells[at].strip():
                    raise OptionError(
                        f"{place}: column {at + 1} holds {cells[at]!r} but has no name; "
                        "name it, or give --ignore ''"
                    )
            yield place, cells

    lines = sum(max(text.count("\n"), text.count("\r")) + (text[-1:] not in "\r\n") for text in blocks())
    return from_rows(model, rows, lines - skipped - 1, columns, kept)


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    return (found[1] + "\n" for text in blocks for found in _LINE.finditer(text))


def _find_header(
    path: FilePath, blocks: Iterable[str], names: list[str], named: bool
) -> tuple[int, str, list[str]]:
    """The early line, and the delimiter, that give the most known names. Titles may come before it."""
    known = {fold(name) for name in names}
    best, most = None, 0
    lines = list(itertools.islice(_lines(blocks), _HEADER_WITHIN))
    for number, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            cells = _split(line, delimiter)
            if (count := len(known.intersection(map(fold, cells)) - {""})) > most:
                best, most = (number, delimiter, cells), count
        if best and not named:  # indices of states look like indices of variables
            break
    if best:
        return best
    first = next((line for line in lines if line.strip()), None)
    if first is None:
        raise OptionError(
            f"{path}: is empty; it needs a header that names variables, then a row for each case"
        )
    title = max((_split(first, delimiter) for delimiter in _DELIMITERS), key=len)[0][:80]
    raise OptionError(f"{path}: no header names the variables: {unknown('variable', title, names)}")


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:
        return [line]


def _records(
    path: FilePath, blocks: Iterable[str], skipped: int, delimiter: str, width: int
) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header, with their line numbers."""
    above = skipped + 1
    reader = csv.reader(
        itertools.islice(_lines(blocks), above, None), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line, blank = above + 1, 0
    try:
        for cells in reader:
            if len(cells) < 2 and not "".join(cells).strip(" \t\x1a") and cells != [""]:
                blank += 1
            elif not (len(cells) < width and cells[0].startswith("#")):
                if width == 1:  # a lone column's empty cell is a blank line
                    yield from ((number, [""]) for number in range(line - blank, line))
                blank = 0
                if width == 1 or cells != [""]:
                    yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise OptionError(f"{path}, line {line}: check the quotes in this row ({error})") from None


def _fitted(place: str, cells: list[str], header: list[str]) -> list[str]:
    """Only empty cells may be extra, and only untitled ones missing: a short row may have been cut off."""
    if any(cell.strip() for cell in cells[len(header) :]) or any(header[len(cells) :]):
        advice = "; quote a cell that holds the delimiter" if len(cells) > len(header) else ""
        raise OptionError(f"{place}: has {len(cells)} cells, and the header has {len(header)}{advice}")
    return (cells + [""] * len(header))[: len(header)]

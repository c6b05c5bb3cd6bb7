"""A module of index constants, for an image without names."""

import keyword
import re
import unicodedata
from collections.abc import Sequence

from microbayes.network import Variable


def constants_module(variables: Sequence[Variable]) -> str:
    """`HRBP = 8` for each variable and `HRBP_HIGH = 2` for each state, with the exact name beside it."""
    lines = [
        "# Indices for one image, written by microbayes. They change if it is compiled with other variables."
    ]
    taken: set[str] = set()

    def identifier(name: str) -> str:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = re.sub(r"\W+", "_", plain).strip("_").upper()[:80]
        stem = stem if stem.isidentifier() and not keyword.iskeyword(stem) else f"V_{stem}".rstrip("_")
        found, copy = stem, 1
        while found in taken:
            copy += 1
            found = f"{stem}_{copy}"
        taken.add(found)
        return found

    stems = [identifier(variable.name) for variable in variables]
    for index, (stem, variable) in enumerate(zip(stems, variables, strict=True)):
        lines += ["", f"{stem} = {index}  # {variable.name!a}"]
        lines += [f"{identifier(f'{stem}_{s}')} = {k}  # {s!a}" for k, s in enumerate(variable.states)]
    return "\n".join(lines) + "\n"

"""ubayes on the host: the board's own model, with names in dictionaries and Numba for large images."""

import os
import sys
from array import array
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from microbayes.errors import OptionError, unknown
from microbayes.image.image import Image
from ubayes import ImpossibleEvidence, kernel, layout
from ubayes.extras import FullModel

if TYPE_CHECKING:
    from microbayes.host.results import Posteriors

RUNTIMES = ("auto", "cpython", "numba")
# Plain CPython does about this much work in the time that importing Numba takes.
_WORTH_COMPILING = 400_000


def load(source: Image | bytes | str | os.PathLike[str], runtime: str = "numba") -> "HostModel":
    """Load an image. "auto" suits a single run: it spares a small image the wait for Numba."""
    if runtime not in RUNTIMES:
        raise unknown("runtime", runtime, RUNTIMES)
    image = Image.open(source)
    if runtime == "auto":
        runtime = "numba" if image.work > _WORTH_COMPILING or "numba" in sys.modules else "cpython"
    return HostModel(image, runtime)


class HostModel(FullModel):
    def __init__(self, image: Image, runtime: str) -> None:
        self.image, self.runtime = image, runtime
        self._known: dict[int | None, dict[Any, int]] = {}
        self._touched: set[int] = set()  # the variables that may have evidence
        execute: Any = kernel.execute
        memory = array("i", [0]) * image.summary.words
        if runtime == "numba":
            import numpy as np

            from microbayes.host import native

            words, data = np.frombuffer(memory, np.int32), np.frombuffer(image.data, np.uint8)

            def execute(m: Any, image: Any, fuel: int) -> int:
                return native.execute(words, data, fuel)

        super().__init__(image.data, image.summary.found, execute, memory)
        self.named = layout.NAMES in image.summary.sections
        everyone, column = range(self._listed), image.summary.column
        self._roles = {
            "query": [v for v, at in enumerate(column(layout.POSTERIORS)) if at],
            "observe": [v for v in everyone if image.data[self._domain(v)] & layout.OBSERVABLE],
            "soft": [v for v, at in enumerate(column(layout.LIKELIHOODS)) if at],
            "sensors": [v for v, at in enumerate(column(layout.THRESHOLDS)[: self._listed]) if at],
            "joint": column(layout.JOINT)[3::2],
            "map": [v for v, at in enumerate(column(layout.MAP)[1:]) if at],
            "mpe": [v for v, at in enumerate(column(layout.MPE)[1:]) if at],
        }

    def roles(self) -> dict[str, list[int]]:
        """The variables, by index, for each option that the image was compiled with."""
        return self._roles

    def _record(self, v: int, evidence: int) -> None:
        self._touched.add(v)
        super()._record(v, evidence)

    def weigh(self, variable: int | str, likelihoods: Any) -> None:
        self._touched.add(self._find(variable))
        super().weigh(variable, [x if isinstance(x, int) else float(x) for x in likelihoods])

    def clear(self) -> None:
        for v in self._touched:
            super()._record(v, 0)
        self._touched.clear()

    def run(self) -> None:
        self.start()
        while self.step(1 << 22):
            pass

    def posteriors(self) -> dict[Any, dict[Any, float]]:
        """The posterior of every queried variable."""
        if self.runtime != "numba":  # NumPy is not worth importing
            return {name: self.posterior(v) for name, v in self._index(None).items() if v in self._queried}
        self._result(0)
        values = iter(self._reader.read(self._arena).tolist())
        return {name: dict(zip(states, values, strict=False)) for name, states in self._labels}

    @cached_property
    def _queried(self) -> set[int]:
        return set(self._roles["query"])

    @cached_property
    def _labels(self) -> list[tuple[Any, list[Any]]]:
        return [(name, self.names(v)) for name, v in self._index(None).items() if v in self._queried]

    @cached_property
    def _reader(self) -> "Posteriors":
        from microbayes.host.results import Posteriors

        return Posteriors(self)

    @cached_property
    def _arena(self) -> Any:
        import numpy as np

        return np.frombuffer(self._m, np.int32)[self._m[layout.ARENA_AT] :]

    def answers(self) -> dict[str, Any]:
        """All that the image was compiled to answer, as `query --json` prints it."""
        if not self.possible():
            raise ImpossibleEvidence("the evidence is impossible: Pr(e) is 0")
        found = {"log_evidence": self.log_evidence(), "posteriors": self.posteriors(), "work": self.work()}
        if self._roles["joint"]:
            entries = [{"states": list(states), "probability": p} for states, p in self.joint().items()]
            found["joint"] = {
                "variables": [self.names()[v] for v in self._roles["joint"]],
                "entries": entries,
            }
        if self._roles["map"]:
            found.update(map=self.map(), log_map=self.log_map())
        if self._roles["mpe"]:
            found.update(mpe=self.mpe(), log_mpe=self.log_mpe())
        return found

    def _index(self, v: int | None) -> dict[Any, int]:
        if v not in self._known:
            self._known[v] = {name: index for index, name in enumerate(super()._names(v))}
        return self._known[v]

    def _names(self, v: int | None) -> Iterator[Any]:
        return iter(self._index(v))

    def _find(self, key: int | str, v: int | None = None) -> int:
        known = self._index(v)
        if not isinstance(key, str):
            return super()._find(key, v)
        if key in known:
            return known[key]
        if not all(isinstance(name, str) for name in known):
            raise OptionError(f"the image has no names, so give {key!r} by its index")
        if v is None:
            raise unknown("variable in this image named", key, known)
        raise unknown(f"state of {self.names()[v]!r} named", key, known)

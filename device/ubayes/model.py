"""Loading an image, evidence, runs and posteriors.

Whatever takes indices and returns an integer allocates nothing.
"""

import gc
import math
from array import array

from ubayes.kernel import damaged, execute
from ubayes.layout import (
    ARENA_AT, AT_ARENA, AT_DEPTH, AT_KEPT_LOOPS, AT_LISTED, AT_SCALE, AT_SIZE, AT_SUMMED_LOOPS, AT_VARIABLES,
    AT_VERSION, BIAS, CHANGED, CHECKING, CHECKSUM_BYTES, DOMAIN_OF, DOMAINS, DONE, DROPPED, FAULT, FRACTION,
    FRACTION_BITS, FRAME_WORDS, FRAMES_AT, HAS_DROPPED, HEADER_BYTES, HIDDEN, IMAGE_END, LIKELIHOODS,
    LOOP_WORDS, LOOPS_AT, LOOPS_MIDDLE, MAGIC, MEMORY_END, MIN_EXPONENT, NAMES, OBSERVABLE, OBSERVED,
    ON_BOARD, OPTIONAL, PAUSED, PC, POOL, POOL_AT, POSTERIORS, PROGRAM, RUNNING, SCALE_BIAS, SECTION_HEAD,
    SECTIONS, SIZE_SHIFT, SIZES, SP, STATE, TABLES, TABLES_AT, VARIABLES_AT, VERSION, WORK,
)  # fmt: skip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ImageError(ValueError):
    """The image is damaged, foreign, or of a newer format."""


class ImpossibleEvidence(ValueError):
    """Pr(e) is zero."""


class OutOfRange(ValueError):
    """The probability is above zero, but too small for the number format."""


class NotReady(RuntimeError):
    """No whole run has been made with the present evidence."""


def _int(image: "Any", at: int, width: int = 4) -> int:
    """An integer of the image. Every offset that the image itself gives is checked here."""
    if at + width > len(image):
        raise ImageError("bad image")
    value = 0
    while width:
        width -= 1
        value = value << 8 | image[at + width]
    return value


def memory_words(image: "Any") -> int:
    loops = _int(image, AT_SUMMED_LOOPS) + _int(image, AT_KEPT_LOOPS)
    stack = LOOP_WORDS * loops + FRAME_WORDS * _int(image, AT_DEPTH)
    return LOOPS_AT + stack + _int(image, AT_VARIABLES) + _int(image, AT_ARENA)


def _check_header(image: "Any", size: int) -> None:
    if size < HEADER_BYTES or bytes(image[:4]) != MAGIC:
        raise ImageError("not a microbayes image")
    if _int(image, AT_VERSION) != VERSION:
        raise ImageError("image format %d; this ubayes reads %d" % (_int(image, AT_VERSION), VERSION))
    if _int(image, AT_SIZE) != size:
        raise ImageError("image has %d bytes, not %d" % (size, _int(image, AT_SIZE)))


def sections(image: "Any", damaged: "Any" = damaged) -> "list[int]":
    """Check an image's frame, and find where each section starts: 0 if it is absent."""
    _check_header(image, len(image))
    end = len(image) - CHECKSUM_BYTES
    if damaged(image, end):
        raise ImageError("wrong checksum")
    found = [0] * SECTIONS
    at = HEADER_BYTES
    while at < end:
        if image[at] < SECTIONS:
            found[image[at]] = at + SECTION_HEAD
        elif image[at] < OPTIONAL:
            raise ImageError("image needs a newer ubayes")
        at += SECTION_HEAD + _int(image, at + 1)
    sane = _int(image, AT_LISTED) <= _int(image, AT_VARIABLES) < end and _int(image, AT_ARENA)
    if at != end or 0 in found[:NAMES] or memory_words(image) >> 28 or not sane:
        raise ImageError("bad image")
    return found


def _read(path: "Any", count: int) -> "tuple[Any, int]":
    """A file's first bytes, or all of them in place if it is in ROMFS, and its size."""
    if ON_BOARD:  # so that the open file lies after the image, and leaves no hole when it goes
        gc.collect()
    image: "Any" = bytearray(count)
    with open(path, "rb") as file:
        try:
            image = memoryview(file)  # type: ignore[arg-type]
        except TypeError:
            file.readinto(image)
        return image, file.seek(0, 2)


def load(source: "Any") -> "Model":
    """Load an image from a path, or use it in place from a buffer."""
    image, size = source, 0
    if isinstance(source, str) or (not ON_BOARD and hasattr(source, "__fspath__")):
        image, size = _read(source, HEADER_BYTES)
        _check_header(image, size)
    try:
        if size > len(image):
            image = _read(source, size)[0]
        else:
            size = 0
        found = sections(image)
        if ON_BOARD:
            gc.collect()
        kind = Model
        if any(found[LIKELIHOODS:]):
            from ubayes.extras import FullModel as kind  # type: ignore[assignment]
        return kind(image, found)
    except MemoryError:
        raise MemoryError("model needs %d bytes" % (size + 4 * memory_words(image))) from None


class Model:
    """A variable or a state is given by its name, a `str`, or by its index, an `int`."""

    def __init__(
        self, image: "Any", found: "list[int]", execute: "Any" = execute, memory: "Any" = None
    ) -> None:
        if memory is None:  # a range has a length, so a board makes the array in one piece
            words = memory_words(image)
            memory = array("i", range(words)) if ON_BOARD else array("i", [0]) * words  # type: ignore[operator]
        self._m = m = memory
        self._image = image
        self._at = found
        self._execute = execute
        self._listed = _int(image, AT_LISTED)
        self._dropped = 0  # how many variables are observed in a state that cannot occur
        m[IMAGE_END] = len(image) - CHECKSUM_BYTES
        m[POOL_AT] = found[POOL]
        m[TABLES_AT] = found[TABLES]
        m[LOOPS_MIDDLE] = LOOPS_AT + LOOP_WORDS * _int(image, AT_SUMMED_LOOPS)
        m[FRAMES_AT] = m[LOOPS_MIDDLE] + LOOP_WORDS * _int(image, AT_KEPT_LOOPS)
        m[VARIABLES_AT] = first = m[FRAMES_AT] + FRAME_WORDS * _int(image, AT_DEPTH)
        m[ARENA_AT] = arena = first + _int(image, AT_VARIABLES)
        m[MEMORY_END] = len(m)
        for v in range(first, arena):
            m[v] = (self._entry(SIZES, v - first) & STATE or 1) << SIZE_SHIFT | OBSERVED
        # With every variable instantiated each loop has one turn, so a short run tries each instruction.
        m[CHECKING] = 1
        self.start()
        self.step(len(m) + len(image))
        m[CHECKING] = 0
        for v in range(first, arena):
            m[v] = m[v] >> SIZE_SHIFT << SIZE_SHIFT | CHANGED
        self._fresh = False

    def _entry(self, section: int, index: int) -> int:
        """An entry of a column of integers. An absent column is all zeros."""
        at = self._at[section]
        width = self._image[at] & 3 or 4
        return at and _int(self._image, at + 1 + index * width, width)

    def _domain(self, v: int) -> int:
        return self._at[DOMAINS] + self._entry(DOMAIN_OF, v)

    def _count(self, v: int) -> int:
        return _int(self._image, self._domain(v) + 1, 2) & STATE or 1

    def _size(self, v: int) -> int:
        """How many of a variable's states can occur."""
        return self._m[self._m[VARIABLES_AT] + v] >> SIZE_SHIFT

    def _live(self, v: int, state: int) -> int:
        """A state's place among those that can occur, or -1."""
        at = self._domain(v)
        if _int(self._image, at, 1) & HAS_DROPPED:
            state = _int(self._image, at + 3 + 2 * state, 2)
        return state if state < self._size(v) else -1

    def _names(self, v: "int | None") -> "Any":
        """The names of a variable's states, or of the variables. Indices, if names were stripped."""
        image = memoryview(self._image)
        at = self._at[NAMES]
        width = at and image[at] & 3
        count = self._listed
        at += 1
        if v is not None:
            count = self._count(v)
            at = self._domain(v)
            at += 3 + count * (image[at] & HAS_DROPPED)
        for index in range(count):
            start = at + width
            at = start + _int(image, at, width)
            try:
                name = str(image[start:at], "utf-8")
            except ValueError:
                raise ImageError("bad image") from None
            yield name if width else index

    def _find(self, key: "int | str", v: "int | None" = None) -> int:
        if isinstance(key, str):
            for index, name in enumerate(self._names(v)):
                if name == key:
                    return index
        elif 0 <= key < (self._listed if v is None else self._count(v)):
            return key
        raise ValueError("no %s %r in this image" % ("variable" if v is None else "state", key))

    def index(self, variable: "int | str", state: "int | str | None" = None) -> int:
        """The index of a variable, or of one of its states."""
        v = self._find(variable)
        return v if state is None else self._find(state, v)

    def names(self, variable: "int | str | None" = None) -> "list[Any]":
        """The names of the variables, or of one variable's states."""
        return list(self._names(None if variable is None else self._find(variable)))

    def _record(self, v: int, evidence: int) -> None:
        v += self._m[VARIABLES_AT]
        old = self._m[v]
        if old & (DROPPED | OBSERVED | (STATE if evidence else 0)) != evidence:
            self._fresh = False
            self._m[PAUSED] = 0  # a callback may be interrupting `step`, whose saved place no longer fits
            self._dropped += (evidence & DROPPED) - (old & DROPPED)
            self._m[v] = old >> SIZE_SHIFT << SIZE_SHIFT | CHANGED | evidence

    def observe(self, variable: "int | str", state: "int | str") -> None:
        v = self._find(variable)
        if not _int(self._image, self._domain(v), 1) & OBSERVABLE:
            raise ValueError("%r was not compiled with --%s" % (variable, "observe"))
        live = self._live(v, self._find(state, v))
        self._record(v, OBSERVED | (DROPPED if live < 0 else live))

    def withdraw(self, variable: "int | str") -> None:
        self._record(self._find(variable), 0)

    def clear(self) -> None:
        for v in range(self._listed):
            self._record(v, 0)

    def start(self) -> None:
        self._status = RUNNING
        self._fresh = True
        m = self._m
        m[PC] = self._at[PROGRAM]
        m[SP] = m[FRAMES_AT]
        m[PAUSED] = m[WORK] = m[WORK + 1] = 0

    def step(self, work: int) -> bool:
        """Do about `work` multiply-adds. True if there is more to do. New evidence restarts the run."""
        if not self._fresh:
            self.start()
        if self._status == RUNNING:
            self._status = self._execute(self._m, self._image, min(max(work, 1), 1 << 24))
        if self._status == FAULT:
            raise ImageError("bad image")
        return self._status == RUNNING or not self._fresh

    def run(self) -> None:
        self.start()
        while self.step(20000):  # viper holds up the scheduler and Ctrl-C until it returns
            pass

    def work(self) -> int:
        """The multiply-adds of this run so far."""
        return self._m[WORK + 1] << 24 | self._m[WORK]

    def _result(self, at: int, least: int = MIN_EXPONENT << FRACTION_BITS) -> int:
        """A probability that must be at least `least`. Pr(e) is at 0."""
        if not self._fresh or self._status != DONE:
            raise NotReady("run first")
        at += self._m[ARENA_AT]
        if at >= len(self._m):
            raise ImageError("bad image")
        word = 0 if self._dropped else self._m[at]
        if word < least:
            raise OutOfRange("evidence is too unlikely") if word else ImpossibleEvidence("Pr(e) is 0")
        return word

    def _cells(self, v: int) -> int:
        """Where Pr(state, e) starts, for the states that can occur."""
        at = self._entry(POSTERIORS, v)
        if not at:
            raise ValueError("%r was not compiled with --%s" % (v, "query"))
        return at - 1

    def _shares(self, at: int, found: "dict[Any, Any]", names: "Any") -> "dict[Any, float]":
        """Turn places after `at` into probabilities by name, in a dict that never has to grow."""
        top = self._result(0) >> FRACTION_BITS
        total: float = 0
        for k in found:
            word = found[k] >= 0 and self._result(at + found[k], 0)
            value = math.ldexp(word & FRACTION | HIDDEN, min((word >> FRACTION_BITS) - top, 9))
            found[k] = value if word else None
            total += word and value
        for k, name in enumerate(names):
            if ON_BOARD and k & 7 == 7:  # or garbage would scatter a long answer all over a tight heap
                gc.collect()
            value = found.pop(k)
            # Only the impossible is 0, even where floats are single and the first bound is 0 itself.
            found[name] = 0.0 if value is None else (value and value / total) or float("3e-308") or 2e-38
        return found

    def _log(self, at: int, scale: int = 0) -> float:
        if not self._result(at, 0):
            return -float("inf")
        word = self._result(at)
        scale += _int(self._image, AT_SCALE) - SCALE_BIAS + (word >> FRACTION_BITS) - BIAS
        return math.log((word & FRACTION | HIDDEN) / HIDDEN) + scale * math.log(2)

    def log_evidence(self) -> float:
        """The natural log of Pr(e): -inf if the evidence is impossible."""
        return self._log(0)

    def posterior(self, variable: "int | str") -> "dict[Any, float]":
        v = self._find(variable)
        found: "dict[Any, Any]" = dict.fromkeys(range(self._count(v)))
        for state in found:
            found[state] = self._live(v, state)
        return self._shares(self._cells(v), found, self._names(v))

    def _ppm(self, at: int, count: int, wanted: int) -> int:
        top = (self._result(0) >> FRACTION_BITS) + 1
        part = result = 0
        total = 1
        for k in range(count):
            word = self._result(at + k, 0)
            word = (word & FRACTION | HIDDEN) << 6 >> min(abs(top - (word >> FRACTION_BITS)), 29)
            total += word
            if k == wanted:
                part = word
        for _ in range(7):  # long division keeps to small integers
            result = result * 10 + part * 10 // total
            part = part * 10 % total
        return (result + 5) // 10

    def ppm(self, variable: "int | str", state: "int | str") -> int:
        """One posterior, in parts per million."""
        v = self._find(variable)
        return self._ppm(self._cells(v), self._size(v), self._live(v, self._find(state, v)))

    def possible(self, variable: "int | str | None" = None, state: "int | str" = 0) -> bool:
        """Whether Pr(e) > 0, or Pr(state, e) > 0. Exact, however small the probability."""
        at = live = 0
        if variable is not None:
            v = self._find(variable)
            at = self._cells(v)
            live = self._live(v, self._find(state, v))
        return self._result(at + max(live, 0), 0) > 0 <= live

"""The tokeniser under every format that is not XML."""

import re
from collections.abc import Iterable, Iterator

from microbayes.errors import NetworkError
from microbayes.networks.network import MAX_TABLE_ENTRIES

MAX_NESTING = 64
MAX_TOKENS = 4_000_000  # a run of numbers is taken in one piece, and counts once

STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
# A comment left open runs to the end, so that no pattern ever has to backtrack over one.
C_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"

_MARKS = r"(){}\[\],;:=|"
_CLOSERS = {"(": ")", "{": "}", "[": "]"}
_ESCAPE = re.compile(r'\\(?:(["\\])|\n[ \t]*(?:\\\|)?)')
_INTEGER = re.compile(r"[0-9]{1,18}")


def refusal(line: int | None, variable: str | None, cause: str) -> NetworkError:
    """The error for a fault in a file. `read` puts the file's name in front."""
    place = f"line {line}: " if line else ""
    subject = "" if variable is None else f"variable {variable!r}: "
    return NetworkError(place + subject + cause)


def shown(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:37] + "...")


def unquote(token: str) -> str:
    if len(token) < 2 or token[0] != '"' or token[-1] != '"':
        return token
    return _ESCAPE.sub(r"\1", token[1:-1]) if "\\" in token else token[1:-1]


def numbers(text: str, line: int, variable: str | None) -> list[float]:
    """The numbers in `text`, which commas or white space divide."""
    words = text.replace(",", " ").split(None, MAX_TABLE_ENTRIES)
    if len(words) > MAX_TABLE_ENTRIES:
        raise refusal(line, variable, f"its table is past the limit of {MAX_TABLE_ENTRIES:,} entries")
    try:
        if "_" not in text:  # Python alone reads 1_0 as ten
            return [*map(float, words)]
    except ValueError:
        pass
    word = next(word for word in words if not is_number(word))
    line += text.count("\n", 0, text.find(word))
    raise refusal(line, variable, f"expected a number, found {shown(word)}")


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return "_" not in word


class Syntax:
    """The patterns for a format, given its comments and the character that opens them."""

    def __init__(self, comment: str, opener: str) -> None:
        plain = rf'[^\s"{_MARKS}{opener}]'
        word = rf"(?:{plain}+|(?!{comment}){opener})+"
        self.token = re.compile(rf"\s*(?:(?:{comment})\s*)*({STRING}|{word}|.|\Z)", re.DOTALL)
        self.landmark = re.compile(rf'[;{{}}"{opener}]')
        self.aside = re.compile(rf"({STRING})|{comment}", re.DOTALL)


C_SYNTAX = Syntax(C_COMMENT, "/")


class Tokens:
    """A cursor over words, quoted strings and marks. `next` is the token in view, or "" at the end."""

    def __init__(self, text: str, syntax: Syntax) -> None:
        self.variable: str | None = None  # named in errors
        self.next = ""
        self.line = 1
        self._text = text
        self._syntax = syntax
        self._start = self._end = self._count = 0
        self._move_to(0)

    def error(self, cause: str) -> NetworkError:
        return refusal(self.line, self.variable, cause)

    def unexpected(self, wanted: str) -> NetworkError:
        if not self.next:
            return self.error(f"the file is truncated: it ends where {wanted} should be")
        return self.error(f"expected {wanted}, found {shown(self.next)}")

    def take(self) -> str:
        token = self.next
        if not token:
            raise self.unexpected("the rest of a block")
        if token == '"':
            raise self.error("a quotation mark is never closed, or the file is truncated")
        self._move_to(self._end)
        return token

    def accept(self, token: str) -> bool:
        """Takes `token`, a mark or a keyword in any case, if it is next."""
        if self.next != token and self.next.lower() != token:
            return False
        self._move_to(self._end)
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(repr(token))

    def name(self) -> str:
        """A word, or the content of a string."""
        if self.next in "(){}[],;:=|":
            raise self.unexpected("a name")
        return unquote(self.take())

    def names(self, closer: str) -> list[str]:
        """The names before `closer`, with or without commas."""
        found = []
        while not self.accept(closer):
            if not self.accept(","):
                found.append(self.name())
        return found

    def values(self) -> list[str]:
        """The names before a semicolon, however round brackets group them."""
        found: list[str] = []
        depth = 0
        while depth or not self.accept(";"):
            if self.accept("("):
                depth += 1
            elif depth and self.accept(")"):
                depth -= 1
            elif not depth and found:
                raise self.unexpected("';'")
            elif not self.accept(","):
                found.append(self.name())
        return found

    def nested_numbers(self, blanks: Iterable[str] = ()) -> list[float]:
        """The numbers before a semicolon, however round brackets group them. Each of `blanks` is NaN."""
        line, text = self.line, self.until(";")
        for blank in blanks:
            text = text.replace(blank, "nan")
        if text.count("(") != text.count(")"):
            raise refusal(line, self.variable, "the brackets of its table do not match")
        return numbers(text.replace("(", " ").replace(")", " "), line, self.variable)

    def integer(self, what: str, limit: int | None = None) -> int:
        if not _INTEGER.fullmatch(self.next):
            raise self.unexpected(what)
        if limit is not None and int(self.next) > limit:
            raise self.error(f"{what} is {self.next}, past the limit of {limit:,}")
        return int(self.take())

    def peek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self._text, self._start)

    def match(self, pattern: re.Pattern[str]) -> str:
        """Takes whatever `pattern` matches here, for text that does not divide into tokens."""
        found = self.peek(pattern)
        if not found:
            return ""
        self._move_to(found.end())
        return found[0]

    def matches(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        """Takes an unbroken run of `pattern`, giving the line on which each match ends."""
        text, at, line = self._text, self._start, self.line
        while found := pattern.match(text, at):
            line += text.count("\n", at, at := found.end())
            yield line, found
        self._move_to(at)

    def until(self, closer: str) -> str:
        """Takes all up to `closer` (";", "{" or "}") in one piece. Comments give way to their line ends."""
        text, at, pieces = self._text, self._start, []
        while mark := self._syntax.landmark.search(text, at):
            pieces.append(text[at : mark.start()])
            if mark[0] == closer:
                self._move_to(mark.end())
                return "".join(pieces)
            aside = self._syntax.aside.match(text, mark.start())
            if aside:
                pieces.append(aside[1] or " " + "\n" * aside[0].count("\n"))
            elif mark[0] in ';{}"':
                break
            else:
                pieces.append(mark[0])
            at = (aside or mark).end()
        self._move_to(mark.start() if mark else len(text))
        if self.next == '"':
            self.take()
        raise self.unexpected(repr(closer))

    def skip(self) -> None:
        """Takes one token or, if it is an opening bracket, the whole group."""
        closers: list[str] = []
        while True:
            if self.next in _CLOSERS:
                closers.append(_CLOSERS[self.next])
                if len(closers) > MAX_NESTING:
                    raise self.error(f"brackets are nested past the limit of {MAX_NESTING}")
            elif self.next in ")}]":
                wanted = closers.pop() if closers else ";"
                if self.next != wanted:
                    raise self.unexpected(repr(wanted))
            self.take()
            if not closers:
                return

    def skip_block(self) -> None:
        if self.next != "{":
            raise self.unexpected("'{'")
        self.skip()

    def skip_statement(self) -> None:
        while not self.accept(";"):
            self.skip()

    def _move_to(self, at: int) -> None:
        found = self._syntax.token.match(self._text, at)
        assert found  # the pattern ends in alternatives that match anything
        start, self._end = found.span(1)
        self.line += self._text.count("\n", self._start, start)
        self._start = start
        self.next = found[1]
        self._count += 1
        if self._count > MAX_TOKENS:
            raise self.error(f"the file is past the limit of {MAX_TOKENS:,} names, keywords and marks")

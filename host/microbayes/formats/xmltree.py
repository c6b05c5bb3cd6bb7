"""XML as a small tree that knows its lines. Entities are refused, so none is expanded or fetched."""

import itertools
import re
from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat

from microbayes.formats.tokens import MAX_NESTING, refusal

MAX_CHARACTERS = 64 << 20  # older parsers take quadratic time over one long comment or attribute
_MAX_DECLARED_ATTRIBUTES = 64  # the parser goes through them at every element
_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*>", re.IGNORECASE)
_ENCODING = re.compile(r"""encoding\s*=\s*["']([^"']*)""", re.IGNORECASE)
_READABLE = re.compile(r"utf.*|(us-)?ascii|(windows-|cp)1252|iso.?8859.1|latin.?1", re.IGNORECASE)
_CUT_SHORT = {
    expat.errors.codes[message]
    for message in (expat.errors.XML_ERROR_NO_ELEMENTS, expat.errors.XML_ERROR_UNCLOSED_TOKEN)
}


@dataclass(slots=True)
class Element:
    """Tags and the names of attributes are in lower case, without a namespace."""

    tag: str
    line: int
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def one(self, tag: str, variable: str | None = None) -> "Element":
        found = self.all(tag)
        if len(found) != 1:
            raise refusal(self.line, variable, f"<{self.tag}> needs one <{tag}>, and has {len(found)}")
        return found[0]


def parse(text: str) -> Element:
    if len(text) > MAX_CHARACTERS:
        raise refusal(None, None, f"the XML is past the limit of {MAX_CHARACTERS:,} characters")
    parser = expat.ParserCreate()
    stack = [Element("", 0)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > MAX_NESTING:
            raise refusal(
                parser.CurrentLineNumber, None, f"elements are nested past the limit of {MAX_NESTING}"
            )
        lowered = {name.lower(): value for name, value in attributes.items()}
        element = Element(tag.rpartition(":")[2].lower(), parser.CurrentLineNumber, lowered)
        stack[-1].children.append(element)
        stack.append(element)

    def entity(name: str, *_: object) -> NoReturn:
        raise refusal(parser.CurrentLineNumber, None, f"XML entities are not supported, and {name!r} is one")

    declared = itertools.count(1)

    def attribute(*_: object) -> None:
        if next(declared) > _MAX_DECLARED_ATTRIBUTES:
            cause = f"the DTD is past the limit of {_MAX_DECLARED_ATTRIBUTES} attributes"
            raise refusal(parser.CurrentLineNumber, None, cause)

    parser.buffer_text = parser.specified_attributes = True
    parser.AttlistDeclHandler = attribute
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = lambda piece: stack[-1].pieces.append(piece)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
    try:
        parser.Parse(_without_declaration(text), True)
    except expat.ExpatError as error:
        cause = "the file is truncated" if error.code in _CUT_SHORT else "the XML is not well formed"
        raise refusal(error.lineno, None, f"{cause} ({expat.ErrorString(error.code)})") from None
    return stack[0].children[0]


def _without_declaration(text: str) -> str:
    """The text is decoded already, and XMLBIF 0.2's `<?XML` is one that the parser would reject."""
    declaration = _DECLARATION.match(text)
    if not declaration:
        return text
    encoding = _ENCODING.search(declaration[0])
    if encoding and not _READABLE.fullmatch(encoding[1]) and not text.isascii():
        raise refusal(
            1, None, f'{encoding[1]} is not supported; save the file as UTF-8, with encoding="UTF-8"'
        )
    return "\n" * declaration[0].count("\n") + text[declaration.end() :]

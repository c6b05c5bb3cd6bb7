"""A small gzipped file can unpack to more than any reader should start on."""

import gzip

import pytest

from helpers.format_samples import load, refused, xmlbif_03


@pytest.mark.parametrize(
    ("opening", "piece"),
    [
        ("<BIF>", "<a/>"),
        ("<smile>", "<a>"),
        ("<BIF><a", ' b=""'),
        ("<BIF>", "&lt;"),
        ("network n {", ";"),
        ("net { a = ", "()"),
        ("bnet n { a = ", '""'),
        ("belief network n", "/**/"),
        ("MARKOV", "#\n"),
    ],
)
def test_millions_of_marks_are_refused_unread(opening, piece):
    refused(gzip.compress((opening + piece * 4_100_000).encode(), 1), "limit of 4,000,000 tags")


def test_millions_of_numbers_are_refused_unread():
    refused(
        "variable A { type discrete [1] { a }; } probability (A) { table " + "0," * 20_100_000, "20,000,000"
    )


@pytest.mark.parametrize("opening", ["net { a = ", "bnet n { a = ", "belief network n node A { a "])
def test_endless_words_are_refused(monkeypatch, opening):
    monkeypatch.setattr("microbayes.formats.tokens.MAX_TOKENS", 1000)
    refused(opening + "a " * 1000, "line 1", "limit of 1,000")


@pytest.mark.parametrize("form", ["variable A { type discrete [2] { % }; }", "probability (%) { }"])
def test_an_endless_list_is_refused(form):
    refused("network n { }" + form.replace("%", "a," * 600_000), "list is past the limit")


def test_an_endless_xml_comment_is_refused():
    refused(f"<BIF><!--{' ' * (64 << 20)}--></BIF>", "limit of 67,108,864 characters")


def test_a_dtd_cannot_multiply_attributes():
    def declaring(count):
        listed = "".join(f' a{i} CDATA "b"' for i in range(count))
        return xmlbif_03().replace("<!ELEMENT BIF ANY>", f"<!ATTLIST NAME{listed}>")

    assert len(load(declaring(64)).variables) == 4
    refused(declaring(65), "line 2", "limit of 64 attributes")

import gzip
import subprocess
import sys

import pytest

from helpers.format_samples import bif_rows, load
from microbayes import NetworkError, OptionError
from microbayes.formats import read_evidence, read_text


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be", "cp1252"])
def test_short_texts_with_accents_are_decoded_rightly(path, encoding):
    accents = "éèàçñöüßøåÉÃÂ°µ²€œŠ"
    texts = ["", "ab", *accents, *(f"caf{a}" for a in accents), *(f"T{a},F{a}e\r\n1,2\n" for a in accents)]
    for text in [*texts, "Größe", "São João", "été"][encoding.startswith("utf-16") :]:
        path.write_bytes(("\ufeff" * encoding.startswith("utf-16") + text).encode(encoding))
        assert read_text(path) == text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x89PNG\0\x81\x8d", "not text"),
        (gzip.compress(b"network" * 9)[:-9], "truncated or damaged"),
        (b"\x1f\x8bnot gzip at all", "truncated or damaged"),
        (b" " * 101, "the file is past the limit"),
        (gzip.compress(b" " * 101), "unpacked file is past the limit"),
    ],
    ids=["binary", "cut", "damaged", "large", "large unpacked"],
)
def test_unreadable_files_are_refused(path, monkeypatch, content, cause):
    monkeypatch.setattr("microbayes.formats.text.MAX_FILE_BYTES", 100)
    path.write_bytes(content)
    with pytest.raises(NetworkError, match=cause):
        read_text(path)


def test_a_missing_file_raises_the_error_asked_for(path):
    with pytest.raises(OptionError, match="file: No such file"):
        read_text(path, OptionError)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 3 0", {"3": "0"}),
        ("1\n1 3 0", {"3": "0"}),
        ("2\r\n1 3\r\n0 1\r\n", {"1": "3", "0": "1"}),
        ("1\n2 1 3 0 1 # two\n", {"1": "3", "0": "1"}),
        ("0", {}),
        ("1\n0\n", {}),
    ],
)
def test_evidence_with_and_without_a_count_of_samples(path, text, expected):
    path.write_text(text)
    assert read_evidence(path) == expected


def test_evidence_takes_a_network_s_names(path):
    path.write_text("2 1 3 0 1")
    assert read_evidence(path, load(bif_rows())) == {"Load": "peak", "Fumée": "légère"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected a count"),
        ("2 0 1", "expected a count"),
        ("1\n0 x", "line 2: expected a count or an index"),
        ("2\n1 0 1\n0\n", "2 samples"),
        ("2 0 1 0 0", "two different states"),
        ("1 4 0", "no variable of index 4"),
        ("1 2 2", "'Valve' has no state of index 2"),
    ],
)
def test_bad_evidence_is_refused(path, text, cause):
    path.write_text(text)
    with pytest.raises(OptionError, match=cause):
        read_evidence(path, load(bif_rows()))


def test_readers_import_only_what_they_need(path):
    path.write_text(bif_rows(), encoding="utf-8")
    program = (
        "import sys, microbayes.formats as formats; assert 'numpy' not in sys.modules;"
        "formats.as_network(sys.argv[1]); assert not {'numba', 'pyagrum', 'pgmpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, path], check=True)

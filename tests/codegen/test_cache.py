"""Generated code is made once, and a bad cache costs only time."""

import pytest

from microbayes.codegen import cache


@pytest.fixture
def generate(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache" / name)

    def generate():
        generate.calls += 1
        return {"kernel": "x = 12345"}

    generate.calls = 0
    return generate


def test_it_is_made_once_for_each_version_of_the_sources(generate, monkeypatch):
    assert cache.cached("a", generate) == cache.cached("a", generate) == {"kernel": "x = 12345"}
    assert generate.calls == 1
    monkeypatch.setattr(cache, "version", lambda: "edited")
    cache.cached("a", generate)
    assert generate.calls == 2


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-3], lambda d: d.replace(b"12345", b"12346")]
)
def test_a_damaged_file_is_made_again(generate, tmp_path, damage):
    cache.cached("a", generate)
    (path,) = tmp_path.rglob("*.json")
    path.write_bytes(damage(path.read_bytes()))
    assert cache.cached("a", generate) == cache.cached("a", generate) == {"kernel": "x = 12345"}
    assert generate.calls == 2


def test_a_folder_that_cannot_be_made_is_no_error(generate, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert cache.cached("a", generate) == {"kernel": "x = 12345"}

module("_boot.py")  # type: ignore[name-defined]  # noqa: F821

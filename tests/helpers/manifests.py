"""The part of MicroPython's manifest language that our manifests use."""


def frozen_by(manifest, found_metadata=None):
    """The files that a firmware build would freeze, relative to the manifest."""
    found = []

    def package(name, files=None, opt=None):
        listed = files or [path.name for path in (manifest.parent / name).glob("*.py")]
        found.extend(f"{name}/{file}" for file in listed)

    def module(name, opt=None):
        found.append(name)

    def freeze_mpy(path, script):
        found.extend(f"{path}/{file}" for file in script)

    def metadata(description=None, version=None):
        found_metadata.update(description=description, version=version)

    exec(manifest.read_text(), {call.__name__: call for call in (package, module, freeze_mpy, metadata)})
    return found

"""The manifest of a frozen export. A firmware build runs it, so it can look at that firmware."""

import re
from collections.abc import Iterable, Sequence

from microbayes.support.ownership import stamped

PREBUILT = "ubayes_prebuilt"  # a folder for each of these, which are what the ports pass to mpy-cross
PREBUILT_ARCHES = ("armv6m", "armv7m", "xtensawin", "rv32imc", "x86", "x64")

# tools/makemanifest.py runs this in the manifest's folder. Its variables are absolute; its -b may not be.
_VIPER = '''\
import argparse, os, re, sys


def read(*path):
    with open(os.path.join(*path), encoding="utf-8", errors="replace") as file:
        return file.read()


def defined(header, *names):
    text = read(paths["MPY_DIR"], "py", header)
    found = [re.search(r"#define %s \\(?(\\d+)" % name, text) for name in names]
    return tuple(int(each.group(1)) if each else 0 for each in found)


def own_compiler_is_right():
    """Before 1.27, mpy-cross gets the long branches of the kernel wrong."""
    names = ["MICROPY_VERSION_" + name for name in ("MAJOR", "MINOR", "PRERELEASE")]
    major, minor, preview = defined("mpconfig.h", *names)
    return (major, minor - preview) >= (1, 27)


def refuse(cause):
    raise ValueError("ubayes: %s. Export the model again with --arch bytecode" % cause)


def target():
    """The build's folder and its processor, if that can run native code. Not every pass gives them."""
    parser = argparse.ArgumentParser()
    parser.add_argument("-b", "--build-dir", default="")
    parser.add_argument("-f", "--mpy-cross-flags", default="")
    given = parser.parse_known_args()[0]
    build = os.path.join(paths["PORT_DIR"], given.build_dir)
    arch = ["", *re.findall(r"-march=(\\w+)", given.mpy_cross_flags)][-1]
    names = os.path.join(build, "genhdr", "qstrdefs.preprocessed.h")
    if os.path.exists(names) and "ViperTypeError" not in read(names):
        refuse("this firmware runs no native code")
    if arch == "xtensa":
        refuse("an ESP8266 cannot run the native build")
    return build, arch


def prebuilt(build, arch):
    if defined("persistentcode.h", "MPY_VERSION", "MPY_SUB_VERSION") != {version}:
        refuse("its native code is for .mpy version %d.%d, which this MicroPython lacks" % {version})
    if not arch:
        raise ValueError("ubayes: name the processor to make, as in MPY_CROSS_FLAGS=-march=armv7m")
    cache = os.path.join(build, "CMakeCache.txt")
    if os.path.exists(cache) and re.search(r"CMAKE_AR:.*riscv[^/\\n]*\\n", read(cache)):
        arch = "rv32imc"  # the rp2 port says armv6m even for the RISC-V cores
    arch = "armv7m" if arch.startswith("armv7") else arch
    if arch not in {arches}:
        refuse("there is no native build for " + arch)
    return "{prebuilt}/" + arch


def aligning(run):
    """Viper code for a Cortex-M0 must start at a multiple of 4, and mpy-tool.py asks only for one of 2."""

    def system(*arguments, **options):
        status, output = run(*arguments, **options)
        return status, output.replace(b"__attribute__ ((aligned (2)))", b"__attribute__ ((aligned (4)))")

    return system


builder = sys.modules["__main__"]
if hasattr(builder, "system"):
    builder.system = aligning(builder.system)
paths = getattr(builder, "VARS", None)
firmware = paths and target()
if not paths or own_compiler_is_right():
    package("ubayes", files={native}, opt=3)
else:
    freeze_mpy(prebuilt(*firmware), {compiled})
'''


def manifest(
    plain: Sequence[str], native: Sequence[str], version: tuple[int, int] | None, modules: Iterable[str]
) -> str:
    """`plain` and `native` name the modules of ubayes. `version` is that of the prebuilt .mpy files."""
    kernel = _VIPER.format(
        version=version,
        arches=PREBUILT_ARCHES,
        prebuilt=PREBUILT,
        native=[f"{name}.py" for name in native],
        compiled=[f"{name}.mpy" for name in native],
    )
    rest = f'package("ubayes", files={[f"{name}.py" for name in plain]}, opt=3)\n'
    return stamped(kernel * bool(native) + rest + "".join(f"module({name!r}, opt=3)\n" for name in modules))


def listed_modules(text: str) -> list[str]:
    return re.findall(r"^module\('(\w+\.py)', opt=3\)", text, re.MULTILINE)

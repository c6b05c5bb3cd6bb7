"""A Linux program for Xtensa that calls one viper function, as an ESP32's firmware would.

Debian has no assembler for the windowed instructions, so the few that are needed are encoded here, from the
Xtensa Instruction Set Architecture Reference Manual.
"""

import struct
import subprocess
from array import array

_BASE, _PAGE = 0x400000, 4096
_ENTRY, _RETW, _SYSCALL, _CALLX8_A8 = 0x004136, 0x000090, 0x005000, 0x0008E0
_QUOS, _REMS = 0xD22230, 0xF22230  # a2 = a2 / a3, and its remainder. The kernel divides no negative number.
_WRITE, _EXIT = 13, 118
# By their places in mp_fun_table (py/nativeglue.h). Objects are plain words here, so converting one does
# nothing. Any other call goes to address 0, and crashes.
_STUBS = {3: (), 4: (), 46: (_QUOS,), 47: (_REMS,)}


class _Program:
    def __init__(self):
        self.data = bytearray(_PAGE)  # for the ELF header

    @property
    def here(self):
        return _BASE + len(self.data)

    def place(self, data, alignment=4, offset=0):
        self.data += bytes(-len(self.data) % alignment + offset)
        address = self.here
        self.data += data
        return address

    def words(self, *values):
        return self.place(struct.pack(f"<{len(values)}I", *values))

    def emit(self, *instructions):
        self.data += b"".join(each.to_bytes(3, "little") for each in instructions)

    def load(self, register, address):
        """L32R, which reads a word that lies before it."""
        self.emit((address - (self.here + 3 & ~3) >> 2 & 0xFFFF) << 8 | register << 4 | 1)

    def elf(self, start):
        size = len(self.data)
        header = struct.pack(
            "<4s3B9xHH5I6H", b"\x7fELF", 1, 1, 1, 2, 94, 1, start, 52, 0, 0, 52, 32, 1, 0, 0, 0
        )
        header += struct.pack("<8I", 1, 0, _BASE, _BASE, size, size, 7, _PAGE)
        return header + self.data[len(header) :]


def _movi(register, value):
    return (value & 255) << 16 | 0xA002 | (value >> 8 & 15) << 8 | register << 4


def _build(kernel, memory, image, offset, fuel, running):
    program = _Program()
    status = program.words(0)
    m = program.place(memory.tobytes())
    arguments = program.words(m, program.place(image, offset=offset), fuel)
    code = program.place(kernel, _PAGE)  # QEMU is slow to write to a page that holds code
    table = [0] * 64
    for index, body in _STUBS.items():
        table[index] = program.place(b"")
        program.emit(_ENTRY, *body, _RETW)
    # A function finds the table among the constants of its module's context: see py/bc.h and py/objfun.h.
    constants = program.words(*[program.words(*table)] * 256)
    function = program.words(0, program.words(0, 0, 0, constants))
    call = {10: function, 11: 3, 12: 0, 13: arguments, 8: code}
    write = {2: _WRITE, 6: 1, 3: status, 4: 4 + 4 * len(memory)}
    call, write = ({r: program.words(value) for r, value in each.items()} for each in (call, write))

    start = program.here
    for register, address in call.items():
        program.load(register, address)
    program.emit(_CALLX8_A8, _movi(9, running))
    program.emit((start - program.here - 4 & 255) << 16 | 0x1A97)  # BEQ a10, a9, start
    for register, address in write.items():
        program.load(register, address)
    program.emit(0x0063A2, _SYSCALL, _movi(2, _EXIT), _movi(6, 0), _SYSCALL)  # S32I a10, a3, 0 comes first
    return program.elf(start)


def run(qemu, path, kernel, memory, image, *, offset, fuel, running):
    """Call `kernel(memory, image, fuel)` while it returns `running`. Gives its last result, and the memory.

    The image lies `offset` bytes past a word's boundary. The program is written to `path`.
    """
    path.write_bytes(_build(kernel, memory, image, offset, fuel, running))
    path.chmod(0o755)
    done = subprocess.run([qemu, "-cpu", "dc233c", path], cwd=path.parent, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr
    words = array("i", done.stdout)
    return words[0], words[1:]

"""A board's raw REPL, through mpremote, with every failure as a one-line error."""

import ast
import contextlib
import hashlib
import io
import struct
from collections.abc import Callable, Iterator
from typing import Any

from mpremote.transport import TransportError, TransportExecError
from mpremote.transport_serial import SerialTransport
from serial.tools import list_ports

from microbayes.errors import MicrobayesError

PATIENCE = 10.0  # seconds of silence before a board counts as gone


class BoardError(MicrobayesError):
    """A board cannot be reached, or cannot take or run the model."""


class LinkError(BoardError):
    """The board no longer answers."""


def find_port() -> str:
    """The only USB serial port. Among several, a guess could reset some other device."""
    ports = sorted(port.device for port in list_ports.comports() if port.vid is not None)
    if not ports:
        raise BoardError("no board is on USB: plug one in, or name its serial port with --port")
    if len(ports) > 1:
        raise BoardError(f"there are several USB serial ports: choose from {', '.join(ports)} with --port")
    return ports[0]


class Connection:
    """Stops the board's program. On leaving a `with` block, the board starts it again."""

    def __init__(self, port: str) -> None:
        self.port = port
        try:
            self._transport = SerialTransport(port, timeout=PATIENCE)
        except (TransportError, ValueError):
            raise BoardError(
                f"cannot open {port}: check the name, your permissions, and that no other program has it open"
            ) from None
        self._transport.serial.write_timeout = PATIENCE

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.suppress(OSError):
            if self._transport.in_raw_repl:
                self._transport.serial.write(b"\x03")  # in case it was left in mid-command
                self._transport.exit_raw_repl()
                self._transport.serial.write(b"\x04")  # only a reset from the normal REPL runs main.py
            self._transport.close()
        self._transport.serial.close()

    def reset(self) -> None:
        """A soft reset, which empties the heap and runs boot.py but not main.py."""
        with self._explained():
            self._transport.enter_raw_repl(timeout_overall=PATIENCE)

    def run(self, code: str, seconds: float = 0) -> bytes:
        """Run code that may take `seconds`, and return what it prints."""
        with self._explained():
            output, error = self._transport.exec_raw(code, timeout=PATIENCE + seconds)
            if error:
                raise TransportExecError(output, error.decode(errors="replace"))
            return output

    def ask(self, expression: str, seconds: float = 0) -> Any:
        output = self.run(f"print(repr(({expression})))", seconds)
        with self._explained():
            return ast.literal_eval(output.decode().strip())

    def write(self, path: str, data: bytes, progress: Callable[[int, int], None]) -> None:
        with self._explained():
            self._transport.fs_writefile(path, data, progress_callback=progress)

    def read(self, path: str) -> bytes:
        with self._explained():
            return bytes(self._transport.fs_readfile(path))

    def holds(self, path: str, data: bytes) -> bool:
        with self._explained():
            return self._transport.fs_hashfile(path, "sha256") == hashlib.sha256(data).digest()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with contextlib.redirect_stdout(io.StringIO()):  # mpremote prints what it cannot make sense of
                yield
        except (TransportError, OSError, struct.error, SyntaxError, ValueError) as error:
            # mpremote turns the board's OSError into one of this computer's.
            for cause in (error, error.__context__):
                if isinstance(cause, TransportExecError):
                    raise BoardError(
                        f"the board says: {cause.error_output.strip().splitlines()[-1]}"
                    ) from None
            if not self._transport.in_raw_repl:
                raise LinkError(f"no MicroPython prompt answers on {self.port}") from None
            raise LinkError(
                f"lost the board on {self.port}: check the cable, and that no watchdog is running"
            ) from None

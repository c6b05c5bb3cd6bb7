"""A board made of the unix port: its flash is a file, and its serial port a pseudo-terminal."""

import ast
import os
import pty
import select
import subprocess
import threading
import tty

from helpers import runtimes

# What firmware does at power-up. The power fails just before write number `cut`.
_STARTUP = """
import os, sys, vfs
class Flash:
    writes = 0
    def __init__(self):
        self.file = open({disk!r}, "r+b")
    def readblocks(self, block, buffer, offset=0):
        self.file.seek(block * {block} + offset)
        self.file.readinto(buffer)
    def writeblocks(self, block, buffer, offset=0):
        if Flash.writes == {cut}:
            print("power failed")
            import ffi
            ffi.open("libc.so.6").func("v", "_exit", "i")(0)
        Flash.writes += 1
        self.file.seek(block * {block} + offset)
        self.file.write(buffer)
    def ioctl(self, op, argument):
        return {{4: {blocks}, 5: {block}}}.get(op, 0)
class machine:  # unix has no reset
    reset = sys.exit
sys.modules["machine"] = machine
flash = Flash()
if {new}:
    vfs.{filesystem}.mkfs(flash)
vfs.umount("/")
vfs.mount(vfs.{filesystem}(flash), "/")
os.chdir("/")
sys.path[:] = ["", ".frozen", "/lib"]
if {removes_first}:  # FAT's rename and its blindness to case, on a filesystem that outlives power failures
    class Os:
        def __getattr__(self, name, os=os):
            return getattr(os, name)
        def stat(self, path, os=os):
            return os.stat(path.lower())
        def rename(self, old, new, os=os):
            if new in os.listdir():
                os.remove(new)
            os.rename(old, new)
    sys.modules["os"] = Os()
"""
_LIST = """
def walk(folder):
    for name in os.listdir(folder):
        path = folder + "/" + name
        if os.stat(path)[0] & 0x4000:
            print(repr((path[1:] + "/", b"")))
            walk(path)
        else:
            print(repr((path[1:], open(path, "rb").read())))
walk("")
"""


class UnixBoard:
    def __init__(self, folder, heap=400_000, flash=512 * 1024, filesystem="VfsLfs2"):
        self.runtime = runtimes.get("x64")  # the only one with a raw REPL
        self.disk, self.heap = folder / "flash.bin", heap
        self._script = folder / "startup.py"
        block = 4096 if filesystem == "VfsLfs2" else 512
        self._shape = {"block": block, "blocks": flash // block, "filesystem": filesystem}
        self.removes_first = False
        self.tamper = lambda data: data  # sees, and may change, what the computer sends
        self.restarted = threading.Event()  # from the normal REPL, as runs main.py
        self.disk.write_bytes(b"\xff" * flash)
        self.run("", new=True)

    def _startup(self, code, cut=None, new=False):
        settings = {"disk": str(self.disk), "cut": cut, "new": new, "removes_first": self.removes_first}
        self._script.write_text(_STARTUP.format(**settings, **self._shape) + code)
        return self._script

    def run(self, code, **options):
        """Power up, run `code` as if it were main.py, and return what it prints."""
        return self.runtime.run(self._startup(code, **options))

    def put(self, files):
        code = ""
        for path, data in files.items():
            folders = path.split("/")[:-1]
            for depth, name in enumerate(folders):
                parent = "/" + "/".join(folders[:depth])
                code += f"if {name!r} not in os.listdir({parent!r}): os.mkdir({parent + '/' + name!r})\n"
            code += f"with open({path!r}, 'wb') as f: f.write({data!r})\n"
        self.run(code)

    def files(self):
        return dict(map(ast.literal_eval, self.run(_LIST).splitlines()))

    def __enter__(self):
        """Plug the board in, and return its port."""
        self._outside, self._port = pty.openpty()
        self._inside, self._console = pty.openpty()
        tty.setraw(self._port)
        tty.setraw(self._console)
        self._unplugged = threading.Event()
        self._allowance = None
        self._relay = threading.Thread(target=self._serve, daemon=True)
        self._relay.start()
        return os.ttyname(self._port)

    def __exit__(self, *exception):
        self._unplugged.set()
        self._relay.join()

    def unplug_after(self, count):
        """Cut the link and the power once `count` more bytes have reached the board."""
        if self._allowance is None:
            self._allowance = count

    def _power_up(self):
        command = [self.runtime.path, "-X", f"heapsize={self.heap}", "-i", self._startup("")]
        process = subprocess.Popen(command, stdin=self._console, stdout=self._console, stderr=self._console)
        # Input that comes before the prompt would be lost when the terminal's mode is set.
        seen = b""
        while not seen.endswith(b">>> ") and select.select([self._inside], [], [], 20)[0]:
            seen += os.read(self._inside, 4096)
        return process

    def _serve(self):
        process, raw = self._power_up(), False
        while self._allowance != 0:
            # Looked at before the wait, so that no byte that was sent earlier is missed.
            unplugged, exited = self._unplugged.is_set(), process.poll() is not None
            ready = select.select([self._outside, self._inside], [], [], 0.005)[0]
            if self._inside in ready:
                os.write(self._outside, os.read(self._inside, 4096))
            elif self._outside in ready:
                data = self.tamper(os.read(self._outside, 4096))[: self._allowance]
                if self._allowance is not None:
                    self._allowance -= len(data)
                raw = (raw or b"\r\x01" in data) and b"\r\x02" not in data
                if not raw and data.endswith(b"\x04"):
                    self.restarted.set()
                os.write(self._inside, data)
            elif unplugged:
                break
            elif exited:  # the unix port exits where a board has a soft reset
                process = self._power_up()
                os.write(self._outside, b"MPY: soft reboot\r\n")
                os.write(self._inside, b"\x01" if raw else b"")
        process.kill()
        process.wait()
        for descriptor in (self._outside, self._port, self._inside, self._console):
            os.close(descriptor)

"""MicroPython modules that stand in for a board's, by name. They keep nothing in the heap once imported.

They share a simulated clock, so that no run waits and all runs of a program are alike.
"""

from collections.abc import Mapping, Sequence

ENDED = "~ the program has had its time ~"  # a line of output, followed by the number of waits

_CLOCK = """\
import sys

now = waits = 0
timers = ()
in_callback = False

def wait(ms):
    global now, waits, in_callback
    waits += 1
    until = min(now + ms, {ms})
    while not in_callback:
        first = None
        for timer in timers:
            if timer._callback and timer._due <= (first._due if first else until):
                first = timer
        if not first:
            break
        now, callback = max(now, first._due), first._callback
        first._due = now + first._period
        if not first._periodic:
            first._callback = None
        in_callback = True
        try:
            callback(first)
        finally:
            in_callback = False
    now = max(now, until)
    if now >= {ms}:
        print()
        print({ended!r}, waits)
        sys.stdin.read(1)  # until this process is ended, because the program might catch an exception
"""

_TIME = """\
from time import *
from time import gmtime as _gmtime
import _clock

def sleep_ms(ms):
    _clock.wait(max(ms, 1))

def sleep(seconds):
    sleep_ms(int(seconds * 1000))

def sleep_us(us):
    sleep_ms(us // 1000)

def _read():
    _clock.wait(1)
    return _clock.now

def ticks_ms():
    return ticks_add({start}, _read())

def ticks_us():
    return _read() * 1000 & ticks_add(0, -1)

def time():
    return _read() // 1000

def time_ns():
    return _read() * 1000000

def gmtime(seconds=None):
    return _gmtime(time() if seconds is None else seconds)[:8]

ticks_cpu, localtime = ticks_us, gmtime
"""

_SELECT = """\
from select import POLLERR, POLLHUP, POLLIN, POLLOUT
import _clock

class _Poll:
    def ipoll(self, ms=-1, flags=0):
        _clock.wait({ms} if ms < 0 else ms)
        return ()

    def register(self, stream, events=0):
        pass

    poll, modify, unregister = ipoll, register, register

_poll = _Poll()

def poll():
    return _poll
"""

# A board's pins are objects in flash, so each class here has its instances ready.
_MACHINE = """\
from machine import *
import _clock

def _nothing(*arguments, **options):
    pass

def _reading(number, otherwise):
    _clock.wait(10)
    if number not in _inputs:
        return otherwise
    turn = _turns[number]
    _turns[number] = (turn + 1) % len(_inputs[number])
    return _inputs[number][turn]

_inputs = {inputs!r}
_turns = dict.fromkeys(_inputs, 0)

class _Numbered:
    def __new__(cls, id=-1, *arguments, **options):
        id = getattr(id, "_id", id)
        for made in cls._all:
            if made._id is None or made._id == id != -1:  # each Timer(-1) is a new one
                made._id = id
                return made
        return made

    __init__ = init = deinit = _nothing

class Pin(_Numbered):
    IN, OUT, OPEN_DRAIN, ALT, PULL_UP, PULL_DOWN, IRQ_FALLING, IRQ_RISING = 0, 1, 2, 3, 1, 2, 4, 8

    def value(self, level=None):
        if level is None:
            return _reading(self._id, self._level)
        self._level = 1 if level else 0

    def on(self):
        self._level = 1

    def off(self):
        self._level = 0

    def toggle(self):
        self._level ^= 1

    __call__, high, low, irq = value, on, off, _nothing

class ADC(_Numbered):
    ATTN_0DB, ATTN_2_5DB, ATTN_6DB, ATTN_11DB, WIDTH_12BIT, CORE_TEMP = 0, 1, 2, 3, 12, 4

    def read_u16(self):
        return _reading(self._id, 32768)

    def read(self):
        return self.read_u16() >> 4

    atten = width = _nothing

class PWM(_Numbered):
    freq = duty = duty_u16 = duty_ns = _nothing

class WDT(_Numbered):
    def feed(self):
        _clock.wait(1)

class Timer(_Numbered):
    ONE_SHOT, PERIODIC = 0, 1

    def __init__(self, id=0, **options):
        self.init(**options)

    def init(self, mode=1, period=1000, freq=0, callback=None, **options):
        self._period = max(int(1000 / freq) if freq else period, 1)
        self._periodic, self._due, self._callback = mode, _clock.now + self._period, callback

    def deinit(self):
        self._callback = None

for _kind in (Pin, ADC, PWM, WDT, Timer):
    _kind._all = [object.__new__(_kind) for _ in range(64 if _kind is Pin else 16)]
    for _made in _kind._all:
        _made._id, _made._level = None, 0
        _made.init()
_clock.timers = Timer._all

def lightsleep(ms=1000):
    _clock.wait(max(ms, 1))

def idle():
    _clock.wait(1)

def deepsleep(ms=0):
    _clock.timers = ()
    _clock.wait({ms})

def freq(hertz=None):
    return 125000000

reset = deepsleep
disable_irq = enable_irq = _nothing
"""


def defaults(seconds: float, ticks: int, inputs: Mapping[int | str, Sequence[int]]) -> list[tuple[str, str]]:
    """Each module's name and source, in the order in which to import them. `ticks` is the real `ticks_ms`."""
    # asyncio takes the time of a task that is ready from the real clock, so this one is far ahead of that.
    given = {"ms": max(round(1000 * seconds), 1), "start": f"ticks_add({ticks}, 1 << 27)", "ended": ENDED}
    sources = {"_clock": _CLOCK, "time": _TIME, "select": _SELECT, "machine": _MACHINE}
    return [(name, source.format(inputs=dict(inputs), **given)) for name, source in sources.items()]

"""Diagnose a pump once a second, beside other asyncio tasks and under a watchdog.

Copy this to a board as main.py, beside the image that pump.toml describes. The pins are a Pico's.
"""

import asyncio
import time

from machine import ADC, WDT, Pin

import ubayes

ANALOG = {"FlowMeter": 26, "Vibration": 27, "BearingTemp": 28}
SWITCHES = {"LevelSwitch": 2, "DripTray": 3}  # a high pin means the variable's second state
HEALTHY = {
    "Strainer": "clear",
    "Impeller": "sound",
    "Bearing": "sound",
    "Seal": "tight",
    "SumpLevel": "normal",
}
LAMP = 15
ALARM_PPM = 500_000
PERIOD_MS = 1000
WORK_A_TURN = 200  # multiply-adds before the other tasks get a turn


class Monitor:
    def __init__(self, model: ubayes.Model) -> None:
        self.model = model
        # Names are looked up here, once. With indices, the model allocates nothing.
        self.analog = [(model.index(name), ADC(Pin(pin))) for name, pin in ANALOG.items()]
        self.switches = [(model.index(name), Pin(pin, Pin.IN, Pin.PULL_UP)) for name, pin in SWITCHES.items()]
        self.parts = [(name, model.index(name), model.index(name, state)) for name, state in HEALTHY.items()]
        self.suspect: str | None = None

    def sense(self) -> None:
        for sensor, adc in self.analog:
            self.model.measure(sensor, adc.read_u16())  # out of range, the sensor is left unobserved
        for switch, pin in self.switches:
            self.model.observe(switch, pin.value())

    def judge(self) -> None:
        suspect, worst = None, ALARM_PPM
        for name, part, healthy in self.parts:
            faulty = 1_000_000 - self.model.ppm(part, healthy)
            if faulty > worst:
                suspect, worst = name, faulty
        if suspect != self.suspect:
            self.suspect = suspect
            if suspect:
                print("check", suspect, worst // 10_000, "%")
            else:
                print("all clear")

    async def diagnose(self, watchdog: WDT) -> None:
        # Only this task feeds the watchdog, so the board resets if it dies or another task starves it.
        while True:
            self.sense()
            self.model.start()
            while self.model.step(WORK_A_TURN):
                watchdog.feed()
                await asyncio.sleep_ms(0)
            self.judge()
            watchdog.feed()
            await asyncio.sleep_ms(PERIOD_MS)

    async def blink(self, lamp: Pin) -> None:
        while True:
            lamp.value(self.suspect is not None and not lamp.value())
            await asyncio.sleep_ms(250)


async def main() -> None:
    monitor = Monitor(ubayes.load("pump.dtree"))
    await asyncio.gather(monitor.diagnose(WDT(timeout=5000)), monitor.blink(Pin(LAMP, Pin.OUT)))


if __name__ == "__main__":
    # Nothing stops a watchdog, and it would reset the board in mid-flash. This is the time to break in.
    time.sleep(5)
    asyncio.run(main())
